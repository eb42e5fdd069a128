"""How large the score of a normal point can be: from a false-alarm rate to a threshold."""

from statistics import NormalDist
from typing import Self

import numpy as np

from zoo.declared import FrozenModel
from zoo.runtime.scorer import Alarm as Alarm

FEWEST = 50  # scores below which there is no fit
BULK = 0.3  # the share of the scores, from the largest down, that the curve is fitted to
DEFAULT_WEIGHT = 0.01  # even normal noise gives a slightly heavy tail, since its deviation is estimated
DOUBT = 2  # squared standard errors at which a departure from the usual weight is half believed
COUNTABLE = 8  # scores above a threshold at which counting them is as good as the curve


def normal_size(share: np.ndarray | float) -> np.ndarray:
    """The size that this share of standard normal values exceed, on either side."""
    return -np.vectorize(NormalDist().inv_cdf, otypes=[float])(np.asarray(share) / 2)


class Tail(FrozenModel):
    """Where a normal value would have the size `g`, a score has the size `scale * g * exp(weight * g**1.5)`.

    A thousand scores say little about the one-in-a-thousand score by counting, but much through a curve. This
    one follows Laplace's and Student's tails closely, and is nearly normal unless the scores show otherwise.
    """

    scale: float = 1
    weight: float = 0
    count: int = 0
    """How many scores it was fitted to."""
    counted: tuple[tuple[float, float], ...] = ()
    """Some shares of those scores, rising, each with the size that it exceeded."""

    @classmethod
    def fit(cls, scores: np.ndarray) -> Self:
        scores = np.sort(scores[np.isfinite(scores)])
        if len(scores) < FEWEST:
            return cls()
        # The sample may hold real anomalies. A curve through its bulk finds those that are far too large.
        bulk = cls._through(scores, max(0.03, 5 / len(scores)))
        if np.mean(usual := scores <= 1.15 * bulk._curve(0.05 / len(scores))) > 0.95:
            scores = scores[usual]
        shares = np.geomspace(3 / len(scores), 0.5, 24)
        counted = tuple(zip(shares.tolist(), np.quantile(scores, 1 - shares).tolist(), strict=True))
        return cls._through(scores, shares[0]).replace(counted=counted)

    @classmethod
    def _through(cls, scores: np.ndarray, rarest: float) -> Self:
        """Least squares on the upper quantiles, each weighted by how certain it is."""
        shares = np.geomspace(rarest, max(BULK, 2 * rarest), 16)
        normal, sizes = normal_size(shares), np.maximum(np.quantile(scores, 1 - shares), 1e-6)
        logs, bend = np.log(sizes / normal), normal**1.5
        # The covariance of the logarithms of sample quantiles, were the scores normal.
        density = normal * np.exp(-(normal**2) / 2) * np.sqrt(2 / np.pi)
        shared = np.minimum.outer(shares, shares) - np.outer(shares, shares)
        precision = np.linalg.inv(shared / np.outer(density, density) / len(scores))
        design = np.stack([np.ones_like(bend), bend], axis=1)
        spread = np.linalg.inv(design.T @ precision @ design)
        weight = (spread @ design.T @ precision @ logs)[1]
        # A departure from the usual weight is believed only as far as it exceeds its own error.
        departure = (weight - DEFAULT_WEIGHT) ** 2
        belief = departure / (departure + DOUBT * spread[1, 1])
        weight = float(np.clip(DEFAULT_WEIGHT + belief * (weight - DEFAULT_WEIGHT), -0.06, 0.4))
        level = precision.sum(0) @ (logs - weight * bend) / precision.sum()
        return cls(scale=float(np.exp(np.clip(level, -20, 20))), weight=weight, count=len(scores))

    def _curve(self, rate: float) -> float:
        normal = float(normal_size(rate))
        bend = normal if self.weight >= 0 else min(normal, 4)  # a light tail must not turn back
        return self.scale * normal * float(np.exp(self.weight * bend**1.5))

    def threshold(self, rate: float) -> float:
        """The score that a share `rate` of normal points exceed."""
        if not self.counted:
            return self._curve(rate)
        shares, sizes = np.array(self.counted).T
        # Beyond the rarest size that could be counted, go on from it in the curve's proportions.
        anchor = float(np.clip(rate, min(COUNTABLE / self.count, shares[-1]), shares[-1]))
        counted = np.interp(np.log(anchor), np.log(shares), sizes) * self._curve(rate) / self._curve(anchor)
        trust = anchor * self.count / (anchor * self.count + COUNTABLE)
        return float(trust * counted + (1 - trust) * self._curve(rate))
