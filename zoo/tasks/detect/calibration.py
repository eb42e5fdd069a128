"""One scale for every signal, from its distances on normal data; and the threshold for a budget."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import NUMPY
from zoo.tasks.detect.scoring import TYPICAL, Scoring, across_metrics, evidence
from zoo.tasks.detect.signals import LEAST_SPREAD, Signal

MIN_BLOCKS, MAX_BLOCK_SIZE = 12, 500
TOP = 0.75  # the quantile of the blocks' maxima that is matched: a quarter of them may hold real anomalies
# A spread that was narrower by chance would make a small departure score high.
LEAST_SPREADS = {"shape": 0.3, "calm": 0.3, "evidence": 0.45, "incident": 1.0, "network": 2.0}
DOUBT = 40  # so many distances show their spread so poorly that it is doubled
COARSE = 0.2  # the resolution, as a share of a usual step, from which a calm stretch is only rounding
# On generated and public series, false events fell by about a factor of e for each `SLOPE` of threshold.
USUAL_RATE, USUAL_THRESHOLD, SLOPE = 1e-4, 6.0, 0.8


def threshold_for(rate: float) -> float:
    """The score above which a normal series has about `rate` events a step."""
    return max(-NormalDist().inv_cdf(rate / 2), USUAL_THRESHOLD + SLOPE * math.log(USUAL_RATE / rate))


def calibrate(scoring: Scoring, signals: list[Signal], coarseness: np.ndarray) -> tuple[Arrays, np.ndarray]:
    """The weights of each calibration, and the score of each row of the normal data.

    `signals` are held-out distances, `[metrics, 1, rows]`. `coarseness` is each metric's resolution over its
    usual step.
    """
    weights: Arrays = {}
    scoring = replace(scoring, weights=weights)

    def learn(name: str, kind: str, distance: np.ndarray, known: np.ndarray) -> None:
        least = LEAST_SPREADS.get(kind, LEAST_SPREAD)
        pairs = [_matched(values[usable], least) for values, usable in zip(distance, known, strict=True)]
        weights[f"calibration.{name}"] = np.array(pairs).T[:, :, None, None]

    for signal in signals:
        kind = "network" if scoring.forecaster and signal.cause == "forecast" else signal.cause
        learn(signal.name, kind, signal.distance, signal.known & ((kind != "calm") | (coarseness < COARSE)))
    signals = [scoring.calibrated(signal) for signal in signals]
    if scoring.design.detector:
        known = np.any([signal.known for signal in signals], 0)
        mean = evidence(NUMPY, signals)
        learn("evidence", "evidence", mean, known)
        if len(mean) > 1:
            together = across_metrics(NUMPY, scoring.on_scale("evidence", mean))
            learn("incident", "incident", together, known.any(0)[None])
    return weights, scoring.combined(signals).max(0)[0]


def _matched(distances: np.ndarray, least_spread: float) -> tuple[float, float]:
    """The offset and factor that give the median and the usual block maximum those of normal noise."""
    if len(distances) < MIN_BLOCKS:
        return 0.0, 0.0
    blocks = max(MIN_BLOCKS, len(distances) // MAX_BLOCK_SIZE)
    maxima = np.maximum.reduceat(distances, np.arange(blocks) * len(distances) // blocks)
    median, top = np.median(distances), np.quantile(maxima, TOP)
    share = min(0.05, -math.log(TOP) * blocks / len(distances))  # of the distances, that lie above `top`
    factor = (-NormalDist().inv_cdf(share / 2) - TYPICAL) / max(top - median, least_spread)
    factor /= 1 + DOUBT / len(distances)
    return median - TYPICAL / factor, factor
