"""The settings of a training run, and the defaults that depend on its data."""

import dataclasses
import math
from typing import Any

from squad_tf.errors import SquadError

DEFAULT_EPOCHS = 1.0
MIN_STEPS = 300  # A small set needs more than one pass.

FINE_TUNING_RATE = 3e-4
MIN_FINE_TUNING_STEPS = 60

_EVALUATIONS = 2


@dataclasses.dataclass(frozen=True)
class TrainingOptions:
    """None means a default that suits the data, and whether the run starts from a reader."""

    max_steps: int | None = None
    epochs: float | None = None
    batch_size: int = 32  # Over all devices.
    optimizer: str = "adamw"
    learning_rate: float | None = None
    precision: str = "float32"
    seed: int = 0
    eval_steps: int | None = None
    # The rest may change when a run resumes.
    accumulation: int = 1
    xla: bool | None = None
    checkpoint_steps: int | None = None
    checkpoint_seconds: float = 60.0

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if name != "seed" and type(value) in (int, float) and not 0 < value < math.inf:
                raise SquadError(f"{name} must be above 0, not {value}.")
        if not 0 <= self.seed < 2**31:
            raise SquadError(f"seed must be from 0 to 2**31 - 1, not {self.seed}.")

    def resolved(self, steps_per_epoch: int, fine_tuning: bool) -> dict[str, Any]:
        """The settings that decide a run's result, with the defaults filled in."""
        if self.max_steps:
            steps = self.max_steps
        elif self.epochs:
            steps = math.ceil(self.epochs * steps_per_epoch)
        else:
            fewest = MIN_FINE_TUNING_STEPS if fine_tuning else MIN_STEPS
            steps = max(math.ceil(DEFAULT_EPOCHS * steps_per_epoch), fewest)
        gentle = FINE_TUNING_RATE if fine_tuning and self.optimizer != "adadelta" else None
        interval = min(math.ceil(steps / _EVALUATIONS), max(steps_per_epoch, MIN_STEPS))
        return {
            "max_steps": steps,
            "batch_size": self.batch_size,
            "optimizer": self.optimizer,
            "learning_rate": self.learning_rate or gentle,
            "precision": self.precision,
            "seed": self.seed,
            "eval_steps": self.eval_steps or interval,
        }
