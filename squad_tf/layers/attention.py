"""Attention between a passage and a question.

Axes: B batch, T passage tokens, Q question tokens, D width.
"""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.masks import Tensor, masked_softmax


def _transposed(matrices: Tensor) -> Tensor:
    return ops.swapaxes(matrices, 1, 2)


class ContextQueryAttention(keras.layers.Layer):
    """BiDAF's and QANet's attention: `[c; a; c∘a; c∘b]`, `[B, T, 4D]`.

    With S = w·[c; q; c∘q], S₁ its softmax over the question and S₂ over the passage,
    a = S₁q and b = S₁S₂ᵀc.
    """

    def build(self, context_shape: tuple) -> None:
        # The three parts of w, so that [c; q; c∘q] is never built for every pair.
        self.similarity = self.add_weight(
            name="similarity", shape=(3, context_shape[-1]), initializer="glorot_uniform"
        )

    def call(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
        bias: Tensor = None,
    ) -> Tensor:
        scores = self.scores(context, question, bias)
        over_question = masked_softmax(scores, question_mask[:, None, :])  # [B, T, Q]
        over_context = masked_softmax(_transposed(scores), context_mask[:, None, :])  # [B, Q, T]
        a = ops.matmul(over_question, question)
        b = ops.matmul(over_question, ops.matmul(over_context, context))  # Avoids a [B, T, T].
        return ops.concatenate([context, a, context * a, context * b], axis=-1)

    def scores(self, context: Tensor, question: Tensor, bias: Tensor = None) -> Tensor:
        """S, `[B, T, Q]`."""
        for_context, for_question, for_product = ops.unstack(self.similarity)
        scores = ops.matmul(context, _transposed(question * for_product + for_context))
        scores += ops.sum(question * for_question, axis=-1)[:, None, :]
        return scores if bias is None else scores + bias

    def compute_output_shape(self, context_shape: tuple) -> tuple:
        return (*context_shape[:2], 4 * context_shape[-1])


class Coattention(keras.layers.Layer):
    """The coattention of Xiong et al. (2017): `[C; C*]`, `[B, T, 3D]`.

    With words as columns, Q = tanh(WQ' + b), L = CᵀQ, C^Q = C softmax(L) and
    C* = [Q; C^Q] softmax(Lᵀ). `sentinels` gives each side a learned vector to attend to instead
    of a word.
    """

    def __init__(self, sentinels: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.with_sentinels = sentinels

    def build(self, context_shape: tuple, question_shape: tuple) -> None:
        width = context_shape[-1]
        self.projection = Dense(width, "tanh")
        self.projection.build(question_shape)
        if self.with_sentinels:
            self.sentinels = self.add_weight(
                name="sentinels", shape=(2, width), initializer="random_normal"
            )

    def call(
        self,
        context: Tensor,
        question: Tensor,
        context_mask: Tensor,
        question_mask: Tensor,
        bias: Tensor = None,
    ) -> Tensor:
        if self.with_sentinels:
            context, context_mask = _prepend(self.sentinels[0], context, context_mask)
            question, question_mask = _prepend(self.sentinels[1], question, question_mask)
            bias = None if bias is None else ops.pad(bias, [(0, 0), (1, 0), (1, 0)])
        question = self.projection(question)
        affinity = ops.matmul(context, _transposed(question))  # [B, T, Q]
        if bias is not None:
            affinity += bias
        over_context = masked_softmax(_transposed(affinity), context_mask[:, None, :])  # [B, Q, T]
        over_question = masked_softmax(affinity, question_mask[:, None, :])  # [B, T, Q]
        summaries = ops.matmul(over_context, context)  # [B, Q, D]
        attended = ops.matmul(over_question, ops.concatenate([question, summaries], axis=-1))
        joined = ops.concatenate([context, attended], axis=-1)
        return joined[:, 1:] if self.with_sentinels else joined

    def compute_output_shape(self, context_shape: tuple) -> tuple:
        return (*context_shape[:2], 3 * context_shape[-1])


def _prepend(vector: Tensor, sequence: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    first = ops.zeros_like(sequence[:, :1]) + vector
    return ops.concatenate([first, sequence], 1), ops.concatenate([mask[:, :1], mask], 1)
