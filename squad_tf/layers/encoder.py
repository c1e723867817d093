"""QANet's encoder (Yu et al. 2018): convolutions for what is near, self-attention for the rest.

Axes: B batch, T tokens, D width, H heads, K width of a head.
"""

from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.dropout import ChannelDropout
from squad_tf.layers.execution import current_forms
from squad_tf.layers.masks import Tensor, masked_softmax, positions


def position_signal(sequence: Tensor, width: int) -> Tensor:
    """Sines and cosines of each position at geometrically spaced rates, `[T, D]`."""
    rates = 1e-4 ** (np.arange(width) // 2 * 2 / width)
    phases = np.arange(width) % 2 * np.pi / 2  # A cosine is a sine a quarter turn on.
    angles = positions(sequence)[:, None] * rates.astype("float32") + phases.astype("float32")
    return ops.cast(ops.sin(angles), sequence.dtype)


def layer_norm(x: Tensor) -> Tensor:
    """Each token to mean 0 and variance 1.

    It learns no gain or bias: the linear layer that follows can, at less cost.
    """
    centred = ops.cast(x, "float32")
    centred -= ops.mean(centred, axis=-1, keepdims=True)
    scale = ops.rsqrt(ops.mean(centred * centred, axis=-1, keepdims=True) + 1e-5)
    return ops.cast(centred * scale, x.dtype)


class LayerNorm(keras.layers.Layer):
    """`layer_norm` as a node of a functional model."""

    def call(self, x: Tensor) -> Tensor:
        return layer_norm(x)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape


class Sublayer(keras.layers.Layer):
    """A step of the encoder: `(x [B, T, D], mask [B, T])` to `[B, T, D]`.

    Self-attention adds `bias` `[B, H, T, T]`, if there is one, to its scores. It must hide padding.
    """

    def compute_output_shape(self, x_shape: tuple) -> tuple:
        return x_shape

    @staticmethod
    def dense(inputs: int, outputs: int, activation: str | None = None) -> Dense:
        """A built dense layer."""
        layer = Dense(outputs, activation)
        layer.build((None, inputs))
        return layer


class Convolution(Sublayer):
    """A depthwise separable convolution, or a full one, with a ReLU."""

    def __init__(self, kernel: int, separable: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = kernel
        self.separable = separable

    def build(self, x_shape: tuple) -> None:
        width = x_shape[-1]
        if self.separable:
            self.depthwise = self.add_weight(
                name="depthwise", shape=(self.kernel, width), initializer="lecun_normal"
            )
        self.pointwise = self.dense(width * (1 if self.separable else self.kernel), width, "relu")

    def call(self, x: Tensor, token_mask: Tensor, bias: Tensor = None) -> Tensor:
        x *= token_mask[:, :, None]  # Padding must look like the zeros past the end of the text.
        if not self.separable:
            return self.pointwise(ops.concatenate(self._shifts(x), axis=-1))
        if current_forms().shifted_depthwise:
            taps = ops.unstack(self.depthwise)
            x = sum(tap * shift for tap, shift in zip(taps, self._shifts(x), strict=True))
        else:
            x = ops.depthwise_conv(x, ops.expand_dims(self.depthwise, -1), padding="same")
        return self.pointwise(x)

    def _shifts(self, x: Tensor) -> list[Tensor]:
        reach = self.kernel - 1
        padded = ops.pad(x, [(0, 0), (reach // 2, reach - reach // 2), (0, 0)])
        return [padded[:, shift : shift - reach or None] for shift in range(self.kernel)]


class SelfAttention(Sublayer):
    """Multi-head scaled dot-product attention of a sequence to itself."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads = heads

    def build(self, x_shape: tuple) -> None:
        self.project = self.dense(x_shape[-1], 3 * x_shape[-1])  # To queries, keys and values.
        self.merge = self.dense(x_shape[-1], x_shape[-1])

    def call(self, x: Tensor, token_mask: Tensor, bias: Tensor = None) -> Tensor:
        (batch, tokens), width = ops.shape(token_mask), x.shape[-1]
        head_width = width // self.heads
        parts = ops.reshape(self.project(x), (batch, tokens, 3, self.heads, head_width))
        queries, keys, values = ops.unstack(ops.transpose(parts, (2, 0, 3, 1, 4)))  # [B, H, T, K]
        scores = ops.matmul(queries * head_width**-0.5, ops.swapaxes(keys, 2, 3))  # [B, H, T, T]
        if bias is None:
            weights = masked_softmax(scores, token_mask[:, None, None, :])
        else:
            weights = ops.softmax(scores + bias)
        attended = ops.transpose(ops.matmul(weights, values), (0, 2, 1, 3))  # [B, T, H, K]
        return self.merge(ops.reshape(attended, (batch, tokens, width)))


class FeedForward(Sublayer):
    """Two dense layers, applied to each token alone. The first widens by `expansion`."""

    def __init__(self, expansion: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expansion = expansion

    def build(self, x_shape: tuple) -> None:
        self.hidden = self.dense(x_shape[-1], self.expansion * x_shape[-1], "relu")
        self.merge = self.dense(self.expansion * x_shape[-1], x_shape[-1])

    def call(self, x: Tensor, token_mask: Tensor, bias: Tensor = None) -> Tensor:
        return self.merge(self.hidden(x))


class Residual(Sublayer):
    """x + f(layernorm(x)). In training, each example skips f with probability `skip_rate`."""

    def __init__(
        self, sublayer: Sublayer, dropout: float, skip_rate: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sublayer = sublayer
        self.dropout = ChannelDropout(dropout, skip_rate)

    def build(self, x_shape: tuple) -> None:
        self.sublayer.build(x_shape)

    def call(
        self, x: Tensor, token_mask: Tensor, bias: Tensor = None, training: bool = False
    ) -> Tensor:
        return x + self.dropout(self.sublayer(layer_norm(x), token_mask, bias), training=training)


class Encoder(Sublayer):
    """A stack of blocks: position signal, convolutions, self-attention, feed-forward.

    A `bias` for the self-attention takes the place of the position signal.
    """

    def __init__(
        self,
        blocks: int,
        convolutions: int,
        kernel: int,
        heads: int,
        separable: bool = True,
        dropout: float = 0.0,
        stochastic_depth: float = 0.0,
        expansion: int = 1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.block_size = convolutions + 2
        sublayers: list[Sublayer] = []
        for _ in range(blocks):
            sublayers += [Convolution(kernel, separable) for _ in range(convolutions)]
            sublayers += [SelfAttention(heads), FeedForward(expansion)]
        # The chance of being skipped rises through the whole stack, not through each block.
        self.steps = [
            Residual(sublayer, dropout, stochastic_depth * depth / len(sublayers))
            for depth, sublayer in enumerate(sublayers, start=1)
        ]

    def build(self, x_shape: tuple) -> None:
        for step in self.steps:
            step.build(x_shape)

    def call(
        self, x: Tensor, token_mask: Tensor, bias: Tensor = None, training: bool = False
    ) -> Tensor:
        signal = position_signal(token_mask, x.shape[-1]) if bias is None else None
        for index, step in enumerate(self.steps):
            if signal is not None and index % self.block_size == 0:
                x += signal
            x = step(x, token_mask, bias, training=training)
        return x
