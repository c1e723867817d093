"""predict, answer, report and export."""

import dataclasses
import logging
import re
from pathlib import Path

import squad_tf
from squad_tf.cli.command import (
    IMPORT,
    INPUT,
    READER,
    Command,
    Flag,
    comma_separated,
    print_json,
    refuse_to_overwrite,
)
from squad_tf.cli.startup import import_tensorflow
from squad_tf.data import containers, predictions
from squad_tf.data.examples import labelled
from squad_tf.errors import SquadError
from squad_tf.locations import SHIPPED, reader_folder
from squad_tf.text.settings import MAX_CONTEXT_CHARACTERS, check_lengths

_LOG = logging.getLogger(__name__)

_LONGEST_UTF8_CHARACTER = 4
_CHARACTERS_WORTH_TRACING = 50_000
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def _load(path: Path | str | None) -> "squad_tf.Reader":
    folder = reader_folder(path)  # A wrong path then fails before TensorFlow is imported.
    import_tensorflow()
    return squad_tf.load(folder)


def predict(input: Path, out: Path, reader: Path | None = None) -> None:
    """Answer every question in a file."""
    predictions.check_name(out)
    refuse_to_overwrite(input, out)
    examples = squad_tf.read_examples(input)
    predictions.write_predictions(out, _load(reader).predict(examples, progress=True))
    _LOG.info(f"Wrote {len(examples):,} predictions to {out}")


def _read_document(path: Path) -> str:
    if path.is_file() and path.stat().st_size > _LONGEST_UTF8_CHARACTER * MAX_CONTEXT_CHARACTERS:
        raise SquadError(f"{path} is over the limit of {MAX_CONTEXT_CHARACTERS:,} characters.")
    return containers.read_text(path)


def answer(
    question: str,
    context: str | None = None,
    context_file: list[str] | None = None,
    reader: Path | None = None,
    top_k: int | None = None,
    json: bool = False,
) -> None:
    """Answer one question about a text, or about several files."""
    if (context is None) == (context_file is None):
        raise SquadError("Give either --context or --context_file.")
    if not question.strip():
        raise SquadError("The question is empty.")
    documents = {name: _read_document(Path(name)) for name in context_file or []}
    documents = documents or {"--context": context or ""}
    for name, text in documents.items():
        try:
            check_lengths(question, text)
        except SquadError as error:
            raise SquadError(f"{name}: {error}.") from None
    loaded = _load(reader)
    if sum(map(len, documents.values())) < _CHARACTERS_WORTH_TRACING:
        loaded.mode = "eager"
    found = loaded.search(question, documents, 1 if top_k is None else top_k)
    if json:
        entries = [
            dataclasses.asdict(each) | ({"file": name} if context_file else {})
            for name, each in found
        ]
        print_json(entries[0] if top_k is None else entries)
        return
    for source, each in found:
        # A passage's line breaks and terminal codes stay out of the terminal; --json is exact.
        fields = [_CONTROL_CHARACTERS.sub(" ", each.text) or "(no answer)"]
        fields += [] if top_k is None else [f"{each.score:.3f}"]
        fields += [source] if source and len(documents) > 1 else []
        print("\t".join(fields))


def report(input: Path, out: Path, readers: list[str] | None = None) -> None:
    """Write one HTML page that compares readers."""
    refuse_to_overwrite(input, out)
    examples = labelled(squad_tf.read_examples(input), input)
    folders = {name: reader_folder(name) for name in comma_separated(readers or []) or [SHIPPED]}
    loaded = {name: _load(folder) for name, folder in folders.items()}
    squad_tf.write_report(out, examples, loaded, input.name)
    print(out)


def export(out: Path, reader: Path | None = None, **options: int) -> None:
    """Write a reader as the next SavedModel version, for TF Serving."""
    print(_load(reader).export(out, **options))


COMMANDS = [
    Command(predict, {**INPUT, "out": Flag(Path, "A .json or .csv file.", True), **READER}),
    Command(
        answer,
        {
            "question": Flag(str, "The question.", True),
            "context": Flag(str, "The passage."),
            "context_file": Flag(list, "A UTF-8 text file. Repeat the flag for several."),
            "top_k": Flag(int, "Give up to this many answers, with their scores."),
            "json": Flag(bool, "Print JSON, with offsets and probabilities."),
            **READER,
        },
    ),
    Command(
        report,
        {
            **INPUT,
            "readers": Flag(list, "Runs or exports, with commas between. Default: shipped."),
            "out": Flag(Path, "The .html file.", True),
            **IMPORT,
        },
    ),
    Command(
        export,
        {
            "out": Flag(Path, "The folder that holds the numbered versions.", True),
            "top_k": Flag(int, "Answers in the top_k signature. Default 5."),
            **READER,
        },
    ),
]
