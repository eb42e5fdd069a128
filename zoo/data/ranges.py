"""The range that each numeric covariate had in training, and the check that a later table is in its unit."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.declared import FrozenModel
from zoo.messages import InputError

# A bold plan is up to ten times the usual. The commonest slips (cents, percent, thousands) are 100 or more.
SLIP = 20
CELSIUS, KELVIN, FAHRENHEIT = (0, 1), (273.15, 1), (32, 1.8)  # where water freezes, and a kelvin's size
AIR = (-60, 50)  # degrees Celsius
BOLD = 0.25  # of the trained range's width, by which a plan may leave it without a warning
SAMPLE = 200_000  # values that are enough for a range
STRAYS = 0.001  # the share at each end that may be glitches, and so does not widen the range
SERIES_EXAMINED = 50
MIN_SLIPPED = 5  # readings; fewer may be a glitch or a real spike


class TrainedRange(FrozenModel):
    """Rounded outwards to one digit of its width, so that an export which carries it holds no reading."""

    low: float
    high: float
    least: float | None = None
    """The smallest size other than zero, if the values keep clear of zero, as prices and discounts do."""
    grows: bool = False
    """Whether it multiplied over time, as a counter does, and so may go on to any size."""

    @property
    def most(self) -> float:
        return max(abs(self.low), abs(self.high))


def trained_ranges(panel: Panel) -> dict[str, TrainedRange]:
    """For each target and numeric covariate that was ever other than zero."""
    columns = dict(zip(panel.schema.targets, panel.target.T, strict=True))
    columns |= {
        one.name: panel.covariates[one.name] for one in panel.schema.covariates if not one.categorical
    }
    static = {covariate.name for covariate in panel.schema.having("static")}
    ranges = {}
    for name, column in columns.items():
        values = column[:: max(1, len(column) // SAMPLE) | 1]
        values = values[np.isfinite(values)]
        nonzero = values[values != 0]  # of a rare promotion, the few rows that have it are the range
        if not len(nonzero):
            continue
        low, high = np.quantile(nonzero, [STRAYS, 1 - STRAYS], method="nearest")
        if len(nonzero) < len(values):
            low, high = min(low, 0), max(high, 0)
        smallest, typical = np.quantile(nonzero, [STRAYS, 0.5], method="nearest")
        clear_of_zero = smallest > 0 and typical < SLIP * smallest
        ranges[name] = TrainedRange(
            low=_rounded(low, high - low or abs(high), math.floor),
            high=_rounded(high, high - low or abs(high), math.ceil),
            least=_rounded(smallest, smallest, math.floor) if clear_of_zero else None,
            grows=name not in static and _grows(panel, column),
        )
    return ranges


def refuse_unit_slips(ranges: Mapping[str, TrainedRange], panel: Panel, context: int) -> None:
    """Stop if a covariate's last `context` steps, or its steps ahead, are plainly in another unit.

    That is so if they lie `SLIP` times beyond the trained range, or if the steps ahead leave that range by
    such a jump from the series' own history. Sizes are geometric means, which one glitch hardly moves.
    """
    static = {covariate.name for covariate in panel.schema.having("static")}
    for name, trained in ranges.items():
        column = panel.covariates.get(name)
        if column is None or _within(trained, column):
            continue
        if name in static:
            history, ahead = column[:, None], np.empty((len(panel), 0))
        else:
            ends = Windows(np.arange(len(panel)), panel.lengths)
            history = ends.gather(panel, column, min(context, panel.lengths.max()), 0)
            ahead = ends.gather(panel, column, 0, (panel.sizes - panel.lengths).max())
        _refuse_stray_cell(name, trained, panel, ahead)
        for values in history, ahead:
            slipped = _far_outside(trained, values)
            if values is ahead:
                slipped |= _jumps_outside(trained, history, ahead)
            if "temp" in name.lower():
                slipped |= _in_other_degrees(trained, values)
            if slipped.any():
                series = int(slipped.argmax())
                others = f" (and {slipped.sum() - 1:,} more series)" if slipped.sum() > 1 else ""
                where = f" for {as_label(panel.ids[series])}{others}" if len(panel) > 1 else ""
                raise InputError(
                    f"The column {name!r} is about {_typical_size(values)[series]:.4g}{where}, but it ran "
                    f"from {trained.low:g} to {trained.high:g} in training, so it seems to be in another "
                    "unit. Convert it, or train again on data in that unit."
                )


def _refuse_stray_cell(name: str, trained: TrainedRange, panel: Panel, ahead: np.ndarray) -> None:
    """In a plan each cell decides its own step's forecast, so one slip among good ones is too many."""
    stray = np.abs(ahead) > SLIP * trained.most
    if stray.any() and not trained.grows and not _far_outside(trained, ahead).any():
        series, step = np.argwhere(stray)[0]
        time = panel.schema.grid.show(panel.times(series, panel.lengths[series] + step))
        raise InputError(
            f"The column {name!r} is {ahead[series, step]:.4g} for {as_label(panel.ids[series])} at {time}, "
            f"but it ran from {trained.low:g} to {trained.high:g} in training. Correct it, or its unit."
        )


def untrained_values(ranges: Mapping[str, TrainedRange], panel: Panel) -> list[str]:
    """A warning for each covariate whose plan is far outside its trained range, but by less than a slip."""
    notes = []
    for name in (covariate.name for covariate in panel.schema.having("future")):
        trained, column = ranges.get(name), panel.covariates[name]
        if trained is None or trained.grows or _within(trained, column):
            continue
        ahead = column[np.arange(len(column)) >= np.repeat(panel.offsets[:-1] + panel.lengths, panel.sizes)]
        margin = BOLD * (trained.high - trained.low)
        far = (ahead > trained.high + margin) | (ahead < (trained.low - margin if trained.low < 0 else 0))
        far |= (ahead > 0) & (ahead < max(trained.low - margin, (trained.least or 0) / 2))
        if far.any():
            notes.append(
                f"{name} is outside its trained range, {trained.least or trained.low:g} to "
                f"{trained.high:g}, in {far.sum():,} row(s) ahead, such as {ahead[far][0]:.4g}. Check its "
                "unit: the model has never met such values, so their effect is a guess."
            )
    return notes


def refuse_other_unit(targets: tuple[str, ...], before: np.ndarray, after: np.ndarray) -> None:
    """Stop if most series' new readings are `SLIP` times beyond all of their earlier ones.

    Both are `[series, steps, targets]`.
    """
    for number, name in enumerate(targets):
        earlier, size = _sizes(before[..., number]), _typical_size(after[..., number])
        smallest, largest = (end.reduce(earlier, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
        slipped = (size > SLIP * largest) | (size < smallest / SLIP)
        readings = np.isfinite(_sizes(after[slipped, :, number])).sum()
        if slipped.sum() > np.isfinite(size + largest).sum() / 2 and readings >= MIN_SLIPPED:
            series = slipped.argmax()
            raise InputError(
                f"The new readings of {name!r} seem to be in another unit: they are about "
                f"{size[series]:.4g} where the run's history has {_typical_size(earlier)[series]:.4g}. "
                "Convert them, or if they are right, train again."
            )


def _within(trained: TrainedRange, column: np.ndarray) -> bool:
    """The usual case, which costs little to tell."""
    lowest, highest = np.fmin.reduce(column), np.fmax.reduce(column)
    if lowest < trained.low or highest > trained.high:
        return False
    return not trained.least or lowest >= trained.least or not ((column > 0) & (column < trained.least)).any()


def _far_outside(trained: TrainedRange, values: np.ndarray) -> np.ndarray:
    size = _typical_size(values)
    too_large = (size > SLIP * trained.most) & (not trained.grows)
    too_small = (size < (trained.least or 0) / SLIP) & ~_lone_value(values)
    return too_large | too_small


def _in_other_degrees(trained: TrainedRange, values: np.ndarray) -> np.ndarray:
    """Whether the air's temperatures are impossible in the trained scale, but usual in another."""
    lowest, highest = (end.reduce(values, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
    coldest, hottest = AIR
    for ours, theirs in (CELSIUS, KELVIN), (KELVIN, CELSIUS), (CELSIUS, FAHRENHEIT):
        low, high = _in_celsius(np.array([trained.low, trained.high]), ours)
        if trained.grows or not coldest <= low < high - 10 <= hottest:
            continue
        impossible = (_in_celsius(lowest, ours) < coldest - 10) | (_in_celsius(highest, ours) > hottest + 10)
        usual = (_in_celsius(lowest, theirs) >= low - 10) & (_in_celsius(highest, theirs) <= high + 10)
        # Only weather, which has cold days, is sure never to be that hot.
        is_weather = low <= 10 and high <= hottest
        if (impossible & usual).any() and (is_weather or theirs != FAHRENHEIT):
            return impossible & usual
    return np.zeros(len(values), bool)


def _in_celsius(values: np.ndarray, scale: tuple[float, float]) -> np.ndarray:
    freezing, degree = scale
    return (values - freezing) / degree


def _jumps_outside(trained: TrainedRange, history: np.ndarray, ahead: np.ndarray) -> np.ndarray:
    size, before = _typical_size(ahead), _sizes(history)
    smallest, largest = (end.reduce(before, axis=1, initial=np.nan) for end in (np.fmin, np.fmax))
    up = (size > SLIP * largest) & (size > 2 * trained.most)
    down = (size < smallest / SLIP) & (size < (trained.least or 0) / 2)
    return up | (down & ~_lone_value(ahead))


def _lone_value(values: np.ndarray) -> np.ndarray:
    """Whether a row has one value among zeros. An odd price of an item that is not sold is no other unit."""
    return (np.isfinite(_sizes(values)).sum(axis=1) == 1) & (values == 0).any(axis=1)


def _sizes(values: np.ndarray) -> np.ndarray:
    """Zero is the same in every unit, so it counts as missing."""
    return np.where(values == 0, np.nan, np.abs(values))


def _typical_size(values: np.ndarray) -> np.ndarray:
    """The geometric mean of each row's sizes; NaN if it has none."""
    logs = np.log(_sizes(values))
    counts = np.isfinite(logs).sum(axis=1)
    return np.exp(np.nansum(logs, axis=1) / np.where(counts, counts, np.nan))


def _grows(panel: Panel, column: np.ndarray) -> bool:
    """Whether, in most series, each fifth of the history is above the last, and they at least double."""
    votes = []
    for series in np.flatnonzero(panel.lengths >= 5)[:SERIES_EXAMINED]:
        values = column[panel.offsets[series] :][: panel.lengths[series]]
        if len(values := values[np.isfinite(values)]) >= 5:
            fifths = np.array([part.mean() for part in np.array_split(np.abs(values), 5)])
            votes.append((np.diff(fifths) > 0).all() and fifths[-1] > 2 * fifths[0])
    return bool(sum(votes) > len(votes) / 2)


def _rounded(value: float, width: float, outwards: Callable[[float], int]) -> float:
    """To the leading digit of `width`, and to three digits of its own at most."""
    unit = 10.0 ** math.floor(math.log10(max(width, abs(value) / 100)))
    return float(f"{outwards(value / unit) * unit:.12g}")
