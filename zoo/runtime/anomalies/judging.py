"""An anomaly score: how far the newest value lies from its forecast, or its level from the usual one.

This is written once, for NumPy and for TensorFlow, so that a forecaster's ONNX graph can score without
TensorFlow and the same steps can be exported. It keeps no state: all that it knows of an earlier anomaly, it
finds again in the history. Arrays are `[batch, steps, targets]`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from zoo import metrics
from zoo.runtime.anomalies.arrays import Array, Operations
from zoo.runtime.anomalies.memory import CYCLES, RECENT, Memory, in_units
from zoo.runtime.anomalies.tail import Tail
from zoo.runtime.signature import Signature, Tensor

SHORTEST_CYCLE = 8
BEFORE = 8  # how much older the level is that a short burst returns to
SPIKE, SHIFT, JOLT = 4.0, 4.5, 3.0  # in standard deviations
CAUTION = 1.3  # widens the plain guess, whose deviation comes from one window and is not calibrated
CALM = 2.0  # the score from which a step, though not flagged, keeps an event open
AWAY, FAR, STEEP = 2.75, 4.2, 20  # a drift is not calm from the first; from the second its score climbs
MIN_KNOWN = 8
NEAR_STEPS = 4  # of a horizon, whose errors are like those one step ahead


def scorer_signature(forecaster: Signature, season: int, memory: int) -> Signature:
    """The forecaster's inputs with a longer history and a horizon of one, and the `value` at that step."""
    history, *others = forecaster.inputs
    value = Tensor(name="value", dtype="float64", shape=("batch", *history.shape[2:]))
    outputs = (value.replace(name="score"), value.replace(name="anomaly", dtype="bool"))
    return forecaster.replace(
        task="detect",
        inputs=(history, value, *others),
        outputs=(*outputs, value.replace(name="forecast")),
        horizon=1,
        context=max(_watched(forecaster, memory), memory) + _lead(season),
        levels=(),
    )


def _cycle(season: int) -> int:
    return season * -(-SHORTEST_CYCLE // season)


def _lead(season: int) -> int:
    """The steps that a plain guess rests on."""
    return CYCLES * _cycle(season) + RECENT + BEFORE


def _watched(forecaster: Signature, memory: int) -> int:
    """The steps over which the plain guess's errors are measured: enough for a shift to become usual."""
    return max(forecaster.context, 200, memory // 8)


def deviation(quantiles: Array, levels: tuple[float, ...]) -> Array:
    """The standard deviation of a normal error whose outermost quantiles are as far apart."""
    return (quantiles[..., -1] - quantiles[..., 0]) / float(np.ptp([*map(NormalDist().inv_cdf, levels)]))


def held_out_tail(
    actual: np.ndarray, point: np.ndarray, quantiles: np.ndarray, levels: tuple[float, ...]
) -> Tail:
    """From a forecaster's validation, for as long as new data has too few scores of its own."""
    if len(levels) < 2 or not actual.size:
        return Tail()
    return Tail.fit(metrics.ratio(abs(actual - point), deviation(quantiles, levels))[:, :NEAR_STEPS].ravel())


@dataclass(frozen=True)
class Judge:
    """Gives a forecaster a history without its spikes, and does not trust it alone after a level shift.

    Both rest on a plain guess that neither can mislead for long: the same step of earlier seasons, moved to
    the current level, with medians throughout.
    """

    xp: Operations
    signature: Signature  # the forecaster's
    forecast: Callable[[dict[str, Array]], dict[str, Array]] | None  # None leaves it to the plain guess
    season: int
    memory: int

    def __call__(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """For a scorer's inputs at the length of its context. `surprise` is the `score` without any drift."""
        xp, steps = self.xp, _watched(self.signature, self.memory) + 1
        raw = xp.concat([inputs["history"], inputs["value"][:, None]], 1)
        raw = raw[..., None] if self._single else raw
        values, known = xp.filled(raw[:, -steps - _lead(self.season) :])
        guess, earlier = self._guesses(values, known, steps)
        values, known = values[:, -steps:], known[:, -steps:]
        miss = (values - guess) * known
        spread = xp.spread(miss[:, :-1], known[:, :-1])
        distance = xp.minimum(abs(miss), abs(values - earlier) * known)

        point, width = guess[:, -1:], spread
        if self.forecast:
            history = xp.where(distance > SPIKE * spread, guess, raw[:, -steps:])[:, :-1]
            point, width = self._next(self.forecast(self._for_forecaster(inputs, history)))
        width = xp.maximum(width, 0.1 * spread)
        shifts, drifting = self._shifts(miss[:, :-1], known[:, :-1]), np.float64(0)
        if self.memory:
            memory = Memory(xp, raw, self.memory, _cycle(self.season))
            width = xp.maximum(width, memory.noise)
            drift = memory.drift(xp.max(shifts[:, :-1], 1, keepdims=True))
            # Levels seldom stray as far as single points do, so a far one must clear even a high threshold.
            drifting = xp.maximum(CALM * xp.number(drift > AWAY), STEEP * (drift - FAR))

        surprise = in_units(abs(values[:, -1:] - point), width, point)
        cautious = xp.minimum(surprise, in_units(distance[:, -1:], CAUTION * spread, point))
        surprise = xp.where(self._disturbed(miss[:, :-1], known[:, :-1], shifts) > 0, cautious, surprise)
        judged = known[:, -1:] * xp.number(xp.total(known) > MIN_KNOWN)
        score = xp.maximum(surprise, drifting)
        outputs = {"score": score * judged, "surprise": surprise * judged, "forecast": point}
        return {name: part[:, 0, 0] if self._single else part[:, 0] for name, part in outputs.items()}

    @property
    def _single(self) -> bool:
        return len(self.signature.table.targets) == 1

    def _next(self, outputs: dict[str, Array]) -> list[Array]:
        """A forecast's first step, and its deviation."""
        parts = outputs["forecast"][:, :1], deviation(outputs["quantiles"][:, :1], self.signature.levels)
        return [part[..., None] if self._single else part for part in parts]

    def _guesses(self, values: Array, known: Array, steps: int) -> tuple[Array, Array]:
        """For the last `steps`, each from those before it: at the current level, and at an earlier one."""
        xp, span = self.xp, steps + RECENT + BEFORE
        now, seen = values[:, -span:], known[:, -span:]
        level = self._recent_median(now)
        current, earlier = [], []
        for lag in range(_cycle(self.season), (CYCLES + 1) * _cycle(self.season), _cycle(self.season)):
            then, seen_then = values[:, -span - lag : -lag], known[:, -span - lag : -lag]
            pairs = seen * seen_then
            change = self._recent_median((now - then) * pairs)
            usable = seen_then[:, -steps:] * self._recent_median(pairs)[:, -steps:] > 0
            current.append(xp.where(usable, then[:, -steps:] + change[:, -steps:], level[:, -steps:]))
            earlier.append(xp.where(usable, then[:, -steps:] + change[:, :steps], level[:, :steps]))
        return xp.median3(*current), xp.median3(*earlier)

    def _recent_median(self, values: Array) -> Array:
        """Of the five steps before each step from the sixth on."""
        return self.xp.median5(*(values[:, at : at - RECENT] for at in range(RECENT)))

    def _shifts(self, miss: Array, known: Array) -> Array:
        """The size of each abrupt change that lasted, and 0 elsewhere."""
        xp = self.xp
        lasting = abs(xp.median3(miss[:, :-2], miss[:, 1:-1], miss[:, 2:]))
        return lasting * xp.number(lasting > SHIFT * xp.spread(lasting, known[:, 2:]))

    def _disturbed(self, miss: Array, known: Array, shifts: Array) -> Array:
        """Above 0 where the history is unlike those that the forecaster was calibrated on."""
        xp, context = self.xp, self.signature.context
        jolts = miss[:, 1:] - miss[:, :-1]
        jolted = abs(jolts[:, -1:]) > JOLT * xp.spread(jolts, known[:, 1:])
        # A series that has only just begun. One with gaps throughout was trained with them.
        short = xp.total(known[:, : -(context // 2) - 1]) < 1
        return xp.total(shifts[:, -context:]) + xp.number(jolted) + xp.number(short)

    def _for_forecaster(self, inputs: dict[str, Array], history: Array) -> dict[str, Array]:
        """Cut to its context. Over the rest of its horizon, time goes on and covariates stay as they are."""
        xp, context, rest = self.xp, self.signature.context, self.signature.horizon - 1
        history, own = history[..., 0] if self._single else history, {}
        for tensor in self.signature.inputs:
            values = history if tensor.name == "history" else inputs[tensor.name]
            if "n" in tensor.shape:
                values = values[:, -context:]
            elif "n+horizon" in tensor.shape:
                values = values[:, -context - 1 :]
                if rest:
                    ahead = xp.tile(values[:, -1:], [1, rest])
                    if tensor.name == "time":
                        ahead += round(self.signature.table.grid.seconds or 0) * np.arange(1, rest + 1)
                    values = xp.concat([values, ahead], 1)
            own[tensor.name] = values
        return own
