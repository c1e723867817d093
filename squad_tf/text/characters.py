"""Tables that tell the tokenizer what each code point is.

They are stored with each vocabulary, so a reader cuts text the same way whatever Unicode version
a later Python has.
"""

import enum
import functools
import unicodedata

import numpy as np

TABLE_SIZE = 0x20000  # Higher code points are rare ideographs, and count as symbols.
MAX_FOLDED_LENGTH = 3  # The ligature "ffi".

_TYPOGRAPHIC_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_ZERO_WIDTH_SPACES = "\u200b\ufeff"


class Kind(enum.IntEnum):
    """A code point's part in tokenising. Kinds from `LETTER` up join into words."""

    SPACE = 0
    MARK = 1  # Belongs to the character before it.
    SYMBOL = 2  # A token by itself.
    LETTER = 3
    CAPITAL = 4
    DIGIT = 5


def _kind(character: str) -> Kind:
    category = unicodedata.category(character)
    if category[0] == "Z" or category == "Cc" or character in _ZERO_WIDTH_SPACES:
        return Kind.SPACE
    if category[0] == "M" or category == "Cf":
        return Kind.MARK
    if category[0] == "N":
        return Kind.DIGIT
    if category[0] != "L" or unicodedata.name(character, "").startswith("CJK"):
        return Kind.SYMBOL
    return Kind.CAPITAL if category in ("Lu", "Lt") else Kind.LETTER


@functools.cache
def _fold_character(character: str) -> str:
    parts = unicodedata.normalize("NFKD", character).lower().translate(_TYPOGRAPHIC_QUOTES)
    kept = "".join(part for part in parts if _kind(part) > Kind.MARK)
    return kept[:MAX_FOLDED_LENGTH] or character


def fold(word: str) -> str:
    """A word without case, accents or ligatures, spelled as the tokenizer looks it up."""
    if word.isascii():
        return word.lower()
    return "".join(_fold_character(part) for part in word if _kind(part) != Kind.MARK)


@functools.cache
def character_tables() -> tuple[np.ndarray, np.ndarray]:
    """Each code point's `Kind`, and the code points it folds to, padded with zeros."""
    characters = [chr(code) for code in range(TABLE_SIZE)]
    kinds = np.array([_kind(character) for character in characters], np.uint8)
    folded = np.array(list(map(_fold_character, characters)), f"<U{MAX_FOLDED_LENGTH}")
    return kinds, folded.view("<i4").reshape(TABLE_SIZE, MAX_FOLDED_LENGTH)
