"""Masks are explicit tensors of ones and zeros, because convolutions ignore Keras's own."""

from typing import Any

import keras
from keras import ops

from squad_tf.text import word_rows

Tensor = Any  # A tensor of whichever back end Keras has, or a symbolic one.

NEGLIGIBLE = -1e4  # Its exp() is exactly zero, and unlike -1e30 it is finite in float16.


def masked_softmax(scores: Tensor, mask: Tensor, axis: int = -1) -> Tensor:
    """A softmax that gives no weight where `mask`, which must broadcast to `scores`, is zero."""
    return ops.softmax(scores + (1 - mask) * NEGLIGIBLE, axis=axis)


def positions(sequence: Tensor) -> Tensor:
    """0, 1, 2, ... along axis 1 of `sequence`, in float32."""
    return ops.cast(ops.arange(ops.shape(sequence)[1], dtype="int32"), "float32")


class TokenMask(keras.layers.Layer):
    """Word rows `[B, T, ROW_WIDTH]` to a mask `[B, T]`. The slot keeps every row non-empty."""

    def call(self, rows: Tensor) -> Tensor:
        is_token = ops.logical_or(rows[:, :, word_rows.FORM] > 0, positions(rows)[None] < 1)
        return ops.cast(is_token, self.compute_dtype)

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return rows_shape[:2]
