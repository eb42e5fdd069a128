"""Heads that read the output as a distribution, and train by its likelihood."""

import numpy as np
import tensorflow as tf

from zoo.graph.heads import Head, Prediction
from zoo.graph.window import Tensor, Window

EXACT_COUNTS = 32  # probabilities are summed one by one below this count, and integrated from it on
BINS = 48
RAMP = 1e-3  # of probability, over which a quantile moves to the next count, so that runtimes agree


class LikelihoodHead(Head):
    """A distribution for each step. The channels are its centre, its spread, and any that shape it."""

    def sample(self, output: Tensor, base: Tensor, window: Window, noise: Tensor) -> Tensor:
        """A draw for each step, made from two standard normal values on the last axis of `noise`."""
        raise NotImplementedError

    def mixed(self, outputs: Tensor, window: Window) -> Tensor:
        """The output that has the mean and variance of an equal mixture of `outputs`, along axis 0."""
        raise NotImplementedError


def positive(output: Tensor) -> Tensor:
    """1 for an output of 0, and never quite 0."""
    return tf.nn.softplus(output) / np.log(2) + 1e-4


def from_positive(size: Tensor) -> Tensor:
    """The output for which `positive` gives this size."""
    return _from_softplus(np.log(2) * (size - 1e-4))


def _from_softplus(value: Tensor) -> Tensor:
    value = tf.maximum(value, 1e-6)
    return value + tf.math.log(-tf.math.expm1(-value))


class StudentTHead(LikelihoodHead):
    """Student's t, with 2 to 100 degrees of freedom. Outliers move it less than they would a normal."""

    width = 3

    def __init__(self, levels: tuple[float, ...], mean: bool) -> None:
        super().__init__(levels, mean)
        # No runtime has this quantile function, but its log is close to a polynomial in 1 / freedom.
        nodes = np.linspace(0.01, 0.5, 12)
        logs = np.log([_t_distances(levels or (0.5,), 1 / node) + 1e-9 for node in nodes])
        self.polynomial = np.polyfit(nodes, logs, 5).astype("float32")

    def _inverse_freedom(self, output: Tensor) -> Tensor:
        return 0.01 + 0.49 * tf.sigmoid(output[..., 2] - 0.5)

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        centre = self.value(output, window.base, window)
        if not self.levels:
            return Prediction(centre, centre, centre[..., None][..., :0])
        distances = tf.exp(tf.math.polyval(list(self.polynomial), self._inverse_freedom(output)[..., None]))
        gaps = distances * np.sign(np.array(self.levels) - 0.5).astype("float32")
        return Prediction(
            centre, centre, centre[..., None] + gaps * (window.unit * positive(output[..., 1]))[..., None]
        )

    def loss(self, output: Tensor, window: Window, actual: Tensor) -> Tensor:
        freedom, spread = 1 / self._inverse_freedom(output), positive(output[..., 1])
        miss = (actual - self.value(output, window.base, window)) / (window.unit * spread)
        constant = tf.math.lgamma(freedom / 2) - tf.math.lgamma((freedom + 1) / 2)
        width = tf.math.log(spread * tf.sqrt(np.pi * freedom))
        return constant + width + (freedom + 1) / 2 * tf.math.log1p(tf.square(miss) / freedom)

    def sample(self, output: Tensor, base: Tensor, window: Window, noise: Tensor) -> Tensor:
        # Bailey's polar method (1994): a normal pair, with its radius stretched.
        exponent = (tf.reduce_sum(tf.square(noise), -1) + 1e-6) * self._inverse_freedom(output)
        draw = noise[..., 0] * tf.sqrt(tf.math.expm1(exponent) / exponent)
        return self.value(output, base, window) + window.unit * positive(output[..., 1]) * draw

    def mixed(self, outputs: Tensor, window: Window) -> Tensor:
        average = tf.reduce_mean(outputs, 0)
        # The variance is the squared spread over 1 - 2 / freedom.
        between = tf.math.reduce_variance(outputs[..., 0], 0) * (1 - 2 * self._inverse_freedom(average))
        spread = tf.sqrt(tf.reduce_mean(tf.square(positive(outputs[..., 1])), 0) + between)
        return tf.stack([average[..., 0], from_positive(spread), average[..., 2]], -1)


def _t_distances(levels: tuple[float, ...], freedom: float) -> np.ndarray:
    """Each quantile's distance from 0. For t = sqrt(freedom) * cot(angle), the density is a sine's power."""
    angles = np.linspace(0, np.pi / 2, 20_001)
    tail = np.cumsum(np.r_[0, np.sin(angles[:-1] + angles[1] / 2) ** (freedom - 1)])
    wanted = 1 - np.abs(2 * np.array(levels) - 1)
    return np.sqrt(freedom) / np.tan(np.interp(wanted * tail[-1], tail, angles))


class NegativeBinomialHead(LikelihoodHead):
    """For counts: a mean in real units, and a variance that is `1 + excess` times the mean."""

    width = 2

    def _sizes(self, window: Window) -> tuple[Tensor, Tensor]:
        """In real units: a typical error, at least a Poisson count's; and the excess that gives as much."""
        error = window.scale * _double(window.unit)
        step = tf.maximum(error, tf.sqrt(tf.maximum(window.loc, 0) + 0.05))
        return step, tf.square(step) / tf.maximum(window.loc, step)

    def _parameters(self, output: Tensor, base: Tensor, window: Window) -> tuple[Tensor, Tensor]:
        """The mean and the excess, in float64."""
        step, usual = self._sizes(window)
        linear = 4 * ((window.loc + window.scale * _double(base)) / step + _double(output[..., 0]))
        # A softplus, written out since onnxruntime has none for float64.
        bent = tf.maximum(linear, 0) + tf.math.log1p(tf.exp(-tf.maximum(linear, -linear)))
        return step / 4 * bent + 1e-9, usual * _double(positive(output[..., 1] - 1))

    def _centre(self, mean: Tensor, window: Window) -> Tensor:
        step, _ = self._sizes(window)
        linear = _from_softplus(4 * mean / step) / 4
        return tf.cast(linear - (window.loc + window.scale * _double(window.base)) / step, "float32")

    def value(self, output: Tensor, base: Tensor, window: Window) -> Tensor:
        return _scaled(self._parameters(output, base, window)[0], window)

    def output_for(self, forecast: Tensor, window: Window) -> Tensor:
        return self._centre(window.loc + window.scale * _double(forecast), window)[..., None] * self.centres()

    def outlook(self, output: Tensor, window: Window) -> Prediction:
        mean, excess = self._parameters(output, window.base, window)
        levels = sorted({*self.levels, 0.5})
        counts = _count_quantiles(mean[..., None], excess[..., None], levels)
        found = {level: _scaled(count, window) for level, count in zip(levels, counts, strict=True)}
        quantiles = tf.stack([found[level] for level in (*self.levels, 0.5)], -1)[..., :-1]
        return Prediction(_scaled(mean, window) if self.mean else found[0.5], found[0.5], quantiles)

    def loss(self, output: Tensor, window: Window, actual: Tensor) -> Tensor:
        mean, excess = self._parameters(output, window.base, window)
        count, shape = window.loc + window.scale * _double(actual), mean / excess
        count = tf.where(count > 1e-6 * tf.abs(window.loc), count, 0)  # a zero is blurred by scaling
        ways = tf.math.lgamma(count + shape) - tf.math.lgamma(shape) - tf.math.lgamma(count + 1)
        return tf.cast(
            (count + shape) * tf.math.log1p(excess) - count * tf.math.log(excess) - ways, "float32"
        )

    def sample(self, output: Tensor, base: Tensor, window: Window, noise: Tensor) -> Tensor:
        """Zero, or one plus a lognormal: it has the right mean, variance and chance of zero."""
        mean, excess = self._parameters(output, base, window)
        some = -tf.math.expm1(-mean / excess * tf.math.log1p(excess))
        more = tf.maximum(mean / some - 1, 1e-6)
        variance = tf.maximum(mean * (1 + excess + mean) / some - tf.square(mean / some), 0)
        spread = tf.math.log1p(variance / tf.square(more))
        count = 1 + more * tf.exp(tf.sqrt(spread) * _double(noise[..., 0]) - spread / 2)
        uniform = _double(1 + tf.math.erf(noise[..., 1] / np.sqrt(2))) / 2
        return _scaled(count * _passed(some, uniform), window)

    def mixed(self, outputs: Tensor, window: Window) -> Tensor:
        means, excesses = self._parameters(outputs, window.base, window)
        mean = tf.reduce_mean(means, 0)
        excess = tf.reduce_mean(means * excesses + tf.square(means - mean), 0) / mean
        spread = from_positive(tf.cast(excess / self._sizes(window)[1], "float32")) + 1
        return tf.stack([self._centre(mean, window), spread], -1)


def _count_quantiles(mean: Tensor, excess: Tensor, levels: list[float]) -> list[Tensor]:
    """Whole counts where they are small, and a smooth curve through them where they are large."""
    shape, log_odds = mean / excess, -tf.math.log1p(1 / excess)
    counts = np.arange(EXACT_COUNTS, dtype="float64")
    ratios = tf.math.log((counts + shape) / (counts + 1)) + log_odds  # of each probability to the one before
    logs = tf.cumsum(ratios, -1, exclusive=True) - shape * tf.math.log1p(excess)
    small = tf.cumsum(tf.exp(logs), -1)

    # The rest lies in bins of equal ratio, with probabilities by Stirling's formula up to a constant.
    deviation = tf.sqrt(mean * (1 + excess))
    first = tf.maximum(mean * tf.exp(-5 * deviation / mean - 8 / shape), EXACT_COUNTS - 0.5)
    width = tf.math.log((tf.maximum(mean, first) + 6 * deviation + 10 * (1 + excess)) / first) / BINS
    middles = first * tf.exp(width * (np.arange(BINS) + 0.5))
    logs = (middles + shape - 0.5) * tf.math.log1p(middles / shape) + middles * (
        tf.math.log(shape) + log_odds
    )
    logs -= (middles - 0.5) * tf.math.log(middles) + 1 / (12 * middles)
    masses = tf.exp(logs - tf.reduce_max(logs, -1, keepdims=True))
    masses *= tf.maximum(1 - small[..., -1:], 0) / tf.reduce_sum(masses, -1, keepdims=True)
    before = small[..., -1:] + tf.cumsum(masses, -1, exclusive=True)

    def quantile(level: float) -> Tensor:
        bins = tf.reduce_sum(_unit((level - before) / (masses + 1e-12)), -1)
        large = first[..., 0] * tf.exp(width[..., 0] * bins) - (EXACT_COUNTS - 0.5)
        passed = _passed(level, small, RAMP * min(level, 1 - level))
        return tf.reduce_sum(passed[..., :-1], -1) + passed[..., -1] * (large + 0.5)

    return [quantile(level) for level in levels]


def _passed(value: Tensor, threshold: Tensor, ramp: float = RAMP) -> Tensor:
    return _unit((value - threshold) / ramp)


def _unit(values: Tensor) -> Tensor:
    return tf.minimum(tf.maximum(values, 0), 1)


def _double(values: Tensor) -> Tensor:
    return tf.cast(values, "float64")


def _scaled(real: Tensor, window: Window) -> Tensor:
    return tf.cast((real - window.loc) / window.scale, "float32")


LIKELIHOODS: dict[str, type[Head]] = {"student-t": StudentTHead, "negative-binomial": NegativeBinomialHead}
