"""Telling glitches from events, and seeing that a series has moved to a new level.

These rules run on a history before a forecaster's members see it. Values are `[batch, steps, targets]`
float64, with 0 wherever `known` is 0. The thresholds were set on generated series, so that ordinary noise,
seasons and trends pass unchanged.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from zoo.graph import calendar, masked
from zoo.graph.window import Tensor
from zoo.runtime.config import ModelConfig

TRIM = 4  # mean absolute deviations, beyond which a value is left out of the robust moments
FAR_FROM_ITS_SEASON, FAR_FROM_ALL = 9, 20  # robust mean absolute deviations
IMPLAUSIBLE = 30  # times the usual size, which no promotion explains
MAX_GLITCH_SHARE = 0.15
MIN_READINGS = 12
MAX_GLITCH_AT_THE_END = 3  # steps
SHIFT = 5  # mean absolute changes over a season
MIN_SHIFT = 0.2  # of the level
UNUSUAL_COVARIATE = 2  # standard deviations


def cleaned_inputs(config: ModelConfig, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
    """A graph's inputs, cut to one context, with `clean` applied to the history."""
    history = tf.convert_to_tensor(inputs["history"])
    several, context, names = len(history.shape) == 3, history.shape[1], config.tensor_names()
    covariates = [inputs[names[covariate.name]][:, :context] for covariate in config.table.having("future")]
    factor = calendar.event_factor(inputs["time"][:, :context], config.events) if config.events else None
    history = clean(history if several else history[..., None], covariates, factor, config)
    return inputs | {"history": history if several else history[..., 0]}


def clean(
    history: Tensor, covariates: Sequence[Tensor], factor: Tensor | None, config: ModelConfig
) -> Tensor:
    """The history with NaN for each glitch, and with what came before a new level moved to that level.

    `covariates` are `[batch, steps]` over the history, and `factor` is that of its calendar events.
    """
    ordinary = history if factor is None else calendar.without_events(history, factor)
    values, known = masked.split_missing(ordinary)
    inputs = _standardised(covariates)
    known *= 1 - glitches(values, known, inputs, config)
    values *= known
    if config.point == "median":
        values = _at_new_level(values, known, inputs, config)
    values *= 1 - _has_stopped(values, known, inputs)
    cleaned = values / known  # NaN where unknown
    if factor is None:
        return cleaned
    return tf.where(factor[..., None] < calendar.CLOSED, history, cleaned * factor[..., None])


def glitches(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """1 for a reading that stands far out, and that no season and no covariate accounts for."""
    if config.point == "mean":
        return _implausible_sales(values, known)
    centre, spread = _robust_moments(values, known)
    excess = (values - centre) * known
    distance = _distance_from_its_season(
        excess, known, _flag(tf.abs(values) > 0), _lag(config, values.shape[1])
    )
    distance = tf.maximum(distance, masked.ratio(tf.abs(excess), FAR_FROM_ALL * spread))
    far = _flag(distance > 1)
    # A run that reaches the end may be a new level, unless it is both brief and huge.
    at_the_end = _flag(tf.cumsum(known * (1 - far), 1, reverse=True) < 1) * far
    brief = _flag(_total(at_the_end) <= MAX_GLITCH_AT_THE_END)
    far *= 1 - at_the_end * (1 - brief * _flag(distance > 3))
    far *= 1 - _recurs(excess, config.cycles or config.seasons)
    # A plausible peak stays if it has had no chance to recur, or if a covariate was unusual with it.
    excused = _flag(masked.shift(known, config.season) + masked.shift(known, -config.season) < 1)
    if covariates is not None:
        unusual = _flag(tf.reduce_max(tf.abs(covariates), -1, keepdims=True) > UNUSUAL_COVARIATE)
        excused = tf.maximum(excused, unusual)
    far *= 1 - excused * _flag(tf.abs(excess) < IMPLAUSIBLE * (tf.abs(centre) + spread))
    # In a series that is otherwise constant, such as rare sales, more than a few are its nature.
    count = _total(known)
    allowed = tf.where(spread > 0, MAX_GLITCH_SHARE * count, np.float64(MAX_GLITCH_AT_THE_END))
    return far * _flag((_total(far) <= allowed) & (count >= MIN_READINGS))


def _implausible_sales(values: Tensor, known: Tensor) -> Tensor:
    """Where the mean is wanted, rare large values are the signal, short of a hundred times the usual sale."""
    sold = known * _flag(tf.abs(values) > 0)
    logs = tf.math.log(tf.abs(values) + 1 - sold)
    return sold * _flag(logs - masked.mean(logs, sold) > np.log(100))


def _distance_from_its_season(excess: Tensor, known: Tensor, active: Tensor, lag: int) -> Tensor:
    """Over 1 where a reading is far from both of its nearest neighbours at the same point of the season."""
    # Two zeros, as at night, say nothing of the noise.
    pairs = known * masked.shift(known, lag) * tf.maximum(active, masked.shift(active, lag))
    drift, spread = _robust_moments((excess - masked.shift(excess, lag)) * pairs, pairs)
    side, steps = tf.sign(excess), np.arange(excess.shape[1])[:, None]

    def above(cycles: int) -> Tensor:
        difference = excess - masked.shift(excess, cycles * lag) - cycles * drift
        return side * difference * masked.shift(known, cycles * lag)

    other = tf.where(steps < len(steps) - lag, above(-1), above(2))
    nearest = tf.minimum(tf.minimum(above(1), other), 2 * tf.abs(excess))
    return masked.ratio(nearest, FAR_FROM_ITS_SEASON * spread)


def _recurs(excess: Tensor, cycles: Sequence[int]) -> Tensor:
    """1 where the reading a cycle before or after, give or take a step, stands out likewise."""
    side, third, found = tf.sign(excess), tf.abs(excess) / 3, tf.zeros_like(excess)
    for lag in (sign * cycle for cycle in cycles if 1 < cycle < excess.shape[1] for sign in (1, -1)):
        then = side * masked.shift(excess, lag)
        for slip in (-1, 1) if abs(lag) > 12 else ():
            then = tf.maximum(then, side * masked.shift(excess, lag + slip))
        one_long_run = side * masked.shift(excess, lag // 2) > third
        found = tf.maximum(found, _flag((then > third) & ~one_long_run))
    return found


def _at_new_level(values: Tensor, known: Tensor, covariates: Tensor | None, config: ModelConfig) -> Tensor:
    """Finds the largest step in the changes over a season, and if it is unlike all others, undoes it."""
    lag = _lag(config, values.shape[1])
    within_days = (
        config.table.grid.seconds or calendar.DAY
    ) < calendar.DAY  # where a disturbance may last hours
    min_run = max(MAX_GLITCH_AT_THE_END + 1, lag // (2 if within_days else 8))
    pairs, earlier = known * masked.shift(known, lag), masked.shift(values, lag)
    changes = (values - earlier) * pairs
    changes -= _robust_moments(changes, pairs)[0] * pairs
    strength = tf.abs(_sums_ahead(changes, lag)) / tf.sqrt(_sums_ahead(pairs, lag) + 1) * pairs
    since = _flag(tf.cumsum(_flag(strength >= tf.reduce_max(strength, 1, keepdims=True)), 1) > 0)
    inside = since * (1 - masked.shift(since, lag)) * pairs
    outside = pairs - inside
    step = masked.mean(changes, inside)
    other_steps = tf.reduce_max(tf.abs(_sums_ahead(changes * outside, min_run)), 1, keepdims=True) / min_run
    before, after = masked.mean(earlier, inside), masked.mean(values, inside)
    size = tf.abs(step)
    large = (size > SHIFT * masked.mean(tf.abs(changes), outside)) & (size > MIN_SHIFT * tf.abs(before))
    even = masked.mean(tf.abs(changes - step), inside) < size / 2
    # Neither one of several, nor the end of a rise or a fall that came before it.
    alone = (size > 2 * other_steps) & (size > 3 * tf.abs(before - masked.mean(values, known * (1 - since))))
    shifted = large & even & alone & (_total(inside) >= min_run) & (_total(outside) >= MIN_READINGS)
    # The season keeps its size or grows with the level, whichever the readings since the step show.
    slope = masked.ratio(
        masked.mean((earlier - before) * values, inside), masked.mean((earlier - before) ** 2, inside)
    )
    growth = tf.where(before * after > 0, masked.ratio(tf.abs(after), tf.abs(before)), np.float64(1))
    slope = tf.minimum(tf.maximum(slope, tf.minimum(growth, 1)), tf.maximum(growth, 1))
    moved = before + step + slope * (values - before)
    chosen = _flag(shifted) * (1 - _explained(since, covariates)) * (1 - since) * known
    return values + chosen * (moved - values)


def _has_stopped(values: Tensor, known: Tensor, covariates: Tensor | None) -> Tensor:
    """1 for a series that ends in a run of zeros some three times as long as any that it had before."""
    active = _flag(tf.abs(values) > 0)
    at_the_end = _flag(tf.cumsum(active, 1, reverse=True) < 1)
    length = _total(at_the_end * known)
    runs = known * (1 - active) * (1 - at_the_end) * _flag(tf.cumsum(active, 1) > 0)
    needed = np.float64(MAX_GLITCH_AT_THE_END + 2)
    for size in 2 ** np.arange(min(9, (values.shape[1] // 4).bit_length())):
        needed = tf.maximum(needed, 6 * size * tf.reduce_max(runs, 1, keepdims=True))
        runs *= masked.shift(runs, int(size))  # now marks the runs of twice that size
    stopped = (length >= needed) & (_total(known) - length >= MIN_READINGS)
    return _flag(stopped) * (1 - _explained(at_the_end, covariates))


def _explained(since: Tensor, covariates: Tensor | None) -> Tensor:
    """Whether a covariate moved when the target did, as when a shop is marked as closed."""
    if covariates is None:
        return np.float64(0)
    values, during = covariates[:, :, None], since[..., None]
    usual = masked.mean(values, 1 - during)
    deviation = tf.sqrt(masked.mean((values - usual) ** 2, 1 - during))
    moved = tf.abs(masked.mean(values, during) - usual) > UNUSUAL_COVARIATE * deviation + 1e-9
    return tf.reduce_max(_flag(moved), -1)


def _standardised(covariates: Sequence[Tensor]) -> Tensor | None:
    if not covariates:
        return None
    values, known = masked.split_missing(tf.stack([tf.cast(each, "float64") for each in covariates], -1))
    centre, deviation = masked.moments(values, known)
    return masked.ratio((values - centre) * known, deviation + 1e-9 * tf.abs(centre))


def _lag(config: ModelConfig, context: int) -> int:
    """Whole seasons that span at least a few steps; or a few steps, if the history holds too few seasons."""
    lag = config.season * -(-4 // config.season)
    return lag if 1 < config.season <= context / 3 else 5


def _robust_moments(values: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and the mean absolute deviation, twice trimmed of values that are far out."""
    kept = known
    for _ in range(3):
        centre = masked.mean(values, kept)
        distance = tf.abs(values - centre)
        spread = masked.mean(distance, kept)
        kept = known * _flag(distance <= TRIM * spread)
    return centre, spread


def _sums_ahead(values: Tensor, steps: int) -> Tensor:
    rest = tf.cumsum(values, 1, reverse=True)
    return rest - masked.shift(rest, -steps)


def _total(values: Tensor) -> Tensor:
    return tf.reduce_sum(values, 1, keepdims=True)


def _flag(condition: Tensor) -> Tensor:
    return tf.cast(condition, "float64")
