"""Which pattern of steps, if any, a business keeps its readings on."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from zoo.data.timeline.pattern import MEAN_MONTH, MONDAY, MONDAY_TO_FRIDAY, WEEK, Pattern, Roll, as_spans
from zoo.data.timeline.zones import DAY, SECOND

CHANCE = 0.005  # A time of the week counts as closed if random gaps would empty one less often than this.
RARE = 1 / 8  # of a busy time's weeks: rows that come no more often than this may be strays
NEW_HABIT = 3  # weeks in a row, up to the latest, after which a rare time counts as open
MAX_TICKS = 5_000_000  # The latest steps that are looked at: eight weeks of seconds.
MIN_DATES = 6  # Fewer fit some rule or other by chance.
MIN_AGREEMENT = 0.6  # Public holidays move about one first working day in seven, which scores 0.75.
# The weeks in each period.
_FISCAL_YEARS: tuple[tuple[int, ...], ...] = (
    (4, 4, 5) * 4,
    (4, 5, 4) * 4,
    (5, 4, 4) * 4,
    (4,) * 13,
    (13,) * 4,
)


def most_strays(rows: int) -> float:
    """How many of a table's rows may be left out for lying off its pattern."""
    return max(0.03 * rows, min(2, rows // 10))


def opening_times(times: np.ndarray, step: int, phase: int) -> Pattern | None:
    """The steps of the week that have readings, if others are skipped week after week.

    Args:
        times: On the local clock, in any order.
        step: A day, or a whole part of one.
        phase: How far past the multiples of `step` the readings lie.
    """
    if step < SECOND or DAY % step:
        return None
    early = step // 4 if step < DAY else 0  # for a clock that wavers
    ticks = (times + (early - phase - MONDAY)) // step
    first = max(ticks.min(), ticks.max() - MAX_TICKS)
    counts = np.bincount(ticks[ticks >= first] - first)
    ticks, per_day = first + np.arange(len(counts)), DAY // step
    for strays in RARE, 0:
        is_open = _open_in_week(ticks, counts > 0, per_day, strays)
        if counts[~is_open[ticks % len(is_open)]].sum() <= most_strays(len(times)):
            break
    if is_open.all() or is_open.sum() < 2:
        return None
    if (is_open.reshape(7, -1) == is_open[:per_day]).all():
        is_open = is_open[:per_day]
    spans = as_spans(np.flatnonzero(is_open) * step, step)
    return Pattern(cycle=len(is_open) * step, origin=MONDAY + phase, length=step, spans=spans)


def _open_in_week(ticks: np.ndarray, present: np.ndarray, per_day: int, strays: float) -> np.ndarray:
    """Whole days are judged first, then times of day, and last each time of each day."""
    days = ticks // per_day
    day_present = np.bincount(days - days[0], present) > 0
    weekdays = np.arange(days[0], days[-1] + 1) % 7
    open_days = _open(weekdays, day_present, 7, strays)
    weekend = day_present[weekdays >= 5]
    # So common a week needs to be seen only once, or twice with a stray day.
    if len(weekend) and weekend.sum() <= (strays > 0 and len(weekend) >= 4):
        open_days[5:] &= day_present[weekdays < 5].mean() < (0.9 if weekend.any() else 0.7)
    is_open = open_days.repeat(per_day)
    for size in (per_day, 7 * per_day) if per_day > 1 else ():
        left = is_open[ticks % len(is_open)]
        is_open &= np.resize(_open(ticks[left] % size, present[left], size, strays), len(is_open))
    return is_open


def _open(slots: np.ndarray, present: np.ndarray, size: int, strays: float) -> np.ndarray:
    """False for the slots of a cycle that are empty too often for the gaps in the others to explain."""
    passes, hits = np.bincount(slots, minlength=size), np.bincount(slots, present, size)
    empty = (passes >= 3) & (hits <= strays * passes * np.max(hits / np.maximum(passes, 1)))
    latest = slice(-NEW_HABIT * size, None)
    empty &= np.bincount(slots[latest], present[latest], size) < NEW_HABIT
    gap_rate = 1 - (hits[~empty].sum() + 1) / (passes[~empty].sum() + 2)  # Laplace's rule of succession
    return ~(empty & (size * gap_rate ** (passes - hits) < CHANCE))


def calendar_rule(times: np.ndarray) -> Pattern | None:
    """The rule of the calendar that best gives these dates, such as each month's last working day."""
    dates = np.unique(times // DAY) * DAY
    if len(dates) < MIN_DATES or (gap := np.median(np.diff(dates))) < WEEK:
        return None
    weekdays = np.bincount((dates - MONDAY) // DAY % 7, minlength=7)
    usual_day = "".join("1" if day == weekdays.argmax() else "0" for day in range(7))
    one_weekday = weekdays.max() > 0.8 * len(dates)
    mask = usual_day if one_weekday else MONDAY_TO_FRIDAY
    candidates = [*_months(dates, round(gap / MEAN_MONTH), mask)]
    if one_weekday:
        candidates += _fiscal_years(dates, mask)
    scores = [_agreement(pattern, dates) for pattern in candidates]
    return candidates[np.argmax(scores)] if max(scores, default=0) >= MIN_AGREEMENT else None


def _months(dates: np.ndarray, months: int, weekdays: str) -> Iterator[Pattern]:
    """Days of every month, or one day of every quarter or year; as they fall, or rolled to a working day."""
    rolls: tuple[Roll | None, ...] = (None, "backward", "forward")
    for roll in rolls:
        rule = Pattern(cycle=max(months, 1), in_months=True, spans=((0, 1),), roll=roll, weekdays=weekdays)
        if months <= 1 and (days := _days_of_month(dates, rule)):
            yield rule.replace(spans=_on_days(days))
        elif months in (3, 6, 12):
            for origin, day in product(range(months), (-1, 0, 14)):
                yield rule.replace(origin=origin, spans=_on_days([day]))


def _days_of_month(dates: np.ndarray, rule: Pattern) -> list[int]:
    """Counted from 0. The days that are most often met are taken first, and the usual ones win a tie."""
    candidates = {day: _dates(rule.replace(spans=_on_days([day])), dates) for day in (30, 0, 14, *range(30))}
    chosen: list[int] = []
    while True:
        shares = {day: np.isin(given, dates).sum() / max(len(given), 2) for day, given in candidates.items()}
        day = max(shares, key=shares.__getitem__)
        if shares[day] < MIN_AGREEMENT:
            return sorted(chosen)
        chosen.append(day)
        dates = np.setdiff1d(dates, candidates[day])


def _fiscal_years(dates: np.ndarray, weekday: str) -> Iterator[Pattern]:
    """Periods of whole weeks: in quarters of 13 weeks, or in years that gain a 53rd to keep their place."""
    for weeks in _FISCAL_YEARS[:3]:
        yield Pattern(cycle=13 * WEEK, origin=int(dates[-1]), spans=_on_days(7 * np.cumsum([0, *weeks[:2]])))
    # A year ends on a month's last Saturday, say, or the one nearest its end; or it begins a day after that.
    for day, weeks, month in product((-1, 2, 0, 3, 1, -2, 4, 5, 6), _FISCAL_YEARS, range(12)):
        spans = _on_days(day + 7 * np.cumsum([0, *weeks[:-1]]))
        yield Pattern(cycle=12, in_months=True, origin=month, spans=spans, roll="backward", weekdays=weekday)


def _on_days(days: list[int] | np.ndarray) -> tuple[tuple[int, int], ...]:
    return tuple((int(day) * DAY, 1) for day in days)


def _dates(pattern: Pattern, within: np.ndarray) -> np.ndarray:
    """A pattern's dates from the first of these to the last."""
    return pattern.start_of(np.arange(*pattern.step_at(within[[0, -1]] + [0, DAY])))


def _agreement(pattern: Pattern, dates: np.ndarray) -> float:
    """The Jaccard index of a pattern's dates and the table's."""
    given = _dates(pattern, dates)
    shared = len(np.intersect1d(given, dates))
    return shared / (len(given) + len(dates) - shared)


def numbered_periods(times: np.ndarray) -> Pattern | None:
    """For integers such as 202411, 202412, 202501: a year, and the number of a period in it."""
    first_time, last_time = times.min(), times.max()
    cycle = 100 if last_time < 1_000_000 else 1000
    if first_time < 1800 * cycle or last_time > 2200 * cycle:
        return None
    periods, one_year = times % cycle, first_time // cycle == last_time // cycle
    first, last = min(periods.min(), 1), periods.max()
    if last > (13 if one_year else 54):
        return None
    count = (max(last, 12) if one_year else last) - first + 1
    return Pattern(cycle=cycle, length=1, spans=((first, count),))
