"""The report of a classifier or a regressor."""

import numpy as np

from zoo import metrics
from zoo.report.chart import GREY, MAX_POINTS, RED, Chart, Line, evenly, shortened
from zoo.report.page import Section, Table, render
from zoo.report.svg import round_ticks
from zoo.runtime.manifest import RunManifest
from zoo.tasks.classify.predict import HEADINGS, ClassificationResult
from zoo.tasks.forecast.report import run_page

MAX_CLASSES_SHOWN = 30


def classifier_report(manifest: RunManifest, answers: ClassificationResult) -> bytes:
    """`answers` are for the held-out cases."""
    validation = manifest.summary.validation
    facts: dict[str, object] = {HEADINGS[name]: value for name, value in answers.scores().items()}
    text = (
        f"Each of these {len(answers.predicted):,} series was predicted by a model that had not seen it. "
        "They also set the calibration and the models' shares, so the figures can flatter a little."
    )
    table = Table(["model", *facts], [[model, *scores.values()] for model, scores in validation.items()])
    sections = [Section("Accuracy", [text, table]), *_details(answers)]
    return run_page(manifest, manifest.config.signature(), facts, sections)


def result_page(answers: ClassificationResult) -> bytes:
    """The page of a saved run's predictions for a table."""
    facts = {HEADINGS[name]: value for name, value in answers.scores().items()}
    sections = _details(answers) if facts else [Section("Predictions", [result_chart(answers)])]
    return render("Predictions", f"For {len(answers.predicted):,} series.", facts, sections)


def result_chart(answers: ClassificationResult) -> Chart:
    """A regressor's numbers against the true ones; otherwise each series' top probability or number."""
    cases = answers.cases
    if not cases.label.classes and cases.labelled.any():
        return _scatter(answers)
    values = answers.predicted.max(1) if cases.label.classes else answers.predicted
    order = np.argsort(values)
    shown = evenly(len(order), MAX_POINTS)
    wrong = np.zeros(len(shown), bool)
    if cases.label.classes:
        wrong = (cases.labelled & (answers.predicted.argmax(1) != cases.truth))[order[shown]]
    name = "probability of the chosen class" if cases.label.classes else "predicted"
    lines = [Line(name, shown, values[order[shown]], dots=True)]
    if wrong.any():
        lines.append(Line("wrong", shown[wrong], values[order[shown[wrong]]], RED, dots=True))
    return Chart(
        shortened(cases.label.column), lines, ticks=round_ticks(0, len(order)), x_label="series, in order"
    )


def _details(answers: ClassificationResult) -> list[Section]:
    if answers.cases.label.classes:
        return [_confusion(answers), _reliability(answers)]
    return [Section("Predicted against true", [_scatter(answers)])]


def _confusion(answers: ClassificationResult) -> Section:
    counts = answers.confusion()[:-1]
    shown = np.sort(np.argsort(-counts.sum(1), kind="stable")[:MAX_CLASSES_SHOWN])
    names = [shortened(answers.cases.label.classes[index]) for index in shown]
    shares = np.nan_to_num(metrics.ratio(counts, counts.sum(1, keepdims=True)))[np.ix_(shown, shown)]
    rows = [[name, *row] for name, row in zip(names, counts[np.ix_(shown, shown)].tolist(), strict=True)]
    shades = {(row, column + 1): float(share) for (row, column), share in np.ndenumerate(shares)}
    text = "A row for each true class, and a column for each predicted one."
    if len(shown) < len(counts):
        text += f" These are the {len(shown)} commonest of {len(counts):,}."
    return Section("Confusion matrix", [text, Table(["true class", *names], rows, shades)])


def _reliability(answers: ClassificationResult) -> Section:
    known = answers.cases.labelled
    predicted = answers.predicted[known]
    stated, right = predicted.max(1), predicted.argmax(1) == answers.cases.truth[known]
    groups = np.array_split(np.argsort(stated), np.clip(len(stated) // 15, 1, 8))
    rows = [[len(group), float(stated[group].mean()), float(right[group].mean())] for group in groups]
    text = "From least to most certain. If the probabilities are calibrated, the last two columns agree."
    return Section("Calibration", [text, Table(["series", "stated probability", "share right"], rows)])


def _scatter(answers: ClassificationResult) -> Chart:
    known = answers.cases.labelled
    truth = answers.cases.truth[known]
    ends = np.array([truth.min(), truth.max()])
    lines = [
        Line("predicted", truth, answers.predicted[known], dots=True),
        Line("exact", ends, ends, GREY, dashed=True),
    ]
    return Chart(shortened(answers.cases.label.column), lines, ticks=round_ticks(*ends), x_label="true value")
