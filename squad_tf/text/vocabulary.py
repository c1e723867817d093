"""Everything a reader knows about words before it is trained. It comes from vectors, not data."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from squad_tf import files
from squad_tf.errors import SquadError
from squad_tf.text import characters

FILE_NAME = "vocabulary.npz"
CONTINUATION = "##"  # Starts a WordPiece that goes on from the piece before it.

_STEMMED_WORDS = 200_000  # Vector files list common words first.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Words or WordPieces with 8-bit vectors. `pieces[i]` has id `i + 1`; id 0 is no piece."""

    source: str
    pieces: list[str]
    stems: dict[str, str]
    splits_words: bool
    quantised: np.ndarray  # [pieces, width] int8
    scales: np.ndarray  # [pieces]
    kinds: np.ndarray
    folds: np.ndarray

    @classmethod
    def from_vectors(
        cls, words: Sequence[str], vectors: np.ndarray, source: str, splits_words: bool = False
    ) -> "Vocabulary":
        """Keeps the first of the words that fold alike, then centres and quantises the vectors."""
        from nltk.stem.snowball import EnglishStemmer  # Slow to import, and needed only here.

        rows: dict[str, int] = {}
        for row, word in enumerate(words):
            rows.setdefault(characters.fold(word), row)
        pieces = list(rows)
        centred = vectors[list(rows.values())].astype(np.float32)
        # Centring spreads the cosines out. Float64 makes the mean the same on every machine.
        centred -= centred.mean(axis=0, dtype=np.float64).astype(np.float32)
        scales = np.maximum(np.abs(centred).max(axis=1), 1e-12) / np.float32(127)
        quantised = np.rint(centred / scales[:, None]).astype(np.int8)
        stem = EnglishStemmer().stem
        stems = {word: stem(word) for word in pieces[:_STEMMED_WORDS] if word.isalpha()}
        tables = characters.character_tables()
        return cls(source, pieces, stems, splits_words, quantised, scales, *tables)

    @functools.cached_property
    def fingerprint(self) -> str:
        """Equal for two vocabularies when they give every piece the same id and vector."""
        digest = hashlib.sha256(json.dumps([self.pieces, self.splits_words]).encode())
        digest.update(self.quantised.data)
        digest.update(self.scales.data)
        return digest.hexdigest()[:16]

    @functools.cached_property
    def table(self) -> np.ndarray:
        """The vectors by id, `[pieces + 1, width]` in float16."""
        table = np.zeros((len(self.pieces) + 1, self.quantised.shape[1]), np.float16)
        # Only directions matter, so the scale is chosen to suit float16.
        table[1:] = self.quantised * (self.scales / self.scales.max() / 127)[:, None]
        return table

    def require_same(self, other: "Vocabulary", name: str, other_name: str) -> None:
        """Refuses to go on when ids from one vocabulary would be read with another."""
        if self.fingerprint != other.fingerprint:
            raise SquadError(
                f"The vocabularies differ: {name} has {self.source} ({self.fingerprint}) and "
                f"{other_name} has {other.source} ({other.fingerprint}). Use the same vectors for "
                "both; `squad-tf prepare --like READER` takes them from a reader."
            )

    def save(self, folder: Path) -> None:
        """Writes `vocabulary.npz` into a folder."""
        arrays = {name: getattr(self, name) for name in ("quantised", "scales", "kinds", "folds")}
        words = {
            name: getattr(self, name) for name in ("source", "pieces", "stems", "splits_words")
        }
        arrays["words"] = np.frombuffer(json.dumps(words).encode(), np.uint8)
        files.write_arrays(folder / FILE_NAME, arrays)

    @classmethod
    def load(cls, folder: Path, fingerprint: str) -> "Vocabulary":
        """Reads a folder's vocabulary, which must be the one that the folder's record names."""
        arrays = files.read_arrays(folder / FILE_NAME)
        vocabulary = cls(**json.loads(arrays.pop("words").tobytes()), **arrays)
        if vocabulary.fingerprint != fingerprint:
            raise SquadError(f"{folder / FILE_NAME} is not the vocabulary that was saved there.")
        return vocabulary
