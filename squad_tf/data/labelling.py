"""From examples to labelled windows of word ids."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from squad_tf.data.examples import Example
from squad_tf.text import word_rows
from squad_tf.text.settings import TextSettings
from squad_tf.text.tokenizer import Tokenizer, encodable
from squad_tf.text.vocabulary import Vocabulary
from squad_tf.text.windows import plan_windows

MAX_TRAINING_QUESTION = 63

_CHARACTERS_AT_ONCE = 1_000_000


class Text(NamedTuple):
    """One text's tokens, and the `(offset, length)` of each of its windows."""

    word_ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    windows: list[tuple[int, int]]


class Window(NamedTuple):
    """One training item. `start` and `end` count from the slot, so 0, 0 is no answer."""

    context: np.ndarray
    question: np.ndarray
    start: int = 0
    end: int = 0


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

    def windows(self, example: Example) -> Iterator[Window]:
        """Each window of the passage. One that lacks any part of the answer is no-answer."""
        context = self.texts[example.context]
        question = self.texts[example.question].word_ids[:MAX_TRAINING_QUESTION]
        gold = self.gold_tokens(example)
        for offset, length in context.windows:
            window = Window(context.word_ids[offset : offset + length], question)
            if gold and offset <= gold[0] and gold[1] < offset + length:
                window = window._replace(start=gold[0] - offset + 1, end=gold[1] - offset + 1)
            yield window

    def unrelated_windows(self, examples: Sequence[Example], count: int) -> Iterator[Window]:
        """Questions paired with other articles' text, as they will be in a long document."""
        chance = random.Random(0)
        for _ in range(count):
            asked, other = chance.choice(examples), chance.choice(examples)
            related = asked.context == other.context or (asked.title and asked.title == other.title)
            if not related and not any(gold.text in other.context for gold in asked.answers or ()):
                yield chance.choice(list(self.windows(Example("", asked.question, other.context))))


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
