"""The Dynamic Coattention Network (Xiong et al. 2017)."""

import dataclasses

from keras import ops

from squad_tf import layers
from squad_tf.models.coattention import coattend
from squad_tf.models.stages import Config, Inputs, Outputs, point


@dataclasses.dataclass(frozen=True)
class DCNConfig(Config):
    """The paper has a width of 200 and a pool of 16."""

    pool: int = 4
    rounds: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_positive("pool", "rounds")


def dcn(inputs: Inputs, config: DCNConfig) -> Outputs:
    """The coattention encoder with sentinels, then the iterative decoder."""
    tokens = coattend(inputs, config, sentinels=True)  # [B, T, 2D]
    decoder = layers.DynamicDecoder(config.width, config.pool, config.rounds)
    rounds, needed = decoder(tokens, inputs.context_mask)  # [B, R, 2, T], [B, R]
    start, end = (ops.expand_dims(rounds[:, -1, side], -1) for side in range(2))
    # With these two outputs present, training sums the loss over the rounds.
    return {**point(start, end, inputs), "round_logits": rounds, "round_weights": needed}
