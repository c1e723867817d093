"""The row of integers that describes one word to a network.

A text is `[tokens, ROW_WIDTH]`. Position 0 is a slot that belongs to no word: in a passage it
stands for "no answer". The slot and any padding are rows of zeros.
"""

MAX_PIECES = 6
MAX_CHARACTERS = 16
CHARACTER_IDS = 256

PIECES = slice(0, MAX_PIECES)  # Rows of the vector table; 0 is none.
CHARACTERS = slice(PIECES.stop, PIECES.stop + MAX_CHARACTERS)
FORM = CHARACTERS.stop  # Hash of the word without case or accents; never 0.
STEM = FORM + 1  # Hash of its stem; never 0.

SHAPE_NAMES = ("capitalised", "upper_case", "has_digit", "symbol", "year", "full_stop", "initial")
SHAPES = slice(STEM + 1, STEM + 1 + len(SHAPE_NAMES))  # Each 0 or 1.

ROW_WIDTH = SHAPES.stop


def shape_column(name: str) -> int:
    """The column that holds one of `SHAPE_NAMES`."""
    return SHAPES.start + SHAPE_NAMES.index(name)
