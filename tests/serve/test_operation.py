"""Starting, guarding, watching, updating and stopping a real server."""

import http.client
import json
import os
import shutil
import signal
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

import zoo
from zoo.serve.server import serve

BODY = {"instances": [[1, 2, 3]]}
NAIVE, SEASONAL = pytest.approx([3, 3], rel=1e-5), pytest.approx([2, 3], rel=1e-5)


@pytest.fixture(scope="module")
def seasonal():
    return zoo.train(np.arange(40.0) % 2, model="seasonal-naive", season=2, horizon=2, quantiles="none")


def answer(server, model):
    return server.post(f"/v1/models/{model}:predict", BODY).json()["predictions"][0]


def states(server, name):
    return {
        each["version"]: each["state"]
        for each in server.get(f"/v1/models/{name}").json()["model_version_status"]
    }


def metric(server, name, **labels):
    samples = [
        s for family in text_string_to_metric_families(server.get("/metrics").text) for s in family.samples
    ]
    return sum(s.value for s in samples if s.name == name and labels.items() <= s.labels.items())


def half_sent(server):
    """A request that holds its place until `send(b"}")` completes it."""
    body = json.dumps(BODY).encode()
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=30)
    connection.request("POST", "/v1/models/plain:predict", body[:-1], {"Content-Length": str(len(body))})
    return closing(connection)


def test_a_run_is_replaced_under_load_and_a_broken_one_is_passed_over(
    serving, until, plain, seasonal, tmp_path
):
    run = shutil.copytree(plain.path, tmp_path / "live")
    answers, stop = [], threading.Event()
    with serving("--run", run) as server:

        def keep_asking():
            while not stop.wait(0.005):
                try:
                    answers.append(answer(server, "live"))
                except Exception as error:
                    answers.append(error)

        caller = threading.Thread(target=keep_asking)
        caller.start()
        try:
            until(lambda: answers)
            seasonal.save(run, overwrite=True)
            until(lambda: answers[-1] == SEASONAL)
            (run / "model.onnx").write_bytes(plain.onnx[:100])
            until(lambda: states(server, "live") == {"1": "AVAILABLE", "2": "AVAILABLE", "3": "END"})
        finally:
            stop.set()
            caller.join()
        assert all(each in (NAIVE, SEASONAL) for each in answers)
        assert answer(server, "live") == SEASONAL and answer(server, "live/versions/1") == NAIVE
        assert "damaged" in server.get("/models/live").json()["error"]
        assert metric(server, "zoo_model_broken") == 1 and metric(server, "zoo_model_version") == 2
        assert "goes on serving version 2" in server.log.read_text()
        assert server.get("/ready").ok


def test_a_bundle_is_served_and_gains_and_loses_versions(serving, until, plain, seasonal, rich, tmp_path):
    bundle = plain.export("onnx", tmp_path / "bundle", bundle=True)
    with serving(bundle / "models/plain", plain.export("onnx", tmp_path / "one file.onnx")) as server:
        reply = server.post("/v2/models/plain/infer", (bundle / "request.json").read_bytes()).json()
        example = json.loads((bundle / "signature.json").read_text())["example"]
        assert reply["outputs"][0]["data"] == pytest.approx(example["reply"]["forecast"][0])
        with pytest.raises(zoo.InputError, match="callers would break"):
            rich.export("onnx", bundle, bundle=True)
        seasonal.export("onnx", bundle, bundle=True)
        until(lambda: answer(server, "plain") == SEASONAL)
        assert json.loads((bundle / "signature.json").read_text())["file"] == "models/plain/2/model.onnx"
        shutil.rmtree(bundle / "models/plain/2")
        until(lambda: states(server, "plain") == {"1": "AVAILABLE"})
        assert answer(server, "plain") == NAIVE and answer(server, "one file") == NAIVE


def test_a_version_that_would_break_callers_is_held_back(serving, until, plain, seasonal, rich, tmp_path):
    run, versions = shutil.copytree(plain.path, tmp_path / "live"), tmp_path / "numbered"
    shutil.copytree(plain.path, versions / "1")
    with serving(run, versions) as server:
        for place in run, versions / "2":
            zoo.load(rich.path).save(place, overwrite=True)
        for name in "live", "numbered":
            until(lambda: states(server, name) == {"1": "AVAILABLE", "2": "END"})  # noqa: B023
            assert answer(server, name) == NAIVE
            assert (
                "differs in its horizon, time step, columns" in server.get(f"/models/{name}").json()["error"]
            )
        assert metric(server, "zoo_model_broken") == 2
        for place in run, versions / "3":
            seasonal.save(place, overwrite=True)
        until(lambda: answer(server, "live") == SEASONAL == answer(server, "numbered"))
        assert metric(server, "zoo_model_broken") == 0


def test_the_inputs_are_watched(server, tensors, sales):
    def counts():
        of_input = {
            (name, tensor): metric(server, f"zoo_input_{name}_total", model="rich", input=tensor)
            for name in ("values", "missing", "unknown_categories", "out_of_range")
            for tensor in ("history", "promo", "area")
        }
        whole = {
            name: metric(server, f"zoo_input_{name}_total", model="rich")
            for name in ("histories", "short_histories")
        }
        return Counter(of_input | whole)

    usual = {
        ("values", "history"): 3 * 24,
        ("missing", "history"): 3,
        ("values", "promo"): 3 * 30,
        ("values", "area"): 3,
        "histories": 3,
    }
    for path, body in (
        ("/v1/models/rich:predict", {"inputs": tensors}),
        ("/models/rich/forecast", sales.write_csv()),
    ):
        before = counts()
        assert server.post(path, body).ok
        assert counts() - before == usual

    odd = {name: values.copy() for name, values in tensors.items()}
    odd["history"][0, :-10], odd["history"][1, -1], odd["promo"][2, -2:], odd["area"][0] = (
        np.nan,
        1e6,
        "new",
        99,
    )
    before = counts()
    assert server.post("/v1/models/rich:predict", {"inputs": odd}).ok
    assert counts() - before == usual | {
        ("values", "history"): 2 * 24 + 10,
        ("values", "promo"): 2 * 30 + 16,
        "short_histories": 1,
        ("out_of_range", "history"): 1,
        ("unknown_categories", "promo"): 2,
        ("out_of_range", "area"): 1,
    }
    assert 0 < metric(server, "zoo_model_age_seconds", model="rich") < 3600


def test_overload_is_refused_and_shutdown_finishes_what_was_begun(serving, until, plain):
    with serving("--run", plain.path, "--max-pending=1") as server, half_sent(server) as slow:
        until(lambda: server.post("/v1/models/plain:predict", BODY).status_code == 429)
        assert server.get("/health").ok
        server.process.terminate()

        def refuses_connections():
            try:
                server.get("/health")
            except requests.ConnectionError:
                return True

        until(refuses_connections)
        slow.send(b"}")
        assert json.load(slow.getresponse())["predictions"] == [NAIVE]
        assert server.process.wait(30) == 0


def test_workers_share_their_metrics_and_stop_together(serving, until, plain):
    with serving("--run", plain.path, "--workers=2") as server:
        assert all(answer(server, "plain") == NAIVE for _ in range(40))
        until(
            lambda: all(
                metric(server, "zoo_requests_total", model="plain", status="200") == 40 for _ in range(10)
            )
        )
        until(lambda: metric(server, "zoo_input_histories_total") == 40)
        assert server.stop() == 0
        with pytest.raises(requests.ConnectionError):
            server.get("/health")


def test_a_token_guards_all_but_the_probes_and_the_page(serving, plain):
    with serving("--run", plain.path, env=os.environ | {"ZOO_TOKEN": "s3cret"}) as server:
        for headers, status in [
            ({}, 401),
            ({"Authorization": "Bearer s3cre"}, 401),
            ({"Authorization": "Bearer s3cret"}, 200),
        ]:
            assert server.post("/v1/models/plain:predict", BODY, headers=headers).status_code == status
            for path in ("/models", "/metrics", "/openapi.json", "/v2/models/plain"):
                assert server.get(path, headers=headers).status_code == status
            assert server.get("/", headers=headers).ok and server.get("/ready", headers=headers).ok
    assert "s3cret" not in server.log.read_text()


def test_without_a_token_it_answers_only_to_local_names(server):
    assert server.url.startswith("http://127.0.0.1:")
    statuses = [
        server.get("/models", headers={"Host": host}).status_code
        for host in ("localhost:1", "[::1]:1", "example.test")
    ]
    assert statuses == [200, 200, 403]


def test_logs_and_metrics_hold_nothing_that_a_caller_wrote(server, until, sales):
    notes = server.post("/models/rich/forecast", sales.write_csv().replace("rain", "private")).json()["notes"]
    assert any("private" in note for note in notes)
    server.get("/private")
    server.get("/v2/models/private/versions/private/ready?private")
    until(
        lambda: (
            '"route":"/v2/models/{name}/versions/{version}/ready","model":"","status":404'
            in server.log.read_text()
        )
    )
    assert '"route":"/models/{name}/forecast","model":"rich","status":200' in server.log.read_text()
    assert "private" not in server.log.read_text() + server.get("/metrics").text


@pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="reads Linux's list of loaded libraries")
def test_the_server_loads_no_tensorflow(server, sales_csv):
    assert server.post("/models/rich/forecast", sales_csv.read_bytes()).ok
    loaded = Path(f"/proc/{server.process.pid}/maps").read_text()
    assert "onnxruntime" in loaded and "tensorflow" not in loaded


def test_what_cannot_be_served_is_refused_and_the_process_is_left_as_it_was(
    server, plain, tmp_path, monkeypatch
):
    monkeypatch.delenv("ZOO_TOKEN", raising=False)
    environment, handler = dict(os.environ), signal.getsignal(signal.SIGTERM)
    (tmp_path / "junk.onnx").write_text("junk")
    busy = int(server.url.rpartition(":")[2])
    for run, options, message in [
        (tmp_path / "absent", {"host": "0.0.0.0"}, "Set ZOO_TOKEN"),
        (tmp_path / "absent", {}, "no run"),
        (tmp_path / "junk.onnx", {}, "did not load"),
        ([plain.path, plain.path], {}, "same name"),
        (plain.path, {"access_log": False}, "Choose another port="),
    ]:
        with pytest.raises(zoo.InputError, match=message):
            serve(run, port=busy, **options)
    monkeypatch.setattr("uvicorn.supervisors.Multiprocess.run", lambda _: None)
    serve(plain.path, port=0, workers=2)
    assert (dict(os.environ), signal.getsignal(signal.SIGTERM)) == (environment, handler)
