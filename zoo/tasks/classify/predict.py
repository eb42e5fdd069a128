"""Tables in, a class or a number for each series out; and how right those are."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from zoo import metrics
from zoo.data.cases import Cases, read_cases_as
from zoo.data.options import FileOptions
from zoo.data.output import series_table
from zoo.messages import listed, log
from zoo.report.result import Result
from zoo.runtime.inputs import run_windows
from zoo.runtime.manifest import Scores
from zoo.runtime.predictor import Predictor
from zoo.runtime.signature import Engine, Signature

if TYPE_CHECKING:
    from matplotlib.figure import Figure

HEADINGS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "log_loss": "log loss",
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
}


@dataclass(frozen=True)
class ClassificationResult(Result):
    """The result of `Run.classify_rows`: what was predicted for each series, and how right that is."""

    cases: Cases
    predicted: np.ndarray
    """The probabilities as `[series, classes]`, or a regressor's numbers as `[series]`."""

    def table(self, like: object = None) -> Any:
        """A row for each series, as a pandas table if `like` is one, or else as a polars table."""
        label, columns = self.cases.label, {"label": self.predicted}
        if label.classes:
            columns = {"label": label.typed()[self.predicted.argmax(1)]}
            columns |= {f"p_{name}": p for name, p in zip(label.classes, self.predicted.T, strict=True)}
        return series_table(self.cases.panel, np.arange(len(self.predicted)), columns, like)

    def confusion(self) -> np.ndarray:
        """Counts `[true class, predicted class]`. A last row holds the classes that training did not meet."""
        known, count = self.cases.labelled, len(self.cases.label.classes)
        counts = np.zeros((count + 1, count), int)
        np.add.at(counts, (self.cases.truth[known], self.predicted[known].argmax(1)), 1)
        return counts

    def scores(self) -> Scores:
        """Accuracy, macro F1 and log loss, or MAE, RMSE and R², over the series that have a label."""
        known = self.cases.labelled
        truth, predicted = self.cases.truth[known], self.predicted[known]
        if not known.any():
            return {}
        if not self.cases.label.classes:
            error = predicted - truth
            found = {
                "mae": np.abs(error).mean(),
                "rmse": np.sqrt(np.mean(error**2)),
                "r2": 1 - metrics.ratio(np.mean(error**2), truth.var()),
            }
        else:
            counts, met = self.confusion(), np.flatnonzero(truth >= 0)
            found = {
                "accuracy": counts.trace() / counts.sum(),
                "macro_f1": metrics.known_mean(
                    metrics.ratio(2 * counts.diagonal(), counts.sum(0) + counts.sum(1)[:-1])
                ),
                "log_loss": metrics.known_mean(-np.log(np.maximum(predicted[met, truth[met]], 1e-15))),
            }
        return {name: metrics.figure(value) for name, value in found.items()}

    def figures(self) -> dict[str, Any]:
        found = {"series": int(self.cases.labelled.sum()), **self.scores()}
        if classes := self.cases.label.classes:
            return found | {"classes": classes, "confusion": self.confusion()[:-1].tolist()}
        return found

    def _page(self) -> bytes:
        from zoo.tasks.classify.report import result_page

        return result_page(self)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.image import draw_charts
        from zoo.tasks.classify.report import result_chart

        return draw_charts([result_chart(self)], path, "Predictions")


def classify(predictor: Predictor, source: Any, options: FileOptions) -> ClassificationResult:
    """Read a user's table as the run's own was read, and label each series in it."""
    signature = predictor.signature
    assert signature.label
    cases = read_cases_as(source, signature.table, signature.label, options)
    predictor.admit(cases.panel)
    return label_cases(signature, predictor.engine, cases)


def label_cases(signature: Signature, engine: Engine, cases: Cases) -> ClassificationResult:
    assert signature.label
    for note in *cases.panel.notes, *cases.cut(signature.context):
        log.info(note)
    if signature.task == "classify" and (unmet := cases.labelled & (cases.truth < 0)).any():
        log.warning(
            f"{unmet.sum():,} series have a label unseen in training: "
            f"{listed(np.unique(cases.labels[unmet]))}. "
            f"This run can only answer {listed(signature.label.classes)}, so they count as errors. "
            "To add a class, train again with series of it."
        )
    outputs = run_windows(signature, engine, cases.panel, cases.windows)
    return ClassificationResult(cases, outputs.get("probabilities", outputs["label"]))
