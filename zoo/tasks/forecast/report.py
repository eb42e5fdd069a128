"""A run's `report.html`."""

from typing import TYPE_CHECKING

import numpy as np

from zoo.data.hierarchy import bottom_count, without_totals
from zoo.metrics import HEADINGS
from zoo.report import accuracy
from zoo.report.chart import PALETTE, Chart, Line, shortened
from zoo.report.outlook import outlook_section
from zoo.report.page import Alert, Code, Section, Table, render
from zoo.report.scorecard import Predicted, Scorecard
from zoo.report.series_table import MAX_CHARTS, series_section, verdict
from zoo.runtime.manifest import RunManifest, Summary
from zoo.runtime.predictor import Predictor
from zoo.runtime.signature import Signature

if TYPE_CHECKING:
    from zoo.tasks.forecast.fit import Trained

FITTED_COVERAGE = "Coverage was calibrated on these same windows, so only a backtest can confirm it."
UNTESTED = "since they were too short to hold any out, or not in the sample that training was checked on"
MEASURES = (
    "Lower is better, except that bias should be near zero and coverage near what the interval promises. "
    "MASE is the mean absolute error over each series' usual change in a season."
)
CALL = """\
import json
import numpy as np
import onnxruntime

signature = json.load(open("export/signature.json"))
request = signature["example"]["request"]  # put your own values here
inputs = {
    tensor["name"]: np.array(request[tensor["name"]], tensor["dtype"].replace("string", "object"))
    for tensor in signature["inputs"]
}
print(onnxruntime.InferenceSession("export/model.onnx").run(None, inputs))"""


def training_report(manifest: RunManifest, trained: "Trained", predictor: Predictor | None = None) -> bytes:
    """For a manager first: the verdict, the coming forecast and every series. The technical part follows."""
    held_out, config, signature = trained.held_out, manifest.config, trained.graph.signature
    outlook = [outlook_section(predictor, without_totals(held_out.panel))] if predictor else []
    if not len(held_out.windows):
        alert = Alert("The data was too short to hold any out, so this model's error is unknown.")
        return run_page(manifest, signature, {}, [Section("Accuracy", [alert]), *outlook])
    whole = _scorecard(trained, np.ones(len(held_out.windows), bool))
    # Errors of totals are on another scale, so they stay out of the overall figures.
    card = _scorecard(trained, held_out.windows.series < bottom_count(held_out.panel))
    metric, remarks = card.metric_for(config.point), [FITTED_COVERAGE] * manifest.summary.calibrated
    sections = [
        *outlook,
        series_section(whole, metric, UNTESTED),
        _accuracy(card, metric, manifest.summary),
        accuracy.example_section(card) if len(card.series) > MAX_CHARTS else Section("", []),
        accuracy.step_section(card, *remarks),
    ]
    facts = {"Series": manifest.summary.series, "Horizon": config.horizon, "Model": config.model}
    return run_page(manifest, signature, facts, sections, verdict(card, metric))


def _scorecard(trained: "Trained", rows: np.ndarray) -> Scorecard:
    """The model and the baselines on some of the held-out windows."""
    held_out, config = trained.held_out.only(rows), trained.graph.config
    forecasts = {config.model: Predicted(trained.point[rows], trained.quantiles[rows])}
    for name, point in trained.baselines.items():
        forecasts.setdefault(name, Predicted(point[rows]))
    panel, windows, actual, scale = held_out.panel, held_out.windows, held_out.actual, held_out.scale
    return Scorecard(panel, windows, actual, scale, forecasts, config.levels, config.cumulative)


def run_page(
    manifest: RunManifest,
    signature: Signature,
    facts: dict[str, object],
    sections: list[Section],
    verdict: str = "",
) -> bytes:
    """A task's own facts and sections, then what every run shows: training, the data, and how to export."""
    data = "the demo set" if manifest.demo else manifest.source or "a table from Python"
    steps = f"{manifest.summary.steps:,} steps and " if manifest.summary.steps else ""
    effort = f"{steps}{manifest.summary.seconds:.1f} s"
    subtitle = f"Trained on {data} at {manifest.created.replace('T', ' ')}, in {effort}."
    shared = [_losses(manifest.summary), _reading(manifest, signature), _using(signature)]
    kind = "Forecast of" if signature.task == "forecast" else f"{signature.model}:"
    title = f"{kind} {shortened(', '.join(signature.table.targets))}"
    return render(title, subtitle, facts, [*sections, *shared], verdict)


def _accuracy(card: Scorecard, metric: str, summary: Summary) -> Section:
    errors = {model: card.overall(model)[metric] or 0 for model in card.forecasts}
    better = [model for model, error in errors.items() if error < errors[card.model] * 0.999]
    alerts = []
    if better:
        alerts.append(
            Alert(f"By {HEADINGS[metric]}, {card.model} did worse than {' and '.join(better)} here.")
        )
    text = (
        "The errors on the windows that were held out of training. They also chose when to stop, so they can "
        "flatter; the command zoo backtest uses windows that decided nothing."
    )
    raw = summary.validation.get(card.model, {}).get("raw_coverage")
    if summary.calibrated and raw is not None:
        text += f" The intervals were calibrated here too: before that, they covered {raw:.0%}."
    elif card.levels and not summary.calibrated:
        alerts.append(Alert("Too few values were held out to calibrate the intervals."))
    return Section("Accuracy in detail", [*alerts, text, accuracy.error_table(card), MEASURES])


def _losses(summary: Summary) -> Section:
    if not summary.checks:
        return Section("Training", [])
    steps, training, validation = np.array([[c.step, c.training, c.validation] for c in summary.checks]).T
    charts = [
        Chart(
            "Training loss", [Line("mean since the last check", steps, training)], x_label="training steps"
        ),
        Chart(
            "Validation loss",
            [Line("held-out windows", steps, validation, PALETTE[1])],
            x_label="training steps",
        ),
    ]
    return Section(
        "Training", ["The two are scaled differently: compare their shapes, not their heights.", charts]
    )


def _reading(manifest: RunManifest, signature: Signature) -> Section:
    table = signature.table
    columns = {"Id": table.id, "Time": table.time, "Target": table.targets}
    for covariate in table.covariates:
        role = f"{covariate.role.capitalize()} covariates"
        columns[role] = (*columns.get(role, ()), covariate.name)
    facts = {role: ", ".join(names) for role, names in columns.items() if names} | {
        "Series": f"{manifest.summary.series:,}",
        "Frequency": ", ".join(filter(None, (str(table.grid), table.grid.zone))),
        "Context": f"{signature.context:,} steps",
        "Options given": ", ".join(f"{name} = {value}" for name, value in manifest.options.items()) or "none",
    }
    return Section("How the data was read", [*manifest.notes, Table([], list(facts.items()))])


def _using(signature: Signature) -> Section:
    tensors = [
        [tensor.name, way, tensor.dtype, f"[{', '.join(map(str, tensor.shape))}]", tensor.column or ""]
        for way, group in (("in", signature.inputs), ("out", signature.outputs))
        for tensor in group
    ]
    return Section(
        "Export and call this model",
        [
            "With RUN as the folder that holds this page:",
            Code("zoo export --run RUN --format onnx -o export/model.onnx\nzoo serve --run RUN"),
            "The exported file takes raw values, oldest first, with NaN where one is missing.",
            Table(["tensor", "direction", "type", "shape", "column"], tensors),
            Code(CALL),
        ],
    )
