"""A picture of a forecast: a few of its series, each after the history that it follows."""

from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from zoo.data.hierarchy import bottom_count
from zoo.messages import InputError
from zoo.report.chart import (
    GREY,
    INK,
    MAX_CHARTS,
    PALETTE,
    RED,
    Band,
    Chart,
    Line,
    evenly,
    interval_name,
    series_name,
    shortened,
    time_ticks,
)
from zoo.report.image import draw_charts
from zoo.runtime.components import PREFIX
from zoo.runtime.predictor import Forecast

if TYPE_CHECKING:
    from matplotlib.figure import Figure

VISIBLE = 1e-3  # of the forecast; a smaller part is not drawn


def draw_forecast(forecast: Forecast, path: str | Path | None) -> "Figure":
    """Of many series, draws the first totals, or else some that are spread evenly through the table."""
    if not len(forecast.series):
        raise InputError("There is nothing to draw: the forecast has no rows. Check --start and --end.")
    series, targets = np.unique(forecast.series), len(forecast.panel.schema.targets)
    count, with_parts = len(series) * targets, PREFIX + "trend" in forecast.columns
    most, bottom = MAX_CHARTS // (1 + with_parts), series.searchsorted(bottom_count(forecast.panel)) * targets
    chosen = np.arange(bottom, count)[:most] if bottom < count else evenly(count, most)
    charts = [chart for at in chosen for chart in charts_of(forecast, series[at // targets], at % targets)]
    title = f"Forecast, {forecast.panel.schema.grid}"
    return draw_charts(
        charts, path, title + (f": {len(chosen)} of {count:,} series" if count > len(chosen) else "")
    )


def charts_of(forecast: Forecast, series: int, target: int) -> list[Chart]:
    """A series' forecast, and then its parts, if it has any beside the trend."""
    charts = [forecast_chart(forecast, series, target)]
    if PREFIX + "trend" in forecast.columns:
        charts.append(parts_chart(forecast, series, target))
    return [chart for chart in charts if chart.lines]


def parts_chart(forecast: Forecast, series: int, target: int) -> Chart:
    """What is added to the trend, which `forecast_chart` shows. A part that is always zero is left out."""
    panel = forecast.panel
    rows = np.flatnonzero(forecast.series == series)[target :: len(panel.schema.targets)]
    ahead, size = forecast.steps[rows], np.abs(forecast.columns["forecast"][rows]).max()
    parts = {
        name.removeprefix(PREFIX): values[rows]
        for name, values in forecast.columns.items()
        if name.startswith(PREFIX)
    }
    del parts["trend"]
    lines = [
        Line(shortened(name), ahead, values, GREY if name == "other" else colour, dashed=name == "other")
        for (name, values), colour in zip(parts.items(), cycle(PALETTE[1:]))
        if np.abs(values).max() > VISIBLE * size
    ]
    ticks = time_ticks(panel, series, ahead, ahead[0])
    return Chart(
        f"{series_name(panel, series, target)}: added to the trend",
        lines,
        ticks=ticks,
        y_spans=[-0.01 * size, 0.01 * size],
    )


def forecast_chart(forecast: Forecast, series: int, target: int) -> Chart:
    """One series' forecast and its interval, after the end of its history."""
    panel, columns = forecast.panel, forecast.columns
    rows = np.flatnonzero(forecast.series == series)[target :: len(panel.schema.targets)]
    ahead = forecast.steps[rows]
    stop = min(panel.lengths[series], ahead[-1] + 1)
    before = np.arange(max(0, min(stop, ahead[0]) - max(4 * len(ahead), 60)), stop)
    lines = [Line("running total" if forecast.cumulative else "forecast", ahead, columns["forecast"][rows])]
    for name, label in (PREFIX + "trend", "trend"), ("against", "other plan"):
        if name in columns:
            lines.append(
                Line(label, ahead, columns[name][rows], GREY if label == "trend" else RED, dashed=True)
            )
    if len(before):
        lines.insert(0, Line("history", before, panel.target[panel.offsets[series] + before, target], INK))
    names = [name for name in columns if name.startswith("q")]
    bands = []
    if len(names) > 1:
        interval = interval_name([float(name[1:]) for name in names])
        bands.append(Band(interval, ahead, columns[names[0]][rows], columns[names[-1]][rows]))
    steps = np.arange(min([*before[:1], ahead[0]]), ahead[-1] + 1)
    return Chart(
        series_name(panel, series, target), lines, bands, ticks=time_ticks(panel, series, steps, ahead[0])
    )
