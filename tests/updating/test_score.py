"""Scoring forecast files, and comparing saved runs."""

import json

import numpy as np
import pandas as pd
import pytest

import zoo


def test_a_file_scores_as_its_backtest_did(trained, sales):
    table = sales()
    tested = zoo.backtest(table, trained, folds=5, stride=3)
    scored = zoo.score(tested.forecasts(), table, target="y")
    assert scored.overall["forecast"] == pytest.approx(tested.overall["ets"])
    assert scored.overall["seasonal-naive"] == pytest.approx(tested.overall["seasonal-naive"])
    for column in "step", "region":
        pd.testing.assert_frame_equal(
            *(result.by(column).drop(columns="model") for result in (scored, tested))
        )


@pytest.mark.parametrize("days", [1, 3])
def test_a_partly_elapsed_horizon(home, trained, sales, zoo_command, days):
    forecast, actuals = trained.forecast(), sales().query(f"0 <= day < {days}")
    forecast.to_csv("forecast.csv", index=False)
    actuals.to_csv("actuals.csv", index=False)
    done = zoo_command("score", "forecast.csv", "actuals.csv", "--json", "--by", "item", "--report", "r.html")
    both = forecast.merge(actuals, on=["region", "item", "ds"])
    found, errors = json.loads(done.out), (both.forecast - both.y).abs()
    assert [row["mae"] for row in found["by_item"]] == pytest.approx(
        errors.groupby(both["item"]).mean().tolist()
    )
    assert len(found["by_step"]) == days and list(found["overall"]) == ["forecast"]
    assert f"The other {6 * (7 - days)} have no reading" in done.err
    with_history = zoo.score("forecast.csv", "actuals.csv", run="sales").overall
    assert with_history["forecast"]["mase"] > 0 and with_history["seasonal-naive"]["mae"] > 0


def test_a_spreadsheet_with_months_across_against_transactions():
    plan = pd.DataFrame(
        {"item": ["tea", "coffee", "cocoa"], "Jan 2024": [30, 60, 5], "Feb 2024": [30, 60, 5]}
    )
    days = pd.date_range("2023-11-01", "2024-02-29")
    orders = pd.DataFrame({"item": np.repeat(["tea", "coffee"], len(days)), "date": np.tile(days, 2)})
    orders["units"] = np.where(orders["item"] == "tea", 1, 2)
    with pytest.raises(zoo.InputError, match="Bring the readings to the forecast's frequency"):
        zoo.score(plan, orders, id="item")
    result = zoo.score(plan, orders, id="item", freq="1mo", aggregate="sum")
    assert result.by_series().query("model == 'forecast'").mae.tolist() == [2, 1]
    assert "1 series have no readings: cocoa." in result.notes


def test_readings_that_begin_after_the_forecast_keep_its_steps(trained, sales):
    result = zoo.score(trained.forecast(), sales().query("2 <= day < 5"))
    assert result.by_step().dropna(subset="mae").step.tolist() == [3, 4, 5]
    assert "<iframe" in result._repr_html_() and result.plot().axes


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda rows: pd.concat([rows, rows]), "several forecasts for one step"),
        (lambda rows: rows.assign(ds=rows.ds + pd.Timedelta(days=900)), "No forecast in .* has a reading"),
        (lambda rows: rows.assign(region="mars"), "about the series mars/coffee"),
    ],
)
def test_refusals(trained, sales, change, said):
    with pytest.raises(zoo.InputError, match=said):
        zoo.score(change(trained.forecast()), sales(), id=["region", "item"])


def test_the_readings_in_a_forecast_file_are_not_taken_for_the_forecast(sales):
    table, options = sales().drop(columns="day"), {"id": ["region", "item"], "target": "y"}
    sheet = table[table.ds > "2023-11-20"]
    with pytest.raises(zoo.InputError, match="holds the readings themselves"):
        zoo.score(sheet.assign(ours=sheet.y + 5), table, **options)
    with pytest.raises(zoo.InputError, match="Both 'y' and 'Demand plan'"):
        zoo.score(sheet.assign(**{"Demand plan": sheet.y + 5}), table, **options)
    with pytest.raises(zoo.InputError, match='column="ours"'):
        zoo.score(sheet.assign(ours=sheet.y + 5, theirs=1.5).drop(columns="y"), table, **options)
    bands = {"ETS": sheet.y + 5, "ETS-lo-80": sheet.y - 1, "ETS-hi-80": sheet.y + 9}
    found = zoo.score(sheet.assign(**bands), table, **options).overall["ETS"]
    assert (found["mae"], found["coverage"]) == pytest.approx((5, 1))


def test_one_months_forecast_is_not_scored_against_one_day(sales):
    table = sales().drop(columns="day")
    march = table[table.ds.dt.month == 3].groupby(["region", "item"], as_index=False).y.sum()
    plan = march.assign(ds=pd.Timestamp("2023-03-01"), forecast=march.y + 7).drop(columns="y")
    with pytest.raises(zoo.InputError, match="Say how long that step is"):
        zoo.score(plan, table, id=["region", "item"])
    found = zoo.score(plan, table, id=["region", "item"], freq="1mo", aggregate="sum")
    assert found.overall["forecast"]["mae"] == pytest.approx(7)


def test_a_champion_against_a_challenger(home, trained, sales, zoo_command):
    table = sales()
    zoo.train(table.query("day < 20"), id=["region", "item"], model="naive", horizon=7, out="naive")
    zoo.update(table.query("0 <= day < 100"), "sales")  # which trains on none of them
    table.to_csv("all.csv", index=False)
    runs = "--run", "naive", "--run", "sales"
    found = json.loads(
        zoo_command("compare", "all.csv", *runs, "--json", "--metric", "mae", "--report", "r.html").out
    )
    best, _, worst = found["leaderboard"]
    assert (best["model"], worst["model"], worst["verdict"]) == ("sales", "naive", "worse")
    assert (
        worst["behind"] == pytest.approx(worst["mae"] - best["mae"]) and 0 < worst["margin"] < worst["behind"]
    )
    assert found["first_cutoff"] >= "2023-06-19" and found["folds"] == 160 // 7
    assert best["mae"] == pytest.approx(zoo.backtest(table, "sales", folds=22).overall["ets"]["mae"])
    assert "MAE of seasonal-naive" in (home / "r.html").read_text("utf-8")
    assert zoo.compare(table, run=["naive", trained]).plot().axes
    with pytest.raises(zoo.InputError, match="newer than all of them"):
        zoo.compare(table.query("day < 24"), run=["naive", "sales"])


def test_a_backtest_says_when_coverage_is_far_off(trained, sales):
    assert "too narrow" in zoo.backtest(sales(noise=3), trained).notes[-1]
    assert "too wide" in zoo.backtest(sales(noise=0.3), trained).notes[-1]
    assert "interval" not in zoo.backtest(sales(), trained).notes[-1]


def test_training_and_backtests_agree_on_mase(trained):
    page = trained.files["report.html"].decode()
    assert f"{trained.manifest.summary.validation['ets']['mase']:#.4g}" in page


def test_mase_is_the_mean_of_the_series_own(trained, sales):
    table = sales().query("region != 'east' or day < 12")
    result = zoo.backtest(table.assign(y=table.y + 9 * (table.day > 5) * (table.region == "east")), trained)
    assert result.overall["ets"]["mase"] == pytest.approx(
        result.by_series().query("model == 'ets'").mase.mean()
    )
