"""The MLflow model, in a local registry and behind `mlflow models serve`."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.telemetry import import_without_telemetry
from zoo_export.mlflow_loader import PyfuncModel
from zoo_export.mlflow_model import REQUIREMENTS

mlflow = import_without_telemetry("mlflow")

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "core" / "stored"


@pytest.fixture(scope="module")
def run():
    return zoo.load(STORED / "format-1")


@pytest.fixture(scope="module")
def folder(run, tmp_path_factory):
    return run.export("mlflow", tmp_path_factory.mktemp("mlflow") / "model")


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    return f"sqlite:///{tmp_path_factory.mktemp('registry')}/mlflow.db"


@pytest.fixture
def table():
    """With integer columns, an id that is no number, and the known-ahead rows after the readings."""
    day = np.arange(64)
    columns = {"unique_id": "007", "ds": pd.date_range("2025-01-01", periods=64)}
    columns |= {"y": np.where(day < 60, 20.0 + day % 7, np.nan), "visits": day % 5, "price": 1 + day % 3}
    return pd.DataFrame(columns | {"promo": np.where(day % 4, "no", "tv")})


@pytest.fixture
def load(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow puts the model's code first.
    return mlflow.pyfunc.load_model


def test_it_takes_times_as_timestamps_or_text_and_gives_the_runs_forecast(run, folder, table, load):
    model = load(folder)
    for times in table.ds, table.ds.astype(str):
        given = table.assign(ds=times)
        pd.testing.assert_frame_equal(model.predict(given), run.forecast(given))
    assert len(model.predict(table, params={"horizon": 2})) == 2
    assert model.metadata.get_output_schema().input_names() == list(run.forecast(table))
    with pytest.raises(mlflow.MlflowException, match=r"missing inputs.*price"):
        model.predict(table.drop(columns="price"))


def test_text_is_never_opened_as_a_file(folder):
    with pytest.raises(zoo.InputError, match="Send a table"):
        PyfuncModel(folder / "data" / "model.onnx").predict(str(STORED / "shops.csv"))


def test_a_classifier_answers_a_table_too(tmp_path, load):
    run, cases = zoo.load(STORED / "format-2-classifier"), pd.read_csv(STORED / "cases.csv")
    labels = load(run.export("mlflow", tmp_path / "model")).predict(cases)
    pd.testing.assert_frame_equal(labels, run.classify(cases))


def test_it_holds_only_the_graph_and_code_and_needs_only_slim_packages(run, folder):
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    assert {path.name for path in files if path.parts[0] != "code"} == {
        *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt", "request.json"),
        *("model.onnx", "signature.json"),
    }
    slim = {line.partition("==")[0] for line in (ROOT / "requirements-slim.txt").read_text().splitlines()}
    assert set(REQUIREMENTS) - slim == {"mlflow-skinny", "pandas"}
    with pytest.raises(zoo.InputError, match="exists"):
        run.export("mlflow", folder)


def post(url, body, kind):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, body.encode(), {"Content-Type": kind})) as reply:
        return pd.DataFrame(json.load(reply)["predictions"])


def test_a_registered_version_is_served(run, folder, table, registry, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    client = mlflow.MlflowClient(registry, registry)
    client.create_registered_model("shops")
    client.create_model_version("shops", folder.as_uri())
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    programs = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = subprocess.Popen(
        f"mlflow models serve -m models:/shops/1 --env-manager local --host 127.0.0.1 --port {port}".split(),
        env=os.environ | {"MLFLOW_TRACKING_URI": registry, "PATH": programs},
        start_new_session=True,  # It starts uvicorn as a child.
    )
    url = f"http://127.0.0.1:{port}/invocations"
    try:
        while True:
            assert server.poll() is None
            try:
                socket.create_connection(("127.0.0.1", port)).close()
                break
            except ConnectionRefusedError:
                time.sleep(0.2)
        served = post(url, table.to_csv(index=False), "text/csv")
        assert len(post(url, (folder / "request.json").read_text(), "application/json")) == len(served)
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    expected = run.forecast(table)
    assert served.unique_id.tolist() == expected.unique_id.tolist() == ["007"] * len(served)
    assert pd.to_datetime(served.ds).tolist() == expected.ds.tolist()
    np.testing.assert_allclose(served.iloc[:, 2:], expected.iloc[:, 2:])


def test_the_manuals_callbacks_log_each_validation(table, registry, tmp_path, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry)
    train, checks = zoo.train, []
    train(table[["ds", "y"]], model="dlinear", horizon=3, steps=8, callbacks=[checks.append])
    assert checks and all(check["model"] == "dlinear" and check["validation_loss"] > 0 for check in checks)

    def replay_on_a_thread(*_, callbacks, **__):
        with ThreadPoolExecutor(1) as pool:
            list(pool.map(*callbacks, checks))

    monkeypatch.setattr(zoo, "train", replay_on_a_thread)
    names, section = {}, (ROOT / "docs" / "mlflow.md").read_text("utf-8").partition("## Logging")[2]
    for code in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(code, names)
    expected = [(check["step"], check["validation_loss"]) for check in checks]
    logged = mlflow.MlflowClient().get_metric_history(names["logged"].info.run_id, "dlinear/validation_loss")
    assert sorted((metric.step, metric.value) for metric in logged) == expected
    events = EventAccumulator("logs", {"tensors": 0}).Reload().Tensors("dlinear/validation_loss")
    assert [event.step for event in events] == [step for step, _ in expected]
