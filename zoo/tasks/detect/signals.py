"""The ways in which a reading can be unusual, each as a distance that is not yet calibrated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from zoo.runtime.scorer import FORECAST_LAGS
from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import ZERO, Array, lagged, rolling_all, rolling_sum
from zoo.tasks.detect.history import History

MAX_POINTS = 16  # a longer stretch is described by the means of so many parts
LEAST_SPREAD = 0.02  # of a usual step: a series without noise is taken to have this much


@dataclass(frozen=True)
class Signal:
    """A distance over the last `length` steps. It is 0 where it is not `known`."""

    cause: str
    length: int
    distance: Array
    known: Array
    departure: Array
    """Above 0 where the readings are higher than expected."""

    @property
    def name(self) -> str:
        return f"{self.cause}-{self.length}"

    def after(self, steps: int) -> "Signal":
        return Signal(
            self.cause,
            self.length,
            *(part[:, :, steps:] for part in (self.distance, self.known, self.departure)),
        )


def stretch_signals(history: History, method: Any, steps: int) -> Iterator[Signal]:
    """At each length, shortest first, for the points and `steps` before them.

    `season` is the mean distance from the seasonal baseline, `shape` the detector's distance, `calm` how
    small the linear forecast's errors are, and `relation` what the other metrics do not explain.
    """
    xp, weights, judged = history.xp, history.weights, history.last(history.judged, steps)
    baseline, has_baseline = history.baseline
    scale, longest = history.last(history.scale, steps), history.config.longest
    metrics = len(weights["scale"])
    forecast, unit, has_error = linear_forecast(history, steps + longest - 1)
    errors = xp.where(has_error, history.last(history.values, steps + longest - 1) - forecast, ZERO) / unit
    squares = errors * errors
    # Calm within the resolution means nothing. For a single series, the calibration allows for that.
    rounding = history.last(history.resolution, steps) / scale if history.config.pooled else ZERO

    def signal(cause: str, length: int, distance: Array, known: Array, departure: Array) -> Signal:
        return Signal(cause, length, xp.where(known, distance, ZERO), known, departure)

    for length in history.config.lengths:
        span = steps + length - 1
        departure = rolling_sum(history.last(history.values - baseline, span), length) / length
        whole = rolling_all(history.last(history.known, span), length) & judged
        if history.config.seasonal:
            known = whole & rolling_all(history.last(has_baseline, span), length)
            yield signal("season", length, abs(departure) / scale, known, departure)

        own, points = under(weights, f"detector-{length}."), min(length, MAX_POINTS)
        distances = []
        for view in stretches(history, length, steps):
            distance = method.distance(xp, own, xp.reshape(view, [metrics, points, -1]))
            distances.append(xp.reshape(distance, xp.shape(scale)) / points**0.5)
        yield signal("shape", length, least(xp, distances), whole, departure)

        if length >= MAX_POINTS:  # a few small errors in a row are chance
            size = xp.sqrt(rolling_sum(squares[:, :, longest - length :], length) / length)
            known = whole & rolling_all(has_error[:, :, longest - length :], length)
            yield signal("calm", length, -xp.log(size + rounding + LEAST_SPREAD), known, departure)

        if "relation" in weights:
            means = rolling_sum(history.last(history.values, span), length) / length
            distance = least(xp, [abs(miss) for miss in _unexplained(history, means, steps)])
            known = whole & (xp.min(xp.astype(whole, "float64"), 0)[None] > 0)
            yield signal("relation", length, distance, known, departure)


def stretches(history: History, length: int, steps: int) -> list[Array]:
    """In each view, the stretch that ends at each step, as `[metrics, points, batch, steps]`."""
    part = max(1, length // MAX_POINTS)
    means = rolling_sum(history.last(history.values, steps + length - 1), part) / part
    stacked = history.xp.stack(lagged(means, *range(length - part, -1, -part)), 1)
    return [
        (stacked - history.last(level, steps)[:, None]) / history.last(scale, steps)[:, None]
        for level, scale in history.views
    ]


def _unexplained(history: History, means: Array, steps: int) -> Iterator[Array]:
    """In each view, what is left of each metric after its regression on the others."""
    xp, relation = history.xp, history.weights["relation"]
    for level, _ in history.views:
        scaled = (means - history.last(level, steps)) / relation_unit(history, steps)
        yield xp.reshape(relation @ xp.reshape(scaled, [len(relation), -1]), xp.shape(scaled))


def relation_unit(history: History, steps: int) -> Array:
    """Scales that moved apart would change the relation, so those of learning are used if there are any."""
    return history.last(history.scale, steps) if history.config.pooled else history.weights["scale"]


def regressors(history: History, steps: int) -> tuple[list[Array], Array]:
    """What the linear forecast is a weighted sum of, less the level; and where they are all known."""
    span, level = steps + FORECAST_LAGS, history.last(history.level, steps)
    baseline, has_baseline = history.baseline
    lags = range(FORECAST_LAGS + 1)
    columns = lagged(history.last(history.values, span), *lags)[1:]
    if history.config.seasonal:
        columns += lagged(history.last(baseline, span), *lags)
    known = rolling_all(history.last(history.known & has_baseline, span), FORECAST_LAGS + 1)
    return [column - level for column in columns], known


def linear_forecast(history: History, steps: int) -> tuple[Array, Array, Array]:
    """The forecast of each step from those before it, the unit of its error, and where it is known."""
    columns, known = regressors(history, steps)
    change = sum(weight * column for weight, column in zip(history.weights["linear"], columns, strict=True))
    return history.last(history.level, steps) + change, history.last(history.scale, steps), known


def least(xp: Any, values: list[Array]) -> Array:
    return values[0] if len(values) == 1 else xp.minimum(*values)


def under(weights: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): values for name, values in weights.items() if name.startswith(prefix)}
