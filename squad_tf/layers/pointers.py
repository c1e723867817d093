"""The last layer of every network: features to start and end logits."""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.masks import NEGLIGIBLE, Tensor


class Pointer(keras.layers.Layer):
    """One linear score a position, `[B, T, F]` to `[B, T]`, in float32 at any precision.

    It has no bias, which a softmax would ignore.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)

    def build(self, features_shape: tuple) -> None:
        width = features_shape[-1]
        # A single feature is a logit already, and passes through unchanged.
        self.kernel = self.add_weight(
            name="kernel",
            shape=(width, 1),
            initializer="ones" if width == 1 else keras.initializers.RandomNormal(stddev=0.02),
            trainable=width > 1,
        )

    def call(self, features: Tensor, token_mask: Tensor) -> Tensor:
        logits = ops.sum(features * self.kernel[:, 0], axis=-1)
        return ops.where(token_mask > 0, logits, NEGLIGIBLE)

    def compute_output_shape(self, features_shape: tuple) -> tuple:
        return features_shape[:2]
