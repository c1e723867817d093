"""Span search with hand-made logits: a stand-in network scores each token by its spelling."""

import json
import random

import numpy as np
import pytest
import tensorflow as tf

from squad_tf.inference import answering
from squad_tf.text import word_rows
from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import Tokenizer

SMALL_WINDOWS = TextSettings(window=8, overlap=4, max_answer=3)


@pytest.fixture(scope="module")
def decode(data):
    tokenizer = Tokenizer(data.vocabulary)

    def decode(contexts, logits, k=1, threshold=0.0, settings=SMALL_WINDOWS, other=-20.0):
        """`logits` maps a word to its start and end logit. The slot has 0, other words `other`."""
        forms = tokenizer(tf.constant(list(logits))).rows[:, word_rows.FORM]
        table = np.array(list(logits.values()), np.float32)

        def network(inputs):
            form = inputs["context"][:, :, word_rows.FORM, None]
            named = tf.tensordot(tf.cast(form == forms, tf.float32), table - other, 1)
            # Padding gets the highest logits of all, which the search must ignore.
            empty = tf.where(tf.range(tf.shape(form)[1]) == 0, 0.0, 50.0)[:, None]
            both = tf.where(form == 0, empty, named + other)
            return {"start_logits": both[:, :, 0], "end_logits": both[:, :, 1]}

        questions = tf.fill([len(contexts)], "B?")
        spans = answering.find_spans(
            network, tokenizer, settings, questions, tf.constant(contexts), tf.constant(k)
        )
        ranked = answering.decide(spans, threshold, 1.0)
        json.dumps([field.numpy().tolist() for field in ranked.values()], allow_nan=False)
        return [
            list(zip(*row, strict=True))
            for row in zip(*(f.numpy() for f in ranked.values()), strict=True)
        ]

    return decode


def places(row):
    return [answer[:2] for answer in row]


@pytest.mark.parametrize(
    ("context", "logits", "expected"),
    [
        ("Basalt lines the well.", {"basalt": (3, 3)}, (0, 6)),
        ("Cafe\u0301 İ opens at nine.", {"nine": (3, 3)}, (17, 21)),
        ("Six carts left; Six boats stayed.", {"six": (3, -9), "boats": (-9, 3)}, (16, 25)),
        # The best start lies after the best end, so choosing each alone would be illegal.
        ("ash elm oak", {"ash": (2, 9), "oak": (8, 1)}, (0, 3)),
        # From ash to oak would score best, but is longer than an answer may be.
        ("ash . . oak", {"ash": (9, 1), "oak": (2, 9)}, (8, 11)),
        # A weak span, unrivalled in its window, loses to a confident one that has a rival.
        (
            "fir" + " ." * 20 + " oak elm",
            {"fir": (1, 1), "oak": (6, 6), "elm": (5.9, 5.9)},
            (44, 47),
        ),
        ("Ash and elm.", {"ash": (-900, -900)}, (0, 0)),
    ],
)
def test_the_best_span(decode, context, logits, expected):
    assert places(decode([context], logits)[0]) == [expected]


def test_top_k_equals_brute_force_whatever_the_windows(decode):
    chance = random.Random(0)
    words = [f"w{index:02}" for index in range(40)]
    for _ in range(8):
        logits = {word: (chance.uniform(0, 6), chance.uniform(0, 6)) for word in words}
        passages = [chance.sample(words, chance.randint(4, 40)) for _ in range(12)]
        rows = decode([" ".join(passage) for passage in passages], logits, k=7)
        for passage, row in zip(passages, rows, strict=True):
            margins = {
                (4 * first, 4 * last + 3): logits[passage[first]][0] + logits[passage[last]][1]
                for first in range(len(passage))
                for last in range(first, min(first + SMALL_WINDOWS.max_answer, len(passage)))
            }
            best = sorted(margins, key=margins.get, reverse=True)[:7]
            assert places(row) == best
            no_answer = 1 / (1 + np.exp(margins[best[0]] / 2))
            shares = np.exp([margins[span] for span in best]) / np.exp([*margins.values()]).sum()
            np.testing.assert_allclose([a[2] for a in row], (1 - no_answer) * shares, atol=1e-5)
            assert row[0][3] == pytest.approx(no_answer, abs=1e-6)


def test_top_4_is_a_prefix_of_top_5_among_ties(decode):
    four, five = (decode(["oak " * 30], {"oak": (2, 2)}, k)[0] for k in (4, 5))
    assert four == five[:4]
    assert len(set(places(five))) == 5


def test_empty_contexts_leave_their_neighbour_alone(decode):
    rows = decode(["", " \n", "An oak."], {"oak": (2, 2)})
    assert rows[:2] == [[(0, 0, 1.0, 1.0)]] * 2
    assert rows[2] == decode(["An oak."], {"oak": (2, 2)})[0]


def test_one_token_gives_one_span(decode):
    assert places(decode(["A"], {"a": (2, 2)}, k=3)[0]) == [(0, 1), (0, 0), (0, 0)]


def test_the_threshold_decides_and_no_answer_then_comes_first(decode):
    logits = {"oak": (1, 2)}  # Evidence of 1.5.
    assert places(decode(["An oak."], logits, threshold=1.4)[0]) == [(3, 6)]
    assert places(decode(["An oak."], logits, k=2, threshold=1.6)[0]) == [(0, 0), (3, 6)]


def test_an_answer_after_40000_words_is_found(decode):
    context = "filler " * 40_000 + "Code is teal."
    [[(start, end, *_)]] = decode([context], {"teal": (3, 3)}, settings=TextSettings())
    assert (start, context[start:end]) == (280_008, "teal")
