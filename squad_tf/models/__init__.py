"""Networks: embed, encode, attend, model, point. They use `keras.ops` only."""

from squad_tf.models.catalogue import Blueprint, add_architecture
from squad_tf.models.network import build_network
from squad_tf.models.stages import Config, Inputs, Outputs, attend, embed, join, point

__all__ = [
    "Blueprint",
    "Config",
    "Inputs",
    "Outputs",
    "add_architecture",
    "attend",
    "build_network",
    "embed",
    "join",
    "point",
]
