"""Scores against the official script's, thresholds against brute force, and prediction files."""

import json
import math
import random

import pytest

from squad_tf import Example, SquadError, evaluate
from squad_tf.data.examples import Span, to_squad
from squad_tf.data.predictions import read_predictions, write_predictions
from squad_tf.evaluation.thresholds import Guess, fit_sharpness, threshold_curve, tune_threshold
from tests.helpers import cli

WORDS = ["The", "a", "oak", "Oak,", "tree", "!", "é", "1,000", "an-other"]


def random_case(count, seed=0):
    chance = random.Random(seed)

    def phrase():
        return " ".join(chance.choices(WORDS, k=chance.randint(1, 4)))

    examples = [
        Example(str(i), "?", "", tuple(Span(phrase(), 0) for _ in range(chance.randrange(3))))
        for i in range(count)
    ]
    return examples, [Guess(phrase(), 0, chance.randint(-8, 8) / 2) for _ in examples]


def said(examples, guesses, threshold):
    return {e.id: guess.answer(threshold) for e, guess in zip(examples, guesses, strict=True)}


def test_scores_worked_by_hand():
    examples = [
        Example("part", "?", "", (Span("the old oak", 0), Span("elm", 0))),
        Example("whole", "?", "", (Span("Oak.", 0),)),
        Example("none", "?", "", ()),
        Example("made up", "?", "", ()),
        Example("unlabelled", "?", "", None),
    ]
    scores = evaluate(examples, {"part": "oak", "whole": "an oak", "none": "", "made up": "oak"})
    assert (scores["exact"], scores["AvNA"], scores["total"]) == (50, 75, 4)
    assert scores["HasAns_f1"] == pytest.approx(100 * (2 / 3 + 1) / 2)


def test_a_missing_prediction_is_named():
    with pytest.raises(SquadError, match="no prediction for lost"):
        evaluate([Example("lost", "?", "", ())], {})


@pytest.mark.parametrize("system", ["bert.json", "nlnet.json", "bidaf-selfattn-elmo.json"])
def test_leaderboard_systems_get_their_official_scores(real_data, capsys, system):
    board, dev = real_data / "leaderboard", real_data / "dev-cs224n.json.gz"
    scores = json.loads(cli(capsys, "evaluate", "--input", dev, "--predictions", board / system)[1])
    del scores["AvNA"]
    official = json.loads((board / "official-scores.json").read_text())[system]
    assert scores == pytest.approx(official, abs=1e-9)


def test_random_predictions_score_as_in_tf_models_official():
    oracle = pytest.importorskip("official.nlp.tools.squad_evaluate_v2_0")
    examples, guesses = random_case(1000)
    predictions = said(examples, guesses, 0)
    theirs = oracle.evaluate(to_squad(examples)["data"], predictions, dict.fromkeys(predictions, 0))
    ours = evaluate(examples, predictions)
    for name in ("exact", "f1", "HasAns_exact", "HasAns_f1", "NoAns_exact", "NoAns_f1", "total"):
        assert ours[name] == pytest.approx(theirs[name])


def test_the_threshold_curve_equals_scoring_at_each_threshold():
    examples, guesses = random_case(200)
    thresholds, f1 = threshold_curve(examples, guesses)
    scored = [evaluate(examples, said(examples, guesses, level))["f1"] for level in thresholds]
    assert f1 == pytest.approx(scored)
    tuned = evaluate(examples, said(examples, guesses, tune_threshold(examples, guesses)))["f1"]
    grid = [evaluate(examples, said(examples, guesses, n / 4))["f1"] for n in range(-20, 20)]
    assert tuned == pytest.approx(max(grid))


def test_the_sharpness_that_made_the_labels_is_found_again():
    chance = random.Random(0)
    guesses = [Guess("a", 0, chance.gauss(0, 4)) for _ in range(5000)]
    has_answer = [chance.random() < 1 / (1 + math.exp(0.5 * (1 - g.evidence))) for g in guesses]
    examples = [Example("", "?", "a", (Span("a", 0),) * has) for has in has_answer]
    empty = Example("", "", "a", (Span("a", 0),)), Guess("", 0, -1e9)
    sharpness = fit_sharpness([*examples, empty[0]], [*guesses, empty[1]], threshold=1.0)
    assert sharpness == pytest.approx(0.5, abs=0.04)


def test_a_small_dev_set_tunes_no_threshold():
    assert tune_threshold(*random_case(40)) is None


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_predictions_come_back_unchanged(tmp_path, name):
    texts = ["", 'a "b",\r\nc', "=1+1", "'=1", "'tis", "-40", "@home", "東京"]
    predictions = {f"={index}": text for index, text in enumerate(texts)}
    write_predictions(tmp_path / name, predictions)
    assert read_predictions(tmp_path / name) == predictions


def test_csv_cells_are_never_formulas(tmp_path):
    write_predictions(tmp_path / "out.csv", {"b": "=1+1", "a": "-40"})
    assert (tmp_path / "out.csv").read_text().split() == ["Id,Predicted", "a,-40", "b,'=1+1"]
