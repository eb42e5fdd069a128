"""The built-in anomaly detectors. Each measures how unlike the normal ones a stretch of readings is."""

from typing import Any

import numpy as np
from pydantic import Field

from zoo.plugin.contract import Detector, Settings

MIN_MEMBERS = 5  # stretches in a prototype, so that none is a stretch of the user's readings
ROUNDS = 4  # of Lloyd's algorithm; on generated series, more found no more anomalies


class PrototypeSettings(Settings):
    count: int = Field(128, ge=1, le=4096)
    """Prototypes for each length of stretch."""


class Prototypes:
    """The distance to the nearest prototype: a k-means centre of the normal stretches."""

    def __init__(self, settings: PrototypeSettings) -> None:
        self.count = settings.count

    def fit(self, stretches: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        points = stretches.shape[1]
        count = min(self.count, 16 * points)  # a short stretch has few shapes
        centres = _spread_out(stretches, min(count, max(1, len(stretches) // MIN_MEMBERS)), random)
        for _ in range(ROUNDS):
            nearest = ((centres**2).sum(1) - 2 * stretches @ centres.T).argmin(1)
            members = np.bincount(nearest)
            sums = np.stack([np.bincount(nearest, column) for column in stretches.T], 1)
            kept = members >= min(MIN_MEMBERS, members.max())
            centres = sums[kept] / members[kept, None]
        centres = np.resize(centres, (count, points))
        return {"directions": -2 * centres, "sizes": (centres**2).sum(1, keepdims=True)}

    def distance(self, xp: Any, weights: dict[str, np.ndarray], stretches: Any) -> Any:
        nearest = xp.min(weights["directions"] @ stretches + weights["sizes"], 1)
        return xp.sqrt(xp.maximum(nearest + xp.sum(stretches * stretches, 1), 0))


def _spread_out(stretches: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """First centres by k-means++, drawn some at a time, so that rare shapes get their own."""
    centres = stretches[random.integers(len(stretches), size=1)]
    sizes, nearest, new = (stretches**2).sum(1), np.inf, centres
    while len(centres) < count:
        squares = sizes + ((new**2).sum(1)[:, None] - 2 * new @ stretches.T).min(0)
        nearest = np.minimum(nearest, np.maximum(squares, 1e-12))
        wanted = min(-(-len(centres) // 2), count - len(centres))
        new = random.choice(stretches, wanted, p=nearest / nearest.sum())
        centres = np.concatenate([centres, new])
    return centres


DETECTORS = [
    Detector(
        name="prototypes",
        summary="The distance to the nearest k-means centre of normal stretches.",
        method=Prototypes,
        settings=PrototypeSettings,
    )
]
