"""Choosing how much evidence a reader needs before it answers, and how sure it then is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from squad_tf.data.examples import Example
from squad_tf.evaluation.metrics import grade

# With fewer answerable or unanswerable questions than this, a tuned threshold is mostly noise.
MIN_QUESTIONS_OF_EACH_KIND = 30

_SHARPNESSES = np.geomspace(1 / 16, 2, 101)


class Guess(NamedTuple):
    """A reader's best span, whether or not it would answer, and its log odds against no answer."""

    text: str
    start: int
    evidence: float

    def answer(self, threshold: float) -> str:
        """What the reader says at this threshold."""
        return self.text if self.evidence > threshold else ""


def threshold_curve(
    examples: Sequence[Example], guesses: Sequence[Guess]
) -> tuple[np.ndarray, np.ndarray]:
    """Every threshold that gives different answers, from the highest down, and the F1 at each."""
    abstaining = np.array([grade(example, "").f1 for example in examples])
    answering = np.array([grade(e, g.text).f1 for e, g in zip(examples, guesses, strict=True)])
    has_span = np.array([bool(guess.text) for guess in guesses])
    evidence = np.array([guess.evidence for guess in guesses])[has_span]
    levels, level_of = np.unique(-evidence, return_inverse=True)
    gains = np.bincount(level_of, (answering - abstaining)[has_span], len(levels))
    edges = (
        -np.concatenate([levels[:1] - 1, levels, levels[-1:] + 1]) if len(levels) else np.zeros(2)
    )
    f1 = 100 * (abstaining.sum() + np.concatenate([[0], np.cumsum(gains)])) / len(examples)
    return (edges[:-1] + edges[1:]) / 2, f1


def tune_threshold(examples: Sequence[Example], guesses: Sequence[Guess]) -> float | None:
    """The threshold with the best F1, or None when there are too few questions to tell."""
    answerable = sum(bool(example.answers) for example in examples)
    if min(answerable, len(examples) - answerable) < MIN_QUESTIONS_OF_EACH_KIND:
        return None
    thresholds, f1 = threshold_curve(examples, guesses)
    return float(np.float32(thresholds[f1.argmax()]))


def fit_sharpness(examples: Sequence[Example], guesses: Sequence[Guess], threshold: float) -> float:
    """The factor on log odds, about the threshold, that best foretells which have an answer."""
    pairs = [
        (bool(e.answers), g.evidence) for e, g in zip(examples, guesses, strict=True) if g.text
    ]
    wrongness = [(threshold - odds) * (1 if has_answer else -1) for has_answer, odds in pairs]
    log_losses = np.logaddexp(0, np.outer(_SHARPNESSES, wrongness)).sum(axis=1)
    return round(float(_SHARPNESSES[log_losses.argmin()]), 3)
