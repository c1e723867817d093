"""All that a run needs to go on, in one file that is replaced atomically.

The random state and the place in the data are not listed: both follow from the seed and the step.
"""

import json
from pathlib import Path
from typing import Any

import keras
import numpy as np

from squad_tf import files
from squad_tf.errors import SquadError
from squad_tf.models import network as networks
from squad_tf.training.model import ReaderModel
from squad_tf.training.strategies import Workers

FILE_NAME = "checkpoint.npz"


def _variables(model: ReaderModel) -> list[keras.Variable]:
    weights = networks.learned_weights(model.network)
    return [model.step, model.state_head, *weights, *model.averages, *model.optimizer.variables]


def save(model: ReaderModel, history: list[dict[str, Any]], folder: Path) -> None:
    """Writes the checkpoint, unless that would replace good weights with broken ones."""
    arrays = {str(i): np.asarray(each.numpy()) for i, each in enumerate(_variables(model))}
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise diverged("A weight", int(model.step.numpy()))
    arrays["history"] = np.frombuffer(json.dumps(history).encode(), np.uint8)
    files.write_arrays(folder / FILE_NAME, arrays)


def restore(model: ReaderModel, folder: Path, workers: Workers) -> list[dict[str, Any]]:
    """Loads the chief's checkpoint, if it has one, into every worker. Returns the history."""
    variables, history = _variables(model), []
    if workers.is_chief and (folder / FILE_NAME).exists():
        arrays = files.read_arrays(folder / FILE_NAME)
        history = json.loads(arrays.pop("history").tobytes())
        networks.assign(variables, list(arrays.values()))
    networks.assign(variables, workers.from_chief([np.asarray(v.numpy()) for v in variables]))
    return history


def diverged(what: str, step: int) -> SquadError:
    """The error for a run that has produced NaN or infinity."""
    return SquadError(
        f"{what} became NaN or infinite at step {step}, so training stopped. The last good "
        "checkpoint and best reader are kept. Try a lower --learning_rate, or --precision float32."
    )
