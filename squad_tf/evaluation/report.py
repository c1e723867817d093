"""One self-contained HTML page that compares readers."""

import itertools
import random
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import jinja2
import numpy as np

from squad_tf import files
from squad_tf.data.examples import Example, Span, labelled
from squad_tf.evaluation import charts, comparison
from squad_tf.evaluation.comparison import Entry
from squad_tf.evaluation.thresholds import Guess

_CASES_A_GROUP = 40
_CHARACTERS_AROUND = 600  # Of a long passage, only the text near a marked span is shown.


class Guesser(Protocol):
    """The part of a `Reader` that the report uses."""

    threshold: float
    sharpness: float

    def guesses(self, examples: Sequence[Example], progress: bool = False) -> list[Guess]: ...


def _pieces(context: str, gold: Sequence[Span], said: Sequence[Span]) -> list[tuple[str, str]]:
    """Cuts a passage wherever a span starts or ends, and gives each piece its CSS classes."""
    cuts = sorted(
        {0, len(context), *(n for span in (*gold, *said) for n in (span.start, span.end))}
    )
    pieces = []
    for start, end in itertools.pairwise(cuts):
        classes = [
            name
            for name, spans in (("gold", gold), ("said", said))
            if any(span.start <= start < span.end for span in spans)
        ]
        text = context[start:end]
        if not classes and len(text) > 2 * _CHARACTERS_AROUND:
            text = f"{text[:_CHARACTERS_AROUND]} […] {text[-_CHARACTERS_AROUND:]}"
        pieces.append((text, " ".join(classes)))
    return pieces


def _cases(
    examples: Sequence[Example], entries: Sequence[Entry], f1: np.ndarray, chosen: np.ndarray
) -> dict[str, Any]:
    """A fixed random sample of the chosen questions, ready to show."""
    positions = np.flatnonzero(chosen).tolist()
    cases = []
    for position in sorted(random.Random(0).sample(positions, min(len(positions), _CASES_A_GROUP))):
        example = examples[position]
        said = [
            Span(entry.guesses[position].answer(entry.threshold), entry.guesses[position].start)
            for entry in entries
        ]
        pieces = _pieces(example.context, (example.answers or ())[:1], said)
        cases.append({"example": example, "said": said, "f1": f1[:, position], "pieces": pieces})
    return {"count": len(positions), "cases": cases}


def render(source: str, examples: Sequence[Example], entries: Sequence[Entry]) -> str:
    """The page for readers' guesses on labelled examples."""
    grades = np.array([entry.grades(examples) for entry in entries])  # [readers, questions, 3]
    f1 = grades[:, :, 1]
    abstained = np.array([[not answer for answer in entry.answers()] for entry in entries])
    answerable = np.array([bool(example.answers) for example in examples])
    differ = comparison.disagreements(entries)
    groups = {
        "The readers disagree": differ.any(axis=(0, 1)),
        "Answered an unanswerable question": (~abstained & ~answerable).any(axis=0),
        "Gave no answer where there is one": (abstained & answerable).any(axis=0),
        "Chose a wrong or partly right span": (~abstained & answerable & (f1 < 100)).any(axis=0),
    }
    curves = [comparison.reliability(examples, entry) for entry in entries]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    return templates.get_template("report.html").render(
        source=source,
        examples=examples,
        entries=entries,
        colour=charts.colour,
        resamples=comparison.RESAMPLES,
        means=grades.mean(axis=1),
        intervals=[comparison.bootstrap_interval(examples, own) for own in grades],
        slices={
            way: {label: (len(rows), f1[:, rows].mean(axis=1)) for label, rows in parts.items()}
            for way, parts in comparison.slices(examples).items()
        },
        threshold_chart=charts.threshold_chart(examples, entries),
        reliability_chart=charts.reliability_chart(curves),
        curves=curves,
        disagreement=100 * differ.mean(axis=2),
        perfect_choice=grades.max(axis=0).mean(axis=0),
        groups={t: _cases(examples, entries, f1, rows) for t, rows in groups.items() if rows.any()},
    )


def write_report(
    path: files.PathLike, examples: Sequence[Example], readers: Mapping[str, Guesser], title: str
) -> None:
    """Runs named readers on the labelled examples, and writes the page."""
    examples = labelled(examples, title)
    entries = [
        Entry(name, reader.guesses(examples, progress=True), reader.threshold, reader.sharpness)
        for name, reader in readers.items()
    ]
    files.write_text(path, render(title, examples, entries))
