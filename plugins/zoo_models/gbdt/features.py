"""A row of features for each origin and step, computed in the graph. NaN stands for what is unknown."""

import math
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from zoo.graph import Spec, Tensor, Window, calendar, masked, regression
from zoo_models.kriging import Kriging

KRIGED = 0.7  # the Gaussian process's share of the base
LAGS = 8  # of each cycle
ANALOGS = 28
MAX_REGRESSED = 12  # covariates


class Rows(NamedTuple):
    """Float64, and `[batch, steps]` but for the features' own axis."""

    base: Tensor  # a simple forecast
    unit: Tensor  # [batch, 1]: a typical change
    terms: Tensor  # corrections to `base` that a linear model can weigh, in `unit`s
    others: Tensor  # what only trees can use


class History:
    """A window's target, with means over any stretch. Positions count back from the origin."""

    def __init__(self, values: Tensor, known: Tensor) -> None:
        self.length = values.shape[1]
        self.sums, self.counts = (masked.pad(tf.cumsum(part, 1), 1) for part in (values * known, known))
        self.values = masked.pad(values * known / known, 1, 0, np.nan)

    def at(self, positions: Any) -> Tensor:
        return tf.gather(self.values, _clip(positions + self.length + 1, self.length), axis=1)

    def mean(self, stops: Any, lengths: Any) -> Tensor:
        """Over the `lengths` steps before `stops`."""
        stop, start = (
            _clip(end + self.length, self.length) for end in (stops + 0 * lengths, stops - lengths)
        )
        sums, counts = (
            tf.gather(part, stop, axis=1) - tf.gather(part, start, axis=1)
            for part in (self.sums, self.counts)
        )
        return sums / counts


class FeatureBuilder:
    """Collects the features of a window's `steps`: a constant array, or a tensor while training."""

    def __init__(self, window: Window, spec: Spec, steps: Any) -> None:
        self.window, self.spec, self.steps = window, spec, steps
        self.values, self.known = (
            tf.cast(part[..., 0], "float64") for part in (window.target, window.observed)
        )
        self.zero = -tf.cast(tf.cast(window.loc / window.scale, "float32"), "float64")[:, 0]  # the real zero
        self.season = spec.season
        # The season, if the window holds enough of them to compare many readings at one point of it.
        self.lag = self.season if spec.context >= 5 * self.season else 1
        # Each is [batch, 1 or steps, any].
        self.forecasts: list[Tensor] = []  # of the target net of the covariates' effect
        self.differences: list[Tensor] = []  # in the target's units
        self.sizes: list[Tensor] = []  # the same, but of no use to a linear model
        self.plain: list[Tensor] = []

    def net_of_covariates(self) -> tuple[Tensor, Tensor]:
        """The history as `rows` gives it to the kriging, and whether each value is known."""
        return self.values - self._covariates(self._unit())[0], self.known

    def rows(self, kriging: Kriging) -> Rows:
        unit = self._unit()
        past_effect, effect = self._covariates(unit)
        history = History(self.values - past_effect, self.known)
        base, peak = self._levels(history), np.float64(0)
        some = None if isinstance(self.steps, np.ndarray) else self.steps
        net, known = (tf.cast(part, "float32") for part in (self.values - past_effect, self.known))
        kriged = tf.cast(kriging(net, known, some), "float64")
        for cycle in self.spec.cycles or (self.season,):
            if cycle == self.season and 1 < cycle <= self.spec.context:
                base = self._shape(history, base)
            elif self.season < cycle <= self.spec.context / 2:
                base += (peak := self._recurring_peak(history, cycle, unit))
            if 1 < cycle <= self.spec.context:
                self._cycle(history, cycle, base)
        self.forecasts += [base[..., None], kriged[..., None]]
        base += KRIGED * unit / (unit + tf.abs(peak)) * (kriged - base)  # which smooths such peaks away
        self._calendar()
        self._other_inputs()
        zeros = tf.zeros_like(base)[..., None]
        self.differences.append(effect[..., None] + zeros)
        self.sizes.append((base + effect - self.zero)[..., None])
        gaps = _joined(self.forecasts, zeros) - base[..., None]
        terms = tf.concat([gaps, _joined(self.differences, zeros)], -1) / unit[..., None]
        others = tf.concat([_joined(self.sizes, zeros) / unit[..., None], _joined(self.plain, zeros)], -1)
        return Rows(base + effect, unit, terms, others)

    def _by_step(self, table: np.ndarray) -> Any:
        return table[self.steps] if isinstance(self.steps, np.ndarray) else tf.gather(table, self.steps)

    def _lags(self, cycle: int, count: int) -> Any:
        """`[steps, count]`: the newest positions at the same point of the cycle as each step."""
        return self._by_step(np.arange(self.spec.horizon)[:, None] % cycle - cycle * np.arange(1, count + 1))

    def _unit(self) -> Tensor:
        """The mean absolute change over a step and over a season, with the recent ones counting more."""
        spans = np.array([max(self.lag, 3), max(4 * self.lag, 2 * self.spec.horizon, 12), self.spec.context])
        sizes = []
        for lag in sorted({1, min(self.season, self.spec.context - 1) or 1}):
            changes = tf.abs(self.values - masked.shift(self.values, lag))
            sizes.append(History(changes, self.known * masked.shift(self.known, lag)).mean(0, spans))
        self.sizes.append(tf.concat(sizes, 1)[:, None])
        typical = _or(sizes[-1], sizes[0])
        overall = _or(typical[:, 2:], 1)
        return 0.7 * _or(typical[:, 1:2], overall) + 0.3 * overall + 0.01

    def _levels(self, history: History) -> Tensor:
        """Adds the means of the newest steps, and returns the level of the newest season."""
        season, context = self.season, self.spec.context
        spans = {1, 2, 3, 6, 12, season, 2 * season, 4 * season, 8 * season, 26 * season, context}
        lengths = sorted({min(length, context) for length in spans})
        means = history.mean(0, np.array(lengths))
        self.forecasts.append(means[:, None])
        latest = _or(means[:, lengths.index(min(season, context))][:, None], _or(means[:, -1:], 0))
        # The slope over a few spans, carried on to each step.
        reach = np.unique(np.minimum([season, 2 * season, 5 * season], max(context // 2, 1)))
        slopes = (history.mean(0, reach) - history.mean(-reach, reach)) / reach
        ahead = tf.zeros_like(latest) + self._by_step(np.arange(1.0, self.spec.horizon + 1))
        self.differences.append(slopes[:, None] * ahead[..., None])
        sold = History(tf.cast(self.values > self.zero + 1e-4, "float64"), self.known)
        self.plain += [
            sold.mean(0, np.array([max(season, 3), 4 * max(season, 3), context]))[:, None],
            ahead[..., None],
        ]
        return latest + 0 * ahead

    def _shape(self, history: History, level: Tensor) -> Tensor:
        """The newest level with the usual season added to it; as a feature, also multiplied by it."""
        count = min(LAGS, self.spec.context // self.season)
        lags = history.at(self._lags(self.season, count))
        levels = history.mean(-self.season * np.arange(count), self.season)[:, None]
        grown = self._grown(lags, level[..., None], levels)
        self.forecasts += [_trimmed_mean(grown), _trimmed_mean(grown[..., :3])]
        return level + _or(_trimmed_mean(lags - levels)[..., 0], 0)

    def _recurring_peak(self, history: History, cycle: int, unit: Tensor) -> Tensor:
        """By how much a step stood out from the seasons on both sides in both of the last two cycles.

        Only what exceeds an ordinary change counts: such a peak is too rare and too large for the trees.
        """
        positions = self._lags(cycle, 2)
        sides = [history.at(positions) - history.at(positions + lag) for lag in (-self.season, self.season)]
        excess = _or(tf.concat(sides, -1), 0)
        return tf.nn.relu(tf.reduce_min(excess, -1) - unit) - tf.nn.relu(-tf.reduce_max(excess, -1) - unit)

    def _cycle(self, history: History, cycle: int, base: Tensor) -> None:
        """Adds the readings at the same point of earlier cycles, and how the present compares with those."""
        count = min(LAGS, self.spec.context // cycle)
        positions = self._lags(cycle, count)
        lags = history.at(positions)
        profile = _trimmed_mean(lags)
        self.forecasts += [lags[..., :2], _trimmed_mean(lags[..., :4]), profile]
        filled = _or(lags, profile)
        self.sizes += [tf.reduce_max(_or(filled, 0), -1, keepdims=True) - base[..., None]]
        self.sizes += [base[..., None] - tf.reduce_min(_or(filled, 0), -1, keepdims=True)]
        spans = np.unique([1, min(3, cycle), math.ceil(self.season / 4), self.season])
        now = history.mean(0, spans)[:, None]
        then = history.mean(-cycle * np.arange(1, count + 1), spans[:, None])
        usual = _trimmed_mean(then)[:, None, :, 0]
        self.differences += [now - usual, now - then[:, None, :, 0]]
        self.forecasts.append(self._grown(profile, now, usual))
        if cycle > self.season:
            # How the level moved from this origin to this step in the earlier cycles, as it did last summer.
            levels = history.mean(positions + self.season // 2 + 1, self.season)
            before = then[:, None, -1]
            self.differences.append(_trimmed_mean(levels - before))
            self.forecasts.append(_trimmed_mean(self._grown(base[..., None], levels, before)))

    def _grown(self, values: Tensor, now: Tensor, then: Tensor) -> Tensor:
        """`values` times the ratio of two levels; NaN where that is no ratio of two positive amounts."""
        zero = self.zero[..., None]
        ratio = tf.minimum((now - zero) / (then - zero), 4)
        return tf.where(
            (now - zero > -1e-4) & (then - zero > 0.01), zero + (values - zero) * ratio, np.float64(np.nan)
        )

    def _covariates(self, unit: Tensor) -> tuple[Tensor, Tensor]:
        """Adds what is known ahead. Returns its locally regressed effect on the context and the steps."""
        if not self.window.columns["future"]:
            return np.float64(0), tf.zeros_like(unit)
        context, lag = self.spec.context, self.lag
        raw, scores = _standardised(self.window.columns["future"], context)
        places = self._by_step(np.arange(self.spec.horizon) + context)
        count = max(1, min(ANALOGS, context // lag))
        positions = self._lags(lag, count)
        ahead, earlier = (
            tf.gather(scores, places, axis=1),
            tf.gather(scores, _clip(positions + context, context), axis=1),
        )
        recent = tf.reduce_mean(scores[:, max(0, context - max(lag, 3)) : context], 1, keepdims=True)
        beside = (tf.gather(raw, _clip(places + slip, raw.shape[1] - 1), axis=1) for slip in (-1, 0, 1))
        self.plain += [*beside, ahead, ahead - tf.reduce_mean(earlier[:, :, :4], 2), ahead - recent]

        inputs = scores[..., :MAX_REGRESSED]
        pairs = (self.known * masked.shift(self.known, lag))[..., None]
        moved, changed = (
            (part - masked.shift(part, lag)) * pairs for part in (inputs[:, :context], self.values[..., None])
        )
        slopes = regression.regress_each(moved, changed, ridge=0.1)
        effect = (inputs @ slopes)[..., 0]

        # The analog forecast: a mean of the readings at this point of the season whose covariates were alike.
        apart = (earlier - ahead[:, :, None])[..., :MAX_REGRESSED] * slopes[:, None, None, :, 0]
        distance = tf.reduce_sum(apart**2, -1) / unit[..., None] ** 2
        readings, seen = masked.split_missing(History(self.values, self.known).at(positions))
        weights = seen * 0.9 ** np.arange(count) / (0.05 + distance) ** 2
        analog = tf.reduce_sum(readings * weights, -1) / tf.reduce_sum(weights, -1)
        on_steps = tf.gather(effect, places, axis=1)
        self.forecasts.append((analog - on_steps)[..., None])
        return effect[:, :context], on_steps

    def _calendar(self) -> None:
        if self.window.time is None:
            return
        places, cycles = self._by_step(np.arange(self.spec.horizon) + self.spec.context), self.spec.calendar
        date = calendar.date(tf.gather(self.window.time, places, axis=1))
        fields = [date.minute] * ("day" in cycles) + [date.weekday] * ("week" in cycles)
        fields += [date.day_of_month, date.days_left, date.day_of_year] * ("year" in cycles)
        self.plain += [tf.cast(tf.stack(fields, -1), "float64")] if fields else []
        if self.window.event_factor is not None:
            self.plain.append(tf.gather(self.window.event_factor, places, axis=1)[..., None])

    def _other_inputs(self) -> None:
        if past := self.window.columns["past"]:
            scores = _standardised(past, self.spec.context)[1]
            self.plain += [scores[:, -1:], tf.reduce_mean(scores[:, -max(self.lag, 3) :], 1, keepdims=True)]
        self.plain += [tf.cast(column, "float64")[:, None, None] for column in self.window.columns["static"]]


def _standardised(columns: list[Tensor], context: int) -> tuple[Tensor, Tensor]:
    """Covariates as `[batch, steps, columns]`: as they are, and standardised within the window."""
    raw = tf.stack([tf.cast(column, "float64") for column in columns], -1)
    values, known = masked.split_missing(raw)
    centre, deviation = masked.moments(values, known)
    return raw, masked.ratio((values - centre) * known, deviation + 1e-6 * tf.abs(centre))


def _trimmed_mean(values: Tensor) -> Tensor:
    """Over the last axis, which it keeps. Of three or more known values, the extremes are left out."""
    filled, known = masked.split_missing(values)
    total, count = (tf.reduce_sum(part, -1, keepdims=True) for part in (filled, known))
    if values.shape[-1] < 3:
        return total / count
    filled += (1 - known) * total / tf.maximum(count, 1)
    extremes = tf.reduce_max(filled, -1, keepdims=True) + tf.reduce_min(filled, -1, keepdims=True)
    return tf.where(count > 2, (total - extremes) / (count - 2), total / count)


def _joined(parts: list[Tensor], zeros: Tensor) -> Tensor:
    """Side by side, with those that are the same for all steps repeated."""
    groups = ([part for part in parts if (part.shape[1] == 1) == constant] for constant in (True, False))
    return tf.concat([tf.concat(group, -1) + zeros for group in groups if group], -1)


def _or(values: Tensor, otherwise: Tensor) -> Tensor:
    return tf.where(tf.math.is_finite(values), values, otherwise)


def _clip(positions: Any, highest: int) -> Any:
    if tf.is_tensor(positions):
        return tf.minimum(tf.maximum(positions, 0), highest)
    return np.clip(positions, 0, highest)
