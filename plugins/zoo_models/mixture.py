"""How unlike the normal ones a stretch of readings is, by a mixture of Gaussians."""

from typing import Any

import numpy as np

from zoo_models.detectors import MixtureSettings

ROUNDS = 3  # of k-means, and then of reassigning by likelihood
MIN_MEMBERS = 8  # stretches in a component, so that its mean is none of the user's
FARTHEST = 1e9  # so that distances can be taken in float32, which is twice as quick
# The next two were chosen on series with injected anomalies.
POOLED_STRETCHES = 4  # the weight by which a covariance is shrunk to the pooled one
RIDGE = 0.003  # of the pooled variance, added in every direction


class Mixture:
    """A distance from the log-likelihood under the likeliest Gaussian of a mixture, which hard EM fits."""

    def __init__(self, settings: MixtureSettings) -> None:
        self.components = settings.components

    def fit(self, stretches: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
        count, points = stretches.shape
        groups = _k_means(stretches, min(self.components, max(1, count // (3 * points + 10))), random)
        residuals = np.concatenate([group - group.mean(0) for group in groups])
        pooled = residuals.T @ residuals / len(residuals)
        for done in range(ROUNDS):
            whitening, shifts, volumes = map(
                np.array, zip(*(_gaussian(g, pooled) for g in groups), strict=True)
            )
            if done < ROUNDS - 1:
                squares = ((whitening @ stretches.T - shifts[:, :, None]) ** 2).sum(1)
                groups = _grouped(stretches, (squares + volumes[:, None]).argmin(0))
        rows = self.components * points  # the components repeat, if there are too few
        weights = {
            "whitening": np.resize(whitening, (rows, points)),
            "shifts": np.resize(shifts, (rows, 1)),
            "volumes": np.resize(volumes - volumes.min(), (self.components, 1)),
        }
        return {name: values.astype("float32") for name, values in weights.items()}

    def distance(self, xp: Any, weights: dict[str, np.ndarray], stretches: Any) -> Any:
        metrics, _, points = weights["whitening"].shape
        narrow = xp.astype(xp.minimum(xp.maximum(stretches, -FARTHEST), FARTHEST), "float32")
        whitened = weights["whitening"] @ narrow - weights["shifts"]
        squares = xp.sum(xp.reshape(whitened * whitened, [metrics, self.components, points, -1]), 2)
        return xp.sqrt(xp.astype(xp.min(squares + weights["volumes"], 1), "float64"))


def _gaussian(group: np.ndarray, pooled: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """The matrix that whitens a group, its whitened mean, and the log-determinant of its covariance."""
    mean = group.mean(0)
    scatter = (group - mean).T @ (group - mean) + POOLED_STRETCHES * pooled
    ridge = np.eye(len(mean)) * (RIDGE * pooled.diagonal().mean() + 1e-3)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter / (len(group) + POOLED_STRETCHES) + ridge))
    return whitening, whitening @ mean, -2 * np.log(whitening.diagonal()).sum()


def _k_means(stretches: np.ndarray, count: int, random: np.random.Generator) -> list[np.ndarray]:
    """Lloyd's algorithm from k-means++ centres."""
    centres, nearest = [random.choice(stretches)], np.inf
    while len(centres) < count:
        nearest = np.minimum(nearest, ((stretches - centres[-1]) ** 2).sum(1) + 1e-12)
        centres.append(random.choice(stretches, p=nearest / nearest.sum()))
    means = np.array(centres)
    for _ in range(ROUNDS):
        groups = _grouped(stretches, ((means**2).sum(1) - 2 * stretches @ means.T).argmin(1))
        means = np.array([group.mean(0) for group in groups])
    return groups


def _grouped(stretches: np.ndarray, labels: np.ndarray) -> list[np.ndarray]:
    """The stretches by label, without the groups that are too small."""
    groups = [stretches[labels == label] for label in np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)]
    return groups or [stretches]
