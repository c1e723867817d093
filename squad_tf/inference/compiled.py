"""A network under XLA, for jobs large enough to repay compiling it."""

from collections.abc import Mapping

import keras
import tensorflow as tf

from squad_tf.inference.answering import WINDOWS_AT_ONCE, Network
from squad_tf.inference.forms import fastest_forms
from squad_tf.layers.execution import using_forms
from squad_tf.layers.recurrent import BiLSTM
from squad_tf.models.network import has_layer, is_large
from squad_tf.text import word_rows

# XLA compiles once for each shape, so lengths are rounded up to multiples of these.
_LENGTH_STEPS = {"context": 32, "question": 32}

_CHARACTERS_WORTH_COMPILING = 10_000_000


def repays_compiling(network: keras.Model, characters: int) -> bool:
    """XLA speeds up neither an LSTM nor a small network, and each shape takes it seconds."""
    return (
        characters > _CHARACTERS_WORTH_COMPILING
        and not has_layer(network, BiLSTM)
        and is_large(network)
    )


def compiled(network: keras.Model) -> Network:
    """Gives the logits that `network` does, with more padding after them."""
    rows = tf.TensorSpec([WINDOWS_AT_ONCE, None, word_rows.ROW_WIDTH], tf.int32)
    forms = fastest_forms(xla=True)

    @tf.function(
        input_signature=[dict.fromkeys(_LENGTH_STEPS, rows)], autograph=False, jit_compile=True
    )
    def logits(inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        with using_forms(forms):
            outputs = network(inputs)
        return {name: outputs[name] for name in ("start_logits", "end_logits")}

    def on_padded(inputs: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        count = tf.shape(inputs["context"])[0]
        padded = {}
        for name, step in _LENGTH_STEPS.items():
            paddings = [
                [0, WINDOWS_AT_ONCE - count],
                [0, -tf.shape(inputs[name])[1] % step],
                [0, 0],
            ]
            padded[name] = tf.ensure_shape(tf.pad(inputs[name], paddings), rows.shape)
        return {name: value[:count] for name, value in logits(padded).items()}

    return on_padded
