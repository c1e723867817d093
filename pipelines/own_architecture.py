"""An architecture of your own.

squad-tf train --import pipelines/own_architecture.py --model dot_reader --data DATA --out RUN
"""

import keras
from keras import ops

import squad_tf
from squad_tf import layers, models
from squad_tf.layers.masks import Tensor


class DotAttention(keras.layers.Layer):
    """Each passage token looks at the question words that are most like it."""

    def call(
        self, context: Tensor, question: Tensor, context_mask: Tensor, question_mask: Tensor
    ) -> Tensor:
        scores = ops.einsum("btd,bqd->btq", context, question)
        seen = layers.masked_softmax(scores, question_mask[:, None, :]) @ question  # [B, T, D]
        return ops.concatenate([context, seen, context * seen], axis=-1)


def dot_reader(inputs: models.Inputs, config: models.Config) -> models.Outputs:
    """Embed, attend, model, point."""
    context, question, _ = models.embed(inputs, config)  # [B, T, D], [B, Q, D]
    attended = DotAttention()(context, question, inputs.context_mask, inputs.question_mask)
    modelled = layers.BiLSTM(config.width, config.dropout)(attended, inputs.context_mask)
    return models.point(modelled, modelled, inputs)


squad_tf.add_architecture("dot_reader", dot_reader, models.Config(width=64))
