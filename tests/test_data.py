"""download, prepare and the tf.data pipeline."""

import functools
import hashlib
import http.server
import shutil
import threading

import numpy as np
import pytest
import tensorflow as tf

import squad_tf
from squad_tf import Example, SquadError
from squad_tf.data import shards
from squad_tf.data.download import download
from squad_tf.data.examples import Span, to_squad
from squad_tf.data.labelling import Corpus, LongDocuments
from squad_tf.text.settings import TextSettings
from squad_tf.training.checks import colour_questions
from tests.helpers import cli, write_json


@pytest.fixture
def server(tmp_path):
    """Serves one file on loopback. Yields its URL and the right checksums."""
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "dev.json").write_bytes(b"{}")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, daemon=True).start()
        yield (
            f"http://127.0.0.1:{httpd.server_port}",
            {"dev.json": hashlib.sha256(b"{}").hexdigest()},
        )
        httpd.shutdown()


def test_download_checks_what_it_fetches_and_fetches_once(server, tmp_path):
    url, checksums = server
    with pytest.raises(SquadError, match="checksum"):
        download(tmp_path / "out", url, {"dev.json": "0"})
    assert not list(tmp_path.glob("out/*"))
    [path] = download(tmp_path / "out", url, checksums)
    assert path.read_bytes() == b"{}"
    assert download(tmp_path / "out", f"{url}/gone", checksums) == [path]
    path.write_text("edited")
    with pytest.raises(SquadError, match="not the official file"):
        download(tmp_path / "out", url, checksums)
    assert path.read_text() == "edited"


def test_a_failed_download_is_one_message(server, tmp_path, capsys):
    status, _, err = cli(capsys, "download", "--out", tmp_path / "out", "--url", server[0])
    assert status == 1 and "train-v2.0.json: HTTP Error 404" in err


def labels(data, context, gold, settings):
    example = Example("", "Which?", context, (Span(gold, context.index(gold)),))
    corpus = Corpus([context, example.question], data.vocabulary, settings)
    return [(window.start, window.end) for window in corpus.windows(example)]


def test_gold_answers_inside_a_token_or_beside_a_dash_are_kept(data):
    assert labels(data, "It ran 1902–1907.", "1907", TextSettings()) == [(5, 5)]
    assert labels(data, "A 12kg sack.", "12", TextSettings()) == [(2, 2)]
    assert labels(data, "Basalt lines it.", "Basalt", TextSettings()) == [(1, 1)]


def test_only_a_window_that_holds_the_whole_answer_is_labelled(data):
    # The windows are a-f, d-i and g-k.
    found = labels(data, "a b c d e f g h i j k", "f g", TextSettings(6, 3, 2))
    assert found == [(0, 0), (3, 4), (0, 0)]


def prepared(task, folder, train, dev=None, **options):
    paths = [
        write_json(folder / f"{name}.json", to_squad(examples)) if examples else None
        for name, examples in (("train", train), ("dev", dev))
    ]
    return squad_tf.prepare(*paths, out=folder / "data", vectors=task / "vectors.txt", **options)


def items(batches):
    """Each real row of some batches, without padding, in a form that can be compared."""
    return [
        (*(inputs[side][row].tobytes().rstrip(b"\0") for side in ("context", "question")), *span)
        for inputs, spans, weights in batches.as_numpy_iterator()
        for row, span in enumerate(spans)
        if weights[row]
    ]


def test_records_hold_the_rows_that_serving_would_see(data, run):
    tokenizer = squad_tf.load(run).tokenizer

    def served(text):
        tokens = tokenizer(tf.constant([text]))
        rows = np.pad(tf.gather(tokens.rows, tokens.word_ids), [[1, 0], [0, 0]])
        return rows.tobytes().rstrip(b"\0")

    def place(example):  # Each fact is five tokens, and its colour is the fourth.
        return (
            4 + 5 * example.context[: example.answers[0].start].count(".") if example.answers else 0
        )

    expected = [(served(e.context), served(e.question), place(e), place(e)) for e in data.dev]
    assert sorted(items(data.dataset("dev", batch_size=7))) == sorted(expected)


def test_buckets_epochs_and_resuming(task, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "_WINDOWS_FOR_BUCKETS", 10)
    monkeypatch.setattr(shards, "_WINDOWS_A_SHARD", 10)
    examples = [Example(str(n), "Why?", "ink " * n, (Span("ink", 0),)) for n in range(1, 71)]
    data = prepared(task, tmp_path, examples, colour_questions(2, 0))
    steps, dataset = data.steps_per_epoch(4), data.dataset(batch_size=4)
    assert len({inputs["context"].shape[1] for inputs, *_ in dataset}) == 3
    first, second = items(dataset), items(dataset)
    assert first != second and sorted(first) == sorted(second)
    assert len(set(first)) == data.manifest["counts"]["train"]["windows"] == 69

    whole = data.stream(4, seed=5).take(3 * steps)
    expected = items(whole.skip(steps + 3))
    tf.random.set_seed(0)  # A user's global seed changes nothing.
    assert items(data.stream(4, seed=5, first_step=steps + 3).take(2 * steps - 3)) == expected
    assert items(data.stream(4, seed=6).take(steps)) != items(whole.take(steps))
    assert items(whole.take(steps)) != items(whole.skip(steps).take(steps))


def test_held_out_passages_are_never_trained_on(task, tmp_path):
    data = prepared(task, tmp_path, colour_questions(500, 0))
    train, dev, reserved = (
        {item[0] for item in items(data.dataset(split))}
        for split in ("train", "dev", "calibration")
    )
    assert not (train & dev or train & reserved or dev & reserved)
    assert (len(dev), len(reserved)) == (50, 9)
    assert sum(split["questions"] for split in data.manifest["counts"].values()) == 500


def test_long_document_windows_keep_their_answer_among_other_articles(data):
    examples = [
        Example("", "Which?", "a b ink pot c", (Span("ink pot", 4),), "ink"),
        *[Example("", "Why?", "rope " * 9, (), "unrelated")] * 9,
        Example("", "Why?", "same " * 9, (), "ink"),
        Example("", "Which?", "asked " * 9, (), "asked the same"),
    ]
    settings = TextSettings(8, 4, 3)
    corpus = Corpus(
        [text for e in examples for text in (e.question, e.context)], data.vocabulary, settings
    )
    documents, [plain] = LongDocuments(corpus, examples, settings), corpus.windows(examples[0])
    rope = corpus.texts[examples[1].context].word_ids[0]
    windows = [documents.surround(examples[0], plain) for _ in range(100)]
    assert {window.start for window in windows} == set(range(1, 8))
    for window in windows:
        assert window.context[window.start - 1 : window.end].tolist() == plain.context[2:4].tolist()
        assert set(window.context) <= {rope, *plain.context}
    [unrelated] = documents.unrelated(examples[0], plain)
    assert (unrelated.context.tolist(), unrelated.start) == ([rope] * 8, 0)


def test_overlap_and_unlabelled_questions_are_reported(task, tmp_path, caplog):
    examples = colour_questions(5, 0)
    data = prepared(task, tmp_path, [*examples, Example("new", "Why?", "So.")], examples[:2])
    assert "overlap: 2 dev questions" in caplog.text and "1 unlabelled" in caplog.text
    assert data.manifest["counts"]["train"]["questions"] == 5


def test_an_edited_file_is_prepared_again_and_a_bad_one_loses_nothing(task, tmp_path):
    before = prepared(task, tmp_path, colour_questions(20, 0))
    assert prepared(task, tmp_path, colour_questions(20, 0)).fingerprint == before.fingerprint
    after = prepared(task, tmp_path, colour_questions(30, 1))
    assert sum(split["questions"] for split in after.manifest["counts"].values()) == 30
    assert not (tmp_path / "data" / before.fingerprint).exists()
    with pytest.raises(SquadError, match="one passage"):
        prepared(task, tmp_path, colour_questions(1, 0))
    assert squad_tf.PreparedData(tmp_path / "data").fingerprint == after.fingerprint


def test_a_folder_of_other_files_is_left_alone(task, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "notes.txt").write_text("mine")
    with pytest.raises(SquadError, match="new or empty folder"):
        prepared(task, tmp_path, colour_questions(20, 0))
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["notes.txt"]


def test_a_damaged_shard_and_a_later_format_are_named(task, tmp_path):
    copy = shutil.copytree(task / "data", tmp_path / "data")
    shard = next(copy.glob("*/train-*.tfrecord"))
    shard.write_bytes(shard.read_bytes()[:-1])
    with pytest.raises(SquadError, match=f"{shard.name} is missing or damaged"):
        squad_tf.PreparedData(copy)
    write_json(copy / "manifest.json", {"format_version": 99})
    with pytest.raises(SquadError, match="version 99.*Upgrade"):
        squad_tf.PreparedData(copy)


@pytest.mark.slow
def test_all_of_squad_is_kept(real_data, tmp_path):
    files = real_data / "train-v2.0-rebuilt.json.gz", real_data / "dev-cs224n.json.gz"
    data = squad_tf.prepare(*files, out=tmp_path / "data")
    counts = {name: split["questions"] for name, split in data.manifest["counts"].items()}
    assert counts["train"] + counts["calibration"] == 129_669
    assert 0.015 < counts["calibration"] / 129_669 < 0.025
    assert counts["dev"] == len(data.dev) == 6078
