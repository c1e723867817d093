"""Building a Keras functional model from a blueprint, and moving its weights in and out."""

import contextlib
import math
from collections.abc import Iterator, Sequence

import keras
import numpy as np

from squad_tf import layers
from squad_tf.errors import SquadError
from squad_tf.models.catalogue import ARCHITECTURES, COMBINERS, Blueprint
from squad_tf.models.stages import Inputs
from squad_tf.text import word_rows

_WORD_VECTORS = "word_vectors"
_LARGE_WEIGHTS = 1_000_000


def build_network(
    blueprint: Blueprint, table: np.ndarray, precision: str = "float32"
) -> keras.Model:
    """A model from `context` and `question` rows to `start_logits`, `end_logits` and features.

    `precision` is the name of a Keras dtype policy.
    """
    with dtype_policy(precision):
        return _build(blueprint, layers.WordVectors(table, name=_WORD_VECTORS), blueprint.name)


@contextlib.contextmanager
def dtype_policy(name: str) -> Iterator[None]:
    """Sets the policy of layers made inside the block, and then restores the user's."""
    outer_policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy(name)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(outer_policy)


def _build(blueprint: Blueprint, word_vectors: layers.WordVectors, name: str) -> keras.Model:
    rows = {
        side: keras.Input((None, word_rows.ROW_WIDTH), dtype="int32", name=side)
        for side in ("context", "question")
    }
    context, question, mask = rows["context"], rows["question"], layers.TokenMask()
    inputs = Inputs(context, question, mask(context), mask(question), word_vectors)
    if blueprint.members:
        networks = [_build(m, word_vectors, f"member_{i}") for i, m in enumerate(blueprint.members)]
        outputs = COMBINERS[blueprint.name](inputs, [network(rows) for network in networks])
    else:
        outputs = ARCHITECTURES[blueprint.name][0](inputs, blueprint.config)
    return keras.Model(rows, outputs, name=name)


def members_of(network: keras.Model) -> list[keras.Model]:
    """A combiner's member networks, in order."""
    count = sum(layer.name.startswith("member_") for layer in network.layers)
    return [network.get_layer(f"member_{index}") for index in range(count)]


def learned_weights(network: keras.Model) -> list[keras.Variable]:
    """Every weight but the word vectors, which are stored with the vocabulary."""
    return [weight for weight in network.weights if weight.path != f"{_WORD_VECTORS}/table"]


def is_large(network: keras.Model) -> bool:
    """Whether it is nearer to the paper's QANet than to `qanet_small`."""
    kernels = [weight for weight in network.weights if weight.name == "kernel"]
    return sum(math.prod(kernel.shape) for kernel in kernels) > _LARGE_WEIGHTS


def assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    """Sets variables from stored values, which must match them one for one."""
    if [tuple(each.shape) for each in variables] != [each.shape for each in values]:
        raise SquadError("The stored weights do not fit this model: their sizes differ.")
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)


def has_layer(network: keras.Layer, kind: type) -> bool:
    """Whether any layer at any depth is of this kind."""
    return any(isinstance(layer, kind) for layer in network._flatten_layers())
