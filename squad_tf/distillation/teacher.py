"""A Hugging Face extractive reader that scores every subword of a passage.

A margin is a subword's start or end logit less that of no answer, in the same window.
"""

import functools
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import safetensors.numpy
import tensorflow as tf

from squad_tf import files, hub
from squad_tf.data.examples import Example
from squad_tf.data.labelling import Lesson
from squad_tf.distillation import subwords
from squad_tf.distillation.projection import Projection
from squad_tf.distillation.quantized import Quantized
from squad_tf.distillation.transformer import FAMILIES, build_transformer
from squad_tf.errors import SquadError
from squad_tf.inference.answering import LENGTH_STEP
from squad_tf.inference.forms import has_gpu

PRECISIONS = ("float32", "int8")

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_INPUT_LENGTH = 384  # What these readers are commonly trained with.
_WINDOWS_AT_ONCE = 8
_CACHED_TEXTS = 2000


class _Window(NamedTuple):
    """An input, whose pieces from `first` on are the passage's from `offset` on."""

    ids: list[int]
    first: int
    offset: int
    owned: range  # The passage's pieces that lie nearer this window's middle than any other's.
    example: int


def _traced(network: keras.Model) -> Callable[[dict[str, np.ndarray]], list[np.ndarray]]:
    signature = dict.fromkeys(network.input, tf.TensorSpec([None, None], tf.int32))
    function = tf.function(network, [signature], autograph=False)
    return lambda inputs: list(function(inputs).numpy())


class Teacher:
    """`source` is a Hugging Face id or a folder. Only settings and safetensors are read."""

    def __init__(self, source: str, precision: str | None = None) -> None:
        self.precision = precision or ("float32" if has_gpu() else "int8")
        if self.precision not in PRECISIONS:
            raise SquadError(f"precision must be {' or '.join(PRECISIONS)}, not {precision!r}.")
        names = (_CONFIG, _WEIGHTS, *subwords.FILES)
        folder = hub.model_folder(source, names)
        self.name = folder.resolve().name if Path(source).is_dir() else source
        try:
            config = json.loads((folder / _CONFIG).read_bytes())
            if (family := config["model_type"]) not in FAMILIES:
                raise ValueError(f"it is a {family}, and must be one of {', '.join(FAMILIES)}")
            kind = subwords.BytePairs if family == "roberta" else subwords.WordPieces
            self._subwords: subwords.Subwords = kind(folder)
            weights = safetensors.numpy.load_file(folder / _WEIGHTS)
            if "qa_outputs.weight" not in weights:
                raise ValueError("it was not trained for extractive question answering")
            network = build_transformer(config, weights)
            self._length = min(_INPUT_LENGTH, config["max_position_embeddings"] - 2)
        except KeyError as error:
            raise SquadError(f"{source} cannot teach: {error} is missing or unknown.") from error
        except (OSError, TypeError, ValueError, safetensors.SafetensorError) as error:
            raise SquadError(f"{source} cannot teach: {error}.") from error
        checksums = [files.checksum(folder / name) for name in names if (folder / name).exists()]
        self.fingerprint = hashlib.sha256("".join(checksums).encode()).hexdigest()[:16]
        self.pieces = functools.lru_cache(_CACHED_TEXTS)(self._subwords)
        self._network = Quantized(network) if self.precision == "int8" else _traced(network)

    def read(self, examples: Sequence[Example], projection: Projection) -> list[Lesson]:
        """For each example, the margins and projected states of its passage's pieces."""
        lessons = [Lesson.blank(len(self.pieces(example.context).ids)) for example in examples]
        windows = [w for index, e in enumerate(examples) for w in self._windows(e, index)]
        for window, slot, outputs in self._run(windows):
            margins, states = lessons[window.example]
            margins[window.owned] = outputs[:, :2] - slot[:2]
            states[window.owned] = projection(outputs[:, 2:])
        return lessons

    def projection(self, sample: Sequence[Example]) -> Projection:
        """The one that suits the states in each example's first window."""
        windows = [window for example in sample for window in self._windows(example, 0)[:1]]
        return Projection.fit(
            np.concatenate([outputs[:, 2:] for *_, outputs in self._run(windows)])
        )

    def _run(self, windows: list[_Window]) -> Iterator[tuple[_Window, np.ndarray, np.ndarray]]:
        """Each window, with the outputs for no answer and for the pieces that it owns."""
        windows = sorted(windows, key=lambda window: len(window.ids))
        for batch in batched(windows, _WINDOWS_AT_ONCE, strict=False):
            for window, outputs in zip(batch, self._outputs(batch), strict=True):
                places = np.array(window.owned) - window.offset + window.first
                yield window, outputs[0], outputs[places]

    def _windows(self, example: Example, index: int) -> list[_Window]:
        question = self.pieces(example.question.strip()).ids[: self._length // 6].tolist()
        passage = self.pieces(example.context).ids.tolist()
        before = [*self._subwords.opening, *question, *self._subwords.between]
        after = self._subwords.closing
        room, rim = self._length - len(before) - len(after), self._length // 6
        windows, done = [], 0
        while done < len(passage):
            offset = max(done - rim, 0)
            stop = len(passage) if offset + room >= len(passage) else offset + room - rim
            ids = before + passage[offset : offset + room] + after
            windows.append(_Window(ids, len(before), offset, range(done, stop), index))
            done = stop
        return windows

    def _outputs(self, batch: Sequence[_Window]) -> list[np.ndarray]:
        lengths, firsts = np.array([(len(w.ids), w.first) for w in batch]).T
        places = np.arange(min(lengths.max() + -lengths.max() % LENGTH_STEP, self._length))
        mask = places < lengths[:, None]  # [B, T]
        ids = np.zeros(mask.shape)
        ids[mask] = np.concatenate([window.ids for window in batch])
        segments = places >= firsts[:, None]
        inputs = {"ids": ids, "positions": places * mask, "segments": segments, "mask": mask}
        return self._network({name: x.astype(np.int32) for name, x in inputs.items()})
