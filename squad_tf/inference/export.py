"""Writing a reader as a SavedModel that TF Serving runs on raw strings."""

import shutil
import uuid
from pathlib import Path

import keras
import tensorflow as tf

from squad_tf import files, locations
from squad_tf.errors import SquadError
from squad_tf.inference import answering, warmup
from squad_tf.inference.model_card import model_card
from squad_tf.models.network import learned_weights
from squad_tf.stored_reader import StoredReader
from squad_tf.text.tokenizer import Tokenizer

_SIGNATURE = [tf.TensorSpec([None], tf.string, name=name) for name in ("question", "context")]


def write_version(
    stored: StoredReader, network: keras.Model, tokenizer: Tokenizer, folder: Path, top_k: int
) -> Path:
    """Adds the next version to `folder`. A watching server never sees it half written."""
    if (folder / "saved_model.pb").exists() or (folder / locations.RECORD).exists():
        raise SquadError(f"{folder} is a run or a single version. Export to a folder of its own.")
    staging = folder / f".{uuid.uuid4().hex}{files.PARTIAL_SUFFIX}"  # Serving skips non-numbers.
    try:
        (staging / locations.IN_EXPORT).mkdir(parents=True)
        _archive(stored, network, tokenizer, top_k).write_out(str(staging), verbose=False)
        stored.write(staging / locations.IN_EXPORT)
        files.write_text(staging / "model_card.md", model_card(stored))
        warmup.write_requests(staging / "assets.extra" / "tf_serving_warmup_requests")
        version = folder / str(max(locations.export_versions(folder), default=0) + 1)
        return staging.rename(version)
    except (OSError, tf.errors.OpError) as error:
        raise SquadError(f"Cannot export to {folder}: {error}") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _archive(
    stored: StoredReader, network: keras.Model, tokenizer: Tokenizer, top_k: int
) -> keras.export.ExportArchive:
    # Both signatures call this one traced function, so the network is stored once.
    @tf.function(input_signature=[*_SIGNATURE, tf.TensorSpec([], tf.int32)], autograph=False)
    def ranked(question: tf.Tensor, context: tf.Tensor, k: tf.Tensor) -> answering.Results:
        # As constants, weights are laid out for their kernels once, and not at every request.
        with keras.StatelessScope(list(zip(learned_weights(network), stored.weights, strict=True))):
            spans = answering.find_spans(network, tokenizer, stored.settings, question, context, k)
        results = answering.decide(spans, stored.threshold, stored.sharpness)
        readable = tf.where(spans["status"] == "ok", context, "")[:, None]
        start, length = results["start"], results["end"] - results["start"]
        results["answer"] = tf.strings.substr(readable, start, length, unit="UTF8_CHAR")
        return {**results, "status": spans["status"]}

    def best(question: tf.Tensor, context: tf.Tensor) -> answering.Results:
        results = ranked(question, context, 1)
        return {name: tf.reshape(value, [-1]) for name, value in results.items()}

    def several(question: tf.Tensor, context: tf.Tensor) -> answering.Results:
        results = ranked(question, context, top_k)
        return {
            name: value if name == "status" else tf.ensure_shape(value, [None, top_k])
            for name, value in results.items()
        }

    archive = keras.export.ExportArchive()
    for table in (tokenizer.piece_ids, tokenizer.stems):
        archive.track(table)
    for name, function in (("serving_default", best), ("top_k", several)):
        traced = tf.function(function, input_signature=_SIGNATURE, autograph=False)
        archive.add_endpoint(name, traced, input_signature=_SIGNATURE)
    return archive
