"""From a teacher's subwords to an answer in characters, and to our tokens."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from squad_tf.data.examples import Span
from squad_tf.data.labelling import Text
from squad_tf.distillation.subwords import Pieces


def _anchors(context: str, pieces: Pieces) -> np.ndarray:
    """The character where an answer would start and end in each piece, `[pieces, 2]`.

    A piece such as `).` or `%,` holds several of our tokens, and an answer ends with its first.
    """
    lasts = pieces.ends - 1
    ends_a_word = [context[last].isalnum() for last in lasts.tolist()]
    return np.stack([pieces.starts, np.where(ends_a_word, lasts, pieces.starts)], 1)


def token_margins(context: str, pieces: Pieces, margins: np.ndarray, text: Text) -> np.ndarray:
    """`[tokens, 2]`. A token gets the summed odds of its pieces, or -inf if it has none."""
    anchors = _anchors(context, pieces)
    tokens = np.searchsorted(text.ends, anchors, side="right")  # [pieces, 2]
    starts = np.pad(text.starts, (0, 1), constant_values=len(context) + 1)
    is_inside = starts[tokens] <= anchors
    is_inside &= (pieces.starts < pieces.ends)[:, None]  # A piece may be a bare space.
    summed = np.full((len(text.ends), 2), -np.inf, np.float32)
    np.logaddexp.at(summed, (tokens[is_inside], np.nonzero(is_inside)[1]), margins[is_inside])
    return summed


def token_states(pieces: Pieces, states: np.ndarray, text: Text) -> np.ndarray:
    """Each token gets the state of the piece that it starts in."""
    return np.pad(states, [(0, 1), (0, 0)])[np.searchsorted(pieces.ends, text.starts, side="right")]


def best_answer(context: str, pieces: Pieces, margins: np.ndarray, most: int) -> tuple[Span, ...]:
    """The best span of at most `most` pieces, or nothing if no answer is likelier."""
    if not len(margins):
        return ()
    ends = np.append(margins[:, 1], np.full(most - 1, -np.inf))
    spans = margins[:, :1] + sliding_window_view(ends, most)  # [first piece, length]
    first, extra = np.unravel_index(spans.argmax(), spans.shape)
    start, end = int(pieces.starts[first]), int(pieces.ends[first + extra])
    text = context[start:end]
    if spans[first, extra] <= 0 or not text.strip():
        return ()
    return (Span(text.strip(), end - len(text.lstrip())),)
