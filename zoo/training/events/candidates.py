"""The dates that are tried as calendar events."""

from collections.abc import Iterator

import numpy as np

from zoo.runtime.config import CalendarEvent
from zoo.training.events.readings import Readings

DAYS_AROUND = (0, -1, 1, -2, 2, -3, 3)
STRETCH_DAYS, CLOSURE_DAYS = range(5, 43), range(7, 300)
MIN_STRETCH_EFFECT = 0.25
MAX_PERIOD, MIN_CORRELATION = 120, 0.5
ORDINALS = ("first", "second", "third", "fourth")
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def holidays(by_name: dict[str, np.ndarray], span: int) -> Iterator[CalendarEvent]:
    for name, days in by_name.items():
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


def _weeks(days: np.ndarray, months: np.ndarray, day: np.ndarray) -> dict[str, np.ndarray]:
    """Whether each day is its month's first, second, third, fourth or last of that weekday."""
    weeks = {name: (day - 1) // 7 == place for place, name in enumerate(ORDINALS)}
    return weeks | {"last": (days + 7).astype("datetime64[D]") >= months + 1}


def frequent_days(years: range) -> Iterator[CalendarEvent]:
    """Those that come about once a month or more often, as paydays and billing runs do."""
    days, months, day = _dates(years)
    left = (months + 1).astype("datetime64[D]").astype(int) - days - 1
    for count in range(3):
        yield _event(f"{count} days before the month's end" if count else "month's end", days[left == count])
    working = np.busday_offset((np.unique(months) + 1).astype("datetime64[D]") - 1, 0, "backward")
    yield _event("last working day of the month", working.astype(int))
    for number in range(1, 31):
        yield _event(f"day {number} of the month", days[day == number])
    working = np.busday_offset(np.unique(months).astype("datetime64[D]"), 0, "forward")
    yield _event("first working day of the month", working.astype(int))
    for number, weekday in enumerate(WEEKDAYS):
        chosen = (days + 3) % 7 == number
        for ordinal, week in _weeks(days, months, day).items():
            yield _event(f"{ordinal} {weekday} of the month", days[chosen & week])
        for weeks in 2, 3, 4:
            for first in range(weeks):
                yield _event(f"one {weekday} in {weeks}", days[chosen][first::weeks])


def days_of_the_year(years: range) -> Iterator[CalendarEvent]:
    from dateutil.easter import easter  # which the slim install does without

    days, months, day = _dates(years)
    month, weekday = months.astype(int) % 12 + 1, (days + 3) % 7
    yield _event("quarter's end", days[np.isin(100 * month + day, (331, 630, 930, 1231))])
    for code in np.unique(100 * month + day):
        yield _event(_date_name(code), days[100 * month + day == code])
    # These come first, since a few years cannot tell them from the fourth Friday or the last Monday.
    thanksgiving = days[(month == 11) & (weekday == 3) & ((day - 1) // 7 == 3)]
    yield _event("Black Friday", thanksgiving + 1)
    yield _event("Cyber Monday", thanksgiving + 4)
    for ordinal, week in _weeks(days, months, day).items():
        for code in np.unique(10 * month + weekday):
            name = f"{ordinal} {WEEKDAYS[code % 10]} of {MONTHS[code // 10 - 1]}"
            yield _event(name, days[week & (10 * month + weekday == code)])
    sundays = np.array([easter(year) for year in years], "datetime64[D]").astype(int)
    for offset in (*DAYS_AROUND, 39, 50):
        yield _event(f"Easter {offset:+} days", sundays + offset)


def periodic_days(readings: Readings, years: range) -> Iterator[CalendarEvent]:
    """Each day of the cycle that the departures from the usual week repeat in, such as a delivery's."""
    excess = readings.pooled().compare(np.arange(len(readings.days)), apart=False)[0][0]
    excess = np.nan_to_num(excess - np.nanmean(excess))
    lags = np.arange(1, min(MAX_PERIOD, len(excess) // 4) + 1)
    correlations = np.array([excess[lag:] @ excess[:-lag] for lag in lags]) / (excess @ excess)
    if len(lags) > 2 and correlations[2:].max() > max(MIN_CORRELATION, correlations[1]):
        period = lags[2:][np.argmax(correlations[2:] > 0.8 * correlations[2:].max())]
        days = _dates(years)[0]
        for first in range(period):
            yield _event(f"one day in {period}", days[first::period])


def stretches(readings: Readings, years: range) -> Iterator[CalendarEvent]:
    """Runs of dates that stood out on one side in every year, and that begin and end abruptly."""
    excess = readings.pooled().compare(np.arange(len(readings.days)), apart=False)[0][0]
    for event, inside, outside in _runs(readings.days, excess, MIN_STRETCH_EFFECT, years):
        effect = np.median(inside)
        if (
            len(inside) in STRETCH_DAYS
            and (inside / effect).min() > 2 / 3
            and (outside / effect).max() < 1 / 3
        ):
            yield event


def closures(readings: Readings, years: range) -> Iterator[CalendarEvent]:
    """Runs of dates on which every series was at zero in every year, as a seasonal business is."""
    highest = np.nanmax(readings.values, 0)
    closed = np.where(np.isnan(highest), np.nan, highest == 0)
    for event, inside, _ in _runs(readings.days, closed, 0, years):
        otherwise = np.nanmean(np.delete(closed, readings.steps_of(event)))
        if len(inside) in CLOSURE_DAYS and otherwise < 1 / 3:  # rare sales have such runs by chance
            yield event.replace(factor=0)


def _runs(
    timeline: np.ndarray, effects: np.ndarray, least: float, years: range
) -> Iterator[tuple[CalendarEvent, np.ndarray, np.ndarray]]:
    """Each run of dates whose effect exceeds `least` in all years, with the effects in it and next to it."""
    days, months, day = _dates(years)
    codes = 100 * (months.astype(int) % 12 + 1) + day
    codes[codes == 229] = 228
    dates, own = np.unique(codes), codes[np.searchsorted(days, timeline)]
    agreed = np.array([_agreed(effects[own == date]) for date in dates])
    quietest = np.abs(agreed).argmin()  # so that a run over the new year stays whole
    dates, agreed = np.roll(dates, -quietest), np.roll(agreed, -quietest)
    edges = np.diff(np.abs(agreed) > least, prepend=False, append=False)
    for first, stop in np.flatnonzero(edges).reshape(-1, 2):
        name = f"{_date_name(dates[first])} to {_date_name(dates[stop - 1])}"
        outside = agreed.take([first - 2, first - 1, stop, stop + 1], mode="wrap")
        yield _event(name, days[np.isin(codes, dates[first:stop])]), agreed[first:stop], outside


def _agreed(excess: np.ndarray) -> float:
    """The smallest of two or more values that share a sign; else 0."""
    known = excess[np.isfinite(excess)]
    return max(known.min(), 0) + min(known.max(), 0) if len(known) > 1 else 0


def _date_name(code: int) -> str:
    return f"{code % 100} {MONTHS[code // 100 - 1]}"


def _event(name: str, days: np.ndarray, span: int = 1) -> CalendarEvent:
    return CalendarEvent.model_construct(name=name, days=tuple(days.tolist()), span=span, factor=1.0)
