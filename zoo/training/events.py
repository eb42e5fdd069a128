"""Calendar events: dates on which the series are regularly higher or lower than on the days around them.

Each candidate, such as a named holiday, the month's end or the fourth Friday of November, is measured
against the same weekday in the weeks nearby, over the whole history. Those that stand out are kept by
forward selection. A member then sees the history divided by their factors, and its forecast is multiplied.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from dateutil.easter import easter

from zoo.data.panel import Panel
from zoo.runtime.config import CalendarEvent
from zoo.training.calendar import DAY, years_covered
from zoo.training.statistics import MAX_STEPS, spread_over

MAX_EVENTS = 100
MAX_DAYS = 20 * 366
MIN_EFFECT = 0.03
DAYS_AROUND = (0, -1, 1, -2, 2, -3, 3)
# In standard errors. Some 500 dates are tried that nobody named, so those need more.
NAMED, UNNAMED = 3.0, 4.5
RARE = 0.2  # a covariate's value with no more than this share of the steps marks special days itself


@dataclass(frozen=True)
class Readings:
    """The series on one timeline of days, weeks or months, each divided by its own level nearby."""

    days: np.ndarray  # [steps]: each step's date, counted from 1970
    values: np.ndarray  # [series, steps]
    neighbours: np.ndarray  # the offsets of the steps that one is compared with


def find_events(panel: Panel, holidays: dict[str, np.ndarray], unnamed: bool) -> tuple[CalendarEvent, ...]:
    """`holidays` has each name's days. With `unnamed`, other dates that recur are tried too."""
    seconds = panel.schema.grid.seconds or np.inf
    span = 1 if seconds <= DAY else 7 if seconds == 7 * DAY else 31 if panel.schema.grid.freq == "1mo" else 0
    if not span or not (holidays or (unnamed and span == 1)):
        return ()
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # medians of nothing are NaN, as they should be
        readings = _readings(panel, span)
        if readings is None:
            return ()
        events = _select(readings, list(_holiday_candidates(holidays, span)), NAMED, 1)
        if unnamed and span == 1:
            years = years_covered(panel)
            for candidates in _days_of_the_month(years), _days_of_the_year(years):
                events += _select(readings, list(candidates), UNNAMED, 2)
    return tuple(events[:MAX_EVENTS])


def _holiday_candidates(holidays: dict[str, np.ndarray], span: int) -> Iterator[CalendarEvent]:
    for name, days in holidays.items():
        if span == 31:
            months = np.unique(days.astype("datetime64[D]").astype("datetime64[M]"))
            yield _event(name, months.astype("datetime64[D]").astype(int), 0)
        # A week may be dated by its first day or by its last.
        for offset in {1: DAYS_AROUND, 7: (0, -6, -7, -13, 1, 7), 31: ()}[span]:
            yield _event(f"{name} {offset:+} days" if offset else name, days + offset, span)


def _dates(years: range) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every day of these years: counted from 1970, its month, and its day of that month."""
    dates = np.arange(f"{years[0]:04}", f"{years[-1] + 1:04}", dtype="datetime64[D]")
    months = dates.astype("datetime64[M]")
    return dates.astype(int), months, (dates - months).astype(int) + 1


def _days_of_the_month(years: range) -> Iterator[CalendarEvent]:
    days, months, day = _dates(years)
    left = (months + 1).astype("datetime64[D]").astype(int) - days - 1
    for count in range(3):
        yield _event(f"{count} days before the month's end" if count else "month's end", days[left == count])
    working = np.busday_offset((np.unique(months) + 1).astype("datetime64[D]") - 1, 0, "backward")
    yield _event("last working day of the month", working.astype(int))
    for number in range(1, 31):
        yield _event(f"day {number} of the month", days[day == number])


def _days_of_the_year(years: range) -> Iterator[CalendarEvent]:
    days, months, day = _dates(years)
    month, weekday = months.astype(int) % 12 + 1, (days + 3) % 7
    for code in np.unique(100 * month + day):
        yield _event(f"day {code % 100} of month {code // 100}", days[100 * month + day == code])
    # The nth weekday of a month, or a day beside it, as Black Friday is beside the fourth Thursday.
    for start in (1, 2, 8, 15, 22, 23, 25):
        code = np.where((day >= start) & (day < start + 7), 10 * month + weekday, 0)
        for one in np.unique(code)[1:]:
            yield _event(f"weekday {one % 10 + 1} from day {start} of month {one // 10}", days[code == one])
    sundays = np.array([easter(year) for year in years], "datetime64[D]").astype(int)
    for offset in (*DAYS_AROUND, 39, 50):
        yield _event(f"Easter {offset:+} days", sundays + offset)


def _event(name: str, days: np.ndarray, span: int = 1) -> CalendarEvent:
    return CalendarEvent.model_construct(name=name, days=tuple(days.tolist()), span=span, factor=1.0)


def _readings(panel: Panel, span: int) -> Readings | None:
    """Of the series that are never negative, since the effects are ratios."""
    found = []
    for series in spread_over(panel):
        steps = np.arange(panel.lengths[series])[-MAX_STEPS:]
        rows, days = panel.offsets[series] + steps, panel.wall_seconds(series, steps) // DAY
        ordinary = ~_marked_by_a_covariate(panel, rows)
        found += [
            (days, np.where(ordinary, one, np.nan)) for one in panel.target[rows].T if not (one < 0).any()
        ]
    found = [(days, values) for days, values in found if np.nansum(values) > 0]
    if not found:
        return None
    last = max(days[-1] for days, _ in found)
    first = max(min(days[0] for days, _ in found), last - MAX_DAYS)
    timeline = (
        np.arange(first, last + 1) if span == 1 else np.unique(np.concatenate([days for days, _ in found]))
    )
    reach, neighbours = {
        1: (28, 7 * np.arange(1, 5)),
        7: (8, np.arange(1, 5)),
        31: (6, 12 * np.arange(1, 9)),
    }[span]
    values = np.stack([_relative(_mean_by_day(days, each, timeline), reach) for days, each in found])
    return Readings(timeline, values, np.concatenate([-neighbours, neighbours]))


def _marked_by_a_covariate(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Rows that a flag of the user's, such as a holiday or a closure, singles out: the model learns those."""
    marked = np.zeros(len(rows), bool)
    for covariate in panel.schema.having("future"):
        kinds, kind, counts = np.unique(panel.covariates[covariate.name][rows], False, True, True)
        if len(kinds) <= 3 or covariate.categorical:
            marked |= (counts <= RARE * len(rows))[kind] & (counts.max() > len(rows) / 2)
    return marked


def _mean_by_day(days: np.ndarray, values: np.ndarray, timeline: np.ndarray) -> np.ndarray:
    """NaN for a day that lacks more than a tenth of its readings."""
    known = np.isfinite(values) & (days >= timeline[0])
    places = np.searchsorted(timeline, days[known])
    counts = np.bincount(places, minlength=len(timeline))
    return np.where(
        counts >= 0.9 * counts.max(), np.bincount(places, values[known], len(timeline)) / counts, np.nan
    )


def _relative(values: np.ndarray, reach: int) -> np.ndarray:
    """Over the mean of the steps within `reach`, in which a wild reading counts for little."""
    known = np.isfinite(values)
    sold = values[values > 0]
    capped = np.minimum(
        np.where(known, values, 0), 3 * np.quantile(sold, 0.9, method="lower") if len(sold) else 0
    )
    totals, counts = (np.convolve(part, np.ones(2 * reach + 1))[reach:-reach] for part in (capped, known))
    return np.minimum(values / (totals / counts), 30)


def _select(
    readings: Readings, candidates: list[CalendarEvent], needed: float, times: int
) -> list[CalendarEvent]:
    """The strongest first. Each is taken out of `readings`, so that no later one counts it again."""
    pooled = np.nanmean(readings.values, 0, keepdims=True)
    usual = np.abs(_compare(pooled, np.arange(len(readings.days)), readings.neighbours, False)[0])
    # The median alone would be zero for small counts.
    noise = np.nanmax([1.48 * np.nanmedian(usual), 0.6 * np.nanquantile(usual, 0.9), 0.005])
    places = [np.flatnonzero(np.isin(readings.days, event.every_day())) for event in candidates]

    def strength(steps: np.ndarray) -> float:
        return (
            _strength(*_compare(pooled, steps, readings.neighbours), noise, times)
            if len(steps) >= times
            else 0
        )

    strengths, kept = np.array([strength(steps) for steps in places]), []
    for index in np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths > needed)]:
        steps = places[index]
        if strength(steps) > needed and abs(effect := _shared_effect(readings, pooled, steps)) >= MIN_EFFECT:
            kept.append(candidates[index].replace(factor=round(1 + effect, 3)))
            for values in pooled, readings.values:
                values[:, steps] /= 1 + effect if effect > -0.7 else np.nan
    return kept


def _compare(
    values: np.ndarray, steps: np.ndarray, neighbours: np.ndarray, apart: bool = True
) -> tuple[np.ndarray, np.ndarray]:
    """`[series, steps]`: each step's relative excess over the median of its neighbours, and their scatter."""
    around = steps[:, None] + neighbours
    usable = (around >= 0) & (around < values.shape[1]) & ~(apart & np.isin(around, steps))
    nearby = np.where(usable, values.take(around, 1, mode="clip"), np.nan)
    usual = _median(nearby)
    usual[(usual <= 0) | (np.isfinite(nearby).sum(-1) < 2)] = np.nan
    return values[:, steps] / usual - 1, 1.48 * _median(np.abs(nearby / usual[..., None] - 1))


def _strength(excess: np.ndarray, scatter: np.ndarray, noise: float, times: int) -> float:
    """In standard errors: of the median excess, or of its lower quartile if only its sign is steady."""
    known = np.isfinite(excess)
    if (count := known.sum()) < times:
        return 0
    excess, noise = excess[known], max(noise, np.median(scatter[known]))
    effect = np.median(excess)
    varies = max(noise, 1.48 * np.median(np.abs(excess - effect)))
    by_median = abs(effect) / varies * np.sqrt(count) / 1.25
    quartile = np.quantile(np.sign(effect) * excess, 0.25, method="lower")
    by_quartile = quartile / noise * min(np.sqrt(count), 2)
    return by_quartile if count < 4 else max(by_median, by_quartile)


def _shared_effect(readings: Readings, pooled: np.ndarray, steps: np.ndarray) -> float:
    """The effect on the pooled series, cut back to what nine series in ten do not contradict."""
    effect = np.nanmedian(_compare(pooled, steps, readings.neighbours)[0])
    excess, scatter = _compare(readings.values, steps, readings.neighbours)
    error = 1.25 * _median(scatter) / np.sqrt(np.isfinite(excess).sum(1))
    allowed = np.sign(effect) * _median(excess) + 2 * error
    dense = np.isfinite(allowed) & (
        np.nanmean(readings.values == 0, 1) < 0.3
    )  # a sparse series tells nothing
    limit = np.quantile(allowed[dense], 0.1, method="lower") if dense.any() else np.inf
    return float(np.sign(effect) * np.clip(limit, 0, abs(effect)))


def _median(values: np.ndarray) -> np.ndarray:
    """Of the known values on the last axis. NumPy's `nanmedian` is slow on many short rows."""
    ordered, count = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    middle = (np.take_along_axis(ordered, place, -1) for place in (np.maximum(count - 1, 0) // 2, count // 2))
    return np.mean(list(middle), 0)[..., 0]
