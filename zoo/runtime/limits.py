"""The graph's floor and ceiling (`zoo.graph.bounds`), for quantiles that are worked out beside it."""

import numpy as np

from zoo.runtime.signature import Bounds, Signature

MIN_VISITS = 3  # separate stays at the highest value, from which it is a ceiling


def limits(signature: Signature, history: np.ndarray, quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each window: the run's bounds and the history's own ceiling, if its `quantiles` keep to them."""
    bounds = signature.bounds or (Bounds(),)
    lower = np.array([[-np.inf if each.lower is None else each.lower] for each in bounds])
    upper = np.array([[np.inf if each.upper is None else each.upper] for each in bounds])
    zero = np.where(signature.nonnegative, 0, -np.inf)[:, None]
    own = np.full(1, np.inf)
    if history.shape[1] and not bounds[0].upper_given:
        own = _own_ceiling(history).reshape(len(history), 1, *quantiles.shape[2:-1], 1)
    steps = np.ones(1)
    if signature.cumulative:
        steps = np.arange(1.0, quantiles.shape[1] + 1).reshape(-1, *[1] * (quantiles.ndim - 2))

    def kept_to(bound: np.ndarray, side: int) -> np.ndarray:
        beyond = side * quantiles > side * steps * bound
        return np.where(beyond.any(axis=(1, -1), keepdims=True), side * np.inf, steps * bound)

    floor = np.maximum(kept_to(lower, -1), kept_to(zero, -1))
    return floor, np.minimum(kept_to(upper, 1), kept_to(own, 1))


def _own_ceiling(history: np.ndarray) -> np.ndarray:
    """The highest value, if the history keeps returning to it, far more often than to the next below it."""
    highest = np.fmax.reduce(history, axis=1, keepdims=True)
    at_top = history == highest
    next_highest = np.fmax.reduce(np.where(at_top, np.nan, history), axis=1, keepdims=True)
    visits = at_top[:, 0] + (at_top[:, 1:] & ~at_top[:, :-1]).sum(axis=1)
    stays, others = at_top.sum(axis=1), (history == next_highest).sum(axis=1)
    return np.where((visits >= MIN_VISITS) & (stays >= 2 * others + 4), highest[:, 0], np.inf)
