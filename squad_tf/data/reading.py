"""The one reader of users' question files."""

import collections
import logging
from pathlib import Path

from squad_tf.data import containers, layouts, offsets
from squad_tf.data.examples import Example
from squad_tf.errors import SquadError
from squad_tf.files import PathLike
from squad_tf.text.settings import check_lengths

_LOG = logging.getLogger(__name__)
_PROBLEMS_SHOWN = 10


def read_examples(path: PathLike, quiet: bool = False) -> list[Example]:
    """Reads any accepted layout, and logs a summary of what it found and repaired.

    Raises:
        SquadError: Naming each question that cannot be repaired. None is ever skipped.
    """
    path = Path(path)
    examples: dict[str, Example] = {}
    repairs: collections.Counter[str] = collections.Counter()
    problems: list[str] = []
    for place, record in containers.read_records(path):
        try:
            questions = [(flat, layouts.question_id(flat)) for flat in layouts.flatten(record)]
        except SquadError as error:
            raise SquadError(f"{path}, {place}: {error}.") from error
        for flat, stated_id in questions:
            number = len(examples) + len(problems) + 1
            try:
                example = _checked(layouts.parse(flat), f"question-{number}", repairs)
                if example.id in examples:
                    raise SquadError("this id was used before")
                examples[example.id] = example
            except SquadError as error:
                name = f"id {stated_id}" if stated_id else f"question {number}"
                where = name if len(questions) > 1 else f"{place}, {name}"
                problems.append(f"{path}, {where}: {error}.")
    if problems:
        more = len(problems) - _PROBLEMS_SHOWN
        raise SquadError("\n".join(problems[:_PROBLEMS_SHOWN] + [f"And {more} more."] * (more > 0)))
    if not examples:
        raise SquadError(f"{path} holds no questions.")
    if not quiet:
        _log_summary(path, list(examples.values()), repairs)
    return list(examples.values())


def _checked(raw: layouts.RawQuestion, spare_id: str, repairs: collections.Counter[str]) -> Example:
    if not raw.question.strip():
        raise SquadError("the question is empty")
    check_lengths(raw.question, raw.context)
    answers = None
    if raw.answers is not None:
        located = [offsets.locate(text, start, raw.context) for text, start in raw.answers]
        repairs.update(repair for _, repair in located if repair)
        answers = tuple(span for span, _ in located)
    if raw.id is None:
        repairs["missing ids"] += 1
    return Example(raw.id or spare_id, raw.question, raw.context, answers, raw.title)


def _log_summary(path: Path, examples: list[Example], repairs: collections.Counter[str]) -> None:
    unlabelled = sum(example.answers is None for example in examples)
    unanswerable = sum(example.answers == () for example in examples)
    _LOG.info(
        f"{path}: {len(examples):,} questions ({len(examples) - unanswerable - unlabelled:,} "
        f"answerable, {unanswerable:,} unanswerable, {unlabelled:,} unlabelled)"
    )
    for repair, count in repairs.most_common():
        _LOG.info(f"  repaired {repair}: {count:,}")
