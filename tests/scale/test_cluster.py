"""Two Ray nodes on the loopback address give what one process gives."""

import dataclasses
import os
import pickle
import time
from functools import partial

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zoo
from zoo.distributed import cluster
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.plugin.registry import registry
from zoo.runtime import bulk
from zoo.training.resources import Resources

ray = pytest.importorskip("ray")


@pytest.fixture(scope="module")
def address():
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "object_store_memory": 100 << 20}
    with cluster.private_start():
        nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
        nodes.add_node(**node)
    try:
        with cluster.connected(nodes.address):  # one connection, so that the workers load TensorFlow once
            yield nodes.address
    finally:
        nodes.shutdown()


@pytest.fixture
def fatal(tmp_path):
    """Wraps a function so that the first worker to call it is killed."""
    marker, caller = tmp_path / "killed", os.getpid()

    def wrap(function):
        def dying(*arguments):
            if os.getpid() != caller and not marker.exists():
                marker.touch()
                os.kill(os.getpid(), 9)
            return function(*arguments)

        return dying

    yield wrap
    assert marker.exists()


@pytest.fixture
def offer():
    """Adds a model for one test, in this process only."""
    added = []

    def add(model, package=None):
        added.append(model.name)
        registry().add([model], package) if package else zoo.register(model)

    yield add
    for name in added:
        del registry().models.claims[name]


def test_both_nodes_keep_to_the_loopback_address_with_no_dashboard(address):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"] * 2
    assert not ray._private.worker.global_worker.node.webui_url


def test_sharded_forecasts_lose_and_repeat_nothing(
    address, fatal, monkeypatch, tmp_path, sales, plain_run, zoo_command
):
    sales(series=70).write_parquet(tmp_path / "data", partition_by="unique_id")
    zoo.Run(plain_run.manifest, plain_run.files).save("run")
    elsewhere = pickle.dumps(bulk._elsewhere)
    monkeypatch.setattr(bulk, "_elsewhere", fatal(lambda *job: pickle.loads(elsewhere)(*job)))
    assert zoo_command("forecast", "data", "--cluster", address, "-o", "spread.parquet").code == 0
    assert_frame_equal(pl.read_parquet("spread.parquet"), plain_run.forecast("data"))


def test_the_same_leaderboard_when_a_worker_is_killed(address, fatal, offer, sales):
    offer(dataclasses.replace(registry().models["naive"], name="fragile", baseline=False, fetch=fatal(id)))
    options = {"models": "fragile,dlinear", "horizon": 3, "context": 14, "steps": 10, "folds": 2}
    here, there = (zoo.compare(sales(), **options, cluster=where).leaderboard for where in (None, address))
    assert [row["model"] for row in there] == [row["model"] for row in here]
    assert [row["mase"] for row in there] == pytest.approx([row["mase"] for row in here])


def test_a_trained_member_comes_back_whole(address, sales, small, plain_run):
    from zoo.data.reading import read
    from zoo.tasks.forecast.members import fit_member
    from zoo.tasks.forecast.splitting import hold_out
    from zoo.training import planning
    from zoo.training.options import TrainOptions

    options = planning.with_model_defaults(TrainOptions.parse(small))
    panel = read(sales(), options)
    held_out = hold_out(panel, planning.plan(panel, options), options)
    with on_cluster(address):
        (fitted,) = run_jobs([partial(fit_member, held_out, options, Resources())])
    pairs = zip(fitted.member.get_weights(), plain_run.graph.members[0].get_weights(), strict=True)
    assert all(theirs == pytest.approx(ours, abs=1e-4) for theirs, ours in pairs)


def test_a_plugin_that_a_worker_lacks_is_named(address, offer, sales):
    offer(dataclasses.replace(registry().models["naive"], name="wobble", baseline=False), "zoo-wobble")
    with pytest.raises(zoo.InputError, match=r"wobble \(zoo-wobble\) .* missing on the Ray worker"):
        zoo.backtest(sales(), model="wobble", horizon=3, folds=2, refit=True, cluster=address)


def test_a_deadline_means_the_same_moment_under_another_clock(monkeypatch):
    sent = pickle.dumps(Resources(time.monotonic() + 1e4))
    monkeypatch.setattr(time, "monotonic", lambda: 5e6)
    assert pickle.loads(sent).deadline == pytest.approx(5e6 + 1e4, abs=100)
