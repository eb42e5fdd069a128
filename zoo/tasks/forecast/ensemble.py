"""How much each trained member counts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zoo.graph import Prediction
from zoo.tasks.forecast.members import FittedMember
from zoo.tasks.forecast.validation import ValidationSet

MAX_MEMBERS = 8
MIN_SHARE = 0.06
# On origins before the benchmark suite's test windows, these did better than stacking or greedy selection.
MIN_POWER, MAX_POWER = 6, 16
HALF_TRUST = 400  # independent horizons held out


@dataclass(frozen=True)
class Ensemble:
    fitted_members: list[FittedMember]
    shares: np.ndarray

    def prediction(self) -> Prediction:
        """For the held-out windows."""
        predictions = (fitted.prediction or () for fitted in self.fitted_members)
        return Prediction(*(np.tensordot(self.shares, same, 1) for same in zip(*predictions, strict=True)))


def combine(held_out: ValidationSet, fitted_members: list[FittedMember], priors: Sequence[float]) -> Ensemble:
    """Each share is its prior over a power of its held-out loss. The power grows with the evidence."""
    shares = np.array(priors, float)
    predictions = [fitted.prediction for fitted in fitted_members if fitted.prediction]
    if predictions:
        losses = np.array([member_loss(held_out, prediction) for prediction in predictions]) + 1e-12
        trust = held_out.independent_horizons / (held_out.independent_horizons + HALF_TRUST)
        shares *= (losses.min() / losses) ** (MIN_POWER + trust * (MAX_POWER - MIN_POWER))
        # Networks that learned nothing are all the same anchor, which the graph should hold once.
        for later, prediction in enumerate(predictions):
            first = next(index for index, other in enumerate(predictions) if _same(other, prediction))
            if first < later:
                shares[first], shares[later] = shares[first] + shares[later], 0
    order = np.argsort(-shares, kind="stable")[:MAX_MEMBERS]
    order = order[shares[order] >= min(MIN_SHARE * shares.sum(), shares.max())]
    return Ensemble([fitted_members[index] for index in order], shares[order] / shares[order].sum())


def member_loss(held_out: ValidationSet, prediction: Prediction) -> float:
    """The squared errors of rare sales are much alike for all models, so there the quantiles decide."""
    if held_out.config.point == "mean" and held_out.config.levels:
        return held_out.loss(prediction._replace(point=held_out.actual))
    return held_out.loss(prediction)


def _same(first: Prediction, second: Prediction) -> bool:
    return all(np.array_equal(one, other, equal_nan=True) for one, other in zip(first, second, strict=True))
