"""Requests that TF Serving replays before it takes traffic, so that no caller waits for set-up."""

from pathlib import Path

import tensorflow as tf

_REQUEST = {"question": ["When does the ferry leave?"], "context": ["The ferry leaves at noon."]}


def _field(number: int, content: bytes) -> bytes:
    """A length-delimited protocol buffer field. Serving's own classes would pin TensorFlow."""
    size, encoded = len(content), bytearray([number << 3 | 2])
    while size > 0x7F:
        encoded.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*encoded, size]) + content


def write_requests(path: Path) -> None:
    """Writes one `PredictionLog` for each signature."""
    inputs = b"".join(
        _field(2, _field(1, name.encode()) + _field(2, tf.make_tensor_proto(x).SerializeToString()))
        for name, x in _REQUEST.items()
    )
    with tf.io.TFRecordWriter(str(path)) as writer:
        for signature in (b"serving_default", b"top_k"):
            request = _field(1, _field(3, signature)) + inputs  # model_spec.signature_name, inputs
            writer.write(_field(6, _field(1, request)))  # predict_log.request
