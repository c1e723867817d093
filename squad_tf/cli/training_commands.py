"""train and combine."""

import json
from pathlib import Path
from typing import Any

import squad_tf
from squad_tf.cli.command import IMPORT, Command, Flag, comma_separated, print_json
from squad_tf.cli.startup import import_tensorflow
from squad_tf.errors import SquadError

_RUN = {
    "data": Flag(Path, "A folder from prepare.", True),
    "out": Flag(Path, "The run folder. The same command resumes it.", True),
    "max_steps": Flag(int, "The run's length in batches. The schedule scales to it."),
    "epochs": Flag(float, "The run's length in passes, if max_steps is not given."),
    "batch_size": Flag(int, "Windows in a batch, over all devices. Default 32."),
    "excerpts": Flag(float, "The share of the steps that read only a few sentences of a passage."),
    "optimizer": Flag(str, "muon (default), adamw, adadelta or adam."),
    "learning_rate": Flag(float, "The peak rate. The default is lower from a trained start."),
    "precision": Flag(str, "float32 (default), mixed_bfloat16 or mixed_float16."),
    "accumulation": Flag(int, "Split each batch into this many parts, to save memory."),
    "xla": Flag(bool, "Compile the step. Default: yes, but for LSTMs and a large QANet on a CPU."),
    "seed": Flag(int, "Decides initial weights, data order and dropout. Default 0."),
    "eval_steps": Flag(int, "Steps between dev scores."),
    "checkpoint_steps": Flag(int, "Steps between checkpoints, on top of the timed ones."),
    "checkpoint_seconds": Flag(float, "Seconds between checkpoints. Default 60."),
    **IMPORT,
}
_SIZES = {
    "width": Flag(int, "The model's width."),
    "heads": Flag(int, "QANet's attention heads."),
    "blocks": Flag(int, "Blocks in QANet's model encoder."),
    "dropout": Flag(float, "The dropout rate."),
    "match_features": Flag(bool, "Give the model match and shape features. Default: yes."),
}


def _setting(assignment: str) -> tuple[str, Any]:
    name, equals, value = assignment.partition("=")
    if not equals:
        raise SquadError(f"--set takes NAME=VALUE, not {assignment!r}.")
    try:
        return name, json.loads(value.lower())
    except ValueError:
        return name, value


def model_sizes(given: dict[str, Any]) -> dict[str, Any]:
    """Takes the flags that describe the model out of those given."""
    sizes = {name: given.pop(name) for name in _SIZES if name in given}
    return sizes | dict(map(_setting, comma_separated(given.pop("set", []))))


def train(**given: Any) -> None:
    """Train or fine-tune a reader, or resume a run."""
    sizes = model_sizes(given)
    import_tensorflow()
    print_json(squad_tf.train(**given, sizes=sizes))


def combine(members: list[str], **given: Any) -> None:
    """Make one reader of several."""
    import_tensorflow()
    print_json(squad_tf.combine(members=comma_separated(members), **given))


COMMANDS = [
    Command(
        train,
        {
            "model": Flag(str, "The architecture. Default qanet_small."),
            "init": Flag(Path, "A reader to fine-tune; `shipped` is the shipped one."),
            **_RUN,
            **_SIZES,
            "set": Flag(list, "Any other size of the model, as NAME=VALUE."),
        },
    ),
    Command(
        combine,
        {
            "method": Flag(str, "product, calibrated or joint.", True),
            "members": Flag(list, "Two or more runs or exports, with commas between.", True),
            "fit_on": Flag(str, "What calibrated fits on: calibration (default) or train."),
            "freeze_members": Flag(bool, "Train only joint's new output layer."),
            **_RUN,
        },
    ),
]
