"""Prints the speed table: python benchmarks/run.py --train FILE --dev FILE [--only PATTERN].

Run it on an idle machine. Each row is a process of its own.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
MODELS = "qanet_small bidaf bidaf_char coattention dcn qanet qanet_bidaf qanet_coattention".split()


def rows(train: str, dev: str, work: Path) -> dict[str, list]:
    """Each row's arguments to Python. Later rows read what `prepare` and `export` wrote."""
    command, measure = ["-m", "squad_tf"], [HERE / "measures.py"]
    data, export, said = work / "data", work / "export", work / "predictions.json"
    texts = ["--question", "When does it leave?", "--context", "It leaves at noon."]
    return {
        "prepare": [*command, "prepare", "--train", train, "--dev", dev, "--out", data],
        "export": [*command, "export", "--out", export],
        "--help": [*command, "--help"],
        "convert": [*command, "convert", "--input", dev, "--out", work / "dev.json"],
        "predict": [*command, "predict", "--input", dev, "--out", said],
        "evaluate": [*command, "evaluate", "--input", dev, "--predictions", said],
        "answer": [*command, "answer", *texts],
        "report": [*command, "report", "--input", dev, "--out", work / "report.html"],
        "one question": [*measure, "one_question", dev, export / "1"],
        "long passage": [*measure, "long_passage", dev],
        "input pipeline": [*measure, "pipeline", data],
        "predicting, shipped": [*measure, "predicting", dev, 3000],
        **{f"predicting, {m}": [*measure, "predicting", dev, 320, m] for m in MODELS[1:]},
        **{f"training, {m}": [*measure, "training", data, m] for m in MODELS},
        "training, qanet, no XLA": [*measure, "training", data, "qanet", "plain"],
        **{f"tinyroberta, {p}": [HERE / "peer.py", dev, p] for p in ("int8", "bfloat16")},
    }


def figures(arguments: list) -> str:
    """A command's wall time, or what a measurement printed."""
    began = time.perf_counter()
    done = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        return f"not run: {done.stderr.strip().splitlines()[-1:]}"
    if arguments[0] == "-m":
        return f"whole command, s: {time.perf_counter() - began:.1f}"
    measured = json.loads(done.stdout.splitlines()[-1])
    return "; ".join(f"{name}: {float(f'{value:.3g}'):g}" for name, value in measured.items())


def main() -> None:
    """Prints each row as it is measured."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", required=True)
    parser.add_argument("--dev", required=True)
    parser.add_argument("--only", default="", help="a pattern for the rows' names")
    given = parser.parse_args()
    print("| work | figures |\n| --- | --- |")
    with tempfile.TemporaryDirectory() as work:
        for name, arguments in rows(given.train, given.dev, Path(work)).items():
            if name in ("prepare", "export") or re.search(given.only, name):
                print(f"| {name} | {figures(arguments)} |", flush=True)


if __name__ == "__main__":
    main()
