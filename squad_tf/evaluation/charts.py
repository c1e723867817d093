"""The report's pictures, as data URIs that keep the page in one file."""

import base64
import io
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from squad_tf.data.examples import Example
from squad_tf.evaluation.comparison import Entry, Reliability
from squad_tf.evaluation.thresholds import threshold_curve

# The page's legend uses these too, so that no user's text passes through Matplotlib's markup.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#777777")


def colour(index: int) -> str:
    """The colour of the reader at this position."""
    return COLOURS[index % len(COLOURS)]


def _axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _data_uri(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(picture.getvalue()).decode()


def threshold_chart(examples: Sequence[Example], entries: Sequence[Entry]) -> str:
    """F1 at every threshold, with a dashed line at each reader's own."""
    figure, axes = _axes("log odds needed to answer", "F1")
    for index, entry in enumerate(entries):
        axes.plot(*threshold_curve(examples, entry.guesses), color=colour(index))
        axes.axvline(entry.threshold, color=colour(index), linestyle="--", linewidth=1)
    return _data_uri(figure)


def reliability_chart(curves: Sequence[Reliability]) -> str:
    """Claimed against observed rates of no answer."""
    figure, axes = _axes("no-answer probability", "share that is unanswerable")
    axes.plot([0, 1], [0, 1], color="#999999", linestyle=":")
    for index, curve in enumerate(curves):
        axes.plot(curve.claimed, curve.observed, marker="o", color=colour(index))
    return _data_uri(figure)
