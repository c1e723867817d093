"""Making one model of several trained readers."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from squad_tf.errors import SquadError
from squad_tf.files import PathLike
from squad_tf.layers.calibration import BINS
from squad_tf.models import combiners
from squad_tf.models import network as networks
from squad_tf.models.catalogue import COMBINERS, Blueprint
from squad_tf.stored_reader import StoredReader
from squad_tf.training.losses import Labels
from squad_tf.training.model import ReaderModel


def read_members(method: str, paths: Sequence[PathLike]) -> tuple[Blueprint, list[StoredReader]]:
    """The combiner's blueprint and its members, which must share a vocabulary."""
    if method not in COMBINERS:
        raise SquadError(f"The method must be one of {', '.join(COMBINERS)}, not {method!r}.")
    if isinstance(paths, str) or len(paths) < 2:
        raise SquadError("A combiner needs two or more members.")
    members = [StoredReader.read(path) for path in paths]
    for path, member in zip(paths, members, strict=True):
        members[0].vocabulary.require_same(member.vocabulary, str(paths[0]), str(path))
    return Blueprint(
        method, members=tuple(Blueprint.from_json(m.network) for m in members)
    ), members


def start_from_members(model: ReaderModel, members: Sequence[StoredReader], freeze: bool) -> None:
    """Gives a new combiner its members' weights."""
    member_networks = networks.members_of(model.network)
    for network, member in zip(member_networks, members, strict=True):
        networks.assign(networks.learned_weights(network), member.weights)
        if freeze:
            network.trainable = False
    if model.blueprint.name == "joint":
        combiners.average_pointers(model.network, member_networks)
    model.card["members"] = [member.card for member in members]


def build_combiner(
    method: str,
    members: Sequence[PathLike],
    *,
    freeze_members: bool = False,
    precision: str | None = None,
    seed: int | None = None,
) -> ReaderModel:
    """A `product`, `calibrated` or `joint` model over runs or exports, for `compile` and `fit`."""
    blueprint, readers = read_members(method, members)
    model = ReaderModel(blueprint, readers[0], precision, seed)
    start_from_members(model, readers, freeze_members)
    return model


def fit_calibration(network: keras.Model, batches: tf.data.Dataset) -> None:
    """Fits each table of a `calibrated` network to how often its member was right."""
    for index, member in enumerate(networks.members_of(network)):
        predict = tf.function(member, input_signature=[batches.element_spec[0]], autograph=False)
        totals = np.zeros((2, 3, BINS))  # For each side: positions, their probability, right ones.
        for inputs, label, weights in batches:
            outputs, spans, real = predict(inputs), Labels.of(label).spans, weights.numpy() > 0
            for column, side in enumerate(combiners.SIDES):
                probabilities = tf.nn.softmax(outputs[f"{side}_logits"]).numpy()[real]
                is_right = np.arange(probabilities.shape[1]) == spans.numpy()[real, column, None]
                counted = probabilities > 0  # Padding gets exactly 0.
                claimed, is_right = probabilities[counted], is_right[counted]
                bins = np.minimum((claimed * BINS).astype(int), BINS - 1)
                totals[column] += [np.bincount(bins, w, BINS) for w in (None, claimed, is_right)]
        for column, side in enumerate(combiners.SIDES):
            network.get_layer(combiners.calibration_name(side, index)).fit(*totals[column])
