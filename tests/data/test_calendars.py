"""Times that a business keeps: each is found from the rows, and continued as pandas continues it."""

import numpy as np
import pandas as pd
import pytest
from pandas.tseries import offsets

from zoo.data.reading import Upload, read_as
from zoo.data.timeline.grid import Grid
from zoo.messages import InputError


def frame(times, **columns):
    return pd.DataFrame({"ds": times, "y": 100.0 + np.arange(len(times)), **columns})


def opening(freq, keep, days=70, zone=None):
    times = pd.date_range(
        "2024-03-04", periods=pd.Timedelta(days=days) // pd.Timedelta(freq), freq=freq, tz=zone
    )
    return times[keep(times.day_of_week, times.hour + times.minute / 60)]


def dates(offset, count=120):
    return pd.date_range("2015-01-01", periods=count, freq=offset)


def fiscal(weeks, **year_end):
    years = dates(offsets.FY5253(**year_end), 16)
    return pd.DatetimeIndex(
        [end + pd.Timedelta(weeks=week) for end in years for week in np.cumsum([0, *weeks[:-1]])]
    )


def preceding(times):
    return pd.DatetimeIndex([offsets.BDay().rollback(time) for time in times])


CALENDARS = {
    "opening hours": (opening("1h", lambda day, hour: (hour >= 8) & (hour < 18)), (10, 70)),
    "short Saturdays": (
        opening("1h", lambda day, hour: (hour >= 9) & (hour < 17 - 4 * (day == 5)) & (day < 6)),
        (44,),
    ),
    "trading hours": (
        opening("5min", lambda day, hour: (hour >= 9.5) & (hour < 16) & (day < 5), 28, "America/New_York"),
        (78, 390),
    ),
    "half past": (opening("30min", lambda day, hour: np.isin(hour, np.arange(9.5, 16)) & (day < 5)), (7, 35)),
    "a lunch break": (
        opening("30min", lambda day, hour: np.isin(hour, [9.5, 10.5, 13, 14]) & (day < 5)),
        (4, 20),
    ),
    "weekday hours": (opening("1h", lambda day, hour: day < 5), (24, 120)),
    "nights": (opening("1h", lambda day, hour: (hour >= 20) | (hour < 2)), (6, 42)),
    "three readings a day": (opening("1h", lambda day, hour: np.isin(hour, [8, 12, 19])), (3, 21)),
    "Mondays and Thursdays": (opening("1D", lambda day, hour: np.isin(day, [0, 3]), 300), (2,)),
    "Sunday to Thursday": (opening("1D", lambda day, hour: ~np.isin(day, [4, 5]), 200), (5,)),
    "1st and 15th": (dates("SMS"), (24,)),
    "1st and 16th": (dates("SMS-16"), (24,)),
    "15th and last": (dates("SME"), (24,)),
    "10th and 25th": (dates("SMS-16") + pd.Timedelta(days=9, hours=12), (24,)),
    "paydays": (preceding(dates("SME")), (24,)),
    "last working day": (dates("BME"), (12,)),
    "first working day": (dates("BMS"), (12,)),
    "last working day of a quarter": (dates("BQE", 60), (4,)),
    "last working day of a year": (dates("BYE", 40), ()),
    "third Friday": (dates("WOM-3FRI"), (12,)),
    "last Saturday": (dates("LWOM-SAT"), (12,)),
    "4-4-5": (pd.Timestamp("2015-01-03") + pd.to_timedelta(7 * np.cumsum([4, 4, 5] * 30), "D"), (12,)),
    "4-5-4 with 53 weeks": (fiscal([4, 5, 4] * 4, startingMonth=1, weekday=5, variation="nearest"), (12,)),
    "5-4-4 with 53 weeks": (fiscal([5, 4, 4] * 4, startingMonth=9, weekday=5, variation="last"), (12,)),
    "13 periods with 53 weeks": (fiscal([4] * 13, startingMonth=12, weekday=6, variation="nearest"), (13,)),
}


def times_of(panel, steps):
    return panel.times(0, steps).tolist()


def instants(times):
    return list(times.tz_convert(None) if times.tz else times)


@pytest.mark.parametrize("name", CALENDARS)
def test_a_calendar_is_found_and_continued(panel_of, name):
    times, seasons = CALENDARS[name]
    chance, seen = np.random.default_rng(len(name)), len(times) * 3 // 4
    kept = np.setdiff1d(np.arange(2, seen), chance.choice(np.arange(4, seen - 2), 2))
    panel = panel_of(frame(times).iloc[chance.permutation(kept)])
    grid, steps = panel.schema.grid, np.arange(len(times)) - 2
    assert times_of(panel, steps) == instants(times) and grid.seasons == seasons
    assert np.flatnonzero(panel.present).tolist() == (kept - 2).tolist()
    assert (panel.wall_seconds(0, steps) == times.tz_localize(None).as_unit("s").asi8).all()
    assert (
        grid.seconds == pytest.approx(np.median(np.diff(times.as_unit("s").asi8)), rel=0.3)
        or "three" in name
        or "lunch" in name
    )
    assert Grid.model_validate_json(grid.model_dump_json()) == grid
    # Any moment belongs to the last step before it.
    moments = times.as_unit("us").asi8
    for shift, wanted in (0, steps), (-1, steps - 1):
        assert (grid.last_step(panel.starts, moments + shift) == wanted).all()
    for count in 1, 2, 3, 9:
        later = read_as(frame(times[seen : seen + count]), panel.schema)
        assert later.starts[0] == grid.advance(panel.starts, seen - 2)[0] and later.lengths[0] == count


@pytest.mark.parametrize("freq", ["1h", "1D", "15min"])
@pytest.mark.parametrize("lost", [0.05, 0.3, 0.7])
def test_random_gaps_are_no_pattern(panel_of, freq, lost):
    for seed in range(8):
        chance = np.random.default_rng(seed)
        times = pd.date_range("2024-01-01", periods=int(chance.integers(60, 900)), freq=freq)
        assert panel_of(frame(times[chance.random(len(times)) > lost])).schema.grid.pattern is None


def test_a_wavering_clock_in_opening_hours(panel_of):
    times = CALENDARS["opening hours"][0]
    panel = panel_of(
        frame(times + pd.to_timedelta(np.random.default_rng(0).integers(-40, 40, len(times)), "s"))
    )
    assert times_of(panel, np.arange(len(times))) == list(times) and panel.present.all()


def test_a_month_end_that_a_holiday_moved(panel_of):
    times = dates("BME").where(dates("BME") != "2021-05-31", pd.Timestamp("2021-05-28"))
    panel = panel_of(frame(times))
    assert times_of(panel, np.arange(126)) == list(dates("BME", 126)) and "Moved 1 " in panel.notes[0]


@pytest.mark.parametrize("days", [7, 14])
def test_weeks_that_holidays_moved_are_no_rule_of_the_month(panel_of, days):
    fridays = pd.date_range("2020-01-03", periods=100, freq=f"{days}D")
    panel = panel_of(frame(fridays.where(np.arange(100) % 12 != 5, fridays - pd.Timedelta(days=1))))
    assert times_of(panel, np.arange(100)) == list(fridays)


def test_a_stray_saturday_is_named_and_left_out(panel_of):
    table = frame(pd.bdate_range("2024-01-01", periods=100).append(pd.to_datetime(["2024-02-10"])))
    panel = panel_of(table)
    assert str(panel.schema.grid) == "trading days" and panel.target[:, 0].tolist() == list(table.y[:100])
    assert "2024-02-10 on row 101" in panel.notes[0]
    with pytest.raises(InputError, match=r"outside the usual times.*2024-02-10"):
        read_as(table[-3:], panel.schema)


@pytest.mark.parametrize(("days", "strays"), [(20, 1), (300, 5)])
def test_a_few_saturdays_make_no_six_day_week(panel_of, days, strays):
    saturdays = pd.date_range("2024-01-13", periods=strays, freq="63D")
    panel = panel_of(frame(pd.bdate_range("2024-01-01", periods=days).append(saturdays)))
    assert str(panel.schema.grid) == "trading days" and panel.lengths.tolist() == [days]


def test_opening_times_that_changed(panel_of):
    days = pd.date_range("2024-01-01", periods=364)
    opened = panel_of(frame(days[days.day_of_week < np.where(days < "2024-12-01", 5, 6)]))
    assert str(opened.schema.grid) == "daily, 6 days a week"
    closed = frame(days[days.day_of_week < np.where(days < "2024-07-01", 6, 5)])
    with pytest.raises(InputError, match="skip the same times"):
        panel_of(closed)
    assert panel_of(closed, gaps="zero").target[-6, 0] == 0


def test_trading_hours_in_utc_need_their_zone(panel_of):
    times = opening("1h", lambda day, hour: (hour >= 10) & (hour < 16) & (day < 5), 320, "America/New_York")
    table = frame(times.tz_convert("UTC"))
    with pytest.raises(InputError, match="zone="):
        panel_of(table)
    assert panel_of(table, zone="America/New_York").present.all()


def test_one_shop_that_opens_on_sundays_keeps_them(panel_of):
    days = pd.date_range("2024-01-01", periods=70)
    shops = [frame(days[(days.day_of_week < 6) | (shop == 0)], unique_id=shop) for shop in range(40)]
    with pytest.raises(InputError, match="skip the same times every week"):
        panel_of(pd.concat(shops))
    panel = panel_of(pd.concat(shops), gaps="missing")
    assert str(panel.schema.grid) == "daily" and panel.present.sum() == sum(map(len, shops))


def test_aggregated_readings_keep_their_opening_times(panel_of):
    table = frame(CALENDARS["trading hours"][0]).assign(y=1.0)
    hourly = panel_of(table, freq="30min", aggregate="sum")
    assert hourly.schema.grid.seasons == (13, 65) and set(hourly.target[:, 0]) == {6}
    daily = panel_of(frame(CALENDARS["short Saturdays"][0]).assign(y=1.0), freq="1d", aggregate="sum")
    assert daily.target[:, 0].tolist() == [8, 8, 8, 8, 8, 4] * 10
    assert panel_of(frame(CALENDARS["4-4-5"][0]), freq="1mo", aggregate="sum").target[:, 0].tolist() == list(
        range(100, 190)
    )
    whole_days = panel_of(frame(CALENDARS["opening hours"][0]), freq="1h", gaps="zero")
    assert whole_days.target[9:11, 0].tolist() == [109, 0]


def test_working_days_as_run_format_2_stored_them():
    grid = Grid.model_validate_json('{"unit": "workday", "step": 1, "zone": null, "workdays": "1111110"}')
    friday_noon = np.array([1_461_240_000_000_000])
    shown = [grid.show(time) for time in grid.times(friday_noon, np.arange(3))]
    assert shown == ["2024-01-05 12:00", "2024-01-06 12:00", "2024-01-08 12:00"]


def table_of(header, labels):
    return f"{header},sales\n" + "".join(f"{label},{100 + row}\n" for row, label in enumerate(labels))


@pytest.mark.parametrize("count", [4, 12, 13])
@pytest.mark.parametrize(
    ("header", "label"),
    [
        ("fiscal_year,period", "{},{}"),
        ("FY,Fiscal Month", "FY{},P{:02}"),
        ("year,period", "{},{}"),
        ("when", "FY{} P{}"),
        ("period", "{1:03}.{0}"),
    ],
)
def test_a_fiscal_year_and_its_periods(panel_of, header, label, count):
    labels = [label.format(year, period + 1) for year in (2021, 2022, 2023) for period in range(count)]
    panel = panel_of(table_of(header, labels))
    assert panel.target[:, 0].tolist() == list(range(100, 100 + 3 * count))
    assert panel.schema.grid.seasons == (count,) and times_of(panel, panel.lengths) == [202401]


@pytest.mark.parametrize(("label", "following"), [("FY{}-P{:02}", 202401), ("20{}{:03}", 2024001)])
def test_other_spellings_of_fiscal_periods(panel_of, label, following):
    labels = [label.format(year, period + 1) for year in (22, 23) for period in range(12)]
    panel = panel_of(table_of("period", labels))
    assert panel.present.all() and times_of(panel, panel.lengths) == [following]


@pytest.mark.parametrize("label", ["2019{:02}", "2019-{:02}"])
def test_a_few_weeks_are_no_months(panel_of, label):
    panel = panel_of(table_of("sales_week", map(label.format, range(2, 11))), time="sales_week")
    assert panel.schema.grid.show_at(panel.starts[0]) == "2019-01-07"


@pytest.mark.parametrize(("header", "year"), [("fiscal year", "{}"), ("year", "{}-{}")])
def test_months_of_a_fiscal_year_are_not_put_in_the_calendar_order(panel_of, header, year):
    years = [year.format(2000 + first, first + 1) for first in (22, 23)]
    text = table_of(
        f"{header},month", [f"{one},{(month + 6) % 12 + 1}" for one in years for month in range(12)]
    )
    with pytest.raises(InputError, match="calendar year"):
        panel_of(text)
    assert panel_of(text, time_format="rows").target[:, 0].tolist() == list(range(100, 124))


WEEKS = [
    ("week", "{}{:02}"),
    ("yw", "{}{:02}"),
    ("year,week", "{},{}"),
    ("date", "{}-W{:02}"),
    ("week", "{}-{:02}"),
    ("week", "{}.{:02}"),
    ("KW", "{1:02}/{0}"),
]


@pytest.mark.parametrize(("header", "label"), WEEKS)
def test_iso_weeks(panel_of, header, label):
    mondays = pd.date_range("2019-01-07", periods=150, freq="7D")
    labels = [label.format(*monday.isocalendar()[:2]) for monday in mondays]
    panel = panel_of(table_of(header, labels))
    assert times_of(panel, np.arange(150)) == list(mondays) and panel.present.all()
    later = read_as(Upload("later", table_of(header, labels[:3]).encode()), panel.schema)
    assert times_of(later, np.arange(3)) == list(mondays[:3])


@pytest.mark.parametrize("long_years", [{2017, 2023}, set(range(2016, 2025))])
@pytest.mark.parametrize(("header", "label"), WEEKS)
def test_a_week_53_that_is_not_iso_is_a_step(panel_of, header, label, long_years):
    weeks = [(year, week + 1) for year in range(2016, 2025) for week in range(52 + (year in long_years))]
    panel = panel_of(table_of(header, [label.format(*week) for week in weeks]))
    assert panel.target[:, 0].tolist() == list(range(100, 100 + len(weeks))) and "not ISO" in panel.notes[0]


@pytest.mark.parametrize(
    ("format", "first"), [("%G%V", "2019-01-07"), ("%Y%W", "2019-01-14"), ("%Y%U", "2019-01-13")]
)
def test_a_format_for_weeks(rows_of, format, first):
    assert rows_of(table_of("week", [201902, 201903, 201904]), time_format=format)[0][1] == first
