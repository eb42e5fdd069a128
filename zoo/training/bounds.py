"""Which bounds the training data gives evidence for. `zoo.graph.bounds` applies them."""

import numpy as np

from zoo.data.panel import Panel
from zoo.messages import InputError
from zoo.runtime.signature import Bounds
from zoo.training.options import TrainOptions
from zoo.training.statistics import some_series

MAX_NEGATIVE_SERIES = (
    0.5  # the share of series with a negative value, from which zero is no floor for the rest
)


def bounds_for(panel: Panel, options: TrainOptions) -> tuple[tuple[bool, ...], tuple[Bounds, ...]]:
    """For each target, whether it stops at zero, and its bounds."""
    lower, upper = (None if given == "none" else given for given in (options.min, options.max))
    if lower is not None and upper is not None and lower >= upper:
        raise InputError(f"--min is {lower:g}, which is not below --max, {upper:g}.")
    nonnegative, bounds = [], []
    for target in range(panel.target.shape[1]):
        series = [values[np.isfinite(values)] for values in some_series(panel, target)]
        series = [values for values in series if len(values)]
        negative = np.mean([values.min() < 0 for values in series] or [1])
        nonnegative.append(bool(negative < MAX_NEGATIVE_SERIES) if options.min is None else lower == 0)
        floor = _ceiling([-values for values in series])
        found = Bounds(lower=None if floor is None else 0 - floor, upper=_ceiling(series))
        if options.min is not None:
            found = found.replace(lower=lower, lower_given=True)
        if options.max is not None:
            found = found.replace(upper=upper, upper_given=True)
        bounds.append(found)
    return tuple(nonnegative), tuple(bounds)


def _ceiling(series: list[np.ndarray]) -> float | None:
    """The highest value, if most series that vary have sat at it far more often than at the next below."""
    varying = [values for values in series if np.ptp(values)]
    if not varying:
        return None
    highest = max(values.max() for values in varying)

    def sits_there(values: np.ndarray) -> bool:
        counts = np.unique(values, return_counts=True)[1]
        visits = np.count_nonzero(np.diff(values == highest, prepend=False) & (values == highest))
        return bool(visits >= 3 and (counts[-1] >= 2 * counts[-2] + 4 or highest == 0))

    return float(highest) if np.mean([sits_there(values) for values in varying]) > 0.5 else None
