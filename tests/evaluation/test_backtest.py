import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from utilsforecast import losses

import zoo
from zoo.evaluation import backtesting
from zoo.evaluation.options import BacktestOptions
from zoo.evaluation.setup import prepare

HORIZON, MONTHS = 4, 60
QUICK = {"model": "tcn", "horizon": HORIZON, "steps": 6, "context": 12, "set": {"width": 8}}


def shops(count=4, months=MONTHS):
    random = np.random.default_rng(0)
    sales = 50 + 10 * np.sin(np.arange(months) * np.pi / 6) + random.normal(0, 2, (count, months)).cumsum(1)
    return pd.DataFrame(
        {
            "unique_id": np.repeat([f"00{shop}" for shop in range(count)], months),
            "ds": np.tile(pd.date_range("2015-01-01", periods=months, freq="MS"), count),
            "y": sales.ravel(),
        }
    )


def trial(data, run=None, **options):
    """A backtest up to the point of training."""
    return prepare(data, run, BacktestOptions.parse(options))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Trained up to the end of 2018, a year before the data ends."""
    return zoo.train(shops().query("ds < '2019'"), out=tmp_path_factory.mktemp("runs") / "old", **QUICK)


def test_the_metrics_agree_with_utilsforecast(run):
    table = shops()
    result = zoo.backtest(table, run)
    rows, models = result.forecasts().drop(columns="cutoff"), ["forecast"]
    rows["q0.5"], rows["forecast-lo-80"], rows["forecast-hi-80"] = rows.forecast, rows["q0.1"], rows["q0.9"]
    theirs = {
        "mae": losses.mae(rows, models),
        "rmse": losses.rmse(rows, models),
        "smape": losses.smape(rows, models).assign(forecast=lambda found: 200 * found.forecast),
        "mase": losses.mase(rows, models, 12, table.query("ds < '2019'")),
        "wape": losses.wape(rows, models),
        "bias": losses.bias(rows, models),
        "pinball": losses.mqloss(rows, {"forecast": ["q0.1", "q0.5", "q0.9"]}, np.array([0.1, 0.5, 0.9])),
        "coverage": losses.coverage(rows, models, 80),
    }
    ours = result.by_series().query("model == 'tcn'")
    for name, found in theirs.items():
        np.testing.assert_allclose(ours[name], found.forecast, err_msg=name)
        if name not in ("rmse", "wape"):
            assert result.overall["tcn"][name] == pytest.approx(found.forecast.mean())
    by_step = (rows.y - rows.forecast).abs().groupby(rows.step).mean()
    np.testing.assert_allclose(result.by_step().query("model == 'tcn'").mae, by_step)


def test_a_run_gives_the_forecasts_that_it_would_have_given_then(run):
    table = shops()
    rows = zoo.backtest(table, run, stride=3, gap=2, horizon=2).forecasts()
    assert sorted(rows.cutoff.unique().astype(str)) == ["2019-02-01", "2019-05-01", "2019-08-01"]
    for cutoff, fold in rows.groupby("cutoff"):
        then = fold.merge(run.forecast(table[table.ds <= cutoff]), on=["unique_id", "ds"])
        assert then.step.tolist() == [3, 4] * 4
        np.testing.assert_allclose(then["q0.9_x"], then["q0.9_y"], rtol=1e-5)
    earlier = table.assign(ds=table.ds + pd.DateOffset(years=1))
    np.testing.assert_allclose(rows.seasonal_naive, rows.merge(earlier, on=["unique_id", "ds"]).y_y)


def test_the_command_tests_a_run_on_newer_data_without_tensorflow(run, tmp_path):
    shops().to_csv(tmp_path / "new.csv", index=False)
    script = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"
    files = ["-o", "all.csv", "--report", "page.html"]
    command = [sys.executable, "-c", script, "backtest", "new.csv", "--run", run.path, "--json", *files]
    figures = json.loads(subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, check=True).stdout)
    assert (figures["trained_anew"], figures["first_cutoff"], figures["folds"]) == (False, "2018-12-01", 3)
    assert figures["by_series"][0]["unique_id"] == "000"
    assert len(pl.read_csv(tmp_path / "all.csv")) == 4 * 12
    assert "Backtest of tcn" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda table: table.query("ds < '2019'"), {}),
        (lambda table: table.query("ds < '2019-04'"), {}),
        (lambda table: table, {"folds": 4}),
        (lambda table: table, {"start": "2018-06"}),
        (lambda table: table.query("ds < '2019'").assign(unique_id=lambda rows: "new" + rows.unique_id), {}),
        (
            lambda table: table.query("ds < '2019'").assign(unique_id=lambda r: "new" + r.unique_id),
            {"align": "end"},
        ),
        (lambda table: table.query("ds < '2019-04'").assign(ds=lambda r: r.ds + pd.offsets.MonthEnd()), {}),
    ],
    ids=["same", "partly new", "folds", "start", "renamed", "renamed, own ends", "restamped"],
)
def test_a_run_is_never_tested_on_what_it_has_seen(run, change, options):
    found = trial(change(shops()), run, **options)
    assert found.run is None
    assert (found.options.model, found.options.steps) == ("tcn", QUICK["steps"])


def test_nothing_after_a_cutoff_changes_its_forecasts():
    table = shops().assign(price=np.random.default_rng(1).random(4 * MONTHS), kind="a")
    table = table[(table.unique_id != "003") | (table.ds < "2019-07")]
    later = table.ds > "2019-04-01"
    altered = table.assign(
        y=np.where(later, -1e4 * table.y, table.y),
        price=np.where(later, 1e6, table.price),
        kind=np.where(later, "b", "a"),
    )
    newcomer = altered[later & (table.unique_id == "000")].assign(unique_id="new")
    options = QUICK | {"past": ["price", "kind"], "static": "unique_id", "folds": 2}
    first, second = (
        zoo.backtest(rows, **options).forecasts().query("cutoff <= '2019-04-01'").drop(columns="y")
        for rows in (table, pd.concat([altered, newcomer]))
    )
    assert first.unique_id.nunique() == 4
    pd.testing.assert_frame_equal(first, second)


def test_refitting_runs_one_job_a_fold_on_the_data_up_to_it(monkeypatch):
    ends = []

    def through_pickle(jobs):
        for job in jobs:
            ends.append(job.args[0].training().lengths.tolist())
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))()))

    monkeypatch.setattr(backtesting, "run_jobs", through_pickle)
    table = shops(2)
    rows = zoo.backtest(table, model="naive", horizon=HORIZON, folds=2, refit=True, quantiles=[]).forecasts()
    assert ends == [[52, 52], [56, 56]]
    last = rows.merge(table, left_on=["unique_id", "cutoff"], right_on=["unique_id", "ds"]).y_y
    np.testing.assert_allclose(rows.forecast, last, rtol=1e-5)


def test_dated_series_are_cut_at_one_time_and_counted_ones_at_their_own_ends():
    table = shops(3).query("unique_id == '000' or ds < '2018'")
    dated = trial(table, horizon=HORIZON, folds=1)
    assert dated.folds.training().lengths.tolist() == [56, 36, 36]
    assert "2 series have no window to test: 001, 002" in " ".join(dated.notes)
    counted = trial(table.assign(ds=table.groupby("unique_id").cumcount()), horizon=HORIZON, folds=1)
    assert counted.folds.training().lengths.tolist() == [56, 32, 32]


def test_flat_empty_and_gappy_series_leave_the_totals_defined(run):
    table = shops()
    table.loc[table.unique_id == "000", "y"] = 0.0
    table.loc[table.unique_id == "001", "y"] = 7.0
    table.loc[
        (table.unique_id == "002") & table.ds.isin(pd.to_datetime(["2018-03-01", "2019-05-01"])), "y"
    ] = np.nan
    result = zoo.backtest(table, run)
    assert None not in result.overall["tcn"].values()
    naive = result.by_series().query("model == 'seasonal-naive'")
    assert naive.smape.tolist()[:2] == [0, 0]
    assert naive.mase.isna().tolist() == [True, True, False, False]
    assert naive.wape.isna().tolist() == [True, False, False, False]
    march = "unique_id == '002' and ds.dt.year == {} and ds.dt.month == 3"
    assert (
        result.forecasts().query(march.format(2019)).seasonal_naive.item()
        == table.query(march.format(2017)).y.item()
    )
    json.dumps(result.figures(), allow_nan=False)


def test_several_targets_as_running_totals(tmp_path):
    table = pl.from_pandas(shops(2).assign(z=lambda rows: 100 * rows.y))
    result = zoo.backtest(
        table, model="seasonal-naive", target=["y", "z"], horizon=3, folds=1, cumulative=True
    )
    rows = result.forecasts().filter(unique_id="001", target="z")
    np.testing.assert_allclose(rows["y"], table["z"].tail(3).cum_sum())
    np.testing.assert_allclose(rows["forecast"], table["z"].slice(-15, 3).cum_sum(), rtol=1e-5)
    small, large = result.by_target()["mae"]
    assert large == pytest.approx(100 * small, rel=1e-4)
    assert result.by_series()["target"].to_list() == ["y", "z", "y", "z"]
    result.report(tmp_path / "totals.html")
    assert "actual total" in (tmp_path / "totals.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 14}, "leaves 4 to train on"),
        ({"folds": 1_000_000}, "folds=625000 or fewer"),
        ({"start": "2030"}, "last whole horizon in the data begins at 2019-09-01"),
        ({"start": "2019", "folds": 2}, "takes the place of folds="),
        ({"gap": 1, "cumulative": True}, "cannot have a gap="),
        ({"episodes": True}, "Only forecasts along time"),
        ({"strid": 2}, "Did you mean 'stride'"),
    ],
)
def test_an_impossible_test_is_refused(options, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.backtest(shops(), horizon=HORIZON, **options)


def test_a_run_keeps_its_options_and_needs_data(run):
    with pytest.raises(zoo.InputError, match="Leave out either steps= or run="):
        zoo.backtest(shops(), run, model="tcn", steps=7)
    with pytest.raises(zoo.InputError, match="Give the data"):
        zoo.backtest(run=run)


def test_forgetting_the_data_never_puts_the_demo_in_a_runs_place(run, zoo_command):
    for flags in ["--config", run.path], ["--out", run.path, "--overwrite"]:
        code, _, error = zoo_command("train", *flags)
        assert code == 2 and "Give the data to train on" in error
    assert not zoo.load(run.path).manifest.demo
