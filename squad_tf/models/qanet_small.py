"""QANet's blocks, arranged to learn the most in minutes on a CPU, with a verifier."""

import dataclasses

from keras import ops

from squad_tf import layers
from squad_tf.layers.masks import Tensor
from squad_tf.models.qanet import QANetConfig, build_encoder
from squad_tf.models.stages import Inputs, Outputs, attend, embed, new_pointers, point


@dataclasses.dataclass(frozen=True)
class SmallConfig(QANetConfig):
    """Sizes for a run of minutes, which is too short to need dropout."""

    width: int = 64
    dropout: float = 0.0
    character_width: int = 0
    trained_words: int = 4096
    highways: int = 0
    heads: int = 2
    encoder_convolutions: int = 1
    blocks: int = 3
    convolutions: int = 1
    expansion: int = 2
    stochastic_depth: float = 0.0
    verifier_blocks: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("verifier_blocks")


def qanet_small(inputs: Inputs, config: SmallConfig) -> Outputs:
    """Embed, encode, attend, model, point, and then verify."""
    context, question, bias = embed(inputs, config)  # [B, T, D], [B, Q, D], [B, T, Q]
    context_mask, question_mask = inputs.context_mask, inputs.question_mask
    for _ in range(config.encoder_convolutions):
        step = layers.Residual(
            layers.Convolution(config.encoder_kernel, config.separable), config.dropout
        )
        context, question = step(context, context_mask), step(question, question_mask)

    # Each text attends to the other, and one dense layer takes in what both found.
    norm = layers.LayerNorm()
    c, q = norm(context), norm(question)
    fuse, dropout = layers.Dense(config.width), layers.ChannelDropout(config.dropout)
    back = None if bias is None else ops.swapaxes(bias, 1, 2)
    context += dropout(fuse(attend(layers.ContextQueryAttention(), c, q, inputs, bias)))
    question += dropout(
        fuse(layers.ContextQueryAttention()(q, c, question_mask, context_mask, back))
    )

    nearness = layers.Nearness(config.heads)(inputs.context, context_mask)  # [B, H, T, T]
    encoder = build_encoder(config, config.blocks, config.convolutions, config.kernel)
    modelled = norm(encoder(context, context_mask, nearness))  # [B, T, D]
    return _verify_and_point(modelled, norm(question), bias, inputs, config)


def _verify_and_point(
    modelled: Tensor, question: Tensor, bias: Tensor, inputs: Inputs, config: SmallConfig
) -> Outputs:
    """Points once to find the likeliest answer, and again when the slot holds a verdict on it."""
    pointers = new_pointers()
    start, end = (pointer(modelled, inputs.context_mask) for pointer in pointers)
    checked = layers.CrossCheck()(
        question, modelled, inputs.context, inputs.context_mask, start, bias
    )  # [B, Q, D]
    encoder = build_encoder(config, config.verifier_blocks, convolutions=1, kernel=3)
    checked = layers.LayerNorm()(encoder(checked, inputs.question_mask))
    features = layers.Verdict(config.width)(modelled, start, end, checked, inputs.question_mask)
    return point(features, features, inputs, pointers)
