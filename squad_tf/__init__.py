"""Extractive question answering for TensorFlow and Keras 3.

>>> import squad_tf
>>> squad_tf.load().answer("When does the ferry leave?", "The ferry leaves at noon.").text
'noon'
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# XLA asks for one large scratch buffer at every step. The default allocator maps it afresh each
# time, and the page faults can cost as much as the step. This one keeps and reuses it.
os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")

if TYPE_CHECKING:
    from squad_tf.data.download import download as download
    from squad_tf.data.examples import Example as Example
    from squad_tf.data.predictions import write_predictions as write_predictions
    from squad_tf.data.preparation import prepare as prepare
    from squad_tf.data.prepared import PreparedData as PreparedData
    from squad_tf.data.reading import read_examples as read_examples
    from squad_tf.distillation.distill import distill as distill
    from squad_tf.errors import SquadError as SquadError
    from squad_tf.evaluation.metrics import evaluate as evaluate
    from squad_tf.evaluation.report import write_report as write_report
    from squad_tf.inference.reader import Answer as Answer
    from squad_tf.inference.reader import Reader as Reader
    from squad_tf.inference.reader import load as load
    from squad_tf.models.catalogue import add_architecture as add_architecture
    from squad_tf.training.checks import check_model as check_model
    from squad_tf.training.combining import build_combiner as build_combiner
    from squad_tf.training.dev_scores import DevScores as DevScores
    from squad_tf.training.model import ReaderModel as ReaderModel
    from squad_tf.training.model import build_model as build_model
    from squad_tf.training.optimizers import build_optimizer as build_optimizer
    from squad_tf.training.runs import combine as combine
    from squad_tf.training.runs import train as train

# Each is imported on first use, since TensorFlow takes seconds and some commands never need it.
_HOMES = {
    "Answer": "inference.reader",
    "DevScores": "training.dev_scores",
    "Example": "data.examples",
    "PreparedData": "data.prepared",
    "Reader": "inference.reader",
    "ReaderModel": "training.model",
    "SquadError": "errors",
    "add_architecture": "models.catalogue",
    "build_combiner": "training.combining",
    "build_model": "training.model",
    "build_optimizer": "training.optimizers",
    "check_model": "training.checks",
    "combine": "training.runs",
    "distill": "distillation.distill",
    "download": "data.download",
    "evaluate": "evaluation.metrics",
    "load": "inference.reader",
    "prepare": "data.preparation",
    "read_examples": "data.reading",
    "train": "training.runs",
    "write_predictions": "data.predictions",
    "write_report": "evaluation.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *_HOMES]
