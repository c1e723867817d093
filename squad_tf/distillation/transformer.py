"""A BERT, RoBERTa or DistilBERT reader in Keras, from Hugging Face's config and weights.

Axes: B batch, T pieces.
"""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
from keras import ops

from squad_tf.layers.dense import Dense
from squad_tf.layers.encoder import SelfAttention
from squad_tf.models.network import dtype_policy

FAMILIES = ("bert", "roberta", "distilbert")

# Other spellings of the names of BERT's weights, and of its settings.
_SYNONYMS = {
    "transformer.layer": "encoder.layer",
    "q_lin": "self.query",
    "k_lin": "self.key",
    "v_lin": "self.value",
    "out_lin": "output.dense",
    "sa_layer_norm": "attention.output.LayerNorm",
    "ffn.lin1": "intermediate.dense",
    "ffn.lin2": "output.dense",
    "output_layer_norm": "output.LayerNorm",
    "LayerNorm.gamma": "LayerNorm.weight",
    "LayerNorm.beta": "LayerNorm.bias",
}
_SETTINGS = {
    "n_heads": "num_attention_heads",
    "n_layers": "num_hidden_layers",
    "activation": "hidden_act",
}
_ACTIVATIONS = {"gelu": "gelu", "relu": "relu"}
# The blocks whose states are given out. The first know little, and the last little but the answer.
_DEPTHS = (3 / 6, 4 / 6, 5 / 6)


def _as_bert(weights: Mapping[str, np.ndarray], family: str) -> dict[str, np.ndarray]:
    renamed = {}
    for name, value in weights.items():
        for theirs, ours in _SYNONYMS.items():
            name = name.replace(theirs, ours)
        renamed[name.removeprefix(f"{family}.")] = value
    return renamed


class _Loader:
    """Applies layers that hold the stored weights of a given name."""

    def __init__(self, weights: Mapping[str, np.ndarray], config: Mapping[str, Any]) -> None:
        self._weights, self._config = weights, config

    def _linear(self, *names: str) -> list[np.ndarray]:
        """One kernel and bias for several of PyTorch's, whose kernels are `[out, in]`."""
        return [
            np.concatenate([self._weights[f"{name}.{kind}"] for name in names]).T
            for kind in ("weight", "bias")
        ]

    @staticmethod
    def _apply(layer: keras.Layer, values: list[np.ndarray], *inputs: Any) -> Any:
        outputs = layer(*inputs)
        layer.set_weights(values)
        return outputs

    def embed(self, name: str, ids: Any) -> Any:
        table = self._weights[f"embeddings.{name}_embeddings.weight"]
        return self._apply(keras.layers.Embedding(*table.shape, "zeros"), [table], ids)

    def dense(self, name: str, x: Any, activation: str | None = None) -> Any:
        kernel, bias = self._linear(name)
        layer = Dense(len(bias), activation, kernel_initializer="zeros")
        return self._apply(layer, [kernel, bias], x)

    def norm(self, name: str, x: Any) -> Any:
        layer = keras.layers.LayerNormalization(epsilon=self._config.get("layer_norm_eps", 1e-12))
        values = [self._weights[f"{name}.LayerNorm.{kind}"] for kind in ("weight", "bias")]
        return self._apply(layer, values, x)

    def attend(self, name: str, x: Any, mask: Any) -> Any:
        parts = (f"{name}.self.{part}" for part in ("query", "key", "value"))
        values = self._linear(*parts) + self._linear(f"{name}.output.dense")
        return self._apply(SelfAttention(self._config["num_attention_heads"]), values, x, mask)


def build_transformer(config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> keras.Model:
    """From `ids`, `positions`, `segments` and `mask`, each `[B, T]`, to `[B, T, 2 + states]`.

    The start and end logits come first, and then the hidden states of three blocks.

    Raises:
        KeyError: Naming a weight or setting that is missing, or an activation that is unknown.
    """
    family = config["model_type"]
    config = {_SETTINGS.get(name, name): value for name, value in config.items()}
    load, activation = (
        _Loader(_as_bert(weights, family), config),
        _ACTIVATIONS[config["hidden_act"]],
    )
    names = ("ids", "positions", "segments", "mask")
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in names}
    with dtype_policy("float32"):
        # RoBERTa's positions start after its padding id, and both texts are its segment 0.
        is_roberta = family == "roberta"
        first = config.get("pad_token_id", 1) + 1 if is_roberta else 0
        x = load.embed("word", inputs["ids"]) + load.embed("position", inputs["positions"] + first)
        if family != "distilbert":
            x += load.embed("token_type", ops.minimum(inputs["segments"], int(not is_roberta)))
        x, mask = load.norm("embeddings", x), ops.cast(inputs["mask"], "float32")
        states = []
        for index in range(config["num_hidden_layers"]):
            block = f"encoder.layer.{index}"
            attended = load.attend(f"{block}.attention", x, mask)
            x = load.norm(f"{block}.attention.output", x + attended)
            hidden = load.dense(f"{block}.intermediate.dense", x, activation)
            x = load.norm(f"{block}.output", x + load.dense(f"{block}.output.dense", hidden))
            states.append(x)
        middle = [states[round(depth * len(states)) - 1] for depth in _DEPTHS]
        return keras.Model(inputs, ops.concatenate([load.dense("qa_outputs", x), *middle], -1))
