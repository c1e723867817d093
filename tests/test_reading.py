"""Users' files: each layout gives the same examples, or an error that names the cause."""

import gzip
import json
import random

import pyarrow
import pyarrow.parquet
import pytest

from squad_tf import SquadError, read_examples
from squad_tf.data.offsets import locate
from tests.helpers import cli, write_json

CONTEXT = "The gate is green."
ASKED = ["What colour is the gate?", "What colour is the fence?"]
FLAT = [
    {"id": "a", "context": CONTEXT, "question": ASKED[0], "answers": {"text": ["green"], "answer_start": [12]}},
    {"id": "b", "context": CONTEXT, "question": ASKED[1], "answers": {"text": [], "answer_start": []}},
]  # fmt: skip
SPAN = {"start": 12, "end": 17, "text": "green", "labels": ["Answer"]}


def nested(context, *questions):
    return {"data": [{"paragraphs": [{"context": context, "qas": list(questions)}]}]}


def asking(text, start, **fields):
    return {"question": ASKED[0], "answers": [{"text": text, "answer_start": start}], **fields}


def studio(question, *values):
    results = [{"type": "labels", "value": value} for value in values]
    return {"data": {"text": CONTEXT, "question": question}, "annotations": [{"result": results}]}


LAYOUTS = {
    "squad.json": json.dumps(
        nested(CONTEXT, asking("green", 12, id=7), {"id": "007", "question": ASKED[1], "answers": []})
    ),
    "haystack.json": json.dumps(
        nested(
            CONTEXT,
            asking("green", 12, id=1, is_impossible=False),
            {"id": 2, "question": ASKED[1], "is_impossible": True},
        )
    ),
    "flat.json": json.dumps(FLAT, indent=1),
    "wrapped.json": json.dumps({"version": 1, "data": FLAT}),
    "flat.jsonl": "\r\n\r\n".join(map(json.dumps, FLAT)),
    "lines.json": "\n".join(map(json.dumps, FLAT)),
    "studio.json": json.dumps([studio(ASKED[0], SPAN), studio(ASKED[1])]),
    "excel.CSV": f"\ufeffQuestion,Context,Answer\r\n{ASKED[0]},{CONTEXT},green\r\n{ASKED[1]},{CONTEXT},\r\n,,\r\n",
    "semicolons.csv": f"question;context;Answer Text;answer_start\n{ASKED[0]};{CONTEXT};green;12.0\n{ASKED[1]};{CONTEXT};;\n",
    "titled.csv": f'Quiz questions, 2nd try\n\nquestion, context, answer\n{ASKED[0]}, "{CONTEXT}", green\n{ASKED[1]}, {CONTEXT}, \n',
    "exploded.csv": f"question,context,text,answer_start\n{ASKED[0]},{CONTEXT},green,12\n{ASKED[1]},{CONTEXT},,\n",
    "sheet.tsv": f"question\tpassage\tanswer\r{ASKED[0]}\t{CONTEXT}\tgreen\r{ASKED[1]}\t{CONTEXT}\t",
    "pandas.csv": ",question,context,answers\n"
    + "".join(f'{i},{row["question"]},{CONTEXT},"{row["answers"]}"\n' for i, row in enumerate(FLAT)),
    "datasets.csv": "question,context,answers\n"
    f"{ASKED[0]},{CONTEXT},\"{{'text': array(['green'], dtype=object), 'answer_start': array([12], dtype=int32)}}\"\n"
    f"{ASKED[1]},{CONTEXT},\"{{'text': array([], dtype=object), 'answer_start': array([], dtype=int32)}}\"\n",
}  # fmt: skip
EXPECTED = [(ASKED[0], CONTEXT, (("green", 12),)), (ASKED[1], CONTEXT, ())]


def contents(path):
    return [(example.question, example.context, example.answers) for example in read_examples(path)]


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_reads_and_converts_alike(tmp_path, capsys, name):
    (tmp_path / name).write_bytes(LAYOUTS[name].encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(LAYOUTS[name].encode()))
    assert contents(tmp_path / name) == contents(tmp_path / f"{name}.gz") == EXPECTED
    assert (
        cli(capsys, "convert", "--input", tmp_path / name, "--out", tmp_path / "out.json")[0] == 0
    )
    assert read_examples(tmp_path / "out.json") == read_examples(tmp_path / name)


def test_parquet(tmp_path):
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(FLAT), tmp_path / "flat.parquet")
    assert contents(tmp_path / "flat.parquet") == EXPECTED


@pytest.mark.parametrize(
    "record",
    [
        {"question": "Who?", "context": CONTEXT},
        {"question": "Who?", "context": CONTEXT, "answers": None},
        {"question": "Who?", "context": CONTEXT, "answers": [], "is_impossible": False},
        {"data": {"question": "Who?", "text": CONTEXT}, "annotations": []},
        {**studio("Who?"), "annotations": [{"was_cancelled": True, "result": []}]},
    ],
)
def test_unlabelled_is_not_unanswerable(tmp_path, capsys, record):
    path = write_json(tmp_path / "in.json", [record])
    cli(capsys, "convert", "--input", path, "--out", tmp_path / "out.json")
    assert contents(tmp_path / "out.json") == [("Who?", CONTEXT, None)]


@pytest.mark.parametrize(
    ("context", "text", "claimed", "expected"),
    [
        ("Two cats left; Two dogs stayed.", "Two", 15, ("Two", 15)),
        ("Two cats left; Two dogs stayed.", "Two", "17", ("Two", 15)),
        ("Top: elm\r\nLeg: ash", "ash", 14, ("ash", 15)),
        ("a\r\n" * 7 + "ash or ash", "ash", 14, ("ash", 21)),
        ("🚀" * 6 + " ash or ash", "ash", 13, ("ash", 7)),
        ("Nails are iron.", "iron", -1, ("iron", 10)),
        ("Nails are iron.", " iron", 9, ("iron", 10)),
        ("\n  Bats fly at dusk.", "dusk", 12, ("dusk", 15)),
        ("The cart holds art.", "art", None, ("art", 15)),
        ("At the Cafe\u0301 Rex.", "café  rex", None, ("Cafe\u0301 Rex", 7)),
        ("A 12kg sack.", "12", None, ("12", 2)),
    ],
)
def test_offset_repairs(context, text, claimed, expected):
    assert locate(text, claimed, context)[0] == expected


def test_utf16_offsets_are_recovered_in_random_text():
    chance = random.Random(0)
    for _ in range(200):
        before = "".join(chance.choices(["🚀", "a", " "], k=chance.randrange(30))) + " "
        claimed = len(before.encode("utf-16-le")) // 2
        context = before + "key" + " filler" * 9 + " key"
        assert locate("key", claimed, context)[0].start == len(before)


def test_repairs_are_counted(tmp_path, capsys):
    path = write_json(
        tmp_path / "in.json", nested(CONTEXT, asking("green", 11), asking("green", 13))
    )
    _, out, err = cli(capsys, "convert", "--input", path, "--out", tmp_path / "out.json")
    assert (out, "off by a few characters: 2" in err, "missing ids: 2" in err) == ("", True, True)


BAD_FILES = [
    ("a.json", json.dumps(nested(CONTEXT, asking("steel", 3, id="q-steel"))), "q-steel.*not in its"),
    ("a.json", json.dumps(nested(CONTEXT, *(asking("green", 12, id=i) for i in (41, "41")))), "41"),
    ("a.json", json.dumps(nested("red or red", asking("red", None))), "ambiguous"),
    ("a.json", json.dumps(nested(CONTEXT, asking("green", 12, is_impossible=True))), "is_impossible"),
    ("a.json", json.dumps(nested(CONTEXT, asking("green", "soon"))), "whole number"),
    ("a.json", json.dumps(nested(None, asking("green", 12))), "context must be text"),
    ("a.json", '{"data": 3}', "must be a list"),
    ("a.json", '{"data": []}', "no questions"),
    ("a.json", '{"question": "a", "question": "b"}', "twice"),
    ("a.json", "[" * 100_000, "line 1"),
    ("a.jsonl", json.dumps(FLAT[0]) + '\n{"id": "b", "context": "The', "line 2"),
    ("a.csv", "prompt_text,body\nWho?,Me.", "prompt_text"),
    ("a.csv", "question,context,answr\nWho?,Me.,Me", "answr"),
    ("a.csv", "question,context,answer\nWho?,Me, or you.,Me", "line 2: 4 cells"),
    ("a.csv", "question,context,answer\nWho?,Me.", "line 2: 2 cells"),
    ("a.csv", 'question,context\nWho?,"Me.\nWhy?,So.', "line 2: a quote"),
    ("a.csv", "question,context\n,Me.", "line 2.*question is empty"),
    ("a.csv", "question,context\nWho?,Zoë".encode("cp1252"), "line 2: not UTF-8"),
    ("a.csv", "question,context\nWho?," + "x" * 2_000_001, "limit is 2,000,000"),
    ("a.json.gz", gzip.compress(b"[]")[:-4], "ended before"),
    ("a.parquet", "PAR1", "Parquet"),
    ("a.xlsx", "PK", "must end in"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=[c for *_, c in BAD_FILES])
def test_bad_files_name_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(SquadError, match=f"{name}.*{cause}"):
        read_examples(tmp_path / name)
