"""The settings of a training run, and the defaults that depend on its data."""

import dataclasses
import math
from typing import Any

from squad_tf.errors import SquadError

DEFAULT_EPOCHS = 2.0
MIN_STEPS = 300  # A small set needs more than one pass.

EXCERPT_SHARE = 0.88
WINDOWS_FOR_EXCERPTS = 20_000  # With fewer, data is scarcer than time.

FINE_TUNING_EPOCHS = 1.0
FINE_TUNING_RATES = {"muon": 1e-3, "adamw": 3e-4, "adam": 3e-4}  # These move a reader alike.
MIN_FINE_TUNING_STEPS = 60

_EVALUATIONS = 2


@dataclasses.dataclass(frozen=True)
class TrainingOptions:
    """None means a default that suits the data, and whether the run starts from a reader."""

    max_steps: int | None = None
    epochs: float | None = None
    batch_size: int = 32  # Over all devices.
    excerpts: float | None = None  # The share of the steps, from the first, that read excerpts.
    optimizer: str = "muon"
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
            is_amount = name not in ("seed", "excerpts") and type(value) in (int, float)
            if is_amount and not 0 < value < math.inf:
                raise SquadError(f"{name} must be above 0, not {value}.")
        if not 0 <= (self.excerpts or 0) <= 1:
            raise SquadError(f"excerpts must be from 0 to 1, not {self.excerpts}.")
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
            epochs = FINE_TUNING_EPOCHS if fine_tuning else DEFAULT_EPOCHS
            steps = max(math.ceil(epochs * steps_per_epoch), fewest)
        excerpts = self.excerpts
        if excerpts is None:
            is_large = steps_per_epoch * self.batch_size >= WINDOWS_FOR_EXCERPTS
            excerpts = EXCERPT_SHARE if is_large and not fine_tuning else 0.0
        gentle = FINE_TUNING_RATES.get(self.optimizer) if fine_tuning else None
        interval = min(math.ceil(steps / _EVALUATIONS), max(steps_per_epoch, MIN_STEPS))
        return {
            "max_steps": steps,
            "batch_size": self.batch_size,
            "excerpt_steps": round(excerpts * steps),
            "optimizer": self.optimizer,
            "learning_rate": self.learning_rate or gentle,
            "precision": self.precision,
            "seed": self.seed,
            "eval_steps": self.eval_steps or interval,
        }
