"""From start and end logits to the best spans, within a window and then across a passage.

A span's margin is its start and end logits less the no-answer slot's. Margins compare across
windows, which probabilities normalised within each window do not.

Axes: W windows, T tokens, A answer lengths, K spans kept, N questions.
"""

from typing import NamedTuple

import tensorflow as tf

from squad_tf.text.tokenizer import segment_ids

NO_SPAN = -1e9  # The margin of a place holder. Finite, so that results stay strict JSON.


class Spans(NamedTuple):
    """The best spans of each row, best first, as token positions without the slot."""

    margins: tf.Tensor  # [rows, K]
    firsts: tf.Tensor  # [rows, K]
    lasts: tf.Tensor  # [rows, K]
    total: tf.Tensor  # [rows]: log-sum-exp of the margins of all legal spans


def best_in_windows(
    start_logits: tf.Tensor,
    end_logits: tf.Tensor,
    lengths: tf.Tensor,
    owned_from: tf.Tensor,
    owned_to: tf.Tensor,
    max_answer: int,
    k: tf.Tensor,
) -> Spans:
    """Searches start and end jointly, over the spans that each window owns."""
    starts = start_logits[:, 1:] - start_logits[:, :1]  # [W, T]
    ends = end_logits[:, 1:] - end_logits[:, :1]
    places = tf.range(tf.shape(starts)[1])
    is_owned = (places >= owned_from[:, None]) & (places < owned_to[:, None])
    starts = tf.where(is_owned, starts, 2 * NO_SPAN)
    ends = tf.where(places < lengths[:, None], ends, 2 * NO_SPAN)
    ends = tf.pad(ends, [[0, 0], [0, max_answer]], constant_values=2 * NO_SPAN)
    margins = starts[:, :, None] + tf.gather(ends, places[:, None] + tf.range(max_answer), axis=1)
    margins = tf.reshape(margins, [tf.shape(starts)[0], tf.size(places) * max_answer])  # [W, T * A]
    # Room for K spans, however short the windows.
    margins = tf.maximum(tf.pad(margins, [[0, 0], [0, k]], constant_values=NO_SPAN), NO_SPAN)
    best, cells = tf.math.top_k(margins, k)
    firsts = cells // max_answer
    return Spans(best, firsts, firsts + cells % max_answer, tf.reduce_logsumexp(margins, 1))


def best_across_windows(spans: Spans, splits: tf.Tensor, k: tf.Tensor) -> Spans:
    """Merges windows into questions: question i has the windows `splits[i]` to `splits[i + 1]`."""
    questions = segment_ids(splits)
    margins, firsts, lasts = (tf.reshape(field, [-1]) for field in spans[:3])
    # Two stable sorts need no [N, most windows] padding, and keep the top 4 a prefix of the top 5.
    order = tf.argsort(margins, direction="DESCENDING", stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(questions, order // k), stable=True))
    kept = tf.gather(order, k * splits[:-1, None] + tf.range(k))  # [N, K]
    best = tf.gather(margins, kept)
    shares = tf.exp(spans.total - tf.gather(best[:, 0], questions))
    total = best[:, 0] + tf.math.log(tf.math.segment_sum(shares, questions))
    return Spans(best, tf.gather(firsts, kept), tf.gather(lasts, kept), total)
