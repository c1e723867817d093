"""Tiny sizes, and ways to run the command."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np

from squad_tf.cli import main

ROOT = Path(__file__).resolve().parents[1]

_RECURRENT = {"width": 16, "dropout": 0.0}
_QANET = {**_RECURRENT, "heads": 2, "blocks": 1, "convolutions": 1, "encoder_convolutions": 1}
TINY = {
    "bidaf": _RECURRENT,
    "bidaf_char": {**_RECURRENT, "character_width": 8, "dropout": 0.05},
    "coattention": _RECURRENT,
    "dcn": {**_RECURRENT, "pool": 2, "rounds": 3},
    "qanet": {**_QANET, "character_width": 8, "dropout": 0.05},
    "qanet_small": _QANET,
    "qanet_bidaf": _QANET,
    "qanet_coattention": {**_QANET, "separable": False},
}


def size_flag(name, **changes):
    return "--set=" + ",".join(f"{k}={v}" for k, v in {**TINY[name], **changes}.items())


def cli(capsys, *arguments):
    """Runs a command in this process. Returns its status, stdout and stderr."""
    capsys.readouterr()
    status = main.run([str(argument) for argument in arguments])
    return status, *capsys.readouterr()


def start_python(*arguments, env=None, **options):
    """Starts another Python that can import the checkout, with its output captured."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env={**os.environ, "PYTHONPATH": str(ROOT), **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process):
    """Waits for a process that must succeed, and returns its stdout and stderr."""
    try:
        out, err = process.communicate(timeout=900)
    finally:
        process.kill()
    assert process.returncode == 0, err[-4000:]
    return out, err


def python(*arguments, **options):
    return finish(start_python(*arguments, **options))


def write_json(path, value):
    path.write_text(json.dumps(value), "utf-8")
    return path


def checkpoint_arrays(run):
    arrays = dict(np.load(run / "checkpoint.npz"))
    del arrays["history"]  # It holds times.
    return list(arrays.values())


def assert_all_close(actual, expected, tolerance):
    for one, other in zip(actual, expected, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=tolerance)


def softmax(x, axis=-1):
    raised = np.exp(x - x.max(axis, keepdims=True))
    return raised / raised.sum(axis, keepdims=True)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def worker_environments():
    """`TF_CONFIG` for each of two workers on loopback."""
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    tasks = [{"type": "worker", "index": index} for index in range(2)]
    return [{"TF_CONFIG": json.dumps({"cluster": cluster, "task": task})} for task in tasks]
