"""Spellings of times, and the grid that they fall on."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from zoo.data.output import to_table
from zoo.data.timeline.grid import Grid
from zoo.messages import InputError


def csv(times, header="when"):
    return f"{header};y\n" + "".join(f"{time};{number}\n" for number, time in enumerate(times))


def frame(times, **columns):
    return pd.DataFrame({"ds": times, "y": np.arange(len(times), dtype=float), **columns})


def following(panel, count=3, like=pd.DataFrame()):  # noqa: B008
    return list(to_table(panel, np.zeros(count, int), panel.lengths[0] + np.arange(count), {}, like)["ds"])


DAY_FORMATS = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y", "%d-%b-%y"]
DAY_FORMATS += ["%d %B %Y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y年%m月%d日"]
CLOCKS = [" %H:%M", "T%H:%M:%S", " %I:%M %p", " %H:%M:%S.%f", ", %I%p"]


@pytest.mark.parametrize(
    "format", DAY_FORMATS + [day + clock for day in DAY_FORMATS[3:5] for clock in CLOCKS]
)
def test_any_spelling_of_any_dates(panel_of, format):
    chance = np.random.default_rng(len(format))
    for _ in range(2):
        first = datetime(1975, 1, 1) + timedelta(days=int(chance.integers(17_000)))
        step = timedelta(hours=6 if "%H" in format or "%I" in format else 24 * int(chance.choice([1, 7])))
        times = [first + step * number for number in range(70)]
        panel = panel_of(csv([f"{time:{format}}" for time in times], "date"))
        assert panel.times(0, np.arange(70)).tolist() == times


@pytest.mark.parametrize(
    ("cells", "second"),
    [
        ("1956Q4 1957Q1 1957Q2", "1957-01-01"),
        ("Q4-2019 Q1-2020 Q2-2020", "2020-01-01"),
        ("2019M12 2020M01 2020M02", "2020-01-01"),
        ("12/2019 01/2020 02/2020", "2020-01-01"),
        ("2019.09 2019.10 2019.11", "2019-10-01"),
        ("201912 202001 202002", "2020-01-01"),
        ("Nov-49 Dec-49 Jan-50", "1949-12-01"),
        ("févr.-2020 mars-2020 avr.-2020", "2020-03-01"),
        ("2020-W53 2021-W01 2021-W02", "2021-01-04"),
        ("1999 2000 2001", "2000-01-01"),
        ("1999.75 2000.0 2000.25", "2000-01-01"),
        ("1700000000 1700000060 1700000120", "2023-11-14 22:14:20"),
        ("1167609600000 1167696000000 1167782400000", "2007-01-02"),
        ("45292 45293 45294", "2024-01-02"),
        ("2024-01-01T23:00 2024-01-01T24:00 2024-01-02T01:00", "2024-01-02"),
        ("2024-01-30 31/01/2024 2024-02-01", "2024-01-31"),
        ("2009-10 2010-11 2011-12", "2010-01-01"),
        ("1998/99 1999/00 2000/01", "1999-01-01"),
        ("2021 2022* 2023(p)", "2022-01-01"),
        ("45292.0 45292.25 45292.5", "2024-01-01 06:00:00"),
        ("10 20 30", "20"),
        ("0.0 0.25 0.5", "1"),
    ],
)
def test_periods_and_numbers(rows_of, cells, second):
    assert rows_of(csv(cells.split(), "date"))[1][1:] == (second, 1)


@pytest.mark.parametrize(
    ("header", "cells", "second"),
    [
        ("Year;Month", "2019;12 2020;1 2020;2", "2020-01-01"),
        ("Jahr;Monat", "2019;Dezember 2020;Januar 2020;Februar", "2020-01-01"),
        ("year;quarter", "2019;Q4 2020;Q1 2020;Q2", "2020-01-01"),
        ("year;month", "2019;11 ;12 2020;1 ;2", "2019-12-01"),
        ("year;week", "2020;53 2021;1 2021;2", "2021-01-04"),
        ("year;month;day;hour", "2020;2;29;22 2020;2;29;23 2020;3;1;0", "2020-02-29 23:00:00"),
        ("date;time", "2020-01-01;18.00.00 2020-01-01;19.00.00 2020-01-01;20.00.00", "2020-01-01 19:00:00"),
        ("date;time", "2020-01-01;00:00-01:00 2020-01-01;01:00-02:00", "2020-01-01 01:00:00"),
        ("date;hour", "2020-01-01;23 2020-01-01;24 2020-01-02;1", "2020-01-01 23:00:00"),
        ("Date;Time", "13/01/2020;23:00 13/01/2020;23:30 14/01/2020;00:00", "2020-01-13 23:30:00"),
    ],
)
def test_times_split_over_columns(rows_of, header, cells, second):
    assert rows_of(csv(cells.split(), header))[1][1:] == (second, 1)


@pytest.mark.parametrize(
    "cells", ["01/02/2024 02/02/2024 03/02/2024", "1-11 1-12 2-01 2-02", "Jan-01 Jan-02 Jan-03"]
)
def test_each_flag_offered_for_ambiguous_dates_works(panel_of, cells):
    with pytest.raises(InputError) as stop:
        panel_of(csv(cells.split(), "date"))
    formats = re.findall(r'time_format="(\S+)"', str(stop.value))
    assert formats
    for format in formats:
        assert panel_of(csv(cells.split(), "date"), time_format=format).target[:3, 0].tolist() == [0, 1, 2]


def test_even_spacing_settles_the_order_and_says_so(panel_of):
    panel = panel_of(csv(f"01/{month:02}/{year}" for year in (2020, 2021) for month in range(1, 13)))
    assert str(panel.schema.grid) == "monthly" and "day first" in panel.notes[0]


def test_unknown_spellings_are_not_passed_over(panel_of, rows_of):
    text = csv(["2024|003", "2024|002", "2024|001"])
    with pytest.raises(InputError, match="time_format="):
        panel_of(text)
    assert rows_of(text, time_format="%Y|%j")[0][1:] == ("2024-01-01", 2)


FREQUENCIES = [
    "250ms",
    "4s",
    "10min",
    "h",
    "6h",
    "D",
    "B",
    "W-FRI",
    "2W",
    "28D",
    "MS",
    "ME",
    "QS",
    "QE",
    "YS",
    "YE",
]


@pytest.mark.parametrize("zone", [None, "Europe/Berlin", "Australia/Lord_Howe"])
@pytest.mark.parametrize("freq", FREQUENCIES)
def test_the_grid_continues_as_pandas_does(panel_of, freq, zone):
    chance = np.random.default_rng(FREQUENCIES.index(freq))
    for _ in range(3):
        first = pd.Timestamp("1990-03-20 12:00") + pd.Timedelta(days=int(chance.integers(4000)))
        times = pd.date_range(first, periods=60, freq=freq, tz=zone)
        kept = np.setdiff1d(np.arange(10, 50), chance.choice(np.arange(11, 49), 4))
        panel = panel_of(frame(times[chance.permutation(kept)]))
        steps = np.arange(-10, 50)
        assert list(to_table(panel, 0 * steps, steps, {}, pd.DataFrame())["ds"]) == list(times)
        assert (panel.wall_seconds(0, steps) == times.tz_localize(None).as_unit("s").asi8).all()
        assert np.flatnonzero(panel.present).tolist() == (kept - 10).tolist()
        later = panel.schema.grid.advance(panel.starts, np.array(7))
        assert (panel.schema.grid.times(later, steps - 7) == panel.times(0, steps)).all()
        assert Grid.model_validate_json(panel.schema.grid.model_dump_json()) == panel.schema.grid


def test_seasons(panel_of):
    wanted = {
        "h": (24, 168),
        "30min": (48, 336),
        "D": (7, 365),
        "B": (5,),
        "W": (52,),
        "ME": (12,),
        "QS": (4,),
        "YS": (),
    }
    for freq, seasons in wanted.items():
        assert panel_of(frame(pd.date_range("2020", periods=30, freq=freq))).schema.grid.seasons == seasons


def test_trading_days(panel_of):
    panel = panel_of(frame(pd.bdate_range("2024-12-02", "2025-01-10").drop(["2024-12-25", "2025-01-01"])))
    assert str(panel.schema.grid) == "trading days" and "2 of 30 steps" in panel.notes[0]
    assert following(panel, 1) == [pd.Timestamp("2025-01-13")]


def test_a_week_of_six_days(panel_of):
    days = pd.date_range("2024-01-01", "2024-02-03")
    assert following(panel_of(frame(days[days.day_of_week < 6])), 1) == [pd.Timestamp("2024-02-05")]


def test_months_are_counted_by_the_calendar(panel_of):
    panel = panel_of("unique_id,ds,y\na,2023-12,1\na,2024-01,2\na,2024-03,3\nb,2024-02,4\nb,2024-03,5\n")
    assert str(panel.schema.grid) == "monthly" and panel.lengths.tolist() == [4, 2]
    thirtieths = panel_of(frame(pd.to_datetime(["2022-12-30", "2023-01-30", "2023-02-28"])))
    assert following(thirtieths, 1) == [pd.Timestamp("2023-03-30")]


@pytest.mark.parametrize("first", ["2024-03-29", "2024-10-25"])
def test_clock_changes(panel_of, first):
    start = datetime.fromisoformat(first).replace(tzinfo=UTC)
    times = [(start + timedelta(hours=hour)).astimezone(ZoneInfo("Europe/Berlin")) for hour in range(96)]
    bare = [f"{time:%Y-%m-%d %H:%M}" for time in times]
    for panel in panel_of(csv(time.isoformat() for time in times)), panel_of(csv(bare), zone="Europe/Berlin"):
        assert panel.target[:, 0].tolist() == list(range(96))
        assert following(panel, 1, None)[0].isoformat() == (times[-1] + timedelta(hours=1)).isoformat()
    unzoned = panel_of(csv(bare))
    assert str(unzoned.schema.grid) == "hourly" and re.search("Averaged 1 |1 of 97", " ".join(unzoned.notes))


def test_a_wavering_clock(panel_of):
    jitter = pd.to_timedelta(np.random.default_rng(0).uniform(-4, 4, 200), "s")
    panel = panel_of(frame(pd.date_range("2024-01-01", periods=200, freq="min") + jitter))
    assert panel.present.all() and following(panel, 1) == [pd.Timestamp("2024-01-01 03:20")]


def test_transactions(panel_of):
    seconds = np.random.default_rng(0).uniform(0, 30 * 86_400, 60).round()
    table = frame(pd.Timestamp("2024-01-01") + pd.to_timedelta(seconds, "s"))
    with pytest.raises(InputError, match=r'irregular.*freq="1d", aggregate="sum"'):
        panel_of(table)
    days = table.set_index("ds").sort_index()["y"].resample("D")
    for way in "sum", "mean", "last":
        np.testing.assert_allclose(panel_of(table, freq="1d", aggregate=way).target[:, 0], days.agg(way))


def test_sums_of_readings_leave_out_partial_steps(panel_of):
    table = frame(pd.date_range("2024-01-15", "2024-04-10")).assign(y=1)
    panel = panel_of(table, freq="1mo", aggregate="sum")
    np.testing.assert_array_equal(panel.target[:, 0], [np.nan, 29, 31, np.nan])
    assert following(panel, 1) == [pd.Timestamp("2024-04-01")]
    assert panel_of(table, freq="1mo", aggregate="sum", gaps="zero").target[:, 0].tolist() == [29, 31]


@pytest.mark.parametrize("stray", [datetime(1970, 1, 1), datetime(9999, 12, 31)])
def test_a_stray_date_is_refused_by_row(panel_of, stray):
    times = [datetime(2024, 1, 1) + timedelta(seconds=second) for second in range(50)]
    times[17] = stray
    with pytest.raises(InputError, match=f"{stray.year}.* on row 18"):
        panel_of(pl.DataFrame({"ds": times, "y": 1.0}))


def test_a_grid_of_mostly_gaps_is_refused(panel_of):
    table = pl.DataFrame(
        {"unique_id": np.arange(9000).repeat(4), "ds": np.tile([0, 1, 2, 900], 9000), "y": 1.0}
    )
    with pytest.raises(InputError, match="limit"):
        panel_of(table)
