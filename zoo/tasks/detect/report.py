"""Pictures and a page of a table's anomalies."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.report.chart import MAX_CHARTS, MAX_POINTS, RED, Chart, Line, outline, series_name, time_ticks
from zoo.report.image import draw_charts
from zoo.report.page import Link, Section, Table
from zoo.tasks.detect.points import ScoredPoints

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_EVENTS = 50
MARGIN = 48  # steps that an event's chart shows on each side, at least
CAUSES = (
    "The cause is what stood out most: the shape of the latest readings, their distance from earlier seasons "
    "or from the forecast, their calm, their relation to the other metrics, or a stuck or missing reading."
)


def draw_anomalies(points: ScoredPoints, path: str | Path | None) -> "Figure":
    return draw_charts(_overviews(points), path, f"Anomalies: {len(points.events):,} event(s)")


def sections(points: ScoredPoints) -> list[Section]:
    """The series with the highest scores; the events, each a link; and the chart that each leads to."""
    events, figures, show = points.events, points.figures(), points.panel.schema.grid.show
    heights = points.score[events.peak, events.target]
    shown = np.sort(np.argsort(-heights)[:MAX_EVENTS])
    causes, several = points.causes(), points.score.shape[1] > 1
    rows, charts = [], []
    for event in shown.tolist():
        first, last, peak, target = (
            part[event] for part in (events.first, events.last, events.peak, events.target)
        )
        start, end = map(show, points.times(np.array([first, last])))
        name = series_name(points.panel, events.series[event], target)
        drivers = [points.drivers(event)] if several else []
        numbers = (part[peak, target] for part in (points.panel.target, points.forecast, points.score))
        cells = [float(number) if np.isfinite(number) else None for number in numbers]
        rows.append(
            [Link(start, f"event-{event}"), end, int(last - first + 1), name, *drivers, causes[event], *cells]
        )
        margin = max(MARGIN, last - first)
        chart = _chart(points, events.series[event], target, first - margin, last + margin + 1)
        charts.append(replace(chart, title=f"{start}: {name} ({causes[event]})", anchor=f"event-{event}"))

    text = [
        f"The threshold, {points.alarm.threshold:.1f}, is set for "
        f"about one false event in {1 / points.alarm.rate:,.0f} steps of a series."
    ]
    if figures["unscored"]:
        text.append(
            f"{figures['unscored']:,} readings had too little before them to be judged, and have no score."
        )
    header = [
        "start",
        "end",
        "steps",
        "series",
        *["columns"] * several,
        "cause",
        "value",
        "forecast",
        "score",
    ]
    more = [f"The {MAX_EVENTS} highest of {len(events):,}."] if len(events) > MAX_EVENTS else []
    return [
        Section("Anomalies", [*text, *_overviews(points)]),
        Section("Events", [*more, Table(header, rows), CAUSES] if rows else ["There is none."]),
        Section("Each event", [charts] if charts else []),
    ]


def _overviews(points: ScoredPoints) -> list[Chart]:
    offsets = points.panel.offsets
    highest = np.maximum.reduceat(np.nan_to_num(points.score), offsets[:-1])
    chosen = (divmod(int(at), highest.shape[1]) for at in np.argsort(-highest, None, "stable")[:MAX_CHARTS])
    return [_chart(points, series, target, offsets[series], offsets[series + 1]) for series, target in chosen]


def _chart(points: ScoredPoints, series: int, target: int, first: int, stop: int) -> Chart:
    """The panel's rows from `first` up to `stop`, as far as they belong to the series."""
    panel, events, offset = points.panel, points.events, points.panel.offsets[series]
    first, stop = max(first, offset), min(stop, offset + panel.lengths[series])
    values, score = panel.target[first:stop, target], points.score[first:stop, target]
    flagged = np.flatnonzero(points.anomaly[first:stop, target])
    flagged = flagged[np.argsort(-score[flagged])[:MAX_POINTS]]
    line, step = outline("value", values), first - offset
    lines = [replace(line, x=line.x + step), Line("anomaly", flagged + step, values[flagged], RED, dots=True)]
    inside = np.flatnonzero((events.last >= first) & (events.first < stop))[:MAX_POINTS]
    edges = np.clip([events.first[inside] - 0.5, events.last[inside] + 0.5], first, stop - 1) - offset
    return Chart(
        series_name(panel, series, target),
        lines,
        rules=[at + step for at in np.flatnonzero(np.isfinite(score))[:1] if at],
        ticks=time_ticks(panel, series, np.arange(step, stop - offset), 0),
        spans=list(zip(*edges.tolist(), strict=True)),
    )
