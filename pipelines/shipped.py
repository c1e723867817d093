"""Makes the shipped reader and its model card. Run it again to resume.

python pipelines/shipped.py --train FILE --dev FILE --reddit FILE --work runs/shipped --out FOLDER

A reader learns the gold labels, and then goes on with a teacher's labels for variants of them.
Other flags are passed on to both runs of `squad-tf train`.
"""

import argparse
import dataclasses
import math
import subprocess
import sys
from pathlib import Path

import squad_tf
from squad_tf.inference.model_card import model_card
from squad_tf.training.dev_scores import DevScorer

FLAGS = Path(__file__).parent / "flags"
TEACHER = "deepset/tinyroberta-squad2"
CREDITS = {
    "training data": "SQuAD 2.0, by crowdworkers for Rajpurkar, Jia and Liang (CC BY-SA 4.0)",
    "word vectors": "sentence-transformers/all-MiniLM-L6-v2 (Apache-2.0)",
    "teacher": f"{TEACHER}, by deepset (CC BY 4.0)",
    "Reddit questions, for scoring only": "SQuADShifts, by Miller et al. (CC BY 4.0)",
}


def reddit_scores(reader: squad_tf.Reader, path: Path) -> dict[str, dict[str, float]]:
    """Every Reddit question has an answer, so the reader is also scored made to give one."""
    examples = squad_tf.read_examples(path)
    pairs = list(zip(examples, reader.guesses(examples, progress=True), strict=True))
    scores = {}
    for name, threshold in (("at its threshold", reader.threshold), ("made to answer", -math.inf)):
        found = squad_tf.evaluate(examples, {e.id: guess.answer(threshold) for e, guess in pairs})
        scores[name] = {key: round(found[key], 2) for key in ("exact", "f1", "AvNA")}
    return scores


def publish(run: Path, dev: Path, reddit: Path, out: Path) -> None:
    """Copies a run's best reader, with the plain threshold and a fuller card."""
    reader = squad_tf.load(run)
    # The threshold with the best F1 loses answers, since a right abstention always gets full marks.
    scorer = DevScorer(squad_tf.read_examples(dev), tune=lambda examples, guesses: 0.0)
    reader.update(scorer.score(reader.stored))
    card = {**reader.stored.card, "credits": CREDITS, "Reddit": reddit_scores(reader, reddit)}
    stored = dataclasses.replace(reader.stored, card=card)
    out.mkdir(parents=True, exist_ok=True)
    stored.write(out)
    (out / "model_card.md").write_text(model_card(stored), "utf-8")


def main() -> None:
    """Preparing gives the same data each time, and the other commands go on where they stopped."""
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    for name in ("train", "dev", "reddit", "work", "out"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--teacher", default=TEACHER)
    given, passed_on = parser.parse_known_args()
    data, first, taught, run = (given.work / name for name in ("data", "first", "taught", "run"))

    def train(flags: str, *arguments: str) -> list[str]:
        return ["train", f"--flagfile={FLAGS / flags}", *arguments, *passed_on]

    teaching = f"--teacher={given.teacher}", "--variants=2", "--skip_labelled"
    for command in (
        ["prepare", f"--train={given.train}", f"--dev={given.dev}", f"--out={data}"],
        train("qanet_small_wide.flags", f"--data={data}", f"--out={first}"),
        ["distill", *teaching, f"--data={data}", f"--out={taught}"],
        train("qanet_small_taught.flags", f"--data={taught}", f"--init={first}", f"--out={run}"),
    ):
        if status := subprocess.call([sys.executable, "-m", "squad_tf", *command]):
            sys.exit(status)
    publish(run, given.dev, given.reddit, given.out)


if __name__ == "__main__":
    main()
