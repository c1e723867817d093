"""Trains each combination of width, batch size, dropout and optimizer, and prints a table.

Run it again to resume. Other flags, such as --model, are passed on to `squad-tf train`.
"""

import argparse
import itertools
import json
import math
import subprocess
import sys
from pathlib import Path

GRID = {
    "width": ["64", "96"],
    "batch_size": ["32", "64"],
    "dropout": ["0.0", "0.1"],
    "optimizer": ["adamw", "adadelta"],
}
SCORES = ("exact", "f1", "AvNA")


def main() -> None:
    """Each run is its own process, so that its compiled code is freed when it ends."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--out", type=Path, required=True, help="the folder for the runs")
    parser.add_argument("--examples", type=int, default=32_000, help="the budget of each run")
    for name, values in GRID.items():
        parser.add_argument(f"--{name}", nargs="+", default=values)
    given, passed_on = parser.parse_known_args()

    rows = [[*GRID, *SCORES, "minutes"], ["---"] * (len(GRID) + len(SCORES) + 1)]
    for values in itertools.product(*(getattr(given, name) for name in GRID)):
        point = dict(zip(GRID, values, strict=True))
        run = given.out / "-".join(values)
        steps = math.ceil(given.examples / int(point["batch_size"]))
        flags = [f"--{k}={v}" for k, v in {**point, "max_steps": steps, "out": run}.items()]
        command = [sys.executable, "-m", "squad_tf", "train", *passed_on, *flags]
        finished = subprocess.run(command, stdout=subprocess.PIPE)
        if finished.returncode:
            sys.exit(finished.returncode)
        scores = json.loads(finished.stdout)
        minutes = json.loads((run / "history.json").read_bytes())[-1]["seconds"] / 60
        rows.append([*values, *(f"{scores[name]:.2f}" for name in SCORES), f"{minutes:.1f}"])
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    (given.out / "table.md").write_text(table)
    print(table, end="")


if __name__ == "__main__":
    main()
