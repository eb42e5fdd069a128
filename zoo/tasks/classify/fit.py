"""From labelled cases to a validated, calibrated classifier or regressor."""

import math
import time
from dataclasses import dataclass

import numpy as np

from zoo.data.cases import Cases
from zoo.distributed.strategy import team
from zoo.graph.ridge import RidgeNetwork
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import Summary
from zoo.tasks.classify.estimator import ClassifierEstimator
from zoo.tasks.classify.folds import StratifiedFolds
from zoo.tasks.classify.graph import Classifier
from zoo.tasks.classify.predict import ClassificationResult
from zoo.training.loop import part_way
from zoo.training.options import TrainOptions


@dataclass(frozen=True)
class OutOfFoldResult:
    """A model's networks, and their logits for the held-out cases from before they saw them."""

    name: str
    estimators: list[ClassifierEstimator]
    logits: np.ndarray


def train(
    cases: Cases, config: ModelConfig, candidates: list[TrainOptions], deadline: float = math.inf
) -> tuple[Classifier, Summary, ClassificationResult]:
    """Also returns what the graph would have answered for the held-out cases."""
    folds, entries = StratifiedFolds(cases, config, candidates[0].seed), list[OutOfFoldResult]()
    for index, options in enumerate(candidates):
        if not entries or team().broadcast(deadline - time.monotonic()) > 0:
            entries.append(_cross_validate(folds, options, part_way(deadline, 1 / (len(candidates) - index))))
    factors, offset, answers = folds.pool([entry.logits for entry in entries])
    kept = [
        (estimator, factor / len(entry.estimators))
        for entry, factor in zip(entries, factors, strict=True)
        for estimator in entry.estimators
        if factor
    ]
    graph = Classifier(config, [estimator.member for estimator, _ in kept])
    graph.factors.assign(folds.unit * np.array([factor for _, factor in kept]))
    graph.offset.assign(folds.centre + folds.unit * offset)

    validation = {graph.config.model: answers.scores()}
    for entry in entries:
        validation.setdefault(entry.name, folds.pool([entry.logits])[2].scores())
    guess = np.log(folds.wanted.mean(0)) if cases.label.classes else np.zeros(1)
    plain = folds.answers(entries[0].logits, 0, guess)
    validation["the commonest class" if cases.label.classes else "the mean"] = plain.scores()
    summary = Summary(
        series=len(cases.panel),
        windows=len(folds.held_out),
        steps=sum(estimator.taken for entry in entries for estimator in entry.estimators),
        calibrated=bool(cases.label.classes),
        validation=validation,
        checks=next((estimator.checks for estimator, _ in kept if estimator.checks), []),
    )
    return graph, summary, answers


def _cross_validate(folds: StratifiedFolds, options: TrainOptions, deadline: float) -> OutOfFoldResult:
    estimators = [ClassifierEstimator(folds, options, 0)]
    if isinstance(network := estimators[0].member.network, RidgeNetwork):
        return OutOfFoldResult(options.model, estimators, estimators[0].solve(network))
    estimators += [ClassifierEstimator(folds, options, fold) for fold in range(1, len(folds.folds))]
    logits = [
        estimator.fit(fold, part_way(deadline, 1 / (len(estimators) - index)))
        for index, (estimator, fold) in enumerate(zip(estimators, folds.folds, strict=True))
    ]
    return OutOfFoldResult(options.model, estimators, np.concatenate(logits))
