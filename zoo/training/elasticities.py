"""Which known-ahead covariates move the target one way only, as a price does, and by how much.

The changes of each series' logarithm are regressed on those of the covariates. A covariate qualifies if its
slope is clearly of one sign over all the series, and in both the lower and the upper half of its range.
"""

import re
from typing import NamedTuple

import numpy as np

from zoo.data.panel import Panel
from zoo.metrics import known_mean
from zoo.runtime.config import LOG_OFFSET, Elasticity
from zoo.training.calendar import DAY
from zoo.training.statistics import MAX_STEPS, spread_over

MAX_COVARIATES = 12
MIN_PRICES = 4  # distinct values, under which a covariate is a flag that models handle well
MAX_VARIATION = 0.5  # of a covariate within a series, as its logarithm's standard deviation
MIN_SOLD = 0.8  # the share of a series' readings that must be positive
SIGNIFICANT = 3  # standard errors
MIN_REACH, REACH = 0.5, 6  # outright, and in standard deviations: of a logarithm from its mean
MAX_ADDITIVE_ADVANTAGE = 0.01
RIDGE = 1e-3


class Changes(NamedTuple):
    """Of one series, over `lag` steps."""

    design: np.ndarray  # [pairs, covariates]
    target: np.ndarray  # [pairs]
    upper: np.ndarray  # as `design`: whether the pair lies in the upper half of the covariate's range


def find_elasticities(panel: Panel, season: int, features: tuple[str, ...]) -> tuple[Elasticity, ...]:
    """One for each numeric known-ahead covariate, or none at all if no covariate has a sure sign."""
    names = [each.name for each in panel.schema.having("future") if not each.categorical]
    # Within a day, what drives a target is seldom a price, and acts with a delay.
    daily_or_coarser = (panel.schema.grid.seconds or DAY) >= DAY
    if not (0 < len(names) <= MAX_COVARIATES and panel.target.shape[1] == 1 and daily_or_coarser):
        return ()
    rows = [panel.offsets[one] + np.arange(panel.lengths[one])[-MAX_STEPS:] for one in spread_over(panel)]
    rows = [own for own in rows if len(own) > 12 and np.mean(~(panel.target[own, 0] <= 0)) >= MIN_SOLD]
    if len(rows) < len(spread_over(panel)) / 2:
        return ()
    histories = ([panel.covariates[name][own] for own in rows] for name in names)
    like_a_price = np.array([_is_like_a_price(each) for each in histories])
    if not like_a_price.any():
        return ()
    lag = season if np.median(panel.lengths) >= 2.5 * season else 1
    inputs = [_centred(panel, names, like_a_price, own) for own in rows]
    targets = [np.maximum(panel.target[own, 0], 0) for own in rows]
    targets = [target + LOG_OFFSET * known_mean(target) + 1e-300 for target in targets]
    deviation = 1.48 * np.nanmedian(np.abs(np.concatenate(inputs)), 0)
    reach = np.where(like_a_price, np.fmax(MIN_REACH, REACH * deviation), 1e300)
    series = [
        _changes(np.clip(columns, -reach, reach), np.log(target), lag)
        for columns, target in zip(inputs, targets, strict=True)
    ]
    series = [changes for changes in series if len(changes.target) > len(names) + 2]
    if not series:
        return ()
    if _additive_advantage(inputs, like_a_price, targets, lag) > MAX_ADDITIVE_ADVANTAGE:
        return ()  # a model's own linear path is the better one
    pooled = Changes(*(np.concatenate(parts) for parts in zip(*series, strict=True)))
    slopes = _regression(pooled.design, pooled.target)[0]
    own = np.array([_regression(each.design, each.target) for each in series])
    found = []
    for index, name in enumerate(names):
        log = bool(like_a_price[index])
        in_a_feature = any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for text in features)
        signed = log and not in_a_feature and _has_one_sign(pooled, index, *own[:, :, index].T)
        trust = _trust(*own[:, :, index].T) if signed else 0
        sizes = {"slope": slopes[index], "trust": trust, "reach": reach[index], "lag": lag}
        found.append(Elasticity(name=name, log=log, signed=signed, **sizes))
    return tuple(found) if any(each.signed for each in found) else ()


def _is_like_a_price(series: list[np.ndarray]) -> bool:
    """Positive, with several values, and varying moderately."""
    known = [values[np.isfinite(values)] for values in series]
    known = [values for values in known if len(values) > 1]
    every = np.concatenate(known or [np.zeros(1)])
    if np.mean(every > 0) < 0.98 or len(np.unique(every)) < MIN_PRICES:
        return False
    variation = [np.log(values[values > 0]).std() for values in known if values.max() > 0]
    return bool(np.median(variation) < MAX_VARIATION)


def _centred(panel: Panel, names: list[str], log: np.ndarray, rows: np.ndarray) -> np.ndarray:
    inputs = np.stack([panel.covariates[name][rows] for name in names], 1)
    inputs[:, log] = np.log(np.where(inputs[:, log] > 0, inputs[:, log], np.nan))
    return inputs - known_mean(inputs, 0)


def _changes(inputs: np.ndarray, target: np.ndarray, lag: int) -> Changes:
    moved, changed = inputs[lag:] - inputs[:-lag], target[lag:] - target[:-lag]
    known = np.isfinite(moved).all(1) & np.isfinite(changed)
    if not known.any():
        return Changes(moved[known], changed[known], moved[known] > 0)
    middle = (inputs[lag:] + inputs[:-lag])[known]
    moved, changed = moved[known], changed[known]
    # Without their means, since a trend in both says nothing of an effect.
    return Changes(moved - moved.mean(0), changed - changed.mean(), middle > middle.mean(0))


def _regression(design: np.ndarray, target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Least-squares slopes, and their heteroscedasticity-robust standard errors."""
    gram = design.T @ design
    inverse = np.linalg.pinv(gram + RIDGE * np.diag(np.diag(gram)))
    slopes = inverse @ design.T @ target
    scores = (design * (target - design @ slopes)[:, None]) @ inverse
    return slopes, np.sqrt(np.sum(scores**2, 0))


def _additive_advantage(
    inputs: list[np.ndarray], log: np.ndarray, targets: list[np.ndarray], lag: int
) -> float:
    """By how much a linear model beats the logarithmic one, in Box and Cox's log-likelihood a reading."""
    advantages = []
    for columns, target in zip(inputs, targets, strict=True):
        forms = (columns, np.log(target)), (np.where(log, np.exp(columns * log), columns), target)
        sizes = []
        for design, values in forms:
            design, changes, _ = _changes(design, values, lag)
            if len(changes) > len(log) + 2:
                sizes.append(np.std(changes - design @ _regression(design, changes)[0]) + 1e-300)
        if sizes:
            advantages.append(np.log(sizes[0]) + np.nanmean(np.log(target)) - np.log(sizes[1]))
    return float(np.mean(advantages))


def _has_one_sign(pooled: Changes, index: int, own: np.ndarray, own_errors: np.ndarray) -> bool:
    """Beside the others and alone, in nearly every series, and in both halves of the covariate's range."""
    design, target, upper = pooled
    slope, error = (each[index] for each in _regression(design, target))
    sign, alone = np.sign(slope), design[:, index] @ target
    halves = [_regression(design[half], target[half]) for half in (upper[:, index], ~upper[:, index])]
    return bool(
        abs(slope) > SIGNIFICANT * error
        and sign * alone > 0
        and np.mean(sign * own < -SIGNIFICANT * own_errors) <= 0.05
        and all(sign * slopes[index] + 2 * errors[index] > abs(slope) / 2 for slopes, errors in halves)
    )


def _trust(own: np.ndarray, errors: np.ndarray) -> float:
    """The share of the variance between the series' own slopes that is not noise."""
    own, errors = own[errors > 0], errors[errors > 0]
    if len(own) < 2:
        return 0
    variance = (1.48 * np.median(np.abs(own - np.median(own)))) ** 2
    return float(max(0, 1 - np.median(errors**2) / max(variance, 1e-12)))
