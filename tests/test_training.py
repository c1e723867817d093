"""The fit step, optimizers, run folders and fine-tuning, in one process."""

import errno
import itertools
import json
import os
import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import squad_tf
from squad_tf import Example, SquadError, files
from squad_tf.data.examples import Span, to_squad
from squad_tf.models.network import learned_weights
from squad_tf.training.losses import Labels, span_loss
from squad_tf.training.model import PRECISIONS
from squad_tf.training.optimizers import WarmupAndDecay
from squad_tf.training.strategies import choose_strategy
from tests.helpers import TINY, assert_all_close, checkpoint_arrays, softmax, write_json

SMALL = TINY["qanet_small"]


def weights_of(model):
    return [weight.numpy() for weight in learned_weights(model.network)]


@pytest.mark.parametrize("options", [{"accumulation": 3, "jit_compile": False}, {}], ids=str)
def test_a_step_is_clipped_descent_on_the_mean_loss(data, options):
    model = squad_tf.build_model("qanet_small", data, seed=0, **SMALL)
    inputs, spans, _ = next(iter(data.dataset(batch_size=8)))
    with tf.GradientTape() as tape:  # On the five rows that will have a weight.
        logits = model.network({name: rows[:5] for name, rows in inputs.items()})
        entropy = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        loss = entropy(spans[:5, 0], logits["start_logits"]) + entropy(
            spans[:5, 1], logits["end_logits"]
        )
    dense = [tf.convert_to_tensor(g) for g in tape.gradient(loss, model.network.trainable_weights)]
    gradients, norm = tf.clip_by_global_norm(dense, 0.1)
    expected = [w - g for w, g in zip(weights_of(model), gradients, strict=True)]
    model.compile(keras.optimizers.SGD(1.0, global_clipnorm=0.1), **options)
    batch = tf.data.Dataset.from_tensors((inputs, spans, tf.sequence_mask(5, 8, tf.float32)))
    assert model.fit(batch, verbose=0).history["loss"] == pytest.approx([float(loss)], rel=1e-5)
    assert norm > 0.1
    assert_all_close(weights_of(model), expected, 1e-6)


def test_a_plain_fit_script_keeps_raw_and_averaged_weights(data):
    model = squad_tf.build_model("qanet_small", data, seed=0, **SMALL)
    model.compile(keras.optimizers.SGD(0.1), jit_compile=False)
    seen = []
    watch = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda *_, **__: seen.append(weights_of(model))
    )
    callbacks = [watch, squad_tf.DevScores(data.dev)]
    history = model.fit(
        data.dataset().take(4), validation_data=data.dataset("dev"), callbacks=callbacks, verbose=0
    ).history
    expected = seen[0]
    for step, weights in enumerate(seen[1:], start=1):
        decay = (1 + step) / (10 + step)
        expected = [decay * a + (1 - decay) * w for a, w in zip(expected, weights, strict=True)]
    reader = model.reader()
    assert_all_close(reader.stored.weights, expected, 1e-6)
    assert_all_close(weights_of(model), seen[-1], 0)
    assert history["dev_f1"] == [squad_tf.evaluate(data.dev, reader.predict(data.dev))["f1"]]
    assert history["val_loss"][0] > 0 and reader.threshold != 0


def test_the_loss_of_an_iterative_decoder_sums_the_rounds_it_took():
    logits = np.random.default_rng(0).normal(size=(1, 3, 2, 4)).astype("float32")
    outputs = {"round_logits": logits, "round_weights": tf.constant([[1.0, 1.0, 0.0]])}
    expected = -np.log(softmax(logits))[0, :2, [0, 1], [1, 3]].sum()
    assert float(span_loss(outputs, Labels.of(tf.constant([[1, 3]])))[0]) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "precision"),
    [*itertools.product(["qanet", "dcn"], PRECISIONS[1:]), ("qanet_small", "mixed_float16")],
)
def test_mixed_precision_learns_with_float32_logits(data, name, precision):
    model = squad_tf.build_model(name, data, precision=precision, seed=0, **TINY[name])
    model.compile(squad_tf.build_optimizer(93, learning_rate=0.01))
    losses = model.fit(data.dataset(), epochs=3, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
    assert model.network.get_layer("attention").compute_dtype == precision.removeprefix("mixed_")
    assert model(next(iter(data.dataset()))[0])["end_logits"].dtype == tf.float32
    is_scaled = isinstance(model.optimizer, keras.optimizers.LossScaleOptimizer)
    assert is_scaled == (precision == "mixed_float16")
    assert model.reader().network.get_layer("attention").compute_dtype == "float32"


def test_schedules_and_published_settings():
    for steps in (100, 10_000):
        rates = [float(WarmupAndDecay(1.0, steps)(int(steps * at))) for at in (0, 0.05, 0.525, 1)]
        assert rates == pytest.approx([20 / steps, 1, 0.5, 0], abs=0.01)
    adadelta, adam = (squad_tf.build_optimizer(9, name) for name in ("adadelta", "adam"))
    assert (float(adadelta.learning_rate), adadelta.rho, adadelta.epsilon) == (0.5, 0.9, 1e-6)
    assert (adam.beta_1, adam.beta_2, adam.epsilon) == (0.8, 0.999, 1e-7)
    weight = keras.Variable([1000.0])
    for _ in range(10):
        adam.apply([tf.zeros(1)], [weight])
    assert float(weight[0]) < 1000  # Only L2 can have moved it.
    assert float(adam.learning_rate) == pytest.approx(1e-3 * np.log(11) / np.log(1000))


def test_the_default_optimizer_makes_only_the_updates_of_matrices_orthogonal(data):
    weights = squad_tf.build_model("qanet_small", data, seed=0, **SMALL).trainable_weights
    chance = np.random.default_rng(0)
    gradients = [1 + chance.random(weight.shape, "float32") for weight in weights]
    for weight in weights:
        weight.assign(np.zeros(weight.shape))
    squad_tf.build_optimizer(1, learning_rate=1.0).apply(gradients, weights)
    for weight in weights:
        if weight.name == "kernel" and weight.shape[1] > 1:
            sizes = np.linalg.svd(weight.numpy(), compute_uv=False)
            assert np.median(sizes) > sizes[0] / 2, weight.path
        else:  # Adam's first step is the sign of the gradient.
            np.testing.assert_allclose(weight.numpy(), -1, atol=0.01, err_msg=weight.path)


def test_a_run_records_itself_and_keeps_its_best_reader(run, data):
    record = json.loads((run / "run.json").read_text())
    assert (record["settings"]["data"], record["settings"]["seed"]) == (data.fingerprint, 0)
    assert record["versions"]["keras"] == keras.__version__
    reader = squad_tf.load(run)
    scored = [
        entry["dev/f1"]
        for entry in json.loads((run / "history.json").read_text())
        if "dev/f1" in entry
    ]
    assert squad_tf.evaluate(data.dev, reader.predict(data.dev))["f1"] == max(scored) > 90
    [log] = (run / "tensorboard").iterdir()
    events = tf.compat.v1.train.summary_iterator(str(log))
    tags = {value.tag for event in events for value in event.summary.value}
    assert tags == {"loss", "dev/exact", "dev/f1", "dev/AvNA", "dev/samples"}


def train(task, out, **options):
    options = {"sizes": SMALL, "max_steps": 6, "eval_steps": 6, "xla": False, **options}
    return squad_tf.train(task / "data", out, **options)


def test_other_settings_and_a_second_process_are_refused(task, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    with pytest.raises(
        SquadError, match="width was 16 and is now 8.*max_steps was 200 and is now 6"
    ):
        train(task, copy, sizes={**SMALL, "width": 8})
    with files.owned_folder(copy, "run.json"), pytest.raises(SquadError, match="Another process"):
        train(task, copy)
    assert (copy / "checkpoint.npz").read_bytes() == (run / "checkpoint.npz").read_bytes()


def test_another_programs_run_json_is_left_alone(task, tmp_path):
    write_json(tmp_path / "run.json", {"mine": 1})
    with pytest.raises(SquadError, match="not a squad-tf file"):
        train(task, tmp_path)
    assert (tmp_path / "run.json").read_text() == '{"mine": 1}'


def test_a_nan_loss_stops_and_keeps_the_last_good_checkpoint(task, tmp_path):
    with pytest.raises(SquadError, match="NaN or infinite at step"):
        train(task, tmp_path / "run", optimizer="adadelta", learning_rate=1e30, checkpoint_steps=1)
    arrays = checkpoint_arrays(tmp_path / "run")
    assert arrays[0] >= 1 and all(np.isfinite(array).all() for array in arrays)


def test_a_full_disk_stops_and_keeps_the_last_good_checkpoint(task, tmp_path, monkeypatch):
    def fsync(descriptor):
        if (tmp_path / "run" / "checkpoint.npz").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(SquadError, match="No space left"):
        train(task, tmp_path / "run", checkpoint_steps=2)
    assert checkpoint_arrays(tmp_path / "run")[0] == 2
    assert not list((tmp_path / "run").glob(".*.partial"))


def test_fine_tuning_learns_new_words_and_keeps_the_threshold(run, tmp_path):
    examples = [
        Example(str(n), "Which berth?", f"Berth number zx{n} awaits.", (Span("Berth", 0),))
        for n in range(200)
    ]
    squad_tf.prepare(
        write_json(tmp_path / "own.json", to_squad(examples)), out=tmp_path / "data", like=run
    )
    scores = squad_tf.train(tmp_path / "data", tmp_path / "run", init=run, xla=False)
    start = json.loads((tmp_path / "run" / "history.json").read_text())[0]
    assert start["step"] == 0 and scores["f1"] > start["dev/f1"] + 50
    assert squad_tf.load(tmp_path / "run").threshold == squad_tf.load(run).threshold


def test_a_script_can_start_from_a_reader(run):
    reader = squad_tf.load(run)
    start = squad_tf.ReaderModel.from_reader(reader).stored()
    assert (start.fingerprint, start.threshold) == (reader.stored.fingerprint, reader.threshold)


def test_the_starting_weights_win_when_fine_tuning_does_harm(task, run, tmp_path):
    train(task, tmp_path / "run", init=run, learning_rate=3.0)
    assert (
        squad_tf.load(tmp_path / "run").stored.fingerprint == squad_tf.load(run).stored.fingerprint
    )


def test_data_of_another_vocabulary_is_refused(task, tmp_path):
    with pytest.raises(SquadError, match="vocabularies differ.*--like"):
        squad_tf.train(task / "data", tmp_path / "run", init="shipped")


def test_several_gpus_are_mirrored_and_only_lstms_give_up_xla_for_cudnn(data, monkeypatch):
    """The choices alone, with a pretended device list: no test here has a GPU."""
    built = {name: squad_tf.build_model(name, data, **TINY[name]) for name in ("bidaf", "qanet")}
    monkeypatch.setattr(tf.config, "list_logical_devices", lambda kind: ["first", "second"])
    monkeypatch.setattr(tf.distribute, "MirroredStrategy", lambda: "mirrored")
    assert choose_strategy() == "mirrored"
    for name, model in built.items():
        model.compile("sgd")
        assert (model.uses_xla, model.forms.cudnn) == (name == "qanet", name == "bidaf")
        assert not model.forms.shifted_depthwise


@pytest.mark.parametrize(
    ("name", "sizes", "on_cpu", "on_gpu"),
    [
        ("qanet_small", TINY["qanet_small"], True, True),
        ("qanet_small", {**TINY["qanet_small"], "width": 192}, False, True),
        ("bidaf", TINY["bidaf"], False, False),
    ],
)
def test_xla_is_the_default_only_where_it_pays(name, sizes, on_cpu, on_gpu, data, monkeypatch):
    model = squad_tf.build_model(name, data, **sizes)
    for has_gpu, expected in ((False, on_cpu), (True, on_gpu)):
        monkeypatch.setattr("squad_tf.training.model.has_gpu", lambda value=has_gpu: value)
        model.compile()
        assert model.uses_xla == expected
