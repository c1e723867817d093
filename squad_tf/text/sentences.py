"""Which sentence each token is in, from word rows alone."""

from typing import Any

from keras import ops

from squad_tf.text import word_rows


def sentence_numbers(rows: Any) -> Any:
    """Word rows `[B, T, ROW_WIDTH]` to the count of full stops before each token, `[B, T]`."""
    stops = rows[:, :, word_rows.shape_column("full_stop")]
    # The point in "J. Smith", "Dr. No" or "3.5" ends no sentence.
    after_initial = ops.pad(rows[:, :-1, word_rows.shape_column("initial")], [(0, 0), (1, 0)])
    before_digit = ops.pad(rows[:, 1:, word_rows.shape_column("has_digit")], [(0, 0), (0, 1)])
    stops *= (1 - after_initial) * (1 - before_digit)
    return ops.cumsum(stops, axis=1) - stops


def same_sentence(rows: Any) -> Any:
    """`[B, T, T]`: 1 where two tokens have no full stop between them."""
    numbers = sentence_numbers(rows)
    return ops.cast(ops.equal(numbers[:, :, None], numbers[:, None, :]), "float32")
