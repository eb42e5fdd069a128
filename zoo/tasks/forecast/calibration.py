"""Calibration: how far each quantile must be stretched to cover what was held out."""

import numpy as np

from zoo import metrics
from zoo.graph import Prediction
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training.sampler import effective_sample_size

MIN_VALUES = 10  # held-out values below which they have no say
VALUES_A_GROUP = 150
LIMITS = (0.02, 50)
# In half-widths of an 80% interval. A quarter of normal errors are within the second, and 5% of errors with
# a heavy tail beyond the first.
BREAK, USUAL_LOWER_QUARTILE, HEAVY_TAIL = 4, 0.25, 0.05
MAX_LEARNED_FACTOR = 4  # intervals that follow each window's own changes are off by more only after a break
HALF_TRUST = 4  # independent errors
# Of a factor's logarithm. Chosen on origins before the test windows of the benchmark suite.
PRIOR_FACTOR, PRIOR_DEVIATION = 1.1, 0.1
PERIOD_VARIANCE, SAMPLING_VARIANCE = 0.12, 0.5


def calibrate(held_out: ValidationSet, prediction: Prediction) -> np.ndarray:
    """The factors of `stretch`. Where they rest on little, they stay near what could be expected."""
    config, (_, median, quantiles) = held_out.config, prediction
    skewed = config.point == "mean" or config.cumulative
    # A series that had never changed has intervals of no real size, which would stretch all the others.
    actual = np.where(np.isfinite(held_out.scale), held_out.actual, np.nan)
    factors = stretch(actual, median, quantiles, config.levels, held_out.values, skewed)
    independent = (
        effective_sample_size(held_out.values, config.horizon) if held_out.values >= MIN_VALUES else 0
    )
    gaps = quantiles - median[..., None]
    if config.continues and np.allclose(gaps, gaps[:, :1], rtol=0.01, atol=0):
        # The model has learned nothing of its errors.
        trust = independent / (independent + HALF_TRUST)
        return factors**trust * _usual_growth(held_out)[:, None] ** (1 - trust)
    horizons = held_out.values if config.episodes else held_out.independent_horizons
    factors = _shrunk(factors, horizons) if independent else factors
    if config.point == "mean":  # a lower quantile at zero covers too much, but must not rise above it
        factors = np.maximum(factors, np.array(config.levels) < 0.5)
    return factors if skewed else np.minimum(factors, MAX_LEARNED_FACTOR)


def _shrunk(factors: np.ndarray, horizons: float) -> np.ndarray:
    """Shrink towards the model's own intervals, which were learned from every origin in the history.

    The held-out tail may be calmer or wilder than what follows. So a factor counts by its precision, and in
    full only when it is several standard errors from the prior (firm thresholding).
    """
    error = np.sqrt(PERIOD_VARIANCE / np.sqrt(horizons) + SAMPLING_VARIANCE / horizons)
    departure = np.log(factors / PRIOR_FACTOR)
    weight = PRIOR_DEVIATION**2 / (PRIOR_DEVIATION**2 + error**2)
    weight = np.interp(np.abs(departure) / error, (2, 5), (weight, 1))
    return PRIOR_FACTOR * np.exp(weight * departure)


def _usual_growth(held_out: ValidationSet) -> np.ndarray:
    """By step: as a seasonal random walk's errors grow, or more slowly if the series return to a level."""
    panel, season = held_out.panel, held_out.config.season
    cycles, length = 1 + np.arange(held_out.config.horizon) // season, np.median(panel.lengths)
    far, power = int(min(cycles[-1], length / season / 3)), 0.5
    if far > 1:
        some = np.flatnonzero(panel.lengths >= length)[:100]
        firsts, stops = panel.offsets[some], panel.offsets[some] + panel.lengths[some]
        near, distant = (metrics.seasonal_error(panel.target, firsts, stops, season * n) for n in (1, far))
        power = np.clip(np.nan_to_num(metrics.known_mean(np.log(distant / near))) / np.log(far), 0, 0.5)
    # A short series gives only a rough idea of its own noise.
    return cycles**power * (1 + 3 / length)


def stretch(
    actual: np.ndarray,
    median: np.ndarray,
    quantiles: np.ndarray,
    levels: tuple[float, ...],
    values: int,
    skewed: bool,
) -> np.ndarray:
    """Factors `[horizon, levels]` for each quantile's distance from the median.

    The arrays are `[windows, horizon, targets]`, and hold `values` distinct readings between them.
    Usually two levels that mirror each other share a factor: otherwise a rise or fall that happened to be in
    the held-out stretch would be taken for a lasting bias. In `skewed` data each level has its own, and a
    window counts by the width of its interval, so that dormant series which wake do not inflate busy ones.
    """
    factors = np.ones((actual.shape[1], len(levels)))
    if values < MIN_VALUES:
        return factors
    gaps = quantiles - median[..., None]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (actual - median)[..., None] / gaps
    for index, level in enumerate(levels):
        if level == 0.5:
            continue
        own, share, weights = scores[..., index], max(level, 1 - level), np.ones_like(actual)
        if skewed:
            widths = np.abs(gaps[..., index])
            weights = np.minimum(widths, np.quantile(widths, 0.9, axis=0)) + 1e-300
        elif len(mirror := np.flatnonzero(np.isclose(levels, 1 - level))):
            own, share = np.maximum(own, scores[..., mirror[0]]), 2 * share - 1
            # A step with next to no doubt, such as a night's solar power, must not narrow the others.
            widths = np.abs(gaps[..., index] - gaps[..., mirror[0]])
            weights = np.minimum(widths / (widths.mean(1, keepdims=True) + 1e-300), 1) ** 2 + 1e-9
        factors[:, index] = _by_step(own, weights * _without_breaks(own), share, values)
    return np.clip(factors, *LIMITS)


def _without_breaks(scores: np.ndarray) -> np.ndarray:
    """Weights under which errors of another order than the usual ones are no more than a heavy tail.

    A shift or a closure in the held-out part gives many such errors, and says nothing of ordinary days.
    """
    sizes = np.abs(scores[np.isfinite(scores)])
    if not len(sizes):
        return np.ones_like(scores)
    limit = BREAK * max(1, np.quantile(sizes, 0.25) / USUAL_LOWER_QUARTILE)
    share = np.mean(sizes > limit)
    weight = min(1, HEAVY_TAIL * (1 - share) / max(share, 1e-9))
    return np.where(np.abs(scores) > limit, weight, 1)


def _by_step(scores: np.ndarray, weights: np.ndarray, share: float, values: int) -> np.ndarray:
    """The `share` quantile of the scores at each step, pooling neighbouring steps when values are few."""
    horizon = scores.shape[1]
    steps, known = np.arange(1, horizon + 1), np.isfinite(scores)
    if not known.any():
        return np.ones(horizon)
    at, scores, weights = np.nonzero(known)[1], scores[known], weights[known]
    growth = steps ** _growth(np.log(steps[at]), scores)
    scores = scores / growth[at]
    count = np.clip(values // VALUES_A_GROUP, 1, horizon)
    share = min(1, share * (1 + count / values))  # for the finite sample
    group = at * count // (at.max() + 1)
    groups = [group == number for number in np.unique(group)]
    found = [np.quantile(scores[one], share, weights=weights[one], method="inverted_cdf") for one in groups]
    return growth * np.interp(steps - 1, [at[one].mean() for one in groups], found)


def _growth(log_steps: np.ndarray, scores: np.ndarray) -> float:
    """The power of the step by which errors outgrow the model's own intervals: at most a random walk's."""
    if log_steps.std() < 1e-9:
        return 0.0
    sizes = np.log(np.abs(scores) + 0.1 * np.quantile(np.abs(scores), 0.75) + 1e-12)
    return float(np.clip(np.cov(log_steps, sizes, bias=True)[0, 1] / log_steps.var(), 0, 0.5))
