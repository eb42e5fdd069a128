"""A picture of a table: a few of its series, with their missing steps and outliers."""

import numpy as np

from zoo.data.panel import Panel
from zoo.report import chart
from zoo.report.chart import Chart, Line


def inspection_charts(panel: Panel, outliers: np.ndarray) -> list[Chart]:
    """`outliers` are rows of the panel, the furthest first. Only the first target is drawn."""
    return [_chart(panel, series, outliers) for series in chart.evenly(len(panel), chart.MAX_CHARTS)]


def _chart(panel: Panel, series: int, outliers: np.ndarray) -> Chart:
    first, stop = panel.offsets[series : series + 2]
    values = panel.target[first:stop, 0]
    odd = outliers[(first <= outliers) & (outliers < stop)][: chart.MAX_POINTS] - first
    missing = np.flatnonzero(np.isnan(values))
    missing = missing[chart.evenly(len(missing), chart.MAX_POINTS)]
    floor = np.full(len(missing), np.nan_to_num(np.fmin.reduce(values)))
    lines = [
        chart.outline("value", values),
        Line("missing", missing, floor, chart.GREY, dots=True),
        Line("outlier", odd, values[odd], chart.RED, dots=True),
    ]
    ticks = chart.time_ticks(panel, series, np.arange(len(values)), 0)
    return Chart(chart.series_name(panel, series, 0), lines, ticks=ticks)
