"""QANet (Yu et al. 2018), and its crosses with BiDAF and coattention."""

import dataclasses

import keras

from squad_tf import layers
from squad_tf.errors import SquadError
from squad_tf.layers.masks import Tensor
from squad_tf.models import bidaf
from squad_tf.models.stages import Config, Inputs, Outputs, attend, embed, join, point


@dataclasses.dataclass(frozen=True)
class QANetConfig(Config):
    """The defaults are the paper's sizes."""

    width: int = 128
    character_width: int = 64
    heads: int = 8
    encoder_convolutions: int = 4
    encoder_kernel: int = 7
    blocks: int = 7  # In the model encoder, which the next two sizes also describe.
    convolutions: int = 2
    kernel: int = 5
    expansion: int = 1  # How much wider a feed-forward step's hidden layer is.
    separable: bool = True
    stochastic_depth: float = 0.1  # The chance that the last step of a stack is skipped.

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("heads", "blocks", "kernel", "encoder_kernel", "expansion")
        if self.width % self.heads:
            raise SquadError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")
        if not 0 <= self.stochastic_depth < 1:
            raise SquadError("stochastic_depth must be from 0 to below 1.")


def build_encoder(
    config: QANetConfig, blocks: int, convolutions: int, kernel: int
) -> layers.Encoder:
    """A stack of blocks with the config's other sizes."""
    return layers.Encoder(
        blocks,
        convolutions,
        kernel,
        config.heads,
        config.separable,
        config.dropout,
        config.stochastic_depth,
        config.expansion,
    )


def _encode_and_attend(inputs: Inputs, config: QANetConfig, attention: keras.Layer) -> Tensor:
    context, question, bias = embed(inputs, config)  # [B, T, D], [B, Q, D]
    encoder = build_encoder(config, 1, config.encoder_convolutions, config.encoder_kernel)
    # Attention multiplies the two texts, which needs them at a steady scale.
    norm = layers.LayerNorm()
    context = norm(encoder(context, inputs.context_mask))
    question = norm(encoder(question, inputs.question_mask))
    return attend(attention, context, question, inputs, bias)  # [B, T, 4D] or [B, T, 3D]


def _model_and_point(attended: Tensor, inputs: Inputs, config: QANetConfig) -> Outputs:
    x = layers.Dense(config.width)(layers.ChannelDropout(config.dropout)(attended))
    encoder = build_encoder(config, config.blocks, config.convolutions, config.kernel)
    m0 = encoder(x, inputs.context_mask)  # [B, T, D]: three passes with the same weights
    m1 = encoder(m0, inputs.context_mask)
    m2 = encoder(m1, inputs.context_mask)
    m0, m1, m2 = map(layers.LayerNorm(), (m0, m1, m2))
    return point(join(m0, m1), join(m0, m2), inputs)


def qanet(inputs: Inputs, config: QANetConfig) -> Outputs:
    """Embed, encode, attend, model, point, with no recurrence."""
    attended = _encode_and_attend(inputs, config, layers.ContextQueryAttention())
    return _model_and_point(attended, inputs, config)


def qanet_coattention(inputs: Inputs, config: QANetConfig) -> Outputs:
    """QANet with coattention in place of its context-query attention."""
    attended = _encode_and_attend(inputs, config, layers.Coattention())
    return _model_and_point(attended, inputs, config)


def qanet_bidaf(inputs: Inputs, config: QANetConfig) -> Outputs:
    """QANet up to its context-query attention, then BiDAF's recurrent layers."""
    attended = _encode_and_attend(inputs, config, layers.ContextQueryAttention())
    return bidaf.model_and_point(attended, inputs, config)
