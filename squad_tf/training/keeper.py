"""The callback that looks after a run: progress, dev scores, the best reader and checkpoints."""

import logging
import math
import textwrap
import time
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tqdm

from squad_tf import files
from squad_tf.data.prepared import PreparedData
from squad_tf.training import checkpoints
from squad_tf.training.dev_scores import DevScorer
from squad_tf.training.model import ReaderModel
from squad_tf.training.options import TrainingOptions
from squad_tf.training.strategies import Workers

_LOG = logging.getLogger(__name__)

HISTORY = "history.json"

_STEPS_A_LOSS = 50
_SAMPLE_ANSWERS = 10


class RunKeeper(keras.callbacks.Callback):
    """Only the chief scores and writes. Setting `signal` ends the run after a checkpoint."""

    def __init__(
        self,
        model: ReaderModel,
        data: PreparedData,
        folder: Path,
        options: TrainingOptions,
        workers: Workers,
        steps: int,
        eval_steps: int,
    ) -> None:
        super().__init__()
        self.set_model(model)
        self._folder, self._options, self._workers = folder, options, workers
        self._steps, self._eval_steps = steps, eval_steps
        self.history = checkpoints.restore(model, folder, workers)
        self.step = int(model.step.numpy())
        self.signal = 0
        self._losses: list[float] = []
        self._saved_at = time.monotonic()
        self._began = self._saved_at - (self.history[-1]["seconds"] if self.history else 0)
        if workers.is_chief:
            self._scorer = DevScorer(data.dev)
            self._summaries = tf.summary.create_file_writer(str(folder / "tensorboard"))

    def on_train_begin(self, logs: dict[str, Any] | None = None) -> None:
        hidden = None if self._workers.is_chief else True  # None hides it unless on a terminal.
        self._bar = tqdm.tqdm(total=self._steps, initial=self.step, unit=" steps", disable=hidden)

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self.step += 1
        loss = float(tf.squeeze(logs["loss"]))
        if not math.isfinite(loss):
            raise checkpoints.diverged("The loss", self.step)
        self._losses.append(loss)
        self.model.reset_metrics()  # So that the next loss is one batch's, not a running mean.
        self._bar.update()
        self.model.stop_training = stopping = self._agreed_signal()
        if not self._workers.is_chief:
            return
        is_last = self.step == self._steps
        if self.step % _STEPS_A_LOSS == 0 or is_last:
            self._record_loss()
        if scoring := self.step % self._eval_steps == 0 or is_last:
            self.score()
        by_steps = (
            self._options.checkpoint_steps and self.step % self._options.checkpoint_steps == 0
        )
        by_time = time.monotonic() - self._saved_at > self._options.checkpoint_seconds
        if stopping or scoring or by_steps or by_time:
            self.save()

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._bar.close()

    def _agreed_signal(self) -> bool:
        highest = self._workers.highest(self.signal)
        self.signal = highest or self.signal
        return bool(highest)

    def _record(self, figures: dict[str, float]) -> None:
        seconds = round(time.monotonic() - self._began, 1)
        self.history.append({"step": self.step, "seconds": seconds, **figures})
        with self._summaries.as_default(step=self.step):
            for name, value in figures.items():
                tf.summary.scalar(name, value)

    def _record_loss(self) -> None:
        loss = sum(self._losses) / len(self._losses)
        self._losses.clear()
        self._record({"loss": loss})
        self._bar.set_postfix(loss=f"{loss:.3f}")
        if self._bar.disable and self.step % (10 * _STEPS_A_LOSS) == 0:
            _LOG.info(f"Step {self.step:,} of {self._steps:,}: loss {loss:.3f}")

    def score(self) -> None:
        """Scores the averaged weights on dev, and keeps them as the reader if none did better."""
        self.model.card["step"] = self.step
        scored = self._scorer.score(self.model.stored())
        scores = scored.card["scores"]
        is_best = all(scores["f1"] >= entry.get("dev/f1", 0) for entry in self.history)
        if is_best:
            scored.write(self._folder)
        self._record({f"dev/{name}": scores[name] for name in ("exact", "f1", "AvNA")})
        with self._summaries.as_default(step=self.step):
            tf.summary.text("dev/samples", self._sample_answers())
        _LOG.info(
            f"Step {self.step:,}: dev EM {scores['exact']:.2f}, F1 {scores['f1']:.2f}, "
            f"AvNA {scores['AvNA']:.2f}" + (" (best so far)" if is_best else "")
        )

    def _sample_answers(self) -> str:
        examples = self._scorer.examples
        samples = [
            f"{e.question!r}\n  gold: {[gold.text for gold in e.answers or ()]}\n"
            f"  said: {self._scorer.predictions[e.id]!r}"
            for e in examples[:: math.ceil(len(examples) / _SAMPLE_ANSWERS)]
        ]
        return textwrap.indent("\n".join(samples), "    ")  # TensorBoard renders Markdown.

    def save(self) -> None:
        """Writes the checkpoint, and the history for people and scripts to read."""
        files.write_json(self._folder / HISTORY, self.history)
        checkpoints.save(self.model, self.history, self._folder)
        self._summaries.flush()
        self._saved_at = time.monotonic()
