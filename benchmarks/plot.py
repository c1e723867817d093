"""Draws the table under "Accuracy and speed" in docs/results.md: python benchmarks/plot.py."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
TICKS = [10, 20, 50, 100, 200, 500, 1000]


def main() -> None:
    """Our readers are the rows whose F1 was measured here."""
    section = (DOCS / "results.md").read_text("utf-8").split("## Accuracy and speed")[1]
    lines = [line for line in section.split("\n## ")[0].splitlines() if line.startswith("|")]
    figure = Figure(figsize=(6.4, 3.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", xlabel="questions a second, on two cores", ylabel="F1")
    for line in lines[2:]:
        name, f1, source, speed = (cell.strip() for cell in line.strip("|").split("|"))
        place = float(speed), float(f1)
        axes.scatter(*place, color="#0072b2" if source == "measured" else "#777777")
        label = name.replace("`", "")
        axes.annotate(label, place, (0, 6), textcoords="offset points", ha="center", fontsize=9)
    axes.margins(0.14)
    axes.set_xticks(TICKS, map(str, TICKS))
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(DOCS / "accuracy_and_speed.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
