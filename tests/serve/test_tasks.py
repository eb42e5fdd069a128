"""Classifiers and anomaly scorers go through the same three protocols."""

import jsonschema
import polars as pl
import pytest
import tritonclient.http as triton

import zoo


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
