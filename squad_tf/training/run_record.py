"""The record that ties a run folder to its settings."""

import json
import platform
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import squad_tf
from squad_tf import files, locations
from squad_tf.errors import SquadError
from squad_tf.training import checkpoints

FILE_NAME = "run.json"


def _differences(old: Any, new: Any, name: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from _differences(old.get(key), new.get(key), key)
    elif old != new:
        yield f"{name} was {old} and is now {new}"


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Records a new run's settings, or checks that they are those of the run already there."""
    path = folder / FILE_NAME
    record = files.read_record(path) if path.exists() else None
    # A run that failed before it saved anything may be tried again with other settings.
    if record and any((folder / n).exists() for n in (checkpoints.FILE_NAME, locations.RECORD)):
        now = json.loads(json.dumps(settings))  # As they would be read back.
        if changes := list(_differences(record["settings"], now, "")):
            raise SquadError(
                f"{folder} holds a run with other settings: {'; '.join(changes)}. Choose another "
                f"--out; to train further from this run, also give --init {folder}."
            )
        return
    versions = {
        "squad_tf": squad_tf.__version__,
        "tensorflow": tf.__version__,
        "keras": keras.__version__,
        "python": platform.python_version(),
    }
    files.write_record(path, {"settings": settings, "versions": versions})
