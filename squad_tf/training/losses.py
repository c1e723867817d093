"""The loss of each example."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from squad_tf.data.labelling import STATE_WIDTH
from squad_tf.data.shards import TEMPERATURE

_TEACHERS_SHARE = 0.5
_STATES_WEIGHT = 15.0


class Labels(NamedTuple):
    """Gold places, and what a teacher said. With no teacher that is zeros, of any length to T."""

    spans: tf.Tensor  # [B, 2]
    teacher: tf.Tensor  # [B, 2, T]: start and end probabilities.
    states: tf.Tensor  # [B, T, S]

    @classmethod
    def of(cls, label: Any) -> "Labels":
        """From a dataset's label, with or without a teacher."""
        given = label if isinstance(label, Mapping) else {"span": label}
        rows = tf.shape(given["span"])[0]
        return cls(
            tf.cast(given["span"], tf.int32),
            given.get("teacher", tf.zeros([rows, 2, 1])),
            given.get("states", tf.zeros([rows, 1, STATE_WIDTH])),
        )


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
    spans, teacher, _ = labels
    if "round_logits" in outputs:
        by_round = _loss(outputs["round_logits"], spans[:, None], teacher[:, None])
        return tf.reduce_sum(by_round * outputs["round_weights"], 1)
    return _loss(tf.stack([outputs["start_logits"], outputs["end_logits"]], 1), spans, teacher)


def state_loss(features: tf.Tensor, head: tf.Tensor, states: tf.Tensor) -> tf.Tensor:
    """How badly a linear `head` on `features` `[B, T, F]` tells the teacher's states, `[B]`."""
    if features.shape[-1] == 1:  # A bare logit has no room for them.
        return tf.zeros(tf.shape(states)[:1])
    guesses = tf.cast(features[:, : tf.shape(states)[1]], tf.float32) @ head
    is_known = tf.sign(tf.reduce_sum(tf.abs(states), -1))  # [B, T]
    errors = tf.reduce_mean(tf.square(guesses - states), -1) * is_known
    return _STATES_WEIGHT * tf.reduce_sum(errors, 1) / tf.maximum(tf.reduce_sum(is_known, 1), 1)
