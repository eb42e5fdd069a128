"""Which grid a table's times fall on, or which one the user asked for."""

import re

import numpy as np

from zoo.data.timeline import calendars
from zoo.data.timeline.grid import MONTH, Grid
from zoo.data.timeline.pattern import MONDAY_TO_FRIDAY, Pattern
from zoo.data.timeline.zones import DAY, HOUR, MINUTE, SECOND, to_wall
from zoo.messages import InputError

_SAMPLE = 50_000  # pairs of neighbouring rows that are enough to judge by
_SPANS = {
    "us microsecond": 1,
    "ms millisecond": 1000,
    "s sec second": SECOND,
    "min t minute minutely": MINUTE,
    "h hr hour hourly": HOUR,
    "d day daily": DAY,
    "w wk week weekly": 7 * DAY,
}
_MONTHS = {"mo mon month monthly": 1, "q qs qe quarter quarterly": 3, "y ys ye a yr year yearly annual": 12}
ROUND_STEPS = np.array(
    [count * unit for unit in (1, 1000) for count in (1, 2, 5, 10, 20, 25, 40, 50, 100, 200, 250, 500)]
    + [count * unit for unit in (SECOND, MINUTE) for count in (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)]
    + [count * HOUR for count in (1, 2, 3, 4, 6, 8, 12, 24, 7 * 24, 14 * 24)]
)


def parse_freq(text: str, zone: str | None, integer: bool) -> Grid:
    match = re.fullmatch(r"\s*(\d{0,6})\s*([A-Za-z]*)\s*", text)
    count, word = (int(match[1] or 1), match[2]) if match else (0, "")
    word = "mo" if word in ("M", "MS", "ME") else word.lower()
    if integer:
        if count and not word:
            return Grid(step=count)
        raise InputError(
            f"--freq is {text!r}, but the times are integer steps. Give a whole number, or dates."
        )
    if count == 1 and word in ("b", "bd"):
        return _fixed(DAY, zone).on(Pattern.of_week(MONDAY_TO_FRIDAY))
    for words, size in (_SPANS | _MONTHS).items():
        if count and {word, word.removesuffix("s")} & set(words.split()) and word != "m":
            if words in _MONTHS:
                return Grid(unit="month", step=count * size, zone=zone)
            return _fixed(count * size, zone)
    raise InputError(
        f"--freq is {text!r}. Write it like 500ms, 30s, 15min, 1h, 1d, 1bd (weekdays), 1w, 1mo, 1q or 1y."
    )


def infer_grid(times: np.ndarray, follows: np.ndarray, zone: str | None, integer: bool) -> Grid | None:
    """The grid that most rows keep to, or None if no series has two times. Rows are in order."""
    pairs = np.flatnonzero(follows & (times[1:] != times[:-1]))
    if not len(pairs):
        return None
    if len(pairs) > _SAMPLE:
        pairs = pairs[np.random.default_rng(0).integers(len(pairs), size=_SAMPLE)]
    early, late = times[pairs], times[pairs + 1]
    if integer:
        return Grid(step=_step(late - early, 1)).on(calendars.numbered_periods(times))
    grid = _regular_grid(early, late, zone)
    gaps = grid.locate(late) - grid.locate(early)
    if (gaps == grid.stride).all() or _on_month_ends(grid, late):
        return grid
    if (gaps % grid.stride == 0).all():
        return with_opening_times(grid, times)
    return _patterned_grid(grid, times, early, late)


def with_opening_times(grid: Grid, times: np.ndarray) -> Grid:
    """A grid of days or less, without the times of the week at which there is never a reading."""
    if grid.unit not in ("clock", "elapsed") or grid.step > DAY or grid.pattern:
        return grid
    wall = to_wall(times, grid.zone)
    phases = wall[:: len(wall) // _SAMPLE + 1] % grid.step
    phase = commonest(phases)
    steady = grid.step < DAY and np.mean(phases == phase) >= 0.3
    return grid.on(calendars.opening_times(wall, grid.step, phase if steady else 0))


def _patterned_grid(regular: Grid, times: np.ndarray, early: np.ndarray, late: np.ndarray) -> Grid:
    """For times that are not all whole steps apart: a pattern, if most rows follow it from step to step."""
    gaps = to_wall(late, regular.zone) - to_wall(early, regular.zone)
    candidates = []
    if np.median(gaps) >= 7 * DAY:
        rule = calendars.calendar_rule(to_wall(np.concatenate([early, late]), regular.zone))
        is_regular = rule is None or (rule.roll is None and len(rule.offsets) == 1)
        if not is_regular and _share_on(regular.on(rule), late) > _share_on(regular, late):
            candidates.append(regular.on(rule))
    shared = int(np.gcd.reduce(gaps, initial=DAY))
    if shared >= MINUTE and np.mean(gaps % regular.stride == 0) < 0.9:
        candidates.append(with_opening_times(_fixed(shared, regular.zone), times))
    for grid in candidates:
        if grid.pattern and np.mean(grid.locate(late) - grid.locate(early) == grid.stride) >= 0.6:
            return grid
    return with_opening_times(regular, times)


def _share_on(grid: Grid, times: np.ndarray) -> float:
    """The share of the times that lie exactly on a grid, at its best anchor."""
    positions = grid.locate(times)
    on_steps = grid.times_at(positions).view(np.int64) == times
    phases = positions % grid.stride // DAY
    return float(np.mean(on_steps & (phases == commonest(phases))))


def _regular_grid(early: np.ndarray, late: np.ndarray, zone: str | None) -> Grid:
    if np.median(late - early) >= 27 * DAY and (months := _month_step(early, late, zone)):
        return Grid(unit="month", step=months, zone=zone)
    gaps, wall_gaps = late - early, to_wall(late, zone) - to_wall(early, zone)
    step = _step(wall_gaps[wall_gaps > 0] if (wall_gaps > 0).any() else gaps, DAY)
    by_instant, by_clock = np.count_nonzero(gaps % step), np.count_nonzero(wall_gaps % step)
    if by_instant == by_clock or step <= HOUR:
        return _fixed(step, zone)
    return Grid(unit="elapsed" if by_instant < by_clock else "clock", step=step, zone=zone)


def _on_month_ends(grid: Grid, times: np.ndarray) -> bool:
    return grid.unit == "month" and bool((grid.locate(times + DAY) % MONTH < DAY).all())


def commonest(values: np.ndarray) -> int:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()])


def _fixed(step: int, zone: str | None) -> Grid:
    # Days, and parts of a day such as six hours, follow the clock when it changes.
    return Grid(unit="clock" if step > HOUR else "elapsed", step=step, zone=zone)


def _step(gaps: np.ndarray, whole: int) -> int:
    """`whole` is the unit that a sparse series may well be counted in: days, or integers."""
    usual, shared = commonest(gaps), int(np.gcd.reduce(gaps))
    mostly_regular = np.mean(gaps == usual) > 0.6
    sparse = shared % whole == 0 and not mostly_regular and (whole == 1 or gaps.min() == shared)
    if usual == shared or np.mean(gaps == shared) >= 0.1 or sparse:
        return shared
    if whole == 1 or np.mean(gaps == usual) > 0.9:
        return usual
    typical = usual if mostly_regular else float(np.median(gaps))
    return int(ROUND_STEPS[np.abs(np.log(ROUND_STEPS / typical)).argmin()])


def _month_step(early: np.ndarray, late: np.ndarray, zone: str | None) -> int | None:
    monthly = Grid(unit="month", zone=zone)
    before, after = monthly.locate(early), monthly.locate(late)
    months = after // MONTH - before // MONTH
    if np.mean(months > 0) < 0.95:
        return None
    drift = np.abs(after % MONTH - before % MONTH)
    days = (late - early + DAY // 2) // DAY
    counted_in_days = len(days) > 2 and np.gcd.reduce(days) >= 7 and np.mean(drift > 0) > 0.7
    if counted_in_days or np.mean(drift <= 6 * DAY) < 0.9:
        return None
    return _step(months[months > 0], 1)
