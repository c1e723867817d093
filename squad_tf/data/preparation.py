"""Question files to a prepared data folder."""

import dataclasses
import hashlib
import itertools
import json
import logging
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from squad_tf import files
from squad_tf.data import prepared, shards
from squad_tf.data.examples import Example, to_squad
from squad_tf.data.labelling import MAX_TRAINING_QUESTION, Corpus, LongDocuments, Teaching
from squad_tf.data.splitting import Splits, read_splits
from squad_tf.errors import SquadError
from squad_tf.stored_reader import StoredReader
from squad_tf.text.settings import MAX_QUESTION_TOKENS, TextSettings
from squad_tf.text.vectors import load_vocabulary
from squad_tf.text.vocabulary import Vocabulary

_LOG = logging.getLogger(__name__)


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
    splits, sources = read_splits(train, dev)
    known = sum(example.answers is not None for example in splits["train"])
    if not known:
        raise SquadError(
            f"{train} has no labelled question to train on, with an answers field or column. "
            f"A teacher can label them: squad-tf distill --data {train}"
        )
    if unlabelled := len(splits["train"]) - known:
        _LOG.warning(f"{train}: {unlabelled:,} unlabelled questions are kept only for `distill`.")
    if vectors:
        vocabulary, settings = load_vocabulary(str(vectors)), settings or TextSettings()
    else:
        reader = StoredReader.read(like)
        vocabulary, settings = reader.vocabulary, settings or reader.settings
    with files.owned_folder(Path(out), prepared.MANIFEST):
        return write(splits, vocabulary, settings, Path(out), sources)


def write(
    splits: Splits,
    vocabulary: Vocabulary,
    settings: TextSettings,
    out: Path,
    sources: dict[str, Any],
    teaching: Teaching | None = None,
    variants: Sequence[Example] = (),
) -> prepared.PreparedData:
    """Replaces the prepared data in `out`, which the caller has locked.

    `variants` join the train shards, but are not stored as questions.
    """
    previous = _previous_fingerprint(out)
    # The files go into a folder of their own, so the old data is whole until the new is.
    staging = out / ".staging"
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir()
    examples = itertools.chain(*splits.values(), variants)
    texts = (text for example in examples for text in (example.context, example.question))
    corpus = Corpus(texts, vocabulary, settings)
    manifest = _write_splits(splits, corpus, settings, staging, teaching, variants)
    vocabulary.save(staging)
    checksums = {path.name: files.checksum(path) for path in sorted(staging.iterdir())}
    manifest |= {"settings": dataclasses.asdict(settings), "vocabulary": vocabulary.fingerprint}
    fingerprint = hashlib.sha256(json.dumps([manifest, checksums]).encode()).hexdigest()[:16]
    (out / fingerprint).mkdir(exist_ok=True)
    for name in checksums:
        (staging / name).replace(out / fingerprint / name)
    staging.rmdir()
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


def _write_splits(
    splits: Splits,
    corpus: Corpus,
    settings: TextSettings,
    folder: Path,
    teaching: Teaching | None,
    variants: Sequence[Example],
) -> dict[str, Any]:
    buckets, counts = {}, {}
    for name, examples in splits.items():
        if examples:
            files.write_json(folder / f"{name}.json", to_squad(examples), indent=None)
        taught = teaching if name == "train" else None
        given = list(map(taught.labelled, examples)) if taught else examples
        given = [example for example in given if example.answers is not None]
        examples = [*given, *map(taught.labelled, variants)] if taught else given
        by_example = [(example, list(corpus.windows(example, taught))) for example in examples]
        # Training on the others would teach that an answerable question has no answer.
        usable = [(e, own) for e, own in by_example if not e.answers or any(w.start for w in own)]
        if name == "train":
            documents = LongDocuments(corpus, given, settings)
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
    return {"splits": buckets, "counts": counts}
