"""What a forecast table adds to the graph's outputs: other levels, new products' doubt, and totals' parts."""

from dataclasses import replace

import numpy as np

from zoo.data.hierarchy import bottom_count, summation_of
from zoo.data.panel import Panel
from zoo.runtime.components import PREFIX
from zoo.runtime.forecast_plan import ForecastPlan
from zoo.runtime.limits import limits
from zoo.runtime.service_levels import at_levels, smallest_sale
from zoo.runtime.signature import Arrays, Signature


def finished(signature: Signature, plan: ForecastPlan, outputs: Arrays, levels: tuple[float, ...]) -> Arrays:
    """The outputs for a plan's windows, with quantiles at `levels`."""
    if levels == signature.levels and not plan.new and not signature.totals:
        return outputs
    outputs = dict(outputs)
    history = plan.windows.gather(plan.panel, plan.panel.target, signature.context, 0)
    low, high = limits(signature, history, outputs.get("quantiles", outputs["forecast"][..., None]))
    if signature.totals:
        outputs |= _reconciled_parts(signature, plan, outputs)
    if levels and levels != signature.levels:
        outputs["quantiles"] = _at_levels(signature, plan, history, outputs, levels)
    if plan.new:
        outputs |= _with_new_products(signature, plan, outputs, levels)
        outputs["new"] = _summed(signature, plan, 1.0 * ~plan.is_new) == 0
    if levels:
        outputs["quantiles"] = np.clip(outputs["quantiles"], low, high)
    return outputs


def _reconciled_parts(signature: Signature, plan: ForecastPlan, outputs: Arrays) -> Arrays:
    """Reconciling mostly moves a series' level. A total's parts are the sums of its series' parts."""
    parts = {name: values for name, values in outputs.items() if name.startswith(PREFIX)}
    if parts:
        moved = outputs["forecast"] - sum(parts.values())
        level = moved.mean(axis=1, keepdims=True)
        parts[PREFIX + "trend"] = parts[PREFIX + "trend"] + level
        parts[PREFIX + "other"] = parts[PREFIX + "other"] + moved - level
    return {name: _summed(signature, plan, _only_wanted(plan, values)) for name, values in parts.items()}


def _at_levels(
    signature: Signature, plan: ForecastPlan, history: np.ndarray, outputs: Arrays, levels: tuple[float, ...]
) -> np.ndarray:
    point, own = outputs["forecast"], outputs.get("quantiles", np.empty(0))
    sale = smallest_sale(history, point)
    quantiles = at_levels(point, own, signature.levels, signature.error_shape, levels, sale)
    if signature.totals:
        rows, shape = plan.windows.series >= bottom_count(plan.panel), signature.totals.error_shape
        quantiles[rows] = at_levels(point[rows], own[rows], signature.levels, shape, levels, sale[rows])
    never_falls = signature.cumulative and (np.diff(own, axis=1) >= 0).all()
    return np.maximum.accumulate(quantiles, axis=1) if never_falls else quantiles


def _with_new_products(
    signature: Signature, plan: ForecastPlan, outputs: Arrays, levels: tuple[float, ...]
) -> Arrays:
    """Add the analogy's error to the model's, and take a product out of its totals until it is launched."""
    assert plan.new
    point = outputs["forecast"]
    launched = _summed(signature, plan, _only_wanted(plan, point))
    if not levels:
        return {"forecast": launched}
    added = np.zeros_like(outputs["quantiles"])
    added[plan.is_new] = plan.new.gaps(point[plan.is_new], levels)
    # New products tend to miss together, so their gaps add up in a total.
    added = _summed(signature, plan, _only_wanted(plan, added))
    gaps = outputs["quantiles"] - point[..., None]
    squares = gaps * np.abs(gaps) + added * np.abs(added)
    combined = np.sign(squares) * np.sqrt(np.abs(squares))
    # The analogy's errors hold a series' own noise too, so for the product itself the larger gap counts.
    combined[plan.is_new] = np.where(np.abs(added) > np.abs(gaps), added, gaps)[plan.is_new]
    return {"forecast": launched, "quantiles": launched[..., None] + np.sort(combined, axis=-1)}


def real_history(signature: Signature, plan: ForecastPlan) -> Panel:
    """The plan's panel without the history that new products borrowed, in them or in their totals."""
    panel, windows = plan.panel, plan.windows
    if not plan.new:
        return panel
    borrowed = np.nan_to_num(windows.gather(panel, panel.target, signature.context, 0))
    borrowed[~plan.is_new] = 0
    borrowed = _summed(signature, plan, borrowed)
    borrowed[_summed(signature, plan, 1.0 * ~plan.is_new) == 0] = np.nan
    steps, target = windows.steps(signature.context, 0), panel.target.copy()
    target[(panel.offsets[windows.series, None] + steps)[steps >= 0]] -= borrowed[steps >= 0]
    return replace(panel, target=target)


def _only_wanted(plan: ForecastPlan, values: np.ndarray) -> np.ndarray:
    return (values.T * plan.wanted.T).T


def _summed(signature: Signature, plan: ForecastPlan, values: np.ndarray) -> np.ndarray:
    """A row for each window, with each total's replaced by the sum of its series'."""
    if not signature.totals:
        return values
    bottom, series = bottom_count(plan.panel), plan.windows.series
    whole = np.zeros((len(plan.panel), *values.shape[1:]))
    whole[series] = values
    whole[bottom:] = summation_of(plan.panel, signature.totals.levels).sums(whole[:bottom])
    return whole[series]
