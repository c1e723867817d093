"""A question about a passage, and how a list of them is written as SQuAD 2.0 JSON."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from squad_tf.errors import SquadError


class Span(NamedTuple):
    """A gold answer: `context[start:end] == text`, in code points."""

    text: str
    start: int

    @property
    def end(self) -> int:
        """One past the last code point."""
        return self.start + len(self.text)


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """`answers` is empty for an unanswerable question, and None for an unlabelled one."""

    id: str
    question: str
    context: str
    answers: tuple[Span, ...] | None = None
    title: str = ""


def labelled(examples: Sequence[Example], source: object) -> list[Example]:
    """The examples that can be trained on or scored. There must be some."""
    kept = [example for example in examples if example.answers is not None]
    if not kept:
        raise SquadError(f"{source} has no labelled question: none has an answers field or column.")
    return kept


def to_squad(examples: Sequence[Example]) -> dict[str, Any]:
    """The nested layout, with the questions in their given order."""
    articles: list[dict[str, Any]] = []
    for example in examples:
        if not articles or articles[-1]["title"] != example.title:
            articles.append({"title": example.title, "paragraphs": []})
        paragraphs = articles[-1]["paragraphs"]
        if not paragraphs or paragraphs[-1]["context"] != example.context:
            paragraphs.append({"context": example.context, "qas": []})
        entry: dict[str, Any] = {"id": example.id, "question": example.question}
        if example.answers is not None:
            entry["answers"] = [{"text": a.text, "answer_start": a.start} for a in example.answers]
            entry["is_impossible"] = not example.answers
        paragraphs[-1]["qas"].append(entry)
    return {"version": "v2.0", "data": articles}
