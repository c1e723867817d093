"""Choosing a tf.distribute strategy, and the little that workers must tell each other."""

import json
import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from squad_tf.errors import SquadError


def choose_strategy() -> tf.distribute.Strategy:
    """The enclosing scope's; else several workers if `TF_CONFIG` names them, or several GPUs."""
    if tf.distribute.has_strategy():
        return tf.distribute.get_strategy()
    try:
        if json.loads(os.environ.get("TF_CONFIG") or "{}").get("cluster"):
            return tf.distribute.MultiWorkerMirroredStrategy()
    except (ValueError, AttributeError) as error:
        raise SquadError(f"TF_CONFIG does not describe a cluster: {error}") from error
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def has_workers(strategy: tf.distribute.Strategy) -> bool:
    """Whether a strategy spans several processes."""
    return isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)


class Workers:
    """The processes of one run. Each must make the same calls here, in the same order."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._strategy = strategy
        self._several = has_workers(strategy)
        self.is_chief = not self._several or bool(strategy.extended.should_checkpoint)
        self._gather = tf.function(
            lambda value: strategy.gather(strategy.run(tf.identity, (value,)), axis=0),
            autograph=False,
            reduce_retracing=True,
        )

    def highest(self, value: int) -> int:
        """The highest of the workers' values."""
        if not self._several:
            return value
        return int(self._gather(tf.constant([value], tf.int64)).numpy().max())

    def from_chief(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The chief's arrays, of shapes that all know, so that no shared disk is needed."""
        if not self._several:
            return list(arrays)
        # Float64 holds each float32 and each step count exactly.
        flat = np.concatenate([array.ravel() for array in arrays], dtype=np.float64)
        received = self._gather(tf.constant(flat[None]))[0].numpy()
        parts = np.split(received, np.cumsum([array.size for array in arrays])[:-1])
        return [p.reshape(a.shape).astype(a.dtype) for p, a in zip(parts, arrays, strict=True)]
