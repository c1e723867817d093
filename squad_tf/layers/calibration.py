"""Mapping a reader's probabilities to how often they proved right."""

from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.masks import Tensor

BINS = 100

_PRIOR_HITS = 5.0  # A bin needs about this many right answers to outweigh the reader's own word.
_KEPT_SLOPE = 0.05  # Keeps the map strictly rising, so that positions never tie.


class Calibration(keras.layers.Layer):
    """Log probabilities `[B, T]` through a table with bins of 0.01. The identity until fitted.

    The table is a line through one point a bin, on logarithmic axes. Below the first point it
    keeps ratios, so the crowd of positions in the lowest bin keeps its order and none becomes 0.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        centres = np.log((np.arange(BINS) + 0.5) / BINS).astype("float32")
        self.claimed, self.observed = (
            self.add_weight(
                name=name, shape=(BINS,), initializer=lambda shape, dtype: centres, trainable=False
            )
            for name in ("claimed", "observed")
        )

    def call(self, log_probabilities: Tensor) -> Tensor:
        claimed, observed = map(ops.convert_to_tensor, (self.claimed, self.observed))
        widths = claimed[1:] - claimed[:-1]
        progress = ops.clip((log_probabilities[:, :, None] - claimed[:-1]) / widths, 0.0, 1.0)
        inside = observed[0] + ops.sum(progress * (observed[1:] - observed[:-1]), axis=-1)
        return inside + log_probabilities - ops.clip(log_probabilities, claimed[0], claimed[-1])

    def fit(self, counts: np.ndarray, probability_sums: np.ndarray, hits: np.ndarray) -> None:
        """Sets the table from each bin's positions, their summed probability, and right ones."""
        centres = (np.arange(BINS) + 0.5) / BINS
        claimed = (probability_sums + centres) / (counts + 1)  # Strictly inside each bin.
        # Thin and empty bins fall back on the probability that the reader claimed.
        weights = counts + _PRIOR_HITS / claimed
        observed = _rising((hits + _PRIOR_HITS) / weights, weights)
        self.claimed.assign(np.log(claimed))
        self.observed.assign((1 - _KEPT_SLOPE) * np.log(observed) + _KEPT_SLOPE * np.log(claimed))

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


def _rising(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Weighted isotonic regression, by its max-min formula."""
    totals, masses = (np.concatenate([[0], np.cumsum(x)]) for x in (values * weights, weights))

    def lowest_mean(first: int, index: int) -> float:
        return np.min((totals[index + 1 :] - totals[first]) / (masses[index + 1 :] - masses[first]))

    return np.array([max(lowest_mean(j, i) for j in range(i + 1)) for i in range(len(values))])
