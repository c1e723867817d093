"""One harness over every architecture and combiner."""

import json
import shutil

import keras
import numpy as np
import pytest

import squad_tf
from squad_tf import SquadError, layers, models
from squad_tf.models.catalogue import ARCHITECTURES, COMBINERS
from squad_tf.models.network import members_of
from squad_tf.training import checks
from tests.helpers import TINY, cli, python, softmax


def test_the_harness_covers_every_built_in_architecture():
    assert set(TINY) == {name for name in ARCHITECTURES if not name.startswith("test_")}


@pytest.mark.parametrize(
    "name", [n if n == "qanet" else pytest.param(n, marks=pytest.mark.slow) for n in TINY]
)
def test_an_architecture_learns_ignores_padding_and_exports(name):
    assert squad_tf.check_model(name, **TINY[name]) >= 90


@pytest.mark.slow
@pytest.mark.parametrize("method", COMBINERS)
def test_a_combiner_passes_the_same_checks(method, task, data, run, bidaf_run, tmp_path, capsys):
    status, out, err = cli(
        capsys, "combine", f"--method={method}", f"--members={run},{bidaf_run}",
        f"--data={task / 'data'}", f"--out={tmp_path / 'run'}", "--max_steps=6", "--noxla",
    )  # fmt: skip
    assert status == 0, err
    reader = squad_tf.load(tmp_path / "run")
    assert checks.check_trained(reader, data, tmp_path / "export") == json.loads(out)["f1"]
    assert reader.stored.card["threshold_tuned"]
    if method == "calibrated":
        table = reader.network.get_layer("start_calibration_1")
        assert not np.allclose(table.claimed.numpy(), table.observed.numpy())


def test_the_harness_catches_a_padding_leak(data):
    def leaky(inputs, config):
        x = keras.layers.Conv1D(4, 3, padding="same")(models.embed(inputs, config).context)
        return models.point(x, x, inputs)

    squad_tf.add_architecture("test_leaky", leaky)
    with pytest.raises(AssertionError, match="Padding changes"):
        checks.check_padding(squad_tf.build_model("test_leaky", data, width=4).reader(), data)


@pytest.fixture
def inputs(data):
    return next(iter(data.dataset("dev", 8)))[0]


def test_a_product_multiplies_distributions(run, bidaf_run, inputs):
    network = squad_tf.build_combiner("product", [run, bidaf_run]).network
    for name in ("start_logits", "end_logits"):
        one, other = (
            softmax(np.float64(squad_tf.load(r).network(inputs)[name])) for r in (run, bidaf_run)
        )
        expected = one * other / (one * other).sum(1, keepdims=True)
        np.testing.assert_allclose(np.exp(network(inputs)[name]), expected, atol=1e-5)


def test_a_product_of_a_reader_with_itself_ranks_spans_as_it_does(run, data):
    alone, squared = squad_tf.load(run), squad_tf.build_combiner("product", [run, run]).reader()
    alone.threshold = squared.threshold = -1e6
    texts = [e.question for e in data.dev[:20]], [e.context for e in data.dev[:20]]
    ranks = [
        [[(a.start, a.end) for a in row] for row in r.top_k_batch(*texts, 6)]
        for r in (alone, squared)
    ]
    assert ranks[0] == ranks[1]


def test_joint_starts_at_the_mean_and_can_equal_one_member(run, bidaf_run, inputs):
    network = squad_tf.build_combiner("joint", [run, bidaf_run]).network
    first, second = (squad_tf.load(member).network for member in (run, bidaf_run))
    for side in ("start", "end"):
        name = f"{side}_logits"
        mean = (first(inputs)[name] + second(inputs)[name]) / 2
        np.testing.assert_allclose(network(inputs)[name], mean, atol=1e-5)
        kernels = [member.get_layer(f"{side}_pointer").kernel.numpy() for member in (first, second)]
        network.get_layer(f"{side}_pointer").kernel.assign(np.vstack([kernels[0], 0 * kernels[1]]))
        np.testing.assert_allclose(network(inputs)[name], first(inputs)[name], atol=1e-5)


def test_frozen_members_stay_as_they_were(run, data):
    model = squad_tf.build_combiner("joint", [run, run], freeze_members=True)
    head = model.network.get_layer("start_pointer").kernel.numpy()
    model.compile(keras.optimizers.SGD(1.0), jit_compile=False)
    model.fit(data.dataset().take(2), verbose=0)
    trained = model.reader().network
    assert not np.array_equal(trained.get_layer("start_pointer").kernel.numpy(), head)
    original = squad_tf.load(run).network.get_weights()
    assert all(map(np.array_equal, members_of(trained)[1].get_weights(), original))


def test_members_with_other_vocabularies_are_refused(run):
    with pytest.raises(SquadError, match="vocabularies differ"):
        squad_tf.build_combiner("product", [run, "shipped"])


def test_qanet_has_the_papers_shape_and_shares_its_model_encoder(data):
    network = squad_tf.build_model("qanet", data).network
    stacks = [layer for layer in network.layers if isinstance(layer, layers.Encoder)]
    assert [(len(s.steps), len(s._inbound_nodes)) for s in stacks] == [(4 + 2, 2), (7 * (2 + 2), 3)]


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ({"width": 30, "heads": 4}, "multiple"),
        ({"widht": 8}, "no setting"),
        ({"width": "8"}, "int"),
    ],
)
def test_bad_sizes_are_refused(sizes, cause):
    with pytest.raises(SquadError, match=cause):
        models.Blueprint.named("qanet", **sizes)


def test_loading_imports_nothing_that_a_reader_names(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    record = json.loads((copy / "reader.json").read_text())
    (copy / "reader.json").write_text(
        json.dumps(record | {"network": {"name": "os", "config": {}}})
    )
    with pytest.raises(SquadError, match="no model named 'os'.*--import"):
        squad_tf.load(copy)
    np.savez(copy / record["weights"], np.array([print], object))
    with pytest.raises(SquadError, match="damaged"):
        squad_tf.load(copy)


ON_JAX = """
import sys
sys.modules["tensorflow"] = None
import numpy as np
from squad_tf.models import Blueprint, build_network
from squad_tf.models.network import assign, learned_weights
from squad_tf.stored_reader import StoredReader
stored = StoredReader.read(sys.argv[1])
network = build_network(Blueprint.from_json(stored.network), stored.vocabulary.table)
assign(learned_weights(network), stored.weights)
print(network(dict(np.load(sys.argv[2])))["end_logits"].tolist())
"""


@pytest.mark.slow
def test_weights_move_to_jax_with_no_tensorflow(run, bidaf_run, inputs, tmp_path):
    pytest.importorskip("jax")
    np.savez(tmp_path / "inputs.npz", **inputs)
    for folder in (run, bidaf_run):
        out, _ = python("-c", ON_JAX, folder, tmp_path / "inputs.npz", env={"KERAS_BACKEND": "jax"})
        expected = squad_tf.load(folder).network(inputs)["end_logits"]
        np.testing.assert_allclose(json.loads(out), expected, atol=1e-4)
