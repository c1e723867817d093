"""A bidirectional LSTM whose loops hold nothing but the recurrence."""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.dropout import ChannelDropout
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
        self.dropout = ChannelDropout(dropout)

    def build(self, x_shape: tuple) -> None:
        for lstm in self.directions:
            lstm.build(x_shape)

    def call(self, x: Tensor, token_mask: Tensor, training: bool = False) -> Tensor:
        if current_forms().cudnn:
            # The slot is never masked, so cuDNN never gets the empty row that it rejects.
            forward, backward = (lstm(x, mask=token_mask > 0) for lstm in self.directions)
            both = ops.concatenate([forward, ops.flip(backward, axis=1)], axis=-1)
        else:
            both = self._looped(x, token_mask, training)
        return self.dropout(both * token_mask[:, :, None], training=training)

    def _looped(self, x: Tensor, token_mask: Tensor, training: bool) -> Tensor:
        batch, tokens, width = ops.shape(x)
        mask = token_mask[:, :, None]
        # The mask's column carries the bias. Padding then gets zero gates, which leave a zero
        # state at zero, so the backward direction passes through it unchanged.
        x = ops.swapaxes(ops.concatenate([x * mask, mask], axis=-1), 0, 1)  # [T, B, D + 1]
        outputs = []
        for lstm in self.directions:
            kernel, recurrent, bias = map(self._cast, lstm.cell.weights)
            # The input's share of the gates is one large product, outside the loop.
            from_input = ops.reshape(x, (-1, width + 1)) @ ops.concatenate([kernel, bias[None]])
            from_input = ops.reshape(from_input, (tokens, batch, 4 * self.units))
            outputs.append(run_lstm(from_input, recurrent, lstm.go_backwards, training))
        return ops.swapaxes(ops.concatenate(outputs, axis=-1), 0, 1)

    def _cast(self, weight: keras.Variable) -> Tensor:
        return ops.cast(weight, self.compute_dtype)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return (*x_shape[:2], 2 * self.units)
