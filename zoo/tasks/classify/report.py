"""The report of a classifier or a regressor."""

import numpy as np

from zoo import metrics
from zoo.report.chart import GREY, Chart, Line, shortened
from zoo.report.page import Section, Table
from zoo.report.svg import round_ticks
from zoo.runtime.manifest import RunManifest
from zoo.tasks.classify.predict import HEADINGS, ClassificationResult
from zoo.tasks.forecast.report import run_page

MAX_CLASSES_SHOWN = 30


def labelling_report(manifest: RunManifest, answers: ClassificationResult) -> bytes:
    """`answers` are for the held-out cases."""
    validation = manifest.summary.validation
    facts: dict[str, object] = {HEADINGS[name]: value for name, value in answers.scores().items()}
    text = (
        f"Each of these {len(answers.predicted):,} series was predicted by a model that had not seen it. "
        "They also set the calibration and the models' shares, so the figures can flatter a little."
    )
    table = Table(["model", *facts], [[model, *scores.values()] for model, scores in validation.items()])
    details = (
        [_confusion(answers), _reliability(answers)] if answers.cases.label.classes else [_scatter(answers)]
    )
    return run_page(
        manifest, manifest.config.signature(), facts, [Section("Accuracy", [text, table]), *details]
    )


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
    stated, right = answers.predicted.max(1), answers.predicted.argmax(1) == answers.cases.truth
    groups = np.array_split(np.argsort(stated), np.clip(len(stated) // 15, 1, 8))
    rows = [[len(group), float(stated[group].mean()), float(right[group].mean())] for group in groups]
    text = "From least to most certain. If the probabilities are calibrated, the last two columns agree."
    return Section("Calibration", [text, Table(["series", "stated probability", "share right"], rows)])


def _scatter(answers: ClassificationResult) -> Section:
    truth = answers.cases.truth
    ends = np.array([truth.min(), truth.max()])
    lines = [
        Line("predicted", truth, answers.predicted, dots=True),
        Line("exact", ends, ends, GREY, dashed=True),
    ]
    chart = Chart(
        shortened(answers.cases.label.column), lines, ticks=round_ticks(*ends), x_label="true value"
    )
    return Section("Predicted against true", [chart])
