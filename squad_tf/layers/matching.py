"""Match features: which of the question's words occur in the passage, and how close together.

A network can learn these from vectors alone, but that takes it many epochs.
"""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.masks import Tensor, masked_softmax, positions
from squad_tf.text import word_rows
from squad_tf.text.sentences import same_sentence

_CONTEXT_FEATURES = 20
_QUESTION_FEATURES = 6
_NEARBY_TOKENS = 8.0  # Distance at which a neighbour's weight has fallen by a factor of e.


def _same(context: Tensor, question: Tensor, column: int) -> Tensor:
    """`[B, T, Q]`: 1 where two words agree in a column. Padding agrees with nothing."""
    left, right = context[:, :, None, column], question[:, None, :, column]
    return ops.cast(ops.logical_and(ops.equal(left, right), left > 0), "float32")


def _shifted(matches: Tensor, by: int) -> Tensor:
    """`[B, T, Q]`: for each pair of words, the match of the pair `by` words earlier."""
    room = (max(by, 0), max(-by, 0))
    kept = slice(room[1], -room[0] or None)
    return ops.pad(matches, [(0, 0), room, room])[:, kept, kept]


class MatchFeatures(keras.layers.Layer):
    """Compares a passage with a question, word by word. Works in float32.

    Returns features for the passage `[B, T, F]` and the question `[B, Q, G]`, a bias `[B, T, Q]`
    for the attention between them, and `missing` `[B, T, Q]`: the weight of each question word
    that a token's sentence lacks.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        # Learns which words matter, as inverse document frequency would tell.
        self.importance = Dense(1, kernel_initializer="zeros", dtype="float32")
        self.bias_weights = self.add_weight(name="bias_weights", shape=(5,), initializer="ones")

    def build(self, context_shape: tuple, question_vectors_shape: tuple) -> None:
        self.importance.build(question_vectors_shape)

    def call(
        self, context: Tensor, question: Tensor, context_vectors: Tensor, question_vectors: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        exact = _same(context, question, word_rows.FORM)  # [B, T, Q], as are the next four
        stem = _same(context, question, word_rows.STEM)
        cosine = ops.relu(ops.matmul(context_vectors, ops.swapaxes(question_vectors, 1, 2)))
        hit = ops.maximum(stem, ops.clip(2.5 * cosine - 0.75, 0.0, 1.0))
        pair = stem * _shifted(stem, 1)  # The word before too.

        # For each token, whether each question word is in its sentence, just before or just after.
        distance = positions(context)[:, None] - positions(context)[None, :]  # [T, T]
        closeness = ops.exp(-ops.abs(distance) / _NEARBY_TOKENS)
        sentence = same_sentence(context)
        before = sentence * (closeness * ops.cast(distance > 0, "float32"))
        neighbourhoods = sentence, before, ops.swapaxes(before, 1, 2)
        nearby = [ops.minimum(ops.matmul(weights, hit), 1.0) for weights in neighbourhoods]
        anywhere = ops.max(hit, axis=1, keepdims=True)  # [B, 1, Q]

        is_token = ops.cast(context[:, :, word_rows.FORM] > 0, "float32")
        is_word = ops.cast(question[:, :, word_rows.FORM] > 0, "float32")
        importance = is_word * ops.sigmoid(10 * self.importance(question_vectors)[:, :, 0])
        importance /= ops.sum(importance, axis=1, keepdims=True) + 1e-3  # [B, Q]
        # A word that the passage repeats says less about where to look.
        rarity = ops.rsqrt(ops.maximum(ops.sum(stem, axis=1), 1.0))  # [B, Q]
        weights = ops.stack([importance, importance * rarity], axis=-1)  # [B, Q, 2]
        coverage = ops.concatenate([ops.matmul(near, weights) for near in nearby], axis=-1)
        coverage *= is_token[:, :, None]  # [B, T, 6]
        best = ops.max(coverage[:, :, :2], axis=1, keepdims=True)  # The best sentence's.
        everywhere = ops.ones_like(coverage[:, :, :1])
        own = [ops.max(match, axis=2) for match in (exact, stem, cosine, pair)]
        context_features = ops.concatenate(
            [
                ops.stack(own, axis=-1),
                2 * coverage,
                4 * (coverage[:, :, :2] - best) * is_token[:, :, None],
                2 * best * everywhere,
                2 * ops.matmul(anywhere, weights) * everywhere,
                4 * ops.matmul(hit, weights),
                4 * ops.matmul(pair, weights),
            ],
            axis=-1,
        )

        likeliest = masked_softmax(20 * coverage[:, None, :, 1], is_token[:, None, :])  # [B, 1, T]
        in_likeliest = ops.matmul(likeliest, nearby[0] * is_token[:, :, None])  # [B, 1, Q]
        own = [ops.max(match, axis=1) for match in (exact, stem, cosine, pair)]
        question_features = ops.stack([*own, in_likeliest[:, 0], rarity * is_word], axis=-1)

        bias = self.bias_weights[0] * exact + self.bias_weights[1] * stem
        bias += 3 * self.bias_weights[2] * cosine
        # Two words whose neighbours match play the same part, even if one has replaced the other.
        for apart in (1, 2):
            neighbours = _shifted(stem, apart) + _shifted(stem, -apart)
            bias += self.bias_weights[2 + apart] / apart * neighbours
        # The slot has no sentence, so it hears what the likeliest one lacks.
        found = nearby[0] * is_token[:, :, None] + in_likeliest * (1 - is_token[:, :, None])
        return context_features, question_features, bias, (1 - found) * importance[:, None, :]

    def compute_output_shape(self, context_shape: tuple, question_shape: tuple) -> tuple:
        batch, tokens, words = *context_shape[:2], question_shape[1]
        return (
            (batch, tokens, _CONTEXT_FEATURES),
            (batch, words, _QUESTION_FEATURES),
            (batch, tokens, words),
            (batch, tokens, words),
        )
