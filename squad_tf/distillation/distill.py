"""Prepared data, or a question file, to prepared data that also holds a teacher's scores."""

import logging
import math
from pathlib import Path

from squad_tf import files
from squad_tf.data import preparation, prepared
from squad_tf.data.examples import Example
from squad_tf.data.splitting import read_splits
from squad_tf.distillation.lessons import Lessons
from squad_tf.distillation.teacher import Teacher
from squad_tf.distillation.variants import Editor
from squad_tf.errors import SquadError
from squad_tf.evaluation.metrics import evaluate
from squad_tf.stored_reader import StoredReader
from squad_tf.text.vocabulary import Vocabulary

_LOG = logging.getLogger(__name__)

MAX_VARIANTS = 100

_CHECKED_QUESTIONS = 500


def distill(
    teacher: files.PathLike,
    data: files.PathLike,
    out: files.PathLike,
    *,
    dev: files.PathLike | None = None,
    like: files.PathLike | None = None,
    variants: int = 0,
    skip_labelled: bool = False,
    precision: str | None = None,
) -> prepared.PreparedData:
    """Adds a teacher's scores to the train split, and its answers to unlabelled questions.

    `data` is prepared data, or a question file that takes `dev` and `like` as in `prepare`. The
    teacher also labels up to `variants` edited copies of each train question. With
    `skip_labelled` it reads only what has no label. Running it again goes on where it stopped.
    """
    if not 0 <= variants <= MAX_VARIANTS:
        raise SquadError(f"variants must be from 0 to {MAX_VARIANTS}, not {variants}.")
    source: prepared.PreparedData | StoredReader
    if Path(data).is_dir():
        if dev or like:
            raise SquadError(f"{data} has its own dev set and vocabulary. Leave out dev and like.")
        source = prepared.PreparedData(data)
        splits = {name: source.examples(name) for name in prepared.SPLITS}
        sources = source.manifest["sources"]
    else:
        splits, sources = read_splits(data, dev)
        source = StoredReader.read(like)
    read = [e for e in splits["train"] if e.answers is None or not skip_labelled]
    if not read and not variants:
        raise SquadError("Every question is labelled, so skip_labelled needs variants.")
    with files.owned_folder(Path(out), prepared.MANIFEST):
        model = Teacher(str(teacher), precision)
        lessons = Lessons(model, Path(out), splits["train"])
        about: dict[str, object] = {"name": model.name, "fingerprint": model.fingerprint}
        if splits["dev"][0].answers is None:
            _LOG.warning(
                "No question is labelled, so dev scores will be agreement with the teacher."
            )
            lessons.ask(splits["dev"])
            splits["dev"] = list(map(lessons.labelled, splits["dev"]))
            sources["dev"] += ", model-labelled"
        else:
            about["dev_f1"] = _check(lessons, splits["dev"])
        about["model_labelled"] = sum(example.answers is None for example in splits["train"])
        edited = _variants(splits["train"], source.vocabulary, variants)
        about["model_labelled_variants"] = len(edited)
        lessons.ask(read + edited)
        sources["teacher"] = about
        return preparation.write(
            splits, source.vocabulary, source.settings, Path(out), sources, lessons, edited
        )


def _variants(examples: list[Example], vocabulary: Vocabulary, count: int) -> list[Example]:
    if not count:
        return []
    _LOG.info(f"Making up to {count * len(examples):,} variants.")
    editor = Editor(examples, vocabulary)
    return [variant for example in examples for variant in editor.variants(example, count)]


def _check(lessons: Lessons, dev: list[Example]) -> float:
    """Scores the teacher first, so that a poor one can be stopped before hours are spent."""
    sample = dev[:: math.ceil(len(dev) / _CHECKED_QUESTIONS)]
    lessons.ask(sample)
    said = {e.id: "".join(answer.text for answer in lessons.answers(e)) for e in sample}
    f1 = evaluate(sample, said)["f1"]
    _LOG.info(f"The teacher scores {f1:.1f} F1 on {len(sample):,} dev questions.")
    return f1
