"""Three ways to make one network of several trained ones."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from squad_tf import layers
from squad_tf.layers.masks import Tensor
from squad_tf.models.stages import SIDES, Inputs, Outputs, point


def _multiply(log_probabilities: Sequence[Tensor]) -> Tensor:
    """The renormalised product of distributions, as one feature `[B, T, 1]`."""
    return ops.expand_dims(ops.log_softmax(sum(log_probabilities)), -1)


def product(inputs: Inputs, members: Sequence[Outputs]) -> Outputs:
    """Multiplies the members' start distributions, and their end distributions."""
    start, end = (
        _multiply([ops.log_softmax(member[f"{side}_logits"]) for member in members])
        for side in SIDES
    )
    return point(start, end, inputs)


def calibration_name(side: str, member: int) -> str:
    """The name of one table in a `calibrated` network."""
    return f"{side}_calibration_{member}"


def calibrated(inputs: Inputs, members: Sequence[Outputs]) -> Outputs:
    """The product, after each member's probabilities pass through its own tables."""

    def corrected(side: str, index: int) -> Tensor:
        table = layers.Calibration(name=calibration_name(side, index))
        return table(ops.log_softmax(members[index][f"{side}_logits"]))

    start, end = (_multiply([corrected(side, i) for i in range(len(members))]) for side in SIDES)
    return point(start, end, inputs)


def joint(inputs: Inputs, members: Sequence[Outputs]) -> Outputs:
    """A new output layer over all the members' features."""
    start, end = (
        keras.layers.Concatenate(dtype="float32")([each[f"{side}_features"] for each in members])
        for side in SIDES
    )
    return point(start, end, inputs)


def average_pointers(network: keras.Model, members: Sequence[keras.Model]) -> None:
    """Starts a `joint` network's logits at the mean of its members'."""
    for side in SIDES:
        kernels = [member.get_layer(f"{side}_pointer").kernel.numpy() for member in members]
        network.get_layer(f"{side}_pointer").kernel.assign(np.concatenate(kernels) / len(members))
