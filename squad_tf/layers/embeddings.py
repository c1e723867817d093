"""From word rows to vectors: frozen word vectors, a character CNN and highway layers."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.execution import current_forms
from squad_tf.layers.masks import Tensor, positions
from squad_tf.text import word_rows


def _for_each_word(function: Callable[[Tensor], Tensor], ids: Tensor) -> Tensor:
    """Maps `[B, T, N]` to `[B, T, D]` by a function from `[words, N]` to `[words, D]`."""
    flat, shape = ops.reshape(ids, (-1, ids.shape[-1])), ops.shape(ids)[:2]
    if distinct_rows := current_forms().distinct_rows:
        words, places = distinct_rows(flat)
        return ops.take(function(words), ops.reshape(places, shape), axis=0)
    results = function(flat)
    return ops.reshape(results, (*shape, results.shape[-1]))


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
        return _for_each_word(self._vectors, rows[:, :, word_rows.PIECES])  # [B, T, E]

    def _vectors(self, pieces: Tensor) -> Tensor:
        if current_forms().distinct_rows:
            total = ops.sum(ops.cast(ops.take(self.table, pieces, axis=0), "float32"), axis=1)
        else:
            # XLA fuses one gather a column, but writes out a [words, pieces, E] gather whole.
            columns = [ops.take(self.table, ids, axis=0) for ids in ops.unstack(pieces, axis=1)]
            total = sum(ops.cast(column, "float32") for column in columns)
            # These totals are zero already, but the select stops XLA from splitting the fusion up.
            total = ops.where(pieces[:, :1] > 0, total, 0.0)
        scale = ops.rsqrt(ops.sum(total * total, axis=-1, keepdims=True) + 1e-12)
        return ops.cast(total * scale, self.compute_dtype)

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], self.table.shape[1])


class CommonWords(keras.layers.Layer):
    """Word rows to trained vectors, for words whose first piece is among the first `count`.

    Vocabularies list common words first, and frozen vectors say little of how "not" or "who" act.
    """

    def __init__(self, count: int, width: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.embeddings = self.add_weight(
            name="embeddings",
            shape=(count, width),
            initializer=keras.initializers.RandomNormal(stddev=0.02),
        )

    def call(self, rows: Tensor) -> Tensor:
        ids = rows[:, :, word_rows.PIECES.start]
        return ops.take(self.embeddings, ops.where(ids < self.embeddings.shape[0], ids, 0), axis=0)

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], self.embeddings.shape[1])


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
        self.filters = Dense(width)

    def build(self, rows_shape: tuple) -> None:
        self.characters.build(rows_shape)
        self.filters.build((None, self.kernel * self.characters.output_dim))

    def call(self, rows: Tensor) -> Tensor:
        return _for_each_word(self._convolve, rows[:, :, word_rows.CHARACTERS])

    def _convolve(self, ids: Tensor) -> Tensor:
        characters = self.characters(ids)  # [words, L, C]
        # The convolution as one matrix product, which every device and compiler runs well.
        places = word_rows.MAX_CHARACTERS - self.kernel + 1
        shifted = [characters[:, shift : shift + places] for shift in range(self.kernel)]
        responses = self.filters(ops.concatenate(shifted, axis=-1))  # [words, places, D]
        return ops.relu(ops.max(responses, axis=1))

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return (*rows_shape[:2], self.filters.units)


class Highway(keras.layers.Layer):
    """A gated mix of the input and a transform of it (Srivastava et al. 2015)."""

    def build(self, shape: tuple) -> None:
        self.gate = Dense(shape[-1], "sigmoid", bias_initializer=keras.initializers.Constant(-1.0))
        self.transform = Dense(shape[-1], "relu")
        self.gate.build(shape)
        self.transform.build(shape)

    def call(self, x: Tensor) -> Tensor:
        return x + self.gate(x) * (self.transform(x) - x)

    def compute_output_shape(self, shape: tuple) -> tuple:
        return shape
