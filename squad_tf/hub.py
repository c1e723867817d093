"""Finding a Hugging Face model, in a folder or on the hub."""

import re
from collections.abc import Sequence
from pathlib import Path

from squad_tf.errors import SquadError

_HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


def is_model(source: str) -> bool:
    """Whether `source` is a folder, or has the form of a hub id."""
    return Path(source).is_dir() or bool(_HUB_ID.fullmatch(source))


def model_folder(source: str, names: Sequence[str]) -> Path:
    """A folder with those of the named files that the model has. Nothing else is downloaded."""
    if Path(source).is_dir():
        return Path(source)
    if not is_model(source):
        raise SquadError(f"{source} is neither a folder nor a Hugging Face id like owner/model.")
    import huggingface_hub

    try:
        return Path(huggingface_hub.snapshot_download(source, allow_patterns=list(names)))
    except Exception as error:  # The hub client's errors share no narrower base class.
        raise SquadError(f"{source} is not here, and downloading it failed: {error}") from error
