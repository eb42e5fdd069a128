"""`zoo.train(task="classify")` and `task="regress"`: from labelled series to a `Run`."""

from typing import Any

from zoo.api import assembly
from zoo.api.run import Run
from zoo.data.cases import read_cases
from zoo.messages import InputError, log
from zoo.runtime import folder
from zoo.tasks.classify import plan
from zoo.training.options import TrainOptions
from zoo.training.session import Session


def train_classifier(data: Any, options: TrainOptions, session: Session) -> Run:
    """Read, plan, fit and assemble, as for a forecaster. A regressor is trained the same way."""
    candidates = plan.candidates(options)
    if data is None:
        raise InputError(f"--task {options.task} needs labelled data: a long table, or a .ts file.")
    cases = read_cases(data, options, options.label, options.task == "classify")
    config, context = plan.plan(cases, candidates[0])
    for note in *cases.panel.notes, *cases.cut(context):
        log.info(note)
    resources = session.begin(options, cases.panel, cases.labels.tolist(), spreads=False)
    from zoo.tasks.classify import fit
    from zoo.tasks.classify.report import classifier_report

    candidates = [candidate.replace(context=context) for candidate in candidates]
    graph, summary, answers = fit.train(cases, config, candidates, resources)
    manifest = assembly.new_manifest(graph.config, summary, cases.panel, options, session.started, data)
    return assembly.run_of(graph, manifest, {folder.REPORT: classifier_report(manifest, answers)})
