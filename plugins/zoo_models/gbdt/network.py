import math

import numpy as np
import tensorflow as tf
from keras import layers

from zoo.graph import (
    SelfFittingNetwork,
    Spec,
    Tensor,
    TrainingData,
    Window,
    masked,
    regression,
)
from zoo.graph.trees import Forest
from zoo_models.gbdt import Settings
from zoo_models.gbdt.features import FeatureBuilder, Rows
from zoo_models.kriging import WINDOWS, Kriging
from zoo_models.split_normal import OUTER, SplitNormalHead

# The constants of this model were chosen on origins before the test windows of the benchmark suite.
ENOUGH_FOR_THE_MEDIAN, ENOUGH_FOR_THE_REST = 4_000, 300  # independent errors, from which all trees are grown
STEPS_A_WINDOW = 8  # that are learned from: the steps of one window say much the same
LIMIT = 40  # units, at which terms and targets are cut off
MIN_GAP = 0.02  # units between the median and a quantile
UNKNOWN = -1e30
# Features are rounded to multiples of 1 / GRAIN, so that every runtime takes the same branches.
GRAIN = 997.13


class Linear(layers.Layer):
    """A weighted sum of the terms, whose weights change smoothly over the horizon."""

    def __init__(self, horizon: int) -> None:
        super().__init__(dtype="float64", autocast=False)
        steps = np.arange(horizon)
        self.shapes = np.stack([np.ones(horizon), 1 / (1 + steps), np.exp(-4 * steps / horizon)], 1)

    def build(self, shape: tuple[int, ...]) -> None:
        self.slopes = self.add_weight((len(self.shapes), shape[-1]), "zeros", trainable=False)

    def call(self, terms: Tensor) -> Tensor:
        return tf.reduce_sum(terms * self.slopes, -1)

    def fit(self, terms: np.ndarray, steps: np.ndarray, wanted: np.ndarray, ridge: float) -> np.ndarray:
        """By least absolute error (IRLS) with a ridge penalty. Returns the fitted values."""
        some = slice(None, None, 1 + len(wanted) // 30_000)
        design = (self.shapes[steps[some], :, None] * terms[some, None]).reshape(len(wanted[some]), -1)
        found = regression.regress(design, wanted[some], robust=True, ridge=ridge)
        slopes = self.shapes @ found.reshape(3, -1)
        self.slopes.assign(slopes)
        return np.sum(terms * slopes[steps], -1)


class BoostedTrees(SelfFittingNetwork):
    """Direct forecasting with gradient-boosted trees (Friedman 2001), grown by LightGBM.

    There is a row for each origin and step. A linear model weighs simple forecasts, such as the same hour of
    the last weeks and that of a Gaussian process. Four forests correct it to the median, two outer quantiles
    and the mean. Splits are drawn at random, as in extremely randomised trees (Geurts et al. 2006).
    """

    def __init__(self, settings: Settings, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.kriging = Kriging(spec)
        self.linear = Linear(spec.horizon)
        self.readings = self.add_weight((), "zeros", trainable=False)  # that the trees were grown on
        few = (math.ceil(settings.trees / 3), min(settings.leaves, 15), min(settings.depth, 5))
        self.median = Forest(settings.trees, settings.leaves, settings.depth)
        self.lower, self.upper = (Forest(*few) if spec.head.levels else None for _ in range(2))
        self.mean = Forest(*few) if spec.head.mean else None

    choose_head = SplitNormalHead.instead_of

    def call(self, window: Window, training: bool = False) -> Tensor:
        rows = FeatureBuilder(window, self.spec, np.arange(self.spec.horizon)).rows(self.kriging)
        terms, features = _inputs(rows)
        linear = self.linear(terms)
        table = tf.reshape(
            tf.concat([features, _rounded(linear[..., None])], -1), [-1, features.shape[-1] + 1]
        )
        median = self.median(table)
        lower, upper, mean = (
            forest(table) if forest else median for forest in (self.lower, self.upper, self.mean)
        )
        trees = tf.stack(
            [mean, median, tf.maximum(median - lower, MIN_GAP), tf.maximum(upper - median, MIN_GAP)], -1
        )
        trees = tf.cast(tf.reshape(trees, [-1, self.spec.horizon, 4]), "float64")
        start = (rows.base + rows.unit * linear)[..., None] * np.array([1.0, 1, 0, 0])
        return tf.cast(start + rows.unit[..., None] * trees, "float32")[:, :, None]

    def fit(self, data: TrainingData) -> None:
        from zoo_models.gbdt.boosting import Booster

        if data.readings < self.readings.numpy() / 2:
            return  # Trees are grown anew, so fine-tuning on a short table would forget the rest.
        self.readings.assign(data.readings)
        settings, horizon = self.settings, self.spec.horizon
        self.kriging.fit(*FeatureBuilder(data.windows(WINDOWS), self.spec, np.arange(1)).net_of_covariates())
        count = min(settings.rows // min(horizon, STEPS_A_WINDOW), data.readings)
        *columns, known = data.map(self._examples, max(count, 8))
        terms, features, steps, wanted = (column[known] for column in columns)
        if not len(wanted):
            return
        # The errors of one origin are much alike, and series that move together count for less.
        independent = np.sqrt(data.readings * data.effective_readings) / horizon**0.7
        linear = self.linear.fit(terms, steps, wanted, ridge=30 / independent + 0.002)
        min_leaf = int(min(len(wanted) / 4, 20 + 3 * len(wanted) / independent))
        booster = Booster(np.column_stack([features, _rounded(linear)]), min_leaf, data.seed)

        def trees(forest: Forest, enough: float) -> int:
            return max(1, int(forest.trees * min(1, np.sqrt(independent / enough))))

        misses, rate = wanted - linear, settings.rate
        booster.grow(self.median, misses, 0.5, rate, trees(self.median, ENOUGH_FOR_THE_MEDIAN))
        for forest, level in (self.lower, 1 - OUTER), (self.upper, OUTER), (self.mean, None):
            if forest:
                booster.grow(forest, misses, level, 1.2 * rate, trees(forest, ENOUGH_FOR_THE_REST))

    def _examples(self, window: Window) -> tuple[Tensor, ...]:
        """For a few evenly spaced steps, which begin elsewhere in each batch."""
        horizon = self.spec.horizon
        count = min(horizon, STEPS_A_WINDOW)
        assert window.progress is not None and window.teacher is not None and window.teacher_known is not None
        phase = window.progress * 9_973.618 % 1
        steps = tf.minimum(
            tf.cast((np.arange(count, dtype="float32") + phase) * horizon / count, "int64"), horizon - 1
        )
        rows = FeatureBuilder(window, self.spec, steps).rows(self.kriging)
        truth, known = (
            tf.gather(part[..., 0], steps, axis=1) for part in (window.teacher, window.teacher_known)
        )
        wanted = tf.clip_by_value((tf.cast(truth, "float64") - rows.base) / rows.unit, -LIMIT, LIMIT)
        return *_inputs(rows), tf.broadcast_to(steps, tf.shape(wanted)), wanted, known > 0


def _inputs(rows: Rows) -> tuple[Tensor, Tensor]:
    """What the linear model sees, and what the trees see."""
    terms = tf.minimum(tf.maximum(masked.split_missing(rows.terms)[0], -LIMIT), LIMIT)
    return terms, _rounded(tf.concat([rows.terms, rows.others], -1))


def _rounded(features: Tensor) -> Tensor:
    rounded = tf.minimum(tf.maximum(tf.floor(features * GRAIN + 0.5), UNKNOWN), -UNKNOWN)
    return tf.cast(tf.where(tf.math.is_finite(features), rounded, np.float64(UNKNOWN)), "float32")
