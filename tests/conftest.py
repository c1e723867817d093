"""Shared fixtures. Models here are tiny, and texts are written for the project."""

import os
from pathlib import Path

import pytest

import squad_tf
from squad_tf.training.checks import prepare_colour_task
from tests.helpers import TINY


@pytest.fixture(scope="session")
def real_data():
    """The folder of real SQuAD files, which is not part of the project."""
    if not os.environ.get("SQUAD_TF_DATA"):
        pytest.skip("SQUAD_TF_DATA is not set")
    return Path(os.environ["SQUAD_TF_DATA"])


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    """A folder with the colour task: train.json, dev.json, vectors.txt and prepared `data`."""
    folder = tmp_path_factory.mktemp("task")
    prepare_colour_task(folder)
    return folder


@pytest.fixture(scope="session")
def data(task):
    return squad_tf.PreparedData(task / "data")


def _trained(task, name):
    options = {"max_steps": 200, "eval_steps": 200, "learning_rate": 0.01, "xla": False}
    squad_tf.train(task / "data", task / name, name, sizes=TINY[name], **options)
    return task / name


@pytest.fixture(scope="session")
def run(task):
    """A finished run of a tiny QANet on the colour task."""
    return _trained(task, "qanet_small")


@pytest.fixture(scope="session")
def bidaf_run(task):
    return _trained(task, "bidaf")


@pytest.fixture(scope="session")
def shipped():
    return squad_tf.load()


@pytest.fixture(scope="session")
def shipped_export(shipped, tmp_path_factory):
    return shipped.export(tmp_path_factory.mktemp("export"))
