"""squad-tf's contenders for `run.py`: python benchmarks/measures.py NAME ARGUMENT..."""

import contextlib
import dataclasses
import itertools
import json
import math
import subprocess
import sys
from pathlib import Path
from typing import Any
from unittest import mock

import keras
import tensorflow as tf
from rounds import Figures, Round, median_ms, sample, seconds, serve
from tensorflow.python.framework import op_callbacks

import squad_tf
from squad_tf.cli.training_commands import model_sizes
from squad_tf.data.examples import to_squad
from squad_tf.layers import encoder
from squad_tf.models import Blueprint
from squad_tf.text.word_rows import ROW_WIDTH

BATCH_SIZE = 32
SINGLE_QUESTIONS, MANY_QUESTIONS = 100, 10_000
# Mean tokens in a SQuAD passage and question, for counting the work that is not padding.
TRAIN_TOKENS, DEV_TOKENS, QUESTION_TOKENS = 144, 159, 12


class StockConvolution(encoder.Sublayer):
    """Keras's own separable convolution, in the place of ours."""

    def __init__(self, kernel: int, separable: bool) -> None:
        super().__init__()
        self.kernel = kernel

    def build(self, x_shape: tuple) -> None:
        self.stock = keras.layers.SeparableConv1D(
            x_shape[-1], self.kernel, padding="same", activation="relu"
        )
        self.stock.build(x_shape)

    def call(self, x: tf.Tensor, token_mask: tf.Tensor, bias: None = None) -> tf.Tensor:
        return self.stock(x * token_mask[:, :, None])


def gigaflops(network: keras.Model, tokens: int) -> float:
    """The matrix products of one forward pass, counted as they run."""
    counts = []

    def count(kind: str, inputs: list, attributes: Any, outputs: list, *_: Any, **__: Any) -> None:
        if "MatMul" in tf.compat.as_str(kind):
            counts.append(2 * math.prod(outputs[0].shape) * inputs[0].shape[-1])

    lengths = {"context": tokens, "question": QUESTION_TOKENS}
    op_callbacks.add_op_callback(count)
    network({side: tf.ones([1, n, ROW_WIDTH], tf.int32) for side, n in lengths.items()})
    op_callbacks.remove_op_callback(count)
    return sum(counts) / 1e9


def peak() -> Round:
    """The machine's best: one large float32 product."""
    square = tf.random.normal([2048, 2048])
    return lambda: {"GFLOP/s": 2 * 2048**3 / 1e6 / median_ms(lambda _: square @ square, range(5))}


def training(data: str, name: str, *variants: str) -> Round:
    """Steps on each length bucket, weighted as in an epoch, or with `middle` on that one alone.

    A variant such as `width=96` changes a size.
    """
    sizes = model_sizes({"set": [variant for variant in variants if "=" in variant]})
    prepared = squad_tf.PreparedData(data)
    buckets, counts = (prepared.manifest[part]["train"] for part in ("splits", "counts"))
    buckets = [buckets[len(buckets) // 2]] if "middle" in variants else buckets
    stock = mock.patch.object(encoder, "Convolution", StockConvolution)
    with stock if "stock" in variants else contextlib.nullcontext():
        precision = "mixed_bfloat16" if "bfloat16" in variants else "float32"
        model = squad_tf.build_model(name, prepared, seed=0, precision=precision, **sizes)
    xla = "xla" in variants or ("plain" not in variants and "auto")
    model.compile(squad_tf.build_optimizer(1000, "muon" if "muon" in variants else "adamw"), xla)
    model.make_train_function()
    work = 3 * gigaflops(model.network, TRAIN_TOKENS)  # The backward pass costs two forward ones.

    def batches(length: int) -> list[tf.data.Iterator]:
        """A short, a middling and a long batch of one bucket."""
        stream = prepared.stream(BATCH_SIZE, seed=0)
        fitting = stream.filter(lambda inputs, *_: tf.shape(inputs["context"])[1] == length)
        by_tokens = sorted(fitting.take(48), key=lambda b: tf.math.count_nonzero(b[0]["context"]))
        # With the stream's loose shapes, so that the step is traced once for all of them.
        chosen = [tf.data.Dataset.from_tensors(batch) for batch in by_tokens[8::16]]
        return [iter(one.concatenate(stream.take(0)).cache().repeat()) for one in chosen]

    sources = [(it, b["windows"]) for b in buckets for it in batches(b["context_length"])]

    def one_round() -> Figures:
        taken = sum(seconds(model.train_function, it) * n / BATCH_SIZE for it, n in sources)
        questions = sum(n for _, n in sources) * counts["questions"] / counts["windows"]
        return {"questions/s": questions / taken, "GFLOP/s": work * questions / taken}

    return one_round


def pipeline(data: str) -> Round:
    """One epoch of tf.data with no model."""
    prepared = squad_tf.PreparedData(data)
    dataset, questions = prepared.dataset(), prepared.manifest["counts"]["train"]["questions"]
    return lambda: {"questions/s": questions / seconds(dataset.reduce, 0, lambda n, _: n + 1)}


def reader_named(name: str) -> squad_tf.Reader:
    """`shipped`, an architecture, or a combiner and its members, as in `joint,bidaf,qanet_small`.

    Speed does not depend on training, so all but the first have random weights.
    """
    if name == "shipped":
        return squad_tf.load()
    name, *members = name.split(",")
    parts = tuple(map(Blueprint.named, members))
    blueprint = Blueprint(name, members=parts) if parts else Blueprint.named(name)
    return squad_tf.ReaderModel(blueprint, squad_tf.load()).reader()


def predicting(path: str, count: str, name: str, mode: str = "auto") -> Round:
    """Text in to answers out."""
    reader = reader_named(name)
    reader.mode = mode
    examples, work = sample(path, int(count)), gigaflops(reader.network, DEV_TOKENS)

    def one_round() -> Figures:
        rate = len(examples) / seconds(reader.predict, examples)
        return {"questions/s": rate, "GFLOP/s": work * rate}

    return one_round


def predict_command(path: str, work: str) -> Round:
    """The shipped reader's whole command, start-up included, on a file that is repeated to size."""
    examples = zip(range(MANY_QUESTIONS), itertools.cycle(squad_tf.read_examples(path, quiet=True)))
    many = to_squad([dataclasses.replace(example, id=str(n)) for n, example in examples])
    Path(work, "many.json").write_text(json.dumps(many))
    files = f"--input={work}/many.json", f"--out={work}/said.json"
    command = [sys.executable, "-m", "squad_tf", "predict", *files]
    return lambda: {"questions/s": MANY_QUESTIONS / seconds(subprocess.check_output, command)}


def one_question(path: str, work: str, name: str, interface: str) -> Round:
    """Latency over passages of many lengths, in Python or in a session, as TF Serving has."""
    examples = sample(path, SINGLE_QUESTIONS, run=1)
    reader = reader_named(name)
    if interface == "python":
        return lambda: {"ms": median_ms(lambda e: reader.answer(e.question, e.context), examples)}
    export = str(reader.export(Path(work, name)))
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        graph = tf.compat.v1.saved_model.load(session, ["serve"], export)
    signature = graph.signature_def["serving_default"]
    outputs = [tensor.name for tensor in signature.outputs.values()]

    def ask(example: squad_tf.Example) -> None:
        session.run(outputs, {t.name: [getattr(example, n)] for n, t in signature.inputs.items()})

    return lambda: {"ms": median_ms(ask, examples)}


def long_passage(path: str, characters: str) -> Round:
    """One question on a long stretch of real text."""
    reader, examples = squad_tf.load(), squad_tf.read_examples(path, quiet=True)
    text = "\n".join(dict.fromkeys(example.context for example in examples)) * 10
    return lambda: {"s": seconds(reader.answer, examples[0].question, text[: int(characters)])}


MEASURES = {
    each.__name__: each
    for each in (peak, training, pipeline, predicting, predict_command, one_question, long_passage)
}

if __name__ == "__main__":
    serve(MEASURES[sys.argv[1]](*sys.argv[2:]))
