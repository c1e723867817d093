"""A prepared data folder, opened for training."""

import functools
from pathlib import Path

import tensorflow as tf

from squad_tf import files
from squad_tf.data import shards
from squad_tf.data.examples import Example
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

    def dataset(self, split: str = "train", batch_size: int = 32, seed: int = 0) -> tf.data.Dataset:
        """One epoch of `train`, `dev` or `calibration` for `model.fit`, reshuffled at each pass."""
        if not self._buckets.get(split):
            present = ", ".join(name for name, buckets in self._buckets.items() if buckets)
            raise SquadError(f"This data has no {split} windows. It has: {present}.")
        seeds = tf.data.Dataset.random(seed, rerandomize_each_iteration=True).take(1)
        batches = self._batches(split, batch_size, seeds)
        count = self.steps_per_epoch(batch_size, split)
        return batches.apply(tf.data.experimental.assert_cardinality(count))

    def stream(self, batch_size: int, seed: int, first_step: int = 0) -> tf.data.Dataset:
        """Endless training batches. The batch at each step follows from the seed and the step."""
        epoch, position = divmod(first_step, self.steps_per_epoch(batch_size))
        seeds = tf.data.Dataset.counter(1 + seed * 1_000_003 + epoch)
        return self._batches("train", batch_size, seeds, position)

    def _batches(
        self, split: str, batch_size: int, seeds: tf.data.Dataset, skipped: int = 0
    ) -> tf.data.Dataset:
        buckets = self._buckets[split]
        records = seeds.flat_map(
            lambda seed: shards.epoch_of_records(buckets, self._folder, batch_size, seed)
        )
        taught = split == "train" and "teacher" in self.manifest["sources"]
        return shards.parse_batches(records.skip(skipped), self._lexicon, batch_size, taught)
