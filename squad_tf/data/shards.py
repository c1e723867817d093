"""TFRecord shards of windows, in a few length buckets, and the tf.data pipeline over them."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from squad_tf.data.labelling import STATE_STEPS, STATE_WIDTH, Window
from squad_tf.errors import SquadError

# XLA compiles the step once for each bucket, so only a long run is repaid for having several.
_SHORTER_BUCKETS = 2
_WINDOWS_FOR_BUCKETS = 20_000
_WINDOWS_A_SHARD = 10_000
_SHUFFLED_WINDOWS = 50_000
_BATCHES_SORTED_TOGETHER = 8

# A teacher's logits are divided by this, which brings out its second choices.
TEMPERATURE = 2.0

_TEXTS = ("context", "question")
_FEATURES = {
    **{name: tf.io.FixedLenFeature([], tf.string) for name in _TEXTS},
    "span": tf.io.FixedLenFeature([2], tf.int64),
    **{name: tf.io.FixedLenFeature([], tf.string, "") for name in ("teacher", "states")},
}


@dataclasses.dataclass(frozen=True)
class Bucket:
    """Windows that are padded to one shape. Lengths include the slot."""

    context_length: int
    question_length: int
    windows: int
    shards: list[str]

    def batches(self, batch_size: int) -> int:
        """How many batches an epoch takes from this bucket."""
        return math.ceil(self.windows / batch_size)


def _bucket_limits(lengths: np.ndarray) -> np.ndarray:
    """The `[buckets, 2]` passage and question lengths that leave the least padding."""
    rounded = 8 * np.ceil(lengths / 8).astype(int)
    longest = rounded.max(axis=0)
    if len(lengths) < _WINDOWS_FOR_BUCKETS:
        return longest[None]
    sizes, counts = np.unique(rounded[:, 0], return_counts=True)

    def padded_tokens(shorter: tuple[int, ...]) -> int:
        limits = np.array([*shorter, longest[0]])
        return counts @ limits[np.searchsorted(limits, sizes)]

    best = min(itertools.combinations(sizes, _SHORTER_BUCKETS), key=padded_tokens, default=())
    usual_question = np.quantile(rounded[:, 1], 0.98, method="higher")
    return np.array([*((size, usual_question) for size in best), longest])


def write_buckets(windows: Sequence[Window], folder: Path, prefix: str) -> list[Bucket]:
    """Sorts windows into buckets, and writes each in a fixed random order."""
    if not windows:
        return []
    lengths = 1 + np.array([(len(w.context), len(w.question)) for w in windows])  # [windows, 2]
    limits = _bucket_limits(lengths)
    smallest_fit = (lengths[:, None] <= limits).all(axis=2).argmax(axis=1)
    buckets = []
    for index in np.unique(smallest_fit):
        members = np.random.default_rng(0).permutation(np.flatnonzero(smallest_fit == index))
        parts = np.array_split(members, math.ceil(len(members) / _WINDOWS_A_SHARD))
        names = [f"{prefix}-{index}-{number:03}.tfrecord" for number in range(len(parts))]
        for name, part in zip(names, parts, strict=True):
            _write_shard(folder / name, [windows[member] for member in part])
        context_length, question_length = limits[index].tolist()
        buckets.append(Bucket(context_length, question_length, len(members), names))
    return buckets


def _write_shard(path: Path, windows: Sequence[Window]) -> None:
    try:
        with tf.io.TFRecordWriter(str(path)) as writer:
            for window in windows:
                record = tf.train.Example()
                features = record.features.feature
                for name in _TEXTS:
                    features[name].bytes_list.value.append(getattr(window, name).tobytes())
                features["span"].int64_list.value.extend([window.start, window.end])
                if lesson := window.lesson:
                    features["teacher"].bytes_list.value.append(_soft_label(lesson.margins))
                    features["states"].bytes_list.value.append(lesson.states.tobytes())
                writer.write(record.SerializeToString(deterministic=True))
    except tf.errors.OpError as error:
        raise SquadError(f"Cannot write {path}: {error.message}") from error


def _soft_label(margins: np.ndarray) -> bytes:
    """Start and end probabilities, `[slot + tokens, 2]` in float16."""
    logits = np.concatenate([np.zeros((1, 2)), margins]) / TEMPERATURE
    odds = np.exp(logits - logits.max(0))
    return (odds / odds.sum(0)).astype("<f2").tobytes()


def epoch_of_records(
    buckets: Sequence[Bucket], folder: Path, batch_size: int, seed: tf.Tensor
) -> tf.data.Dataset:
    """Unparsed batches and their padded lengths, in an order that only `seed` decides.

    Call it while tf.data traces a function.
    """
    # Shuffles mix in the graph's seed, which would otherwise be whatever the user set globally.
    tf.compat.v1.get_default_graph().seed = 1

    def of_like_length(pool: tf.Tensor) -> tf.data.Dataset:
        """Where shapes may vary, a step can then leave out most of the padding."""
        by_size = tf.gather(pool, tf.argsort(tf.strings.length(pool), stable=True))
        firsts = tf.range(0, tf.size(pool), batch_size)
        # The hash of each batch's first record gives an order that differs from pool to pool.
        keys = tf.strings.to_hash_bucket_fast(tf.gather(by_size, firsts), 2**31)
        starts = tf.data.Dataset.from_tensor_slices(tf.gather(firsts, tf.argsort(keys)))
        return starts.map(lambda first: by_size[first : first + batch_size])

    def batches(bucket: Bucket) -> tf.data.Dataset:
        lengths = tf.constant([bucket.context_length, bucket.question_length])
        return (
            tf.data.Dataset.from_tensor_slices([str(folder / name) for name in bucket.shards])
            .shuffle(len(bucket.shards), seed)
            .interleave(tf.data.TFRecordDataset, cycle_length=8)
            .shuffle(_SHUFFLED_WINDOWS, seed)
            .batch(_BATCHES_SORTED_TOGETHER * batch_size)
            .flat_map(of_like_length)
            .map(lambda records: (records, lengths))
        )

    turns = np.repeat(np.arange(len(buckets)), [bucket.batches(batch_size) for bucket in buckets])
    order = tf.data.Dataset.from_tensor_slices(turns.astype(np.int64)).shuffle(len(turns), seed)
    return tf.data.Dataset.choose_from_datasets([batches(bucket) for bucket in buckets], order)


def parser(lexicon: np.ndarray, batch_size: int, taught: bool) -> Callable[..., tuple]:
    """Makes `(rows, span [B, 2], weight [B])` of a batch of records and its lengths.

    If they are `taught`, the label holds `span`, `teacher` `[B, 2, T]` and `states` `[B, T, S]`.
    A short batch is filled with rows of weight 0, which spares XLA a new shape.
    """
    rows = tf.constant(lexicon)

    def parse(batch: tf.Tensor, lengths: tf.Tensor) -> tuple:
        parsed = tf.io.parse_example(batch, _FEATURES)
        filler = [0, batch_size - tf.size(batch)]
        inputs = {}
        for index, name in enumerate(_TEXTS):
            ids = tf.io.decode_raw(parsed[name], tf.int32, fixed_length=4 * (lengths[index] - 1))
            ids = tf.ensure_shape(tf.pad(ids, [filler, [1, 0]]), [batch_size, None])
            inputs[name] = tf.gather(rows, ids)
        spans = tf.pad(tf.cast(parsed["span"], tf.int32), [filler, [0, 0]])
        labels = tf.ensure_shape(spans, [batch_size, 2])
        if taught:
            # As integers, since padded float16 is not decoded.
            bits = tf.io.decode_raw(parsed["teacher"], tf.int16, fixed_length=4 * lengths[0])
            soft = tf.cast(tf.bitcast(tf.pad(bits, [filler, [0, 0]]), tf.float16), tf.float32)
            soft = tf.transpose(tf.reshape(soft, [batch_size, -1, 2]), [0, 2, 1])
            size = STATE_WIDTH * (lengths[0] - 1)
            steps = tf.io.decode_raw(parsed["states"], tf.int8, fixed_length=size)
            states = tf.pad(tf.cast(steps, tf.float32) / STATE_STEPS, [filler, [STATE_WIDTH, 0]])
            states = tf.reshape(states, [batch_size, -1, STATE_WIDTH])
            labels = {"span": labels, "teacher": soft, "states": states}
        return inputs, labels, tf.sequence_mask(tf.size(batch), batch_size, tf.float32)

    return parse
