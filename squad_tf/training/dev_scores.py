"""Scoring a model on dev questions, the way users' questions will be answered."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import keras

from squad_tf.data.examples import Example, labelled
from squad_tf.evaluation import comparison, metrics, thresholds
from squad_tf.inference.reader import Reader
from squad_tf.stored_reader import StoredReader

Tuner = Callable[[Sequence[Example], Sequence[thresholds.Guess]], float | None]


class DevScorer:
    """Scores one model's weights again and again, tracing its reader only once."""

    def __init__(
        self, examples: Sequence[Example], tune: Tuner = thresholds.tune_threshold
    ) -> None:
        self._tune = tune
        self.examples = labelled(examples, "The dev set")
        self.predictions: dict[str, str] = {}
        self._reader: Reader | None = None

    def score(self, stored: StoredReader) -> StoredReader:
        """The same reader with its scores on its card, and tuned and calibrated if dev allows."""
        if self._reader is None:
            self._reader = Reader(stored)
        self._reader.update(stored)
        guesses = self._reader.guesses(self.examples)
        tuned = self._tune(self.examples, guesses)
        if tuned is not None:
            sharpness = thresholds.fit_sharpness(self.examples, guesses, tuned)
            stored = dataclasses.replace(stored, threshold=tuned, sharpness=sharpness)

        def predictions(level: float) -> dict[str, str]:
            return {e.id: g.answer(level) for e, g in zip(self.examples, guesses, strict=True)}

        self.predictions = predictions(stored.threshold)
        scores = metrics.evaluate(self.examples, self.predictions)
        plain = metrics.evaluate(self.examples, predictions(0.0))
        scores |= {f"plain_{name}": plain[name] for name in ("exact", "f1", "AvNA")}
        entry = comparison.Entry("", guesses, stored.threshold, stored.sharpness)
        scores["calibration_error"] = comparison.reliability(self.examples, entry).expected_error
        card = {**stored.card, "scores": scores, "threshold_tuned": tuned is not None}
        return dataclasses.replace(stored, card=card)


class DevScores(keras.callbacks.Callback):
    """After each epoch, logs `dev_exact`, `dev_f1` and `dev_AvNA`, and tunes the threshold.

    Put it before callbacks that read those logs.
    """

    def __init__(self, examples: Sequence[Example]) -> None:
        super().__init__()
        self._examples = examples

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        self._scorer = DevScorer(self._examples)

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        scored = self._scorer.score(self.model.stored())
        self.model.threshold, self.model.sharpness = scored.threshold, scored.sharpness
        self.model.card.update(scored.card)
        logs.update({f"dev_{n}": scored.card["scores"][n] for n in ("exact", "f1", "AvNA")})
