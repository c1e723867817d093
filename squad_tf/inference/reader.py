"""Answering questions from Python."""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
import tqdm

from squad_tf.data.examples import Example
from squad_tf.errors import SquadError
from squad_tf.evaluation.thresholds import Guess
from squad_tf.files import PathLike
from squad_tf.inference import answering, export
from squad_tf.inference.compiled import compiled, repays_compiling
from squad_tf.models import network as networks
from squad_tf.models.catalogue import Blueprint
from squad_tf.stored_reader import StoredReader
from squad_tf.text.settings import MAX_QUESTION_TOKENS, check_lengths
from squad_tf.text.tokenizer import Tokenizer, encodable

MAX_TOP_K = 1000

_CHARACTERS_AT_ONCE = 2_000_000
_SIGNATURE = [tf.TensorSpec([None], tf.string)] * 2 + [tf.TensorSpec([], tf.int32)]


@dataclasses.dataclass(frozen=True)
class Answer:
    """`context[start:end] == text`. No answer is `""` at 0, 0. `score` is a probability."""

    text: str
    start: int
    end: int
    score: float
    no_answer_probability: float


class Reader:
    """A trained network with its text handling. Get one from `squad_tf.load`.

    `mode` changes only the speed. "graph" is traced once, for any length. "xla" also compiles a few
    shapes, and "auto" takes it for a large QANet on a large job. "eager" suits a process with one
    short question.
    """

    def __init__(self, stored: StoredReader) -> None:
        self.vocabulary, self.settings = stored.vocabulary, stored.settings
        # A new thread is outside any tf.distribute scope, so the variables are plain ones.
        with concurrent.futures.ThreadPoolExecutor(1) as outside_scope:
            blueprint, table = Blueprint.from_json(stored.network), stored.vocabulary.table
            self.network = outside_scope.submit(networks.build_network, blueprint, table).result()
        self.tokenizer = Tokenizer(stored.vocabulary)
        self.update(stored)
        self.mode = "auto"
        self._finders: dict[str, Callable[..., answering.Results]] = {}

    def update(self, stored: StoredReader) -> None:
        """Takes other weights of the same network, with their threshold, without tracing again."""
        networks.assign(networks.learned_weights(self.network), stored.weights)
        self.stored = stored
        self.threshold, self.sharpness = stored.threshold, stored.sharpness

    def answer(self, question: str, context: str) -> Answer:
        """The span of `context` that answers `question`, or no answer."""
        return self.answer_batch([question], [context])[0]

    def top_k(self, question: str, context: str, k: int = 5) -> list[Answer]:
        """Up to `k` different answers, best first. The first is what `answer` gives."""
        return self.top_k_batch([question], [context], k)[0]

    def answer_batch(
        self, questions: Sequence[str], contexts: Sequence[str] | str, progress: bool = False
    ) -> list[Answer]:
        """`answer` for each question, with its own context or one for all."""
        return [ranked[0] for ranked in self.top_k_batch(questions, contexts, 1, progress)]

    def top_k_batch(
        self,
        questions: Sequence[str],
        contexts: Sequence[str] | str,
        k: int = 5,
        progress: bool = False,
    ) -> list[list[Answer]]:
        """`top_k` for each question, with its own context or one for all."""
        _check_k(k)
        results = []
        for texts, spans in self._spans(questions, contexts, k, progress):
            ranked = answering.decide(spans, float(self.threshold), self.sharpness)
            for context, *row in zip(
                texts, *(f.numpy().tolist() for f in ranked.values()), strict=True
            ):
                answers = [Answer(context[a[0] : a[1]], *a) for a in zip(*row, strict=True)]
                results.append(answers[:1] + [answer for answer in answers[1:] if answer.text])
        return results

    def search(
        self, question: str, documents: Mapping[str, str], k: int = 1
    ) -> list[tuple[str | None, Answer]]:
        """The best answers over named documents, each with its document's name.

        The ranking and scores are those of one long passage. No answer has the name None.
        """
        _check_k(k)
        if not documents:
            raise SquadError("There are no documents to search.")
        names, texts = list(documents), list(documents.values())
        chunks = [spans for _, spans in self._spans([question] * len(texts), texts, k, False)]
        spans = {field: tf.concat([chunk[field] for chunk in chunks], 0) for field in chunks[0]}
        merged, sources = answering.merge_documents(spans, k)
        ranked = answering.decide(merged, float(self.threshold), self.sharpness)
        rows = list(zip(*(field[0].numpy().tolist() for field in ranked.values()), strict=True))
        found: list[tuple[str | None, Answer]] = (
            [] if rows[0][1] else [(None, Answer("", *rows.pop(0)))]
        )
        for source, (start, end, *scores) in zip(sources.numpy().tolist(), rows, strict=False):
            if end:
                found.append((names[source], Answer(texts[source][start:end], start, end, *scores)))
        return found

    def predict(self, examples: Sequence[Example], progress: bool = False) -> dict[str, str]:
        """Each example's answer text by id, as `evaluate` takes it."""
        answers = self.answer_batch(*_texts_of(examples), progress)
        return {example.id: answer.text for example, answer in zip(examples, answers, strict=True)}

    def guesses(self, examples: Sequence[Example], progress: bool = False) -> list[Guess]:
        """Each example's best span and its evidence, for judging any threshold."""
        guesses = []
        for texts, spans in self._spans(*_texts_of(examples), 1, progress):
            best = spans["start"][:, 0], spans["end"][:, 0], answering.evidence_of(spans)
            fields = (field.numpy().tolist() for field in best)
            for context, start, end, evidence in zip(texts, *fields, strict=True):
                guesses.append(Guess(context[start:end], start, evidence))
        return guesses

    def export(self, folder: PathLike, top_k: int = 5) -> Path:
        """Writes the next numbered SavedModel version under `folder`, and returns its path."""
        _check_k(top_k)
        stored = dataclasses.replace(
            self.stored, threshold=float(self.threshold), sharpness=float(self.sharpness)
        )
        return export.write_version(stored, self.network, self.tokenizer, Path(folder), top_k)

    def _finder(self, characters: int) -> Callable[..., answering.Results]:
        mode = self.mode
        if mode == "auto":
            mode = "xla" if repays_compiling(self.network, characters) else "graph"
        if mode not in self._finders:
            network = compiled(self.network) if mode == "xla" else self.network
            find = functools.partial(answering.find_spans, network, self.tokenizer, self.settings)
            self._finders[mode] = (
                find if mode == "eager" else tf.function(find, _SIGNATURE, autograph=False)
            )
        return self._finders[mode]

    def _spans(
        self, questions: Sequence[str], contexts: Sequence[str] | str, k: int, progress: bool
    ) -> Iterator[tuple[list[str], answering.Results]]:
        pairs = _checked_pairs(questions, contexts)
        find_spans = self._finder(sum(len(context) for _, context in pairs))
        with tqdm.tqdm(
            total=len(pairs), unit=" questions", disable=None if progress else True
        ) as bar:
            for chunk in _chunks(pairs):
                asked, texts = ([pair[side] for pair in chunk] for side in range(2))
                encoded = (tf.constant(list(map(encodable, side))) for side in (asked, texts))
                spans = find_spans(*encoded, tf.constant(k, tf.int32))
                for question, status in zip(asked, spans["status"].numpy(), strict=True):
                    if status == b"too_long":
                        raise SquadError(
                            f"The question {question[:40]!r}... has more than "
                            f"{MAX_QUESTION_TOKENS} tokens. Are question and context swapped?"
                        )
                bar.update(len(chunk))
                yield texts, spans


def load(path: PathLike | None = None) -> Reader:
    """Opens a run folder or an export, or with no path the shipped reader."""
    return Reader(StoredReader.read(path))


def _check_k(k: int) -> None:
    if not 1 <= k <= MAX_TOP_K:
        raise SquadError(f"top_k must be from 1 to {MAX_TOP_K}, not {k}.")


def _texts_of(examples: Sequence[Example]) -> tuple[list[str], list[str]]:
    return [example.question for example in examples], [example.context for example in examples]


def _checked_pairs(questions: Any, contexts: Any) -> list[tuple[str, str]]:
    if isinstance(questions, str):
        raise SquadError("questions must be a list of strings. For one question, use `answer`.")
    questions = list(questions)
    contexts = [contexts] * len(questions) if isinstance(contexts, str) else list(contexts)
    if len(questions) != len(contexts):
        raise SquadError(f"There are {len(questions)} questions and {len(contexts)} contexts.")
    pairs = list(zip(questions, contexts, strict=True))
    for index, pair in enumerate(pairs):
        try:
            if not all(isinstance(text, str) for text in pair):
                kinds = " and ".join(type(text).__name__ for text in pair)
                raise SquadError(f"the question and context must be strings, not {kinds}")
            check_lengths(*pair)
        except SquadError as error:
            raise SquadError(f"Cannot answer question {index + 1}: {error}.") from None
    return pairs


def _chunks(pairs: list[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """Bounds the text that one call of the graph holds."""
    first, size = 0, 0
    for index, (question, context) in enumerate(pairs, start=1):
        size += len(question) + len(context)
        if size >= _CHARACTERS_AT_ONCE or index == len(pairs):
            yield pairs[first:index]
            first, size = index, 0
