"""A prepared data folder, opened for training."""

import functools
from pathlib import Path

import tensorflow as tf

from squad_tf import files
from squad_tf.data import shards
from squad_tf.data.examples import Example
from squad_tf.data.excerpts import excerpt
from squad_tf.data.reading import read_examples
from squad_tf.errors import SquadError
from squad_tf.text.settings import TextSettings
from squad_tf.text.vocabulary import Vocabulary

MANIFEST = "manifest.json"
LEXICON = "lexicon.npz"
SPLITS = ("train", "calibration", "dev")


class PreparedData:
    """What `prepare` or `distill` wrote. Opening it checks every file against its checksum."""

    def __init__(self, folder: files.PathLike) -> None:
        if not (Path(folder) / MANIFEST).is_file():
            raise SquadError(f"{folder} is not prepared data. Make it with `squad-tf prepare`.")
        self.manifest = files.read_record(Path(folder) / MANIFEST)
        self.fingerprint: str = self.manifest["fingerprint"]
        self._folder = Path(folder).resolve() / self.fingerprint
        for name, expected in self.manifest["checksums"].items():
            path = self._folder / name
            if not path.is_file() or files.checksum(path) != expected:
                raise SquadError(f"{path} is missing or damaged. Run `squad-tf prepare` again.")
        self.settings = TextSettings(**self.manifest["settings"])
        self.vocabulary = Vocabulary.load(self._folder, self.manifest["vocabulary"])
        self._lexicon = files.read_arrays(self._folder / LEXICON)["rows"]
        self._buckets = {
            split: [shards.Bucket(**bucket) for bucket in buckets]
            for split, buckets in self.manifest["splits"].items()
        }

    @functools.cached_property
    def dev(self) -> list[Example]:
        """The dev questions as text, to be scored the way users' questions are answered."""
        return self.examples("dev")

    def examples(self, split: str) -> list[Example]:
        """A split's questions as text. Those of train include any unlabelled ones."""
        name = f"{split}.json"
        is_stored = name in self.manifest["checksums"]
        return read_examples(self._folder / name, quiet=True) if is_stored else []

    def steps_per_epoch(self, batch_size: int, split: str = "train") -> int:
        """The number of batches in one pass over a split."""
        return sum(bucket.batches(batch_size) for bucket in self._buckets[split])

    def dataset(
        self, split: str = "train", batch_size: int = 32, seed: int = 0, excerpts: bool = False
    ) -> tf.data.Dataset:
        """One epoch of `train`, `dev` or `calibration` for `model.fit`, reshuffled at each pass.

        `excerpts` cuts each passage to its most telling sentences, which is faster to learn from.
        """
        if not self._buckets.get(split):
            present = ", ".join(name for name, buckets in self._buckets.items() if buckets)
            raise SquadError(f"This data has no {split} windows. It has: {present}.")
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        count = self.steps_per_epoch(batch_size, split)
        batches = self._batches(split, batch_size, seeds, 0, count if excerpts else 0)
        return batches.apply(tf.data.experimental.assert_cardinality(count))

    def stream(
        self, batch_size: int, seed: int, first_step: int = 0, excerpt_steps: int = 0
    ) -> tf.data.Dataset:
        """Endless training batches. The batch at each step follows from the seed and the step.

        Those before step `excerpt_steps` are excerpts.
        """
        epoch, position = divmod(first_step, self.steps_per_epoch(batch_size))
        seeds = tf.data.Dataset.counter(1 + seed * 1_000_003 + epoch)
        return self._batches("train", batch_size, seeds, position, excerpt_steps - first_step)

    def _batches(
        self, split: str, batch_size: int, seeds: tf.data.Dataset, skipped: int, excerpted: int
    ) -> tf.data.Dataset:
        """After `skipped` batches come `excerpted` of excerpts, and then whole windows."""
        buckets = self._buckets[split]
        taught = split == "train" and "teacher" in self.manifest["sources"]
        parse = shards.parser(self._lexicon, batch_size, taught)
        usual_question = min(bucket.question_length for bucket in buckets)

        def epoch(seed: tf.Tensor) -> tf.data.Dataset:
            records = shards.epoch_of_records(buckets, self._folder, batch_size, seed)
            return records.enumerate().map(lambda n, batch: (tf.stack([seed, n]), batch))

        def finish(number: tf.Tensor, seeded: tuple) -> tuple:
            seed, batch = seeded
            inputs, labels, weights = parse(*batch)
            if excerpted > 0:
                whole = inputs, labels
                cut = functools.partial(excerpt, *whole, usual_question, seed)
                inputs, labels = tf.cond(number < excerpted, cut, lambda: whole)
            return inputs, labels, weights

        options = tf.data.Options()
        options.autotune.enabled = False  # Nothing here is tuned, and its thread can stall an exit.
        # Every worker sees the same batches and takes its own rows, so all share a shape each step.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        batches = seeds.flat_map(epoch).skip(skipped).enumerate().map(finish)
        return batches.prefetch(4).with_options(options)
