"""Fetching the official SQuAD 2.0 files."""

import hashlib
import http.client
import logging
import urllib.request
from collections.abc import Mapping
from pathlib import Path

from squad_tf import files
from squad_tf.errors import SquadError

_LOG = logging.getLogger(__name__)

OFFICIAL_URL = "https://rajpurkar.github.io/SQuAD-explorer/dataset"
OFFICIAL_SHA256 = {
    "train-v2.0.json": "68dcfbb971bd3e96d5b46c7177b16c1a4e7d4bdef19fb204502738552dede002",
    "dev-v2.0.json": "80a5225e94905956a6446d296ca1093975c4d3b3260f1d6c8f68bc2ab77182d8",
}


def download(
    folder: files.PathLike, url: str = OFFICIAL_URL, checksums: Mapping[str, str] = OFFICIAL_SHA256
) -> list[Path]:
    """Fetches each file that is not there yet. A file appears only once its checksum is right."""
    for name, expected in checksums.items():
        path, source = Path(folder, name), f"{url.rstrip('/')}/{name}"
        if path.exists():
            if files.checksum(path) != expected:
                raise SquadError(f"{path} exists and is not the official file. Move it away first.")
            continue
        _LOG.info(f"Downloading {source}")
        try:
            with urllib.request.urlopen(source, timeout=60) as response:
                content = response.read()
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise SquadError(f"Cannot download {source}: {error}") from error
        if hashlib.sha256(content).hexdigest() != expected:
            raise SquadError(f"{source} does not have the official checksum, so it was not saved.")
        with files.atomic_file(path) as file:
            file.write(content)
    return [Path(folder, name) for name in checksums]
