"""Prediction files: the official JSON of id to answer, and CS224N's `Id,Predicted` CSV."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from squad_tf import files
from squad_tf.data import containers
from squad_tf.errors import SquadError

_COLUMNS = ("Id", "Predicted")
# A spreadsheet would run such a cell as a formula. An apostrophe in front keeps it text, and
# changes no score, since scoring drops punctuation. Reading takes the apostrophe off again.
_FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")


def check_name(path: Path) -> None:
    """Refuses a name that says neither format."""
    if path.suffix.lower() not in (".json", ".csv"):
        raise SquadError(f"{path}: the name of a predictions file must end in .json or .csv.")


def write_predictions(path: files.PathLike, predictions: Mapping[str, str]) -> None:
    """Writes the format that the name says. CSV rows are sorted by id, as CS224N's are."""
    path = Path(path)
    check_name(path)
    if path.suffix.lower() == ".json":
        files.write_json(path, predictions, indent=0)
        return
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(_COLUMNS)
    for row in sorted(predictions.items()):
        writer.writerow(f"'{cell}" if _FORMULA.match(cell) else cell for cell in row)
    files.write_text(path, table.getvalue())


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def read_predictions(path: Path) -> dict[str, str]:
    """Reads either format."""
    if containers.format_suffix(path) in (".csv", ".tsv"):
        return _read_table(path)
    values = [value for _, value in containers.json_values(path)]
    if len(values) != 1 or not isinstance(values[0], dict):
        raise SquadError(f"{path} must hold one JSON object, from question id to answer text.")
    for key, answer in values[0].items():
        if not isinstance(answer, str):
            raise SquadError(f'{path}, id {key}: expected text ("" for none), not {answer!r:.60}.')
    return values[0]


def _read_table(path: Path) -> dict[str, str]:
    predictions = {}
    for place, row in containers.table_rows(path, "predicted"):
        cells = {name.capitalize(): _unguarded(cell) for name, cell in row.items()}
        if not all(name in cells for name in _COLUMNS):
            raise SquadError(f"{path} needs the columns Id and Predicted, and has {list(row)}.")
        if (key := cells["Id"].strip()) in predictions:
            raise SquadError(f"{path}, {place}: the id {key} was used before.")
        predictions[key] = cells["Predicted"]
    return predictions
