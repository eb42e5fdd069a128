"""The simple forecast that a network starts from, and only has to correct."""

from itertools import product

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import masked, regression
from zoo.graph.window import Tensor
from zoo.runtime.config import Anchor

SMOOTHING = (0.8, 0.4, 0.15, 0.04)
NAIVE_PRIOR_LOGIT = 2  # in log odds


class AnchorLayer(keras.layers.Layer):
    """A blend of the last value, the last seasons, smoothed levels, a seasonal shape and a drift.

    The blend is fixed by `kind`, or fitted in closed form. Having so few parameters, it is what carries
    a series too short to teach a network anything.
    """

    def __init__(self, kind: Anchor, seasons: tuple[int, ...], context: int, horizon: int) -> None:
        super().__init__()
        self.kind, self.horizon = kind, horizon
        self.seasons = [season for season in seasons if season <= context] or [1]
        if kind == "fitted":
            # Last value, each season, each level, shape, drift: the length of the cycle that each repeats.
            self.periods = [1, *self.seasons, *[1] * len(SMOOTHING), self.seasons[0], 1]
            shape = (horizon, 1, len(self.periods))
            self.blend = self.add_weight(shape, "zeros", trainable=False, autocast=False)

    def forecast(self, target: Tensor, observed: Tensor) -> Tensor:
        if self.kind == "fitted":
            spreads = zip(self._spreads(), tf.unstack(self.blend[:, 0], axis=1), strict=True)
            mixing = tf.concat([spread * weight for spread, weight in spreads], 0)
            return masked.project(self._parts(target, observed), mixing)
        if self.kind == "none":
            return masked.repeat(tf.zeros_like(target[:, :1]), self.horizon)
        period = self.seasons[0] if self.kind == "seasonal" else 1
        return masked.repeat(masked.latest(target, observed, period), self.horizon)

    def _parts(self, target: Tensor, observed: Tensor) -> Tensor:
        """`[batch, steps, targets]`, whose steps are those of all the parts' cycles, in order."""
        season, context = self.seasons[0], target.shape[1]
        age = np.arange(context, dtype="float32")[::-1, None]
        pairs = observed * masked.shift(observed, season)
        slope = masked.mean(target - masked.shift(target, season), pairs) / season
        level = target + slope * age
        shape = self._shape(level, observed)
        level -= masked.repeat(shape, context + -context % season)[:, -context:]
        decay = ((1 - np.array(SMOOTHING)) ** age + 1e-12).astype("float32")  # [context, rates]
        smoothed = masked.project(level * observed, decay) / (masked.project(observed, decay) + 1e-20)
        latest = [masked.latest(target, observed, period) for period in (1, *self.seasons)]
        return tf.concat([*latest, smoothed, shape, slope], 1)

    def _spreads(self) -> list[np.ndarray]:
        """For each part, the matrix `[period, horizon]` that lays its cycle over the horizon."""
        steps = np.arange(self.horizon)
        cycles = [np.arange(period)[:, None] == steps % period for period in self.periods[:-1]]
        return [spread.astype("float32") for spread in (*cycles, 1 + steps[None])]

    def _shape(self, level: Tensor, observed: Tensor) -> Tensor:
        """The average season, with newer ones counting more."""
        cycles, seen = (masked.fold(values, self.seasons[0]) for values in (level, observed))
        weights = seen * (0.8 ** np.arange(seen.shape[1])[::-1, None, None]).astype("float32")
        within = cycles - masked.mean(cycles, seen, axis=2)
        return tf.reduce_sum(within * weights, 1) / (tf.reduce_sum(weights, 1) + 1e-6)

    def adapt(
        self, target: Tensor, observed: Tensor, actual: Tensor, unit: Tensor, evidence: float, mean: bool
    ) -> None:
        """Fit the blend. `evidence` is about how many independent errors the data holds."""
        if self.kind != "fitted":
            return
        rows = regression.known_rows(actual)
        cycles = tf.split(self._parts(target, observed) / unit, self.periods, axis=1)
        spread = map(masked.project, cycles, self._spreads())
        parts = np.stack([np.asarray(part, float)[rows] for part in spread], axis=-1)
        wanted, steps = np.asarray(actual / unit, float)[rows], rows[1]

        def error(forecast: np.ndarray) -> float:
            return np.sum(np.abs(wanted - forecast) ** (2 if mean else 1)) + 1e-9

        # Each textbook forecast counts by its likelihood, and the last value has a start on the others.
        blends = self._plain_blends()
        odds = -evidence / (2 if mean else 1) * np.log([error(parts @ blend) for blend in blends])
        odds[0] += NAIVE_PRIOR_LOGIT
        plain = np.average(blends, axis=0, weights=np.exp(odds - odds.max()))
        # Each weight is a constant plus a term that fades over the horizon.
        shapes = np.stack([np.ones(self.horizon), 1 / np.sqrt(np.arange(1, self.horizon + 1))], axis=1)
        design = (shapes[steps][:, :, None] * parts[:, None]).reshape(len(steps), 2 * len(plain))
        change = regression.regress(design, wanted - parts @ plain, robust=not mean)
        gain = 1 - error(parts @ plain + design @ change) / error(parts @ plain)
        trust = max(0, 1 - len(plain) / evidence / max(gain, 1e-9))
        self.blend.assign((plain + trust * shapes @ change.reshape(2, -1))[:, None].astype("float32"))

    def _plain_blends(self) -> list[np.ndarray]:
        """The textbook forecasts: naive, seasonal naive, and smoothing with and without season and drift."""
        last, *middle, shape, drift = np.eye(self.blend.shape[-1])
        seasonal, levels = middle[: len(self.seasons)], middle[len(self.seasons) :]
        choices = product(levels, (0, 1), (0, 0.5, 1))
        return [last, *seasonal, *(level + shape * shaped + drift * pace for level, shaped, pace in choices)]
