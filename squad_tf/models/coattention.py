"""BiDAF's frame around the coattention layer of Xiong et al. (2017)."""

from squad_tf import layers
from squad_tf.layers.masks import Tensor
from squad_tf.models import bidaf
from squad_tf.models.stages import Config, Inputs, Outputs, attend


def coattend(inputs: Inputs, config: Config, sentinels: bool = False) -> Tensor:
    """The coattention encoder: embed, encode, attend, and a BiLSTM over `[C; C*]`."""
    context, question, bias = bidaf.encode(inputs, config)  # [B, T, 2D], [B, Q, 2D]
    attended = attend(layers.Coattention(sentinels), context, question, inputs, bias)  # [B, T, 6D]
    return layers.BiLSTM(config.width, config.dropout)(attended, inputs.context_mask)  # [B, T, 2D]


def coattention(inputs: Inputs, config: Config) -> Outputs:
    """The coattention encoder, then BiDAF's modelling and output layers."""
    return bidaf.model_and_point(coattend(inputs, config), inputs, config)
