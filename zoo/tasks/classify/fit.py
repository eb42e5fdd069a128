"""From labelled cases to a validated, calibrated classifier or regressor."""

from dataclasses import dataclass

import numpy as np

from zoo.data.cases import Cases
from zoo.graph.ridge import RidgeNetwork
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import Summary
from zoo.tasks.classify.folds import StratifiedFolds
from zoo.tasks.classify.graph import Classifier
from zoo.tasks.classify.members import MemberTraining
from zoo.tasks.classify.predict import ClassificationResult
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources


@dataclass(frozen=True)
class OutOfFoldResult:
    """A model's trainings, one for each fold, and their out-of-fold logits."""

    name: str
    trainings: list[MemberTraining]
    logits: np.ndarray


def train(
    cases: Cases, config: ModelConfig, candidates: list[TrainOptions], resources: Resources
) -> tuple[Classifier, Summary, ClassificationResult]:
    """The graph, its summary, and its out-of-fold answers for the held-out cases."""
    folds = StratifiedFolds(cases, config, candidates[0].seed)
    results: list[OutOfFoldResult] = []
    for index, options in enumerate(candidates):
        if not results or resources.time_left() > 0:
            share = resources.share_of_time(1 / (len(candidates) - index))
            results.append(_cross_validate(folds, options, share))
    factors, offset, answers = folds.pool([result.logits for result in results])
    kept = [
        (training, factor / len(result.trainings))
        for result, factor in zip(results, factors, strict=True)
        for training in result.trainings
        if factor
    ]
    graph = Classifier(config, [training.member for training, _ in kept])
    graph.factors.assign(folds.unit * np.array([factor for _, factor in kept]))
    graph.offset.assign(folds.centre + folds.unit * offset)

    validation = {graph.config.model: answers.scores()}
    for result in results:
        validation.setdefault(result.name, folds.pool([result.logits])[2].scores())
    guess = np.log(folds.wanted.mean(0)) if cases.label.classes else np.zeros(1)
    plain = folds.answers(results[0].logits, 0, guess)
    validation["the commonest class" if cases.label.classes else "the mean"] = plain.scores()
    summary = Summary(
        series=len(cases.panel),
        windows=len(folds.held_out),
        steps=sum(
            training.estimator.history.total_steps for result in results for training in result.trainings
        ),
        calibrated=bool(cases.label.classes),
        validation=validation,
        checks=max((training.estimator.history.checks for training, _ in kept), key=bool),
    )
    return graph, summary, answers


def _cross_validate(folds: StratifiedFolds, options: TrainOptions, resources: Resources) -> OutOfFoldResult:
    trainings = [MemberTraining(folds, options, 0)]
    if isinstance(network := trainings[0].member.network, RidgeNetwork):
        return OutOfFoldResult(options.model, trainings, trainings[0].solve(network, resources))
    trainings += [MemberTraining(folds, options, fold) for fold in range(1, len(folds.folds))]
    logits = [
        training.fit(fold, resources.share_of_time(1 / (len(trainings) - index)))
        for index, (training, fold) in enumerate(zip(trainings, folds.folds, strict=True))
    ]
    return OutOfFoldResult(options.model, trainings, np.concatenate(logits))
