"""Dropout that draws one number for each channel of a text, not for each value."""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.masks import Tensor


class ChannelDropout(keras.layers.Layer):
    """Drops each channel of `[B, T, D]` at `rate`, and all of an example's at `skip_rate`.

    The noise is made on `[B, 1, D]`, so the whole tensor is touched by just one product.
    """

    def __init__(self, rate: float, skip_rate: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.channels = keras.layers.Dropout(rate)
        self.examples = keras.layers.Dropout(skip_rate, noise_shape=(None, 1, 1))

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        if not training or self.channels.rate == self.examples.rate == 0:
            return x
        ones = ops.ones((ops.shape(x)[0], 1, x.shape[-1]), x.dtype)
        return x * self.examples(self.channels(ones, training=True), training=True)

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape
