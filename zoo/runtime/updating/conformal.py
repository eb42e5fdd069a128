"""Adaptive conformal calibration: widen an interval after misses, and narrow it after hits.

This is quantile tracking (Gibbs and Candès 2021; Angelopoulos, Candès and Tibshirani 2023) on the logarithm
of a factor for each quantile's distance from the median. Whatever the data does, the share of misses over a
stretch differs from its aim by at most the change in that logarithm, over the gain times the periods.
"""

import numpy as np

# The step for each period. It repairs intervals that are three times too narrow within about two weeks of
# daily periods, and costs about 1% of the pinball loss on one steady series.
GAIN = 0.2
LIMITS = (0.2, 30)


def conformal_scores(
    actual: np.ndarray, point: np.ndarray, quantiles: np.ndarray, levels: tuple[float, ...]
) -> np.ndarray:
    """For `[points, levels]`, the factor at which each quantile would just reach the actual value.

    NaN where no factor would change the outcome: the quantile lies on the median.
    """
    median = quantiles[:, levels.index(0.5)] if 0.5 in levels else point
    gaps = quantiles - median[:, None]
    outwards = gaps * np.sign(np.array(levels) - 0.5) > 0
    scores = (actual - median)[:, None] / np.where(outwards, gaps, np.nan)
    # A reading on a quantile that a bound holds, such as a zero, is covered however the factor moves.
    return np.where(outwards & (actual[:, None] == quantiles), 0, scores)


def adapted(
    factors: np.ndarray,
    scores: np.ndarray,
    periods: np.ndarray,
    weights: np.ndarray,
    levels: tuple[float, ...],
    skewed: bool,
) -> np.ndarray:
    """The factors after going through the periods in turn.

    Args:
        factors: One for each level, relative to the calibration of training.
        scores: `[points, levels]`, relative to the same.
        periods: The number of each point's period, in ascending order.
        weights: For each period, the share of its readings that these points cover.
        levels: The quantile levels.
        skewed: Each level moves alone. Otherwise two that mirror each other move together, as in training.
    """
    aims = np.minimum(levels, np.subtract(1, levels))
    together = np.eye(len(levels)) if skewed else np.isclose(aims[:, None], aims).astype(float)
    for own, weight in zip(np.split(scores, np.flatnonzero(np.diff(periods)) + 1), weights, strict=True):
        excess = np.where(np.isnan(own), 0, (own > factors) - aims).mean(axis=0)
        gain = GAIN * (2 if skewed else 1)  # one side has half the misses of two
        factors = np.clip(factors * np.exp(gain * weight * (together @ excess)), *LIMITS)
    return factors
