"""An export, used in the ways that TF Serving uses it."""

import concurrent.futures
import json
import os
import shutil
import subprocess
import time
import urllib.request

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2

import squad_tf
from tests.helpers import ROOT, free_port, python

QUESTIONS = ["When does the café open?", "Who built the mill?", "Who painted the moon?"]
CONTEXTS = [
    "🚀 The Cafe\u0301 İ opens at nine.",
    "\ufeffRain fell. " * 200 + "The mill was built by Zoë Ångström in 1820.",
    "Ink is blue.",
]

# A session, as in TF Serving, in a process that cannot import squad_tf.
IN_A_SESSION = """
import json, sys
sys.modules["squad_tf"] = None
import tensorflow as tf
with tf.compat.v1.Session(graph=tf.Graph()) as session:
    signature = tf.compat.v1.saved_model.load(session, ["serve"], sys.argv[1]).signature_def["serving_default"]
    feed = {signature.inputs[name].name: texts for name, texts in json.loads(sys.argv[2]).items()}
    answers = session.run(signature.outputs["answer"].name, feed)
print(json.dumps([answer.decode() for answer in answers]))
"""  # noqa: E501
REQUEST = {"question": QUESTIONS, "context": CONTEXTS}


@pytest.fixture(scope="module")
def expected(shipped):
    texts = [answer.text for answer in shipped.answer_batch(QUESTIONS, CONTEXTS)]
    assert texts == ["nine", "Zoë Ångström", ""]
    return texts


@pytest.fixture(scope="module")
def serve(shipped_export):
    saved = tf.saved_model.load(str(shipped_export))

    def serve(questions, contexts, signature="serving_default"):
        inputs = {
            "question": tf.constant(questions, tf.string),
            "context": tf.constant(contexts, tf.string),
        }
        return {name: x.numpy() for name, x in saved.signatures[signature](**inputs).items()}

    return serve


@pytest.fixture(scope="module")
def graph(shipped_export):
    content = (shipped_export / "saved_model.pb").read_bytes()
    return saved_model_pb2.SavedModel.FromString(content).meta_graphs[0]


def test_a_session_without_squad_tf_gives_the_same_answers(shipped_export, expected):
    assert (
        json.loads(python("-c", IN_A_SESSION, shipped_export, json.dumps(REQUEST))[0]) == expected
    )


@pytest.mark.skipif(
    "SQUAD_TF_OLD_PYTHON" not in os.environ, reason="needs a TensorFlow 2.20 Python"
)
def test_tensorflow_2_20_gives_the_same_answers(shipped_export, expected):
    arguments = [
        os.environ["SQUAD_TF_OLD_PYTHON"],
        "-c",
        IN_A_SESSION,
        shipped_export,
        json.dumps(REQUEST),
    ]
    assert json.loads(subprocess.check_output(arguments)) == expected


@pytest.mark.skipif("SQUAD_TF_LIBTENSORFLOW" not in os.environ, reason="needs libtensorflow")
def test_the_c_api_gives_the_same_answers(shipped_export, graph, expected, tmp_path):
    prefix = os.environ["SQUAD_TF_LIBTENSORFLOW"]
    build = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    build += ["-ltensorflow", "-ltensorflow_framework", "-Wl,--allow-shlib-undefined"]
    subprocess.run(["cc", ROOT / "tests" / "ask.c", "-o", tmp_path / "ask", *build], check=True)
    signature = graph.signature_def["serving_default"]
    tensors = signature.inputs["question"], signature.inputs["context"], signature.outputs["answer"]
    names = [part for tensor in tensors for part in tensor.name.split(":")]
    pairs = [text for pair in zip(QUESTIONS, CONTEXTS, strict=True) for text in pair]
    out = subprocess.check_output([tmp_path / "ask", shipped_export, *names, *pairs])
    assert out.decode().splitlines() == expected


def test_top_k_equals_the_readers(shipped, serve):
    served = serve(QUESTIONS, CONTEXTS, "top_k")
    for row, answers in enumerate(shipped.top_k_batch(QUESTIONS, CONTEXTS, 5)):
        assert [text.decode() for text in served["answer"][row]] == [a.text for a in answers]
        for name in ("start", "end", "score", "no_answer_probability"):
            np.testing.assert_allclose(
                served[name][row], [getattr(a, name) for a in answers], atol=1e-5
            )


@pytest.mark.parametrize("signature", ["serving_default", "top_k"])
def test_a_bad_row_gets_a_status_and_spares_its_batch(serve, signature):
    rows = [
        ("Who?", b"caf\xe9", b"invalid_utf8"),
        (b"\xff", "Ink is blue.", b"invalid_utf8"),
        ("Who?", " \n", b"empty"),
        ("", "Ink is blue.", b"empty"),
        ("Who?", "x" * 2_000_001, b"too_long"),
        ("why " * 513, "Ink is blue.", b"too_long"),
        (QUESTIONS[0], CONTEXTS[0], b"ok"),
    ]
    questions, contexts, statuses = zip(*rows, strict=True)
    served, alone = (
        serve(questions, contexts, signature),
        serve(questions[-1:], contexts[-1:], signature),
    )
    assert tuple(served["status"]) == statuses
    assert not served["end"][:-1].any() and np.isfinite(served["score"]).all()
    np.testing.assert_array_equal(served["answer"][-1:], alone["answer"])
    np.testing.assert_allclose(served["score"][-1:], alone["score"], atol=1e-5)
    assert serve([""], [""], signature)["status"].tolist() == [b"empty"]
    assert len(serve([], [], signature)["answer"]) == 0


def test_eight_threads_at_once(serve, expected):
    def ask(turn):
        return serve([QUESTIONS[turn % 3]], [CONTEXTS[turn % 3]])["answer"][0].decode()

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(ask, range(48))) == expected * 16


def test_signatures_are_dense_with_the_batch_first(graph):
    def shapes(tensors):
        assert all(tensor.WhichOneof("encoding") == "name" for tensor in tensors.values())
        return {name: [axis.size for axis in t.tensor_shape.dim] for name, t in tensors.items()}

    fields = "answer", "start", "end", "score", "no_answer_probability"
    for name, shape in (("serving_default", [-1]), ("top_k", [-1, 5])):
        assert shapes(graph.signature_def[name].inputs) == {"question": [-1], "context": [-1]}
        assert shapes(graph.signature_def[name].outputs) == {
            **dict.fromkeys(fields, shape),
            "status": [-1],
        }


def test_the_graph_has_only_core_ops_and_no_assertion_or_xla(graph):
    functions = graph.graph_def.library.function
    nodes = [*graph.graph_def.node, *(node for each in functions for node in each.node_def)]
    used = {node.op for node in nodes}
    assert "UnicodeDecode" in used and used <= set(dir(tf.raw_ops))
    assert not [
        op for op in used if op == "Assert" or "PyFunc" in op or op.startswith(("Xla", "Cudnn"))
    ]
    assert not any(
        each.attr["_XlaMustCompile"].b
        for each in (*functions, *nodes)
        if "_XlaMustCompile" in each.attr
    )


def test_warm_up_requests_parse_as_servings_own_and_run(shipped_export, serve):
    logs = pytest.importorskip("tensorflow_serving.apis.prediction_log_pb2")
    records = tf.data.TFRecordDataset(
        str(shipped_export / "assets.extra" / "tf_serving_warmup_requests")
    )
    requests = [logs.PredictionLog.FromString(r.numpy()).predict_log.request for r in records]
    assert [request.model_spec.signature_name for request in requests] == [
        "serving_default",
        "top_k",
    ]
    for request in requests:
        texts = [tf.make_ndarray(request.inputs[name]) for name in ("question", "context")]
        assert serve(*texts, request.model_spec.signature_name)["answer"].flat[0] == b"noon"


def test_versions_count_up_carry_their_threshold_and_appear_whole(run, tmp_path, monkeypatch):
    reader = squad_tf.load(run)
    (tmp_path / "9").mkdir()
    reader.threshold = 1000.0
    version = reader.export(tmp_path)
    assert version.name == "10" and "exceed 1000" in (version / "model_card.md").read_text()
    texts = {
        "question": ["What colour is the ink?"],
        "context": ["The ink is red. The kite is teal."],
    }
    assert squad_tf.load(run).answer_batch(*texts.values())[0].text == "red"
    assert squad_tf.load(tmp_path).answer_batch(*texts.values())[0].text == ""
    saved = tf.saved_model.load(str(version))
    served = saved.signatures["serving_default"](**{k: tf.constant(v) for k, v in texts.items()})
    assert served["answer"].numpy().tolist() == [b""]

    def fail(path):
        assert not (tmp_path / "11").exists()
        raise OSError("No space left")

    monkeypatch.setattr("squad_tf.inference.warmup.write_requests", fail)
    with pytest.raises(squad_tf.SquadError, match="No space left"):
        reader.export(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="TF Serving is not installed"
)
def test_the_real_server_answers_rows_and_columns_with_batching(shipped_export, expected):
    port = free_port()

    def post(body):
        url = f"http://127.0.0.1:{port}/v1/models/reader:predict"
        with urllib.request.urlopen(url, json.dumps(body).encode()) as response:
            return json.load(response)

    server = subprocess.Popen([
        "tensorflow_model_server", f"--port={free_port()}", f"--rest_api_port={port}",
        "--model_name=reader", f"--model_base_path={shipped_export.parent}", "--enable_batching",
        f"--batching_parameters_file={ROOT / 'saved_models' / 'batching.config'}",
    ])  # fmt: skip
    try:
        for _ in range(120):
            try:
                post({"inputs": REQUEST})
                break
            except OSError:
                time.sleep(0.5)
        assert post({"inputs": REQUEST})["outputs"]["answer"] == expected
        rows = [{"question": q, "context": c} for q, c in zip(QUESTIONS, CONTEXTS, strict=True)]
        ranked = post({"signature_name": "top_k", "instances": rows})["predictions"]
        assert [row["answer"][0] for row in ranked] == expected
    finally:
        server.kill()
        server.wait()
