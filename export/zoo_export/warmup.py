"""The requests that TensorFlow Serving runs before it marks a version as available."""

from pathlib import Path

import tensorflow as tf

from zoo.plugin.export import Arrays


def write_warmup(folder: Path, name: str, requests: list[Arrays]) -> None:
    path = folder / "assets.extra" / "tf_serving_warmup_requests"
    path.parent.mkdir()
    with tf.io.TFRecordWriter(str(path)) as records:
        for request in requests:
            records.write(_prediction_log(name, request))


def _prediction_log(name: str, request: Arrays) -> bytes:
    """Encoded by field number, which spares users the package that defines these three messages."""
    model_spec = _field(1, name.encode()) + _field(3, b"serving_default")
    inputs = b"".join(
        _field(2, _field(1, key.encode()) + _field(2, tf.make_tensor_proto(values).SerializeToString()))
        for key, values in request.items()
    )
    predict_request = _field(1, model_spec) + inputs
    predict_log = _field(1, predict_request)
    return _field(6, predict_log)


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
