"""Exact match, F1 and answer-versus-no-answer accuracy, as SQuAD 2.0's official script has them."""

import collections
import re
import string
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from squad_tf.data.examples import Example, labelled
from squad_tf.errors import SquadError

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(a|an|the)\b")
_IDS_SHOWN = 5


class Grade(NamedTuple):
    """One prediction's scores, each from 0 to 1."""

    exact: float
    f1: float
    avna: float


def normalised_words(text: str) -> list[str]:
    """The words that are compared: lower case, without punctuation or articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split()


def _f1(predicted: list[str], gold: list[str]) -> float:
    if not predicted or not gold:
        return float(predicted == gold)
    shared = (collections.Counter(predicted) & collections.Counter(gold)).total()
    return 2 * shared / (len(predicted) + len(gold))


def grade(example: Example, prediction: str) -> Grade:
    """Scores a prediction against the gold answer that suits it best."""
    predicted = normalised_words(prediction)
    golds = [words for gold in example.answers or () if (words := normalised_words(gold.text))]
    return Grade(
        exact=float(predicted in (golds or [[]])),
        f1=max(_f1(predicted, gold) for gold in golds or [[]]),
        avna=float(bool(prediction) == bool(example.answers)),
    )


def evaluate(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, float]:
    """The official script's figures, plus `AvNA`, over the labelled examples."""
    examples = labelled(examples, "The input")
    if missing := [example.id for example in examples if example.id not in predictions]:
        more = f" and {len(missing) - _IDS_SHOWN:,} more" if len(missing) > _IDS_SHOWN else ""
        raise SquadError(f"There is no prediction for {', '.join(missing[:_IDS_SHOWN])}{more}.")
    grades = [grade(example, predictions[example.id]) for example in examples]
    groups = {
        "": grades,
        "HasAns_": [g for g, example in zip(grades, examples, strict=True) if example.answers],
        "NoAns_": [g for g, example in zip(grades, examples, strict=True) if not example.answers],
    }
    scores: dict[str, float] = {}
    for prefix, group in groups.items():
        if group:
            scores[f"{prefix}exact"] = 100 * sum(g.exact for g in group) / len(group)
            scores[f"{prefix}f1"] = 100 * sum(g.f1 for g in group) / len(group)
            scores[f"{prefix}total"] = len(group)
    scores["AvNA"] = 100 * sum(g.avna for g in grades) / len(grades)
    return scores
