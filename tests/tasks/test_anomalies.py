"""What `zoo.detect` finds. Saved scorers and their exports are in `test_scorers.py`."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import zoo

START = pd.Timestamp("2024-01-01")


def hourly(length=2_400, seed=0, swing=10, **changes):
    """`at_300=(size, steps)` adds so much to so many steps from the 300th."""
    noise = np.random.default_rng(seed).normal(size=length)
    values = 100 + swing * np.sin(np.arange(length) * np.pi / 12) + noise
    for at, (size, steps) in changes.items():
        values[int(at[3:]) :][:steps] += size
    return pd.DataFrame({"ds": pd.date_range(START, periods=length, freq="h"), "y": values})


def hour(step):
    return START + pd.Timedelta(hours=step)


def spans(data, **options):
    """Each event's first step and its length."""
    events = zoo.detect(data, **options).events
    return list(zip((events.start - START) // pd.Timedelta(hours=1), events.steps, strict=True))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("size", "steps"), [(9, 1), (-1e12, 1), (15, 6), (-15, 17), (-100, 17), (40, 60)])
def test_an_event_lasts_as_long_as_its_anomaly_and_the_recovery_is_no_new_one(size, steps, seed):
    assert spans(hourly(seed=seed, at_2000=(size, steps))) == [(2_000, steps)]


def test_an_outage_of_17_hours_is_one_event_in_readings_by_the_minute():
    minutes = np.arange(12_000)
    load = 100 + 30 * np.sin(minutes * np.pi / 720) + np.random.default_rng(0).normal(size=len(minutes))
    load[9_000 : 9_000 + 17 * 60] -= 90
    data = pd.DataFrame({"ds": START + pd.to_timedelta(minutes, "min"), "y": load})
    events = zoo.detect(data, min_duration="5min").events
    assert events.start.tolist() == [hour(150)] and events.steps.tolist() == [17 * 60]


@pytest.mark.parametrize(("memory", "steps"), [(None, 144), ("3d", 72), (240, 240)])
def test_a_lasting_shift_becomes_normal_after_the_memory(memory, steps):
    [(start, length), later] = spans(hourly(at_1500=(30, 999), at_2200=(12, 1)), memory=memory)
    assert start == 1_500 and steps * 2 / 3 <= length <= steps + 64
    assert later == (2_200, 1)


@pytest.mark.parametrize("steps", [200, 300])
def test_after_the_end_of_a_lasting_shift_nothing_more_is_flagged(steps):
    assert [start for start, _ in spans(hourly(at_1500=(-60, steps)))] == [1_500, 1_500 + steps]


def test_a_trend_stays_normal_when_its_noise_grows_a_little():
    data = hourly(swing=0)
    data["y"] = np.arange(2_400) / 2 + (data.y - 100) * np.where(data.index < 1_500, 1, 1.2)
    assert spans(data) == []


@pytest.mark.parametrize("days", [14, 30])
def test_quiet_weekends_are_no_anomaly(days):
    times = pd.date_range(START, periods=288 * days, freq="5min")
    busy = 75 + 500 * np.exp(-(((times.hour + times.minute / 60 - 13) / 4) ** 2))
    requests = np.random.default_rng(0).poisson(busy * np.where(times.day_of_week < 5, 1, 0.5))
    assert spans(pd.DataFrame({"ds": times, "y": requests})) == []


def test_two_spikes_are_two_events_though_the_first_still_raises_the_score():
    assert spans(hourly(at_2000=(30, 1), at_2020=(30, 1))) == [(2_000, 1), (2_020, 1)]


def test_an_odd_shape_is_found_though_no_single_reading_or_step_is_odd():
    steps = np.arange(4_000)
    pace = np.where((steps >= 3_000) & (steps < 3_040), 0.4, 1)
    data = hourly(4_000, swing=0).drop(columns="ds")
    data["y"] += 20 * np.sin(np.cumsum(pace) * 2 * np.pi / 37.3)
    found = zoo.detect(data.rename_axis("ds").reset_index())
    assert 3_000 <= found.events.start[found.events.score.idxmax()] < 3_030


def test_an_anomaly_among_the_learned_points_does_not_hide_the_next():
    assert spans(hourly(at_600=(-80, 17), at_2000=(-80, 17), at_2200=(10, 1)))[-2:] == [
        (2_000, 17),
        (2_200, 1),
    ]


@pytest.mark.parametrize(("cause", "steps"), [("stuck", 20), ("missing", 20), ("missing", 350)])
def test_stuck_and_missing_readings_are_anomalies(cause, steps):
    data = hourly()
    data.loc[2_000 : 1_999 + steps, "y"] = data.y[1_999] if cause == "stuck" else np.nan
    found = zoo.detect(data.dropna())
    assert found.events[["start", "steps", "cause"]].to_numpy().tolist() == [[hour(2_000), steps, cause]]
    assert found.table.set_index("ds").anomaly[hour(2_010)]


def test_a_series_that_stops_while_the_others_go_on_is_missing():
    data = pd.concat([hourly().assign(unique_id="a"), hourly(2_390, 1).assign(unique_id="b")])
    events = zoo.detect(data).events
    assert events[["unique_id", "start", "steps", "cause"]].to_numpy().tolist() == [
        ["b", hour(2_390), 10, "missing"]
    ]


def test_gaps_that_are_usual_are_no_anomaly():
    data = hourly()
    assert spans(data[data.ds.dt.hour.between(6, 22)]) == []


@pytest.mark.parametrize("mean", [0, 0.01, 0.3])
def test_one_error_on_a_sparse_counter_is_normal_and_a_burst_is_not(mean):
    data = hourly().assign(y=np.random.default_rng(0).poisson(mean, 2_400))
    data.loc[1_800, "y"] = 1
    data.loc[2_000:2_004, "y"] = 20
    assert spans(data) == [(2_000, 5)]
    assert zoo.detect(data).table.score[1_800] < 3


def test_a_flag_that_was_always_up_is_an_anomaly_when_it_drops():
    assert spans(hourly().assign(y=lambda data: 1 - data.index.isin(range(2_000, 2_003)))) == [(2_000, 3)]


def test_sparse_and_constant_series_among_others_keep_their_own_resolution():
    random, times = np.random.default_rng(0), hourly().ds
    series = {f"load {n}": hourly(seed=n, swing=0).y for n in range(4)}
    series |= {"errors": random.poisson(0.02, 2_400), "share": random.poisson(0.05, 2_400) / 60}
    series |= {"up": np.ones(2_400)}
    series["errors"][2_000:2_005], series["up"][2_100] = 20, 0
    data = pd.concat(pd.DataFrame({"unique_id": name, "ds": times, "y": y}) for name, y in series.items())
    assert spans(data) == [(2_000, 5), (2_100, 1)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"direction": "up"}, [(1_800, 1), (2_200, 8)]),
        ({"direction": "down"}, [(2_000, 8)]),
        ({"min_duration": "3h"}, [(2_000, 8), (2_200, 8)]),
        ({"min_duration": 9}, []),
    ],
)
def test_direction_and_minimum_duration(options, expected):
    assert spans(hourly(at_1800=(20, 1), at_2000=(-20, 8), at_2200=(20, 8)), **options) == expected


def test_clean_data_keeps_to_the_budget_of_false_events():
    found = zoo.detect(hourly(60_000), learn_from=0.1)
    assert len(found.events) <= 6
    assert 10 < len(found.at(false_event_every="10d").events) <= 250 * 1.5


@pytest.mark.parametrize("layout", [{"target": "y,cpu,disk"}, {"wide": True}])
def test_metrics_are_judged_together_and_an_event_names_those_that_drove_it(layout):
    random = np.random.default_rng(0)
    data = hourly(swing=0)
    data["y"] += 9 * random.normal(size=2_400)
    data = data.assign(cpu=data.y / 2 + 0.3 * random.normal(size=2_400), disk=random.normal(size=2_400))
    data.loc[1_500:1_511, "cpu"] = 100 - data.cpu  # each is as usual by itself
    data.loc[1_800, "disk"] += 30
    data.loc[2_000:2_009, ["y", "cpu"]] *= 0.1
    events = zoo.detect(data, **layout).events
    assert events.cause[0] == "relation" and hour(1_500) <= events.start[0] < events.end[0] < hour(1_516)
    assert [set(names.split(", ")) for names in events["columns"]] == [{"y", "cpu"}, {"disk"}, {"y", "cpu"}]
    assert spans(data[["ds", "cpu"]]) == [(2_000, 10)]


def test_a_wide_table_keeps_a_row_for_each_column_and_time():
    data = hourly(400).assign(z=hourly(400, 1).y.mask(lambda z: z.index < 5))
    table = zoo.detect(data, wide=True).table
    assert list(table.columns) == ["unique_id", "ds", "y", "forecast", "score", "anomaly"]
    pd.testing.assert_frame_equal(
        table.pivot(index="ds", columns="unique_id", values="y").reset_index().rename_axis(columns=None), data
    )


def test_ids_of_any_size_are_judged_apart():
    shops = [hourly(seed=n, at_2000=(15 * (n > 0), 3)).assign(unique_id=f"shop {n}") for n in range(3)]
    events = zoo.detect(pd.concat(shop.assign(y=shop.y * 100**n) for n, shop in enumerate(shops))).events
    assert events[["unique_id", "start", "steps"]].to_numpy().tolist() == [
        [f"shop {n}", hour(2_000), 3] for n in (1, 2)
    ]


def test_a_point_that_cannot_be_judged_has_no_score_and_no_flag():
    found = zoo.detect(hourly(at_5=(9_999, 1)))
    table = found.table
    assert table.score[:200].isna().all() and table.anomaly[:200].isna().all()
    assert table.score[300:].notna().all() and table.anomaly[300:].notna().all()
    assert found.figures()["unscored"] == table.score.isna().sum()


def test_a_column_that_began_after_the_learned_part_has_no_score():
    data = hourly().assign(late=hourly(seed=1).y[1_500:], early=hourly(seed=2).y)
    scored = zoo.detect(data, wide=True).table.groupby("unique_id").score.count()
    assert scored["late"] == 0 and scored["early"] > 2_000


@pytest.mark.parametrize("step", [400, 700, 1_500])
def test_only_the_past_informs_a_score(step):
    first, second = (
        zoo.detect(data).table[:step] for data in (hourly(), hourly(**{f"at_{step}": (-40, 9_999)}))
    )
    assert first.score.notna().any()
    pd.testing.assert_frame_equal(first, second)


def test_the_unit_and_the_zero_do_not_matter():
    data = hourly(at_2000=(10, 3))
    first, second = (zoo.detect(table).table.score for table in (data, data.assign(y=(data.y - 500) * 1e-6)))
    np.testing.assert_allclose(first, second, rtol=0.05, atol=0.05)


def test_labelled_windows_give_event_precision_and_recall():
    data = hourly(at_1300=(20, 1), at_1304=(20, 1), at_1500=(20, 1), at_1700=(20, 1))
    pairs = [(hour(1_295), hour(1_310)), (hour(1_600), hour(1_610))]
    for windows in pairs, pd.DataFrame(pairs, columns=["start", "end"]):
        scores = zoo.detect(data, windows=windows).scores
        assert scores == pytest.approx({"precision": 1 / 3, "recall": 1 / 2, "f1": 0.4})


def test_the_command_needs_no_tensorflow_and_its_report_links_each_event_to_a_chart(tmp_path):
    hourly(at_1400=(25, 1), at_2000=(-25, 17)).to_csv(tmp_path / "load.csv", index=False)
    (tmp_path / "windows.json").write_text(
        json.dumps({"site/load.csv": [[str(hour(1399)), str(hour(1401))]]})
    )
    program = "import sys; sys.modules['tensorflow'] = None; from zoo.cli import main; main()"
    arguments = "detect load.csv --windows windows.json -o out.csv --json --report page.html --plot plot.svg"
    command = [sys.executable, "-c", program, *arguments.split()]
    figures = json.loads(subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE).stdout)
    assert figures["recall"] == 1 and pd.Timestamp(figures["events"][0]["peak"]) == hour(1_400)
    assert pd.read_csv(tmp_path / "out.csv").anomaly.sum() == 18
    page = (tmp_path / "page.html").read_text("utf-8")
    links = re.findall(r'<a href="#(event-\d+)">(.*?)</a>', page)
    assert [text for _, text in links] == ["2024-02-28 08:00", "2024-03-24 08:00"]
    assert all(f'id="{anchor}"' in page for anchor, _ in links)
    assert "2 event" in (tmp_path / "plot.svg").read_text("utf-8")


def test_a_detector_is_a_plugin():
    class Reach(zoo.Settings):
        power: int = 2

    class FromTheMean:
        def __init__(self, settings):
            self.power = settings.power

        def fit(self, stretches, random):
            return {"mean": stretches.mean(0)[:, None]}

        def distance(self, xp, weights, stretches):
            return xp.sum(abs(stretches - weights["mean"]) ** self.power, 1) ** (1 / self.power)

    zoo.register(zoo.Detector(name="from-the-mean", method=FromTheMean, settings=Reach))
    data = hourly(swing=0, at_2000=(15, 4))
    assert spans(data, detector="from-the-mean") == [(2_000, 4)]
    one, two = (
        zoo.detect(data, detector="from-the-mean", detector_set=f"power={n}").table.score for n in (1, 2)
    )
    assert not np.allclose(one, two, equal_nan=True)


def test_irregular_readings_are_gathered_into_steps():
    data = hourly(400, 9, at_350=(30, 1))
    data["ds"] += pd.to_timedelta(np.repeat([0, 25, 50, 30], 100), "min")
    assert hour(350) in zoo.detect(data).events.peak.tolist()


@pytest.mark.parametrize(
    ("length", "options", "message"),
    [
        (60, {}, "Give more data"),
        (400, {"windows": ["2024-01-01"]}, "pair of times"),
        (400, {"detector": "mixtrue"}, "mixture"),
        (400, {"min_duration": "soon"}, "a time like 15min"),
        (400, {"memory": "9y"}, "the limit is 20,000"),
        (400, {"rate": 0.01, "false_event_every": "1d"}, "give one"),
    ],
)
def test_what_cannot_be_scored_is_refused(length, options, message):
    with pytest.raises(zoo.InputError, match=message):
        zoo.detect(hourly(length), **options)
