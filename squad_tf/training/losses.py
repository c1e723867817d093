"""The loss of each example."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from squad_tf.data.shards import TEMPERATURE

_TEACHERS_SHARE = 0.5


class Labels(NamedTuple):
    """Start and end, as gold places and as a teacher's probabilities."""

    spans: tf.Tensor  # [B, 2]
    teacher: tf.Tensor  # [B, 2, T]. With no teacher it is zeros, of any length up to T.

    @classmethod
    def of(cls, label: Any) -> "Labels":
        """From a dataset's label, with or without a teacher."""
        if isinstance(label, Mapping):
            return cls(tf.cast(label["span"], tf.int32), label["teacher"])
        return cls(tf.cast(label, tf.int32), tf.zeros_like(label, tf.float32)[:, :, None])


def _loss(logits: tf.Tensor, spans: tf.Tensor, teacher: tf.Tensor) -> tf.Tensor:
    """Logits `[..., 2, T]` to losses `[...]`."""
    gold = -tf.reduce_sum(tf.nn.log_softmax(logits) * tf.one_hot(spans, tf.shape(logits)[-1]), -1)
    softened = tf.nn.log_softmax(logits / TEMPERATURE)[..., : tf.shape(teacher)[-1]]
    divergence = tf.reduce_sum(tf.math.xlogy(teacher, teacher) - teacher * softened, -1)
    share = _TEACHERS_SHARE * tf.sign(tf.reduce_sum(teacher, -1))
    # Softening shrinks gradients by the square of the temperature.
    return tf.reduce_sum((1 - share) * gold + share * TEMPERATURE**2 * divergence, -1)


def span_loss(outputs: Mapping[str, tf.Tensor], labels: Labels) -> tf.Tensor:
    """Negative log likelihood of the gold start plus that of the gold end, `[B]`.

    With a teacher, half of it gives way to the KL divergence from the teacher. An iterative
    decoder is charged for each round that it took.
    """
    if "round_logits" in outputs:
        by_round = _loss(outputs["round_logits"], *(label[:, None] for label in labels))
        return tf.reduce_sum(by_round * outputs["round_weights"], 1)
    return _loss(tf.stack([outputs["start_logits"], outputs["end_logits"]], 1), *labels)
