"""What a teacher said about each question, kept on disk so that no question is put to it twice."""

import dataclasses
import hashlib
import json
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tqdm

from squad_tf import files
from squad_tf.data.examples import Example, Span
from squad_tf.data.labelling import Text
from squad_tf.distillation import alignment
from squad_tf.distillation.subwords import Pieces
from squad_tf.distillation.teacher import Teacher

_LOG = logging.getLogger(__name__)

_MOST_PIECES = 40  # In an answer. About 30 of our tokens.
_QUESTIONS_A_FILE = 256
_FILES_A_MESSAGE = 20


def _key(example: Example) -> str:
    return hashlib.sha256(json.dumps([example.question, example.context]).encode()).hexdigest()[:24]


class Lessons:
    """Margins are found by the question's and passage's text, so they outlast edits to a set."""

    def __init__(self, teacher: Teacher, folder: Path) -> None:
        self._teacher = teacher
        self._folder = folder / f"teacher-{teacher.fingerprint}"
        self._margins: dict[str, np.ndarray] = {}
        self._asked: set[str] = set()  # The folder may hold more, which must not change the result.
        for path in sorted(self._folder.glob("[!.]*.npz")):
            self._keep(files.read_arrays(path))

    def _keep(self, arrays: dict[str, np.ndarray]) -> None:
        each = np.split(arrays["margins"], arrays["stops"][:-1])
        self._margins.update(zip(arrays["keys"].tolist(), each, strict=True))

    def ask(self, examples: Sequence[Example]) -> None:
        """Runs the teacher on those questions that it has not seen, and saves as it goes."""
        wanted = {_key(example): example for example in examples}
        self._asked.update(wanted)
        new = [key for key in wanted if key not in self._margins]
        if known := len(wanted) - len(new):
            _LOG.info(f"The teacher has read {known:,} of these {len(wanted):,} questions already.")
        with tqdm.tqdm(total=len(wanted), initial=known, unit=" questions", disable=None) as bar:
            for number, first in enumerate(range(0, len(new), _QUESTIONS_A_FILE), start=1):
                keys = new[first : first + _QUESTIONS_A_FILE]
                margins = self._teacher.margins([wanted[key] for key in keys])
                arrays = {
                    "keys": np.array(keys),
                    "stops": np.cumsum([len(each) for each in margins]),
                    "margins": np.concatenate(margins).astype(np.float16),
                }
                files.write_arrays(self._folder / f"{keys[0]}.npz", arrays)
                self._keep(arrays)
                bar.update(len(keys))
                if bar.disable and number % _FILES_A_MESSAGE == 0:
                    _LOG.info(f"Read {known + first + len(keys):,} of {len(wanted):,} questions")

    def _about(self, example: Example) -> tuple[str, Pieces, np.ndarray]:
        margins = self._margins[_key(example)].astype(np.float32)
        return example.context, self._teacher.pieces(example.context), margins

    def answers(self, example: Example) -> tuple[Span, ...]:
        """The teacher's answer, as `Example.answers` would hold it."""
        return alignment.best_answer(*self._about(example), _MOST_PIECES)

    def labelled(self, example: Example) -> Example:
        """The example with its own label, or if it has none with the teacher's."""
        if example.answers is not None:
            return example
        return dataclasses.replace(example, answers=self.answers(example))

    def margins(self, example: Example, text: Text) -> np.ndarray | None:
        """The start and end margin of each of our tokens, `[tokens, 2]`, if it was asked."""
        if _key(example) not in self._asked:
            return None
        return alignment.token_margins(*self._about(example), text)
