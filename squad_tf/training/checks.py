"""Checks that any architecture should pass, your own included."""

import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from squad_tf import files
from squad_tf.data.examples import Example, Span, to_squad
from squad_tf.data.preparation import prepare
from squad_tf.data.prepared import PreparedData
from squad_tf.evaluation.metrics import evaluate
from squad_tf.inference.reader import Reader, load
from squad_tf.models import network as networks
from squad_tf.training.model import ReaderModel, build_model
from squad_tf.training.optimizers import build_optimizer

_THINGS = "ink rope door lamp boat coat flag kite".split()
_COLOURS = "red blue green teal pink grey gold brown".split()
_FACTS = 3
_REQUIRED_F1 = 90.0


def _require(condition: object, failure: str) -> None:
    if not condition:
        raise AssertionError(failure)


def colour_questions(count: int, seed: int) -> list[Example]:
    """A task that needs attention to the question: a few facts, and one asked for, or none."""
    chance = random.Random(seed)
    examples = []
    for number in range(count):
        *things, absent = chance.sample(_THINGS, _FACTS + 1)
        colours = chance.sample(_COLOURS, _FACTS)
        context = " ".join(f"The {t} is {c}." for t, c in zip(things, colours, strict=True))
        asked = chance.choice([*things, absent])
        golds = [colour for thing, colour in zip(things, colours, strict=True) if thing == asked]
        answers = tuple(Span(gold, context.index(gold)) for gold in golds)
        question = f"What colour is the {asked}?"
        examples.append(Example(f"{seed}-{number}", question, context, answers, "colours"))
    return examples


def prepare_colour_task(folder: Path) -> PreparedData:
    """Prepares `colour_questions`, with random word vectors, under `folder / "data"`."""
    words = [*_THINGS, *_COLOURS, "the", "is", "what", "colour", ".", "?"]
    vectors = np.random.default_rng(0).normal(size=(len(words), 32))
    lines = [" ".join([word, *map(str, row)]) for word, row in zip(words, vectors, strict=True)]
    files.write_text(folder / "vectors.txt", "\n".join(lines))
    seen = colour_questions(1000, seed=0)
    passages = {example.context for example in seen}
    unseen = [e for e in colour_questions(200, seed=1) if e.context not in passages][:160]
    for name, examples in (("train", seen), ("dev", unseen)):
        files.write_json(folder / f"{name}.json", to_squad(examples))
    train, dev, vector_file = folder / "train.json", folder / "dev.json", folder / "vectors.txt"
    return prepare(train, dev, out=folder / "data", vectors=vector_file)


def check_padding(reader: Reader, data: PreparedData) -> None:
    """Logits are the same alone as in a padded batch. Noise makes sure that no bias is zero."""
    noise = np.random.default_rng(0)
    weights = networks.learned_weights(reader.network)
    for weight in weights:
        if weight.trainable:
            weight.assign_add(noise.normal(0, 0.05, weight.shape))
    batch = next(iter(data.dataset("dev", batch_size=3)))[0]
    lengths = {name: 1 + np.count_nonzero(np.any(rows[0], axis=1)) for name, rows in batch.items()}
    alone = reader.network({name: rows[:1, : lengths[name]] for name, rows in batch.items()})
    padded = reader.network(
        {n: tf.pad(rows, [[0, 0], [0, 5], [0, 0]]) for n, rows in batch.items()}
    )
    networks.assign(weights, reader.stored.weights)
    for name in ("start_logits", "end_logits"):
        gap = np.abs(alone[name][0] - padded[name][0, : lengths["context"]]).max()
        _require(gap < 1e-4, f"Padding changes {name} by {gap:.2g}. Is a mask missing?")


def check_export(reader: Reader, data: PreparedData, folder: Path) -> None:
    """The export answers as the reader does, as a SavedModel and when loaded back."""
    questions, contexts = [e.question for e in data.dev], [e.context for e in data.dev]
    answers = reader.answer_batch(questions, contexts)
    version = reader.export(folder)
    _require(load(version).answer_batch(questions, contexts) == answers, "Loading changes answers.")
    _require(
        b"CudnnRNN" not in (version / "saved_model.pb").read_bytes(), "The export needs cuDNN."
    )
    saved = tf.saved_model.load(str(version))
    served = saved.signatures["serving_default"](
        question=tf.constant(questions), context=tf.constant(contexts)
    )
    texts = [text.decode() for text in served["answer"].numpy()]
    _require(texts == [answer.text for answer in answers], "The SavedModel gives other answers.")
    scores = [answer.score for answer in answers]
    _require(np.allclose(served["score"], scores, atol=1e-4), "The SavedModel gives other scores.")


def check_trained(reader: Reader, data: PreparedData, folder: Path) -> float:
    """Checks a reader that was trained on the colour task, and returns its F1."""
    check_padding(reader, data)
    f1 = evaluate(data.dev, reader.predict(data.dev))["f1"]
    _require(f1 >= _REQUIRED_F1, f"It did not learn the task: F1 is {f1:.1f}.")
    check_export(reader, data, folder)
    return f1


def fit_colour_task(model: ReaderModel, data: PreparedData, steps: int = 200) -> Reader:
    """Trains briefly, and returns the reader."""
    model.compile(build_optimizer(steps, learning_rate=0.01))
    model.fit(data.stream(32, seed=0), steps_per_epoch=steps, verbose=0)
    return model.reader()


def check_model(name: str, steps: int = 200, **sizes: Any) -> float:
    """Checks that an architecture learns a small task, ignores padding, saves, loads and exports.

    Returns its F1 on the task, or raises an AssertionError that says what is wrong.
    """
    with tempfile.TemporaryDirectory() as scratch:
        data = prepare_colour_task(Path(scratch))
        reader = fit_colour_task(build_model(name, data, seed=0, **sizes), data, steps)
        return check_trained(reader, data, Path(scratch, "export"))
