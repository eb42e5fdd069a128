"""Whether a difference in error is more than luck."""

import numpy as np

from zoo import metrics
from zoo.evaluation.folds import Folds

MIN_GROUPS = 8  # from which a cluster-robust margin is trusted
# Student's two-sided 95% points, which are nearly linear in one over the degrees of freedom.
FREEDOM, CRITICAL = np.array([np.inf, 10, 5, 3, 2, 1]), (1.96, 2.228, 2.571, 3.182, 4.303, 12.706)


def level(errors: np.ndarray, metric: str) -> float:
    """The metric, from its `Scorecard.terms`."""
    return float(metrics.known_mean(errors) ** (0.5 if metric == "rmse" else 1))


def paired_difference(
    errors: np.ndarray,
    reference: np.ndarray,
    metric: str,
    folds: Folds,
    rows: slice | np.ndarray = slice(None),
) -> tuple[float, float]:
    """How far `errors` lie above `reference` at those `rows` of the windows, and the 95% margin of that.

    Errors in one series go together, and so do errors at one time, so each of those counts as one
    observation. Where both number `MIN_GROUPS`, the wider margin is taken. With one of each it is NaN.
    """
    groupings = [folds.windows.series[rows]]
    if folds.shared or len(folds.panel) < MIN_GROUPS:
        groupings.append(folds.back_of_window[rows] // folds.reach)
    margin = mean_margin(errors - reference, groupings)
    higher, lower = level(errors, metric), level(reference, metric)
    # A difference of roots is the difference of the squares over the sum of the roots.
    return higher - lower, margin / (higher + lower or 1) if metric == "rmse" else margin


def mean_margin(values: np.ndarray, groupings: list[np.ndarray]) -> float:
    """The cluster-robust 95% margin of a mean: the widest among the groupings that have enough groups."""
    found = [_clustered(values, groups) for groups in groupings]
    enough = min(MIN_GROUPS, max(groups for groups, _ in found))
    return max(margin for groups, margin in found if groups >= enough)


def _clustered(differences: np.ndarray, groups: np.ndarray) -> tuple[int, float]:
    """How many groups there are, and the margin of the mean if they are independent."""
    sums, counts = (part.sum(axis=1) for part in metrics.group_totals(differences, groups))
    size = int(np.count_nonzero(counts))
    if size < 2:
        return size, np.nan
    residuals = sums - counts * sums.sum() / counts.sum()
    deviation = np.sqrt((residuals**2).sum() * size / (size - 1)) / counts.sum()
    return size, float(deviation * np.interp(1 / (size - 1), 1 / FREEDOM, CRITICAL))
