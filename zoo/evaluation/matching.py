"""Match the rows of a forecast file to the readings, as windows: one for each series and cutoff."""

from dataclasses import replace

import numpy as np

from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel
from zoo.data.timeline.grid import MONTH
from zoo.data.timeline.zones import DAY, to_wall
from zoo.data.windows import Windows
from zoo.evaluation.folds import MAX_VALUES
from zoo.evaluation.forecast_file import CUTOFFS, ForecastFile
from zoo.messages import InputError, listed
from zoo.report.scorecard import Predicted, Scorecard, scorecard_of

CELLS_A_ROW = 20  # beyond which windows of very unequal length would be mostly padding


def matched(file: ForecastFile, panel: Panel, season: int, cumulative: bool) -> tuple[Scorecard, list[str]]:
    """The scorecard of the forecasts that have a reading, and notes: first on what was scored."""
    series, notes = _series(file, panel)
    targets = _targets(file, panel)
    rows = np.flatnonzero((series >= 0) & (targets >= 0))
    windows, cells = _windows(file, panel, rows, series[rows], targets[rows])
    shape = (len(windows), cells[1].max() + 1, panel.target.shape[1])
    if np.prod(shape) > max(MAX_VALUES, CELLS_A_ROW * len(rows)):
        raise InputError(
            f"A forecast in {file.rows.table.name} spans {shape[1]:,} steps, far more than the others. "
            "Check its times."
        )

    def laid_out(column: str) -> np.ndarray:
        values = np.full(shape, np.nan)
        values[cells] = file.rows.values[column][rows]
        return values

    points = {model: laid_out(column) for model, column in file.models.items()}
    asked = np.isfinite(list(points.values())).all(axis=0)  # so that all are judged on the same points
    elapsed = asked & np.isfinite(windows.gather(panel, panel.target, 0, shape[1]))
    if not elapsed.any():
        raise _nothing_to_score(file, panel)
    used = elapsed.any(axis=(1, 2)), slice(np.flatnonzero(elapsed.any(axis=(0, 2)))[-1] + 1)
    forecasts = {model: Predicted(point[used]) for model, point in points.items()}
    if file.quantiles:
        first = next(iter(forecasts))
        quantiles = np.stack([laid_out(column)[used] for column in file.quantiles.values()], axis=-1)
        forecasts[first] = Predicted(forecasts[first].point, quantiles)
    panel, windows = _reaching_back(panel, windows[used[0]])
    card = scorecard_of(panel, windows, elapsed[used], forecasts, tuple(file.quantiles), season, cumulative)
    if not np.isfinite(windows.gather(panel, panel.target, season, 0)).any(axis=(1, 2)).all():
        card = replace(card, forecasts=forecasts)
        notes.append(
            "Seasonal naive is left out, since some series have no readings from before the forecast."
        )
    waiting = f" The other {count:,} have no reading." if (count := (asked & ~elapsed).sum()) else ""
    return card, [f"Scored {elapsed.sum():,} forecasts of {len(card.series):,} series.{waiting}", *notes]


def _series(file: ForecastFile, panel: Panel) -> tuple[np.ndarray, list[str]]:
    """Each row's series in the panel, or -1."""
    rows = file.rows
    if len(rows.ids) == len(panel) == 1 and not (rows.has_ids and panel.schema.id):
        return np.zeros(len(rows), np.int64), []
    places = {as_label(name): place for place, name in enumerate(panel.ids)}
    found = np.array([places.get(as_label(name), -1) for name in rows.ids])
    if found.max() < 0:
        raise InputError(
            f"{rows.table.name} is about the series {listed(rows.ids)}, but the readings are about "
            f"{listed(panel.ids)}. Check --id."
        )
    unread, unforecast = rows.ids[found < 0], np.delete(panel.ids, found[found >= 0])
    notes = [
        f"{len(ids):,} series have no {what}: {listed(map(as_label, ids))}."
        for ids, what in ((unread, "readings"), (unforecast, "forecast"))
        if len(ids)
    ]
    return found[rows.series], notes


def _targets(file: ForecastFile, panel: Panel) -> np.ndarray:
    """Each row's target in the panel, or -1."""
    names, targets = file.labels("target"), panel.schema.targets
    if names is not None and np.isin(names, targets).any():
        return np.select([names == target for target in targets], range(len(targets)), -1)
    if len(targets) > 1:
        raise InputError(f"{file.rows.table.name} needs a column 'target' that holds {listed(targets)}.")
    return np.zeros(len(file.rows), np.int64)


def _windows(
    file: ForecastFile, panel: Panel, rows: np.ndarray, series: np.ndarray, targets: np.ndarray
) -> tuple[Windows, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The windows, in order of series and then of time, and each row's window, step and target."""
    steps, cutoffs = _steps(file, panel, rows, series), file.labels(*CUTOFFS)
    issue = np.zeros(len(rows), int) if cutoffs is None else np.unique(cutoffs[rows], return_inverse=True)[1]
    _, firsts, window = np.unique(series * (issue.max() + 1) + issue, return_index=True, return_inverse=True)
    origins = steps[firsts]  # rows are in order of time
    order = np.lexsort((origins, series[firsts]))
    ahead, window = steps - origins[window], np.argsort(order)[window]
    name, grid = file.rows.table.name, panel.schema.grid
    cells = (window * panel.target.shape[1] + targets) * (ahead.max() + 1) + ahead
    ordered = np.argsort(cells, kind="stable")
    gaps = np.diff(cells[ordered])[np.diff(cells[ordered] // (ahead.max() + 1)) == 0]
    if (twice := np.diff(cells[ordered]) == 0).any():
        raise InputError(
            f"{name} has several forecasts for one step ({grid}), as on "
            f"{file.rows.where(rows[ordered[1:][twice][0]])}. Check --id and the frequency. Forecasts that "
            "were made at different times need a column 'cutoff'."
        )
    if len(gaps) and gaps.min() > 1:
        raise InputError(
            f"The readings are {grid}, but the times in {name} are {gaps.min():,} or more such steps apart. "
            "Bring the readings to the forecast's frequency with --freq and --aggregate."
        )
    return Windows(series[firsts][order], origins[order]), (window, ahead, targets)


def _steps(file: ForecastFile, panel: Panel, rows: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Each row's step in its series. A month may be stamped on any of its days, and a day at any hour."""
    given, grid = file.rows, panel.schema.grid
    if (given.unit is None) != (grid.unit == "integer"):
        raise InputError(f"The readings are {grid}, but the times in {given.table.name} are of another kind.")
    times = given.times[rows] if grid.zone else to_wall(given.times[rows], given.zone)
    unit = MONTH if grid.unit == "month" else DAY if grid.unit != "integer" and grid.stride >= DAY else 1
    steps, between = np.divmod(grid.locate(times) // unit - panel.starts[series] // unit, grid.stride // unit)
    if grid.unit != "month" and between.any():
        raise InputError(
            f"The time on {given.where(rows[between.argmax()])} of {given.table.name} falls between two "
            f"readings ({grid}). Give both tables the same frequency and the same first day of the week."
        )
    return steps


def _reaching_back(panel: Panel, windows: Windows) -> tuple[Panel, Windows]:
    """The panel's targets, with gaps in front wherever a window begins before the first reading."""
    first = np.zeros(len(panel), np.int64)
    np.minimum.at(first, windows.series, windows.origins)
    if not first.any():
        return panel, windows
    rows, static = Windows.spaced(first, panel.lengths, 1), panel.schema.having("static")
    target = rows.gather(panel, panel.target, 0, 1)[:, 0]
    padded = replace(
        panel,
        schema=panel.schema.replace(covariates=static),
        starts=panel.schema.grid.advance(panel.starts, first),
        offsets=np.concatenate([[0], np.cumsum(panel.lengths - first)]),
        lengths=panel.lengths - first,
        target=target,
        present=np.isfinite(target).any(axis=1),
        covariates={covariate.name: panel.covariates[covariate.name] for covariate in static},
    )
    return padded, Windows(windows.series, windows.origins - first[windows.series])


def _nothing_to_score(file: ForecastFile, panel: Panel) -> InputError:
    grid, times, series = panel.schema.grid, file.rows.times, np.arange(len(panel))
    first, last = panel.times(series, 0 * series).min(), panel.times(series, panel.lengths - 1).max()
    return InputError(
        f"No forecast in {file.rows.table.name} has a reading: they run from {grid.show(times.min())} to "
        f"{grid.show(times.max())}, and the readings from {grid.show(first)} to {grid.show(last)}."
    )
