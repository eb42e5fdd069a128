"""How much each trained member counts."""

from dataclasses import dataclass

import numpy as np

from zoo.graph import Prediction
from zoo.tasks.forecast.members import FittedMember
from zoo.tasks.forecast.validation import ValidationSet

PICKS = 12
BAGS = 8
MAX_MEMBERS = 8
MIN_SHARE = 0.03
HALF_TRUST = 30  # horizons held out


@dataclass(frozen=True)
class Ensemble:
    fitted_members: list[FittedMember]
    shares: np.ndarray

    def prediction(self) -> Prediction:
        predictions = (fitted.prediction or () for fitted in self.fitted_members)
        return Prediction(*(np.tensordot(self.shares, same, 1) for same in zip(*predictions, strict=True)))


def combine(held_out: ValidationSet, fitted_members: list[FittedMember]) -> Ensemble:
    """Nearly equal shares on little evidence; on more, they follow the errors on the held-out windows."""
    shares = np.full(len(fitted_members), 1 / len(fitted_members))
    predictions = [fitted.prediction for fitted in fitted_members if fitted.prediction]
    if len(predictions) > 1:
        points, _, quantiles = (np.stack(same) for same in zip(*predictions, strict=True))
        errors = np.array(
            [np.nanmean(held_out.losses(*pair)) for pair in zip(points, quantiles, strict=True)]
        )
        evidence = held_out.values / held_out.config.horizon
        trust = evidence / (evidence + HALF_TRUST)
        # The held-out stretch is one period, however many its series, so selection has half the say at most.
        by_error = ((errors.min() + 1e-12) / (errors + 1e-12)) ** (2 + 14 * trust)
        shares = (1 - trust / 2) * by_error / by_error.sum() + trust / 2 * _bagged(
            held_out, points, quantiles
        )
        # Networks that learned nothing are all the same anchor, which the graph should hold once.
        for later, point in enumerate(points):
            first = next(index for index, other in enumerate(points) if np.array_equal(other, point, True))
            if first < later and np.array_equal(quantiles[first], quantiles[later]):
                shares[first], shares[later] = shares[first] + shares[later], 0
    order = np.argsort(-shares, kind="stable")[:MAX_MEMBERS]
    order = order[shares[order] >= min(MIN_SHARE, shares.max())]
    return Ensemble([fitted_members[index] for index in order], shares[order] / shares[order].sum())


def _bagged(held_out: ValidationSet, points: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """Greedy selection with replacement (Caruana et al. 2004), averaged over random halves of the windows."""
    random, counts = np.random.default_rng(0), np.zeros(len(points))
    for _ in range(BAGS):
        chosen = np.sort(random.permutation(points.shape[1])[: min(400, -(-points.shape[1] // 2))])
        bag, members = held_out.only(chosen), list(zip(points[:, chosen], quantiles[:, chosen], strict=True))
        point, spread = 0.0, 0.0
        for size in range(1, PICKS + 1):
            errors = [np.nanmean(bag.losses((point + p) / size, (spread + q) / size)) for p, q in members]
            best = int(np.argmin(np.nan_to_num(errors)))
            point, spread = point + members[best][0], spread + members[best][1]
            counts[best] += 1
    return counts / counts.sum()
