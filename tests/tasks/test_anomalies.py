import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.runtime.anomalies.tail import Tail
from zoo.runtime.anomalies.thresholds import Thresholds
from zoo.runtime.engine import OnnxEngine

START = pd.Timestamp("2024-01-01")
QUICK = {"steps": 30, "context": 72, "set": {"width": 8}}


def hourly(length, seed, **changes):
    """`at_300=(size, steps)` adds so much to so many steps from the 300th."""
    values = (
        100 + 10 * np.sin(np.arange(length) * np.pi / 12) + np.random.default_rng(seed).normal(size=length)
    )
    for at, (size, steps) in changes.items():
        values[int(at[3:]) :][:steps] += size
    return pd.DataFrame({"ds": pd.date_range(START, periods=length, freq="h"), "y": values})


def hour(step):
    return START + pd.Timedelta(hours=step)


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    data = hourly(12_000, 0, at_3000=(30, 1), at_9000=(12, 1))
    return zoo.detect(data, out=tmp_path_factory.mktemp("runs") / "scorer", **QUICK)


@pytest.fixture(scope="module")
def scorer(found):
    return zoo.load(found.run.path)


@pytest.fixture(scope="module")
def forecaster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "forecaster"
    zoo.train(hourly(2_000, 0), model="tcn", horizon=6, out=folder, **QUICK)
    return zoo.load(folder)


def test_a_saved_scorer_repeats_the_scores(found, scorer):
    again = zoo.detect(found.table[["ds", "y"]], run=scorer).table
    np.testing.assert_allclose(again.score[3600:], found.table.score[3600:], atol=1e-3)


def test_without_a_run_all_but_the_first_few_hundred_points_are_scored(found):
    table = found.table
    assert list(table.columns) == ["unique_id", "ds", "y", "forecast", "score", "anomaly"]
    assert table.score[:300].isna().all() and not table.anomaly[:300].any()
    assert table.score[310:].notna().all()
    assert table.score.nlargest(2).index.tolist() == [3000, 9000] and table.anomaly[[3000, 9000]].all()


def test_what_a_model_learns_later_does_not_inform_the_start():
    first, second = (
        zoo.detect(data, model="naive", rate=0.05).table[:500]
        for data in (hourly(1_400, 0), hourly(1_400, 0, at_500=(40, 9), at_600=(-9, 999)))
    )
    assert first.anomaly.any()
    pd.testing.assert_frame_equal(first, second)


def test_clean_data_raises_the_false_alarms_asked_for(scorer):
    found = zoo.detect(hourly(40_000, 1), run=scorer)
    for rate in 0.01, 0.001:
        assert rate / 1.5 < found.at(rate).table.anomaly.mean() < rate * 1.5


@pytest.mark.parametrize(("size", "steps"), [(10, 1), (-1e6, 1), (15, 2), (15, 6), (12, 999), (-200, 999)])
def test_a_spike_or_a_lasting_shift_is_one_short_event(scorer, size, steps):
    events = zoo.detect(hourly(600, 2, at_300=(size, steps)), run=scorer, rate=1e-5).events
    assert events.start.tolist() == [hour(300)]
    assert events.end[0] == hour(300 + min(steps, 3) - 1)
    assert events.start[0] <= events.peak[0] <= events.end[0]


def test_a_slow_excursion_is_one_event_though_the_forecast_follows_it(forecaster):
    data = hourly(1_500, 10)
    data.loc[1_200:1_399, "y"] += 8 * np.hanning(200)
    events, without = (
        zoo.detect(data, run=forecaster, rate=1e-5, memory=steps).events for steps in (None, 0)
    )
    assert len(events) == 1 and hour(1_200) < events.start[0] < hour(1_300)
    assert without.empty


def test_spikes_that_keep_recurring_become_usual_but_a_larger_one_is_flagged(scorer):
    spikes = np.cumsum(np.random.default_rng(0).integers(40, 90, 20))
    data = hourly(1_500, 11, at_1450=(45, 1), **{f"at_{step}": (12, 1) for step in spikes})
    flagged = np.flatnonzero(zoo.detect(data, run=scorer, rate=1e-5).table.anomaly)
    assert flagged[:6].tolist() == spikes[:6].tolist()
    assert flagged[flagged > spikes[7]].tolist() == [1450]


def test_a_sharp_pattern_does_not_hide_a_small_spike():
    data = hourly(900, 12, at_800=(10, 1))
    data["y"] += 500 * (data.ds.dt.hour > 8)
    assert zoo.detect(data, model="seasonal-naive", rate=1e-5).events.peak.tolist() == [hour(800)]


def test_rare_counts_do_not_drift(forecaster):
    data = hourly(4_000, 0).assign(y=np.random.default_rng(0).poisson(0.1, 4_000))
    scored = zoo.detect(data, run=forecaster).scored
    assert np.mean((scored.score > 4) & (scored.score > scored.surprise)) < 0.001


def test_only_the_past_informs_a_score_or_a_flag(forecaster):
    data = hourly(1_500, 3)
    whole, part = (zoo.detect(rows, run=forecaster, rate=0.05).table for rows in (data, data[:800]))
    pd.testing.assert_frame_equal(whole[:800], part, rtol=1e-4)


def test_the_export_scores_as_the_forecaster_did(forecaster, tmp_path):
    data = hourly(1_400, 4, at_1250=(20, 1), at_1300=(20, 99))
    data.loc[900:1_099, "y"] += 8 * np.hanning(200)
    data.loc[[100, 880, 1280, 1281], "y"] = np.nan
    found = zoo.detect(data, run=forecaster, rate=1e-5)
    table, engine = found.table, OnnxEngine(found.run.export("onnx", tmp_path / "scorer.onnx"))
    seconds = data.ds.to_numpy("datetime64[s]").astype(np.int64)
    drifting = int(np.nanargmax((found.scored.score - found.scored.surprise)[:1_200]))
    for step in (20, 101, drifting, 1250, 1251, 1282, 1300, 1310):
        request = {"history": data.y[:step], "value": data.y[step], "time": seconds[: step + 1]}
        reply = engine(
            {tensor.name: np.asarray(request[tensor.name])[None] for tensor in engine.signature.inputs}
        )
        assert reply["score"][0] == pytest.approx(table.score[step], rel=1e-4, abs=1e-4)
        assert reply["anomaly"][0] == (step in (drifting, 1250, 1300))
    assert table.score[[100, 1280]].isna().all()


def test_labelled_windows_give_event_precision_and_recall(scorer):
    data = hourly(900, 5, at_300=(20, 1), at_304=(20, 1), at_500=(20, 1), at_700=(20, 1))
    pairs = [(hour(295), hour(310)), (hour(600), hour(610))]
    for windows in pairs, pd.DataFrame(pairs, columns=["start", "end"]):
        scores = zoo.detect(data, run=scorer, rate=1e-6, windows=windows).scores
        assert scores == pytest.approx({"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4})


def test_the_command_scores_with_a_forecaster_and_no_tensorflow(forecaster, tmp_path):
    hourly(500, 6, at_400=(25, 1)).to_csv(tmp_path / "load.csv", index=False)
    (tmp_path / "windows.json").write_text(json.dumps({"site/load.csv": [[str(hour(399)), str(hour(401))]]}))
    program = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"
    arguments = "load.csv --rate 1e-7 --windows windows.json -o out.csv --json --report page.html"
    command = [
        sys.executable,
        "-c",
        program,
        "detect",
        *arguments.split(),
        "--plot",
        "plot.svg",
        "--run",
        forecaster.path,
    ]
    figures = json.loads(subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)
    assert figures["f1"] == 1 and pd.Timestamp(figures["events"][0]["peak"]) == hour(400)
    assert np.flatnonzero(pd.read_csv(tmp_path / "out.csv").anomaly).tolist() == [400]
    assert "2024-01-17 16:00" in (tmp_path / "page.html").read_text("utf-8")
    assert "1 event" in (tmp_path / "plot.svg").read_text("utf-8")


def test_several_series_and_targets_use_a_forecaster_of_any_horizon():
    def sites(**changes):
        both = [hourly(400, 7, **changes).assign(site="a"), hourly(400, 8).assign(site="b")]
        return pd.concat(both).assign(
            z=np.random.default_rng(0).normal(size=800), shift=["day", "night"] * 400
        )

    run = zoo.train(sites(), id="site", target="y,z", future="shift", horizon=5, model="tcn", **QUICK)
    events = zoo.detect(sites(at_350=(30, 1)), run=run, rate=1e-7).events
    assert events[["unique_id", "target", "peak"]].to_numpy().tolist() == [["a", "y", hour(350)]]


def test_real_anomalies_among_the_calibration_scores_do_not_raise_the_threshold():
    scores = np.abs(np.random.default_rng(0).normal(size=5_000))
    spiked = np.concatenate([scores, np.linspace(7, 50, 50)])
    assert Tail.fit(spiked).threshold(0.001) == pytest.approx(Tail.fit(scores).threshold(0.001), rel=0.01)


def test_what_cannot_be_scored_is_refused(scorer):
    with pytest.raises(zoo.InputError, match="Give more data"):
        zoo.detect(hourly(60, 0))
    with pytest.raises(zoo.InputError, match="model= was settled"):
        zoo.detect(hourly(60, 0), run=scorer, model="rnn")
    with pytest.raises(zoo.InputError, match="memory= was settled"):
        zoo.detect(hourly(60, 0), run=scorer, memory=0)
    with pytest.raises(zoo.InputError, match="0, or at least 200"):
        zoo.detect(hourly(600, 0), memory=50)
    with pytest.raises(zoo.InputError, match="pair of times"):
        zoo.detect(hourly(60, 0), run=scorer, windows=["2024-01-01"])
    with pytest.raises(zoo.InputError, match="zoo detect"):
        scorer.forecast()


def test_irregular_readings_are_gathered_into_steps():
    data = hourly(400, 9, at_350=(30, 1))
    data["ds"] += pd.to_timedelta(np.repeat([0, 25, 50, 30], 100), "min")
    events = zoo.detect(data, model="naive", season=24, rate=1e-5).events
    assert hour(350) in events.peak.tolist()


def test_the_first_thresholds_are_never_below_the_normal_one():
    calm = Tail.fit(np.random.default_rng(0).uniform(0, 1, 300))
    thresholds = Thresholds([calm, calm], np.arange(2)).at(0.001)[:, 0]
    assert thresholds[0] == pytest.approx(3.29, abs=0.01)
    assert thresholds[1] < 2


def test_a_plot_may_join_the_new_scorer_but_no_page_replaces_its_report(forecaster, zoo_command, tmp_path):
    hourly(600, 1).to_csv("new.csv", index=False)
    command = "detect", "new.csv", "--run", forecaster.path, "--out", "scorer"
    refused = zoo_command(*command, "--report", "scorer/report.html")
    assert refused.code == 2 and not (tmp_path / "scorer").exists()
    result = zoo_command(*command, "--plot", "scorer/flags.png")
    assert result.code == 0, result.err
    assert (tmp_path / "scorer/flags.png").read_bytes().startswith(b"\x89PNG")
    assert zoo.load("scorer").signature.task == "detect"
