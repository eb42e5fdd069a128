"""Real processes on the loopback address."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from safetensors.numpy import load_file

import zoo
from zoo.training.options import RunningOptions

TRAIN = """
import json, os, sys, time
import zoo
from zoo.api import assembly
from zoo.api import train as api
from zoo.training import checkpoint, loop
import tensorflow as tf
from safetensors.numpy import save_file

name, options, tricks = sys.argv[1], *map(json.loads, sys.argv[2:])
run_of, checkpoint.WRITING_SHARE = assembly.run_of, 1e9
assembly.run_of = lambda graph, record, files, convert: run_of(graph, record, files, False)
if tricks.get("devices"):
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    options["strategy"] = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
if "leap" in tricks:
    options["strategy"] = tf.distribute.MultiWorkerMirroredStrategy()
leap, advance, rows = None, loop.Loop._advance, set()

def watched(self, stage, batch, done, step):
    rows.add(len(batch["history"]))
    if step == tricks.get("die"):
        os.kill(os.getpid(), 9)
    if step == leap:
        time.monotonic = lambda clock=time.monotonic: clock() + 1e6
    return advance(self, stage, batch, done, step)

loop.Loop._advance = watched
run = zoo.train("sales.csv", out=name, **options)
save_file(run.graph.weights_by_name(), name + ".weights")
summary = {"rows": sorted(rows), **run.manifest.summary.model_dump()}
if leap := tricks.get("leap"):
    summary["limited"] = zoo.train("sales.csv", time_limit=1e4, **options).manifest.summary.steps
print(json.dumps(summary))
"""


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path, sales):
    monkeypatch.chdir(tmp_path)
    sales().write_csv("sales.csv")


def start(name, options, tricks, **environment):
    command = [sys.executable, "-c", TRAIN, name, json.dumps(options), json.dumps(tricks)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=os.environ | environment, text=True, **pipes)


def two_workers(options, *tricks):
    """Each has a run's name of its own, as if they shared no disk."""
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as two:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two)]}
    workers = [
        start(
            name,
            options | {"strategy": "multi-worker"},
            tricks[index],
            TF_CONFIG=json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}),
        )
        for index, name in enumerate(["chief", "other"])
    ]
    try:
        return [worker.communicate(timeout=400) for worker in workers]
    finally:
        for worker in workers:
            worker.kill()


def assert_equal_weights():
    chiefs, others = load_file("chief.weights"), load_file("other.weights")
    assert all((values == others[name]).all() for name, values in chiefs.items())


def assert_like_one_process(output, plain_run, rows):
    out, err = output
    assert out, err
    summary, plain = json.loads(out), plain_run.manifest.summary
    assert summary["rows"] == [rows]
    assert summary["steps"] == plain.steps
    assert summary["validation"]["tcn"]["mae"] == pytest.approx(plain.validation["tcn"]["mae"], rel=0.003)
    losses = [check["training"] for check in summary["checks"]]
    assert losses == pytest.approx([check.training for check in plain.checks], rel=0.003)


def test_two_devices_train_as_one(small, plain_run):
    assert_like_one_process(start("run", small, {"devices": 2}).communicate(), plain_run, 256)
    assert zoo.load("run").manifest.options == plain_run.manifest.options


def test_two_workers_resume_after_one_is_killed_and_stop_together(small, plain_run):
    (_, said), _ = two_workers(small | {"checkpoint_every": 0}, {}, {"die": 20})
    assert "--resume" in said
    assert sorted(path.name for path in Path().iterdir()) == ["chief.checkpoint", "sales.csv"]

    chief, other = two_workers(small | {"resume": True}, {"leap": 9}, {"leap": 3})
    assert "after 20 steps" in chief[1]
    assert_like_one_process(chief, plain_run, 128)
    assert_like_one_process(other, plain_run, 128)
    assert_equal_weights()
    assert not Path("other").exists()
    # Then, under a time limit, their clocks leapt past it at different steps. The chief's counts.
    assert [json.loads(out)["limited"] for out, _ in (chief, other)] == [10, 10]


@pytest.mark.parametrize(
    ("job", "index", "jobs", "chief"),
    [
        ("worker", 0, ["worker"], True),
        ("worker", 1, ["worker"], False),
        ("worker", 0, ["chief", "worker"], False),
    ],
)
def test_who_is_chief(monkeypatch, job, index, jobs, chief):
    config = {"cluster": dict.fromkeys(jobs, ("a:1", "b:1")), "task": {"type": job, "index": index}}
    monkeypatch.setenv("TF_CONFIG", json.dumps(config))
    assert RunningOptions(strategy="multi-worker").chief == chief


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--strategy", "multi-worker"], "needs TF_CONFIG, which is not set"),
        (["--strategy", "tpu"], "mirrored, multi-worker or"),
        (["--strategy", "mirrored", "--cluster", "local"], "choose one"),
        (["--model", "tcn", "--cluster", "local"], "the models that auto tries"),
        (["--cluster", "head"], "HOST:PORT"),
    ],
)
def test_refusals(monkeypatch, zoo_command, flags, said):
    monkeypatch.delenv("TF_CONFIG", raising=False)
    refused = zoo_command("train", "sales.csv", *flags)
    assert refused.code == 2
    assert said in refused.err


def test_mixed_precision_trains_in_bfloat16_and_leaves_a_float32_run(sales, small, plain_run, gap):
    run = zoo.train(sales(), mixed_precision=True, **small)
    errors = [each.manifest.summary.validation["tcn"]["mae"] for each in (run, plain_run)]
    assert errors[0] == pytest.approx(errors[1], rel=0.03)
    assert gap(run, plain_run) > 1e-5
    assert {values.dtype.name for values in run.graph.weights_by_name().values()} == {"float32", "float64"}
    nodes = onnx.load_from_string(run.onnx).graph.node
    assert onnx.TensorProto.BFLOAT16 not in {a.i for node in nodes for a in node.attribute if a.name == "to"}
    assert {layer.compute_dtype for layer in run.graph._flatten_layers()} == {"float32", "float64"}
