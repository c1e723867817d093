"""Prints the speed table: python benchmarks/run.py --train FILE --dev FILE [--only PATTERN].

Run it on an idle machine. The contenders of each group take turns, and each figure is a median.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from rounds import Figures, medians, race

import squad_tf
from squad_tf.data.examples import to_squad

HERE = Path(__file__).parent
READERS = "qanet_small shipped".split()
OTHER_MODELS = "bidaf_char coattention dcn qanet_bidaf qanet_coattention".split()
COMBINERS = "product calibrated joint".split()
COURSE_SIZES = "width=96,heads=4,blocks=4"


def write_a_tenth(source: str, target: Path) -> None:
    """A smaller train file, to show how `prepare` grows."""
    examples = squad_tf.read_examples(source, quiet=True)
    target.write_text(json.dumps(to_squad(examples[: len(examples) // 10])))


def commands(train: str, dev: str, work: Path) -> dict[str, list]:
    """Whole commands. Later ones, and the races, read what earlier ones wrote."""
    data, said, tenth = work / "data", work / "predictions.json", work / "tenth.json"
    # In another process, since a command's peak memory is never less than its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(write_a_tenth, train, tenth).result()
    return {
        "prepare": ["prepare", "--train", train, "--dev", dev, "--out", data],
        "export": ["export", "--out", work / "export"],
        "prepare, a tenth": ["prepare", "--train", tenth, "--dev", dev, "--out", work / "tenth"],
        "--help": ["--help"],
        "convert": ["convert", "--input", dev, "--out", work / "dev.json"],
        "predict": ["predict", "--input", dev, "--out", said],
        "evaluate": ["evaluate", "--input", dev, "--predictions", said],
        "answer": ["answer", "--question", "When does it leave?", "--context", "It leaves at 9."],
        "report": ["report", "--input", dev, "--out", work / "report.html"],
    }


def races(
    dev: str, work: Path, peer_python: str | None, bfloat16: bool
) -> dict[str, dict[str, list]]:
    """Groups of contenders, each with its command."""
    ours, peer = [sys.executable, HERE / "measures.py"], [peer_python, HERE / "peer.py", dev]
    train, predict = [*ours, "training", work / "data"], [*ours, "predicting", dev]
    ask = [*ours, "one_question", dev, work]
    halves = ["bfloat16"] if bfloat16 else []
    return {
        "answering": {
            "peak": [*ours, "peak"],
            **{name: [*predict, 3000, name] for name in READERS},
            "shipped, whole command": [*ours, "predict_command", dev, work],
            **{f"{name}, one question, SavedModel": [*ask, name, "session"] for name in READERS},
            "shipped, one question, Python": [*ask, "shipped", "python"],
            **{
                f"tinyroberta, {precision}, batch {size}": [*peer, precision, size]
                for precision in ("int8", *halves)
                for size in (1, 8)
                if peer_python
            },
        },
        "long passage": {f"{n:,}": [*ours, "long_passage", dev, n] for n in (10**5, 10**6)},
        "training qanet_small": {
            "input pipeline": [*ours, "pipeline", work / "data"],
            "XLA": [*train, "qanet_small"],
            "XLA, Muon": [*train, "qanet_small", "muon"],
            "no XLA": [*train, "qanet_small", "plain"],
            **{f"{p}, XLA": [*train, "qanet_small", p] for p in halves},
        },
        "training bidaf": {p: [*train, "bidaf", p] for p in ("float32", "muon", *halves)},
        "training qanet": {"no XLA": [*train, "qanet"]},
        "training qanet with XLA": {"XLA": [*train, "qanet", "xla"]},
        "qanet's convolutions, middle bucket": {
            "ours, XLA": [*train, "qanet", "middle", "xla"],
            "stock, XLA": [*train, "qanet", "middle", "stock", "xla"],
            "stock, no XLA": [*train, "qanet", "middle", "stock", "plain"],
        },
        "a course QANet's convolutions": {
            "separable": [*train, "qanet", "plain", COURSE_SIZES],
            "full": [*train, "qanet", "plain", COURSE_SIZES, "separable=false"],
        },
        "predicting bidaf and qanet": {m: [*predict, 320, m] for m in ("bidaf", "qanet")},
        "training others": {m: [*train, m] for m in OTHER_MODELS},
        "predicting others": {
            **{m: [*predict, 320, m] for m in OTHER_MODELS},
            **{c: [*predict, 320, f"{c},bidaf,qanet_small"] for c in COMBINERS},
        },
    }


def run_command(arguments: list) -> Figures:
    """One run of `squad-tf`, start-up included."""
    began = time.perf_counter()
    command = [sys.executable, "-m", "squad_tf", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    return {"s": time.perf_counter() - began, "GB": usage.ru_maxrss / 2**20}


def show(group: str, name: str, figures: Figures) -> None:
    """Prints a row, to three significant figures."""
    cells = [f"{float(f'{value:.3g}'):g} {unit}" for unit, value in figures.items()]
    print(f"| {group} | {name} | {'; '.join(cells)} |", flush=True)


def main() -> None:
    """Prints each row as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", required=True)
    parser.add_argument("--dev", required=True)
    parser.add_argument("--only", default="", help="a pattern for the groups' names")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--peer_python", help="one that has PyTorch; without it no peer runs")
    parser.add_argument("--bfloat16", action="store_true", help="for a CPU that has it")
    given = parser.parse_args()
    os.environ |= {"TF_CPP_MIN_LOG_LEVEL": "3", "PYTHONPATH": str(HERE.resolve().parent)}
    print("| group | work | figures |\n| --- | --- | --- |")
    with tempfile.TemporaryDirectory() as work:
        for name, arguments in commands(given.train, given.dev, Path(work)).items():
            if re.search(given.only, "commands"):
                runs = [run_command(arguments) for _ in range(given.rounds)]
                show("commands", name, medians(runs))
            elif name == "prepare":
                run_command(arguments)
        groups = races(given.dev, Path(work), given.peer_python, given.bfloat16)
        for group, contenders in groups.items():
            if re.search(given.only, group):
                for name, figures in race(contenders, given.rounds).items():
                    show(group, name, figures)


if __name__ == "__main__":
    main()
