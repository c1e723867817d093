"""Writing files so that a crash never leaves half of one, and reading versioned ones back."""

import contextlib
import hashlib
import json
import os
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import filelock

from squad_tf.errors import SquadError

PathLike = str | os.PathLike[str]

FORMAT_VERSION = 1
PARTIAL_SUFFIX = ".partial"


@contextlib.contextmanager
def atomic_file(path: PathLike) -> Iterator[IO[bytes]]:
    """Yields a binary file that replaces `path` only once it is whole and on disk."""
    if Path(path).is_char_device() or Path(path).is_fifo():  # Such as /dev/stdout.
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        with open(partial, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise SquadError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Writes UTF-8 atomically."""
    with atomic_file(path) as file:
        # A lone surrogate becomes \udXXX, which is also how JSON spells it.
        file.write(text.encode("utf-8", "backslashreplace"))


def write_json(path: PathLike, value: Any, indent: int | None = 1) -> None:
    """Writes strict JSON atomically."""
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def write_record(path: PathLike, record: Mapping[str, Any]) -> None:
    """Writes the JSON file that describes a stored folder, stamped with the format version."""
    write_json(path, {"format_version": FORMAT_VERSION, **record})


def read_record(path: Path) -> dict[str, Any]:
    """Reads what `write_record` wrote, refusing formats from later releases."""
    try:
        record: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise SquadError(f"{path} is damaged or is not a squad-tf file: {error}") from error
    if is_newer:
        raise SquadError(
            f"{path} has format version {record['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade squad-tf."
        )
    return record


def write_arrays(path: PathLike, arrays: Mapping[str, Any], compress: bool = False) -> None:
    """Writes named arrays as one .npz file, atomically."""
    import numpy as np  # Here, so that commands without arrays start quickly.

    with atomic_file(path) as file:
        (np.savez_compressed if compress else np.savez)(file, **arrays)


def read_arrays(path: Path) -> dict[str, Any]:
    """Reads an .npz file. Pickles are refused, so no stored code can run."""
    import numpy as np

    try:
        with open(path, "rb") as file:
            return dict(np.load(file, allow_pickle=False))
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise SquadError(f"{path} is missing or damaged: {error}") from error


def checksum(path: PathLike) -> str:
    """The SHA-256 of a file's bytes."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextlib.contextmanager
def owned_folder(folder: Path, marker: str) -> Iterator[None]:
    """Locks an output folder that is new, empty, or ours already because it holds `marker`."""
    lock_path = folder / f".{marker}.lock"
    is_ours = (folder / marker).exists() or lock_path.exists()
    # Hidden files do not count: Jupyter and macOS leave them in folders that look empty.
    if not is_ours and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise SquadError(f"{folder} exists and has no {marker}. Choose a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(lock_path).acquire(blocking=False)
    except filelock.Timeout:
        raise SquadError(f"Another process is writing to {folder}.") from None
    with lock:
        for leftover in folder.glob(f".*{PARTIAL_SUFFIX}"):
            leftover.unlink()
        yield
