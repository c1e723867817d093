"""The commands and the Python reader, as a user meets them."""

import json
import random
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import squad_tf
from squad_tf import Example, SquadError
from squad_tf.cli.main import COMMANDS
from squad_tf.data.examples import Span
from squad_tf.evaluation import comparison, report
from squad_tf.evaluation.thresholds import Guess
from tests.helpers import cli, python, write_json

FERRY = "When does the ferry leave?", "The harbour is busy. The ferry leaves at noon."


def test_answer_prints_the_answer_and_nothing_else():
    printed = python("-m", "squad_tf", "answer", "--question", FERRY[0], "--context", FERRY[1])
    assert printed == ("noon\n", "")


def test_answer_names_the_file_and_gives_offsets_into_it(tmp_path, capsys):
    (tmp_path / "bees.txt").write_text("Bees make honey in summer.")
    (tmp_path / "ferry.txt").write_bytes(f"Café\r\n{FERRY[1]}".encode())
    files = [f"--context_file={path}" for path in sorted(tmp_path.iterdir())]
    ranked = json.loads(
        cli(capsys, "answer", "--question", FERRY[0], *files, "--top_k=3", "--json")[1]
    )
    best = ranked[0]
    assert (best["text"], best["start"], best["file"]) == ("noon", 47, str(tmp_path / "ferry.txt"))
    scores = [entry["score"] for entry in ranked]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True) and sum(scores) <= 1


def test_search_of_one_document_equals_top_k(shipped):
    for question in (FERRY[0], "Who painted the moon?"):
        found = shipped.search(question, {"a": FERRY[1], "empty": ""}, k=3)
        expected = shipped.top_k(question, FERRY[1], 3)
        assert [(name, a.text) for name, a in found] == [
            ("a" if a.text else None, a.text) for a in expected
        ]
        assert [a.score for _, a in found] == pytest.approx([a.score for a in expected], abs=1e-5)


@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_each_mode_gives_the_same_answers(run, data, mode):
    reader, texts = squad_tf.load(run), [example.context * 6 for example in data.dev[:20]]
    expected = reader.top_k_batch([data.dev[0].question] * 20, texts, 2)
    reader.mode = mode
    for found, ranked in zip(
        reader.top_k_batch([data.dev[0].question] * 20, texts, 2), expected, strict=True
    ):
        assert [(a.start, a.end) for a in found] == [(a.start, a.end) for a in ranked]
        assert [a.score for a in found] == pytest.approx([a.score for a in ranked], abs=1e-4)


def test_answers_are_slices_of_any_text(shipped):
    chance = random.Random(0)
    parts = [
        "noon",
        "Zoë",
        "e\u0301",
        "🚀",
        "東京",
        "مرحبا",
        "\r\n",
        "\0",
        "\ud83d",
        "\u00a0",
        " ",
        ". ",
    ]
    contexts = ["".join(chance.choices(parts, k=chance.choice([3, 40, 900]))) for _ in range(30)]
    for context, ranked in zip(
        contexts, shipped.top_k_batch([FERRY[0]] * 30, contexts), strict=True
    ):
        assert len({(answer.start, answer.end) for answer in ranked}) == len(ranked)
        for answer in ranked:
            assert context[answer.start : answer.end] == answer.text == answer.text.strip()
            assert answer.end <= len(context) and 0 <= answer.score <= 1


def test_the_shipped_reader_finds_an_answer_after_40000_words(shipped):
    answer = shipped.answer(FERRY[0], "filler " * 40_000 + FERRY[1])
    assert (answer.text, answer.start) == ("noon", 280_041)


@pytest.mark.parametrize(
    ("question", "context", "cause"),
    [
        ("Who?", None, "strings"),
        ("Who?", "x" * 2_000_001, "limit"),
        ("why " * 513, "So.", "512 tokens"),
    ],
    ids=["none", "long context", "long question"],
)
def test_the_reader_refuses_bad_input(shipped, question, context, cause):
    with pytest.raises(SquadError, match=cause):
        shipped.answer(question, context)


def test_predict_then_evaluate_gives_the_runs_own_score(task, run, tmp_path, capsys):
    (tmp_path / "flags").write_text(f"# A comment.\n--input={task / 'dev.json'}\n")
    flags, out = f"--flagfile={tmp_path / 'flags'}", tmp_path / "submission.csv"
    assert cli(capsys, "predict", flags, "--reader", run, "--out", out)[:2] == (0, "")
    scores = json.loads(cli(capsys, "evaluate", flags, "--predictions", out)[1])
    assert scores.items() <= json.loads((run / "reader.json").read_text())["card"]["scores"].items()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("fly", "no command 'fly'"),
        ("predict --input in.json", "--out is required"),
        ("predict --inptu in.json", "Did you mean --input"),
        ("predict --input in.json --out in.json", "is the input file"),
        ("predict --input in.json --out out.txt", ".json or .csv"),
        ("predict --input in.json --out out.json --reader nowhere", "no reader at nowhere"),
        ("convert --input nothing.json --out out.json", "no file at nothing.json"),
        ("evaluate --input in.json --predictions in.json", "no labelled question"),
        ("answer --question Who is it", "needs quotes"),
        ("answer --question Who", "either --context"),
        ("answer --flagfile nothing", "flagfile"),
        ("answer --question Who --context Me --import nothing", "Cannot import nothing"),
        ("train --data . --out run --batch_size 0", "batch_size must be above 0"),
        ("train --data . --out run --max_steps many", "max_steps"),
        ("train --data . --out run", "not prepared data"),
        ("combine --method sum --members a,b --data . --out run", "product, calibrated, joint"),
    ],
)
def test_mistakes_get_one_clear_message(tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(tmp_path)
    write_json(tmp_path / "in.json", {"question": "Who?", "context": "Me."})
    status, out, err = cli(capsys, *arguments.split())
    assert (status, out) == (1, "") and cause in err
    assert [path.name for path in tmp_path.iterdir()] == ["in.json"]


WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = sys.modules["keras"] = None
from squad_tf.cli.main import COMMANDS, run
lines = ["--help", *(f"{name} --help" for name in COMMANDS)]
lines.append("convert --input in.csv --out in.json")
lines.append("evaluate --input in.json --predictions said.json")
sys.exit(max(run(line.split()) for line in lines))
"""


def test_help_convert_and_evaluate_need_no_tensorflow(tmp_path):
    (tmp_path / "in.csv").write_text("id,question,context,answer\n1,Who?,It is me.,me")
    write_json(tmp_path / "said.json", {"1": "me"})
    out, _ = python("-c", WITHOUT_TENSORFLOW, cwd=tmp_path)
    assert '"f1": 100.0' in out and all(f"Usage: squad-tf {name}" in out for name in COMMANDS)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.marked = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text
        if self.tags and self.tags[-1][1].get("class") in ("gold", "said", "gold said"):
            self.marked.append((self.tags[-1][1].pop("class"), text))


def test_the_report_keeps_users_text_as_text_and_marks_spans():
    context = "<script>alert(1)</script> old oak tree"
    examples = [
        Example("<i>", "<img src=x>?", context, (Span("old oak", 26),)),
        Example("2", "Why?", "So.", ()),
    ]
    entries = [
        comparison.Entry("<b>$one", [Guess("oak tree", 30, 1.0), Guess("So", 0, -1.0)], 0.0),
        comparison.Entry("two", [Guess("old oak", 26, 1.0), Guess("So", 0, 1.0)], 0.0),
    ]
    page = Page(report.render("<u>", examples, entries))
    assert all(text in page.text for text in (context, "<img src=x>?", "<b>$one", "<u>"))
    assert not [tag for tag, _ in page.tags if tag in ("script", "link", "u")]
    assert all(given["src"].startswith("data:") for _, given in page.tags if "src" in given)
    assert ("gold said", "oak") in page.marked and ("said", " tree") in page.marked
    assert re.search(r"one\s*50.00.*75.00.*would score 100.00 exact", page.text, re.DOTALL)


def test_bootstrap_intervals_and_reliability_match_theory():
    chance = np.random.default_rng(0)
    evidence = chance.normal(0, 2, 4000)
    answerable = chance.random(4000) < 1 / (1 + np.exp(-evidence))
    examples = [Example("", "", str(n), (Span("x", 0),) * int(a)) for n, a in enumerate(answerable)]
    low, high = comparison.bootstrap_interval(examples, answerable[:, None] * 1.0)[:, 0]
    assert high - low == pytest.approx(2 * 1.96 * 0.5 / np.sqrt(4000), rel=0.1)
    guesses = [Guess("x", 0, each) for each in evidence]
    errors = [comparison.reliability(examples, comparison.Entry("", guesses, t))[2] for t in (0, 2)]
    assert errors[0] < 0.03 and errors[1] > 0.2


def test_the_report_command(task, run, tmp_path, capsys):
    out = tmp_path / "report.html"
    assert (
        cli(capsys, "report", "--input", task / "dev.json", "--readers", run, "--out", out)[0] == 0
    )
    assert f"{squad_tf.load(run).stored.card['scores']['f1']:.2f}" in out.read_text()
