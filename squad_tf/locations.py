"""Finding the folder that holds a reader. This needs no TensorFlow, so a typo fails at once."""

from pathlib import Path

from squad_tf.errors import SquadError
from squad_tf.files import PathLike

SHIPPED = "shipped"  # Names the shipped reader where a path is needed.
RECORD = "reader.json"
IN_EXPORT = Path("assets.extra", "reader")

_PACKAGE = Path(__file__).resolve().parent


def export_versions(folder: Path) -> list[int]:
    """The numbered versions in an export folder, oldest first."""
    names = (path.name for path in folder.glob("*"))
    return sorted(int(name) for name in names if name.isascii() and name.isdigit())


def reader_folder(path: PathLike | None = None) -> Path:
    """Resolves a run, an export or one version of it; None means the shipped reader."""
    if path is None or (str(path) == SHIPPED and not Path(SHIPPED).exists()):
        # A wheel carries it inside the package; a checkout keeps it beside the package.
        candidates = [_PACKAGE / "shipped_reader", _PACKAGE.parent / "saved_models" / "shipped"]
    else:
        folder = Path(path)
        newest = [folder / str(version) for version in export_versions(folder)[-1:]]
        candidates = [folder, *(export / IN_EXPORT for export in (folder, *newest))]
    for candidate in candidates:
        if (candidate / RECORD).is_file():
            return candidate
    raise SquadError(
        f"There is no reader at {path or candidates[0]}. Give an export, or a run that has been "
        "scored on dev at least once."
    )
