"""Classifiers and anomaly scorers go through the same three protocols."""

import jsonschema
import numpy as np
import polars as pl
import pytest
import tritonclient.http as triton

import zoo
from zoo.runtime.engine import OnnxEngine
from zoo.serve.example import example_table


def described_rows(server, url, table):
    reply = server.post(url, table.write_csv()).json()
    operation = server.get("/openapi.json").json()["paths"][url]["post"]
    schema = operation["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(reply, schema)
    assert list(schema["properties"]["rows"]["items"]["properties"]) == list(reply["rows"][0])
    return pl.DataFrame(reply["rows"])


def test_a_classifier_gives_its_labels(tasks, home, cases):
    labels = zoo.load(home / "kinds").classify(cases)["label"].to_list()
    assert described_rows(tasks, "/models/kinds/classify", cases.drop("label"))["label"].to_list() == labels
    history = cases["y"].to_numpy().reshape(16, -1)
    predictions = tasks.post("/v1/models/kinds:predict", {"instances": history}).json()["predictions"]
    assert [row["label"] for row in predictions] == labels
    with triton.InferenceServerClient(tasks.url.removeprefix("http://")) as client:
        result = client.infer(
            "kinds", [triton.InferInput("history", [16, 24], "FP64").set_data_from_numpy(history)]
        )
    assert [label.decode() for label in result.as_numpy("label")] == labels
    too_many = pl.concat([cases, cases.with_columns(pl.col("unique_id") + 16)]).write_csv()
    assert "limit is 16" in tasks.post("/models/kinds/classify", too_many).json()["error"]


def test_a_scorer_flags_the_spike(tasks, readings):
    rows = described_rows(tasks, "/models/alarm/detect", readings)
    assert rows.sort("score", nulls_last=True, descending=True)["ds", "anomaly"].row(0) == (390, True)
    history = readings["y"].to_numpy()
    inputs = {"history": [history[189:389], history[190:390]], "value": history[389:391]}
    reply = tasks.post("/v1/models/alarm:predict", {"inputs": inputs}).json()
    assert reply["outputs"]["anomaly"] == [False, True]


@pytest.mark.parametrize("url", ["/models/kinds/classify", "/models/alarm/detect"])
def test_each_takes_its_own_example(tasks, url):
    example = tasks.get(url.rpartition("/")[0] + "/example.csv").content
    assert tasks.post(url + "?history=5", example).json()["rows"]


def test_start_limits_the_reply_and_a_point_without_history_is_not_judged(tasks, readings):
    whole = tasks.post("/models/alarm/detect", readings.write_csv()).json()
    reply = tasks.post("/models/alarm/detect?start=390", readings.write_csv()).json()
    assert [row["ds"] for row in reply["rows"]] == list(range(390, 400))
    assert reply["rows"] == [pytest.approx(row) for row in whole["rows"][390:]]
    assert [event["peak"] for event in reply["events"]] == [390]
    (alone,) = tasks.post("/models/alarm/detect", [{"ds": 400, "y": 9999}]).json()["rows"]
    assert alone["score"] is None and alone["anomaly"] is None


def test_a_scorers_example_is_normal_but_for_its_spike(tmp_path):
    hours, random = np.arange(1500), np.random.default_rng(0)
    latency = random.normal(2000 + 300 * np.sin(hours * np.pi / 12), 50)
    times = np.datetime64("2023-01-01", "us") + hours.astype("timedelta64[h]")
    table = pl.DataFrame({"ds": times, "latency": latency, "idle": random.normal(1 - latency / 4000, 0.02)})
    zoo.detect(table, target="latency,idle", min_duration=3, out=tmp_path / "run")
    engine = OnnxEngine(tmp_path / "run/model.onnx")
    example = example_table(engine.signature, engine)
    assert 1500 < example["latency"].median() < 2500 and not example["latency"].is_in(latency.tolist()).any()
    flagged = zoo.detect(example, run=tmp_path / "run").table.filter("anomaly")
    assert flagged["y"].max() > example["latency"].quantile(0.99) and len(flagged) < len(example) / 20
