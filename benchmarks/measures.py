"""One measurement of squad-tf a process: python benchmarks/measures.py NAME ARGUMENT..."""

import json
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

import squad_tf

Figures = dict[str, float]

BATCH_SIZE = 32
SINGLE_QUESTIONS = 200


def seconds(work: Callable[..., Any], *arguments: Any) -> float:
    """How long one call takes."""
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def median_ms(work: Callable[[Any], Any], items: Iterable[Any]) -> float:
    """The median time of a call for each item."""
    return 1000 * statistics.median(seconds(work, item) for item in items)


def spread_sample(path: str, count: int) -> list[squad_tf.Example]:
    """Questions from all over a file."""
    examples = squad_tf.read_examples(path)
    return examples[:: max(len(examples) // count, 1)][:count]


def training(data: str, name: str, variant: str = "xla") -> Figures:
    """Whole steps on the middle length bucket, whose padding is a little above the average."""
    import tensorflow as tf

    prepared = squad_tf.PreparedData(data)
    buckets = prepared.manifest["splits"]["train"]
    length = buckets[len(buckets) // 2]["context_length"]
    stream = prepared.stream(BATCH_SIZE, seed=0)
    batches = iter(stream.filter(lambda inputs, *_: tf.shape(inputs["context"])[1] == length))
    model = squad_tf.build_model(name, prepared, seed=0)
    model.compile(squad_tf.build_optimizer(1000), jit_compile=variant == "xla")
    model.make_train_function()

    def step(_: object = None) -> float:
        return float(model.train_function(batches)["loss"])

    first = seconds(step)
    return {"examples/s": 1000 * BATCH_SIZE / median_ms(step, range(7)), "first step, s": first}


def pipeline(data: str) -> Figures:
    """One epoch of tf.data with no model."""
    dataset = squad_tf.PreparedData(data).dataset(batch_size=BATCH_SIZE)
    taken = seconds(lambda: dataset.reduce(0, lambda count, _: count + 1))
    return {"examples/s": len(dataset) * BATCH_SIZE / taken}


def predicting(path: str, count: str, name: str = "shipped") -> Figures:
    """Text in to answers out. Speed does not depend on training, so other models are untrained."""
    reader = squad_tf.load()
    reader = reader if name == "shipped" else squad_tf.build_model(name, reader).reader()
    examples = spread_sample(path, int(count))
    first, *later = (seconds(reader.predict, examples) for _ in range(3))
    rate = len(examples) / statistics.median(later)
    return {"questions/s": rate, "first call's extra, s": first - len(examples) / rate}


def one_question(path: str, export: str) -> Figures:
    """Latency at batch 1 over passages of many lengths, in Python and in a session with no XLA."""
    import tensorflow as tf

    reader, examples = squad_tf.load(export), spread_sample(path, SINGLE_QUESTIONS)
    figures = {"Python, ms": median_ms(lambda e: reader.answer(e.question, e.context), examples)}
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], export)
        signature = graph.signature_def["serving_default"]
        outputs = [tensor.name for tensor in signature.outputs.values()]

        def serve(example: squad_tf.Example) -> None:
            session.run(
                outputs, {t.name: [getattr(example, n)] for n, t in signature.inputs.items()}
            )

        return figures | {"SavedModel, ms": median_ms(serve, examples)}


def long_passage(path: str) -> Figures:
    """One question on real text of growing length."""
    reader, examples = squad_tf.load(), squad_tf.read_examples(path)
    text = "\n".join(dict.fromkeys(example.context for example in examples)) * 10
    reader.answer(examples[0].question, text[:1000])
    return {
        f"{size:,} characters, s": seconds(reader.answer, examples[0].question, text[:size])
        for size in (10_000, 100_000, 1_000_000)
    }


def report(figures: Figures) -> None:
    """Prints figures for `run.py`, with this process's peak memory."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps(figures | {"peak GB": peak}))


if __name__ == "__main__":
    measures = (training, pipeline, predicting, one_question, long_passage)
    report({each.__name__: each for each in measures}[sys.argv[1]](*sys.argv[2:]))
