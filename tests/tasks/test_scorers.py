"""A saved scorer: its history, its exports, its forecaster, and one that an earlier zoo saved."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.options import ForecastOptions
from zoo.tasks import task_named
from zoo.tasks.detect.task import score_table
from zoo_export.archive import session_engine

STORED = Path(__file__).parents[1] / "core" / "stored"
TIMES = pd.date_range("2024-01-01", periods=1_600, freq="h")


def latency(seed=0):
    noise = np.random.default_rng(seed).normal(size=len(TIMES))
    data = pd.DataFrame({"ds": TIMES, "y": 200 + 20 * np.sin(np.arange(len(TIMES)) * np.pi / 12) + 3 * noise})
    data.loc[1_100:1_116, "y"] -= 100
    data.loc[[1_050, *range(1_200, 1_204)], "y"] = np.nan
    return data


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return zoo.detect(latency()[:1_400], min_duration=2, out=tmp_path_factory.mktemp("runs") / "scorer")


@pytest.fixture(scope="module")
def scorer(found):
    return zoo.load(found.run.path)


def test_a_saved_scorer_repeats_the_scores(found, scorer):
    again = zoo.detect(latency()[:1_400], run=scorer)
    pd.testing.assert_frame_equal(again.table[700:], found.table[700:], atol=1e-3)
    assert again.events.steps.tolist() == [17, 4]


def test_new_rows_are_joined_to_the_history_and_an_update_moves_it_on(scorer, tmp_path):
    data = latency()
    whole = zoo.detect(data, run=scorer).table
    pd.testing.assert_frame_equal(
        zoo.detect(data[1_400:1_500], run=scorer).table, whole[1_400:1_500].reset_index(drop=True), atol=1e-3
    )
    zoo.update(data[1_400:1_500], run=scorer, out=tmp_path / "next")
    assert zoo.detect(data[1_500:1_501], run=tmp_path / "next").table.score.tolist() == pytest.approx(
        [whole.score[1_500]], abs=1e-3
    )
    assert zoo.detect(data[1_500:1_502].assign(y=[9_999, 9_990]), run=tmp_path / "next").table.anomaly[1]


def test_an_event_that_is_under_way_keeps_its_start(found, scorer):
    options = ForecastOptions(start=str(TIMES[1_110]))
    events = score_table(scorer.predictor, latency()[:1_112], options).event_table()
    assert events["start", "end"].rows() == [(TIMES[1_100], TIMES[1_111])]
    assert not len(
        score_table(scorer.predictor, latency()[:1_190], options.replace(start=str(TIMES[1_150]))).events
    )


def test_a_series_without_new_rows_is_missing_if_most_others_go_on():
    data = pd.concat(latency(seed)[:1_000].assign(unique_id=f"host {seed}") for seed in range(3))
    run, new = zoo.detect(data[data.ds < TIMES[990]]).run, data[data.ds >= TIMES[990]]
    events = zoo.detect(new[new.unique_id != "host 1"], run=run).events
    assert events[["unique_id", "start", "steps", "cause"]].to_numpy().tolist() == [
        ["host 1", TIMES[990], 10, "missing"]
    ]
    assert zoo.detect(new[new.unique_id == "host 1"], run=run).events.empty


def test_without_history_there_is_no_score(scorer):
    table = zoo.detect(
        pd.DataFrame({"ds": TIMES[:3] + pd.Timedelta(days=900), "y": [200, 201, 9_999]}), run=scorer
    ).table
    assert table.score.isna().all() and table.anomaly.isna().all()
    assert np.isnan(
        scorer.predictor.engine({"history": np.full((1, 2), 200.0), "value": np.array([9_999.0])})["score"]
    )


def test_there_is_a_forecast_wherever_the_last_readings_are_known():
    data = latency()
    data.loc[1_000:1_399, "y"] += 300  # long enough to become the level, before the old one returns
    assert zoo.detect(data).table.forecast[1_300:].notna().all()


def test_start_limits_the_reply_to_the_new_points(found, scorer):
    options = ForecastOptions(start=str(TIMES[1_110]))
    table = task_named("detect").answer(scorer.predictor, latency()[:1_400], options, None)
    pd.testing.assert_frame_equal(table, found.table[1_110:].reset_index(drop=True), atol=1e-3)


def test_both_exports_score_one_point_as_the_command_did(found, scorer, tmp_path):
    onnx, values = OnnxEngine(scorer.export("onnx", tmp_path / "scorer.onnx")), latency().y.to_numpy()
    context = onnx.signature.context
    with session_engine(scorer.export("savedmodel", tmp_path / "saved")) as saved:
        for engine in onnx, saved:
            for step in 900, 1_051, 1_100, 1_101, 1_116, 1_117, 1_203:
                reply = engine({"history": values[None, step - context : step], "value": values[[step]]})
                assert reply["score"][0] == pytest.approx(found.table.score[step], abs=1e-3)
                assert reply["anomaly"][0] == (step in (1_101, 1_116, 1_203))


def test_an_export_holds_none_of_the_readings(scorer):
    readings = latency().y.dropna()
    assert not any(np.float64(value).tobytes() in scorer.onnx for value in readings)


def test_only_the_alarm_can_be_changed(scorer):
    assert len(zoo.detect(latency(), run=scorer, min_duration="5h").events) == 1
    assert len(zoo.detect(latency(), run=scorer, rate=0.1).events) > 5
    for name, value in ("model", "rnn"), ("memory", 0), ("direction", "up"):
        with pytest.raises(zoo.InputError, match=f"{name}.* was settled"):
            zoo.detect(latency(), run=scorer, **{name: value})
    with pytest.raises(zoo.InputError, match="detect"):
        scorer.forecast()


def test_a_forecaster_brings_its_covariates_to_a_scorer_of_several_series_and_targets():
    def site(name, seed):
        random = np.random.default_rng(seed)
        offer = random.random(600) < 0.2
        columns = {"y": 50 + 30 * offer + random.normal(size=600), "z": random.normal(size=600)}
        return pd.DataFrame(
            {"site": name, "ds": TIMES[:600], "offer": offer * 1.0, "kind": "shop", **columns}
        )

    data = pd.concat([site("a", 0), site("b", 1)], ignore_index=True)
    roles = {"id": "site", "target": "y,z", "future": "offer", "static": "kind", "calendar": True}
    run = zoo.train(data, horizon=3, model="tcn", steps=30, context=48, set={"width": 8}, **roles)
    failed = data.index[(data.offer > 0) & (data.index > 500)][0]
    data.loc[failed, "y"] -= 30  # an ordinary reading, on a day with an offer
    found = zoo.detect(data, run=run)
    highest = found.events.loc[found.events.score.idxmax(), ["unique_id", "target", "peak", "cause"]]
    assert highest.tolist() == ["a", "y", data.ds[failed], "forecast"]
    assert found.run.onnx
    later = found.table.ds >= TIMES[300]
    np.testing.assert_allclose(
        zoo.detect(data, run=found.run).table.score[later], found.table.score[later], atol=1e-2
    )
    # Too few rows to learn from are judged by the forecast alone.
    assert zoo.detect(data[failed - 60 : failed + 1], run=run).table.anomaly.iloc[-2]


def test_a_scorer_of_an_earlier_zoo_scores_and_exports_to_onnx_as_it_did(tmp_path):
    run, expected = zoo.load(STORED / "format-2-scorer"), pd.read_csv(STORED / "format-2-scorer.csv")
    table = zoo.detect(STORED / "latency.csv", run=run).table
    assert table.columns == list(expected.columns) and table["anomaly"].to_list() == expected.anomaly.tolist()
    np.testing.assert_allclose(
        table["forecast", "score"], expected[["forecast", "score"]], rtol=1e-4, atol=1e-4
    )
    assert run.export("onnx", tmp_path / "scorer.onnx").read_bytes() == run.onnx
    assert OnnxEngine(run.onnx).signature.context == run.signature.context


def test_its_savedmodel_is_a_migration_and_says_so(tmp_path, caplog):
    run, values = zoo.load(STORED / "format-2-scorer"), pd.read_csv(STORED / "latency.csv").latency.to_numpy()
    version = run.export("savedmodel", tmp_path / "saved")
    assert "This is a migration" in caplog.text
    request = {"history": np.stack([values[200:1_300], values[300:1_400]]), "value": values[[1_300, 1_400]]}
    with session_engine(version) as engine:
        reply = engine(request)
    assert reply["anomaly"].tolist() == [False, True]
    np.testing.assert_allclose(reply["forecast"], run.predictor.engine(request)["forecast"], rtol=0.01)


def test_no_page_replaces_the_report_of_a_new_scorer(zoo_command, tmp_path):
    latency().to_csv("new.csv", index=False)
    refused = zoo_command("detect", "new.csv", "--out", "scorer", "--report", "scorer/report.html")
    assert refused.code == 2 and not (tmp_path / "scorer").exists()
