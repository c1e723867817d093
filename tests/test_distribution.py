"""The device count never changes the result. Devices are logical CPUs; workers use loopback."""

import os

import numpy as np
import pytest

from tests import XLA_CACHE_FLAG
from tests.helpers import ROOT, TINY, finish, python, start_python, worker_environments

SCRIPT = ROOT / "tests" / "on_devices.py"


def results(task, folder, devices, *names, env=None):
    python(SCRIPT, task / "data", folder / f"{devices}.npz", devices, *names, env=env)
    return list(np.load(folder / f"{devices}.npz").values())


@pytest.fixture(scope="module")
def on_one_device(task, tmp_path_factory):
    return results(task, tmp_path_factory.mktemp("one"), 1, "qanet_small")[0]


@pytest.mark.parametrize("devices", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_replicas_equal_one_device_under_xla_and_draw_their_own_noise(
    task, tmp_path, on_one_device, devices
):
    dumping = f"--xla_dump_to={tmp_path / 'xla'} --xla_dump_hlo_module_re=.*_gradients.*"
    dump = {
        "XLA_FLAGS": f"{os.environ['XLA_FLAGS']} {dumping}",
        "TF_XLA_FLAGS": f"{XLA_CACHE_FLAG}={tmp_path / 'cache'}",  # Empty, so that it compiles.
    }
    weights, noisy_losses = results(task, tmp_path, devices, "qanet_small", "noise", env=dump)
    np.testing.assert_allclose(weights, on_one_device, atol=2e-5)
    assert list((tmp_path / "xla").glob("*_gradients*after_optimizations.txt"))
    assert len(set(noisy_losses)) == 2 * devices


@pytest.mark.slow
def test_two_workers_equal_one_device(task, tmp_path, on_one_device):
    workers = [
        start_python(SCRIPT, task / "data", tmp_path / f"{index}.npz", 1, "qanet_small", env=env)
        for index, env in enumerate(worker_environments())
    ]
    for index, worker in enumerate(workers):
        finish(worker)
        weights = np.load(tmp_path / f"{index}.npz")["arr_0"]
        np.testing.assert_allclose(weights, on_one_device, atol=2e-5)


@pytest.mark.slow
def test_every_other_reader_and_joint_trains_alike_on_two_replicas(task, run, bidaf_run, tmp_path):
    names = [*(name for name in TINY if name != "qanet_small"), f"{run},{bidaf_run}", "muon"]
    alone, mirrored = (results(task, tmp_path, devices, *names) for devices in (1, 2))
    for name, expected, actual in zip(names, alone, mirrored, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-4, err_msg=name)
