"""One update: score what the run had forecast for the new rows, recalibrate, and move its history on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from zoo import metrics
from zoo.data import store
from zoo.data.hierarchy import with_totals
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import log
from zoo.runtime import baseline, folder
from zoo.runtime.manifest import Scores
from zoo.runtime.predictor import Predictor
from zoo.runtime.signature import Arrays
from zoo.runtime.updating import conformal
from zoo.runtime.updating.intake import Intake
from zoo.runtime.updating.record import COLUMNS, Record, period_of, period_steps
from zoo.runtime.updating.state import Issued, UpdateState
from zoo.runtime.updating.stretch import stretched

MAX_PENDING = 500_000  # forecast values that wait for their readings; beyond it, only every nth forecast does


@dataclass(frozen=True)
class Advance:
    files: dict[str, bytes]  # those that changed
    state: UpdateState
    counts: dict[str, int]
    overall: dict[str, Scores]  # on the new rows: the model's errors, then seasonal naive's


@dataclass(frozen=True)
class _Points:
    """Each forecast value that a new reading has now answered, in order of time. Arrays are `[points]`."""

    series: np.ndarray  # a number for each series and target
    positions: np.ndarray
    errors: dict[str, np.ndarray]  # [points, 1, 1], as `metrics.summarise` takes them
    naive_errors: dict[str, np.ndarray]
    scores: np.ndarray  # [points, levels]: conformal, relative to the calibration of training


def advance(predictor: Predictor, files: Mapping[str, bytes], intake: Intake, season: int) -> Advance:
    """The run's next state. Rows that it has already taken in change nothing."""
    signature = predictor.signature
    before = UpdateState.from_files(files) or UpdateState.after_training(
        intake.stored, signature.horizon, len(signature.levels)
    )
    trained_until = before.trained_until.max()
    # The context of the oldest forecast that may still be pending lies a horizon further back.
    kept, history = intake.kept(signature.context, signature.horizon, trained_until)
    counts = intake.counts(kept)
    window = store.panel_to_bytes(history)
    if store.same_rows(history, intake.stored):
        return Advance({}, before, dict.fromkeys(counts, 0), {})

    issued = _issued(predictor, intake, before)
    scale = _scale(intake, before, season)
    points = _answered(predictor, intake, issued, scale, season)
    changed, factors, record, overall = {}, before.factors, before.record, {}
    if len(points.series):
        factors, rows = _go_through(predictor, intake, points, before.factors, season)
        if (factors != before.factors).any():
            changed = stretched(files, factors / before.factors) or {}
            if not changed:
                log.warning(
                    "This run's graph is too old to recalibrate, so its intervals stay. Train it again."
                )
                factors = before.factors
        record = record.extended(rows)
        overall = {
            signature.model: metrics.overall(points.errors, points.series),
            baseline.NAME: metrics.overall(points.naive_errors, points.series),
        }
    pending = _still_pending(issued, kept, signature.horizon)
    until = intake.padded(before.trained_until, trained_until)
    state = UpdateState(until[kept], scale[kept], factors, pending, record)
    return Advance(
        changed | {folder.WINDOW: window, folder.UPDATES: state.to_bytes()}, state, counts, overall
    )


def _issued(predictor: Predictor, intake: Intake, state: UpdateState) -> Issued:
    """The pending forecasts, the one from the end of the stored history, and one for each horizon after it.

    Ages count from the end of the joined series. Covariates that are known ahead may have arrived only now,
    so a run that has them makes its pending forecasts again.
    """
    signature, joined, seen, pending = predictor.signature, intake.joined, intake.seen, state.pending
    windows = Windows.spaced(seen, np.where(seen > 0, joined.lengths, 0), signature.horizon)
    origins = seen[pending.series] - pending.ages
    pending = replace(pending, ages=joined.lengths[pending.series] - origins)
    if signature.table.having("future"):
        windows = Windows(np.append(pending.series, windows.series), np.append(origins, windows.origins))
        pending = pending.take(np.arange(0))
    if signature.reads_history and np.isnan(joined.target).any():
        windows = windows[
            np.isfinite(windows.gather(joined, joined.target, signature.context, 0)).any(axis=(1, 2))
        ]
    if not len(windows):
        return pending
    outputs = _predicted(predictor, joined, windows)
    shape = (len(windows), signature.horizon, joined.target.shape[1])
    made = Issued(
        windows.series,
        joined.lengths[windows.series] - windows.origins,
        outputs["forecast"].reshape(shape),
        outputs.get("quantiles", np.empty(0)).reshape(*shape, len(signature.levels)),
        np.tile(state.factors, (len(windows), 1)),
    )
    return Issued(*map(np.concatenate, zip(vars(pending).values(), vars(made).values(), strict=True)))


def _predicted(predictor: Predictor, panel: Panel, windows: Windows) -> Arrays:
    """As `zoo forecast` gives them: with totals, reconciled with the totals' forecasts from the same time."""
    if not (totals := predictor.signature.totals):
        return predictor.predict(panel, windows)
    whole, grid = with_totals(panel, totals.levels), panel.schema.grid
    times = np.unique(grid.advance(panel.starts[windows.series], windows.origins))
    origins = (times - whole.starts[len(panel) :, None]) // grid.stride
    series = np.arange(len(panel), len(whole)).repeat(len(times))
    outputs = predictor.predict(
        whole, Windows(np.append(windows.series, series), np.append(windows.origins, origins))
    )
    return {name: values[: len(windows)] for name, values in outputs.items()}


def _scale(intake: Intake, state: UpdateState, season: int) -> np.ndarray:
    """MASE's denominator stays as it first was, so that figures of different days can be compared."""
    joined, scale = intake.joined, intake.padded(state.scale, np.nan)
    lacking = np.flatnonzero(np.isnan(scale).any(axis=1) & (intake.seen > 2 * season))
    firsts = joined.offsets[lacking]
    found = metrics.seasonal_error(joined.target, firsts, firsts + intake.seen[lacking], season)
    scale[lacking] = np.where(np.isnan(scale[lacking]), found, scale[lacking])
    return scale


def _answered(
    predictor: Predictor, intake: Intake, issued: Issued, scale: np.ndarray, season: int
) -> _Points:
    signature, joined = predictor.signature, intake.joined
    windows, horizon = Windows(issued.series, joined.lengths[issued.series] - issued.ages), signature.horizon
    actual = windows.gather(joined, joined.target, 0, horizon)
    naive = baseline.seasonal_naive(joined, windows, horizon, season)
    if signature.cumulative:
        actual, naive = actual.cumsum(axis=1), naive.cumsum(axis=1)
    steps = windows.steps(0, horizon)
    fresh = (steps >= intake.seen[windows.series, None])[..., None] & np.isfinite(actual)
    window, step, target = np.nonzero(fresh)
    positions = joined.schema.grid.advance(intake.positions[windows.series[window]], steps[window, step])
    order = np.argsort(positions, kind="stable")
    at = window, _, target = window[order], step[order], target[order]
    series = windows.series[window]
    actual, point, quantiles = actual[at], issued.point[at], issued.quantiles[at]

    def errors(point: np.ndarray, quantiles: np.ndarray | None) -> dict[str, np.ndarray]:
        found = metrics.point_errors(actual, point, quantiles, signature.levels, scale[series, target])
        return {name: values[:, None, None] for name, values in found.items()}

    scores = conformal.conformal_scores(actual, point, quantiles, signature.levels) * issued.factors[window]
    return _Points(
        series * scale.shape[1] + target,
        positions[order],
        errors(point, quantiles),
        errors(naive[at], None),
        scores,
    )


def _go_through(
    predictor: Predictor, intake: Intake, points: _Points, factors: np.ndarray, season: int
) -> tuple[np.ndarray, Record]:
    """The factors after these points, and the record of their periods."""
    signature, joined = predictor.signature, intake.joined
    grid = joined.schema.grid
    steps = period_steps(grid, season)
    periods, firsts, period = np.unique(
        period_of(points.positions, grid, steps), return_index=True, return_inverse=True
    )
    # Several forecasts may be of one reading.
    moments = np.cumsum(np.diff(points.positions, prepend=points.positions[0]) != 0)
    distinct = np.unique(moments * (points.series.max() + 1) + points.series, return_index=True)[1]
    readings = np.bincount(period[distinct])
    ends = grid.advance(intake.positions, joined.lengths + signature.horizon)
    live = np.count_nonzero(ends > points.positions[0]) * joined.target.shape[1]

    own, naive = (
        metrics.summarise(errors, points.series, period) for errors in (points.errors, points.naive_errors)
    )
    found = own | {f"naive_{name}": values for name, values in naive.items()}
    if len(factors) > 1:
        found["interval_factor"] = np.full(len(periods), factors[[0, -1]].mean())
    figures = np.stack([found.get(name, np.full(len(periods), np.nan)).ravel() for name in COLUMNS], axis=1)
    skewed = signature.point == "mean" or signature.cumulative
    weights = np.minimum(readings / (live * steps), 1)
    factors = conformal.adapted(factors, points.scores, period, weights, signature.levels, skewed)
    return factors, Record(periods, points.positions[firsts], readings, figures)


def _still_pending(issued: Issued, kept: np.ndarray, horizon: int) -> Issued:
    """Those with steps to come, numbered as the `kept` series are. If they are too many, they are thinned."""
    issued = issued.take(np.flatnonzero((issued.ages < horizon) & np.isin(issued.series, kept)))
    issued = replace(issued, series=kept.searchsorted(issued.series))
    if issued.point.size <= MAX_PENDING:
        return issued
    # The older ones are kept, so that the late steps of the horizon are scored too.
    oldest_first = np.argsort(-issued.ages, kind="stable")
    return issued.take(oldest_first[: max(len(kept), MAX_PENDING // issued.point[0].size)])
