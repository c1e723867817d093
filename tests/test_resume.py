"""Real processes are stopped in every way, and must end as one that never stopped."""

import json
import re
import signal
import time

import pytest

from tests.helpers import (
    assert_all_close,
    checkpoint_arrays,
    finish,
    python,
    size_flag,
    start_python,
    worker_environments,
)

pytestmark = pytest.mark.slow

# Dies by SIGKILL with half of its third checkpoint written.
KILLED_IN_A_WRITE = """
import os, signal, numpy
from squad_tf.cli.main import main
savez, calls = numpy.savez, []
def half_savez(file, **arrays):
    savez(file, **arrays)
    calls.append("history" in arrays)
    if sum(calls) == 3:
        file.truncate(file.tell() // 2)
        os.kill(os.getpid(), signal.SIGKILL)
numpy.savez = half_savez
main()
"""


def arguments(task, out, *more, dropout=0.1, steps=150):
    return (
        "train", f"--data={task / 'data'}", f"--out={out}", f"--max_steps={steps}",
        "--eval_steps=100", size_flag("qanet_small", dropout=dropout), *more,
    )  # fmt: skip


def command(*given, **options):
    return "-m", "squad_tf", *arguments(*given, **options)


def wait_for_step(run, step, process):
    while not (run / "checkpoint.npz").exists() or checkpoint_arrays(run)[0] < step:
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.02)


@pytest.fixture(scope="module")
def unbroken(task, tmp_path_factory):
    run = tmp_path_factory.mktemp("unbroken") / "run"
    out, err = python(*command(task, run))
    assert json.loads(out)["total"] == 160
    assert all(re.match("Training|Step", line) for line in err.splitlines()), err
    return run


def assert_resumes_to_the_same_end(task, run, unbroken, step):
    _, err = python(*command(task, run))
    assert f"Resuming from step {step}\n" in err
    assert_all_close(checkpoint_arrays(run), checkpoint_arrays(unbroken), 0)
    assert (run / "reader.json").read_text() == (unbroken / "reader.json").read_text()


def test_kill_9_during_a_write(task, tmp_path, unbroken):
    run = tmp_path / "run"
    # On a slow machine the clock would add a checkpoint, and an earlier write would be killed.
    by_steps_alone = "--checkpoint_steps=20", "--checkpoint_seconds=3600"
    process = start_python("-c", KILLED_IN_A_WRITE, *arguments(task, run, *by_steps_alone))
    process.communicate()
    assert process.returncode == -signal.SIGKILL and list(run.glob(".*.partial"))
    assert_resumes_to_the_same_end(task, run, unbroken, 40)  # Inside the second epoch.
    assert not list(run.glob(".*.partial"))


def test_ctrl_c_and_sigterm_save_first(task, tmp_path, unbroken):
    run, step = tmp_path / "run", 0
    for number in (signal.SIGINT, signal.SIGTERM):
        process = start_python(
            *command(task, run, "--checkpoint_seconds=0.1"),
            # A test runner in the background would pass on its deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        wait_for_step(run, step + 1, process)
        process.send_signal(number)
        err = process.communicate()[1]
        step = checkpoint_arrays(run)[0]
        assert process.returncode == 128 + number
        assert f"Saved step {step}." in err and "Traceback" not in err
    assert_resumes_to_the_same_end(task, run, unbroken, step)


def test_a_job_with_a_killed_worker_resumes_and_only_the_chief_writes(task, tmp_path):
    options = "--optimizer=adadelta", "--checkpoint_steps=5", "--noxla"

    def job(name, steps=60):
        return command(task, tmp_path / name, *options, dropout=0, steps=steps)

    def start_workers(name):
        environments = enumerate(worker_environments())
        return [start_python(*job(f"{name}-{index}"), env=env) for index, env in environments]

    chief, other = start_workers("killed")
    wait_for_step(tmp_path / "killed-0", 5, chief)
    other.kill()
    other.communicate()
    chief.communicate(timeout=300)
    assert chief.returncode != 0
    saved = checkpoint_arrays(tmp_path / "killed-0")
    # One device is compared this early because rounding, once it flips a ReLU, keeps growing.
    python(*job("alone", steps=saved[0]))
    assert_all_close(saved, checkpoint_arrays(tmp_path / "alone"), 1e-3)

    for worker in start_workers("killed"):
        assert f"Resuming from step {saved[0]}\n" in finish(worker)[1]
    assert not (tmp_path / "killed-1").exists()
    for worker in start_workers("unbroken"):
        finish(worker)
    resumed, unbroken = tmp_path / "killed-0", tmp_path / "unbroken-0"
    assert_all_close(checkpoint_arrays(resumed), checkpoint_arrays(unbroken), 0)
    assert json.loads((resumed / "reader.json").read_text())["card"]["scores"]["total"] == 160
