"""Every way of calling a run gives the forecast that the command does."""

import asyncio
import base64
import io
import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import numpy as np
import polars as pl
import pytest
import tensorflow as tf
import tritonclient.http as triton
from google.protobuf import json_format
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, prediction_log_pb2
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from zoo.messages import InputError
from zoo.runtime.engine import OnnxEngine
from zoo.serve.batching import Scheduler
from zoo.serve.versions import Version
from zoo_export.archive import session_engine

COLUMNS = ["forecast", "q0.1", "q0.9"]


@pytest.fixture(scope="module")
def bundle(rich, home):
    return rich.export("savedmodel", home / "bundle", bundle=True)


@pytest.fixture(scope="module")
def saved(bundle):
    return bundle / "models/rich/1"


@pytest.fixture
def client(server):
    with triton.InferenceServerClient(server.url.removeprefix("http://")) as client:
        yield client


def agree(outputs, expected):
    quantiles = np.array(outputs["quantiles"])
    got = np.stack([np.array(outputs["forecast"]), quantiles[..., 0], quantiles[..., -1]], axis=-1)
    np.testing.assert_allclose(got.reshape(-1, 3), expected[COLUMNS], rtol=1e-5)


def same_table(table, expected):
    assert table.columns == expected.columns
    assert table["unique_id", "ds"].equals(expected["unique_id", "ds"])
    np.testing.assert_allclose(table[COLUMNS], expected[COLUMNS], rtol=1e-5)


def json_rows(table):
    return json.loads(table.write_json())


def test_python_and_both_exports_agree(rich, saved, sales, tensors, expected, tmp_path):
    np.testing.assert_allclose(rich.forecast(sales)[COLUMNS], expected[COLUMNS], rtol=1e-5)
    agree(OnnxEngine(rich.export("onnx", tmp_path / "rich.onnx"))(tensors), expected)
    with session_engine(saved) as engine:
        agree(engine(tensors), expected)


def test_each_input_counts_in_that_agreement(rich, tensors):
    engine = OnnxEngine(rich.onnx)
    for name, values in tensors.items():
        changed = values - 2 * 3600 if name == "time" else np.roll(values, 1)
        assert (engine(tensors | {name: changed})["forecast"] != engine(tensors)["forecast"]).any(), name


def test_rows_of_json(server, sales, expected):
    reply = server.post("/models/rich/forecast", {"rows": json_rows(sales)}).json()
    same_table(pl.DataFrame(reply["rows"]), expected)
    assert (reply["model"], reply["version"]) == ("rich", 1)


def test_csv_in_and_out(server, sales_csv, expected):
    reply = server.post("/models/rich/forecast", sales_csv.read_bytes(), headers={"Accept": "text/csv"})
    same_table(pl.read_csv(io.BytesIO(reply.content), schema_overrides={"unique_id": pl.String}), expected)


def test_the_future_can_come_apart_from_the_history(server, sales, expected):
    past = sales.filter(pl.col("sky").is_not_null())
    ahead = sales.filter(pl.col("sky").is_null())["shop", "hour", "Unit price (€)", "promo"]
    files = {"file": ("a.csv", past.write_csv()), "future": ("b.csv", ahead.write_csv())}
    for reply in (
        server.post("/models/rich/forecast", files=files),
        server.post("/models/rich/forecast", {"rows": json_rows(past), "future": json_rows(ahead)}),
    ):
        same_table(pl.DataFrame(reply.json()["rows"]), expected)
    assert "promo" in server.post("/models/rich/forecast", json_rows(past)).json()["error"]


def test_options_and_the_history_as_read(server):
    rows = [{"ds": 1, "y": 4}, {"ds": 2, "y": None}, {"ds": 3, "y": 7.5}]
    reply = server.post("/models/plain/forecast?history=2", {"rows": rows, "horizon": 3}).json()
    assert [(row["ds"], row["forecast"]) for row in reply["rows"]] == [
        (ds, pytest.approx(7.5)) for ds in (4, 5, 6)
    ]
    assert [(row["ds"], row["y"]) for row in reply["history"]] == [(2, None), (3, 7.5)]


@pytest.mark.parametrize("name", ["rich", "plain"])
def test_a_model_takes_its_own_example(server, name):
    reply = server.post(f"/models/{name}/forecast", server.get(f"/models/{name}/example.csv").content).json()
    assert len(reply["rows"]) == server.get(f"/models/{name}").json()["horizon"]


def test_openapi_describes_a_real_exchange(server, sales):
    operation = server.get("/openapi.json").json()["paths"]["/models/rich/forecast"]["post"]
    body = {"rows": json_rows(sales)}
    jsonschema.validate(body, operation["requestBody"]["content"]["application/json"]["schema"])
    reply = server.post("/models/rich/forecast", body).json()
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(reply, schema)
    assert list(schema["properties"]["rows"]["items"]["properties"]) == list(reply["rows"][0])


def test_tf_serving_rows_and_columns(server, tensors, expected):
    agree(server.post("/v1/models/rich:predict", {"inputs": tensors}).json()["outputs"], expected)
    rows = [{name: values[row] for name, values in tensors.items()} for row in range(3)]
    rows[2]["shop"] = {"b64": base64.b64encode("Zürich".encode()).decode()}
    body = {"signature_name": "serving_default", "instances": rows}
    predictions = server.post("/v1/models/rich/versions/1:predict", body).json()["predictions"]
    agree({name: [row[name] for row in predictions] for name in predictions[0]}, expected)


@pytest.mark.parametrize(
    ("body", "key"),
    [
        ({"instances": [[1, 2, 3]]}, "predictions"),
        ({"instances": [{"history": [np.nan, 3]}]}, "predictions"),
        ({"inputs": [[3]]}, "outputs"),
        ({"inputs": {"history": [[3]], "other": 1}}, "outputs"),
    ],
)
def test_a_lone_input_and_output_go_unnamed(server, body, key):
    assert server.post("/v1/models/plain:predict", body).json() == {key: [pytest.approx([3, 3])]}


def test_a_bundles_request_gets_the_reply_that_its_signature_promises(server, bundle):
    reply = server.post("/v1/models/rich:predict", (bundle / "request.json").read_bytes()).json()["outputs"]
    promised = json.loads((bundle / "signature.json").read_text())["example"]["reply"]
    np.testing.assert_allclose(reply["quantiles"], promised["quantiles"], rtol=1e-4)
    assert "MODEL_NAME=rich" in (bundle / "Dockerfile").read_text()
    assert "Do not convert to UTC" in (bundle / "README.md").read_text()


def test_status_and_metadata_are_tf_servings_messages(server, saved):
    status = json_format.Parse(
        server.get("/v1/models/rich").text, get_model_status_pb2.GetModelStatusResponse()
    )
    (only,) = status.model_version_status
    assert (only.version, only.state, only.status.error_code) == (1, only.AVAILABLE, 0)
    described = server.get("/v1/models/rich/metadata").json()["metadata"]["signature_def"]
    ours = json_format.ParseDict(described, get_model_metadata_pb2.SignatureDefMap()).signature_def
    model = tf.compat.v1.saved_model.load(tf.compat.v1.Session(graph=tf.Graph()), ["serve"], str(saved))

    def shapes(definitions):
        served = definitions["serving_default"]
        return [
            {k: (v.dtype, v.tensor_shape) for k, v in side.items()}
            for side in (served.inputs, served.outputs)
        ]

    assert shapes(ours) == shapes(model.signature_def)


def test_the_warm_up_requests_are_tf_servings_messages_and_run(saved):
    records = tf.data.TFRecordDataset(str(saved / "assets.extra/tf_serving_warmup_requests"))
    logs = [prediction_log_pb2.PredictionLog.FromString(record.numpy()) for record in records]
    assert logs
    with session_engine(saved) as engine:
        for request in (log.predict_log.request for log in logs):
            assert request.model_spec.signature_name == "serving_default"
            reply = engine({name: tf.make_ndarray(tensor) for name, tensor in request.inputs.items()})
            assert np.isfinite(reply["forecast"]).all()


@pytest.mark.parametrize("binary", [True, False])
def test_tritonclient_infers(client, tensors, expected, binary):
    inputs = [
        triton.InferInput(name, list(values.shape), np_to_triton_dtype(values.dtype)).set_data_from_numpy(
            values, binary
        )
        for name, values in reversed(tensors.items())
    ]
    outputs = (
        None
        if binary
        else [triton.InferRequestedOutput(name, name == "forecast") for name in ("quantiles", "forecast")]
    )
    result = client.infer("rich", inputs, outputs=outputs, request_id="mine")
    agree({name: result.as_numpy(name) for name in ("forecast", "quantiles")}, expected)
    assert result.get_response()["id"] == "mine"


def test_tritonclient_reads_health_metadata_and_errors(client):
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("rich", "1")
    assert not client.is_model_ready("rich", "2")
    assert "binary_tensor_data" in client.get_server_metadata()["extensions"]
    assert client.get_model_metadata("plain")["inputs"] == [
        {"name": "history", "datatype": "FP64", "shape": [-1, -1]}
    ]
    single = triton.InferInput("history", [1, 2], "FP32").set_data_from_numpy(np.ones((1, 2), np.float32))
    with pytest.raises(InferenceServerException, match="is FP64"):
        client.infer("plain", [single])


def test_callers_at_the_same_moment_each_get_their_own_answer(server):
    def ask(number):
        history = [[number + row] * (1 + number % 2) for row in range(1 + number % 3)]
        reply = server.post("/v1/models/plain:predict", {"inputs": history if number % 10 else [["x"]]})
        if number % 10:
            np.testing.assert_allclose(reply.json()["outputs"], [[row[0]] * 2 for row in history], rtol=1e-5)
        return reply.status_code

    with ThreadPoolExecutor(16) as callers:
        assert list(callers.map(ask, range(200))) == [200 if number % 10 else 400 for number in range(200)]


def test_a_csv_reply_carries_its_notes_as_plain_text(server):
    rows = [{"unique_id": name, "ds": 0, "y": y} for name, y in [("a", 1), ("é\r\nSet-Cookie: b", None)]]
    reply = server.post("/models/plain/forecast", rows, headers={"Accept": "text/csv"})
    assert any("Set-Cookie: b" in note for note in json.loads(reply.headers["Zoo-Notes"]))
    assert "Set-Cookie" not in reply.headers


def test_a_request_that_fails_in_a_shared_call_fails_alone(plain):
    calls = []

    class Fussy(OnnxEngine):
        def __call__(self, inputs):
            calls.append(len(inputs["history"]))
            if (inputs["history"] < 0).any():
                raise RuntimeError("out of range")
            return super().__call__(inputs)

    async def together(*values):
        scheduler, version = Scheduler(), Version("plain", 1, Fussy(plain.onnx), 0)
        asked = (scheduler.predict(version, {"history": np.array([[value]])}) for value in values)
        return await asyncio.gather(*asked, return_exceptions=True)

    first, failed, last = asyncio.run(together(1.0, -1.0, 3.0))
    assert calls[0] == 3 and isinstance(failed, InputError)
    assert (first["forecast"][0, 0], last["forecast"][0, 0]) == pytest.approx((1, 3), rel=1e-5)
