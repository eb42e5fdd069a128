"""`--totals`."""

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.data.summation import Summation
from zoo.data.windows import Windows
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.inputs import run_windows
from zoo.runtime.predictor import Predictor
from zoo.runtime.reconciliation import TOTAL_VARIANCE, reconcile

IDS = ["region", "shop", "item"]


def assert_adds_up(table, column="forecast"):
    bottom = table[table.level == "region/shop/item"]
    assert set(table.level) == {"total", "region", "region/shop", "item", "region/shop/item"}
    for level, rows in table.groupby("level"):
        kept = [*(name for name in level.split("/") if name in IDS), "ds"]
        assert all((rows[name] == "*").all() for name in IDS if name not in kept)
        sums, given = bottom.groupby(kept)[column].sum(), rows.set_index(kept)[column].sort_index()
        assert list(sums.index) == list(given.index)
        np.testing.assert_allclose(given, sums, rtol=1e-12, atol=1e-9)


def test_every_level_adds_up_with_its_parts(totals_run, history, plan):
    table = totals_run.forecast(future_data=plan, components=True)
    for column in "forecast", "part.promotion", "part.trend":
        assert_adds_up(table, column)
    np.testing.assert_allclose(table.filter(like="part.").sum(axis=1), table.forecast)
    np.testing.assert_allclose(totals_run.forecast(history, plan).forecast, table.forecast)


def test_a_totals_interval_follows_the_joint_errors(totals_run, plan):
    """Each of the 24 series has noise of 2 of its own, and 3 that all share."""
    table = totals_run.forecast(future_data=plan)
    widths = (table["q0.9"] - table["q0.1"])[table.level == "total"]
    assert widths.mean() == pytest.approx(2 * 1.28 * np.sqrt(24 * 2**2 + (24 * 3) ** 2), rel=0.3)


def test_reconciling_is_weighted_least_squares_and_stops_at_zero(totals_run):
    random, signature = np.random.default_rng(0), totals_run.signature
    groups = [np.zeros(60, int), 1 + np.arange(60) % 4, 5 + np.arange(60) // 10]
    summing = np.concatenate([np.eye(11)[group].T for group in groups]).reshape(3, 11, 60).sum(0)
    base, widths = random.uniform(50, 100, (60, 1)), random.uniform(1, 9, (60, 1))
    own = summing @ base * random.uniform(0.9, 1.1, (11, 1))

    def reconciled(own):
        parts = {"forecast": base, "quantiles": base[..., None] + widths[..., None] * [-0.5, 0, 0.5]}
        totals = {"forecast": own, "quantiles": own[..., None] + [-1, 0, 1]}
        return reconcile(Summation(groups, 11), signature, parts, totals, np.ones(11))[0]

    design = np.concatenate([np.eye(60), summing])
    weights = 1 / np.sqrt(np.concatenate([widths, TOTAL_VARIANCE * summing @ widths]))
    exact = np.linalg.lstsq(design * weights, np.concatenate([base, own]) * weights)[0]
    np.testing.assert_allclose(reconciled(own)["forecast"], exact, rtol=1e-4)
    assert reconciled(0 * own)["quantiles"].min() == 0 == reconciled(0 * own)["forecast"].min()


def test_a_totals_covariate_weighs_its_parts_by_their_sales():
    promoted, history = np.array([[1.0, 0], [0, np.nan], [1, 1]]), np.array([[9.0, 9], [1, 1], [0, np.nan]])
    found = Summation([np.array([0, 0, 1])], 2).covariate(promoted, False, history)
    np.testing.assert_allclose(found, [[0.9, 0], [1, 1]])


def test_a_backtest_of_totals_is_their_forecast_whatever_came_later(totals_run, history, ahead, plan):
    later = ahead[history.columns].assign(sales=ahead.sales * (1 + 9 * (ahead.item == 0)))
    tested = zoo.backtest(pd.concat([history, later]), totals_run, folds=1).forecasts()
    expected = totals_run.forecast(future_data=plan).set_index(["unique_id", "ds"]).forecast
    np.testing.assert_allclose(tested.set_index(["unique_id", "ds"]).forecast[expected.index], expected)


def test_errors_by_an_id_column_keep_the_levels_apart(totals_run, history, ahead, plan):
    table = totals_run.forecast(future_data=plan)
    found = zoo.score(table, ahead[history.columns], totals_run).by("region").set_index(["level", "region"])
    north = table[table.unique_id == "north/*/*"].forecast.to_numpy()
    errors = north - ahead[ahead.region == "north"].groupby("ds").sales.sum()
    assert found[found.model == "forecast"].mae["region", "north"] == pytest.approx(errors.abs().mean())


def test_a_series_that_is_late_stopped_or_new(totals_run, history, plan, capsys):
    one = (history.shop == "shop 0") & (history.item == 0), (history.shop == "shop 4") & (history.item == 1)
    late, stopped = (
        rows & (history.ds > history.ds.max() - pd.Timedelta(days=n))
        for rows, n in zip(one, (2, 20), strict=True)
    )
    launch = plan[(plan.item == 3) & (plan.ds > plan.ds.min())].assign(item=9)
    table = totals_run.forecast(history[~late & ~stopped], pd.concat([plan, launch]))
    assert_adds_up(table)
    first = table.groupby("unique_id").ds.min()
    assert first["north/shop 0/0"] == plan.ds.min() < first["*/*/9"] and "south/shop 4/1" not in first
    assert table[table.unique_id == "*/*/9"].new.all() and not table[table.level == "total"].new.any()
    assert set(table[table.new].item) == {"9"} and table.forecast.notna().all()
    assert "counted as zero in the totals: south/shop 4/1" in capsys.readouterr().err


def test_rows_far_ahead_in_one_series_do_not_stop_the_others(totals_run, history, ahead, plan):
    with pytest.raises(
        zoo.InputError, match="23 end at 2023-07-30, and north/shop 0/0 go on until 2023-08-09"
    ):
        totals_run.forecast(pd.concat([history, ahead[history.columns][:10]]), plan)


def test_a_late_launch_has_the_same_parts_and_its_effect_adds_up(totals_run, plan, capsys):
    launch = plan[plan.item == 3].assign(item=9)
    late = pd.concat([plan, launch[launch.ds > "2023-08-06"]])
    table = totals_run.forecast(future_data=late, against=plan, components=True)
    assert_adds_up(table, "effect")
    assert table[table.new].eval("`part.trend` / forecast").mean() == pytest.approx(1, abs=0.1)
    totals_run.forecast(future_data=pd.concat([plan, launch.assign(ds=launch.ds + pd.Timedelta(days=20))]))
    assert "no history, and no row within the 14 steps ahead" in capsys.readouterr().err


def test_a_new_product_adds_to_the_forecast_of_its_totals_and_not_to_their_history(totals_run, plan):
    plans = plan, pd.concat([plan, plan[plan.item == 3].assign(item=9)])
    panels = [totals_run.forecast_rows(future_data=each).panel for each in plans]
    without, with_new = (panel.take(np.flatnonzero(panel.ids == "*/*/*")).target for panel in panels)
    np.testing.assert_allclose(with_new, without)


def test_the_exported_graph_takes_a_hierarchy_and_gives_every_level(totals_run, plan, tmp_path):
    engine = OnnxEngine(totals_run.export("onnx", tmp_path / "totals.onnx"))
    rows = totals_run.forecast_rows(future_data=plan)
    table, signature = rows.table(plan), engine.signature
    order = np.random.default_rng(0).permutation(24)
    ids = {f"id_{name}": rows.panel.keys[name][order] for name in IDS}
    windows = Windows(order, rows.panel.lengths[order])
    reply = run_windows(signature, lambda inputs: engine(inputs | ids), rows.panel, windows)
    assert ["/".join(key) for key in signature.totals.ids] == list(table.unique_id.unique()[24:])
    for column, values in {"forecast": reply["forecast"], "q0.9": reply["quantiles"][..., 2]}.items():
        np.testing.assert_allclose(values, table[column].to_numpy().reshape(-1, 14)[order], rtol=1e-5)
    for column, values in {
        "forecast": reply["totals_forecast"],
        "q0.1": reply["totals_quantiles"][..., 0],
    }.items():
        np.testing.assert_allclose(values, table[column].to_numpy().reshape(-1, 14)[24:], rtol=1e-5)
    served = Predictor(signature, engine).forecast(totals_run.last_window, future=plan).table(plan)
    np.testing.assert_allclose(served.forecast, table.forecast, rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"totals": "regoin"}, "Did you mean 'region'"),
        ({"totals": "region", "cumulative": True}, "cannot go with"),
    ],
)
def test_totals_that_cannot_be_made_are_refused(train, options, message):
    with pytest.raises(zoo.InputError, match=message):
        train(**options)
