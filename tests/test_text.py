"""Tokens, word rows, vectors and windows, against plain-Python oracles."""

import gzip
import random
import unicodedata

import numpy as np
import pytest
import tensorflow as tf
from safetensors.numpy import save_file

from squad_tf import SquadError, read_examples
from squad_tf.text import word_rows
from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import Tokenizer, encodable
from squad_tf.text.vectors import load_vocabulary, read_text_vectors
from squad_tf.text.vocabulary import Vocabulary
from squad_tf.text.windows import plan_windows

PIECES = "cafe un ##able ##a ##b ##le run running norman fine it ' s".split()
ALPHABET = "abZÉé19 \t\n\u00a0.,–'\u0301\u200d\0東京한يक\u093f🚀İß\U00020000"


@pytest.fixture(scope="module")
def tokenizer():
    vectors = np.random.default_rng(0).normal(size=(len(PIECES), 4))
    return Tokenizer(Vocabulary.from_vectors(PIECES, vectors, "test", splits_words=True))


def offsets(tokenizer, texts):
    tokens = tokenizer(tf.constant([encodable(text) for text in texts]))
    pairs = list(zip(tokens.starts.numpy().tolist(), tokens.ends.numpy().tolist(), strict=True))
    splits = tokens.splits.numpy()
    return [pairs[splits[i] : splits[i + 1]] for i in range(len(texts))]


def rows(tokenizer, text):
    tokens = tokenizer(tf.constant([text]))
    return tf.gather(tokens.rows, tokens.word_ids).numpy()


def plain_offsets(text):
    spans, previous = [], "space"
    for index, character in enumerate(text):
        category = unicodedata.category(character)
        if category[0] == "M" or category == "Cf":
            if previous != "space":
                spans[-1][1] = index + 1
            continue
        kind = "word" if category[0] in "LN" and character not in "東京\U00020000" else "symbol"
        kind = "space" if category[0] == "Z" or category == "Cc" else kind
        if kind == previous == "word":
            spans[-1][1] = index + 1
        elif kind != "space":
            spans.append([index, index + 1])
        previous = kind
    return [tuple(span) for span in spans]


def test_offsets_of_random_text_match_a_character_by_character_scan(tokenizer):
    chance = random.Random(0)
    texts = ["".join(chance.choices(ALPHABET, k=chance.randrange(25))) for _ in range(2000)]
    assert offsets(tokenizer, texts) == [plain_offsets(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("It weighs 40\u00a0kg.", ["It", "weighs", "40", "kg", "."]),
        ("1902–1907", ["1902", "–", "1907"]),
        ("Cafe\u0301 İ opens", ["Cafe\u0301", "İ", "opens"]),
        ("\ufeffink\u200bpot", ["ink", "pot"]),
        ("a\ud83db", ["a", "\ud83d", "b"]),
        (" \n", []),
        ("", []),
    ],
)
def test_tokens(tokenizer, text, expected):
    assert [text[start:end] for start, end in offsets(tokenizer, [text])[0]] == expected


@pytest.mark.parametrize(("one", "other"), [("Cafe\u0301", "Café"), ("ﬁne", "fine"), ("’", "'")])
def test_spellings_that_look_alike_have_one_row(tokenizer, one, other):
    np.testing.assert_array_equal(rows(tokenizer, one), rows(tokenizer, other))
    assert rows(tokenizer, one)[0, 0] > 0


def test_words_split_into_the_longest_pieces(tokenizer):
    ids = rows(tokenizer, "Unable unab running xyz unbbbbbbbb")[:, word_rows.PIECES]
    assert [[PIECES[i - 1] for i in row if i] for row in ids] == [
        ["un", "##able"],
        ["un", "##a", "##b"],
        ["running"],
        [],
        ["un", *["##b"] * 5],
    ]


def test_forms_stems_and_shapes(tokenizer):
    found = rows(tokenizer, "Running run RUN Normans norman 1066 .")
    assert len(set(found[:3, word_rows.STEM])) == len(set(found[3:5, word_rows.STEM])) == 1
    assert found[0, word_rows.FORM] != found[1, word_rows.FORM] == found[2, word_rows.FORM]
    assert bytes(found[2, word_rows.CHARACTERS].tolist()).rstrip(b"\0") == b"run"
    shapes = [
        np.array(word_rows.SHAPE_NAMES)[row > 0].tolist() for row in found[:, word_rows.SHAPES]
    ]
    assert shapes[1:3] == [[], ["capitalised", "upper_case"]]
    assert shapes[5:] == [["has_digit", "year"], ["symbol", "full_stop"]]


def test_real_words_get_the_pieces_of_plain_wordpiece(shipped, real_data):
    contexts = {e.context for e in read_examples(real_data / "dev-cs224n.json.gz")}
    tokens = shipped.tokenizer(tf.constant(sorted(contexts)))
    known = {piece: index + 1 for index, piece in enumerate(shipped.vocabulary.pieces)}
    for word, row in zip(tokens.words.numpy(), tokens.rows.numpy(), strict=True):
        if word.isascii():
            rest, expected = word.decode().lower(), []
            while rest:
                prefix = "##" if expected else ""
                size = max(n for n in range(1, len(rest) + 1) if prefix + rest[:n] in known)
                expected.append(known[prefix + rest[:size]])
                rest = rest[size:]
            assert [i for i in row[word_rows.PIECES] if i] == expected[: word_rows.MAX_PIECES]


def test_every_legal_span_lies_whole_in_the_one_window_that_owns_it():
    chance = random.Random(1)
    for _ in range(40):
        longest = chance.randint(1, 5)
        overlap = longest + chance.randrange(6)
        settings = TextSettings(overlap + chance.randint(1, 8), overlap, longest)
        lengths = [0, *(chance.randrange(60) for _ in range(4))]
        windows = np.array(plan_windows(tf.constant(lengths), settings)[1:]).T
        for passage, length in enumerate(lengths):
            own = windows[windows[:, 0] == passage, 1:]
            assert (own[-1, 0] + own[-1, 1], own[:, 1].max() <= settings.window) == (length, True)
            for start in range(length):
                [(offset, size)] = [(o, s) for o, s, low, high in own if low <= start - o < high]
                assert min(start + longest, length) <= offset + size


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "to 0.1 0.2\nto be 3 4\n\u00a0 5 6\n",
            {"to": [0.1, 0.2], "to be": [3, 4], "\u00a0": [5, 6]},
        ),
        ("2 3\nelm 1 2 3 \nash 4 5 6 \n", {"elm": [1, 2, 3], "ash": [4, 5, 6]}),
        ("\ufeff1990\t1\t2\r\n\r\nash  4 5", {"1990": [1, 2], "ash": [4, 5]}),
    ],
)
@pytest.mark.parametrize("name", ["vectors.txt", "vectors.vec.gz"])
def test_vector_files(tmp_path, name, content, expected):
    encoded = content.encode()
    (tmp_path / name).write_bytes(gzip.compress(encoded) if name.endswith("gz") else encoded)
    words, vectors = read_text_vectors(tmp_path / name)
    assert words == list(expected)
    np.testing.assert_allclose(vectors, list(expected.values()), rtol=1e-6)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"elm 1 2\nash 4\n", "line 2"),
        (b"elm 1 2\nash 4.0 5.0 6.0\n", "line 2"),
        (b"elm 1 nan\n", "line 1"),
        (b"3 2\nelm 1 2\n", "promises 3"),
        (b"elm \xff\xfe", "UTF-8"),
        (b"", "no word vectors"),
    ],
)
def test_bad_vector_files_name_the_cause(tmp_path, content, cause):
    (tmp_path / "vectors.txt").write_bytes(content)
    with pytest.raises(SquadError, match=cause):
        load_vocabulary(str(tmp_path / "vectors.txt"))


def test_a_model_folder_gives_centred_vectors_that_survive_saving(tmp_path):
    table = np.random.default_rng(0).normal(3, 1, (4, 8)).astype(np.float32)
    (tmp_path / "vocab.txt").write_text("[PAD]\nink\n##s\npot\n")
    save_file({"embeddings.word_embeddings.weight": table}, tmp_path / "model.safetensors")
    vocabulary = load_vocabulary(str(tmp_path))
    vocabulary.save(tmp_path)
    loaded = Vocabulary.load(tmp_path, vocabulary.fingerprint)
    assert (loaded.pieces, loaded.splits_words) == (["ink", "##s", "pot"], True)
    centred = table[1:] - table[1:].mean(0)
    np.testing.assert_allclose(loaded.table[1:], centred / np.abs(centred).max(), atol=0.005)
    assert not loaded.table[0].any()
