"""What a picture shows, apart from how it is drawn: by `svg` in a page, or by `image` in a file."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from zoo.data.hierarchy import ALL, LEVEL, has_totals, level_name
from zoo.data.ingest.table import as_label
from zoo.data.panel import Panel

INK, GREY, BLUE, RED = "#1f2937", "#8b95a5", "#2563eb", "#dc2626"
PALETTE = (BLUE, "#ea8a0c", "#0d9488", "#9333ea", "#db2777", "#65a30d")
MAX_NAME_LENGTH = 48
MAX_CHARTS = 6  # of series, in one picture
MAX_POINTS = 1_000  # that can be told apart along a chart


@dataclass(frozen=True)
class Line:
    """It breaks at each NaN. A point with no neighbour is drawn as a dot."""

    label: str
    x: np.ndarray
    y: np.ndarray
    colour: str = BLUE
    dashed: bool = False
    dots: bool = False  # every point a dot, and no line

    @property
    def dotted(self) -> np.ndarray:
        known = np.pad(np.isfinite(self.y), 1)
        return known[1:-1] & (self.dots | ~(known[:-2] | known[2:]))


@dataclass(frozen=True)
class Band:
    label: str
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    colour: str = BLUE


@dataclass(frozen=True)
class Chart:
    title: str
    lines: Sequence[Line]
    bands: Sequence[Band] = ()
    rules: Sequence[float] = ()  # upright lines, such as cutoffs
    ticks: Mapping[float, str] = field(default_factory=dict)  # along x; by default round whole numbers
    x_label: str = ""
    y_spans: Sequence[float] = ()  # values that the y axis must reach, such as 0
    spans: Sequence[tuple[float, float]] = ()  # stretches of x to shade, such as events
    anchor: str = ""  # what a link in a page calls it


def shortened(name: object, most: int = MAX_NAME_LENGTH) -> str:
    text = "".join(mark if mark.isprintable() else " " for mark in as_label(name))
    return text if len(text) <= most else text[: most - 1] + "…"


def series_name(panel: Panel, series: int, target: int, most: int = MAX_NAME_LENGTH) -> str:
    names = [panel.ids[series]] if len(panel) > 1 else []
    if has_totals(panel) and panel.keys[LEVEL][series] != level_name(panel.schema.id):
        kept = [part for name in panel.schema.id if (part := panel.keys[name][series]) != ALL]
        names = [f"Total of {'/'.join(kept)}" if kept else "Grand total"]
    if len(panel) == 1 or len(panel.schema.targets) > 1:
        names.append(panel.schema.targets[target])
    return ", ".join(shortened(name, most) for name in names)


def time_ticks(panel: Panel, series: int, steps: np.ndarray, through: int) -> dict[float, str]:
    """A few of a series' steps, one of them `through`, named by their times."""
    grid, least = panel.schema.grid, max(1, len(steps) / 5)
    season = next((season for season in reversed(grid.seasons) if season <= 1.5 * least), 1)
    spacing = int(np.ceil(least / season)) * season
    chosen = steps[(steps - through) % spacing == 0]
    times = panel.times(np.array(series), chosen)
    return {float(step): grid.show(time) for step, time in zip(chosen, times, strict=True)}


def evenly(count: int, most: int) -> np.ndarray:
    """Up to `most` of `count` places, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)


def outline(label: str, values: np.ndarray) -> Line:
    """A whole series. A long one is drawn by the extremes of each stretch, so that no spike is lost."""
    size = math.ceil(len(values) / MAX_POINTS)
    stretches = np.pad(values, (0, -len(values) % size), constant_values=np.nan).reshape(-1, size)
    extremes = [np.nan_to_num(sign * stretches, nan=-np.inf).argmax(1) for sign in (1, -1)]
    steps = np.unique(np.arange(len(stretches)) * size + extremes)
    return Line(label, steps, values[steps], INK)


def interval_name(levels: Sequence[float]) -> str:
    return f"{100 * (levels[-1] - levels[0]):.3g}% interval"
