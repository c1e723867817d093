"""Keeps a sample of each stored format: python -m tests.make_fixture.

Run it once for each new format version. A released sample is never made again.
"""

import contextlib
import dataclasses
import signal
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np

import squad_tf
from squad_tf import files
from squad_tf.models.catalogue import COMBINERS
from squad_tf.training.checks import prepare_colour_task
from squad_tf.training.keeper import RunKeeper
from tests import tiny_teachers
from tests.helpers import ROOT, TINY

FIXTURES = ROOT / "tests" / "fixtures"
STOPPED_AT = 100


def _write_stopped_run(folder):
    def stop(keeper, batch, logs=None):
        keeper.signal = signal.SIGINT * (keeper.step == STOPPED_AT - 1)

    options = {"max_steps": STOPPED_AT + 3, "eval_steps": STOPPED_AT, "learning_rate": 0.01}
    arguments = {"sizes": TINY["qanet_small"], "xla": False, **options}
    files.write_json(folder / "train_arguments.json", arguments)
    stopping = mock.patch.object(RunKeeper, "on_train_batch_begin", stop)
    with stopping, contextlib.suppress(KeyboardInterrupt):
        squad_tf.train(folder / "data", folder / "run", **arguments)


def _write_readers(folder, data):
    """Noise makes each weight matter, so that reading two in the wrong order would show."""
    noise = np.random.default_rng(0)
    inputs = {side: rows.numpy() for side, rows in next(iter(data.dataset("dev", 2)))[0].items()}
    files.write_arrays(folder / "inputs.npz", inputs)
    for name in [*TINY, *COMBINERS]:
        if name in COMBINERS:
            members = [folder / "readers" / member for member in ("bidaf", "qanet_small")]
            stored = squad_tf.build_combiner(name, members).stored()
        else:
            stored = squad_tf.build_model(name, data, **TINY[name] | {"width": 4}).stored()
            weights = [w + noise.normal(0, 0.1, w.shape).astype(w.dtype) for w in stored.weights]
            stored = dataclasses.replace(stored, weights=weights)
        stored.write(folder / "readers" / name)
        outputs = squad_tf.Reader(stored).network(inputs)
        logits = {side: outputs[side] for side in ("start_logits", "end_logits")}
        files.write_arrays(folder / "readers" / name / "expected.npz", logits)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        data = prepare_colour_task(folder)
        teacher = tiny_teachers.write(folder / "teacher", "roberta")
        squad_tf.distill(teacher, folder / "data", folder / "taught")
        _write_stopped_run(folder)
        reader = squad_tf.load(folder / "run")
        reader.export(folder / "export")
        answers = [reader.answer(example.question, example.context) for example in data.dev[:8]]
        files.write_json(folder / "answers.json", list(map(dataclasses.asdict, answers)))
        _write_readers(folder, data)

        def kept(entry):
            entry.uname = entry.gname = ""
            return None if "teacher" in entry.name or "tensorboard" in entry.name else entry

        FIXTURES.mkdir(exist_ok=True)
        with tarfile.open(FIXTURES / f"format_{files.FORMAT_VERSION}.tar.xz", "x:xz") as archive:
            archive.add(folder, ".", filter=kept)


if __name__ == "__main__":
    main()
