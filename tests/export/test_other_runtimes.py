"""The exports as Triton, TensorFlow Serving and OpenVINO take them, and with 8-bit weights."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from google.protobuf import text_format

import zoo
from zoo.plugin.export import Case, OnnxEngine, reference_cases, verify

STORED = Path(__file__).parents[1] / "core" / "stored"


@pytest.fixture(scope="module")
def wide():
    """A run with a calendar, whose matrices are large enough to quantize."""
    hours = pd.date_range("2025-01-01", periods=600, freq="h")
    load = (
        100
        + 20 * np.sin(hours.hour / 4)
        + 9 * (hours.weekday > 4)
        + np.random.default_rng(0).normal(size=600)
    )
    options = {"horizon": 6, "steps": 10, "early_stop": False, "set": {"width": 256}}
    return zoo.train(pd.DataFrame({"ds": hours, "y": load}), model="tcn", **options)


@pytest.mark.parametrize("name", ["format-2-ensemble", "format-2-classifier"])
def test_tritons_configuration_batches_and_fits_the_graph_and_the_request(name, tmp_path):
    from tritonclient.grpc.model_config_pb2 import ModelConfig

    run = zoo.load(STORED / name)
    bundle = run.export("onnx", tmp_path / "bundle", bundle=True)
    config = text_format.Parse((bundle / "models" / name / "config.pbtxt").read_text(), ModelConfig())
    assert config.max_batch_size > 1 and config.HasField("dynamic_batching")
    tensors = (*run.signature.inputs, *run.signature.outputs)
    assert any(len(tensor.shape) == 1 for tensor in tensors)
    for declared, tensor in zip([*config.input, *config.output], tensors, strict=True):
        sizes = declared.reshape.shape if declared.HasField("reshape") else declared.dims
        assert declared.dims and list(sizes) == [-1 if isinstance(n, str) else n for n in tensor.shape[1:]]
    sent = json.loads((bundle / "request.json").read_text())["inputs"]
    assert [len(each["shape"]) for each in sent] == [1 + len(declared.dims) for declared in config.input]


def test_a_request_that_tensorflow_serving_has_padded_is_refused(tmp_path):
    run = zoo.load(STORED / "format-2")
    bundle = run.export("savedmodel", tmp_path / "bundle", bundle=True)
    assert "--enable_per_model_batching_parameters" in (bundle / "Dockerfile").read_text()
    assert not list(bundle.rglob("batching_params.pbtxt"))
    from zoo_export.archive import session_engine

    request = run.signature.sample(3, 10)
    padded = {
        name: np.concatenate([x, np.full((3, 1), x.flat[0], x.dtype)], 1) if x.ndim > 1 else x
        for name, x in request.items()
    }
    with session_engine(bundle / "models" / "format-2" / "1") as engine:
        assert np.isfinite(engine(request)["forecast"]).all()
        with pytest.raises(Exception, match="Switch off pad_variable_length_inputs"):
            engine(padded)


def test_openvino_runs_a_network_with_its_calendar(wide):
    import openvino

    assert "time" in [tensor.name for tensor in wide.signature.inputs]
    core = openvino.Core()
    model = core.compile_model(core.read_model(wide.onnx), "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    verify(model, reference_cases(wide.signature, OnnxEngine(wide.onnx)), "OpenVINO")


def test_a_quantized_file_is_small_close_and_the_same_in_any_batch(wide, tmp_path):
    path = wide.export("onnx", tmp_path / "small.onnx", quantize=True)
    assert path.stat().st_size < 0.4 * len(wide.onnx)
    onnx.checker.check_model(path, full_check=True)
    engine, request = OnnxEngine(path), wide.signature.sample(5, wide.signature.context)
    together = engine(request)["forecast"]
    np.testing.assert_allclose(together, OnnxEngine(wide.onnx)(request)["forecast"], rtol=0.02)
    np.testing.assert_allclose(
        engine({name: x[2:3] for name, x in request.items()})["forecast"], together[2:3], 1e-6
    )
    example = Case.from_example(engine.signature)
    assert example.tolerance == 0.05
    np.testing.assert_array_equal(engine(example.request)["forecast"], example.reply["forecast"])


def test_quantizing_is_refused_where_it_harms_or_gains_nothing(wide, tmp_path, monkeypatch):
    with pytest.raises(zoo.InputError, match="no large weight matrix"):
        zoo.load(STORED / "format-2-classifier").export("onnx", tmp_path / "a.onnx", quantize=True)
    monkeypatch.setattr("zoo_export.quantize.TOLERANCE", 1e-9)
    with pytest.raises(zoo.ExportError, match="quantized graph disagrees"):
        wide.export("onnx", tmp_path / "b.onnx", quantize=True)
    assert not list(tmp_path.iterdir())
