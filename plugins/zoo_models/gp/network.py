from typing import Any

import keras
import numpy as np
import tensorflow as tf

from zoo.graph import SelfFittingNetwork, Spec, Tensor, TrainingData, Window, masked
from zoo_models.kriging import WINDOWS, Kriging
from zoo_models.split_normal import OUTER, SplitNormalHead

# Chosen on origins before the test windows of the benchmark suite.
MEMORIES = (1, 4, 16)  # in seasons or horizons: over which the size of the recent changes is taken
BY_PHASE = 0.6  # the power by which an interval follows the changes at its point of the season
PRIOR_ERRORS = 10  # the weight of a normal distribution beside the errors that were seen


class GaussianProcess(SelfFittingNetwork):
    """Gaussian process regression on time (Rasmussen and Williams 2006), with a stationary kernel.

    The kernel is a sum of noise, drifts and quasi-periodic terms, shared by all series and fitted by the
    Whittle likelihood. Unlike a textbook process, gaps are filled before it runs, and its intervals are
    scaled by the window's recent changes and by the quantiles of its errors in training.
    """

    def __init__(self, settings: Any, spec: Spec) -> None:
        super().__init__(settings, spec)
        self.kriging = Kriging(spec)
        self.gaps = self.add_weight((2,), keras.initializers.Ones(), trainable=False)  # down and up
        self.readings = self.add_weight((), "zeros", trainable=False)  # that it was fitted to

    choose_head = SplitNormalHead.instead_of

    def call(self, window: Window, training: bool = False) -> Tensor:
        forecast, width = self._forecast(window)
        return tf.stack([forecast, forecast, width * self.gaps[0], width * self.gaps[1]], -1)[:, :, None]

    def fit(self, data: TrainingData) -> None:
        if data.readings < self.readings.numpy() / 2:
            return  # It is fitted anew, so fine-tuning on a short table would forget the rest.
        self.readings.assign(data.readings)
        window = data.windows(WINDOWS)
        self.kriging.fit(window.target[..., 0], window.observed[..., 0])
        forecast, width = self._forecast(window)
        assert window.teacher is not None and window.teacher_known is not None
        # The windows with the most history are the most like those that will be forecast.
        counts = np.sum(window.observed, 1)
        judged = (window.teacher_known[..., 0] > 0) & (counts >= np.median(counts))
        errors = np.asarray((window.teacher[..., 0] - forecast) / width)[judged]
        if len(errors):
            lower, median, upper = np.quantile(errors, (1 - OUTER, 0.5, OUTER))
            gaps = np.array([median - lower, upper - median])
            independent = data.effective_readings / self.spec.horizon
            trust = independent / (independent + PRIOR_ERRORS)
            even = max(np.quantile(np.abs(errors), 2 * OUTER - 1), 1e-3)
            self.gaps.assign(even * (1 + trust * (gaps / max(gaps.mean(), 1e-9) - 1)))

    def _forecast(self, window: Window) -> tuple[Tensor, Tensor]:
        values, known = window.target[..., 0], window.observed[..., 0]
        return self.kriging(values, known), self._typical_change(values, known) * self.kriging.deviation

    def _lag(self) -> int:
        """The cycle over which changes say most of the errors: the week in hourly data, but not the year."""
        context, season = self.spec.context, self.spec.season
        weeks = [cycle for cycle in self.kriging.cycles if cycle <= min(7 * season, context / 3)]
        return max(weeks, default=season if context > 1.5 * season else 1)

    def _typical_change(self, values: Tensor, known: Tensor) -> Tensor:
        """`[batch, horizon]`: lately, and at each step's point of the season."""
        context, season, horizon = self.spec.context, self.spec.season, self.spec.horizon
        lag = self._lag()
        pairs = known * masked.shift(known, lag)
        changes = (values - masked.shift(values, lag)) * pairs
        changes = tf.abs(changes - masked.mean(changes, pairs)) * pairs
        age = np.arange(context)[::-1, None] / max(season, horizon, 4)
        decay = (np.exp(-age / np.array(MEMORIES)) + 1e-6).astype("float32")
        # One made-up change keeps a very short history from looking certain.
        recent = tf.reduce_mean((changes @ decay + 0.05) / (pairs @ decay + 0.05), 1, keepdims=True)
        if not 1 < season <= context / 3:
            return recent
        folded = (masked.fold(part[..., None], season)[..., 0] for part in (changes, pairs))
        sums, counts = (tf.reduce_sum(part, 1) for part in folded)
        apart = abs((np.arange(season)[:, None] - np.arange(horizon) + season // 2) % season - season // 2)
        near = (apart <= season // 16).astype("float32")
        overall = masked.mean(changes, pairs) + 1e-6
        return recent * ((sums @ near / overall + 3) / (counts @ near + 3)) ** BY_PHASE
