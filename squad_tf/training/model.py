"""The `keras.Model` that gives a network its loss and its distributed, compiled step."""

import collections
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

import keras
import numpy as np
import tensorflow as tf

from squad_tf import layers
from squad_tf.data.labelling import STATE_WIDTH
from squad_tf.errors import SquadError
from squad_tf.files import PathLike
from squad_tf.inference.forms import fastest_forms, has_gpu
from squad_tf.inference.reader import Reader
from squad_tf.layers.execution import using_forms
from squad_tf.models import network as networks
from squad_tf.models.catalogue import Blueprint
from squad_tf.stored_reader import StoredReader
from squad_tf.text import word_rows
from squad_tf.text.settings import TextSettings
from squad_tf.text.vocabulary import Vocabulary
from squad_tf.training.losses import Labels, span_loss, state_loss
from squad_tf.training.strategies import has_workers

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")

_AVERAGE_DECAY = 0.999
_LENGTH_STEP = 8  # oneDNN generates code for each shape that it meets.
_ROWS = tf.TensorSpec([None, None, word_rows.ROW_WIDTH], tf.int32)
_BATCH = [
    {"context": _ROWS, "question": _ROWS},
    Labels(
        tf.TensorSpec([None, 2], tf.int32),
        tf.TensorSpec([None, 2, None], tf.float32),
        tf.TensorSpec([None, None, STATE_WIDTH], tf.float32),
    ),
    tf.TensorSpec([None], tf.float32),
]


class HasVocabulary(Protocol):
    """Prepared data or a reader."""

    @property
    def vocabulary(self) -> Vocabulary: ...

    @property
    def settings(self) -> TextSettings: ...


class ReaderModel(keras.Model):
    """A network in training. Its update is the same on any number of devices.

    It keeps a moving average of the weights beside the raw ones. `reader` and `export` use the
    average; `evaluate` and `predict` use the raw weights.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        like: HasVocabulary,
        precision: str | None = None,
        seed: int | None = None,
    ) -> None:
        precision = precision or keras.config.dtype_policy().name
        if precision not in PRECISIONS:
            raise SquadError(
                f"precision must be one of {', '.join(PRECISIONS)}, not {precision!r}."
            )
        super().__init__(dtype=precision)  # From this, `compile` adds loss scaling for float16.
        if seed is not None:
            keras.utils.set_random_seed(seed)
        self.seed = random.getrandbits(31)
        self.blueprint, self.vocabulary, self.settings = blueprint, like.vocabulary, like.settings
        self.threshold, self.sharpness = 0.0, 1.0
        # Not a dict, whose contents Keras would wrap in tracking classes that JSON refuses.
        self.card: collections.UserDict[str, Any] = collections.UserDict()
        self.network = networks.build_network(blueprint, like.vocabulary.table, precision)
        # It learns only from a teacher, and is no part of the reader.
        shape = self.network.output["start_features"].shape[-1], STATE_WIDTH
        self.state_head = self.add_weight(shape, "zeros", name="state_head", autocast=False)
        state = {
            "initializer": "zeros",
            "trainable": False,
            "autocast": False,
            "aggregation": "none",
        }
        self.step = self.add_weight(name="step", shape=(), dtype="int64", **state)
        self.averages = [
            self.add_weight(name=f"average_{index}", shape=weight.shape, **state)
            for index, weight in enumerate(networks.learned_weights(self.network))
        ]
        self.built = True

    def call(self, inputs: dict[str, tf.Tensor], training: bool = False) -> dict[str, tf.Tensor]:
        outputs = self.network(inputs, training=training)
        return {name: outputs[name] for name in ("start_logits", "end_logits")}

    def compile(
        self,
        optimizer: Any = "adamw",
        jit_compile: bool | str = "auto",
        accumulation: int = 1,
        **kwargs: Any,
    ) -> None:
        """Like Keras's, with no loss to give. `accumulation` splits each batch to save memory."""
        if kwargs.get("loss") or kwargs.get("metrics"):
            raise SquadError("The loss is built in. For EM and F1, add the DevScores callback.")
        if getattr(optimizer, "gradient_accumulation_steps", None) or accumulation < 1:
            raise SquadError("To accumulate gradients, use compile(accumulation=N), with N >= 1.")
        # XLA cannot compile the exchange between replicas, so Keras must not compile the step.
        super().compile(optimizer=optimizer, jit_compile=False, **kwargs)
        if jit_compile == "auto":
            jit_compile = _trains_best_compiled(self.network)
        self.uses_xla = bool(jit_compile) and not self.run_eagerly
        self.forms = fastest_forms(self.uses_xla)
        self.accumulation = accumulation
        with self.distribute_strategy.scope():
            if not self.optimizer.built:
                self.optimizer.build(self.trainable_weights)
        scale, seed = tf.TensorSpec([], tf.float32), tf.TensorSpec([2], tf.int64)
        self.gradients = self._compiled(self._gradients, [*_BATCH, scale, seed])
        self._test_loss = self._compiled(self._summed_loss, _BATCH)
        distributed = self._distribute_strategy is not None
        self._apply = self._update if distributed else self._compiled(self._update, None)

    def _compiled(self, function: Callable, signature: list | None) -> Callable:
        if self.run_eagerly:
            return function
        return tf.function(function, signature, autograph=False, jit_compile=self.uses_xla)

    def fit(self, *args: Any, shuffle: bool = False, **kwargs: Any) -> keras.callbacks.History:
        """Keras's `fit`. Our datasets shuffle themselves, and Keras warns if it is asked to."""
        return super().fit(*args, shuffle=shuffle, **kwargs)

    def train_step(self, data: tuple) -> dict[str, tf.Tensor]:
        batch = _unpack(data)
        replica = tf.distribute.get_replica_context()
        replica_id = tf.cast(replica.replica_id_in_sync_group, tf.int64)
        scale = self.optimizer.scale_loss(tf.constant(1.0))
        turn = self.step * replica.num_replicas_in_sync + replica_id
        totals: list[tf.Tensor] = []
        for part in range(self.accumulation):
            draw = turn * self.accumulation + part
            seed = tf.stack([tf.constant(self.seed, tf.int64), draw])
            with tf.control_dependencies(totals):  # One part's activations at a time.
                sums = self.gradients(*_every_nth(batch, part, self.accumulation), scale, seed)
            totals = [a + b for a, b in zip(totals, sums, strict=True)] if totals else sums
        count, loss, *gradients = replica.all_reduce("SUM", [tf.reduce_sum(batch[2]), *totals])
        # The optimizer clips each replica's gradients and then sums them. Giving the whole
        # gradient to one replica, and zeros to the rest, makes that right for any kind of clipping.
        self._apply(gradients, tf.math.divide_no_nan(tf.cast(replica_id == 0, tf.float32), count))
        return self._logs(loss, count)

    def test_step(self, data: tuple) -> dict[str, tf.Tensor]:
        batch = _unpack(data)
        sums = [self._test_loss(*_every_nth(batch, 0, 1)), tf.reduce_sum(batch[2])]
        return self._logs(*tf.distribute.get_replica_context().all_reduce("SUM", sums))

    def _summed_loss(
        self, inputs: dict, labels: Labels, weights: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        if not self.uses_xla:
            inputs, labels = _trimmed(inputs, labels)
        with using_forms(self.forms):
            outputs = self.network(inputs, training=training)
        penalties = tf.reduce_sum(self.network.losses)  # From regularisers in a user's layers.
        unlike = state_loss(outputs["start_features"], self.state_head.value, labels.states)
        return tf.reduce_sum((span_loss(outputs, labels) + unlike + penalties) * weights)

    def _gradients(
        self, inputs: dict, labels: Labels, weights: tf.Tensor, scale: tf.Tensor, seed: tf.Tensor
    ) -> list[tf.Tensor]:
        """The summed loss, then the gradients of `scale` times it."""
        # Noise then follows from the seed, the step and the replica, and needs no checkpoint.
        states = [v for v in self.network.variables if v.name == "seed_generator_state"]
        fresh = tf.random.stateless_uniform([len(states), 2], seed, 0, 2**30, tf.int32)
        for index, state in enumerate(states):
            state.assign(tf.cast(fresh[index], state.dtype))
        with tf.GradientTape() as tape:
            loss = self._summed_loss(inputs, labels, weights, training=True)
            scaled = loss * scale
        variables = [weight.value for weight in self.trainable_weights]
        gradients = tape.gradient(scaled, variables, unconnected_gradients="zero")
        return [loss, *map(tf.convert_to_tensor, gradients)]

    def _update(self, gradients: list[tf.Tensor], factor: tf.Tensor) -> None:
        self.optimizer.apply([g * factor for g in gradients], self.trainable_weights)
        # The average starts short, or it would hold on to the random initial weights.
        step = tf.cast(self.step, tf.float32)
        decay = tf.minimum(_AVERAGE_DECAY, (1 + step) / (10 + step)) * tf.sign(step)
        for average, weight in self._averaged_and_raw():
            if weight.trainable:
                average.assign(decay * average + (1 - decay) * weight)
        self.step.assign(self.step + 1)

    def _logs(self, loss: tf.Tensor, count: tf.Tensor) -> dict[str, tf.Tensor]:
        self._loss_tracker.update_state(tf.math.divide_no_nan(loss, count), sample_weight=count)
        mean = self._loss_tracker.result()
        # Across workers, Keras reduces logs along an axis that they must therefore have.
        return {"loss": mean[None] if has_workers(self.distribute_strategy) else mean}

    def _maybe_symbolic_build(self, *args: Any, **kwargs: Any) -> None:
        """The model is built already, and Keras's trial batch fails across workers."""

    def _averaged_and_raw(self) -> list[tuple[keras.Variable, keras.Variable]]:
        return list(zip(self.averages, networks.learned_weights(self.network), strict=True))

    def averaged_weights(self) -> list[np.ndarray]:
        """The moving average of each learned weight."""
        started = int(self.step.numpy()) > 0
        pairs = self._averaged_and_raw()
        return [(average if started and raw.trainable else raw).numpy() for average, raw in pairs]

    def stored(self) -> StoredReader:
        """The averaged weights, with all else that a reader needs."""
        card = dict(self.card)
        network, weights = self.blueprint.to_json(), self.averaged_weights()
        return StoredReader(
            network, self.vocabulary, self.settings, weights, self.threshold, card, self.sharpness
        )

    @classmethod
    def from_reader(cls, reader: Reader, **options: Any) -> "ReaderModel":
        """A model to fine-tune, with a reader's weights. `options` are `precision` and `seed`."""
        model = cls(Blueprint.from_json(reader.stored.network), reader, **options)
        model.start_from(reader.stored)
        return model

    def start_from(self, stored: StoredReader) -> None:
        """Takes a trained reader's weights and threshold."""
        self.vocabulary.require_same(stored.vocabulary, "the data", "the reader")
        networks.assign(networks.learned_weights(self.network), stored.weights)
        self.threshold, self.sharpness = stored.threshold, stored.sharpness
        self.card["started_from"] = stored.card

    def reader(self) -> Reader:
        """A float32 reader with a copy of the averaged weights."""
        return Reader(self.stored())

    def export(self, filepath: PathLike, top_k: int = 5) -> Path:
        """Writes the next numbered text-in SavedModel version under `filepath`."""
        return self.reader().export(filepath, top_k)

    def save(self, *args: Any, **kwargs: Any) -> None:
        """Refused: a `.keras` file would lack the vocabulary, and could not be loaded."""
        raise SquadError("Use model.export(folder), or save_weights (save_weights_only=True).")


def _trains_best_compiled(network: keras.Model) -> bool:
    # Under XLA an LSTM is slower on a CPU, and cannot use cuDNN on a GPU.
    if networks.has_layer(network, layers.BiLSTM):
        return False
    # Compiled for a CPU, the paper's QANet needs more memory than Colab has.
    return has_gpu() or not networks.is_large(network)


def _unpack(data: tuple) -> tuple[dict, Labels, tf.Tensor]:
    inputs, label, weights = keras.utils.unpack_x_y_sample_weight(data)
    labels = Labels.of(label)
    weights = tf.ones(tf.shape(labels.spans)[0]) if weights is None else weights
    return inputs, labels, tf.cast(weights, tf.float32)


def _trimmed(inputs: dict, labels: Labels) -> tuple[dict, Labels]:
    """A batch without the padding that all its rows have. XLA would compile each new shape."""

    def trim(rows: tf.Tensor) -> tf.Tensor:
        longest = 1 + tf.reduce_sum(tf.reduce_max(tf.sign(rows[:, :, word_rows.FORM]), axis=0))
        return rows[:, : longest + -longest % _LENGTH_STEP]

    inputs = {name: trim(rows) for name, rows in inputs.items()}
    tokens = tf.shape(inputs["context"])[1]
    return inputs, Labels(labels.spans, labels.teacher[:, :, :tokens], labels.states[:, :tokens])


def _every_nth(batch: tuple, first: int, stride: int) -> tuple:
    """A part of a batch. A replica that is left with nothing gets one row of weight 0."""

    def take(tensor: tf.Tensor) -> tf.Tensor:
        part = tensor[first::stride]
        missing = tf.maximum(1 - tf.shape(part), 0)
        padded = tf.pad(part, tf.stack([0 * missing, missing], 1))
        return tf.ensure_shape(padded, [None, *tensor.shape[1:]])

    return tf.nest.map_structure(take, batch)


def build_model(
    name: str,
    like: HasVocabulary,
    *,
    precision: str | None = None,
    seed: int | None = None,
    **sizes: Any,
) -> ReaderModel:
    """A new model for `compile` and `fit`, with the vocabulary of prepared data or a reader.

    `sizes` change the architecture's config, such as `width=96`.
    """
    return ReaderModel(Blueprint.named(name, **sizes), like, precision, seed)
