"""Stratified cross-validation folds of labelled cases, which all the models of a training share."""

import math

import numpy as np

from zoo.data.cases import Cases
from zoo.runtime.config import ModelConfig
from zoo.tasks.classify import temperature_scaling
from zoo.tasks.classify.predict import ClassificationResult

FOLDS = 3
SINGLE_FOLD_FROM = 600  # cases, from which one fold is enough to validate on
MAX_HELD_OUT = 1_500


class StratifiedFolds:
    """The folds, and the targets in `wanted`: one-hot classes, or standardised numbers."""

    def __init__(self, cases: Cases, config: ModelConfig, seed: int) -> None:
        self.cases, self.config = cases, config
        truth, count = cases.truth, len(cases.panel)
        if classes := len(cases.label.classes):
            self.centre, self.unit, self.wanted = 0, 1, np.eye(classes, dtype="float32")[truth]
        else:
            self.centre, self.unit = truth.mean(), truth.std()
            self.wanted = ((truth - self.centre) / self.unit).astype("float32")[:, None]
        # Dealing the cases out in order of their labels gives each fold its share of every class.
        self.everything = np.lexsort((np.random.default_rng(seed).random(count), truth))
        if count < SINGLE_FOLD_FROM:
            self.folds = [self.everything[fold::FOLDS] for fold in range(FOLDS)]
        else:
            self.folds = [self.everything[:: max(5, math.ceil(count / MAX_HELD_OUT))]]
        self.held_out = np.concatenate(self.folds)

    def answers(self, logits: np.ndarray, factor: float, offset: np.ndarray) -> ClassificationResult:
        """What a graph would answer for the held-out cases."""
        total, cases = factor * logits + offset, self.cases
        held_out = Cases(cases.panel.take(self.held_out), cases.label, cases.labels[self.held_out])
        numbers = self.centre + self.unit * total[:, 0]
        return ClassificationResult(
            held_out, temperature_scaling.softmax(total) if cases.label.classes else numbers
        )

    def pool(self, logits: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray, ClassificationResult]:
        """Combine and calibrate several models: a factor for each, an offset, and the resulting answers."""
        factors, offset = temperature_scaling.pool(logits, self.wanted[self.held_out], self.wanted.mean(0))
        return factors, offset, self.answers(np.tensordot(factors, logits, 1), 1, offset)
