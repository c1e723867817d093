"""From examples to labelled windows of word ids."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import tensorflow as tf

from squad_tf.data.examples import Example
from squad_tf.text import word_rows
from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import Tokenizer, encodable
from squad_tf.text.vocabulary import Vocabulary
from squad_tf.text.windows import plan_windows

MAX_TRAINING_QUESTION = 39
STATE_WIDTH = 48
STATE_STEPS = 12  # What 1.0 is stored as.

_CHARACTERS_AT_ONCE = 1_000_000
_SURROUNDED_SHARE = 0.13
_UNRELATED_SHARE = 0.02
_DRAWS_FOR_A_WINDOW = 12


class Text(NamedTuple):
    """One text's tokens, and the `(offset, length)` of each of its windows."""

    word_ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    windows: list[tuple[int, int]]


class Lesson(NamedTuple):
    """What a teacher made of each token of a passage."""

    margins: np.ndarray  # [tokens, 2]: start and end log odds against no answer.
    states: np.ndarray  # [tokens, STATE_WIDTH], in int8. A row of zeros is unknown.

    @classmethod
    def blank(cls, tokens: int) -> "Lesson":
        """For text that holds no answer, and that the teacher has not read."""
        states = np.zeros((tokens, STATE_WIDTH), np.int8)
        return cls(np.full((tokens, 2), -np.inf, np.float32), states)

    def moved(self, tokens: int, shift: int) -> "Lesson":
        """In a text of `tokens`, where these lie `shift` later."""
        moved = Lesson.blank(tokens)
        for ours, theirs in zip(self, moved, strict=True):
            kept = ours[max(-shift, 0) : max(tokens - shift, 0)]
            theirs[max(shift, 0) :][: len(kept)] = kept
        return moved


class Window(NamedTuple):
    """One training item. `start` and `end` count from the slot, so 0, 0 is no answer."""

    context: np.ndarray
    question: np.ndarray
    start: int = 0
    end: int = 0
    lesson: Lesson | None = None

    def moved(self, context: np.ndarray, shift: int) -> "Window":
        """In another context, where this one's tokens lie `shift` later. Others hold no answer."""
        start, end = self.start + shift, self.end + shift
        if not (self.start and start > 0 and end <= len(context)):
            start = end = 0
        lesson = self.lesson.moved(len(context), shift) if self.lesson else None
        return Window(context, self.question, start, end, lesson)


class Teaching(Protocol):
    """What a teacher said about the train questions."""

    def labelled(self, example: Example) -> Example: ...

    def lesson(self, example: Example, text: Text) -> Lesson | None: ...


class Corpus:
    """Tokenised texts and their lexicon: each distinct word's row is kept once, under an id."""

    def __init__(
        self, texts: Iterable[str], vocabulary: Vocabulary, settings: TextSettings
    ) -> None:
        self.texts: dict[str, Text] = {}
        self._word_ids = {b"": 0}  # The row of zeros, for the slot and padding.
        self._rows = [np.zeros((1, word_rows.ROW_WIDTH), np.int32)]
        tokenizer = Tokenizer(vocabulary)
        for chunk in _chunks(dict.fromkeys(texts)):
            self._add(chunk, tokenizer, settings)
        self.lexicon = np.concatenate(self._rows)

    def _add(self, texts: list[str], tokenizer: Tokenizer, settings: TextSettings) -> None:
        tokens = tokenizer(tf.constant([encodable(text) for text in texts]))
        plan = plan_windows(tokens.splits[1:] - tokens.splits[:-1], settings)
        known = len(self._word_ids)
        ids = [self._word_ids.setdefault(w, len(self._word_ids)) for w in tokens.words.numpy()]
        lexicon_ids = np.array(ids, np.int32)
        self._rows.append(tokens.rows.numpy()[lexicon_ids >= known])
        fields = lexicon_ids[tokens.word_ids.numpy()], tokens.starts.numpy(), tokens.ends.numpy()
        windows = list(
            zip(plan.offsets.numpy().tolist(), plan.lengths.numpy().tolist(), strict=True)
        )
        splits, window_splits = tokens.splits.numpy(), plan.splits.numpy()
        for i, text in enumerate(texts):
            word_ids, starts, ends = (field[splits[i] : splits[i + 1]] for field in fields)
            own_windows = windows[window_splits[i] : window_splits[i + 1]]
            self.texts[text] = Text(word_ids, starts, ends, own_windows)

    def gold_tokens(self, example: Example) -> tuple[int, int] | None:
        """The first and last token that the first answer touches."""
        if not example.answers:
            return None
        context, answer = self.texts[example.context], example.answers[0]
        first = int(np.searchsorted(context.ends, answer.start, side="right"))
        last = int(np.searchsorted(context.starts, answer.end, side="left")) - 1
        return (first, last) if first <= last else None

    def windows(self, example: Example, teaching: Teaching | None = None) -> Iterator[Window]:
        """Each window of the passage. One that lacks any part of the answer is no-answer."""
        context = self.texts[example.context]
        question = self.texts[example.question].word_ids[:MAX_TRAINING_QUESTION]
        first, last = self.gold_tokens(example) or (-1, -1)
        lesson = teaching.lesson(example, context) if teaching else None
        whole = Window(context.word_ids, question, first + 1, last + 1, lesson)
        for offset, length in context.windows:
            yield whole.moved(context.word_ids[offset : offset + length], -offset)


class LongDocuments:
    """Windows as a reader meets them in a long document, among other articles' text.

    SQuAD's answers come early in short passages, and a reader trained on those alone learns to
    doubt any answer that comes late.
    """

    def __init__(self, corpus: Corpus, examples: Sequence[Example], settings: TextSettings) -> None:
        self._corpus, self._examples, self._size = corpus, examples, settings.window
        self._asked = {(example.context, example.question) for example in examples}
        self._chance = random.Random(0)

    def _other_text(self, example: Example) -> np.ndarray | None:
        """A window's worth of unrelated passages, or None if they are hard to find."""
        parts: list[np.ndarray] = []
        for other in self._chance.choices(self._examples, k=_DRAWS_FOR_A_WINDOW):
            # A question that is put to many passages, as to invoices, has an answer in each.
            is_asked = (other.context, example.question) in self._asked
            related = is_asked or other.title == example.title
            if not related and not any(a.text in other.context for a in example.answers or ()):
                parts.append(self._corpus.texts[other.context].word_ids)
                if sum(map(len, parts)) >= self._size:
                    return np.concatenate(parts)
        return None

    def surround(self, example: Example, window: Window) -> Window:
        """A full window with the same label, in which the answer may lie anywhere."""
        before, after = self._other_text(example), self._other_text(example)
        if before is None or after is None:
            return window
        anchor = window.start or self._chance.randint(0, len(window.context))
        shift = self._chance.randint(1, self._size - (window.end - window.start)) - anchor
        first = len(before) - shift
        context = np.concatenate([before, window.context, after])[first : first + self._size]
        return window.moved(context, shift)

    def unrelated(self, example: Example, window: Window) -> list[Window]:
        """The question on other text alone, if there is any."""
        text = self._other_text(example)
        return [] if text is None else [window.moved(text[-self._size :], self._size)]

    def vary(self, example: Example, windows: list[Window]) -> list[Window]:
        """An example's windows for training. Most are returned as they are."""
        draw = self._chance.random()
        if draw < _SURROUNDED_SHARE and len(windows) == 1:
            return [self.surround(example, windows[0])]
        if draw > 1 - _UNRELATED_SHARE:
            return windows + self.unrelated(example, windows[0])
        return windows


def _chunks(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    size = 0
    for text in texts:
        if size > _CHARACTERS_AT_ONCE:
            yield chunk
            chunk, size = [], 0
        chunk.append(text)
        size += len(text)
    yield chunk
