"""The default optimizer, AdamW, and the two that the published models used."""

from typing import Any

import keras
from keras import ops

from squad_tf.errors import SquadError

LEARNING_RATES = {"muon": 4e-3, "adamw": 2.5e-3, "adadelta": 0.5, "adam": 1e-3}

_WARMUP_SHARE = 0.05
_WEIGHT_DECAY = 0.05
_SQUARES_DECAY = 0.98
_PAPER_WARMUP_STEPS = 1000
_PAPER_L2 = 3e-7
_PUBLISHED_CLIP_NORM = 5.0


class _Schedule(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, peak: float, steps: int) -> None:
        self.peak, self.steps = peak, steps

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "steps": self.steps}


class WarmupAndDecay(_Schedule):
    """Rises in a line to `peak`, then falls in a line to zero at the end of the run."""

    def __call__(self, step: Any) -> Any:
        step = ops.cast(step, "float32")
        warmup = max(_WARMUP_SHARE * self.steps, 1.0)
        falling = (self.steps - step) / max(self.steps - warmup, 1.0)
        return self.peak * ops.clip(ops.minimum((step + 1) / warmup, falling), 0.0, 1.0)


class LogarithmicWarmup(_Schedule):
    """QANet's schedule: rises with the logarithm of the step, then stays at `peak`."""

    def __call__(self, step: Any) -> Any:
        progress = ops.log(ops.cast(step, "float32") + 1) / ops.log(float(self.steps))
        return self.peak * ops.minimum(progress, 1.0)


class AdamWithL2(keras.optimizers.Adam):
    """Adam with L2 in the gradient, as in the QANet paper. Keras's `weight_decay` is decoupled."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        super().update_step(gradient + _PAPER_L2 * variable, variable, learning_rate)


def build_optimizer(
    steps: int, name: str = "muon", learning_rate: float | None = None
) -> keras.optimizers.Optimizer:
    """`muon` or `adamw` scheduled over `steps`, the starter's `adadelta`, or QANet's `adam`."""
    if name not in LEARNING_RATES:
        raise SquadError(f"The optimizer must be one of {', '.join(LEARNING_RATES)}, not {name!r}.")
    rate = learning_rate or LEARNING_RATES[name]
    clipping = {"global_clipnorm": _PUBLISHED_CLIP_NORM}
    if name == "adadelta":
        return keras.optimizers.Adadelta(rate, rho=0.9, epsilon=1e-6, **clipping)
    if name == "adam":
        warmup = LogarithmicWarmup(rate, _PAPER_WARMUP_STEPS)
        return AdamWithL2(warmup, beta_1=0.8, beta_2=0.999, epsilon=1e-7, **clipping)
    schedule = WarmupAndDecay(rate, steps)
    shared = {"weight_decay": _WEIGHT_DECAY, "epsilon": 1e-6, "global_clipnorm": 1.0}
    if name == "adamw":
        optimizer = keras.optimizers.AdamW(schedule, beta_2=_SQUARES_DECAY, **shared)
    else:
        # Muon makes each update of a matrix orthogonal. It leaves all other weights to AdamW.
        optimizer = keras.optimizers.Muon(
            schedule,
            adam_beta_2=_SQUARES_DECAY,
            adam_weight_decay=_WEIGHT_DECAY,
            exclude_layers=["(?<!kernel)$", "_pointer", "match_features"],
            **shared,
        )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta", "strengths"])
    return optimizer
