"""A second look at the question, to judge whether the likeliest answer really answers it.

Axes: B batch, T passage tokens, Q question tokens, D width.
"""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.masks import NEGLIGIBLE, Tensor, masked_softmax, positions
from squad_tf.text.sentences import same_sentence

_OTHER_SENTENCES = 0.01  # The weight that they keep, beside the answer's.
_MATCH_SCALE = 0.4  # Brings the attention bias of an exact match to about 2.


def _is_slot(sequence: Tensor) -> Tensor:
    return ops.cast(positions(sequence) < 1, "float32")


def _over_tokens(logits: Tensor) -> Tensor:
    """`[B, 1, T]`: where the answer starts or ends, supposing that there is one."""
    return masked_softmax(ops.cast(logits, "float32"), 1 - _is_slot(logits))[:, None, :]


class CrossCheck(keras.layers.Layer):
    """Compares each question word with its match in the answer's sentence, giving `[B, Q, D]`.

    An unanswerable question most often differs from that sentence in just a word or two.
    """

    def build(self, question_shape: tuple, matches_shape: tuple | None = None) -> None:
        width = question_shape[-1]
        self.query, self.align, self.compare = Dense(width), Dense(width), Dense(width)
        self.query.build(question_shape)
        self.align.build(question_shape)
        self.compare.build((None, 2 * width + (2 if matches_shape else 0)))

    def call(
        self,
        question: Tensor,
        passage: Tensor,
        passage_rows: Tensor,
        passage_mask: Tensor,
        start_logits: Tensor,
        matches: Tensor = None,
    ) -> Tensor:
        starts = ops.stop_gradient(_over_tokens(start_logits))
        near = ops.matmul(starts, same_sentence(passage_rows))  # [B, 1, T]
        near = ops.cast(near, self.compute_dtype) * passage_mask[:, None, :]
        queries = self.query(question) * question.shape[-1] ** -0.5
        scores = ops.matmul(queries, ops.swapaxes(passage, 1, 2))  # [B, Q, T]
        scores += ops.log(near + _OTHER_SENTENCES)
        if matches is not None:
            matches = ops.swapaxes(matches, 1, 2)
            scores += matches
        weights = masked_softmax(scores, passage_mask[:, None, :])
        found = ops.matmul(weights, passage)  # [B, Q, D]
        evidence = [found, question * self.align(found)]
        if matches is not None:
            how_well = [
                ops.sum(weights * matches, axis=2),
                ops.max(near * ops.relu(matches), axis=2),
            ]
            evidence.append(_MATCH_SCALE * ops.stack(how_well, axis=-1))
        return question + self.compare(ops.concatenate(evidence, axis=-1))

    def compute_output_shape(self, question_shape: tuple) -> tuple:
        return question_shape


class Verdict(keras.layers.Layer):
    """Adds to the no-answer slot what it makes of the likeliest answer and the checked question."""

    def __init__(self, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden, self.output_layer = Dense(width, "relu"), Dense(width)

    def build(self, passage_shape: tuple) -> None:
        self.hidden.build((None, 4 * passage_shape[-1]))
        self.output_layer.build(passage_shape)

    def call(
        self,
        passage: Tensor,
        start_logits: Tensor,
        end_logits: Tensor,
        checked: Tensor,
        question_mask: Tensor,
    ) -> Tensor:
        places = ops.concatenate([_over_tokens(start_logits), _over_tokens(end_logits)], axis=1)
        start, end = ops.unstack(ops.matmul(ops.cast(places, passage.dtype), passage), axis=1)
        # The maximum, since one word that fails its check is enough.
        worst = ops.max(checked + (1 - question_mask)[:, :, None] * NEGLIGIBLE, axis=1) / 2
        summary = ops.concatenate([passage[:, 0], start, end, worst], axis=-1)  # [B, 4D]
        verdict = self.output_layer(self.hidden(summary))[:, None, :]
        return passage + verdict * ops.cast(_is_slot(passage), passage.dtype)[:, None]

    def compute_output_shape(self, passage_shape: tuple) -> tuple:
        return passage_shape
