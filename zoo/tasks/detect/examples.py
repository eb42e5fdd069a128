"""Normal data as a scorer sees it, and the weights that are fitted to that."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from zoo.data.panel import Panel
from zoo.runtime.signature import Arrays
from zoo.tasks.detect.arrays import rolling_all
from zoo.tasks.detect.chunks import chunks
from zoo.tasks.detect.history import History
from zoo.tasks.detect.scoring import Scoring, detector_method
from zoo.tasks.detect.signals import regressors, relation_unit, stretches

MAX_STRETCHES = 4_000  # of one length and metric, that a detector is given
RIDGE = 0.01  # of each metric's variance, in its regression on the others


class Examples:
    """For each part of a scorer that learns, `[metrics, features, examples]`, with NaN where unknown."""

    def __init__(self, scoring: Scoring, normal: Panel) -> None:
        self.detector = scoring.design.detector
        parts, rows_of_parts = defaultdict(list), []
        for inputs, rows in chunks(scoring.signature, normal, 0 * normal.sizes, normal.sizes):
            rows_of_parts.append(rows[rows >= 0])
            for name, features, known in _features(scoring.history(inputs)):
                parts[name].append(np.where(known[:, None], features, np.nan)[:, :, rows >= 0])
        self.features = {name: np.concatenate(arrays, 2) for name, arrays in parts.items()}
        self.rows = np.concatenate(rows_of_parts)

    def weights(self, usable: np.ndarray, random: np.random.Generator) -> Arrays:
        """Fitted to the examples that end at the panel's `usable` rows."""
        weights = {}
        for name, features in self.features.items():
            chosen = features[:, :, usable[self.rows]]
            if name == "relation":
                weights[name] = _relation(_complete(chosen[:, 0]))
            elif name == "linear":
                weights[name] = np.stack([_regression(_complete(part)) for part in chosen], 1)[
                    :, :, None, None
                ]
            else:
                fitted = [self._detector_weights(_complete(part), random) for part in chosen]
                weights |= {f"{name}.{key}": np.stack([own[key] for own in fitted]) for key in fitted[0]}
        return weights

    def _detector_weights(self, examples: np.ndarray, random: np.random.Generator) -> Arrays:
        assert self.detector
        if len(examples) > MAX_STRETCHES:
            examples = random.choice(examples, MAX_STRETCHES, replace=False)
        return detector_method(self.detector).fit(examples, random)


def _features(history: History) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    judged, scale = history.last(history.judged, 0), history.last(history.scale, 0)
    columns, known = regressors(history, 0)
    target = history.last(history.values - history.level, 0)
    yield "linear", np.stack([target, *columns], 1) / scale[:, None], known & judged
    for length in history.config.lengths:
        whole = rolling_all(history.last(history.known, length - 1), length) & judged
        yield f"detector-{length}", stretches(history, length, 0)[0], whole
    if history.config.lengths and len(judged) > 1:
        level, _ = history.views[-1]
        yield (
            "relation",
            (history.last(history.values - level, 0) / relation_unit(history, 0))[:, None],
            judged,
        )


def _complete(features: np.ndarray) -> np.ndarray:
    """`[examples, features]` of those with nothing missing; if there is none, one of zeros."""
    examples = features.T[np.isfinite(features).all(0)]
    return examples if len(examples) else np.zeros((1, len(features)))


def _tamed(examples: np.ndarray) -> np.ndarray:
    """With the largest tenth scaled down, so that a wild reading does not decide a regression."""
    sizes = np.abs(examples).max(1, keepdims=True)
    return examples / np.maximum(1, sizes / max(np.quantile(sizes, 0.9), 1))


def _regression(examples: np.ndarray) -> np.ndarray:
    """Least squares of the first feature on the others."""
    examples = _tamed(examples)
    return np.linalg.lstsq(examples[:, 1:], examples[:, 0], rcond=1e-6)[0]


def _relation(examples: np.ndarray) -> np.ndarray:
    """The matrix that leaves of each metric what a ridge regression on the others does not explain."""
    examples = _tamed(examples)
    covariance = examples.T @ examples / len(examples)
    precision = np.linalg.inv(covariance + np.diag(RIDGE * covariance.diagonal() + 0.1))
    return precision / precision.diagonal()[:, None]
