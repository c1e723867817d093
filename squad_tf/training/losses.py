"""The loss of each example."""

from collections.abc import Mapping

import tensorflow as tf


def _cross_entropy(logits: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(tf.nn.log_softmax(logits) * tf.one_hot(places, tf.shape(logits)[-1]), -1)


def span_loss(outputs: Mapping[str, tf.Tensor], spans: tf.Tensor) -> tf.Tensor:
    """Negative log likelihood of the gold start plus that of the gold end, `[B]`.

    An iterative decoder is charged for each round that it took.
    """
    if "round_logits" in outputs:
        by_round = tf.reduce_sum(_cross_entropy(outputs["round_logits"], spans[:, None]), 2)
        return tf.reduce_sum(by_round * outputs["round_weights"], 1)
    logits = tf.stack([outputs["start_logits"], outputs["end_logits"]], 1)  # [B, 2, T]
    return tf.reduce_sum(_cross_entropy(logits, spans), 1)
