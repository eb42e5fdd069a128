"""Pictures and a page of a table's anomalies."""

from pathlib import Path
from typing import Any

import numpy as np

from zoo.report.chart import MAX_CHARTS, MAX_POINTS, RED, Chart, Line, outline, series_name, time_ticks
from zoo.report.image import draw_charts
from zoo.report.page import Section, Table
from zoo.runtime.anomalies.flagging import Flags
from zoo.runtime.anomalies.tail import Alarm
from zoo.runtime.manifest import RunManifest
from zoo.tasks.forecast.report import run_page

MAX_EVENTS = 50


def draw_anomalies(flags: Flags, path: str | Path) -> None:
    draw_charts(_charts(flags), path, f"Anomalies: {len(flags.events):,} event(s)")


def anomaly_report(manifest: RunManifest, alarm: Alarm, flags: Flags, figures: dict[str, Any]) -> bytes:
    events, show = flags.events, flags.panel.schema.grid.show
    shown = np.sort(np.argsort(-flags.score[events.peak, events.target])[:MAX_EVENTS])
    rows = [
        [
            series_name(flags.panel, events.series[at], events.target[at]),
            *(show(flags.times[ends[at]]) for ends in (events.first, events.last, events.peak)),
            *(
                float(part[events.peak[at], events.target[at]])
                for part in (flags.panel.target, flags.forecast, flags.score)
            ),
        ]
        for at in shown
    ]
    text = (
        "A score is a point's distance from its forecast in standard deviations, or more if the level has "
        "strayed far from its usual range. At a false-alarm rate of "
        f"{alarm.rate:g}, chance would flag about {alarm.rate * figures['scored']:,.1f} of these points."
    )
    table = Table(["series", "start", "end", "peak", "value", "forecast", "score"], rows)
    more = [f"The {MAX_EVENTS} highest of {len(events):,}."] if len(events) > MAX_EVENTS else []
    sections = [
        Section("Anomalies", [text, *_charts(flags)]),
        Section("Events", [*more, table] if rows else []),
    ]
    facts = {name.capitalize(): value for name, value in figures.items() if name != "rate"}
    return run_page(manifest, manifest.config.replace(alarm=alarm).signature(), facts, sections)


def _charts(flags: Flags) -> list[Chart]:
    """The series with the highest scores."""
    highest = np.maximum.reduceat(np.nan_to_num(flags.score), flags.panel.offsets[:-1])
    chosen = np.argsort(-highest, axis=None, kind="stable")[:MAX_CHARTS]
    return [_chart(flags, *divmod(int(at), highest.shape[1])) for at in chosen]


def _chart(flags: Flags, series: int, target: int) -> Chart:
    panel = flags.panel
    rows = slice(panel.offsets[series], panel.offsets[series] + panel.lengths[series])
    values, flagged = panel.target[rows, target], np.flatnonzero(flags.anomaly[rows, target])
    scored = np.flatnonzero(np.isfinite(flags.score[rows, target]))
    flagged = flagged[np.argsort(-flags.score[rows, target][flagged])[:MAX_POINTS]]
    lines = [outline("value", values), Line("anomaly", flagged, values[flagged], RED, dots=True)]
    ticks = time_ticks(panel, series, np.arange(len(values)), 0)
    return Chart(
        series_name(panel, series, target), lines, rules=[at for at in scored[:1] if at], ticks=ticks
    )
