"""BiDAF (Seo et al. 2017) as Stanford's CS224N baseline has it."""

from squad_tf import layers
from squad_tf.layers.masks import Tensor
from squad_tf.models.stages import Config, Inputs, Outputs, attend, embed, join, point


def encode(inputs: Inputs, config: Config) -> tuple[Tensor, Tensor, Tensor]:
    """Embeds both texts and runs one shared BiLSTM over each. Also returns the attention bias."""
    context, question, bias = embed(inputs, config)  # [B, T, D], [B, Q, D]
    encoder = layers.BiLSTM(config.width, config.dropout)
    return encoder(context, inputs.context_mask), encoder(question, inputs.question_mask), bias


def model_and_point(attended: Tensor, inputs: Inputs, config: Config) -> Outputs:
    """A two-layer BiLSTM for the start, and one more layer for the end."""
    first, second, for_end = (layers.BiLSTM(config.width, config.dropout) for _ in range(3))
    modelled = second(first(attended, inputs.context_mask), inputs.context_mask)  # [B, T, 2D]
    ending = for_end(modelled, inputs.context_mask)  # [B, T, 2D]
    return point(join(attended, modelled), join(attended, ending), inputs)


def bidaf(inputs: Inputs, config: Config) -> Outputs:
    """Embed, encode, attend, model, point."""
    context, question, bias = encode(inputs, config)  # [B, T, 2D], [B, Q, 2D]
    attended = attend(layers.ContextQueryAttention(), context, question, inputs, bias)  # [B, T, 8D]
    return model_and_point(attended, inputs, config)
