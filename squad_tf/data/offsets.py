"""Finding a gold answer in its passage when the stated offset is missing or off."""

import bisect
import math
import re
import unicodedata
from collections.abc import Callable
from typing import Any

from squad_tf.data.examples import Span
from squad_tf.errors import SquadError

_FEW_CHARACTERS = 5

# Ways in which other programs count the text before an answer.
_COUNTS: dict[str, Callable[[str], int]] = {
    "offsets that counted CRLF as one character": lambda text: len(text) - text.count("\r\n"),
    "offsets that counted each line end as CRLF": lambda text: len(text) + text.count("\n"),
    "offsets in UTF-16 units": lambda text: len(text.encode("utf-16-le", "replace")) // 2,
    "offsets in UTF-8 bytes": lambda text: len(text.encode("utf-8", "replace")),
    "offsets that skipped leading space": lambda text: len(text.lstrip()),
    "offsets that counted composed accents": lambda text: len(unicodedata.normalize("NFC", text)),
}


def locate(text: str, claimed: Any, context: str) -> tuple[Span, str | None]:
    """The answer's span, and the name of the repair that it needed, if any."""
    start = _as_offset(claimed)
    trimmed = text.strip()
    if start is not None and context.startswith(text, start):
        span = Span(trimmed, start + text.index(trimmed))
        return span, None if trimmed == text else "answers with space around them"
    found = _occurrences(trimmed, context)
    if not found:
        raise SquadError(f"the answer {text!r:.80} is not in its context")
    span, repair = _choose(found, start, context)
    if span.text != trimmed:
        repair = "answers whose case, accents or spacing differ from the context"
    return span, repair


def _as_offset(claimed: Any) -> int | None:
    """None for the ways in which files say "unknown": nothing, NaN or a negative number."""
    try:
        number = float("nan" if claimed is None else str(claimed).strip() or "nan")
        if math.isnan(number) or number.is_integer():
            return int(number) if number >= 0 else None
    except ValueError:
        pass
    raise SquadError(f"answer_start must be a whole number, not {claimed!r:.40}")


def _occurrences(text: str, context: str) -> list[Span]:
    """Every place of the text as typed or, failing that, as it would look the same."""
    spellings = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")}
    loose = "|".join(r"\s+".join(map(re.escape, each.split())) for each in sorted(spellings))
    for pattern in (re.escape(text), loose, f"(?i:{loose})"):
        if matches := list(re.finditer(f"(?=({pattern}))", context)):
            return [Span(match[1], match.start()) for match in matches]
    return []


def _is_whole_words(span: Span, context: str) -> bool:
    before, after = context[max(span.start - 1, 0) : span.start], context[span.end : span.end + 1]
    cut_in_front = before.isalnum() and span.text[0].isalnum()
    return not cut_in_front and not (after.isalnum() and span.text[-1].isalnum())


def _choose(found: list[Span], start: int | None, context: str) -> tuple[Span, str]:
    whole = [span for span in found if _is_whole_words(span, context)] or found
    if start is None:
        candidates = dict.fromkeys(whole, "missing offsets")
    else:
        candidates = {
            span: repair
            for repair, count in _COUNTS.items()
            for span in _counted_as(whole, start, count, context)
        }
        near = [span for span in whole if abs(span.start - start) <= _FEW_CHARACTERS]
        candidates = (
            candidates
            or dict.fromkeys(near, "offsets off by a few characters")
            or dict.fromkeys(whole, "offsets far from the answer's only place")
        )
    if len(candidates) > 1:
        places = ", ".join(str(span.start) for span in list(candidates)[:5])
        raise SquadError(
            f"the answer {found[0].text!r:.80} is ambiguous: it occurs at {places}, and "
            + ("there is no answer_start" if start is None else f"answer_start is {start}")
        )
    return next(iter(candidates.items()))


def _counted_as(
    spans: list[Span], start: int, count: Callable[[str], int], context: str
) -> list[Span]:
    """The span, if any, that begins at `start` by this way of counting."""
    index = bisect.bisect_left(spans, start, key=lambda span: count(context[: span.start]))
    return [span for span in spans[index : index + 1] if count(context[: span.start]) == start]
