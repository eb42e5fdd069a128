"""Notes on readable data: series that have stopped, and covariates that give the answer away."""

import numpy as np

from zoo.data.ingest.assembly import known_lengths
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.messages import listed

_SAMPLE = 300_000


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
