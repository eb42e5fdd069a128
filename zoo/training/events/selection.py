"""Forward selection of calendar events, and the size of their effects."""

import numpy as np

from zoo.runtime.config import CalendarEvent
from zoo.training.events.readings import Readings, median

MIN_EFFECT = 0.03
MIN_SPREAD = 0.1  # between the series' effects, from which each gets its own
MAX_BY_SERIES = 4  # events, since each adds to the graph


def select(
    readings: Readings, candidates: list[CalendarEvent], needed: float, times: int, by_series: bool = False
) -> list[CalendarEvent]:
    """The candidates that occurred so many `times` and are `needed` standard errors out.

    Those that explain most come first. Each is taken out of `readings`, so that none is counted twice.
    """
    pooled = readings.pooled()
    usual = np.abs(pooled.compare(np.arange(len(readings.days)), apart=False)[0])
    # The median alone would be zero for small counts.
    noise = np.nanmax([1.48 * np.nanmedian(usual), 0.6 * np.nanquantile(usual, 0.9), 0.005])
    places = [readings.steps_of(event) for event in candidates]

    def strength(steps: np.ndarray) -> float:
        return standard_errors(*pooled.compare(steps), noise, times) if len(steps) >= times else 0

    significant = [index for index, steps in enumerate(places) if strength(steps) > needed]
    kept: list[CalendarEvent] = []
    for index in sorted(significant, key=lambda index: -_gain(pooled.compare(places[index])[0])):
        event, steps = candidates[index], places[index]
        if strength(steps) <= needed:
            continue
        effect = np.nanmedian(pooled.compare(steps)[0])
        own, errors = _own_effects(readings, steps)
        room = by_series and sum(each.spread > 0 for each in kept) < MAX_BY_SERIES
        if room and (spread := _spread(own, errors)) >= MIN_SPREAD:
            kept.append(event.replace(factor=round(1 + np.nanmedian(own), 3), spread=round(spread, 3)))
            readings.remove(steps, 1 + np.where(np.isnan(own), effect, own)[:, None])
            pooled.remove(steps, 1 + effect)
        elif abs(effect := _shared_effect(effect, own, errors)) >= MIN_EFFECT:
            kept.append(event.replace(factor=round(1 + effect, 3)))
            readings.remove(steps, 1 + effect)
            pooled.remove(steps, 1 + effect)
    return kept


def _gain(excess: np.ndarray) -> float:
    """The absolute error that one effect explains. It is greatest for just the right days."""
    return float(np.nansum(np.abs(excess) - np.abs(excess - np.nanmedian(excess))))


def standard_errors(excess: np.ndarray, scatter: np.ndarray, noise: float, times: int) -> float:
    """How far from zero the median excess is; or its lower quartile, if only its sign is steady."""
    known = np.isfinite(excess)
    if (count := known.sum()) < times:
        return 0
    excess, noise = excess[known], max(noise, np.median(scatter[known]))
    effect = np.median(excess)
    varies = max(noise, 1.48 * np.median(np.abs(excess - effect)))
    by_median = abs(effect) / varies * np.sqrt(count) / 1.25
    quartile = np.quantile(np.sign(effect) * excess, 0.25, method="lower")
    by_quartile = quartile / noise * min(np.sqrt(count), 2)
    return by_quartile if count < 4 else max(by_median, by_quartile)


def _own_effects(readings: Readings, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' median excess, and its standard error. A sparse series tells nothing, and has NaN."""
    excess, scatter = readings.compare(steps)
    errors = 1.25 * median(scatter) / np.sqrt(np.isfinite(excess).sum(1))
    dense = np.isfinite(errors) & (np.nanmean(readings.values == 0, 1) < 0.3)
    return np.where(dense, median(excess), np.nan), errors


def _spread(own: np.ndarray, errors: np.ndarray) -> float:
    """The standard deviation of the series' effects, counting only what their errors cannot explain."""
    beyond = np.maximum(np.abs(own - np.nanmedian(own)) - 3 * errors, 0)
    return float(np.sqrt(np.nanmean(beyond**2)))


def _shared_effect(effect: float, own: np.ndarray, errors: np.ndarray) -> float:
    """The effect on the pooled series, cut back to what nine series in ten do not contradict."""
    allowed = (np.sign(effect) * own + 2 * errors)[np.isfinite(own)]
    limit = np.quantile(allowed, 0.1, method="lower") if len(allowed) else np.inf
    return float(np.sign(effect) * np.clip(limit, 0, abs(effect)))
