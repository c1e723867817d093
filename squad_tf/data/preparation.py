"""Question files to a prepared data folder."""

import dataclasses
import hashlib
import json
import logging
import random
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from squad_tf import files
from squad_tf.data import prepared, shards
from squad_tf.data.examples import Example, labelled, to_squad
from squad_tf.data.labelling import MAX_TRAINING_QUESTION, Corpus, LongDocuments
from squad_tf.data.reading import read_examples
from squad_tf.errors import SquadError
from squad_tf.stored_reader import StoredReader
from squad_tf.text.settings import MAX_QUESTION_TOKENS, TextSettings
from squad_tf.text.vectors import load_vocabulary

_LOG = logging.getLogger(__name__)

_DEV_SHARE = 0.1
_CALIBRATION_SHARE = 0.02


def prepare(
    train: files.PathLike,
    dev: files.PathLike | None = None,
    *,
    out: files.PathLike,
    vectors: files.PathLike | None = None,
    like: files.PathLike | None = None,
    settings: TextSettings | None = None,
) -> prepared.PreparedData:
    """Writes shards for the train, calibration and dev splits. Earlier ones are never reused.

    The vocabulary comes from `vectors`, or with its text settings from the reader `like`. With
    neither, it is the MiniLM table that the shipped reader holds, so nothing is downloaded.
    """
    if vectors and like:
        raise SquadError("Give vectors or a reader to be like, not both.")
    splits = _split(train, dev)
    if vectors:
        vocabulary, settings = load_vocabulary(str(vectors)), settings or TextSettings()
    else:
        reader = StoredReader.read(like)
        vocabulary, settings = reader.vocabulary, settings or reader.settings
    texts = [text for split in splits.values() for e in split for text in (e.context, e.question)]
    out = Path(out)
    with files.owned_folder(out, prepared.MANIFEST):
        previous = _previous_fingerprint(out)
        # The files go into a folder of their own, so the old data is whole until the new is.
        staging = out / ".staging"
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        manifest = _write(splits, Corpus(texts, vocabulary, settings), settings, staging)
        vocabulary.save(staging)
        checksums = {path.name: files.checksum(path) for path in sorted(staging.iterdir())}
        manifest |= {"settings": dataclasses.asdict(settings), "vocabulary": vocabulary.fingerprint}
        fingerprint = hashlib.sha256(json.dumps([manifest, checksums]).encode()).hexdigest()[:16]
        (out / fingerprint).mkdir(exist_ok=True)
        for name in checksums:
            (staging / name).replace(out / fingerprint / name)
        staging.rmdir()
        sources = {"train": Path(train).name, "dev": Path(dev).name if dev else "held-out passages"}
        manifest |= {"sources": sources, "fingerprint": fingerprint, "checksums": checksums}
        files.write_record(out / prepared.MANIFEST, manifest)
        if previous and previous != fingerprint:
            shutil.rmtree(out / previous, ignore_errors=True)
    return prepared.PreparedData(out)


def _previous_fingerprint(out: Path) -> str | None:
    if not (out / prepared.MANIFEST).exists():
        return None
    fingerprint = str(files.read_record(out / prepared.MANIFEST).get("fingerprint"))
    return fingerprint if fingerprint.isalnum() else None


def _read_labelled(path: files.PathLike) -> list[Example]:
    examples = read_examples(path)
    kept = labelled(examples, path)
    if len(kept) < len(examples):
        _LOG.warning(f"{path}: leaving out {len(examples) - len(kept):,} unlabelled questions.")
    return kept


def _split(train_path: files.PathLike, dev_path: files.PathLike | None) -> dict[str, list[Example]]:
    train = _read_labelled(train_path)
    if dev_path:
        dev = _read_labelled(dev_path)
        train_passages = {example.context for example in train}
        if shared := sum(example.context in train_passages for example in dev):
            _LOG.warning(
                f"Train and dev overlap: {shared:,} dev questions are on passages that train also "
                "has, so dev scores will be too high."
            )
    else:
        train, dev = _hold_out(train, _DEV_SHARE, at_least=1)
        if not train:
            raise SquadError(f"{train_path} has one passage, so none can be held out. Give --dev.")
    train, calibration = _hold_out(train, _CALIBRATION_SHARE)
    return {"train": train, "calibration": calibration, "dev": dev}


def _hold_out(
    examples: Sequence[Example], share: float, at_least: int = 0
) -> tuple[list[Example], list[Example]]:
    """Splits off whole passages, the same ones whatever the order of the file."""
    passages = sorted({example.context for example in examples})
    held = set(random.Random(0).sample(passages, max(at_least, round(share * len(passages)))))
    return [e for e in examples if e.context not in held], [
        e for e in examples if e.context in held
    ]


def _write(
    splits: dict[str, list[Example]], corpus: Corpus, settings: TextSettings, folder: Path
) -> dict[str, Any]:
    buckets, counts = {}, {}
    for name, examples in splits.items():
        by_example = [(example, list(corpus.windows(example))) for example in examples]
        # Training on the others would teach that an answerable question has no answer.
        usable = [(e, own) for e, own in by_example if not e.answers or any(w.start for w in own)]
        if name == "train":
            documents = LongDocuments(corpus, examples, settings)
            usable = [(example, documents.vary(example, own)) for example, own in usable]
        windows = [window for _, own in usable for window in own]
        if name == "train" and not usable:
            raise SquadError("No training answer fits in a window. Use a larger --window.")
        written = shards.write_buckets(windows, folder, name)
        buckets[name] = [dataclasses.asdict(bucket) for bucket in written]
        counts[name] = {"questions": len(examples), "windows": len(windows)}
        _LOG.info(f"{name}: {len(examples):,} questions in {len(windows):,} windows")
        if unfit := len(examples) - len(usable):
            _LOG.warning(f"{name}: {unfit:,} questions have no windows, as none holds the answer.")
        lengths = [len(corpus.texts[example.question].word_ids) for example in examples]
        if name == "dev" and max(lengths) > MAX_QUESTION_TOKENS:
            longest = examples[lengths.index(max(lengths))].id
            raise SquadError(f"Dev question {longest} has over {MAX_QUESTION_TOKENS} tokens.")
        if long := sum(length > MAX_TRAINING_QUESTION for length in lengths):
            _LOG.info(f"  questions cut to {MAX_TRAINING_QUESTION} tokens for training: {long:,}")
    files.write_arrays(folder / prepared.LEXICON, {"rows": corpus.lexicon})
    files.write_json(folder / prepared.DEV, to_squad(splits["dev"]), indent=None)
    return {"splits": buckets, "counts": counts}
