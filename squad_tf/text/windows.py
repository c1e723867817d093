"""Overlapping windows, so that no passage is ever cut short."""

from typing import NamedTuple

import tensorflow as tf

from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import segment_ids


class Windows(NamedTuple):
    """The windows of a batch of passages, in order. Positions count tokens."""

    splits: tf.Tensor  # [passages + 1]
    passages: tf.Tensor  # [windows]
    offsets: tf.Tensor  # [windows], where each starts in its passage
    lengths: tf.Tensor  # [windows]
    # A window answers for the spans that start in this part of it, so each span has one owner.
    owned_from: tf.Tensor  # [windows]
    owned_to: tf.Tensor  # [windows]


def plan_windows(passage_lengths: tf.Tensor, settings: TextSettings) -> Windows:
    """Covers each passage with at least one window, an empty passage included."""
    overhang = tf.maximum(passage_lengths - settings.window, 0)
    counts = 1 + (overhang + settings.stride - 1) // settings.stride
    splits = tf.concat([[0], tf.cumsum(counts)], 0)
    passages = segment_ids(splits)
    index = tf.range(splits[-1]) - tf.gather(splits, passages)
    offsets = index * settings.stride
    lengths = tf.minimum(tf.gather(passage_lengths, passages) - offsets, settings.window)
    # The longest owned span then has this many tokens of context on either side.
    margin = (settings.overlap - settings.max_answer) // 2
    is_last = index == tf.gather(counts, passages) - 1
    owned_from = tf.where(index == 0, 0, margin)
    owned_to = tf.where(is_last, lengths, settings.stride + margin)
    return Windows(splits, passages, offsets, lengths, owned_from, owned_to)
