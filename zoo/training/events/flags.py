"""The effect of the days that a covariate of the user's marks, such as a holiday flag, on each weekday."""

import numpy as np

from zoo.runtime.config import FlagEffect
from zoo.training.events.readings import Readings, median
from zoo.training.events.selection import MIN_EFFECT, standard_errors

MAX_FLAGS = 6
SIGNIFICANT = 3  # standard errors
PRIOR_DAYS = 4  # the weight of the common pattern beside a weekday's own days
WEEKS = 7 * np.array([-4, -3, -2, -1, 1, 2, 3, 4])


def flag_effects(readings: Readings) -> tuple[FlagEffect, ...]:
    """The most frequent first. Each is taken out of `readings`, so that none is counted twice."""
    dense = np.nanmean(readings.values == 0, 1) < 0.4  # in a sparse series, a median ratio says nothing
    special, weekday = np.any(list(readings.marks.values()), 0), (readings.days + 3) % 7
    ordinary = Readings(readings.days, np.where(special, np.nan, readings.values)[dense], WEEKS)
    found = list[FlagEffect]()
    for (name, kind), marked in sorted(readings.marks.items(), key=lambda item: -item[1].sum()):
        steps = np.flatnonzero(marked[dense].any(0))
        if len(found) == MAX_FLAGS or len(steps) < 2:
            continue
        usual, scatter = ordinary.usual(steps)
        ratios = median(np.where(marked, readings.values, np.nan)[dense][:, steps].T / usual.T)
        scatter = median(scatter.T)
        noise = np.fmax(np.nanmedian(scatter), 0.005)
        significant = standard_errors(ratios - 1, scatter, noise, 2) > SIGNIFICANT
        if significant and abs(np.nanmedian(ratios) - 1) >= MIN_EFFECT:
            known = np.isfinite(ratios)
            factors = _by_weekday(ratios[known], weekday[steps][known], _profile(ordinary, weekday))
            found.append(FlagEffect(name=name, kind=kind, factors=factors.round(3).tolist()))
            readings.remove(slice(None), np.where(marked, factors[weekday], 1))
    return tuple(found)


def _profile(ordinary: Readings, weekday: np.ndarray) -> np.ndarray:
    """Each weekday's usual size, relative to the lowest one's."""
    values = ordinary.values / np.nanmean(ordinary.values, 1, keepdims=True)
    sizes = np.array([np.nanmedian(values[:, weekday == day]) for day in range(7)])
    sizes[~(sizes > 0)] = np.nan
    return np.nan_to_num(sizes / np.nanmin(sizes), nan=1)


def _by_weekday(ratios: np.ndarray, weekday: np.ndarray, profile: np.ndarray) -> np.ndarray:
    """Shrunk toward one factor for all days; or, where that fits better, toward a holiday's usual pattern.

    A holiday is much like the quietest day of the week, so it changes little when it falls on one.
    """
    patterns = [np.full(7, np.median(ratios)), *(profile**-power for power in np.linspace(0.2, 1.4, 13))]
    errors = np.array([np.abs(ratios - pattern[weekday]).sum() for pattern in patterns])
    errors[0] *= 1.1 if patterns[0][0] < 1 else 1  # a fall that only working days have shown is a holiday's
    common = patterns[errors.argmin()]
    counts = np.bincount(weekday, minlength=7)
    own = np.array([np.median(ratios[weekday == day]) if counts[day] else 0 for day in range(7)])
    return (counts * own + PRIOR_DAYS * common) / (counts + PRIOR_DAYS)
