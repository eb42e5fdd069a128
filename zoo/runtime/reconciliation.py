"""Make the forecasts of a hierarchy add up. Tables run this on NumPy, and exports on TensorFlow.

The method is MinT (Wickramasuriya, Athanasopoulos and Hyndman 2019) with a diagonal covariance, solved by
conjugate gradients, so that time and memory grow in proportion to the number of series.
"""

import numpy as np

from zoo.data.hierarchy import bottom_count, level_numbers, summation_of
from zoo.data.panel import Panel
from zoo.data.summation import Array, Summation
from zoo.data.windows import Windows
from zoo.runtime.inputs import InputBuilder, batch_size, joined, run_windows, split
from zoo.runtime.signature import Arrays, Engine, Signature

# A total's variance, as a share of its parts' together. On earlier periods of three public hierarchies this
# did as well as any weighting tried, and 5% better than plain sums (`benchmarks.totals --back`).
TOTAL_VARIANCE = 0.3
ITERATIONS = 10  # the system is well conditioned, however many series there are
TINY = np.float64(1e-150)
ZERO, ONE = np.float64(0), np.float64(1)


def reconcile(
    summation: Summation,
    signature: Signature,
    parts: dict[str, Array],
    totals: dict[str, Array],
    stretch: Array,
) -> tuple[dict[str, Array], dict[str, Array]]:
    """The forecasts of the bottom series and of their totals, moved so that the points add up.

    Args:
        summation: Which series each total sums.
        signature: The run's, with its `totals`.
        parts: The graph's `forecast`, and any `quantiles`, for the bottom series.
        totals: The same for the totals' own histories. A total whose forecast is NaN has no say.
        stretch: For each total, the factor on its intervals.

    Returns:
        `parts` and `totals`, reconciled.
    """
    assert signature.totals
    base, own = parts["forecast"], totals["forecast"]
    gaps = summation.where(summation.isfinite(own), own - summation.sums(base), ZERO)
    point = base + _corrections(summation, _variances(summation, signature, parts), gaps)
    if signature.totals.nonnegative:
        point = summation.maximum(point, summation.minimum(base, ZERO))
    summed = summation.sums(point)
    if not signature.levels:
        return {"forecast": point}, {"forecast": summed}
    stretch = stretch[(slice(None), *[None] * len(own.shape))]
    return _moved(summation, signature, parts, point, ONE), _moved(
        summation, signature, totals, summed, stretch
    )


def _variances(summation: Summation, signature: Signature, parts: dict[str, Array]) -> Array:
    """Taken to grow with each bottom forecast's interval, so that a certain zero is never moved."""
    if len(signature.levels) < 2:
        return abs(parts["forecast"])
    return parts["quantiles"][..., -1] - parts["quantiles"][..., 0]


def _corrections(summation: Summation, variances: Array, gaps: Array) -> Array:
    """The weighted least-squares change of the bottom forecasts, given each total's gap to their sum."""
    pooled = summation.maximum(summation.sums(variances), TINY)
    residual = summation.where(pooled > TINY, gaps, ZERO)
    corrections, direction = 0 * variances, residual / pooled
    size = summation.add_up(residual * direction, 0)
    for _ in range(ITERATIONS):
        change = variances * summation.spread(direction)
        response = TOTAL_VARIANCE * pooled * direction + summation.sums(change)
        step = size / summation.maximum(summation.add_up(direction * response, 0), TINY)
        corrections, residual = corrections + step * change, residual - step * response
        previous, size = size, summation.add_up(residual * residual / pooled, 0)
        direction = residual / pooled + size / summation.maximum(previous, TINY) * direction
    return corrections


def _moved(
    summation: Summation, signature: Signature, base: dict[str, Array], point: Array, stretch: Array
) -> dict[str, Array]:
    """The quantiles go with the point. Near a floor of zero the low ones move less, and zero stays zero."""
    assert signature.totals
    levels, quantiles, before = np.array(signature.levels), base["quantiles"], base["forecast"][..., None]
    after, share = point[..., None], ONE
    floored = summation.minimum(quantiles[..., :1], after) >= (
        ZERO if signature.totals.nonnegative else np.inf
    )
    if signature.totals.nonnegative:
        share = summation.minimum(quantiles / summation.maximum(before, TINY), ONE)
        share = summation.maximum(share, 1.0 * ((levels >= 0.5) & (signature.point == "median")))
    moved = quantiles + (after - before) * summation.where(floored, share, ONE)
    middle = signature.levels.index(0.5) if 0.5 in signature.levels else None
    centre = after if middle is None else moved[..., middle : middle + 1]
    moved = centre + (moved - centre) * stretch
    return {"forecast": point, "quantiles": summation.where(floored, summation.maximum(moved, ZERO), moved)}


def run_hierarchy(
    signature: Signature, engine: Engine, panel: Panel, windows: Windows, horizon: int
) -> Arrays:
    """`run_windows` for a panel with totals, whose covariates weigh their parts by each window's context.

    The panel's own are weighed by all of its readings, and so by those after an earlier window's origin too.
    """
    assert signature.totals
    numeric = [each for each in signature.inputs if each.column and each.dtype != "string" and each.shape[1:]]
    bottom, grid = bottom_count(panel), panel.schema.grid
    of_totals = windows.series >= bottom
    if not numeric or not of_totals.any():
        return run_windows(signature, engine, panel, windows, horizon)
    summation, feed = summation_of(panel, signature.totals.levels), InputBuilder(signature, panel)
    origins = grid.advance(panel.starts[windows.series], windows.origins)
    rows = [np.flatnonzero(~of_totals)]
    outputs = [run_windows(signature, engine, panel, windows[rows[0]], horizon)]
    for origin in np.unique(origins[of_totals]):
        rows.append(np.flatnonzero(of_totals & (origins == origin)))
        totals = windows[rows[-1]]
        parts = feed(Windows(np.arange(bottom), (origin - panel.starts[:bottom]) // grid.stride), horizon)
        inputs = feed(totals, horizon)
        for name in (tensor.name for tensor in numeric):
            inputs[name] = summation.covariate(parts[name], False, parts["history"])[totals.series - bottom]
        outputs += map(engine, split(inputs, batch_size(signature)))
    order = np.argsort(np.concatenate(rows))
    return {name: values[order] for name, values in joined(outputs).items()}


def reconcile_windows(signature: Signature, panel: Panel, windows: Windows, outputs: Arrays) -> Arrays:
    """The outputs for windows of a panel with totals, reconciled among those that begin at the same time.

    A bottom series without a window at that time counts as zero.
    """
    assert signature.totals
    levels, bottom = signature.totals.levels, bottom_count(panel)
    summation = summation_of(panel, levels)
    stretch = np.array(signature.totals.stretch or [1.0] * len(levels))[level_numbers(panel, levels)[bottom:]]
    origins = panel.schema.grid.advance(panel.starts[windows.series], windows.origins)
    names = ["forecast", "quantiles"] if signature.levels else ["forecast"]
    results = {name: np.empty_like(outputs[name]) for name in names}
    for origin in np.unique(origins):
        rows = np.flatnonzero(origins == origin)
        series, parts, totals = windows.series[rows], {}, {}
        for name in names:
            values = np.zeros((len(panel), *outputs[name].shape[1:]))
            values[bottom:], values[series] = np.nan, outputs[name][rows]
            parts[name], totals[name] = values[:bottom], values[bottom:]
        parts, totals = reconcile(summation, signature, parts, totals, stretch)
        for name in names:
            results[name][rows] = np.concatenate([parts[name], totals[name]])[series]
    return outputs | results
