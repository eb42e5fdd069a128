"""A scorer's forward pass: from raw readings to a score, a flag and a cause for each point."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from zoo.plugin.registry import registry, resolve
from zoo.runtime.config import ModelConfig
from zoo.runtime.scorer import FORECAST_LAGS, Alarm, DetectorConfig, ScoringConfig
from zoo.runtime.signature import Arrays, Engine, Signature
from zoo.tasks.detect.arrays import NUMPY, ZERO, Array, Operations, rolling_all
from zoo.tasks.detect.echoes import CLEAR, is_ongoing
from zoo.tasks.detect.history import History
from zoo.tasks.detect.network import network_forecast
from zoo.tasks.detect.signals import Signal, linear_forecast, stretch_signals

SHARES = {"forecast": 0.15, "season": 0.25, "shape": 1.0, "calm": 0.5, "relation": 1.0}
LENGTH_WEIGHTS = {1: 5, 4: 7, 16: 10, 32: 10, 64: 5}
DAMPING = 12
"""These three were chosen on series with injected anomalies, where nearby values did about as well."""
SILENCES = ("stuck", "missing")
CAUSES = (*SHARES, *SILENCES)
"""The graph names the kind of signal that scored highest by its place here."""
TYPICAL = np.float64(0.674)  # the median size of normal noise, which a signal that is not known counts as
LONE_ERROR_MARGIN = 2.0  # keeps the ordinary errors of the linear forecast from drowning the evidence
SILENCE = 2  # a stuck or missing reading scores so many times the threshold
LEADING = 0.8  # the share of the highest score from which a metric is said to drive an incident
OWN_WEIGHTS = "scoring/"  # begins the stored name of each weight that is not the forecaster's
NAN = np.float64("nan")


def detector_method(detector: DetectorConfig) -> Any:
    plugin = registry().detectors[detector.name]
    return resolve(plugin.method)(plugin.settings.parse(detector.settings, "setting"))


@dataclass(frozen=True)
class Scoring:
    """An `Engine` for a scorer. With TensorFlow's operations, it is what gets exported."""

    config: ModelConfig
    weights: Arrays
    forecaster: Engine | None = None
    """Runs the forecaster that `config` describes. Without one the forecast is linear."""
    xp: Operations = NUMPY

    @cached_property
    def signature(self) -> Signature:
        return self.config.signature()

    @property
    def alarm(self) -> Alarm:
        assert self.config.alarm
        return self.config.alarm

    @property
    def design(self) -> ScoringConfig:
        assert self.alarm.scoring
        return self.alarm.scoring

    def __call__(self, inputs: dict[str, Array]) -> dict[str, Array]:
        """Score the newest point, and each earlier one that has the signature's context before it."""
        xp, alarm, history = self.xp, self.alarm, self.history(inputs)
        steps, echo = alarm.min_duration - 1, alarm.echo(self.config.context)
        forecast, error = self.forecast_error(history, inputs, steps)
        stretches = [self.calibrated(signal) for signal in self.stretches(history, steps + echo)]
        silences = self._silences(history, steps + echo)
        error = self.calibrated(error)
        ongoing = is_ongoing(xp, [*silences, *stretches], echo)

        signals = [self._directed(signal) for signal in (*(each.after(echo) for each in stretches), error)]
        silences = [signal.after(echo) for signal in silences]
        score = self.combined(signals)
        known = history.last(history.judged, steps) if stretches else error.known
        # A metric that had no readings to learn from has no scale.
        _, factor = self.weights["calibration.evidence" if stretches else f"calibration.{error.name}"]
        known = known & (factor > 0)
        for signal in silences:
            score = xp.where(signal.known, xp.maximum(score, SILENCE * alarm.threshold), score)
            known, ongoing = known | signal.known, ongoing | signal.known
        anomaly = rolling_all(known & ongoing & (score > alarm.threshold), alarm.min_duration)
        score = xp.where(known, score, NAN)

        parts = forecast, score, xp.astype(ongoing, "float64"), _cause(xp, [*signals, *silences])
        details = xp.transpose(xp.stack([part[:, :, steps:] for part in parts], 3), [1, 2, 0, 3])
        several = len(self.config.table.targets) > 1
        return {"details": details} | {
            name: xp.transpose(part[:, :, -1], [1, 0]) if several else part[0, :, -1]
            for name, part in {"score": score, "anomaly": anomaly, "forecast": forecast}.items()
        }

    def combined(self, signals: list[Signal]) -> Array:
        """Each metric's score, from calibrated signals of which the forecast's error is the last."""
        xp, error = self.xp, signals[-1].distance
        if not self.design.detector:
            return error
        score = self.on_scale("evidence", evidence(xp, signals))
        # A large error needs no support, least of all from a network, which alone knows the covariates.
        score = xp.maximum(score, error if self.forecaster else error - LONE_ERROR_MARGIN)
        if len(self.config.table.targets) == 1:
            return score
        incident, highest = self.on_scale("incident", across_metrics(xp, score)), xp.max(score, 0)[None]
        return xp.where(score >= LEADING * highest, incident, xp.minimum(score, incident))

    def history(self, inputs: dict[str, Array]) -> History:
        xp = self.xp
        raw = xp.concat([inputs["history"], inputs["value"][:, None]], 1)
        raw = xp.transpose(raw, [2, 0, 1]) if len(self.config.table.targets) > 1 else raw[None]
        return History(xp, self.design, self.weights, raw, self.signature.context)

    def stretches(self, history: History, steps: int) -> list[Signal]:
        if not self.design.detector:
            return []
        return list(stretch_signals(history, detector_method(self.design.detector), steps))

    def forecast_error(self, history: History, inputs: dict[str, Array], steps: int) -> tuple[Array, Signal]:
        """The forecast, NaN where it has too little to go on, and its error."""
        xp = self.xp
        if self.forecaster:
            signature = self.config.replace(alarm=None).signature()
            forecast, unit, known = network_forecast(history, signature, self.forecaster, inputs, steps)
            shown = known
        else:
            forecast, unit, known = linear_forecast(history, steps)
            # Without a seasonal baseline it is still a forecast, though none to judge by.
            shown = rolling_all(history.last(history.known, steps + FORECAST_LAGS), FORECAST_LAGS + 1)
            shown = shown & history.last(history.judged, steps)
        known = known & history.last(history.read, steps)
        error = xp.where(known, history.last(history.values, steps) - forecast, ZERO)
        return xp.where(shown, forecast, NAN), Signal("forecast", 1, abs(error) / unit, known, error)

    def calibrated(self, signal: Signal) -> Signal:
        return replace(signal, distance=self.on_scale(signal.name, signal.distance))

    def on_scale(self, name: str, distance: Array) -> Array:
        """In the standard deviations of normal noise that would be as unusual."""
        offset, factor = self.weights[f"calibration.{name}"]
        return self.xp.maximum((distance - offset) * factor, 0)

    def _silences(self, history: History, steps: int) -> list[Signal]:
        """Readings that stay the same, or stay away, for longer than they did in learning."""
        signals = []
        for cause, runs in ("stuck", history.repeats()), ("missing", history.gaps()):
            known = history.last(runs, steps) >= self.weights[cause]
            distance = self.xp.astype(known, "float64") * (SILENCE * max(self.alarm.threshold, CLEAR))
            signals.append(Signal(cause, 1, distance, known, distance))
        return signals

    def _directed(self, signal: Signal) -> Signal:
        """Without the departures in the direction that the user does not care about."""
        if self.alarm.direction == "both":
            return signal
        wanted = signal.departure > 0 if self.alarm.direction == "up" else signal.departure < 0
        return replace(signal, distance=self.xp.where(wanted, signal.distance, ZERO))


def evidence(xp: Operations, signals: list[Signal]) -> Array:
    """The weighted mean over the kinds of signal, of each kind's weighted mean over its lengths.

    High signals are damped by a logarithm, so that several which agree count for more than one alone.
    """
    totals: Counter[str] = Counter()
    for signal in signals:
        totals[signal.cause] += LENGTH_WEIGHTS[signal.length]
    mean = ZERO
    for signal in signals:
        share = SHARES[signal.cause] / sum(SHARES[cause] for cause in totals)
        weight = share * LENGTH_WEIGHTS[signal.length] / totals[signal.cause]
        mean = (
            xp.log(1 + xp.where(signal.known, signal.distance, TYPICAL) / DAMPING) * (DAMPING * weight) + mean
        )
    return mean


def across_metrics(xp: Operations, scores: Array) -> Array:
    """The root of the sum of squares: one metric far out counts, and so do many that are a little out."""
    return xp.sqrt(xp.sum(scores * scores, 0))[None]


def _cause(xp: Operations, signals: list[Signal]) -> Array:
    """The place in `CAUSES` of the signal that is highest; a stuck or missing reading comes first."""
    highest, cause = 0 * signals[0].distance, 0 * signals[0].distance
    for signal in signals:
        wins = signal.known if signal.cause in SILENCES else signal.distance > highest
        cause = xp.where(wins, np.float64(CAUSES.index(signal.cause)), cause)
        highest = xp.maximum(highest, signal.distance)
    return cause
