"""What any release stored must open whole. `make_fixture.py` wrote the samples."""

import dataclasses
import json
import logging
import tarfile

import numpy as np
import pytest

import squad_tf
from squad_tf import files
from tests.make_fixture import FIXTURES, STOPPED_AT


@pytest.fixture(scope="module", params=range(1, files.FORMAT_VERSION + 1))
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(FIXTURES / f"format_{request.param}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", ["data", "taught"])
def test_prepared_data_opens(stored, name):
    data = squad_tf.PreparedData(stored / name)
    assert data.dev == squad_tf.read_examples(stored / "dev.json")
    questions = data.examples("train")
    [(inputs, label, weights)] = data.dataset(batch_size=2000).as_numpy_iterator()
    spans = label["span"] if name == "taught" else label
    assert weights.sum() == data.manifest["counts"]["train"]["windows"]
    pieces = [
        data.vocabulary.pieces[inputs["context"][i, s, 0] - 1]
        for i, s in enumerate(spans[:, 0])
        if s
    ]
    assert sorted(pieces) == sorted(e.answers[0].text for e in questions if e.answers)
    if name == "taught":
        np.testing.assert_allclose(label["teacher"].sum(-1).T, [weights] * 2, atol=2e-3)


def test_every_kind_of_reader_gives_its_old_logits(stored):
    inputs, folders = dict(np.load(stored / "inputs.npz")), list(stored.glob("readers/*"))
    assert len(folders) >= 11
    for folder in folders:
        outputs = squad_tf.load(folder).network(inputs)
        for name, logits in np.load(folder / "expected.npz").items():
            np.testing.assert_allclose(outputs[name], logits, 1e-5, 1e-4, err_msg=folder.name)


def test_an_export_gives_its_old_answers(stored):
    reader, examples = squad_tf.load(stored / "export"), squad_tf.read_examples(stored / "dev.json")
    for example, old in zip(
        examples[:8], json.loads((stored / "answers.json").read_bytes()), strict=True
    ):
        answer = dataclasses.asdict(reader.answer(example.question, example.context))
        assert {name: answer[name] for name in old} == pytest.approx(old, abs=1e-4)


def test_a_stopped_run_goes_on(stored, caplog):
    caplog.set_level(logging.INFO, "squad_tf")
    before = json.loads((stored / "run" / "history.json").read_bytes())
    arguments = json.loads((stored / "train_arguments.json").read_bytes())
    squad_tf.train(stored / "data", stored / "run", **arguments)
    after = json.loads((stored / "run" / "history.json").read_bytes())
    assert f"Resuming from step {STOPPED_AT}" in caplog.text and after[: len(before)] == before
    assert after[-1]["step"] == arguments["max_steps"] and after[-1]["dev/f1"] > 90
