"""What the cleaning rules measure in a history. Flags are float64 ones and zeros."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph import masked
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

# In mean absolute deviations. The first trim is tight, so that a quarter of the values may be wild.
TRIMS = (2, 4, 4)
MAX_GLITCH_AT_THE_END = 3  # steps
SPARSE = 0.2  # the share of zeros from which a series counts as intermittent
UNUSUAL_COVARIATE = 2  # standard deviations


def flag(condition: Tensor) -> Tensor:
    return tf.cast(condition, "float64")


def total(values: Tensor) -> Tensor:
    return tf.reduce_sum(values, 1, keepdims=True)


def after_the_last(flags: Tensor) -> Tensor:
    """1 for the steps that follow the last flagged one."""
    return flag(tf.cumsum(flags, 1, reverse=True) < 1)


def is_sparse(values: Tensor, known: Tensor) -> Tensor:
    return masked.mean(flag(tf.abs(values) > 0), known) < 1 - SPARSE


def robust_moments(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the mean absolute deviation, trimmed of values that are far out."""
    centre = masked.mean(values, known)
    distance = tf.abs(values - centre)
    spread = masked.mean(distance, known)
    for trim in TRIMS:
        kept = known * flag(distance <= trim * spread)
        centre = masked.mean(values, kept)
        distance = tf.abs(values - centre)
        spread = masked.mean(distance, kept)
    return centre, spread


def comparison_lag(config: ModelConfig, context: int) -> int:
    """Whole seasons that span at least a few steps; or a few steps, if the history holds too few seasons."""
    lag = int(config.season * np.ceil(4 / config.season))
    return lag if 1 < config.season <= context / 3 else 5


def standardised(covariates: Sequence[Tensor]) -> Tensor | None:
    if not covariates:
        return None
    values, known = masked.split_missing(tf.stack([tf.cast(each, "float64") for each in covariates], -1))
    centre, deviation = masked.moments(values, known)
    return masked.ratio((values - centre) * known, deviation + 1e-9 * tf.abs(centre))
