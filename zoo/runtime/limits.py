"""The floor and the ceiling of quantiles that are worked out beside the graph, from its own."""

import numpy as np

from zoo.runtime.signature import Bounds, Signature

MIN_VISITS = 3  # separate stays at the highest value, from which it is a ceiling


def limits(signature: Signature, history: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the run's bounds and the history's own ceiling, if its `quantiles` keep to them."""
    bounds = signature.bounds or (Bounds(),)
    lower = np.array([[-np.inf if each.lower is None else each.lower] for each in bounds])
    upper = np.array([[np.inf if each.upper is None else each.upper] for each in bounds])
    # A quantile that is exactly zero, or the highest reading, shows that the graph held it there.
    zero = np.where(np.array(signature.nonnegative)[:, None] | _reaches(quantiles, 0), 0, -np.inf)
    own = np.full(1, np.inf)
    if history.shape[1] and not bounds[0].upper_given:
        shape = (len(history), 1, *quantiles.shape[2:-1], 1)
        highest = np.fmax.reduce(history, axis=1).reshape(shape)
        capped = _sits_at_the_top(history).reshape(shape) | _reaches(quantiles, highest)
        own = np.where(capped, highest, np.inf)
    steps = np.ones(1)
    if signature.cumulative:
        steps = np.arange(1.0, quantiles.shape[1] + 1).reshape(-1, *[1] * (quantiles.ndim - 2))

    def kept_to(bound: np.ndarray, side: int) -> np.ndarray:
        beyond = side * quantiles > side * steps * bound
        return np.where(beyond.any(axis=(1, -1), keepdims=True), side * np.inf, steps * bound)

    floor = np.maximum(kept_to(lower, -1), kept_to(zero, -1))
    return floor, np.minimum(kept_to(upper, 1), kept_to(own, 1))


def _reaches(quantiles: np.ndarray, limit: np.ndarray | float) -> np.ndarray:
    """Whether some quantile of a window is on the limit, and the others are not all there too."""
    on_limit = quantiles == limit
    return on_limit.any(axis=(1, -1), keepdims=True) & ~on_limit.all(axis=(1, -1), keepdims=True)


def _sits_at_the_top(history: np.ndarray) -> np.ndarray:
    """Whether the history keeps returning to its highest value, far more often than to the next below it."""
    highest = np.fmax.reduce(history, axis=1, keepdims=True)
    at_top = history == highest
    next_highest = np.fmax.reduce(np.where(at_top, np.nan, history), axis=1, keepdims=True)
    visits = at_top[:, 0] + (at_top[:, 1:] & ~at_top[:, :-1]).sum(axis=1)
    stays, others = at_top.sum(axis=1), (history == next_highest).sum(axis=1)
    return (visits >= MIN_VISITS) & (stays >= 2 * others + 4)
