"""Training into a run folder, in a way that can stop at any moment and go on to the same result."""

import contextlib
import dataclasses
import logging
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from squad_tf import files
from squad_tf.data.prepared import PreparedData
from squad_tf.errors import SquadError
from squad_tf.models.catalogue import Blueprint
from squad_tf.stored_reader import StoredReader
from squad_tf.training import combining, run_record, strategies
from squad_tf.training.keeper import RunKeeper
from squad_tf.training.model import ReaderModel
from squad_tf.training.optimizers import build_optimizer
from squad_tf.training.options import TrainingOptions

_LOG = logging.getLogger(__name__)

DEFAULT_MODEL = "qanet_small"


@dataclasses.dataclass(frozen=True)
class _Start:
    """What a run begins with. `origin` identifies the trained weights that `load` puts in."""

    blueprint: Blueprint
    origin: dict[str, Any] = dataclasses.field(default_factory=dict)
    load: Callable[[ReaderModel], None] = lambda model: None
    trains: bool = True


def train(
    data: files.PathLike,
    out: files.PathLike,
    model: str | None = None,
    *,
    init: files.PathLike | None = None,
    sizes: Mapping[str, Any] | None = None,
    **options: Any,
) -> dict[str, float]:
    """Trains or resumes a run, and returns the dev scores of its best reader.

    `init` is a reader to fine-tune, `sizes` change the model's config, and `options` are the
    fields of `TrainingOptions`. Workers other than the chief get an empty result.
    """
    settings = TrainingOptions(**options)
    strategy = strategies.choose_strategy()  # Workers must meet before any other TensorFlow op.
    prepared = PreparedData(data)
    if init is None:
        start = _Start(Blueprint.named(model or DEFAULT_MODEL, **(sizes or {})))
    else:
        reader = StoredReader.read(init)
        prepared.vocabulary.require_same(reader.vocabulary, str(data), str(init))
        blueprint = Blueprint.from_json(reader.network).changed(sizes or {})
        if model not in (None, blueprint.name):
            raise SquadError(f"{init} is a {blueprint.name}, so it cannot start a {model}.")
        start = _Start(blueprint, {"init": reader.fingerprint}, lambda new: new.start_from(reader))
    return _run(start, prepared, Path(out), settings, strategy)


def combine(
    method: str,
    members: Sequence[files.PathLike],
    data: files.PathLike,
    out: files.PathLike,
    *,
    fit_on: str = "calibration",
    freeze_members: bool = False,
    **options: Any,
) -> dict[str, float]:
    """Combines readers into a run with its own threshold, and returns its dev scores.

    `calibrated` fits its tables on the split `fit_on`. Only `joint` is trained.
    """
    if fit_on not in ("calibration", "train"):
        raise SquadError(f"fit_on must be calibration or train, not {fit_on!r}.")
    settings = TrainingOptions(**options)
    strategy = strategies.choose_strategy()
    blueprint, readers = combining.read_members(method, members)
    prepared = PreparedData(data)
    prepared.vocabulary.require_same(readers[0].vocabulary, str(data), str(members[0]))
    if method == "calibrated" and not prepared.steps_per_epoch(1, fit_on):
        raise SquadError(f"{data} is too small to have calibration passages. Use --fit_on train.")

    def load(model: ReaderModel) -> None:
        combining.start_from_members(model, readers, freeze_members)
        if method == "calibrated":
            combining.fit_calibration(model.network, prepared.dataset(fit_on))

    origin = {
        "members": [reader.fingerprint for reader in readers],
        "fit_on": fit_on,
        "freeze_members": freeze_members,
    }
    start = _Start(blueprint, origin, load, trains=method == "joint")
    return _run(start, prepared, Path(out), settings, strategy)


def _run(
    start: _Start,
    data: PreparedData,
    folder: Path,
    options: TrainingOptions,
    strategy: tf.distribute.Strategy,
) -> dict[str, float]:
    plan = options.resolved(
        data.steps_per_epoch(options.batch_size), fine_tuning=bool(start.origin)
    )
    steps = plan["max_steps"] if start.trains else 0
    workers = strategies.Workers(strategy)
    with contextlib.ExitStack() as stack:
        stack.enter_context(_plain_errors())
        if workers.is_chief:
            stack.enter_context(files.owned_folder(folder, run_record.FILE_NAME))
            identity = {
                "model": start.blueprint.to_json(),
                "data": data.fingerprint,
                **start.origin,
            }
            run_record.claim(folder, identity | (plan if start.trains else {}))
        is_entered = strategy is tf.distribute.get_strategy()
        with contextlib.nullcontext() if is_entered else strategy.scope():
            model = ReaderModel(start.blueprint, data, options.precision, options.seed)
            start.load(model)
            optimizer = build_optimizer(steps, options.optimizer, plan["learning_rate"])
            model.compile(
                optimizer, "auto" if options.xla is None else options.xla, options.accumulation
            )
        model.card["data"] = {name: data.manifest[name] for name in ("sources", "counts")}
        keeper = RunKeeper(model, data, folder, options, workers, steps, plan["eval_steps"])
        if keeper.step:
            _LOG.info(f"Resuming from step {keeper.step}")
        elif start.origin and workers.is_chief and not keeper.history:
            keeper.score()  # The starting weights compete for best reader.
            keeper.save()
        if keeper.step < steps:
            _LOG.info(
                f"Training {start.blueprint.name} for {steps:,} steps; the first few compile."
            )
            batches = data.stream(
                options.batch_size, options.seed, keeper.step, plan["excerpt_steps"]
            )
            with _signals_to(keeper):
                model.fit(
                    batches, steps_per_epoch=steps - keeper.step, callbacks=[keeper], verbose=0
                )
            workers.highest(0)  # No worker leaves while the chief is still writing.
        if keeper.step < steps:
            _LOG.info(f"Saved step {keeper.step}. Run the same command to go on.")
            raise (
                KeyboardInterrupt
                if keeper.signal == signal.SIGINT
                else SystemExit(128 + keeper.signal)
            )
        return StoredReader.read(folder).card["scores"] if workers.is_chief else {}


@contextlib.contextmanager
def _signals_to(keeper: RunKeeper) -> Iterator[None]:
    """Lets Ctrl-C and SIGTERM wait for the end of the step. A second one acts at once."""
    numbers = (signal.SIGINT, signal.SIGTERM)
    is_main = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.getsignal(number) or signal.SIG_DFL for number in numbers if is_main}

    def note(number: int, frame: object) -> None:
        keeper.signal = number
        signal.signal(number, earlier[signal.Signals(number)])

    for number in earlier:
        signal.signal(number, note)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    """Names the cause of failures that come from the machine, not from the code."""
    try:
        yield
    except (
        tf.errors.ResourceExhaustedError,
        tf.errors.DataLossError,
        tf.errors.NotFoundError,
    ) as error:
        cause = error.message.strip()[-500:]
        raise SquadError(
            f"Training stopped, and the last checkpoint is kept. If memory ran out, try "
            f"--accumulation 4. The cause: {cause}"
        ) from error
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise SquadError(
            "Lost contact with another worker. Start them all again to resume."
        ) from error
