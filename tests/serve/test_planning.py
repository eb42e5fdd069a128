"""Totals, other quantiles and components over HTTP."""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

import zoo
from zoo.runtime.engine import OnnxEngine

STEPS = np.arange(60)
SALES = pl.concat(
    pl.DataFrame(
        {"region": region, "shop": shop, "ds": STEPS, "y": np.random.default_rng(level).normal(level, 2, 60)}
    )
    for region, shop, level in [("north", "a", 20), ("north", "b", 40), ("south", "c", 80)]
)


@pytest.fixture(scope="module")
def run(home):
    return zoo.train(SALES, id="region,shop", totals="region", model="naive", horizon=2, out=home / "totals")


@pytest.fixture(scope="module")
def exported(run, home):
    return run.export("onnx", home / "hierarchy.onnx")


@pytest.fixture(scope="module")
def planning(serving, run, exported):
    with serving(run.path, exported) as server:
        yield server


@pytest.mark.parametrize("name", ["totals", "hierarchy"])
@pytest.mark.parametrize("options", [{}, {"quantiles": "0.05,0.95"}, {"components": True}])
def test_a_table_gets_what_python_gives(planning, run, name, options):
    path, wanted = f"/models/{name}/forecast", run.forecast(SALES, **options)
    reply = planning.post(path, SALES.write_csv(), params=options, headers={"Accept": "text/csv"})
    table = pl.read_csv(io.BytesIO(reply.content))
    assert table.columns == wanted.columns and table["level"].n_unique() == 3
    np.testing.assert_allclose(table.select(pl.col(pl.Float64)), wanted.select(pl.col(pl.Float64)), atol=1e-3)
    assert planning.post(path, planning.get(f"/models/{name}/example.csv").content).ok


def test_hierarchies_that_arrive_together_are_summed_apart(planning, exported):
    engine = OnnxEngine(exported)

    def ask(factor):
        inputs = {
            "history": factor * SALES["y"].to_numpy().reshape(3, -1),
            "id_region": np.array(["north", "north", "south"], object),
            "id_shop": np.array(["a", "b", "c"], object),
        }
        reply = planning.post("/v1/models/hierarchy:predict", {"inputs": inputs}).json()["outputs"]
        np.testing.assert_allclose(reply["totals_forecast"], engine(inputs)["totals_forecast"], rtol=1e-6)

    with ThreadPoolExecutor(8) as callers:
        list(callers.map(ask, range(1, 41)))
    assert "'inputs'" in planning.post("/v1/models/hierarchy:predict", {"instances": [[1]]}).json()["error"]
