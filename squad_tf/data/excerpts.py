"""Training on a few sentences of each passage: the answer's, and those most like the question.

The others are easy to rule out, so they teach little for the time that they take.

Axes: B batch, T passage tokens, Q question tokens, K tokens kept.
"""

from typing import Any

import tensorflow as tf

from squad_tf.text import word_rows
from squad_tf.text.sentences import sentence_numbers

LENGTH = 64  # With the slot. About two sentences.

_NOISE = 0.25  # In words shared with the question, so that each pass brings other sentences.
_ALWAYS = 1e3


def _likeness(context: tf.Tensor, question: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """`[B, T]`: how much of the question each token's sentence holds, with noise.

    A word that the passage repeats is shared out among its occurrences.
    """
    left, right = context[:, :, None, word_rows.STEM], question[:, None, :, word_rows.STEM]
    same = tf.cast((left == right) & (left > 0), tf.float32)  # [B, T, Q]
    shares = tf.reduce_sum(same / tf.maximum(tf.reduce_sum(same, 1, keepdims=True), 1), 2)
    rows, tokens = tf.unstack(tf.shape(shares))
    sentences = sentence_numbers(context) + tokens * tf.range(rows)[:, None]  # Unique in the batch.
    totals = tf.math.unsorted_segment_sum(shares, sentences, rows * tokens)
    return tf.gather(totals + _NOISE * tf.random.stateless_normal([rows * tokens], seed), sentences)


def _kept_places(inputs: dict, spans: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
    """`[B, K]`, in order: the slot, the answer's sentence from the answer outwards, then others."""
    context = inputs["context"]
    places, sentences = tf.range(tf.shape(context)[1]), sentence_numbers(context)
    first, last = tf.split(tf.gather(sentences, spans, batch_dims=1), 2, axis=1)
    around_answer = (spans[:, :1] > 0) & (first <= sentences) & (sentences <= last)
    off_centre = tf.cast(tf.abs(2 * places - tf.reduce_sum(spans, 1, keepdims=True)), tf.float32)
    likeness = _likeness(context, inputs["question"], seed)
    priority = tf.where(around_answer, _ALWAYS + 1 / (1 + off_centre), likeness)
    priority = tf.where(context[:, :, word_rows.FORM] > 0, priority, -_ALWAYS)
    priority = tf.where(places == 0, 2 * _ALWAYS, priority)
    return tf.sort(tf.math.top_k(priority, tf.minimum(LENGTH, tf.size(places))).indices)


def excerpt(inputs: dict, labels: Any, question_length: int, seed: tf.Tensor) -> tuple[dict, Any]:
    """A batch cut to `LENGTH` passage tokens, with its labels moved to match."""
    spans = labels["span"] if isinstance(labels, dict) else labels
    kept = _kept_places(inputs, spans, seed)
    cut = {
        "context": tf.gather(inputs["context"], kept, batch_dims=1),
        "question": inputs["question"][:, :question_length],
    }
    # An answer that is longer than an excerpt is cut with it.
    moved = tf.maximum(tf.searchsorted(kept, spans, side="right") - 1, tf.sign(spans))
    if not isinstance(labels, dict):
        return cut, moved
    soft = tf.gather(labels["teacher"], kept, batch_dims=1, axis=2)  # [B, 2, K]
    soft = tf.math.divide_no_nan(soft, tf.reduce_sum(soft, 2, keepdims=True))
    states = tf.gather(labels["states"], kept, batch_dims=1)
    return cut, {"span": moved, "teacher": soft, "states": states}
