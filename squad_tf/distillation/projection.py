"""A teacher's hidden states, cut down to a few bytes a subword by principal components."""

from typing import NamedTuple

import numpy as np

from squad_tf.data.labelling import STATE_STEPS, STATE_WIDTH


class Projection(NamedTuple):
    """Onto the directions in which states vary most, scaled to a mean variance of 1."""

    mean: np.ndarray  # [width]
    axes: np.ndarray  # [width, STATE_WIDTH]

    @classmethod
    def fit(cls, states: np.ndarray) -> "Projection":
        """From a sample, `[pieces, width]`."""
        # A few of a transformer's channels are huge, and would be all that was kept.
        mean, spread = states.mean(0), states.std(0) + 1e-6
        standard = (states - mean) / spread
        variances, axes = np.linalg.eigh(standard.T @ standard / len(states))  # Smallest first.
        axes = axes[:, ::-1][:, :STATE_WIDTH] / spread[:, None]
        axes /= np.sqrt(variances[-STATE_WIDTH:].sum() / STATE_WIDTH + 1e-6)
        return cls(mean, np.pad(axes, [(0, 0), (0, STATE_WIDTH - axes.shape[1])]))

    def __call__(self, states: np.ndarray) -> np.ndarray:
        steps = STATE_STEPS * (states - self.mean) @ self.axes
        return steps.round().clip(-127, 127).astype(np.int8)
