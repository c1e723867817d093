"""Turning each accepted layout of a record into flat questions with the same field names."""

import ast
import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from squad_tf.data.containers import TableRow
from squad_tf.errors import SquadError

_ALIASES = {
    "id": ("id", "qid", "question_id", "qas_id"),
    "title": ("title",),
    "question": ("question", "questions", "question_text", "query"),
    "context": ("context", "contexts", "passage", "paragraph", "document", "text"),
    "answers": ("answers", "answer", "answer_text", "answers_text", "answer_texts"),
    "answer_start": (
        "answer_start",
        "answers_answer_start",
        "answer_starts",
        "start",
        "start_offset",
    ),
    "is_impossible": ("is_impossible", "unanswerable"),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class RawQuestion(NamedTuple):
    """A question before its answers are checked against its passage."""

    id: str | None
    question: str
    context: str
    answers: list[tuple[str, Any]] | None  # Text and claimed offset; None when unlabelled.
    title: str


def flatten(record: Any) -> Iterator[dict[str, Any]]:
    """Yields one dict a question from a record at any level of nesting."""
    if not isinstance(record, dict):
        raise SquadError(f"expected an object with a question and a context, not {record!r:.60}")
    if isinstance(record, TableRow):
        yield record
    elif isinstance(record.get("data"), dict):
        yield _from_label_studio(record)
    elif child_key := next((key for key in ("data", "paragraphs", "qas") if key in record), None):
        if not isinstance(record[child_key], list):
            raise SquadError(f"{child_key!r} must be a list, not {record[child_key]!r:.60}")
        shared = {key: record[key] for key in ("title", "context") if key in record}
        for child in record[child_key]:
            yield from flatten({**shared, **child} if isinstance(child, dict) else child)
    else:
        yield record


def _from_label_studio(task: dict[str, Any]) -> dict[str, Any]:
    question = {"id": task.get("id"), **task["data"]}
    try:
        done = [note for note in task.get("annotations") or [] if not note.get("was_cancelled")]
        if done:
            values = [result.get("value", {}) for note in done for result in note["result"]]
            question["answers"] = [value for value in values if "start" in value]
            if values and not question["answers"]:
                raise SquadError("its annotations mark no span of the passage")
    except (AttributeError, KeyError, TypeError) as error:
        raise SquadError("its annotations are not laid out as Label Studio's are") from error
    return question


@functools.lru_cache(maxsize=256)
def _field_keys(keys: tuple[str, ...]) -> dict[str, str]:
    """For each field we know, the key under which a record with these keys has it."""
    by_plain_name: dict[str, list[str]] = {}
    for key in keys:
        by_plain_name.setdefault(re.sub(r"[\W_]+", "_", key.strip().lower()), []).append(key)
    found = {}
    for field, aliases in _ALIASES.items():
        matches = next((by_plain_name[name] for name in aliases if name in by_plain_name), [])
        if len(matches) > 1:
            raise SquadError(f"{' and '.join(map(repr, matches))} both name the {field}")
        if matches:
            found[field] = matches[0]
    if missing := [field for field in ("question", "context") if field not in found]:
        raise SquadError(f"no {' or '.join(missing)} among the fields {', '.join(keys)}")
    if "answer_start" in found and "text" in keys and found["context"] != "text":
        found.setdefault("answers", "text")  # A table with the answer's own fields as columns.
    # A misspelt answer column would otherwise leave every question unlabelled.
    if "answers" not in found and (odd := [k for k in keys if k.lower().startswith("answ")]):
        raise SquadError(f"found {', '.join(odd)} but no answer or answers field")
    return found


def question_id(record: dict[str, Any]) -> str | None:
    """A record's id as text, if it has one."""
    value = record.get(_field_keys(tuple(record)).get("id", ""))
    return None if value is None else str(value).strip() or None


def parse(record: dict[str, Any]) -> RawQuestion:
    """Reads one flat record."""
    fields = {field: record[key] for field, key in _field_keys(tuple(record)).items()}
    for name in ("question", "context"):
        if not isinstance(fields[name], str):
            raise SquadError(f"the {name} must be text, not {fields[name]!r:.60}")
    answers = fields.get("answers")
    if isinstance(record, TableRow) and answers is not None:
        answers = _unpack_cell(answers, fields["context"])
        fields["answer_start"] = _unpack_cell(fields.get("answer_start", ""), "")
    pairs = None if answers is None else _answer_pairs(answers, fields.get("answer_start"))
    impossible = _truth(fields.get("is_impossible"))
    if impossible and pairs:
        raise SquadError("it is marked is_impossible, yet has an answer")
    if impossible:
        pairs = []
    elif impossible is False and not pairs:
        pairs = None  # Said to have an answer, which nobody has marked yet.
    title = str(fields.get("title") or "")
    return RawQuestion(question_id(record), fields["question"], fields["context"], pairs, title)


def _truth(value: Any) -> bool | None:
    word = "" if value is None else str(value).strip().lower()
    if word and word not in _TRUTHS:
        raise SquadError(f"is_impossible must be true or false, not {value!r:.60}")
    return _TRUTHS.get(word)


def _unpack_cell(cell: str, context: str) -> Any:
    """A cell, or the list or dict that pandas or Label Studio wrote into it."""
    if cell[:1] not in ("[", "{") or (cell in context and cell != "[]"):
        return cell
    # Hugging Face's `to_csv` writes lists as NumPy prints them.
    listed = re.sub(r"array\((\[.*?\])(?:,\s*dtype=[\w'<]+)?\)", r"\1", cell, flags=re.DOTALL)
    for parser in (json.loads, ast.literal_eval):
        try:
            return parser(listed)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return cell


def _answer_pairs(answers: Any, start: Any) -> list[tuple[str, Any]]:
    if isinstance(answers, dict):
        if "text" not in answers:
            raise SquadError(f"an answer has no text field: {answers!r:.60}")
        return _answer_pairs(answers["text"], answers.get("answer_start", answers.get("start")))
    if isinstance(answers, list):
        starts = start if isinstance(start, list) else [start] * len(answers)
        if len(starts) != len(answers):
            raise SquadError(f"it has {len(answers)} answer texts and {len(starts)} offsets")
        return [pair for item in zip(answers, starts, strict=True) for pair in _answer_pairs(*item)]
    if type(answers) not in (str, int, float):
        raise SquadError(f"an answer must be text, not {answers!r:.60}")
    if str(answers).strip():
        return [(str(answers), start)]
    if str(start).strip().removesuffix(".0") not in ("None", "", "0", "-1", "[]"):
        raise SquadError(f"an answer has the offset {start!r:.20} but no text")
    return []
