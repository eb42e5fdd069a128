"""The geometry of a chart inside a page. Importing matplotlib alone would take longer than a whole report."""

import math
from dataclasses import dataclass

import numpy as np

from zoo.report.chart import Band, Chart, Line

TOP, RIGHT, BOTTOM = 8, 14, 24
NARROWEST = 290  # pixels of a chart on a phone
LETTER = 6.4  # the width of a digit in a tick's label


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, values: np.ndarray | float) -> np.ndarray:
        share = (np.asarray(values) - self.low) / (self.high - self.low)
        return np.round(self.start + share * (self.end - self.start), 1)


class Drawing:
    """What the page's template needs to write a chart as SVG."""

    width, height = 1000, 230  # the page stretches the width to fit

    def __init__(self, chart: Chart) -> None:
        edges = [edge for band in chart.bands for edge in (band.low, band.high)]
        ys = _extent([*(line.y for line in chart.lines), *edges, np.array(chart.y_spans)], room=0.04)
        xs = _extent([line.x for line in chart.lines], room=0.01)
        y_ticks, x_ticks = round_ticks(*ys), chart.ticks or round_ticks(*xs, least=1)
        self.margin = round(10 + LETTER * max(map(len, y_ticks.values()), default=0))
        self.x = Axis(*xs, 0, self.width)
        self.y = Axis(*ys, self.height - BOTTOM - 14 * bool(chart.x_label), TOP)
        self.y_ticks = [(self.y(value), label) for value, label in y_ticks.items()]
        self.x_ticks = [
            (self.x(value), label)
            for value, label in x_ticks.items()
            if self._fits(float(self.x(value)) / self.width, label)
        ]
        self.crowded = sum(LETTER * (len(label) + 2) for _, label in self.x_ticks) > 0.8 * NARROWEST

    def _fits(self, share: float, label: str) -> bool:
        """Whether a label at this share of the width stays inside the narrowest chart."""
        half = LETTER * len(label) / 2
        return 0 <= share <= 1 and half - self.margin <= share * NARROWEST <= NARROWEST + RIGHT - half

    def line(self, line: Line) -> str:
        return "".join(f"M{self._points(line.x[run], line.y[run])}" for run in _runs(line.y))

    def dots(self, line: Line) -> str:
        dotted = line.dotted
        return "".join(
            f"M{x},{y}h0" for x, y in zip(self.x(line.x[dotted]), self.y(line.y[dotted]), strict=True)
        )

    def band(self, band: Band) -> str:
        return "".join(
            f"M{self._points(band.x[run], band.low[run])} "
            f"{self._points(band.x[run][::-1], band.high[run][::-1])}Z"
            for run in _runs(band.low)
        )

    def _points(self, x: np.ndarray, y: np.ndarray) -> str:
        return " ".join(map("{},{}".format, self.x(x).tolist(), self.y(y).tolist()))


def round_ticks(low: float, high: float, least: float = 0) -> dict[float, str]:
    """About five round numbers, with just the digits that tell them apart."""
    rough = max((high - low) / 6, least)
    power = math.floor(math.log10(rough))
    step = next(size * 10.0**power for size in (1, 2, 5, 10) if size * 10.0**power >= rough)
    values = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if not 1e-5 < step < 1e7:
        digits = math.ceil(math.log10(max(abs(low), abs(high)) / step)) + 1
        return {value: f"{value:.{digits}g}" for value in values}
    return {value: f"{value:,.{max(0, -math.floor(math.log10(step) + 1e-9))}f}" for value in values}


def _extent(arrays: list[np.ndarray], room: float) -> tuple[float, float]:
    values = np.concatenate(arrays)
    values = values[np.isfinite(values)]
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 1.0)
    flat = high - low <= 1e-12 * abs(high)
    margin = (abs(high) / 10 or 1) if flat else room * (high - low)
    return low - margin, high + margin


def _runs(values: np.ndarray) -> list[slice]:
    """The stretches without a NaN."""
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    return [slice(first, stop) for first, stop in edges.reshape(-1, 2)]
