"""A bidirectional LSTM that runs both directions in one loop."""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.execution import current_forms
from squad_tf.layers.lstm_loop import run_lstm
from squad_tf.layers.masks import Tensor


class BiLSTM(keras.layers.Layer):
    """`(x [B, T, D], mask [B, T])` to `[B, T, 2U]`, with zeros at padding."""

    def __init__(self, units: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.directions = [
            keras.layers.LSTM(units, return_sequences=True, go_backwards=backwards)
            for backwards in (False, True)
        ]
        for lstm in self.directions:
            lstm.supports_masking = True  # Or Keras warns of a lost mask, though it honours it.
        self.dropout = keras.layers.SpatialDropout1D(dropout)

    def build(self, x_shape: tuple) -> None:
        for lstm in self.directions:
            lstm.build(x_shape)

    def call(self, x: Tensor, token_mask: Tensor, training: bool = False) -> Tensor:
        if current_forms().cudnn:
            # The slot is never masked, so cuDNN never gets the empty row that it rejects.
            forward, backward = (lstm(x, mask=token_mask > 0) for lstm in self.directions)
        else:
            forward, backward = self._fused(x, token_mask, training)
        both = ops.concatenate([forward, ops.flip(backward, axis=1)], axis=-1)
        return self.dropout(both * token_mask[:, :, None], training=training)

    def _fused(self, x: Tensor, token_mask: Tensor, training: bool) -> tuple[Tensor, Tensor]:
        cells = [lstm.cell for lstm in self.directions]
        x, mask = ops.swapaxes(x, 0, 1), ops.transpose(token_mask)[:, :, None]  # Time first.
        # The input's share of the gates is one large product, outside the loop. Zero gates leave
        # a zero state at zero, so the backward direction passes through padding unchanged.
        from_input = [
            (ops.matmul(way, self._cast(cell.kernel)) + self._cast(cell.bias)) * way_mask
            for cell, way, way_mask in zip(
                cells, (x, ops.flip(x, axis=0)), (mask, ops.flip(mask, axis=0)), strict=True
            )
        ]
        gates = ops.stack(from_input, axis=1)  # [T, 2, B, 4U]
        recurrent = ops.stack([self._cast(cell.recurrent_kernel) for cell in cells])  # [2, U, 4U]
        outputs = run_lstm(gates, recurrent, training)
        forward, backward = ops.unstack(ops.transpose(outputs, (1, 2, 0, 3)), num=2)  # [B, T, U]
        return forward, backward

    def _cast(self, weight: keras.Variable) -> Tensor:
        return ops.cast(weight, self.compute_dtype)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return (*x_shape[:2], 2 * self.units)
