"""Trains and scores each run behind docs/results.md. Run it again to resume.

python pipelines/results.py --data data --work runs/results [--only NAME ...] [--out FOLDER]

After each run it updates results.json and learning_curves.svg in --out, which defaults to --work.
At the end it prints the table. Other flags are passed on to `squad-tf train` and `combine`.
"""

import argparse
import json
import statistics
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from squad_tf import files
from squad_tf.evaluation.charts import colour
from squad_tf.models.catalogue import ARCHITECTURES, COMBINERS

FLAGS = Path(__file__).parent / "flags"
SCORES = ("exact", "f1", "AvNA", "plain_exact", "plain_f1", "plain_AvNA")
LAST_LOSSES = 2  # Each is the mean of 50 steps.

Records = Mapping[str, Mapping[str, Any]]


class Run(NamedTuple):
    """A flag file, flags that override it, and the runs that it combines or starts from."""

    flags: str
    changes: str = ""
    members: tuple[str, ...] = ()
    init: str = ""


PAIR = "bidaf_one_pass", "coattention_one_pass"
ONE_PASS = *PAIR, "bidaf_char_one_pass", "dcn_one_pass", "qanet_one_pass"
PUBLISHED_PAIR = "bidaf_published", "coattention_published"
SHORTENED = "--max_steps=4000 --excerpts=0.88"  # An eighth of the reports' examples.
FURTHER = "--max_steps=500 --excerpts=0.88 --eval_steps=500"
GENTLE = "--max_steps=1064 --learning_rate=0.001 --eval_steps=1064"
BRIEF = "--max_steps=1000 --excerpts=0.88 --eval_steps=1000 --noxla"
RUNS = {
    **{name: Run(name) for name in (*ARCHITECTURES, *ONE_PASS)},
    **{name: Run(name, members=PAIR) for name in COMBINERS},
    "qanet_further": Run("qanet_further", init="qanet_one_pass"),
    "product_of_three": Run("product", members=("qanet_small", *PAIR)),
    "product_with_joint": Run("product", members=("qanet_small", "joint")),
    "product_with_qanet": Run("product", members=("qanet_small", "joint", "qanet_further")),
    "joint_of_three": Run("joint", GENTLE, members=("qanet_small", "joint")),
    **{name: Run(name, SHORTENED) for name in PUBLISHED_PAIR},
    "product_published": Run("product_published", members=PUBLISHED_PAIR),
    "calibrated_published": Run("calibrated", members=PUBLISHED_PAIR),
    "joint_published": Run("joint_published", FURTHER, members=PUBLISHED_PAIR),
    "control": Run("bidaf_published", FURTHER, init="bidaf_published"),
    "bidaf_unmatched": Run("bidaf_one_pass", "--nomatch_features"),
    "bidaf_char_unmatched": Run("bidaf_char_one_pass", "--nomatch_features"),
    "course_full": Run("qanet_course", BRIEF),
    "course_separable": Run("qanet_course", f"{BRIEF} --set=separable=true"),
}


def train(name: str, data: Path, work: Path, passed_on: Sequence[str], done: set[str]) -> None:
    """Each run is its own process, so that its compiled code is freed when it ends."""
    run = RUNS[name]
    for needed in {*run.members, run.init} - {""}:
        if needed not in done:
            train(needed, data, work, passed_on, done)
    flags = [f"--flagfile={FLAGS / run.flags}.flags", f"--data={data}", f"--out={work / name}"]
    if run.members:
        flags.append(f"--members={','.join(str(work / member) for member in run.members)}")
    if run.init:
        flags.append(f"--init={work / run.init}")
    command = ["combine" if run.members else "train", *flags, *run.changes.split(), *passed_on]
    if status := subprocess.call([sys.executable, "-m", "squad_tf", *command], stdout=sys.stderr):
        sys.exit(status)
    done.add(name)


def record_of(folder: Path, machine: str) -> dict[str, Any]:
    """A finished run's scores, time, last training loss and curve."""
    scores = files.read_record(folder / "reader.json")["card"]["scores"]
    batch_size = files.read_record(folder / "run.json")["settings"].get("batch_size", 0)
    history = json.loads((folder / "history.json").read_bytes())
    scored = [entry for entry in history if "dev/f1" in entry]
    losses = [entry["loss"] for entry in history if "loss" in entry][-LAST_LOSSES:]
    return {
        **{name: round(scores[name], 2) for name in SCORES},
        "seconds": round(history[-1]["seconds"]) if batch_size else 0,
        "machine": machine,
        **({"loss": round(statistics.mean(losses), 2)} if losses else {}),
        "f1_by_windows": {e["step"] * batch_size: round(e["dev/f1"], 2) for e in scored},
    }


def table_row(name: str, record: Mapping[str, Any]) -> str:
    """Markdown for the name, the tuned and the plain scores, and the time."""
    seconds = record["seconds"]
    time = f"{seconds / 60:.0f} minutes, {record['machine']}" if seconds else "none"
    return f"| `{name}` | {' | '.join(f'{record[score]:.1f}' for score in SCORES)} | {time} |"


def draw(records: Records, path: Path) -> None:
    """Each architecture's F1 through its run."""
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="thousands of windows read", ylabel="dev F1, tuned threshold")
    for index, architecture in enumerate(ARCHITECTURES):
        name = architecture if architecture in records else f"{architecture}_one_pass"
        if name in records:
            curve = records[name]["f1_by_windows"]
            thousands = [int(windows) / 1000 for windows in curve]
            axes.plot(thousands, list(curve.values()), ".-", color=colour(index), label=name)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    """Records of runs that are not asked for are kept."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--data", type=Path, required=True, help="a folder from prepare")
    parser.add_argument("--work", type=Path, required=True, help="the folder for the runs")
    parser.add_argument("--only", nargs="*", choices=RUNS, default=RUNS, metavar="NAME")
    parser.add_argument("--out", type=Path)
    parser.add_argument("--machine", default="this machine", help="is noted beside each time")
    given, passed_on = parser.parse_known_args()

    path = (given.out or given.work) / "results.json"
    records = json.loads(path.read_bytes()) if path.exists() else {}
    done: set[str] = set()
    for name in given.only:
        train(name, given.data, given.work, passed_on, done)
        records[name] = record_of(given.work / name, given.machine)
        files.write_json(path, records)
        draw(records, path.with_name("learning_curves.svg"))
    print("| run | EM | F1 | AvNA | plain EM | plain F1 | plain AvNA | training |")
    print("| --- " * (len(SCORES) + 2) + "|")
    for name in filter(records.__contains__, RUNS):
        print(table_row(name, records[name]))


if __name__ == "__main__":
    main()
