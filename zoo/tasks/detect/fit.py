"""A scorer's weights, from data that is mostly normal. Nothing here takes a gradient step."""

from dataclasses import replace

import numpy as np

from zoo.data.panel import Panel
from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import FAR
from zoo.tasks.detect.calibration import USUAL_THRESHOLD, calibrate
from zoo.tasks.detect.chunks import by_row, chunks, rows_of
from zoo.tasks.detect.examples import Examples
from zoo.tasks.detect.history import CONSTANT_RESOLUTION
from zoo.tasks.detect.scoring import Scoring
from zoo.tasks.detect.signals import Signal

FOLDS = 6
DITHER = 0.4  # of the resolution. Noise of this size is added, so that one count more is never a surprise.
WANDERING = 0.7  # a series wanders if its recent level leaves under this share of its spread about its mean
# From this held-out score on, a reading is no example of what is normal. A milder one may be a rare habit of
# the series, which would be flagged ever after if it were left out.
WILD = 3 * USUAL_THRESHOLD
MAX_WILD_SHARE = 0.25  # more are no anomaly, but another way in which the series behaves


def unlearned_weights(metrics: int) -> Arrays:
    """Those of a scorer that has seen no data: it trusts its forecaster's intervals, and nothing else."""
    ones = np.ones((metrics, 1, 1))
    return {"stuck": FAR * ones, "missing": FAR * ones, "calibration.forecast-1": np.stack([0 * ones, ones])}


def fit(scoring: Scoring, normal: Panel, seed: int) -> Scoring:
    """The scorer with its weights.

    Its signals are calibrated by cross-validation, since normal data is nearer to a summary of itself than
    later data will be. Readings that this shows to be anomalies are left out of a second fit.
    """
    random = np.random.default_rng(seed)
    each_series = np.split(normal.target, normal.offsets[1:-1])
    resolutions = np.array([[_resolution(column) for column in series.T] for series in each_series])
    scoring = replace(scoring, weights=_column_weights(normal, resolutions, scoring.design.pooled))
    dither = DITHER * resolutions.repeat(normal.sizes, 0) * random.normal(size=normal.target.shape)
    normal, resolution = replace(normal, target=normal.target + dither), np.median(resolutions, 0)
    fitted, scores = _fit_once(scoring, normal, resolution, random)
    wild = scores > WILD
    if wild.any() and wild.mean() < MAX_WILD_SHARE:
        cleaned = replace(normal, target=np.where(wild[:, None], np.nan, normal.target))
        fitted, _ = _fit_once(scoring, cleaned, resolution, random)
    return fitted


def _fit_once(
    scoring: Scoring, normal: Panel, resolution: np.ndarray, random: np.random.Generator
) -> tuple[Scoring, np.ndarray]:
    """The fitted scorer, and the held-out score of each row."""
    ranges, usual_step = _ranges(scoring, normal)
    scoring = replace(scoring, weights=scoring.weights | ranges)
    examples = Examples(scoring, normal)
    signals = _held_out_signals(scoring, normal, examples, random)
    calibration, scores = calibrate(scoring, signals, (resolution / usual_step)[:, None, None])
    learned = examples.weights(np.ones(len(scores), bool), random)
    return replace(scoring, weights=scoring.weights | calibration | learned), scores


def _column_weights(normal: Panel, resolutions: np.ndarray, pooled: bool) -> Arrays:
    """Each metric's level and usual step, and the runs of equal and of missing readings that are unusual.

    `resolutions` is `[series, metrics]`. The weight of that name stands in where a history has only zeros.
    """
    changes = np.abs(np.diff(normal.target, axis=0, prepend=np.nan))
    changes[normal.offsets[:-1]] = np.nan
    weights = {
        "level": [_winsorised_mean(column) for column in normal.target.T],
        "scale": np.maximum(resolutions.min(0), [0 if pooled else _winsorised_mean(c) for c in changes.T]),
        "resolution": np.minimum(resolutions.max(0), 1),
        "stuck": [max(4, _unusual_run(column == 0)) for column in changes.T],
        "missing": [_unusual_run(np.isnan(column)) for column in normal.target.T],
    }
    return {name: np.array(values, float)[:, None, None] for name, values in weights.items()}


def _winsorised_mean(values: np.ndarray) -> float:
    values = values[np.isfinite(values)]
    return float(np.clip(values, *np.quantile(values, [0.01, 0.99])).mean()) if len(values) else 0.0


def _resolution(values: np.ndarray) -> float:
    """The smallest change that the readings can show, such as 1 for counts."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) == 1 and distinct[0]:  # such as a flag that says "up", whose every change matters
        return CONSTANT_RESOLUTION * abs(float(distinct[0]))
    if (distinct == distinct.round()).all():
        return 1.0
    return max(float(np.diff(distinct).min()), 1e-9 * float(np.median(np.abs(distinct))))


def _unusual_run(truths: np.ndarray) -> int:
    """Over three times the longest run. A lone one is passed over, as it may be an anomaly itself."""
    edges = np.flatnonzero(np.diff(truths, prepend=False, append=False))
    second, longest = np.sort(np.concatenate([[0, 0], edges[1::2] - edges[::2]]))[-2:]
    return 3 * int(longest if longest > len(truths) / 4 else second) + 2


def _ranges(scoring: Scoring, normal: Panel) -> tuple[Arrays, np.ndarray]:
    """How far the history's own level and scale went in the normal data; and the median of that scale."""

    def described(inputs: Arrays) -> np.ndarray:
        history = scoring.history(inputs)
        parts = [
            np.where(history.judged, part, np.nan) for part in (history.values, history.level, history.scale)
        ]
        return history.last(np.stack(parts, 3), 0).transpose(1, 2, 0, 3)

    rows = by_row(described, scoring.signature, normal, 0 * normal.sizes, normal.sizes, 3)
    values, level, scale = np.ma.masked_invalid(rows.T)
    mean, least = scoring.weights["level"][:, 0], scoring.weights["scale"][:, 0, 0]
    wanders = abs(values - level).mean(1) < WANDERING * abs(values - mean).mean(1)
    ranges = {"level-range": abs(level - mean).max(1) * ~wanders, "scale-range": scale.max(1)}
    weights = {name: part.filled(0)[:, None, None] for name, part in ranges.items()}
    return weights, np.maximum(np.ma.median(scale, 1).filled(0), least)


def _held_out_signals(
    scoring: Scoring, normal: Panel, examples: Examples, random: np.random.Generator
) -> list[Signal]:
    """Each signal over all the rows, measured in each fold of the time with weights from the rest."""
    series, steps = rows_of(normal)
    found: dict[tuple[str, int], np.ndarray] = {}
    for fold in range(FOLDS):
        first, stop = (normal.sizes * edge // FOLDS for edge in (fold, fold + 1))
        touched = (steps >= first[series]) & (steps < stop[series] + scoring.design.longest - 1)
        trial = replace(scoring, weights=scoring.weights | examples.weights(~touched, random))
        for inputs, rows in chunks(scoring.signature, normal, first, stop):
            history = trial.history(inputs)
            for signal in *trial.stretches(history, 0), trial.forecast_error(history, inputs, 0)[1]:
                if (key := (signal.cause, signal.length)) not in found:
                    found[key] = np.full((len(signal.known), 1, len(steps)), np.nan)
                found[key][:, 0, rows[rows >= 0]] = np.where(signal.known, signal.distance, np.nan)[
                    :, rows >= 0
                ]
    return [
        Signal(*key, distance=np.nan_to_num(distance), known=np.isfinite(distance), departure=distance)
        for key, distance in found.items()
    ]
