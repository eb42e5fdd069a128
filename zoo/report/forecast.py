"""A picture of a forecast: a few of its series, each after the history that it follows."""

from pathlib import Path

import numpy as np

from zoo.messages import InputError
from zoo.report.chart import (
    INK,
    MAX_CHARTS,
    Band,
    Chart,
    Line,
    evenly,
    interval_name,
    series_name,
    time_ticks,
)
from zoo.report.image import draw_charts
from zoo.runtime.predictor import Forecast


def draw_forecast(forecast: Forecast, path: str | Path) -> None:
    """Of many series, draws some that are spread evenly through the table."""
    if not len(forecast.series):
        raise InputError("There is nothing to draw: the forecast has no rows. Check --start and --end.")
    series, targets = np.unique(forecast.series), len(forecast.panel.schema.targets)
    count = len(series) * targets
    charts = [_chart(forecast, series[at // targets], at % targets) for at in evenly(count, MAX_CHARTS)]
    title = f"Forecast, {forecast.panel.schema.grid}"
    draw_charts(charts, path, title + (f": {len(charts)} of {count:,} series" if count > len(charts) else ""))


def _chart(forecast: Forecast, series: int, target: int) -> Chart:
    panel, columns = forecast.panel, forecast.columns
    rows = np.flatnonzero(forecast.series == series)[target :: len(panel.schema.targets)]
    ahead = forecast.steps[rows]
    stop = min(panel.lengths[series], ahead[-1] + 1)
    before = np.arange(max(0, min(stop, ahead[0]) - max(4 * len(ahead), 60)), stop)
    lines = [Line("running total" if forecast.cumulative else "forecast", ahead, columns["forecast"][rows])]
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
