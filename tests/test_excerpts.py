"""Excerpts keep the answer and the sentences that compete with it; padding costs no step."""

import random

import keras
import numpy as np
import pytest
import tensorflow as tf

import squad_tf
from squad_tf import Example, SquadError
from squad_tf.data import excerpts
from squad_tf.data.examples import Span, to_squad
from squad_tf.models.network import learned_weights
from squad_tf.text import word_rows
from squad_tf.training.options import TrainingOptions
from tests.helpers import TINY, assert_all_close, write_json

SEED = tf.constant([1, 2])


def rows(sentences, length):
    """Words are numbers, and each sentence gets the full stop 1."""
    words = [0, *(word for sentence in sentences for word in (*sentence, 1))]
    table = np.zeros((length, word_rows.ROW_WIDTH), "int32")
    table[: len(words), [word_rows.FORM, word_rows.STEM]] = np.array(words)[:, None]
    table[:, word_rows.shape_column("full_stop")] = table[:, word_rows.FORM] == 1
    return table


def test_an_excerpt_is_the_passage_in_order_with_the_same_answer():
    chance, passages, spans = random.Random(0), [], []
    for _ in range(200):
        words = iter(range(2, 999))
        lengths = [chance.choice([1, 5, 20, 70]) for _ in range(chance.randint(1, 3))]
        passages.append(rows([[next(words) for _ in range(n)] for n in lengths], 220))
        start = chance.randint(1, tokens := sum(lengths) + len(lengths))
        spans.append(chance.choice([(0, 0), (start, min(start + chance.randint(0, 29), tokens))]))
    context = np.stack(passages)
    context[:, :, 0] = np.arange(220)  # To see where each token came from.
    soft = np.random.default_rng(0).random((200, 2, 220), "float32")
    inputs = {"context": context, "question": np.stack([rows([[2, 30]], 9)] * 200)}
    whole = {"span": np.int32(spans), "teacher": soft, "states": context}
    cut, labels = excerpts.excerpt(inputs, whole, 6, SEED)
    np.testing.assert_array_equal(labels["states"], cut["context"])
    assert cut["question"].shape[1] == 6
    for row, (start, end) in enumerate(spans):
        places, forms = cut["context"][row].numpy()[:, [0, word_rows.FORM]].T
        assert places[0] == 0 and (np.diff(places) > 0).all()
        tokens = np.count_nonzero(context[row, :, word_rows.FORM])
        assert forms[1 : 1 + tokens].all() and len(forms) == excerpts.LENGTH
        first, last = labels["span"][row].numpy()
        assert places[first : last + 1].tolist() == list(range(start, end + 1))
        expected = soft[row][:, places] / soft[row][:, places].sum(1, keepdims=True)
        np.testing.assert_allclose(labels["teacher"][row], expected, rtol=1e-5)


def test_the_answers_sentence_and_the_one_most_like_the_question_are_kept():
    sentences = [list(range(100 * n, 100 * n + 30)) for n in range(1, 7)]
    inputs = {"context": rows(sentences, 200)[None], "question": rows([sentences[4][:5]], 8)[None]}
    cut, _ = excerpts.excerpt(inputs, tf.constant([[40, 41]]), 8, SEED)
    assert set(cut["context"][0, :, word_rows.FORM].numpy()) > {*sentences[1], *sentences[4]}


def test_an_answer_longer_than_an_excerpt_stays_an_answer():
    inputs = {"context": rows([range(2, 150)], 160)[None], "question": rows([[2]], 8)[None]}
    _, spans = excerpts.excerpt(inputs, tf.constant([[10, 120]]), 8, SEED)
    assert spans.numpy().tolist() == [[1, excerpts.LENGTH - 1]]


@pytest.fixture(scope="module")
def varied(task, tmp_path_factory):
    """Passages of 5 to 195 tokens."""
    folder = tmp_path_factory.mktemp("varied")
    contexts = [
        "The ink is red. " + "".join(f"The rope is {i}. " for i in range(n)) for n in range(39)
    ]
    examples = [Example(c, "Which ink?", c, (Span("red", 11),)) for c in contexts]
    train = write_json(folder / "train.json", to_squad(examples))
    vectors = task / "vectors.txt"
    return squad_tf.prepare(train, task / "dev.json", out=folder / "data", vectors=vectors)


def contexts_of(batches):
    return [inputs["context"] for inputs, *_ in batches.as_numpy_iterator()]


def test_a_stream_turns_from_excerpts_to_whole_windows_and_resumes(varied):
    unbroken = contexts_of(varied.stream(8, 0, excerpt_steps=7).take(9))
    assert [batch.shape[1] for batch in unbroken] == [64] * 7 + [200] * 2
    for step in (6, 8):
        resumed = contexts_of(varied.stream(8, 0, step, excerpt_steps=7).take(9 - step))
        assert_all_close(resumed, unbroken[step:], 0)
    assert {batch.shape[1] for batch in contexts_of(varied.dataset(excerpts=True))} == {64}


def test_only_a_large_set_from_scratch_defaults_to_excerpts():
    def steps(steps_per_epoch, fine_tuning=False, **given):
        plan = TrainingOptions(max_steps=100, **given).resolved(steps_per_epoch, fine_tuning)
        return plan["excerpt_steps"]

    assert steps(4000) > 50
    assert steps(100) == steps(4000, fine_tuning=True) == steps(4000, excerpts=0) == 0
    assert steps(100, excerpts=0.25) == 25
    with pytest.raises(SquadError, match="from 0 to 1"):
        TrainingOptions(excerpts=80)


def test_batches_hold_windows_of_like_length_in_no_fixed_order(varied):
    batches = contexts_of(varied.dataset(batch_size=5))
    lengths = [np.count_nonzero(batch.any(axis=2), axis=1) for batch in batches]
    assert all(np.ptp(each[each > 0]) <= 5 * 5 for each in lengths)
    assert [each[0] for each in lengths] != sorted(each[0] for each in lengths)


def test_a_step_without_the_padding_equals_one_with_it(varied, monkeypatch):
    batches = varied.stream(4, seed=0).take(3)

    def trained():
        model = squad_tf.build_model("qanet_small", varied, seed=0, **TINY["qanet_small"])
        model.compile(keras.optimizers.SGD(0.1), jit_compile=False)
        model.fit(batches, verbose=0)
        return [weight.numpy() for weight in learned_weights(model.network)]

    trimmed = trained()
    monkeypatch.setattr("squad_tf.training.model._trimmed", lambda *batch: batch)
    assert_all_close(trimmed, trained(), 1e-5)
