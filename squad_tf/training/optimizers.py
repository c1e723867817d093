"""The default optimizer, and the two that the published models used."""

from typing import Any

import keras
from keras import ops

from squad_tf.errors import SquadError

LEARNING_RATES = {"adamw": 2.5e-3, "adadelta": 0.5, "adam": 1e-3}

_WARMUP_SHARE = 0.05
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
    steps: int, name: str = "adamw", learning_rate: float | None = None
) -> keras.optimizers.Optimizer:
    """`adamw` scheduled over `steps`, the CS224N starter's `adadelta`, or QANet's `adam`."""
    if name not in LEARNING_RATES:
        raise SquadError(f"The optimizer must be one of {', '.join(LEARNING_RATES)}, not {name!r}.")
    rate = learning_rate or LEARNING_RATES[name]
    clipping = {"global_clipnorm": _PUBLISHED_CLIP_NORM}
    if name == "adadelta":
        return keras.optimizers.Adadelta(rate, rho=0.9, epsilon=1e-6, **clipping)
    if name == "adam":
        schedule = LogarithmicWarmup(rate, _PAPER_WARMUP_STEPS)
        return AdamWithL2(schedule, beta_1=0.8, beta_2=0.999, epsilon=1e-7, **clipping)
    optimizer = keras.optimizers.AdamW(
        WarmupAndDecay(rate, steps),
        weight_decay=0.05,
        beta_2=0.98,
        epsilon=1e-6,
        global_clipnorm=1.0,
    )
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
