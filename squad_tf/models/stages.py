"""The first and last stages, which all architectures share: embed and point.

Axes: B batch, T passage tokens, Q question tokens, D width.
"""

import dataclasses
from typing import NamedTuple

import keras
from keras import ops

from squad_tf import layers
from squad_tf.errors import SquadError
from squad_tf.layers.masks import Tensor

Outputs = dict[str, Tensor]

SIDES = ("start", "end")

# A unit vector's entries are small, so without this its projection would learn too slowly.
_UNIT_VECTOR_GAIN = 8.0
_COMMON_WORD_GAIN = 4.0


@dataclasses.dataclass(frozen=True)
class Config:
    """The sizes that `embed` reads. Each architecture's config extends it."""

    width: int = 100
    dropout: float = 0.1
    character_width: int = 0  # Of the character CNN's output; 0 leaves it out.
    match_features: bool = True
    trained_words: int = 0  # How many of the vocabulary's first entries also get a trained vector.
    highways: int = 2

    def __post_init__(self) -> None:
        counts = self.character_width, self.trained_words, self.highways
        if self.width < 2 or min(counts) < 0 or not 0 <= self.dropout < 1:
            raise SquadError(
                "width must be at least 2, other sizes at least 0, and dropout from 0 to "
                f"below 1: {self}."
            )

    def require_positive(self, *names: str) -> None:
        """Refuses a size below 1."""
        for name in names:
            if getattr(self, name) < 1:
                raise SquadError(f"{name} must be at least 1, not {getattr(self, name)}.")


class Inputs(NamedTuple):
    """What an architecture starts from."""

    context: Tensor  # [B, T, ROW_WIDTH]
    question: Tensor  # [B, Q, ROW_WIDTH]
    context_mask: Tensor  # [B, T]
    question_mask: Tensor  # [B, Q]
    word_vectors: layers.WordVectors


class Embedded(NamedTuple):
    """A vector for each token, and a bias for the attention between the two texts."""

    context: Tensor  # [B, T, D]
    question: Tensor  # [B, Q, D]
    bias: Tensor | None  # [B, T, Q]


def embed(inputs: Inputs, config: Config) -> Embedded:
    """Projects word vectors, characters and match features to one width; then highway layers."""
    rows = inputs.context, inputs.question
    vectors = [inputs.word_vectors(side) for side in rows]
    project = layers.Dense(config.width, use_bias=False)
    dropout = layers.ChannelDropout(config.dropout)
    words = [_UNIT_VECTOR_GAIN * project(dropout(side)) for side in vectors]
    if config.trained_words:
        count = min(config.trained_words, inputs.word_vectors.table.shape[0])
        common = layers.CommonWords(count, config.width)
        words = [w + _COMMON_WORD_GAIN * common(side) for w, side in zip(words, rows, strict=True)]

    shapes = layers.WordShapes(with_shapes=config.match_features)
    extras = [[shapes(side)] for side in rows]
    if config.character_width:
        characters = layers.CharacterCNN(config.character_width)
        for extra, side in zip(extras, rows, strict=True):
            extra.append(dropout(characters(side)))
    bias = None
    if config.match_features:
        *features, bias, missing = layers.MatchFeatures()(*rows, *vectors)
        extras[0] += [features[0], keras.layers.Dot((2, 1))([missing, 3 * words[1]])]
        extras[1] += [features[1]]

    highways = [layers.Highway() for _ in range(config.highways)]
    embedded = []
    for word, extra in zip(words, extras, strict=True):
        x = word + layers.Dense(config.width)(keras.layers.Concatenate()(extra))
        for highway in highways:
            x = highway(x)
        embedded.append(x)
    return Embedded(embedded[0], embedded[1], bias)


def attend(
    attention: keras.layers.Layer, context: Tensor, question: Tensor, inputs: Inputs, bias: Tensor
) -> Tensor:
    """Calls an attention layer with the masks, under the name by which tools find it."""
    attention.name = "attention"
    return attention(context, question, inputs.context_mask, inputs.question_mask, bias)


def new_pointers() -> list[layers.Pointer]:
    """A network's last layers, under the names by which `joint` finds them."""
    return [layers.Pointer(name=f"{side}_pointer") for side in SIDES]


def point(
    start_features: Tensor,
    end_features: Tensor,
    inputs: Inputs,
    pointers: list[layers.Pointer] | None = None,
) -> Outputs:
    """Reads start and end logits `[B, T]` off features `[B, T, F]`. Position 0 is no answer."""
    outputs = {}
    for side, features, pointer in zip(
        SIDES, (start_features, end_features), pointers or new_pointers(), strict=True
    ):
        outputs[f"{side}_features"] = features
        outputs[f"{side}_logits"] = pointer(features, inputs.context_mask)
    return outputs


def join(*features: Tensor) -> Tensor:
    """Concatenates along the last axis."""
    return ops.concatenate(features, axis=-1)
