"""How near two tokens are, as a bias for self-attention."""

from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.masks import NEGLIGIBLE, Tensor, positions
from squad_tf.text.sentences import same_sentence

_GAIN = 3.0  # These few weights must move further than others do.


class Nearness(keras.layers.Layer):
    """`(rows [B, T, ROW_WIDTH], mask [B, T])` to a bias `[B, H, T, T]` that also hides padding.

    Each head weighs distance, direction and being in one sentence. Unlike a position signal, these
    mean the same in a short excerpt as in a long passage.
    """

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads
        is_local = np.arange(heads) % 2 == 0  # Every other head starts out looking nearby.
        first = np.stack([-0.25 * is_local, np.zeros(heads), np.full(heads, 0.3)])
        self.strengths = self.add_weight(
            name="strengths", shape=(3, heads), initializer=lambda shape, dtype: first
        )

    def call(self, rows: Tensor, token_mask: Tensor) -> Tensor:
        apart = positions(rows)[None, :] - positions(rows)[:, None]  # [T, T]
        distance, direction, sentence = (
            ops.cast(each, self.compute_dtype)
            for each in (ops.log1p(ops.abs(apart)), ops.sign(apart), same_sentence(rows)[:, None])
        )
        far, later, together = ops.unstack(_GAIN * self.strengths[:, :, None, None])  # [H, 1, 1]
        hidden = (1 - token_mask)[:, None, None, :] * NEGLIGIBLE
        return (far * distance + later * direction) + together * sentence + hidden

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (rows_shape[0], self.heads, rows_shape[1], rows_shape[1])
