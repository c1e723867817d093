"""Each layer against a NumPy transcription of its equations, or against Keras's own."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from squad_tf import layers
from squad_tf.inference.forms import PORTABLE
from squad_tf.layers.calibration import BINS
from squad_tf.layers.encoder import Convolution, SelfAttention, position_signal
from squad_tf.layers.execution import Forms, using_forms
from squad_tf.text import word_rows
from squad_tf.text.tokenizer import Tokenizer
from squad_tf.text.word_rows import ROW_WIDTH
from tests.helpers import assert_all_close, softmax

TOKENS, WORDS, WIDTH = 5, 3, 4


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def mask(length, padded_length):
    return (np.arange(padded_length) < length).astype("float32")[None]


def randomised(layer, *inputs):
    """Builds a layer and gives it random weights, biases included."""
    layer(*inputs)
    chance = np.random.default_rng(0)
    for weight in layer.weights:
        weight.assign(chance.normal(0, 0.5, weight.shape))
    return layer


def dense(layer, x):
    return x @ layer.kernel.numpy() + (layer.bias.numpy() if layer.use_bias else 0)


# The layers get padding full of noise, and the transcriptions get none.
CONTEXT, QUESTION = noise(1, TOKENS + 2, WIDTH), noise(1, WORDS + 1, WIDTH)
PAIR = CONTEXT, QUESTION, mask(TOKENS, TOKENS + 2), mask(WORDS, WORDS + 1)
BIAS = noise(1, TOKENS + 2, WORDS + 1)
C, Q = CONTEXT[0, :TOKENS], QUESTION[0, :WORDS]


def assert_matches(output, expected):
    np.testing.assert_allclose(output[0, :TOKENS], expected, atol=1e-5)


def test_context_query_attention():
    layer = randomised(layers.ContextQueryAttention(), *PAIR)
    w = layer.similarity.numpy().ravel()
    s = np.array([[w @ np.concatenate([c, q, c * q]) for q in Q] for c in C])
    s += BIAS[0, :TOKENS, :WORDS]
    s1, s2 = softmax(s, axis=1), softmax(s, axis=0)
    a, b = s1 @ Q, s1 @ s2.T @ C
    assert_matches(layer(*PAIR, BIAS), np.hstack([C, a, C * a, C * b]))


@pytest.mark.parametrize("sentinels", [False, True])
def test_coattention(sentinels):
    layer = randomised(layers.Coattention(sentinels), *PAIR)
    c, q = C, Q
    if sentinels:
        c, q = np.vstack([C, layer.sentinels[0]]), np.vstack([Q, layer.sentinels[1]])
    c, q = c.T, np.tanh(dense(layer.projection, q)).T  # Words as columns.
    affinity = c.T @ q
    a_q, a_c = softmax(affinity, axis=0), softmax(affinity.T, axis=0)
    c_star = np.vstack([q, c @ a_q]) @ a_c
    assert_matches(layer(*PAIR), np.vstack([c, c_star]).T[:TOKENS])


def test_self_attention():
    layer = randomised(SelfAttention(heads=2), CONTEXT, PAIR[2])
    parts = np.hsplit(dense(layer.project, C), 3)
    heads = zip(*(np.hsplit(part, 2) for part in parts), strict=True)
    attended = np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / 2)) @ v for q, k, v in heads])
    assert_matches(layer(CONTEXT, PAIR[2]), dense(layer.merge, attended))


def two_sentences():
    """Word rows whose first sentence ends at position 2, and the matrix that says so."""
    rows = np.zeros((1, TOKENS + 2, ROW_WIDTH), "int32")
    rows[0, 2, word_rows.shape_column("full_stop")] = 1
    is_first = np.arange(TOKENS) <= 2
    return rows, is_first[:, None] == is_first


def test_self_attention_with_a_bias_for_nearness():
    rows, together = two_sentences()
    nearness = randomised(layers.Nearness(heads=2), rows, PAIR[2])
    layer = randomised(SelfAttention(heads=2), CONTEXT, PAIR[2])
    apart = np.arange(TOKENS) - np.arange(TOKENS)[:, None]
    biases = np.dstack([np.log(1 + abs(apart)), np.sign(apart), together]) @ (
        3 * nearness.strengths.numpy()
    )
    parts = (np.hsplit(part, 2) for part in np.hsplit(dense(layer.project, C), 3))
    heads = zip(*parts, biases.transpose(2, 0, 1), strict=True)
    attended = np.hstack([softmax(q @ k.T / np.sqrt(WIDTH / 2) + b) @ v for q, k, v, b in heads])
    assert_matches(layer(CONTEXT, PAIR[2], nearness(rows, PAIR[2])), dense(layer.merge, attended))


START, END = np.where(PAIR[2], noise(2, 1, TOKENS + 2), -1e4).astype("float32")


def over_tokens(logits):
    return np.append(0, softmax(logits[0, 1:TOKENS]))


def test_the_cross_check_reads_the_likeliest_answers_sentence():
    rows, together = two_sentences()
    inputs = QUESTION, CONTEXT, rows, PAIR[2], START, BIAS
    layer = randomised(layers.CrossCheck(), *inputs)
    near, matches = over_tokens(START) @ together, BIAS[0, :TOKENS, :WORDS].T
    weights = softmax(dense(layer.query, Q) @ C.T / np.sqrt(WIDTH) + matches + np.log(near + 0.01))
    found = weights @ C
    how_well = np.c_[(weights * matches).sum(1), (near * matches).max(1).clip(0)]
    evidence = np.hstack([found, Q * dense(layer.align, found), 0.4 * how_well])
    expected = Q + dense(layer.compare, evidence)
    np.testing.assert_allclose(layer(*inputs)[0, :WORDS], expected, atol=1e-5)


def test_a_verdict_changes_only_the_slot():
    inputs = CONTEXT, START, END, QUESTION, PAIR[3]
    layer = randomised(layers.Verdict(WIDTH), *inputs)
    summary = np.hstack([C[0], over_tokens(START) @ C, over_tokens(END) @ C, Q.max(0) / 2])
    verdict = dense(layer.output_layer, dense(layer.hidden, summary).clip(0))
    assert_matches(layer(*inputs), np.vstack([C[0] + verdict, C[1:]]))


def test_rare_words_share_one_trained_vector():
    layer, rows = layers.CommonWords(count=5, width=WIDTH), np.zeros((1, 3, ROW_WIDTH), "int32")
    rows[0, :, 0] = 4, 5, 900
    np.testing.assert_array_equal(layer(rows)[0], layer.embeddings.numpy()[[4, 0, 0]])


@pytest.mark.parametrize("kernel", [1, 4, 7])
@pytest.mark.parametrize("shifted", [False, True])
def test_both_depthwise_forms_equal_the_stock_separable_convolution(kernel, shifted):
    layer = randomised(Convolution(kernel), CONTEXT, PAIR[2])
    stock = keras.layers.SeparableConv1D(WIDTH, kernel, padding="same", activation="relu")
    stock.build(CONTEXT.shape)
    depthwise, pointwise, bias = layer.get_weights()
    stock.set_weights([depthwise[:, :, None], pointwise[None], bias])
    with using_forms(Forms(shifted_depthwise=shifted)):
        assert_matches(layer(CONTEXT, PAIR[2]), stock(C[None])[0])


def test_the_full_convolution_equals_the_stock_one():
    layer = randomised(Convolution(3, separable=False), CONTEXT, PAIR[2])
    stock = keras.layers.Conv1D(WIDTH, 3, padding="same", activation="relu")
    stock.build(CONTEXT.shape)
    stock.set_weights([layer.get_weights()[0].reshape(3, WIDTH, WIDTH), layer.get_weights()[1]])
    assert_matches(layer(CONTEXT, PAIR[2]), stock(C[None])[0])


@pytest.mark.parametrize("cudnn", [False, True])
def test_both_lstm_forms_equal_the_stock_bidirectional_one(cudnn):
    layer = randomised(layers.BiLSTM(3), CONTEXT, PAIR[2])
    stock = keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))
    stock.build(CONTEXT.shape)
    stock.set_weights(layer.get_weights())
    with using_forms(Forms(cudnn=cudnn)):
        assert_matches(layer(CONTEXT, PAIR[2]), stock(C[None])[0])


def test_the_written_out_lstm_gradient_equals_the_automatic_one():
    layer, x = randomised(layers.BiLSTM(3), CONTEXT, PAIR[2]), tf.constant(CONTEXT)

    def gradients(forms):
        with tf.GradientTape() as tape, using_forms(forms):
            tape.watch(x)
            loss = layer(x, PAIR[2], training=True) * noise(1, TOKENS + 2, 6)
        return tape.gradient(loss, [x, *layer.weights])

    assert_all_close(gradients(Forms()), gradients(Forms(cudnn=True)), 1e-5)


@pytest.mark.parametrize("kind", ["vectors", "characters"])
def test_working_once_a_distinct_word_equals_working_on_every_token(kind):
    words = np.random.default_rng(0).integers(0, 9, (5, ROW_WIDTH), dtype="int32")
    rows = np.pad(words[[[0, 1, 0, 2], [3, 3, 4, 1]]], [(0, 0), (1, 1), (0, 0)])
    table = np.vstack([np.zeros(WIDTH), noise(8, WIDTH)]).astype("float16")
    layer = layers.WordVectors(table) if kind == "vectors" else layers.CharacterCNN(WIDTH)
    with using_forms(PORTABLE):
        once_a_word = layer(rows)
    np.testing.assert_allclose(once_a_word, layer(rows), atol=1e-6)


def test_channel_dropout_drops_whole_channels_and_examples_and_keeps_the_mean():
    keras.utils.set_random_seed(0)
    layer, ones = layers.ChannelDropout(0.25, skip_rate=0.5), np.ones((2000, 3, 20), "float32")
    dropped = layer(ones, training=True).numpy()
    assert (dropped == dropped[:, :1]).all() and dropped.mean() == pytest.approx(1, abs=0.06)
    kept = dropped[dropped.any(axis=(1, 2))]
    assert len(kept) == pytest.approx(1000, abs=70)
    assert (kept == 0).mean() == pytest.approx(0.25, abs=0.02)
    np.testing.assert_array_equal(layer(ones), ones)


def test_layer_norm_and_position_signal():
    expected = (C - C.mean(1, keepdims=True)) / np.sqrt(C.var(1, keepdims=True) + 1e-5)
    assert_matches(layers.LayerNorm()(CONTEXT), expected)
    at_three = [np.sin(3), np.cos(3), np.sin(0.03), np.cos(0.03)]
    np.testing.assert_allclose(position_signal(CONTEXT, WIDTH)[3], at_three, atol=1e-5)


def test_stochastic_depth_rises_through_the_whole_stack():
    encoder = layers.Encoder(blocks=2, convolutions=2, kernel=3, heads=1, stochastic_depth=0.8)
    assert [step.dropout.examples.rate for step in encoder.steps] == pytest.approx(
        np.arange(1, 9) / 10
    )


def test_the_dynamic_decoder_follows_its_equations_until_it_settles():
    layer = randomised(layers.DynamicDecoder(WIDTH, pool=2, rounds=6), CONTEXT, PAIR[2])
    rounds, needed = (output.numpy()[0] for output in layer(CONTEXT, PAIR[2]))

    def highway_maxout(net, h, start, end):
        r = np.tanh(dense(net.summary, np.concatenate([h, C[start], C[end]])))
        first = dense(net.first_from_tokens, C) + dense(net.first_from_summary, r)
        m1 = first.reshape(TOKENS, 2, WIDTH).max(1)
        m2 = dense(net.second, m1).reshape(TOKENS, 2, WIDTH).max(1)
        return dense(net.last, np.hstack([m1, m2])).max(1)

    state, start, end, guesses = layer.cell.get_initial_state(1), 0, 0, []
    while len(guesses) < 2 or (guesses[-1] != guesses[-2] and len(guesses) < 6):
        h, state = layer.cell(np.concatenate([C[start], C[end]])[None], state)
        alpha = highway_maxout(layer.scorers[0], h[0], start, end)
        start = alpha.argmax()
        beta = highway_maxout(layer.scorers[1], h[0], start, end)
        end = beta.argmax()
        np.testing.assert_allclose(rounds[len(guesses), :, :TOKENS], [alpha, beta], atol=1e-5)
        guesses.append((start, end))
    assert needed.sum() == len(guesses) < 6
    np.testing.assert_array_equal(rounds[-1], rounds[len(guesses) - 1])


def test_match_features_know_words_and_sentences(data):
    tokenizer = Tokenizer(data.vocabulary)

    def rows(text):
        tokens = tokenizer(tf.constant([text]))
        return tf.pad(tf.gather(tokens.rows, tokens.word_ids), [[1, 0], [0, 0]])[None]

    context, question = rows("Boats sail . J . Kite flies"), rows("kite boat")
    vectors = [tf.zeros([1, side.shape[1], 2]) for side in (context, question)]
    features, _, _, missing = layers.MatchFeatures()(context, question, *vectors)
    assert features[0, :, 0].numpy().tolist() == [0, 0, 0, 0, 0, 0, 1, 0]  # The same word.
    assert features[0, :, 1].numpy().tolist() == [0, 1, 0, 0, 0, 0, 1, 0]  # The same stem.
    lacks = missing[0, 1:, 1:].numpy() > 0
    assert lacks.tolist() == [[True, False]] * 3 + [[False, True]] * 4

    context, question = rows("red ink , old rope sank"), rows("new rope sank")
    vectors = [tf.zeros([1, side.shape[1], 2]) for side in (context, question)]
    bias = layers.MatchFeatures()(context, question, *vectors)[2]
    assert bias[0, :, 1].numpy().tolist() == [0, 0, 0, 0, 1.5, 0, 0]  # "new" stands for "old".


def test_calibration_follows_its_bins_and_never_flattens_the_ranking():
    counts, hits = np.zeros(BINS), np.zeros(BINS)
    counts[[0, 30, 60, 90]], hits[[0, 30, 60, 90]] = [1e7, 1e5, 1e5, 1e5], [0, 2e4, 1e4, 7e4]
    claimed = (np.arange(BINS) + 0.5) / BINS
    layer = layers.Calibration()
    ladder = np.log(np.geomspace(1e-12, 1, 500, dtype="float32"))[None]
    np.testing.assert_allclose(layer(ladder), ladder, atol=1e-4)
    layer.fit(counts, counts * claimed, hits)
    mapped = layer(ladder).numpy()[0]
    assert np.isfinite(mapped).all() and (np.diff(mapped) > 0).all()
    assert np.exp(layer(np.log([[0.905]]))[0, 0]) == pytest.approx(0.7, abs=0.02)
