"""Dividing questions into train, calibration and dev, by whole passages."""

import logging
import random
from pathlib import Path
from typing import Any

from squad_tf.data.examples import Example, labelled
from squad_tf.data.reading import read_examples
from squad_tf.errors import SquadError
from squad_tf.files import PathLike

_LOG = logging.getLogger(__name__)

_DEV_SHARE = 0.1
_CALIBRATION_SHARE = 0.02

Splits = dict[str, list[Example]]


def read_splits(train_path: PathLike, dev_path: PathLike | None) -> tuple[Splits, dict[str, Any]]:
    """The splits, and where they came from. Train keeps its unlabelled questions."""
    train = read_examples(train_path)
    if dev_path:
        dev = read_examples(dev_path)
        dev = _saying_what_is_left_out(labelled(dev, dev_path), dev, dev_path)
        train_passages = {example.context for example in train}
        if shared := sum(example.context in train_passages for example in dev):
            _LOG.warning(
                f"Train and dev overlap: {shared:,} dev questions are on passages that train also "
                "has, so dev scores will be too high."
            )
    else:
        train, dev = _hold_out(train, _DEV_SHARE, at_least=1)
        if not train:
            raise SquadError(f"{train_path} has one passage, so none can be held out. Give --dev.")
    # Tables fitted to a teacher's labels would not be calibrated, so those reserve nothing.
    is_labelled = any(example.answers is not None for example in train)
    train, calibration = _hold_out(train, _CALIBRATION_SHARE * is_labelled)
    dev_name = Path(dev_path).name if dev_path else "held-out passages"
    splits = {"train": train, "calibration": calibration, "dev": dev}
    return splits, {"train": Path(train_path).name, "dev": dev_name}


def _hold_out(
    examples: list[Example], share: float, at_least: int = 0
) -> tuple[list[Example], list[Example]]:
    """Splits off whole passages, the same ones whatever the order of the file.

    Only labelled questions are held, if there are any.
    """
    usable = [example for example in examples if example.answers is not None] or examples
    passages = sorted({example.context for example in usable})
    held = set(random.Random(0).sample(passages, max(at_least, round(share * len(passages)))))
    kept, taken = ([e for e in each if e.context in held] for each in (usable, examples))
    rest = [example for example in examples if example.context not in held]
    return rest, _saying_what_is_left_out(kept, taken, "Held-out passages")


def _saying_what_is_left_out(
    kept: list[Example], given: list[Example], source: object
) -> list[Example]:
    if len(kept) < len(given):
        _LOG.warning(f"{source}: leaving out {len(given) - len(kept):,} unlabelled questions.")
    return kept
