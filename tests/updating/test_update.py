import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.predictor import Predictor
from zoo.runtime.updating import conformal

STORED = Path(__file__).parents[1] / "core" / "stored"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def through(run, table, days_at_once=1):
    """Each update in turn."""
    later = table.query("day >= 0")
    for _, rows in later.groupby(later.day // days_at_once):
        result = zoo.update(rows, run)
        run = result.run
        yield result


def test_new_rows_alone_forecast_as_the_whole_history_does(trained, sales):
    whole = sales().query("day < 2")
    expected = trained.forecast(whole)
    pd.testing.assert_frame_equal(trained.forecast(whole.query("day >= 0")), expected)
    np.testing.assert_allclose(
        zoo.update(whole.query("day >= 0"), trained).run.forecast().forecast, expected.forecast
    )


def test_it_scores_the_forecasts_as_they_were_made(trained, sales):
    table, issued, run = sales(noise=3), [], trained
    for day in range(9):
        issued.append(run.forecast().assign(cutoff=day))
        result = zoo.update(table.query(f"day == {day}"), run)
        run = result.run
    expected = zoo.score(pd.concat(issued), table.query("day == 8")).overall["forecast"]
    for name in "mae", "rmse", "bias", "pinball", "coverage":
        assert result.overall["ets"][name] == pytest.approx(expected[name])
    assert result.record().readings.tolist() == [6] * 9


def test_intervals_recover_and_retraining_is_advised_only_when_due(trained, sales):
    steady = list(through(trained, sales(), 7))
    assert not any(result.retrain for result in steady)
    assert 0.75 < steady[-1].record().coverage.mean() < 0.85
    noisy = list(through(trained, sales(noise=3), 7))
    assert [result.retrain for result in noisy[:5]] == [False, False, True, True, True]
    assert "in validation" in noisy[-1].reasons[0]
    coverage = noisy[-1].record().coverage
    assert coverage[:7].mean() < 0.5 and 0.75 < coverage[28:].mean() < 0.85
    sizes = [sum(map(len, result.run.files.values())) for result in noisy]
    assert sizes[-1] - sizes[5] < 100 * 7 * len(noisy)  # a row of the record a day


def test_the_command_saves_once_and_tells_a_scheduler(home, sales, zoo_command):
    sales(noise=4).query("0 <= day < 30").to_csv("new.csv", index=False)
    first = zoo_command("update", "new.csv", "--run", "sales", "--json", "--report", "errors.html")
    figures, saved = json.loads(first.out), contents("sales")
    assert (first.code, figures["changed"], figures["retrain"], figures["new_readings"]) == (
        0,
        True,
        True,
        180,
    )
    assert "Train this model again" in first.err and "Train this model again" in Path(
        "errors.html"
    ).read_text("utf-8")
    assert zoo_command("update", "new.csv", "--run", "sales", "--check").code == 3
    sales(noise=4).query("day < 30").to_csv("all.csv", index=False)
    assert zoo_command("update", "all.csv", "--run", "sales").code == 0
    assert contents("sales") == saved


def test_another_folder_leaves_the_run_alone_and_is_not_replaced_unasked(home, sales):
    before, rows = contents("sales"), sales().query("day == 0")
    assert zoo.update(rows, "sales", out="next").changed
    assert not zoo.update(rows, "sales", out="next").changed
    with pytest.raises(zoo.InputError, match="already a run"):
        zoo.update(sales().query("day == 1"), "sales", out="next")
    assert contents("sales") == before


def test_it_loads_no_tensorflow_and_a_kill_loses_nothing(home, sales):
    sales().query("day == 0").to_csv("new.csv", index=False)
    before = contents("sales")
    script = (
        "import os, sys, zoo\n"
        "os.fsync = lambda _: os._exit(8 if 'tensorflow' in sys.modules else 9)\n"
        "zoo.update('new.csv', 'sales')"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert contents("sales") == before
    assert zoo.update("new.csv", "sales").changed


def test_revised_new_and_ended_series(trained, sales):
    table = sales()
    table.loc[(table.day == -1) & (table.region == "east"), "y"] += 5
    opened = table.query("region == 'west' and day >= 0").assign(region="south")
    table = pd.concat([table.query("region != 'north' or day < 0"), opened])
    first = zoo.update(table.query("-3 <= day < 10"), trained)
    assert first.counts == {"new_readings": 60, "revised_readings": 2, "new_series": 2, "ended_series": 0}
    assert set(first.run.forecast().region) == {"east", "north", "south", "west"}
    later = zoo.update(table.query("day >= 10"), first.run)
    assert later.counts["ended_series"] == 2
    ours, theirs = (
        rows.set_index(["unique_id", "ds"]).forecast
        for rows in (later.run.forecast(), trained.forecast(table))
    )
    np.testing.assert_allclose(ours, theirs[ours.index])
    assert not zoo.update(table, later.run).changed


def test_a_mistyped_date_does_not_move_the_clock(trained, sales):
    rows = sales().query("day == 0")
    rows.loc[rows.region == "east", "ds"] += pd.DateOffset(months=2)
    with pytest.raises(zoo.InputError, match="rows from 2023-07-31 on come more than"):
        zoo.update(rows, trained)
    outage = sales().query("0 <= day <= 61")
    assert zoo.update(outage.assign(y=outage.y.where(outage.day == 61)), trained).counts["new_readings"] == 6


@pytest.mark.parametrize("factor", [1000, 0.01])
def test_readings_in_another_unit_are_refused_and_one_spike_is_not(trained, sales, factor):
    rows = sales().query("day == 0")
    assert zoo.update(rows.assign(y=rows.y.mask(rows.region == "east", rows.y * factor)), trained).changed
    with pytest.raises(zoo.InputError, match="readings of 'y' seem to be in another unit"):
        zoo.update(rows.assign(y=rows.y * factor), trained)


def test_what_a_delivery_lacks_is_named(trained, sales, capsys):
    zoo.update(sales().query("day == 2 and region != 'west'"), trained)
    notes = capsys.readouterr().err
    assert "2 step(s) from 2023-05-31 on are in neither" in notes
    assert "No new rows for west/coffee, west/tea" in notes


def test_errors_far_behind_need_less_time_to_show(trained, sales):
    """One series has a reading a day, so that a full stretch takes ten days."""
    one = "region == 'east' and item == 'tea' and 0 <= day < 16"
    assert [zoo.update(sales(noise).query(one), trained).retrain for noise in (2, 12)] == [False, True]


def test_the_graph_and_the_weights_of_an_older_run_follow_alike(tmp_path):
    shutil.copytree(STORED / "format-2-ensemble", tmp_path / "old")
    ahead = pd.read_csv(STORED / "shops.csv").query("day >= '2023-09-12'")
    result = zoo.update(
        ahead.assign(sales=np.where(ahead.day == "2023-09-12", 500, np.nan)), tmp_path / "old"
    )
    run, before = zoo.load(tmp_path / "old"), zoo.load(STORED / "format-2-ensemble")
    assert result.interval_factor == pytest.approx(np.exp(conformal.GAIN * 0.8))
    exported = OnnxEngine(run.export("onnx", tmp_path / "model.onnx"))
    old, new, from_weights = (
        Predictor(run.signature, engine).forecast(before.last_window).columns
        for engine in (before.predictor.engine, exported, run.graph.predict)
    )
    np.testing.assert_allclose(
        new["q0.9"] - new["forecast"], (old["q0.9"] - old["forecast"]) * result.interval_factor
    )
    np.testing.assert_allclose(from_weights["q0.9"], new["q0.9"], rtol=1e-4)


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("too_narrow", [0.5, 1, 4])
def test_each_level_settles_at_its_share(too_narrow, skewed):
    levels, random = (0.05, 0.25, 0.5, 0.75, 0.95), np.random.default_rng(0)
    quantiles = np.tile([-1.645, -0.674, 0, 0.674, 1.645], (40_000, 1)) / too_narrow
    scores = conformal.conformal_scores(random.normal(size=40_000), quantiles[:, 2], quantiles, levels)
    factors = conformal.adapted(np.ones(5), scores, np.arange(40_000) // 100, np.ones(400), levels, skewed)
    np.testing.assert_allclose(factors, [too_narrow, too_narrow, 1, too_narrow, too_narrow], rtol=0.15)


def test_a_run_is_repeated_from_its_own_options(home, trained, sales, zoo_command):
    sales().query("day < 0").to_csv("same.csv", index=False)
    assert zoo_command("train", "same.csv", "--config", "sales", "--out", "again").code == 0
    again = zoo.load("again")
    np.testing.assert_allclose(again.forecast()["q0.9"], trained.forecast()["q0.9"], rtol=1e-6)
    assert again.manifest.source == "same.csv"
    assert again.manifest.data_hash == hashlib.sha256(Path("same.csv").read_bytes()).hexdigest()
