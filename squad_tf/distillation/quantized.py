"""A teacher's network with 8-bit products, which a CPU runs faster than float32 ones."""

import functools
import os
import warnings

import keras
import numpy as np
import tensorflow as tf


class Quantized:
    """Maps inputs `[B, T]` as `network` does, through TensorFlow Lite.

    Weights are rounded once, and activations at each product, so no sample of data is needed.
    """

    def __init__(self, network: keras.Model) -> None:
        self._network = network

    @functools.cached_property
    def _interpreter(self) -> tf.lite.Interpreter:
        """Converting takes a while, and a resumed run may have nothing left to ask."""
        specs = {name: tf.TensorSpec([1, None], tf.int32, name) for name in self._network.input}
        traced = tf.function(self._network, autograph=False).get_concrete_function(specs)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([traced])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converted = converter.convert()
        with warnings.catch_warnings(action="ignore"):  # It advertises a package of its own.
            return tf.lite.Interpreter(model_content=converted, num_threads=os.cpu_count())

    def __call__(self, inputs: dict[str, np.ndarray]) -> list[np.ndarray]:
        """Each row without its padding. One at a time is as fast as a batch."""
        return [
            self._run({name: rows[index, None, :length] for name, rows in inputs.items()})
            for index, length in enumerate(inputs["mask"].sum(1))
        ]

    def _run(self, row: dict[str, np.ndarray]) -> np.ndarray:
        places = {each["name"]: each["index"] for each in self._interpreter.get_input_details()}
        for name, place in places.items():
            self._interpreter.resize_tensor_input(place, row[name].shape)
        self._interpreter.allocate_tensors()
        for name, place in places.items():
            self._interpreter.set_tensor(place, row[name])
        self._interpreter.invoke()
        [output] = self._interpreter.get_output_details()
        return self._interpreter.get_tensor(output["index"])[0]
