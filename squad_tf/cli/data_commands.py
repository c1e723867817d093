"""download, convert, prepare, distill and evaluate."""

from pathlib import Path
from typing import Any

import squad_tf
from squad_tf import files
from squad_tf.cli.command import INPUT, Command, Flag, print_json, refuse_to_overwrite
from squad_tf.cli.startup import import_tensorflow
from squad_tf.data import download as downloads
from squad_tf.data.examples import to_squad
from squad_tf.data.predictions import read_predictions
from squad_tf.errors import SquadError
from squad_tf.text.settings import TextSettings

_TEXT_SETTINGS = {
    "window": Flag(int, "Tokens in a window. Default 255."),
    "overlap": Flag(int, "Tokens that neighbouring windows share. Default 96."),
    "max_answer": Flag(int, "Tokens in the longest answer. Default 30."),
}


def download(out: Path, url: str = downloads.OFFICIAL_URL) -> None:
    """Fetch the official SQuAD 2.0 train and dev files, and check their checksums."""
    for path in downloads.download(out, url):
        print(path)


def convert(input: Path, out: Path) -> None:
    """Rewrite any accepted layout as SQuAD 2.0 JSON, and say what was repaired."""
    refuse_to_overwrite(input, out)
    if out.suffix.lower() != ".json":
        raise SquadError(f"{out}: the output is JSON, so its name must end in .json.")
    files.write_json(out, to_squad(squad_tf.read_examples(input)), indent=None)


def prepare(**given: Any) -> None:
    """Turn question files into TFRecord shards for training."""
    sizes = {name: given.pop(name) for name in _TEXT_SETTINGS if name in given}
    import_tensorflow()
    data = squad_tf.prepare(**given, settings=TextSettings(**sizes) if sizes else None)
    print_json(data.manifest["counts"])


def distill(**given: Any) -> None:
    """Add a teacher's scores to training data, and its answers to unlabelled questions."""
    import_tensorflow()
    manifest = squad_tf.distill(**given).manifest
    print_json({**manifest["counts"], "teacher": manifest["sources"]["teacher"]})


def evaluate(input: Path, predictions: Path) -> None:
    """Score predictions as the official SQuAD 2.0 script does, and add AvNA."""
    print_json(squad_tf.evaluate(squad_tf.read_examples(input), read_predictions(predictions)))


COMMANDS = [
    Command(
        download,
        {"out": Flag(Path, "The folder.", True), "url": Flag(str, "A mirror to fetch from.")},
        uses_tensorflow=False,
    ),
    Command(convert, {**INPUT, "out": Flag(Path, "The .json file.", True)}, uses_tensorflow=False),
    Command(
        prepare,
        {
            "train": Flag(Path, "Questions to train on.", True),
            "dev": Flag(Path, "Questions to score on. Default: a tenth of train's passages."),
            "out": Flag(Path, "The folder for the prepared data.", True),
            "vectors": Flag(
                str, "A text file of word vectors, or a BERT-style Hugging Face model."
            ),
            "like": Flag(Path, "A reader whose vocabulary and text settings to take."),
            **_TEXT_SETTINGS,
        },
    ),
    Command(
        distill,
        {
            "teacher": Flag(str, "A BERT or RoBERTa reader: a Hugging Face id or a folder.", True),
            "data": Flag(Path, "A folder from prepare, or a question file.", True),
            "out": Flag(Path, "The folder for the new data. The same command resumes.", True),
            "dev": Flag(Path, "With a question file: as in prepare."),
            "like": Flag(Path, "With a question file: as in prepare."),
            "variants": Flag(int, "Edited copies of each question, also labelled. Default 0."),
            "skip_labelled": Flag(
                bool, "The teacher reads only variants and unlabelled questions."
            ),
            "precision": Flag(str, "float32 or int8. Default: float32 on a GPU, int8 on a CPU."),
        },
    ),
    Command(
        evaluate,
        {**INPUT, "predictions": Flag(Path, "A .json or .csv file from predict.", True)},
        uses_tensorflow=False,
    ),
]
