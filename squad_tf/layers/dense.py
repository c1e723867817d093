"""A dense layer that TensorFlow can run as one kernel."""

import keras
from keras import ops

from squad_tf.layers.masks import Tensor


class Dense(keras.layers.Dense):
    """Keras's layer, applied to a matrix of all the tokens.

    On more axes Keras reshapes between the product and the bias, which stops them from fusing.
    """

    def call(self, x: Tensor) -> Tensor:
        flat = super().call(ops.reshape(x, (-1, x.shape[-1])))
        return ops.reshape(flat, (*ops.shape(x)[:-1], self.units))
