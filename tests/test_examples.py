"""What the docs, pipelines and notebooks show must work, and so must each way of installing."""

import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

import squad_tf
from squad_tf import models
from squad_tf.cli.main import COMMANDS
from squad_tf.cli.training_commands import model_sizes
from squad_tf.data.examples import to_squad
from squad_tf.models.catalogue import ARCHITECTURES, COMBINERS
from squad_tf.stored_reader import StoredReader
from tests import tiny_teachers
from tests.helpers import ROOT, TINY, cli, python, write_json

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    text = "\n".join(blocks(page, "sh")).replace("\\\n", " ")
    lines = text.replace("pipelines/", f"{ROOT}/pipelines/").splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("squad-tf ")]


def test_the_docs_commands_and_links_are_real():
    lines = [command for page in PAGES for command in commands(page)]
    assert len(lines) > 10
    for name, *arguments in lines:
        assert COMMANDS[name].parse(arguments)
    for page in PAGES:
        for target in re.findall(r"\]\((?!https)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_the_docs_python_examples_run(page, task, tmp_path):
    shutil.copytree(task / "data", tmp_path / "data")
    shutil.copy(task / "dev.json", tmp_path)
    python("-c", "\n".join(blocks(page, "python")), cwd=tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("page", [p for p in PAGES if commands(p)], ids=lambda p: p.name)
def test_the_docs_commands_run(page, tmp_path, monkeypatch, capsys):
    """On the demo's questions, with one training step and a tiny teacher, and no download."""
    demo = ROOT / "pipelines" / "demo"
    shutil.copy(demo / "train.csv", tmp_path / "questions.csv")
    (tmp_path / "squad").mkdir()
    for split in ("train", "dev"):
        questions = to_squad(squad_tf.read_examples(demo / f"{split}.csv"))
        for name in (f"{split}.json", f"squad/{split}-v2.0.json"):
            write_json(tmp_path / name, questions)
    for name in ("a.txt", "b.txt"):
        (tmp_path / name).write_text("Edith Marsh signed the lease.")
    squad_tf.prepare(demo / "train.csv", demo / "dev.csv", out=tmp_path / "data")
    lines = [line for line in commands(page) if line[0] != "download"]
    written = {line[line.index("--out") + 1] for line in lines if "--out" in line}
    for earlier_run in {"runs/small", "runs/qanet"} - written:
        shutil.copytree(ROOT / "saved_models" / "shipped", tmp_path / earlier_run)
    brief = ["--max_steps=1", "--noxla"]
    teacher = tiny_teachers.write(tmp_path / "teacher", "roberta")
    changes = {"train": brief, "combine": brief, "distill": [f"--teacher={teacher}"]}
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(ARCHITECTURES):  # What a page imports must not outlive it.
        for line in lines:
            status, _, err = cli(capsys, *line, *changes.get(line[0], []))
            assert status == 0, err
    assert all((tmp_path / path).exists() for path in written)


def test_each_model_has_a_flag_file_and_each_flag_file_describes_a_model():
    paths = list(ROOT.glob("pipelines/flags/*.flags"))
    assert {path.stem for path in paths} >= {*TINY, *COMBINERS}
    for path in paths:
        flags = [f"--flagfile={path}", "--data=data", "--out=run"]
        if "--method" in path.read_text():
            assert COMMANDS["combine"].parse([*flags, "--members=a,b"])["method"] in COMBINERS
        else:
            given = COMMANDS["train"].parse(flags)
            assert path.stem.startswith(
                models.Blueprint.named(given["model"], **model_sizes(given)).name
            )


@pytest.mark.slow
def test_the_fit_script_exports_a_scored_reader(task, tmp_path):
    python(ROOT / "pipelines" / "fit.py", task / "data", tmp_path)
    assert squad_tf.load(tmp_path).stored.card["scores"]["total"] == 160


@pytest.mark.slow
def test_the_shipped_readers_script_writes_a_reader_and_its_card(tmp_path):
    train, dev = (ROOT / "pipelines" / "demo" / name for name in ("train.csv", "dev.csv"))
    files = f"--train={train}", f"--dev={dev}", f"--reddit={dev}"
    folders = f"--work={tmp_path}", f"--out={tmp_path / 'out'}"
    teacher = tiny_teachers.write(tmp_path / "teacher", "roberta")
    brief = f"--teacher={teacher}", "--max_steps=1", "--noxla"
    python(ROOT / "pipelines" / "shipped.py", *files, *folders, *brief)
    made, shipped = (StoredReader.read(path) for path in (tmp_path / "out", None))
    assert (made.network, made.card.keys()) == (shipped.network, shipped.card.keys())
    assert "made to answer" in (tmp_path / "out" / "model_card.md").read_text()


@pytest.mark.slow
def test_the_results_script_trains_members_first_and_keeps_earlier_records(task, tmp_path):
    earlier = json.loads((ROOT / "docs" / "results.json").read_bytes())["qanet_small"]
    write_json(tmp_path / "results.json", {"qanet_small": earlier})
    folders = f"--data={task / 'data'}", f"--work={tmp_path}"
    table, _ = python(
        ROOT / "pipelines" / "results.py", *folders, "--max_steps=1", "--only", "product"
    )
    records = json.loads((tmp_path / "results.json").read_bytes())
    product = StoredReader.read(tmp_path / "product")
    assert [member["name"] for member in product.network["members"]] == ["bidaf", "coattention"]
    assert records["product"]["f1"] == round(product.card["scores"]["f1"], 2)
    assert records["qanet_small"] == earlier and table.endswith("| none |\n")
    assert "qanet_small" in (tmp_path / "learning_curves.svg").read_text()


def test_the_results_page_holds_the_recorded_scores():
    table_row = runpy.run_path(ROOT / "pipelines" / "results.py")["table_row"]
    page = (ROOT / "docs" / "results.md").read_text("utf-8")
    for name, record in json.loads((ROOT / "docs" / "results.json").read_bytes()).items():
        assert table_row(name, record) in page


@pytest.mark.slow
def test_the_sweep_resumes_and_takes_an_imported_architecture(task, tmp_path):
    own = f"--import={ROOT / 'pipelines' / 'own_architecture.py'}"
    grid = "--width 8 --batch_size 32 --dropout 0 --optimizer adamw adam --examples 64".split()
    sweep = ROOT / "pipelines" / "sweep.py", f"--data={task / 'data'}", f"--out={tmp_path}", *grid
    table, _ = python(*sweep, own, "--model=dot_reader", "--noxla")
    again, err = python(*sweep, own, "--model=dot_reader", "--noxla")
    assert (
        again == table and len(table.splitlines()) == 4 and err.count("Resuming from step 2") == 2
    )
    asking = "--question=Why?", "--context=So.", "--json", f"--reader={tmp_path / '8-32-0-adam'}"
    assert "score" in json.loads(python("-m", "squad_tf", "answer", own, *asking)[0])


@pytest.mark.slow
@pytest.mark.notebook
@pytest.mark.parametrize("path", sorted(ROOT.glob("colab/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebooks_quick_setting_runs(path, tmp_path):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    notebook = nbformat.read(path, as_version=4)
    nbclient.execute(notebook, cwd=str(tmp_path))
    nbformat.write(notebook, tmp_path / path.name)
    assert notebook.cells[-1].outputs[-1].output_type == "execute_result"


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_an_install_outside_the_checkout_answers_fine_tunes_and_exports(source, tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def call(*arguments):
        return subprocess.check_output(
            list(map(str, arguments)), cwd=tmp_path, env=environment, text=True
        )

    uv = sys.executable, "-m", "uv", "--quiet"
    call("git", "clone", "--quiet", ROOT, "clone")
    target = f"git+file://{tmp_path}/clone"
    if source != "git":
        call(*uv, "build", f"--{source}", "--python", sys.executable, "--out-dir", "dist", "clone")
        [target] = (tmp_path / "dist").glob("squad_tf*")
    like_colab = source == "wheel"
    colabs_python = os.environ.get("SQUAD_TF_OLD_PYTHON", "3.13")
    call(*uv, "venv", "--python", colabs_python if like_colab else sys.executable, "env")
    install = *uv, "pip", "install", "--python", tmp_path / "env/bin/python"
    if like_colab:  # Its versions must all stay.
        call(*install, "tensorflow==2.20.*", "keras==3.13.2", "numpy==2.1.*")
    before = set(tmp_path.glob("env/lib/*/site-packages/*.dist-info"))
    call(*install, target)
    assert all(path.exists() for path in before)
    assert list(tmp_path.glob("env/lib/*/site-packages/squad_tf/py.typed"))

    command, demo = tmp_path / "env/bin/squad-tf", ROOT / "pipelines" / "demo"
    call(command, "prepare", "--train", demo / "train.csv", "--out=data")
    call(command, "train", "--data=data", "--init=shipped", "--max_steps=2", "--noxla", "--out=run")
    call(command, "export", "--reader=run", "--out=export")
    asking = "--question=When does the ferry leave?", "--context=The ferry leaves at noon."
    assert call(command, "answer", "--reader=export", *asking) == "noon\n"


def test_the_shipped_reader_is_small_and_scores_as_its_card_says(shipped, real_data):
    assert sum(path.stat().st_size for path in ROOT.glob("saved_models/shipped/*")) < 25e6
    sample = squad_tf.read_examples(real_data / "dev-cs224n.json.gz")[::4]
    answers = shipped.answer_batch([e.question for e in sample], [e.context for e in sample])
    said = {example.id: answer.text for example, answer in zip(sample, answers, strict=True)}
    scores = squad_tf.evaluate(sample, said)
    assert scores["f1"] == pytest.approx(shipped.stored.card["scores"]["f1"], abs=2)
    assert scores["f1"] > 73 and scores["HasAns_f1"] > 70
    claimed = np.array([answer.no_answer_probability for answer in answers])
    excess = claimed - [not example.answers for example in sample]
    assert abs(np.bincount((10 * claimed).astype(int), excess)).sum() / len(sample) < 0.05


def test_a_marked_passage_escapes_the_users_text():
    from squad_tf.pictures import marked_passage

    marked = marked_passage("<b> & <i>", squad_tf.Answer("<i>", 6, 9, 1.0, 0.0))
    assert marked.endswith(">&lt;b&gt; &amp; <mark>&lt;i&gt;</mark></p>")


def test_an_attention_map_has_a_cell_for_each_pair_of_words_whatever_the_padding(
    shipped, monkeypatch
):
    from squad_tf.inference import answering
    from squad_tf.pictures import attention_map

    def cells():
        figure = attention_map(shipped, "When does the ferry leave?", "Our ferry sails at 9 daily.")
        return figure.axes[0].images[0].get_array()

    padded = cells()
    monkeypatch.setattr(answering, "LENGTH_STEP", 1)
    assert padded.shape == (6, 7) and abs(padded - cells()).max() < 1e-5
    assert padded[3].argmax() == 1  # "ferry" looks at "ferry".
