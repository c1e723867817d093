"""A teacher's subwords, its network, its windows, and the way from its pieces to our tokens."""

import math
import random

import numpy as np
import pytest
import safetensors.numpy

import squad_tf
from squad_tf import Example, SquadError
from squad_tf.data.examples import Span
from squad_tf.data.labelling import STATE_STEPS, STATE_WIDTH, Corpus
from squad_tf.distillation import alignment
from squad_tf.distillation.projection import Projection
from squad_tf.distillation.subwords import BytePairs, Pieces, WordPieces
from squad_tf.distillation.teacher import Teacher
from squad_tf.text.settings import TextSettings
from tests import tiny_teachers
from tests.helpers import softmax, write_json


def spelled(subwords, text):
    pieces = subwords(text)
    return [text[start:end] for start, end in zip(pieces.starts, pieces.ends, strict=True)]


def test_byte_pairs_merge_in_the_learned_order_and_keep_offsets(tmp_path):
    subwords = BytePairs(tiny_teachers.write(tmp_path, "roberta"))
    # "n k" was learned before "i n", so "ink" never becomes "in" and "k".
    assert spelled(subwords, "ink in é's") == ["i", "nk", "in", "", "é", "é", "'", "s"]
    assert subwords("ink").ids.tolist() == [3 + ord("i"), 3 + 256]


def test_word_pieces_fold_split_and_keep_offsets(tmp_path):
    subwords = WordPieces(tiny_teachers.write(tmp_path, "bert"))
    text = "ÍNKS,\u00a0ro\u00adpe 雨x in§k ßa"
    assert spelled(subwords, text) == [
        "ÍNK",
        "S",
        ",",
        "ro\u00adpe",
        "雨",
        "x",
        "in",
        "§",
        "k",
        "ßa",
    ]
    names = [tiny_teachers.WORD_PIECES[piece] for piece in subwords(text).ids]
    assert names == ["ink", "##s", ",", "rope", "[UNK]", "x", "in", "[UNK]", "k", "[UNK]"]
    write_json(tmp_path / "tokenizer_config.json", {"do_lower_case": False})
    assert spelled(WordPieces(tmp_path), "Inks inks") == ["Inks", "ink", "s"]


def read(teacher, examples, width=24):
    """With a projection that keeps the states as they are."""
    return teacher.read(examples, Projection(np.zeros(width), np.eye(width, STATE_WIDTH)))


def reference_outputs(folder, ids, positions, segments):
    """Logits and each block's states, by the BERT paper's equations, with no padding."""
    weights = safetensors.numpy.load_file(folder / "model.safetensors")
    w = {name.split("bert.")[-1].split("roberta.")[-1]: value for name, value in weights.items()}

    def linear(name, x):
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)
        return standard * w[f"{name}.LayerNorm.weight"] + w[f"{name}.LayerNorm.bias"]

    rows = {"word": ids, "position": positions, "token_type": segments}
    x = norm("embeddings", sum(w[f"embeddings.{n}_embeddings.weight"][r] for n, r in rows.items()))
    states = []
    for block in ("encoder.layer.0", "encoder.layer.1"):
        parts = (linear(f"{block}.attention.self.{n}", x) for n in ("query", "key", "value"))
        heads = zip(*(np.split(part, 2, 1) for part in parts), strict=True)
        mixed = np.hstack([softmax(q @ k.T / math.sqrt(k.shape[1])) @ v for q, k, v in heads])
        name = f"{block}.attention.output"
        x = norm(name, x + linear(f"{name}.dense", mixed))
        hidden = linear(f"{block}.intermediate.dense", x)
        hidden = hidden * (1 + np.vectorize(math.erf)(hidden / math.sqrt(2))) / 2
        x = norm(f"{block}.output", x + linear(f"{block}.output.dense", hidden))
        states.append(x)
    return linear("qa_outputs", x), states


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_margins_and_states_equal_the_equations_in_a_padded_batch(family, tmp_path):
    teacher = Teacher(str(tiny_teachers.write(tmp_path, family)), "float32")
    examples = [Example("", "Why?", "ink rope " * count) for count in (4, 1, 0)]
    for example, (margins, states) in zip(examples, read(teacher, examples), strict=True):
        question, passage = (teacher.pieces(t).ids.tolist() for t in ("Why?", example.context))
        before = [0, *question, 2, 2] if family == "roberta" else [0, *question, 2]
        ids = np.array([*before, *passage, 2])
        places = np.arange(len(ids))
        layout = (
            (places + 2, 0 * places) if family == "roberta" else (places, places >= len(before))
        )
        logits, blocks = reference_outputs(tmp_path, ids, *(each.astype(int) for each in layout))
        np.testing.assert_allclose(margins, logits[len(before) : -1] - logits[0], atol=1e-4)
        expected = np.hstack([blocks[0], *blocks])[len(before) : -1]
        np.testing.assert_allclose(states[:, :24], STATE_STEPS * expected, atol=0.51)


@pytest.mark.parametrize("family", ["bert", "roberta"])
def test_int8_margins_are_near_float32s_at_each_length(family, tmp_path):
    folder = str(tiny_teachers.write(tmp_path, family))
    examples = [Example("", "Why?", "ink rope " * count) for count in (4, 1, 40)]
    rough, exact = (read(Teacher(folder, each), examples) for each in ("int8", "float32"))
    for (ours, _), (theirs, _) in zip(rough, exact, strict=True):
        assert 0 < np.abs(ours - theirs).max() < 0.1 * np.abs(theirs).max()


def test_a_projection_keeps_the_principal_components_whatever_each_channels_scale():
    chance = np.random.default_rng(0)
    states = chance.normal(size=(500, 70)) @ chance.normal(size=(70, 70))
    standard = (states - states.mean(0)) / states.std(0)
    left, sizes, _ = np.linalg.svd(standard, full_matrices=False)
    expected = (left * sizes)[:, :STATE_WIDTH]
    skewed = states * chance.uniform(1, 100, 70) + 9
    found = Projection.fit(skewed)(skewed) / STATE_STEPS
    np.testing.assert_allclose(abs(found), abs(expected) / expected.std(), atol=0.05)


def test_each_piece_of_a_long_passage_is_scored_with_text_on_both_sides(tmp_path):
    teacher, chance = Teacher(str(tiny_teachers.write(tmp_path, "bert"))), random.Random(0)

    def echo(batch):  # The start logit is the piece's id; the end logit, its distance from an edge.
        assert all(len(window.ids) <= tiny_teachers.POSITIONS - 2 for window in batch)
        return [
            np.array([(id_, min(i - w.first, len(w.ids) - 2 - i)) for i, id_ in enumerate(w.ids)])
            * (np.arange(len(w.ids)) > 0)[:, None]
            for w in batch
        ]

    teacher._outputs = echo
    texts = [" ".join(chance.choices("abcdefg", k=chance.randint(1, 300))) for _ in range(60)]
    examples = [Example("", "why " * chance.randint(1, 30), text) for text in texts]
    for text, (margins, _) in zip(texts, read(teacher, examples, width=0), strict=True):
        assert margins[:, 0].tolist() == teacher.pieces(text).ids.tolist()
        assert (margins[10:-10, 1] >= 10).all()


def test_a_token_gets_the_summed_odds_of_its_pieces_and_the_state_of_its_first(data):
    context = "Inkpots (red).  Go"  # Our tokens: Inkpots ( red ) . Go
    pieces = Pieces(
        None, *np.array([(0, 3), (3, 7), (8, 9), (9, 12), (12, 14), (15, 15), (16, 18)]).T
    )
    odds = np.array([[1, 2, 4, 8, 16, 32, 64]] * 2, np.float32).T
    text = Corpus([context], data.vocabulary, TextSettings()).texts[context]
    summed = np.exp(alignment.token_margins(context, pieces, np.log(odds), text))
    np.testing.assert_allclose(summed.T, [[3, 4, 8, 16, 0, 64]] * 2, rtol=1e-5)
    assert alignment.token_states(pieces, odds, text)[:, 0].tolist() == [1, 4, 8, 16, 16, 64]


def test_the_best_answer_equals_a_search_of_all_spans():
    chance, context = np.random.default_rng(0), "a b c d e f g h"
    pieces = Pieces(None, np.arange(0, 16, 2), np.arange(1, 16, 2))
    found = []
    for margins in chance.normal(-1, 1, (100, 8, 2)):
        spans = [(i, j) for i in range(8) for j in range(i, min(i + 3, 8))]
        total, i, j = max((margins[i, 0] + margins[j, 1], i, j) for i, j in spans)
        found.append(alignment.best_answer(context, pieces, margins, 3))
        assert found[-1] == ((Span(context[2 * i : 2 * j + 1], 2 * i),) if total > 0 else ())
    assert 10 < sum(map(bool, found)) < 90


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", b'{"model_type": "t5"}', "it is a t5, and must be one of bert"),
        ("config.json", b'{"model_type": "bert"}', "'hidden_act' is missing"),
        ("config.json", b"[]", "cannot teach"),
        ("model.safetensors", b"cut short", "cannot teach"),
        ("model.safetensors", safetensors.numpy.save({}), "not trained for extractive"),
        ("model.safetensors", None, "model.safetensors"),
        ("vocab.txt", None, "vocab.txt"),
    ],
)
def test_an_unusable_teacher_is_refused_with_the_cause(name, content, cause, tmp_path):
    path = tiny_teachers.write(tmp_path, "bert") / name
    path.write_bytes(content) if content else path.unlink()
    with pytest.raises(SquadError, match=cause):
        Teacher(str(tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published_f1"),
    [("deepset/tinyroberta-squad2", 82), ("distilbert/distilbert-base-cased-distilled-squad", 87)],
)
def test_a_real_teacher_scores_about_its_published_f1(name, published_f1, real_data):
    examples = squad_tf.read_examples(real_data / "dev-cs224n.json.gz")
    usable = examples if "squad2" in name else [example for example in examples if example.answers]
    sample, teacher = usable[:: len(usable) // 150], Teacher(name)
    said = {
        e.id: "".join(
            span.text
            for span in alignment.best_answer(e.context, teacher.pieces(e.context), margins, 30)
        )
        for e, (margins, _) in zip(
            sample, teacher.read(sample, teacher.projection(sample[:2])), strict=True
        )
    }
    # Two standard errors of a sample this small.
    assert squad_tf.evaluate(sample, said)["f1"] == pytest.approx(published_f1, abs=6)
