"""Opening JSON, JSON Lines, Parquet, CSV and TSV files as records, each with its place."""

import csv
import gzip
import io
import json
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from squad_tf.errors import SquadError

_LOG = logging.getLogger(__name__)

_LINES_ABOVE_HEADER = 20
_TABLE_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (".json", ".jsonl", ".ndjson", ".parquet", *_TABLE_SUFFIXES)


def read_text(path: Path) -> str:
    """A UTF-8 file, gzipped if its name says so, with its line ends as they are."""
    try:
        content = path.read_bytes()
        text = (gzip.decompress(content) if path.suffix.lower() == ".gz" else content).decode(
            "utf-8-sig"
        )
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SquadError(
            f'{path}, line {line}: not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8").'
        ) from error
    except (OSError, EOFError, zlib.error) as error:
        raise SquadError(
            f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}."
        ) from error
    if "\0" in text:
        raise SquadError(f"{path} holds NUL bytes, so it is not UTF-8 text. Save it as UTF-8.")
    return text


def format_suffix(path: Path) -> str:
    """The suffix that names a file's format, looking past `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields each top-level record and where it is, such as "line 3"."""
    suffix = format_suffix(path)
    if not path.exists():
        raise SquadError(f"There is no file at {path}.")
    if suffix not in _SUFFIXES:
        raise SquadError(f"{path}: the name must end in {', '.join(_SUFFIXES)} (then .gz, if any).")
    if suffix == ".parquet":
        return _parquet_rows(path)
    return (
        table_rows(path, "questions?|question.text|query")
        if suffix in _TABLE_SUFFIXES
        else json_values(path)
    )


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise SquadError(f"the key {key!r} occurs twice in one object")
            seen.add(key)
    return record


def json_values(path: Path) -> Iterator[tuple[str, Any]]:
    """Reads JSON values one after another, since JSON Lines is often saved as `.json`."""
    text = read_text(path)
    decoder = json.JSONDecoder(object_pairs_hook=_refuse_repeated_keys)
    position, counted, line = 0, 0, 1
    while (position := json.decoder.WHITESPACE.match(text, position).end()) < len(text):  # type: ignore[attr-defined]
        line += text.count("\n", counted, position)
        counted = position
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            start = "" if error.lineno == line else f", in the record from line {line}"
            raise SquadError(
                f"{path}, line {error.lineno}, column {error.colno}{start}: not valid JSON "
                f"({error.msg.removesuffix(' at')})."
            ) from error
        except (ValueError, RecursionError) as error:
            raise SquadError(f"{path}, line {line}: {error}.") from error
        if isinstance(value, list):
            yield from ((f"record {number}", item) for number, item in enumerate(value, start=1))
        else:
            yield f"line {line}", value


def _parquet_rows(path: Path) -> Iterator[tuple[str, Any]]:
    import pyarrow.parquet  # Slow to import, and needed only here.

    try:
        rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    except (pyarrow.ArrowException, OSError) as error:
        raise SquadError(f"{path} is not a readable Parquet file: {error}") from error
    return ((f"row {number}", row) for number, row in enumerate(rows, start=1))


class TableRow(dict[str, str]):
    """A spreadsheet row. Unlike in JSON, an empty cell is how it says "none"."""


def _header_line(lines: list[str], column: str) -> int:
    """The index of the line that names `column`, since a title or notes may stand above it."""
    for index, line in enumerate(lines[:_LINES_ABOVE_HEADER]):
        cells = [name for cell in re.split("[,;\t]", line) if (name := cell.strip(' "\r\n'))]
        if len(cells) > 1 and any(re.fullmatch(column, cell.lower()) for cell in cells):
            return index
    return next((index for index, line in enumerate(lines) if line.strip()), 0)


def table_rows(path: Path, column: str) -> Iterator[tuple[str, TableRow]]:
    """Reads the rows under the header that has a name matching the pattern `column`.

    Cells are split by whichever of comma, semicolon and tab the header uses.
    """
    text = read_text(path)
    lines = io.StringIO(text, newline="").readlines() or [""]
    skipped = _header_line(lines, column)
    if any(line.strip() for line in lines[:skipped]):
        _LOG.info(f"{path}: the header is on line {skipped + 1}; the lines above it are not read.")
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    delimiter = max(",;\t", key=lines[skipped].count)
    is_spaced = f"{delimiter} " in lines[skipped]
    reader = csv.reader(
        lines[skipped:], delimiter=delimiter, skipinitialspace=is_spaced, strict=True
    )
    header: list[str] = []
    line = skipped + 1
    try:
        for cells in reader:
            place, line = f"line {line}", skipped + reader.line_num + 1
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = [cell.strip() for cell in cells]
                named = [name for name in header if name]
                if len(set(named)) < len(named):
                    raise SquadError(f"{path}, {place}: a column name occurs twice in {named}.")
                continue
            needed = max(index for index, name in enumerate(header) if name) + 1
            if len(cells) < needed or any(cell.strip() for cell in cells[needed:]):
                raise SquadError(
                    f"{path}, {place}: {len(cells)} cells under {needed} column names. A cell that "
                    f"holds {delimiter!r} or a line break needs quotes around it."
                )
            yield place, TableRow(zip(header[:needed], cells, strict=False))
    except csv.Error as error:
        raise SquadError(f"{path}, line {line}: a quote is out of place ({error}).") from error
