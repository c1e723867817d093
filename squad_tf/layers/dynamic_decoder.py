"""The Dynamic Coattention Network's iterative decoder (Xiong et al. 2017).

Axes: B batch, T tokens, D width, R rounds.
"""

from typing import Any

import keras
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.masks import NEGLIGIBLE, Tensor


class HighwayMaxout(keras.layers.Layer):
    """Scores every token, given the decoder's state and its current start and end tokens."""

    def __init__(self, width: int, pool: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.width, self.pool = width, pool
        self.summary = Dense(width, "tanh", use_bias=False)
        # The first layer reads [token; summary]. Its token half is the same in every round.
        self.first_from_tokens = Dense(width * pool)
        self.first_from_summary = Dense(width * pool, use_bias=False)
        self.second = Dense(width * pool)
        self.last = Dense(pool)

    def build(self, tokens_shape: tuple) -> None:
        self.summary.build((None, self.width + 2 * tokens_shape[-1]))
        self.first_from_tokens.build(tokens_shape)
        self.first_from_summary.build((None, self.width))
        self.second.build((None, self.width))
        self.last.build((None, 2 * self.width))

    def call(self, from_tokens: Tensor, guess: Tensor) -> Tensor:
        """`from_tokens` is `first_from_tokens(tokens)`; `guess` is [state; start; end]."""
        first = self._maxout(from_tokens + self.first_from_summary(self.summary(guess))[:, None])
        second = self._maxout(self.second(first))
        return ops.max(self.last(ops.concatenate([first, second], axis=-1)), axis=-1)  # [B, T]

    def _maxout(self, x: Tensor) -> Tensor:
        return ops.max(ops.reshape(x, (*ops.shape(x)[:2], self.pool, self.width)), axis=2)


class DynamicDecoder(keras.layers.Layer):
    """Guesses a start, then an end, and revises both until they settle.

    Returns each round's logits `[B, R, 2, T]`, and whether the round was needed `[B, R]`. An
    example that has settled repeats its logits, so the last round always holds the result.
    """

    def __init__(self, width: int, pool: int, rounds: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rounds = rounds
        self.cell = keras.layers.LSTMCell(width)
        self.scorers = [HighwayMaxout(width, pool), HighwayMaxout(width, pool)]

    def build(self, tokens_shape: tuple) -> None:
        self.cell.build((None, 2 * tokens_shape[-1]))
        for scorer in self.scorers:
            scorer.build(tokens_shape)

    def call(self, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, Tensor]:
        from_tokens = [scorer.first_from_tokens(tokens) for scorer in self.scorers]
        state = self.cell.get_initial_state(ops.shape(tokens)[0])
        places = [ops.zeros_like(token_mask[:, 0], "int32")] * 2  # Both start at the slot.
        chosen = [tokens[:, 0]] * 2
        unsettled = ops.ones_like(token_mask[:, 0], "bool")
        rounds: list[Tensor] = []
        needed = []
        for _ in range(self.rounds):
            output, state = self.cell(ops.concatenate(chosen, axis=-1), state)
            logits, before = [], list(places)
            for side, scorer in enumerate(self.scorers):
                scores = scorer(from_tokens[side], ops.concatenate([output, *chosen], axis=-1))
                logits.append(ops.where(token_mask > 0, scores, NEGLIGIBLE))
                places[side] = ops.argmax(logits[side], axis=1)
                pick = ops.one_hot(places[side], ops.shape(tokens)[1], dtype=tokens.dtype)
                chosen[side] = ops.sum(tokens * pick[:, :, None], axis=1)
            latest = ops.stack(logits, axis=1)  # [B, 2, T]
            needed.append(unsettled)
            if rounds:
                latest = ops.where(unsettled[:, None, None], latest, rounds[-1])
                unsettled &= (places[0] != before[0]) | (places[1] != before[1])
            rounds.append(latest)
        return ops.cast(ops.stack(rounds, 1), "float32"), ops.cast(ops.stack(needed, 1), "float32")

    def compute_output_spec(self, tokens: Tensor, token_mask: Tensor) -> tuple[Tensor, Tensor]:
        batch, length = tokens.shape[:2]
        return (
            keras.KerasTensor((batch, self.rounds, 2, length)),
            keras.KerasTensor((batch, self.rounds)),
        )
