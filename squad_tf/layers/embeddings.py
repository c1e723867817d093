"""From word rows to vectors: frozen word vectors, a character CNN and highway layers."""

from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.masks import Tensor, positions
from squad_tf.text import word_rows


class WordVectors(keras.layers.Layer):
    """Word rows to frozen unit vectors: the direction of the sum of each word's pieces."""

    def __init__(self, table: np.ndarray, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.table = self.add_weight(
            name="table",
            shape=table.shape,
            dtype="float16",
            initializer=lambda shape, dtype: table,
            trainable=False,
            autocast=False,
        )

    def call(self, rows: Tensor) -> Tensor:
        # One gather a column: XLA fuses these, but writes out a [B, T, pieces, E] gather whole.
        total: Tensor = 0
        for column in range(word_rows.PIECES.start, word_rows.PIECES.stop):
            total += ops.cast(ops.take(self.table, rows[:, :, column], axis=0), "float32")
        # These totals are zero already, but the select stops XLA from splitting that fusion up.
        total = ops.where(rows[:, :, word_rows.PIECES][:, :, :1] > 0, total, 0.0)
        scale = ops.rsqrt(ops.sum(total * total, axis=-1, keepdims=True) + 1e-12)
        return ops.cast(total * scale, self.compute_dtype)  # [B, T, E]

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], self.table.shape[1])


class WordShapes(keras.layers.Layer):
    """Word rows to flags: whether a position is the slot and, if wanted, its word's shape."""

    def __init__(self, with_shapes: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.with_shapes = with_shapes

    def call(self, rows: Tensor) -> Tensor:
        shapes = ops.cast(rows[:, :, word_rows.SHAPES], self.compute_dtype)
        slot = (
            ops.ones_like(shapes[:, :, :1]) * ops.cast(positions(rows) < 1, shapes.dtype)[:, None]
        )
        return ops.concatenate([slot, shapes], axis=-1) if self.with_shapes else slot

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], 1 + self.with_shapes * len(word_rows.SHAPE_NAMES))


class CharacterCNN(keras.layers.Layer):
    """Word rows to the maximum, over each word's characters, of a convolution (Kim 2014)."""

    def __init__(
        self, width: int, character_width: int = 16, kernel: int = 5, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kernel = kernel
        self.characters = keras.layers.Embedding(
            word_rows.CHARACTER_IDS, character_width, embeddings_initializer="glorot_normal"
        )
        self.filters = keras.layers.Dense(width)

    def build(self, rows_shape: tuple) -> None:
        self.characters.build(rows_shape)
        self.filters.build((None, self.kernel * self.characters.output_dim))

    def call(self, rows: Tensor) -> Tensor:
        characters = self.characters(rows[:, :, word_rows.CHARACTERS])  # [B, T, L, C]
        # The convolution as one matrix product, which every device and compiler runs well.
        places = word_rows.MAX_CHARACTERS - self.kernel + 1
        shifted = [characters[:, :, shift : shift + places] for shift in range(self.kernel)]
        responses = self.filters(ops.concatenate(shifted, axis=-1))  # [B, T, places, D]
        return ops.relu(ops.max(responses, axis=2))

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], self.filters.units)


class Highway(keras.layers.Layer):
    """A gated mix of the input and a transform of it (Srivastava et al. 2015)."""

    def build(self, shape: tuple) -> None:
        self.gate = keras.layers.Dense(
            shape[-1], "sigmoid", bias_initializer=keras.initializers.Constant(-1.0)
        )
        self.transform = keras.layers.Dense(shape[-1], "relu")
        self.gate.build(shape)
        self.transform.build(shape)

    def call(self, x: Tensor) -> Tensor:
        return x + self.gate(x) * (self.transform(x) - x)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape
