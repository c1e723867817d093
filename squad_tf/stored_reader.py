"""A reader as it is stored: config, vocabulary, weights and threshold. Data only, never code."""

import dataclasses
import hashlib
from pathlib import Path
from typing import Any

import numpy as np

from squad_tf import files
from squad_tf.errors import SquadError
from squad_tf.locations import RECORD, reader_folder
from squad_tf.text import vocabulary as vocabularies
from squad_tf.text.settings import TextSettings
from squad_tf.text.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class StoredReader:
    """`card` says what the reader was trained on and what it scored.

    `sharpness` calibrates probabilities: it scales log odds about the threshold.
    """

    network: dict[str, Any]
    vocabulary: Vocabulary
    settings: TextSettings
    weights: list[np.ndarray]
    threshold: float = 0.0
    card: dict[str, Any] = dataclasses.field(default_factory=dict)
    sharpness: float = 1.0

    @property
    def fingerprint(self) -> str:
        """Identifies the weights."""
        return hashlib.sha256(b"".join(array.tobytes() for array in self.weights)).hexdigest()[:16]

    def write(self, folder: Path) -> None:
        """Replaces the folder's reader in one step: the record, written last, names the weights."""
        name = f"weights-{self.fingerprint}.npz"
        if not (folder / RECORD).exists() or not (folder / vocabularies.FILE_NAME).exists():
            self.vocabulary.save(folder)
        files.write_arrays(folder / name, {str(i): array for i, array in enumerate(self.weights)})
        record = {
            "network": self.network,
            "settings": dataclasses.asdict(self.settings),
            "vocabulary": self.vocabulary.fingerprint,
            "weights": name,
            "threshold": self.threshold,
            "sharpness": self.sharpness,
            "card": self.card,
        }
        files.write_record(folder / RECORD, record)
        for older in folder.glob("weights-*.npz"):
            if older.name != name:
                older.unlink()

    @classmethod
    def read(cls, path: files.PathLike | None = None) -> "StoredReader":
        """Reads a run or an export; None means the shipped reader."""
        folder = reader_folder(path)
        record = files.read_record(folder / RECORD)
        try:
            return cls(
                record["network"],
                Vocabulary.load(folder, record["vocabulary"]),
                TextSettings(**record["settings"]),
                list(files.read_arrays(folder / Path(record["weights"]).name).values()),
                float(record["threshold"]),
                record["card"],
                float(record["sharpness"]),
            )
        except (KeyError, TypeError) as error:
            raise SquadError(f"The reader in {folder} is damaged: {error!r}") from error
