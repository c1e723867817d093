"""Choosing the layers' forms for TensorFlow, by the device and by whether XLA will run them."""

import tensorflow as tf

from squad_tf.layers.execution import Forms


def _distinct_rows(matrix: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    rows, places = tf.raw_ops.UniqueV2(x=matrix, axis=[0])
    return tf.ensure_shape(rows, [None, matrix.shape[1]]), places


# Runs on any device with XLA off, as a SavedModel must.
PORTABLE = Forms(distinct_rows=_distinct_rows)


def has_gpu() -> bool:
    """Whether TensorFlow sees one."""
    return bool(tf.config.list_logical_devices("GPU"))


def fastest_forms(xla: bool) -> Forms:
    """The forms for this machine."""
    if xla:
        return Forms(shifted_depthwise=not has_gpu())
    return Forms(cudnn=True) if has_gpu() else PORTABLE
