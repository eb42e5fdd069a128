"""Checks of readable data: series that have stopped, zeros left out, covariates that give the answer away."""

import numpy as np

from zoo.data.ingest.assembly import known_lengths
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.timeline.frequency import with_opening_times
from zoo.data.timeline.pattern import WEEK
from zoo.messages import InputError, listed

_SAMPLE = 300_000
_LOOKED_AT = 20  # series
# The share of readings that follow a gap. Fewer gaps than this shift a mean little, or are a sensor's.
_GAPS_IN_COUNTS, _GAPS_IN_AMOUNTS = 0.04, 0.15


def refuse_unsaid_zeros(panel: Panel, name: str) -> None:
    """Stop where steps without a row may well be zeros, which masking would forecast as ordinary sales."""
    if panel.schema.reading.gaps or panel.present.all():
        return
    if len(series := _sparse_without_zeros(panel)):
        cause = "and no row holds a zero"
    elif len(series := _closed_when_others_open(panel)):
        cause = "and some series skip the same times every week"
    else:
        return
    which = f", as in {listed(panel.ids[series], 3)}" if len(panel) > 1 else ""
    raise InputError(
        f"In {name}, {(~panel.present).sum():,} of {len(panel.present):,} steps have no row, {cause}{which}. "
        "Add --gaps zero if nothing was sold or counted then, or --gaps missing if the values are unknown."
    )


def _closed_when_others_open(panel: Panel) -> np.ndarray:
    """Of the series with most gaps, those whose own opening times are shorter than the panel's."""
    grid = panel.schema.grid
    if len(panel) < 2 or grid.unit == "integer" or (grid.pattern and grid.pattern.duration > WEEK):
        return np.zeros(0, int)
    filled = np.add.reduceat(panel.present, panel.offsets[:-1], dtype=np.int64) / panel.sizes
    closed = []
    for series in np.argsort(filled, kind="stable")[:_LOOKED_AT]:
        present = panel.present[panel.offsets[series] : panel.offsets[series + 1]]
        times = panel.times(series, np.arange(len(present))).view(np.int64)
        own = with_opening_times(grid.replace(pattern=None), times[present])
        if own.pattern and np.mean(own.times_at(own.locate(times)).view(np.int64) != times) > 0.05:
            closed.append(series)
    return np.array(closed, int)


def _sparse_without_zeros(panel: Panel) -> np.ndarray:
    """The series with many scattered gaps in which zero would be an ordinary value, if no value is zero."""
    values = panel.target[:, 0]
    least = np.fmin.reduceat(np.abs(values), panel.offsets[:-1])
    near_zero = (least == 1) | (np.fmax.reduceat(values, panel.offsets[:-1]) >= 1.999 * least)
    if (least == 0).any() or not near_zero.any():
        return np.zeros(0, int)
    rows = np.flatnonzero(~np.isnan(values))
    known, series = values[rows], np.arange(len(panel)).repeat(panel.sizes)[rows]
    counts = np.bincount(series, minlength=len(panel))

    def mean(each: np.ndarray) -> np.ndarray:
        return np.bincount(series, each, len(panel)) / np.maximum(counts, 1)

    follows = np.diff(series, prepend=-1) == 0
    usual_change = mean(np.abs(np.diff(known, prepend=0)) * follows)
    after_gap = mean(follows & ~panel.present[rows - 1])
    # Counts, or counts at one price, are multiples of the least value, which is then one notch above zero.
    notches = known / least[series]
    counted = (mean(np.abs(notches - np.round(notches)) > 1e-6) == 0) & ((usual_change > 0) | (least == 1))
    scattered = (after_gap >= np.where(counted, _GAPS_IN_COUNTS, _GAPS_IN_AMOUNTS)) & (
        after_gap * counts >= 5
    )
    return np.flatnonzero(scattered & (counted | (least <= usual_change)) & (mean(known < 0) <= 0.05))


def early_ends(panel: Panel) -> list[str]:
    grid, alive = panel.schema.grid, panel.lengths > 0
    if not alive.any():
        return []
    complete = not np.isnan(panel.target[(panel.offsets[:-1] + panel.lengths - 1)[alive]]).any()
    known = panel.lengths if complete else known_lengths(panel.target, panel.offsets)
    ends = grid.advance(panel.starts, known - 1)
    # Integer steps are seldom a clock that series share, so only blanks show that one has stopped.
    stopped = known < panel.lengths if grid.unit == "integer" else ends[alive].max() - ends >= grid.stride
    early = np.flatnonzero(alive & stopped)
    if not len(early):
        return []
    first, last = grid.show_at(ends[early].min()), grid.show_at(ends[alive].max())
    names = listed(map(as_label, panel.ids[early[np.argsort(ends[early], kind="stable")]]), 5)
    return [
        f"{len(early):,} series have no value as late as {last}; the earliest stops at {first}: {names}. "
        "Each is forecast from the end of its own rows."
    ]


def leaks(panel: Panel) -> list[str]:
    covariates = panel.schema.having("future")
    if not covariates:
        return []
    count = len(panel.target)
    rows = (
        np.arange(count)
        if count <= _SAMPLE
        else np.sort(np.random.default_rng(0).integers(count, size=_SAMPLE))
    )
    series = panel.offsets.searchsorted(rows, side="right") - 1
    history = panel.present[rows] & (rows - panel.offsets[series] < panel.lengths[series])
    rows, series = rows[history], series[history]
    notes = []
    for covariate in covariates:
        values = panel.covariates[covariate.name][rows]
        for index, target in enumerate(panel.schema.targets):
            if sign := _sign_of_leak(values, panel.target[rows, index], series, covariate.categorical):
                notes.append(
                    f"Warning: the future may be leaking. {covariate.name!r} {sign} {target!r}"
                    f"{' is' * sign.endswith('when')}. Unless it is truly known ahead, move it from --future "
                    "to --past, or the errors measured will be far too good."
                )
    return notes


def correlation(first: np.ndarray, second: np.ndarray, series: np.ndarray) -> float | None:
    """Within series, so that differences in their levels do not count."""
    both = ~np.isnan(first) & ~np.isnan(second)
    if both.sum() < 10:
        return None
    series = series[both]
    counts = np.maximum(np.bincount(series), 1)
    a, b = (values[both] - (np.bincount(series, values[both]) / counts)[series] for values in (first, second))
    spread = np.sqrt(a @ a) * np.sqrt(b @ b)
    return float(a @ b / spread) if spread > 0 else None


def _sign_of_leak(
    values: np.ndarray, target: np.ndarray, series: np.ndarray, categorical: bool
) -> str | None:
    if not categorical and abs(correlation(values, target, series) or 0) > 0.995:
        return "all but copies"
    blank = (values == 0) | np.isnan(values)
    for absent in (target == 0, np.isnan(target)):
        others = (target != 0) & ~np.isnan(target)
        if (
            min(absent.sum(), others.sum()) >= 5
            and blank[absent].mean() > 0.9
            and blank[others].mean() < 0.05
        ):
            return "is zero or empty just when"
    return None
