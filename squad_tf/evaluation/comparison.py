"""The numbers behind the report: intervals, slices, reliability and disagreement."""

import bisect
import dataclasses
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from squad_tf.data.examples import Example
from squad_tf.evaluation.metrics import grade, normalised_words
from squad_tf.evaluation.thresholds import Guess

RESAMPLES = 1000

_QUESTION_WORD = re.compile(r"\b(what|which|who|when|where|why|how (?:many|much)|how)(?:m|se)?\b")
_RELIABILITY_BINS = 10


@dataclasses.dataclass(frozen=True)
class Entry:
    """One reader's guesses, in the order of the examples."""

    name: str
    guesses: Sequence[Guess]
    threshold: float
    sharpness: float = 1.0

    def answers(self) -> list[str]:
        """What the reader says at its own threshold."""
        return [guess.answer(self.threshold) for guess in self.guesses]

    def grades(self, examples: Sequence[Example]) -> np.ndarray:
        """`[questions, 3]`: exact match, F1 and AvNA, out of 100."""
        pairs = zip(examples, self.answers(), strict=True)
        return 100 * np.array([grade(example, answer) for example, answer in pairs])


def bootstrap_interval(examples: Sequence[Example], values: np.ndarray) -> np.ndarray:
    """95% intervals `[2, columns]` for the column means of `values` `[questions, columns]`.

    Whole passages are resampled, since questions on one passage rise and fall together.
    """
    numbers: dict[str, int] = {}
    passages = [numbers.setdefault(example.context, len(numbers)) for example in examples]
    sums = np.stack([np.bincount(passages, column) for column in values.T], axis=1)
    sizes, chance = np.bincount(passages), np.random.default_rng(0)
    draws = (chance.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
    return np.percentile([sums[d].sum(axis=0) / sizes[d].sum() for d in draws], [2.5, 97.5], axis=0)


def _band(count: int, tops: Sequence[int]) -> tuple[int, str]:
    index = bisect.bisect_left(tops, count)
    low = tops[index - 1] + 1 if index else 1
    if index == len(tops):
        return index, f"{low} or more"
    return index, str(low) if low == tops[index] else f"{low} to {tops[index]}"


def slices(examples: Sequence[Example]) -> dict[str, dict[str, list[int]]]:
    """For each way of slicing the questions, the positions in each slice."""
    ways: dict[str, dict[tuple[int, str], list[int]]] = {}
    for position, example in enumerate(examples):
        word = _QUESTION_WORD.search(example.question.lower())
        labels = {
            "Kind of question": (0, "answerable" if example.answers else "unanswerable"),
            "Question word": (0, word[1]) if word else (1, "other"),
            "Words in the passage": _band(len(example.context.split()), (100, 150, 200, 300)),
        }
        if example.answers:
            length = len(example.answers[0].text.split())
            labels["Words in the answer"] = _band(length, (1, 2, 4, 8))
        for way, label in labels.items():
            ways.setdefault(way, {}).setdefault(label, []).append(position)
    return {way: {key[1]: groups[key] for key in sorted(groups)} for way, groups in ways.items()}


class Reliability(NamedTuple):
    """Bins of no-answer probability, and how often those questions were unanswerable."""

    claimed: np.ndarray
    observed: np.ndarray
    expected_error: float


def reliability(examples: Sequence[Example], entry: Entry) -> Reliability:
    """How far `no_answer_probability` can be taken at its word."""
    evidence = np.array([guess.evidence for guess in entry.guesses])
    probabilities = np.exp(-np.logaddexp(0, entry.sharpness * (evidence - entry.threshold)))
    bins = np.minimum((probabilities * _RELIABILITY_BINS).astype(int), _RELIABILITY_BINS - 1)
    counts = np.bincount(bins)
    claimed, observed = (
        np.bincount(bins, values)[counts > 0] / counts[counts > 0]
        for values in (probabilities, np.array([not example.answers for example in examples]))
    )
    error = np.average(np.abs(claimed - observed), weights=counts[counts > 0])
    return Reliability(claimed, observed, float(error))


def disagreements(entries: Sequence[Entry]) -> np.ndarray:
    """`[readers, readers, questions]`: true where two readers' answers differ in their words."""
    numbers: dict[tuple[str, ...], int] = {}
    said = np.array(
        [
            [numbers.setdefault(tuple(normalised_words(a)), len(numbers)) for a in entry.answers()]
            for entry in entries
        ]
    )
    return said[:, None] != said[None, :]
