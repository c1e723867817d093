"""A teacher's own tokenizer, with offsets: RoBERTa's byte pairs or BERT's WordPiece.

The `tokenizers` package gives no offsets from version 1.0, and pinning it would replace Colab's.
"""

import abc
import functools
import itertools
import json
import math
import unicodedata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex

FILES = ("vocab.json", "merges.txt", "vocab.txt", "tokenizer_config.json")

_CACHED_WORDS = 200_000

Piece = tuple[int, int, int]  # An id, and its start and end in the word.


class Pieces(NamedTuple):
    """A text's subwords. Offsets count code points, and leave out a leading space."""

    ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class Subwords(abc.ABC):
    """An input is `opening`, the question, `between`, the passage and `closing`."""

    words: regex.Pattern
    opening: list[int]
    between: list[int]
    closing: list[int]

    def __init__(self) -> None:
        self._cached_split = functools.lru_cache(_CACHED_WORDS)(self.split)

    @abc.abstractmethod
    def split(self, word: str) -> list[Piece]:
        """One word's pieces."""

    def __call__(self, text: str) -> Pieces:
        rows = [
            (piece, word.start() + start, word.start() + end)
            for word in self.words.finditer(text)
            for piece, start, end in self._cached_split(word[0])
        ]
        return Pieces(*np.array(rows, np.int32).reshape(-1, 3).T)


def _byte_letters() -> list[str]:
    """How the vocabulary spells each byte: as itself if it prints, else from U+0100 on."""
    spare = map(chr, itertools.count(256))
    characters = map(chr, range(256))
    return [c if c.isprintable() and c != " " else next(spare) for c in characters]


class BytePairs(Subwords):
    """Starts from a word's bytes, and keeps joining the pair that was learned first."""

    words = regex.compile(
        r"'(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
    )

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._ids = json.loads((folder / "vocab.json").read_bytes())
        merges = (folder / "merges.txt").read_text("utf-8").splitlines()
        self._ranks = {tuple(line.split()): rank for rank, line in enumerate(merges)}
        self._letters = _byte_letters()
        self.opening, self.closing = [self._ids["<s>"]], [self._ids["</s>"]]
        self.between = 2 * self.closing

    def split(self, word: str) -> list[Piece]:
        encoded = [character.encode("utf-8", "replace") for character in word]
        owners = [index for index, each in enumerate(encoded) for _ in each]
        parts = [self._letters[byte] for byte in b"".join(encoded)]
        while len(parts) > 1:
            pair = min(itertools.pairwise(parts), key=lambda p: self._ranks.get(p, math.inf))
            if pair not in self._ranks:
                break
            parts = _joined(parts, pair)
        bounds = itertools.pairwise([0, *itertools.accumulate(map(len, parts))])
        return [
            (self._ids[part], owners[first] + (word[owners[first]] == " "), owners[stop - 1] + 1)
            for part, (first, stop) in zip(parts, bounds, strict=True)
        ]


def _joined(parts: list[str], pair: tuple[str, str]) -> list[str]:
    joined: list[str] = []
    for part in parts:
        if joined and (joined[-1], part) == pair:
            joined[-1] += part
        else:
            joined.append(part)
    return joined


class WordPieces(Subwords):
    """Takes the longest known piece from the front of a word, again and again."""

    _ALONE = r"\p{P}!-/:-@\[-`{-~\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0002fa1f"
    words = regex.compile(rf"[{_ALONE}]|[^\s{_ALONE}]+")
    _LONGEST_WORD = 100

    def __init__(self, folder: Path) -> None:
        super().__init__()
        pieces = (folder / "vocab.txt").read_text("utf-8").split("\n")
        self._ids = {piece: index for index, piece in enumerate(pieces)}
        path = folder / "tokenizer_config.json"
        config = json.loads(path.read_bytes()) if path.exists() else {}
        self._folds = config.get("do_lower_case", True)
        self.opening, self.closing = [self._ids["[CLS]"]], [self._ids["[SEP]"]]
        self.between, self._unknown = self.closing, self._ids["[UNK]"]

    def _plain(self, character: str) -> str:
        if unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs") or character == "\ufffd":
            return ""
        if not self._folds:
            return character
        decomposed = unicodedata.normalize("NFD", character)
        return "".join(c for c in decomposed if unicodedata.category(c) != "Mn").lower()

    def split(self, word: str) -> list[Piece]:
        letters = [self._plain(character) for character in word]
        owners = [index for index, each in enumerate(letters) for _ in each]
        plain, first = "".join(letters), 0
        pieces: list[Piece] = []
        while first < len(plain):
            prefix = "##" if first else ""
            stops = range(len(plain), first, -1) if len(plain) <= self._LONGEST_WORD else ()
            stop = next((s for s in stops if prefix + plain[first:s] in self._ids), None)
            if stop is None:
                return [(self._unknown, owners[0], owners[-1] + 1)]
            piece = self._ids[prefix + plain[first:stop]]
            pieces.append((piece, owners[first], owners[stop - 1] + 1))
            first = stop
        return pieces
