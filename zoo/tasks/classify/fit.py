"""From labelled cases to a validated, calibrated classifier or regressor."""

import math
import time
from dataclasses import dataclass

import numpy as np

from zoo.data.cases import Cases
from zoo.distributed.strategy import team
from zoo.graph.ridge import RidgeNetwork
from zoo.runtime.config import Blueprint
from zoo.runtime.manifest import Summary
from zoo.tasks.classify.estimator import Pupil
from zoo.tasks.classify.folds import Course
from zoo.tasks.classify.graph import Classifier
from zoo.tasks.classify.predict import Labelling
from zoo.training.loop import part_way
from zoo.training.options import TrainOptions


@dataclass(frozen=True)
class Entry:
    """A model's networks, and their evidence for the held-out cases from before they saw them."""

    name: str
    pupils: list[Pupil]
    evidence: np.ndarray


def train(
    cases: Cases, blueprint: Blueprint, entrants: list[TrainOptions], deadline: float = math.inf
) -> tuple[Classifier, Summary, Labelling]:
    """Also returns what the graph would have answered for the held-out cases."""
    course, entries = Course(cases, blueprint, entrants[0].seed), list[Entry]()
    for index, options in enumerate(entrants):
        if not entries or team().agreed(deadline - time.monotonic()) > 0:
            entries.append(_enter(course, options, part_way(deadline, 1 / (len(entrants) - index))))
    factors, offset, answers = course.pool([entry.evidence for entry in entries])
    kept = [
        (pupil, factor / len(entry.pupils))
        for entry, factor in zip(entries, factors, strict=True)
        for pupil in entry.pupils
        if factor
    ]
    graph = Classifier(blueprint, [pupil.voter for pupil, _ in kept])
    graph.factors.assign(course.unit * np.array([factor for _, factor in kept]))
    graph.offset.assign(course.centre + course.unit * offset)

    validation = {graph.blueprint.model: answers.scores()}
    for entry in entries:
        validation.setdefault(entry.name, course.pool([entry.evidence])[2].scores())
    guess = np.log(course.wanted.mean(0)) if cases.label.classes else np.zeros(1)
    plain = course.answers(entries[0].evidence, 0, guess)
    validation["the commonest class" if cases.label.classes else "the mean"] = plain.scores()
    summary = Summary(
        series=len(cases.panel),
        windows=len(course.held_out),
        steps=sum(pupil.taken for entry in entries for pupil in entry.pupils),
        calibrated=bool(cases.label.classes),
        validation=validation,
        checks=next((pupil.checks for pupil, _ in kept if pupil.checks), []),
    )
    return graph, summary, answers


def _enter(course: Course, options: TrainOptions, deadline: float) -> Entry:
    pupils = [Pupil(course, options, 0)]
    if isinstance(network := pupils[0].voter.network, RidgeNetwork):
        return Entry(options.model, pupils, pupils[0].solve(network))
    pupils += [Pupil(course, options, fold) for fold in range(1, len(course.folds))]
    evidence = [
        pupil.learn(fold, part_way(deadline, 1 / (len(pupils) - index)))
        for index, (pupil, fold) in enumerate(zip(pupils, course.folds, strict=True))
    ]
    return Entry(options.model, pupils, np.concatenate(evidence))
