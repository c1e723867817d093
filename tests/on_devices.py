"""Trains as a user's script would, on logical CPU devices or as one of several workers.

Devices are fixed when TensorFlow starts, so `test_distribution` runs this as its own process.
"""

import gc
import os
import sys

import keras
import numpy as np
import tensorflow as tf

import squad_tf
from squad_tf import models
from squad_tf.models.network import learned_weights
from tests.helpers import TINY


def with_noise(inputs, config):
    x = keras.layers.Dropout(0.5)(models.embed(inputs, config).context)
    return models.point(x, x, inputs)


def build(name, data):
    if "," in name:
        return squad_tf.build_combiner("joint", name.split(","))
    return squad_tf.build_model(
        name, data, seed=0, **{**TINY[name], "dropout": 0.0, **no_skips(name)}
    )


def no_skips(name):
    return {"stochastic_depth": 0.0} if name.startswith("qanet") else {}


def fit(strategy, name, data):
    """Two full batches, then one of a single row, which leaves replicas empty."""
    batches = data.stream(8, seed=0).unbatch().take(17).batch(8)
    with strategy.scope():
        model = build(name, data)
        optimizer = keras.optimizers.SGD(0.5, momentum=0.9, global_clipnorm=0.05)
        # Compiling is slow, so one convolutional model stands for the rest.
        model.compile(optimizer, jit_compile="auto" if name == "qanet_small" else False)
        loss = model.fit(batches, verbose=0).history["loss"]
        test_loss = model.evaluate(data.dataset("dev", batch_size=52), verbose=0)
    weights = [*(w.numpy() for w in learned_weights(model.network)), *model.averaged_weights()]
    return np.concatenate([np.ravel(x) for x in (loss, test_loss, *weights)])


def with_default_optimizer(strategy, data):
    """The losses of three steps. Muon magnifies rounding, so weights would not compare."""
    with strategy.scope():
        model = build("qanet_small", data)
        model.compile(squad_tf.build_optimizer(3), jit_compile=False)
        fitted = model.fit(data.stream(8, seed=0), steps_per_epoch=1, epochs=3, verbose=0)
    return np.ravel(fitted.history["loss"])


def replica_losses(strategy, data):
    """Each replica's loss at two steps, when all hold the same rows, with dropout."""
    squad_tf.add_architecture("test_noisy", with_noise)
    with strategy.scope():
        model = squad_tf.build_model("test_noisy", data, seed=0, width=8, dropout=0.0)
        model.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    losses, gradients = [], model.gradients

    def watched(*arguments):
        sums = gradients(*arguments)
        losses.append(float(sums[0]))
        return sums

    model.gradients = watched
    same_rows = data.stream(1, seed=0).unbatch().take(1).repeat(16).batch(8)
    model.fit(same_rows, verbose=0)
    return np.array(losses)


def main(folder, out, devices, *names):
    if "TF_CONFIG" in os.environ:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    elif int(devices) > 1:
        parts = [tf.config.LogicalDeviceConfiguration()] * int(devices)
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], parts)
        strategy = tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU"))
    else:
        strategy = tf.distribute.get_strategy()
    data = squad_tf.PreparedData(folder)
    others = {"noise": replica_losses, "muon": with_default_optimizer}
    results = [others[n](strategy, data) if n in others else fit(strategy, n, data) for n in names]
    np.savez(out, *results)


if __name__ == "__main__":
    # Freeing a replica's tf.data iterator can wait a minute for its tuning thread, so free none.
    gc.disable()
    main(*sys.argv[1:])
    gc.freeze()
