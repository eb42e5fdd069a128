"""The page and the picture of a run's errors since it was trained."""

import math
from collections.abc import Sequence

import numpy as np

from zoo.report.chart import GREY, INK, Chart, Line, evenly, interval_name
from zoo.report.page import Alert, Percent, Section, render
from zoo.runtime.manifest import RunManifest
from zoo.runtime.updating.record import Record, validation_errors

MAX_POINTS = 60  # beyond this many periods, neighbours are pooled: one day's coverage is mostly noise


def record_charts(manifest: RunManifest, record: Record) -> list[Chart]:
    size, levels = math.ceil(len(record) / MAX_POINTS), manifest.config.levels
    record = record.pooled((np.arange(len(record)) + -len(record) % size) // size)
    x = np.arange(len(record))
    ticks = {float(at): manifest.config.table.grid.show_at(record.starts[at]) for at in evenly(len(x), 5)}

    def flat(label: str, value: float) -> Line:
        return Line(label, x[[0, -1]], np.full(2, value), INK, dashed=True)

    errors = [
        Line(manifest.config.model, x, record.column("mae")),
        Line("seasonal-naive", x, record.column("naive_mae"), GREY, dashed=True),
    ]
    if validation := validation_errors(manifest).get("mae"):
        errors.append(flat("validation", validation))
    charts = {"MAE": errors, "Bias: forecast less actual": [Line("bias", x, record.column("bias"))]}
    if len(levels) > 1:
        charts[f"Coverage of the {interval_name(levels)}, in percent"] = [
            Line("covered", x, 100 * record.column("coverage")),
            flat("promised", 100 * (levels[-1] - levels[0])),
        ]
        charts["Width of the interval, relative to training"] = [
            Line("factor", x, record.column("interval_factor"))
        ]
    return [Chart(title, lines, ticks=ticks, y_spans=[0]) for title, lines in charts.items()]


def monitoring_report(name: str, manifest: RunManifest, record: Record, reasons: Sequence[str]) -> bytes:
    found = record.overall()
    facts = {
        "MAE": found["mae"],
        "MAE of seasonal-naive": found["naive_mae"],
        "Coverage": None if found["coverage"] is None else Percent(found["coverage"]),
        "Readings scored": int(record.readings.sum()),
    }
    parts: list[str | Alert | Chart] = [*map(Alert, reasons)]
    parts += record_charts(manifest, record) if len(record) else ["Nothing is scored yet."]
    created, updated = (time.replace("T", " ") for time in (manifest.created, manifest.updated or "no time"))
    subtitle = f"Trained at {created}; last updated at {updated}."
    verdict = "Train this model again." if reasons else "Nothing so far calls for training this model again."
    return render(f"{name} since training", subtitle, facts, [Section("Errors over time", parts)], verdict)
