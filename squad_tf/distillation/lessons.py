"""What a teacher said about each question, kept on disk so that no question is put to it twice."""

import dataclasses
import hashlib
import json
import logging
import math
from collections.abc import Sequence
from itertools import batched
from pathlib import Path

import numpy as np
import tqdm

from squad_tf import files
from squad_tf.data.examples import Example, Span
from squad_tf.data.labelling import Lesson, Text
from squad_tf.distillation import alignment
from squad_tf.distillation.projection import Projection
from squad_tf.distillation.subwords import Pieces
from squad_tf.distillation.teacher import Teacher

_LOG = logging.getLogger(__name__)

_MOST_PIECES = 40  # In an answer. About 30 of our tokens.
_QUESTIONS_FOR_PROJECTION = 128
_QUESTIONS_A_FILE = 256
_FILES_A_MESSAGE = 20


def _key(example: Example) -> str:
    return hashlib.sha256(json.dumps([example.question, example.context]).encode()).hexdigest()[:24]


class Lessons:
    """They are found by the question's and passage's text, so they outlast edits to a set."""

    def __init__(self, teacher: Teacher, folder: Path, train: Sequence[Example]) -> None:
        self._teacher = teacher
        self._folder = folder / f"teacher-{teacher.fingerprint}"
        self._lessons: dict[str, Lesson] = {}
        self._asked: set[str] = set()  # The folder may hold more, which must not change the result.
        path = self._folder / "projection.npz"  # Fitted once, so that all states agree.
        if not path.exists():
            sample = train[:: math.ceil(len(train) / _QUESTIONS_FOR_PROJECTION)]
            files.write_arrays(path, teacher.projection(sample)._asdict())
        self._projection = Projection(**files.read_arrays(path))
        for path in sorted(self._folder.glob("lessons-*.npz")):
            self._keep(files.read_arrays(path))

    def _keep(self, arrays: dict[str, np.ndarray]) -> None:
        fields = (np.split(arrays[name], arrays["stops"][:-1]) for name in Lesson._fields)
        self._lessons.update(zip(arrays["keys"].tolist(), map(Lesson, *fields), strict=True))

    def ask(self, examples: Sequence[Example]) -> None:
        """Runs the teacher on those questions that it has not seen, and saves as it goes."""
        wanted = {_key(example): example for example in examples}
        self._asked.update(wanted)
        new = [key for key in wanted if key not in self._lessons]
        if known := len(wanted) - len(new):
            _LOG.info(f"The teacher has read {known:,} of these {len(wanted):,} questions already.")
        with tqdm.tqdm(total=len(wanted), initial=known, unit=" questions", disable=None) as bar:
            for number, keys in enumerate(batched(new, _QUESTIONS_A_FILE, strict=False), start=1):
                lessons = self._teacher.read([wanted[key] for key in keys], self._projection)
                margins, states = zip(*lessons, strict=True)
                arrays = {
                    "keys": np.array(keys),
                    "stops": np.cumsum([len(each) for each in margins]),
                    "margins": np.concatenate(margins).astype(np.float16),
                    "states": np.concatenate(states),
                }
                files.write_arrays(self._folder / f"lessons-{keys[0]}.npz", arrays)
                self._keep(arrays)
                bar.update(len(keys))
                known += len(keys)
                if bar.disable and number % _FILES_A_MESSAGE == 0:
                    _LOG.info(f"Read {known:,} of {len(wanted):,} questions")

    def _about(self, example: Example) -> tuple[str, Pieces, np.ndarray]:
        margins = self._lessons[_key(example)].margins.astype(np.float32)
        return example.context, self._teacher.pieces(example.context), margins

    def answers(self, example: Example) -> tuple[Span, ...]:
        """The teacher's answer, as `Example.answers` would hold it."""
        return alignment.best_answer(*self._about(example), _MOST_PIECES)

    def labelled(self, example: Example) -> Example:
        """The example with its own label, or if it has none with the teacher's."""
        if example.answers is not None:
            return example
        return dataclasses.replace(example, answers=self.answers(example))

    def lesson(self, example: Example, text: Text) -> Lesson | None:
        """The margins and state of each of our tokens, if the teacher was asked."""
        if (key := _key(example)) not in self._asked:
            return None
        context, pieces, margins = self._about(example)
        return Lesson(
            alignment.token_margins(context, pieces, margins, text),
            alignment.token_states(pieces, self._lessons[key].states, text),
        )
