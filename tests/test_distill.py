"""The distill command, the shards that it writes, and learning from them."""

import dataclasses
import json
import re

import numpy as np
import pytest
import tensorflow as tf

import squad_tf
from squad_tf import Example
from squad_tf.data.examples import to_squad
from squad_tf.data.labelling import STATE_STEPS, STATE_WIDTH, Lesson, Window
from squad_tf.distillation.projection import Projection
from squad_tf.distillation.teacher import Teacher
from squad_tf.text.settings import TextSettings
from squad_tf.training.checks import colour_questions
from squad_tf.training.losses import Labels, span_loss, state_loss
from tests import tiny_teachers
from tests.helpers import TINY, cli, softmax, write_json


@pytest.fixture
def teacher(tmp_path):
    return tiny_teachers.write(tmp_path / "teacher", "roberta")


@pytest.fixture
def asked(monkeypatch):
    """Makes teachers right about the colour task, and lists the questions that they are asked.

    A piece's state is 1 in the first channel, and in the second if the answer starts there.
    """
    examples = []

    def read(self, batch, projection):
        examples.extend(batch)
        lessons = []
        for example in batch:
            pieces = self.pieces(example.context)
            lessons.append(Lesson.blank(len(pieces.ids)))
            margins, states = lessons[-1]
            margins[:], states[:, 0] = -12, STATE_STEPS
            if fact := re.search(rf"{example.question.split()[-1][:-1]} is (\w+)", example.context):
                margins[pieces.starts == fact.start(1), 0] = 12
                margins[pieces.ends == fact.end(1), 1] = 12
                states[pieces.starts == fact.start(1), 1] = STATE_STEPS
        return lessons

    monkeypatch.setattr(Teacher, "read", read)
    monkeypatch.setattr(Teacher, "projection", lambda *_: Projection.fit(np.eye(2)))
    return examples


def unlabelled(examples):
    return [dataclasses.replace(example, answers=None) for example in examples]


def test_soft_labels_stay_on_their_words_in_every_kind_of_window(task, teacher, asked, tmp_path):
    examples = [dataclasses.replace(e, title=e.id) for e in colour_questions(400, 0)]
    train = write_json(tmp_path / "train.json", to_squad(examples))
    for window in (8, 24):  # Passages are cut into several windows, and then set among others.
        settings = TextSettings(window, 4, 2)
        squad_tf.prepare(train, out=tmp_path / "a", vectors=task / "vectors.txt", settings=settings)
        data = squad_tf.distill(teacher, tmp_path / "a", tmp_path / "b")
        assert data.manifest["sources"]["teacher"]["dev_f1"] == 100
        places = set()
        for _, label, weights in data.dataset(batch_size=7).as_numpy_iterator():
            assert (label["teacher"].argmax(-1) == label["span"]).all()
            np.testing.assert_allclose(label["teacher"].sum(-1).T, [weights] * 2, atol=2e-3)
            assert (label["states"][:, :, 1].argmax(1) == label["span"][:, 0]).all()
            assert set(np.unique(label["states"])) <= {0, 1}
            places.update(label["span"][:, 0].tolist())
    assert len(places) > 12


def test_moving_a_window_moves_its_lesson_and_drops_what_falls_outside():
    chance = np.random.default_rng(0)
    for _ in range(300):
        length, size, shift = chance.integers(1, 9), chance.integers(1, 9), chance.integers(-10, 10)
        start, end = sorted(chance.integers(1, length + 1, 2))
        lesson = Lesson(
            chance.normal(size=(length, 2)).astype("f4"),
            chance.integers(1, 99, (length, STATE_WIDTH)),
        )
        moved = Window(np.zeros(length), None, start, end, lesson).moved(np.zeros(size), shift)
        for place in range(size):
            is_ours = 0 <= place - shift < length
            for before, after, blank in zip(lesson, moved.lesson, (-np.inf, 0), strict=True):
                assert (after[place] == (before[place - shift] if is_ours else blank)).all()
        fits = {start + shift, end + shift} <= set(range(1, size + 1))
        assert (moved.start, moved.end) == ((start + shift, end + shift) if fits else (0, 0))


def test_the_loss_is_half_gold_and_half_divergence_from_the_teacher():
    logits, theirs = np.random.default_rng(0).normal(size=(2, 2, 5)).astype("f4")
    outputs = {"start_logits": logits[:1], "end_logits": logits[1:]}
    soft = softmax(theirs / 2)
    gold = -np.log(softmax(logits)[[0, 1], [1, 3]]).sum()
    divergence = (soft * np.log(soft / softmax(logits / 2))).sum()
    labels = Labels.of({"span": tf.constant([[1, 3]]), "teacher": tf.constant(soft[None])})
    assert float(span_loss(outputs, labels)[0]) == pytest.approx(gold / 2 + 4 * divergence / 2)


def test_the_state_loss_is_the_mean_square_error_on_the_tokens_that_have_a_state():
    chance = np.random.default_rng(0)
    shapes = (2, 5, 3), (3, STATE_WIDTH), (2, 5, STATE_WIDTH)
    features, head, states = (chance.normal(size=shape).astype("f4") for shape in shapes)
    states[0, [0, 3]] = states[1] = 0
    error = np.square(features[0] @ head - states[0])[[1, 2, 4]].mean()
    assert state_loss(features, head, states).numpy() == pytest.approx([15 * error, 0])


@pytest.mark.parametrize("name", ["qanet_small", pytest.param("dcn", marks=pytest.mark.slow)])
def test_a_reader_learns_from_a_file_with_no_label(name, data, run, teacher, asked, tmp_path):
    path = write_json(tmp_path / "own.json", to_squad(unlabelled(data.examples("train"))))
    taught = squad_tf.distill(teacher, path, tmp_path / "data", like=run)
    assert taught.manifest["sources"]["dev"] == "held-out passages, model-labelled"
    assert not {e.context for e in taught.dev} & {e.context for e in taught.examples("train")}
    options = {"max_steps": 200, "eval_steps": 200, "learning_rate": 0.01}
    squad_tf.train(tmp_path / "data", tmp_path / "run", name, sizes=TINY[name], **options)
    reader = squad_tf.load(tmp_path / "run")
    assert squad_tf.evaluate(data.dev, reader.predict(data.dev))["f1"] > 90
    assert reader.stored.card["data"]["sources"]["teacher"]["name"] == "teacher"
    if name == "qanet_small":  # A head that stayed at zero would add 15 / 48 to the loss.
        history = json.loads((tmp_path / "run" / "history.json").read_bytes())
        assert min(entry.get("loss", 9) for entry in history) < 0.2


def test_gold_labels_are_kept_and_unlabelled_questions_get_the_teachers(
    task, teacher, asked, tmp_path
):
    context = "The ink is red. The rope is blue."
    examples = [
        Example("gold", "What colour is the ink?", context, ()),
        Example("new", "What colour is the rope?", context),
    ]
    train = write_json(tmp_path / "train.json", to_squad(examples))
    squad_tf.prepare(train, task / "dev.json", out=tmp_path / "data", vectors=task / "vectors.txt")
    data = squad_tf.distill(teacher, tmp_path / "data", tmp_path / "data")
    [(_, label, _)] = data.dataset(batch_size=2).as_numpy_iterator()
    pairs = zip(label["span"][:, 0], label["teacher"][:, 0].argmax(-1), strict=True)
    assert sorted(pairs) == [(0, 4), (9, 9)]
    assert data.examples("train") == examples
    assert data.manifest["sources"]["teacher"]["model_labelled"] == 1


def test_an_interrupted_command_goes_on_to_the_same_data(
    task, teacher, asked, tmp_path, capsys, monkeypatch
):
    command = "distill", "--teacher", teacher, "--data", task / "data", "--out"
    status, out, _ = cli(capsys, *command, tmp_path / "whole")
    assert status == 0 and json.loads(out)["teacher"]["dev_f1"] == 100
    in_all, read = len(asked), Teacher.read
    asked.clear()

    def interrupted(*arguments):
        if len(asked) > 400:
            raise KeyboardInterrupt
        return read(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Teacher, "read", interrupted)
        assert cli(capsys, *command, tmp_path / "parts")[0] == 130
    status, _, err = cli(capsys, *command, tmp_path / "parts")
    assert status == 0 and "already" in err and len(asked) == in_all
    whole, parts = (squad_tf.PreparedData(tmp_path / name) for name in ("whole", "parts"))
    assert whole.fingerprint == parts.fingerprint

    tiny_teachers.write(teacher, "roberta", seed=1)  # Another teacher's scores are not reused.
    assert cli(capsys, *command, tmp_path / "parts")[0] == 0 and len(asked) == 2 * in_all


def test_unlabelled_questions_on_held_out_passages_are_never_trained_on(
    task, teacher, asked, tmp_path, caplog
):
    examples = colour_questions(100, 0)
    more = [Example(f"more-{e.id}", "What colour is the sky?", e.context) for e in examples]
    train = write_json(tmp_path / "train.json", to_squad(examples + more))
    data = squad_tf.distill(teacher, train, tmp_path / "data")
    assert "leaving out 10 unlabelled" in caplog.text
    held = {e.context for split in ("dev", "calibration") for e in data.examples(split)}
    assert len(held) == 12 and not held & {e.context for e in data.examples("train")}
    assert data.manifest["counts"]["train"]["questions"] == 2 * 88


def test_variants_are_trained_on_with_the_teachers_labels_and_never_read_twice(
    task, data, teacher, asked, tmp_path, capsys
):
    command = "distill", "--teacher", teacher, "--out", tmp_path / "out", "--data"
    status, out, _ = cli(capsys, *command, task / "data", "--variants=1")
    originals, made = data.examples("train"), json.loads(out)["teacher"]["model_labelled_variants"]
    taught = squad_tf.PreparedData(tmp_path / "out")
    assert status == 0 and 0.9 * len(originals) < made <= len(originals)
    assert (taught.examples("train"), taught.dev) == (originals, data.dev)
    batches = list(taught.dataset(batch_size=500).as_numpy_iterator())
    assert sum(weights.sum() for *_, weights in batches) >= len(originals) + made
    for _, label, _ in batches:
        assert (label["teacher"].argmax(-1) == label["span"]).all()

    texts = {(example.question, example.context) for example in asked}
    asked.clear()
    assert cli(capsys, *command, tmp_path / "out", "--variants=2")[0] == 0
    assert 0 < len(asked) <= len(originals)
    assert not texts & {(example.question, example.context) for example in asked}
    status, _, err = cli(capsys, *command, task / "data", "--variants=-1")
    assert status and "variants must be" in err


def test_skipping_labelled_questions_leaves_them_their_gold_labels_alone(
    task, data, teacher, asked, tmp_path, capsys
):
    command = "distill", "--teacher", teacher, "--data", task / "data", "--skip_labelled", "--out"
    status, _, err = cli(capsys, *command, tmp_path / "out")
    assert status and "needs variants" in err
    status, out, _ = cli(capsys, *command, tmp_path / "out", "--variants=1")
    assert status == 0 and not set(asked) & set(data.examples("train"))
    taught = squad_tf.PreparedData(tmp_path / "out")
    batches = list(taught.dataset(batch_size=500, excerpts=True).as_numpy_iterator())
    soft = np.concatenate([label["teacher"][rows > 0, 0].sum(-1) for _, label, rows in batches])
    read = {(e.question, e.context) for e in asked}  # A variant may be another train question.
    unread = sum((e.question, e.context) not in read for e in data.examples("train"))
    assert (soft == 0).sum() == unread > 900
    assert np.isclose(soft, 1).sum() >= json.loads(out)["teacher"]["model_labelled_variants"]

    squad_tf.distill(teacher, task / "data", tmp_path / "out")  # Its scores are now at hand.
    again = squad_tf.distill(
        teacher, task / "data", tmp_path / "out", variants=1, skip_labelled=True
    )
    assert again.fingerprint == taught.fingerprint
