"""A panel's series on one timeline, and how far a day departs from its like nearby."""

from dataclasses import dataclass, field, replace

import numpy as np

from zoo.data.panel import Panel
from zoo.runtime.config import CLOSED, MAX_NEGATIVE, CalendarEvent
from zoo.training.calendar import DAY
from zoo.training.statistics import MAX_STEPS, spread_over

MAX_DAYS = 20 * 366
MAX_CATEGORIES = 40
RARE = 0.2  # a covariate's value with no more than this share of the steps marks special days itself

Flag = tuple[str, float | str]  # a covariate, and one of its values


@dataclass(frozen=True)
class Readings:
    """The series by day, week or month."""

    days: np.ndarray  # [steps]: each step's date, counted from 1970
    values: np.ndarray  # [series, steps]
    offsets: np.ndarray = field(default_factory=lambda: np.zeros(0, int))  # to the steps of a comparison
    marks: dict[Flag, np.ndarray] = field(default_factory=dict)  # as `values`: the days of each rare value

    def against_nearby(self, span: int) -> "Readings":
        """For comparing a day with its weekday in four weeks each way, or a month with other years'."""
        reach, step, count = {1: (28, 7, 4), 7: (8, 1, 4), 31: (6, 12, 8)}[span]
        return self._against(reach, step * np.arange(1, count + 1))

    def against_the_season(self) -> "Readings":
        """For comparing a day with so many weeks that an event of a month is few of them."""
        return self._against(182, 7 * np.arange(1, 11))

    def _against(self, reach: int, offsets: np.ndarray) -> "Readings":
        values = np.stack([_relative(each, reach) for each in self.values])
        return Readings(self.days, values, np.concatenate([-offsets, offsets]))

    def pooled(self) -> "Readings":
        return replace(self, values=np.nanmean(self.values, 0, keepdims=True))

    def steps_of(self, event: CalendarEvent) -> np.ndarray:
        return np.flatnonzero(np.isin(self.days, event.every_day()))

    def remove(self, steps: np.ndarray | slice, factors: float | np.ndarray) -> None:
        """Take an event out, by one factor or by an array of them."""
        self.values[:, steps] /= np.where(factors > CLOSED, factors, np.nan)

    def compare(self, steps: np.ndarray, apart: bool = True) -> tuple[np.ndarray, np.ndarray]:
        """`[series, steps]`: each step's relative excess over its neighbours' median, and their scatter.

        With `apart`, the steps are not one another's neighbours.
        """
        usual, scatter = self.usual(steps, apart)
        return self.values[:, steps] / usual - 1, scatter

    def usual(self, steps: np.ndarray, apart: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The median of each step's neighbours, and their relative scatter."""
        around = steps[:, None] + self.offsets
        usable = (around >= 0) & (around < len(self.days)) & ~(apart & np.isin(around, steps))
        nearby = np.where(usable, self.values.take(around, 1, mode="clip"), np.nan)
        usual = median(nearby)
        usual[(usual <= 0) | (np.isfinite(nearby).sum(-1) < 2)] = np.nan
        return usual, 1.48 * median(np.abs(nearby / usual[..., None] - 1))


def readings_of(panel: Panel, span: int) -> Readings | None:
    """Of the series that are seldom negative, since the effects are ratios."""
    found = []
    for series in spread_over(panel):
        steps = np.arange(panel.lengths[series])[-MAX_STEPS:]
        rows, days = panel.offsets[series] + steps, panel.wall_seconds(series, steps) // DAY
        for one in panel.target[rows].T:
            if np.nansum(one) > 0 and np.mean(one < 0) <= MAX_NEGATIVE:
                found.append((rows, days, np.maximum(one, 0)))
    if not found:
        return None
    dates = np.unique(np.concatenate([days for _, days, _ in found]))
    timeline = np.arange(max(dates[0], dates[-1] - MAX_DAYS), dates[-1] + 1) if span == 1 else dates
    rare, common = _flags(panel, np.concatenate([rows for rows, *_ in found]))
    values = [_mean_by_day(days, _net_of(common, rows, one, days), timeline) for rows, days, one in found]
    marks = {
        flag: np.stack([_mean_by_day(days, column[rows] == code, timeline) > 0.9 for rows, days, _ in found])
        for flag, (column, code) in rare.items()
    }
    return Readings(timeline, np.stack(values), marks=marks)


def _flags(panel: Panel, rows: np.ndarray) -> tuple[dict[Flag, tuple[np.ndarray, float]], list[np.ndarray]]:
    """Of the known-ahead covariates with few values: each rare value, and those with several common ones."""
    rare, common = {}, []
    for covariate in panel.schema.having("future"):
        column = panel.covariates[covariate.name]
        kinds, counts = np.unique(column[rows][np.isfinite(column[rows])], return_counts=True)
        whole = np.isin(kinds, (0, 1))
        if not covariate.categorical and (kinds <= 1).all() and counts[whole].sum() > len(rows) / 2:
            kinds, counts = kinds[whole], counts[whole]  # the totals of a hierarchy have a flag's means
        if not 1 < len(kinds) <= (MAX_CATEGORIES if covariate.categorical else 3):
            continue
        shares = counts / counts.sum()
        if np.count_nonzero(shares > RARE) > 1:
            common.append(column)
        for kind in kinds[(shares <= RARE) & (shares.max() > 0.5)]:
            if (label := panel.labels[covariate.name][kind] if covariate.categorical else float(kind)) != "":
                rare[covariate.name, label] = column, kind
    return rare, common


def _net_of(columns: list[np.ndarray], rows: np.ndarray, values: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Without each column's mean effect on each weekday: a promotion every other week is no event."""
    for column in columns:
        codes = np.unique(column[rows], return_inverse=True)[1]
        means = _group_means(values, 7 * codes + days % 7)
        values = np.where(means > 0, values * _group_means(values, days % 7) / means, values)
    return values


def _group_means(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    known = np.isfinite(values)
    return (np.bincount(groups, np.where(known, values, 0)) / np.bincount(groups, known))[groups]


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


def median(values: np.ndarray) -> np.ndarray:
    """Of the known values on the last axis. NumPy's `nanmedian` is slow on many short rows."""
    ordered, count = np.sort(values), np.count_nonzero(~np.isnan(values), axis=-1, keepdims=True)
    middle = (np.take_along_axis(ordered, place, -1) for place in (np.maximum(count - 1, 0) // 2, count // 2))
    return np.mean(list(middle), 0)[..., 0]
