"""Making a vocabulary from a text file of word vectors, or a BERT-style model's input table."""

import gzip
import re
from pathlib import Path

import numpy as np

from squad_tf import hub
from squad_tf.errors import SquadError
from squad_tf.text.vocabulary import Vocabulary

_MODEL_FILES = ("vocab.txt", "model.safetensors")
_FILE_SUFFIXES = (".txt", ".vec", ".gz", ".bin", ".zip")
_SPECIAL_PIECE = re.compile(r"\[\w+\]")


def load_vocabulary(source: str) -> Vocabulary:
    """`source` is a GloVe, word2vec or fastText text file, a model folder or a Hugging Face id."""
    path = Path(source)
    if path.is_file():
        return Vocabulary.from_vectors(*read_text_vectors(path), source=path.name)
    if not hub.is_model(source) or (path.suffix in _FILE_SUFFIXES and not path.is_dir()):
        raise SquadError(f"There is no vectors file at {source}.")
    folder = hub.model_folder(source, _MODEL_FILES)
    name = path.resolve().name if path.is_dir() else source
    return _from_model([folder / each for each in _MODEL_FILES], name)


def _from_model(paths: list[Path], source: str) -> Vocabulary:
    import safetensors

    pieces_path, weights_path = paths
    if not (pieces_path.is_file() and weights_path.is_file()):
        raise SquadError(f"{source} must hold {' and '.join(_MODEL_FILES)}.")
    pieces = pieces_path.read_text("utf-8").removesuffix("\n").split("\n")
    try:
        with safetensors.safe_open(weights_path, "numpy") as weights:
            names = weights.keys()
            (name,) = (key for key in names if key.endswith("word_embeddings.weight"))
            table = weights.get_tensor(name)
    except (ValueError, TypeError, safetensors.SafetensorError) as error:
        raise SquadError(f"Cannot read a word_embeddings table from {source}: {error}") from error
    rows = [row for row, piece in enumerate(pieces) if not _SPECIAL_PIECE.fullmatch(piece)]
    kept = [pieces[row] for row in rows]
    return Vocabulary.from_vectors(kept, table[rows], source, splits_words=True)


def _is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def read_text_vectors(path: Path) -> tuple[list[str], np.ndarray]:
    """Reads lines of `word 0.1 0.2 ...`, after an optional `count width` header."""
    words: list[str] = []
    vectors: list[np.ndarray] = []
    count, width = None, 0
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            for number, line in enumerate(file, start=1):
                # Not split(): a no-break space can be part of a word.
                fields = [part for part in line.rstrip("\n").replace("\t", " ").split(" ") if part]
                if not fields:
                    continue
                if not width and len(fields) == 2 and all(map(str.isdecimal, fields)):
                    count, width = map(int, fields)
                    continue
                width = width or sum(map(_is_number, fields[1:]))
                words.append(" ".join(fields[:-width]))
                vectors.append(_parse_vector(fields, width, f"{path}, line {number}"))
    except (UnicodeDecodeError, EOFError, gzip.BadGzipFile) as error:
        raise SquadError(f"{path} is not a UTF-8 text file of word vectors: {error}") from error
    if not words:
        raise SquadError(f"{path} holds no word vectors.")
    if count not in (None, len(words)):
        raise SquadError(f"{path} has {len(words)} vectors, and its header promises {count}.")
    return words, np.stack(vectors)


def _parse_vector(fields: list[str], width: int, place: str) -> np.ndarray:
    word, numbers = fields[:-width], fields[-width:]
    # A word may hold spaces ("to be"), but a decimal at its end means that the line is too long.
    too_long = len(word) > 1 and "." in word[-1] and _is_number(word[-1])
    try:
        vector = np.array(numbers, np.float32)
        if width and word and not too_long and np.isfinite(vector).all():
            return vector
    except ValueError:
        pass
    raise SquadError(f"{place}: expected a word and then {width or 'its'} finite numbers.")
