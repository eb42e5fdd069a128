"""Charts as a PNG, SVG or PDF file."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from zoo.atomic import staged
from zoo.messages import InputError
from zoo.report.chart import GREY, RED, Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

DPI = 110
STYLE = {
    "text.parse_math": False,  # a $ in a user's name is no formula
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.titlelocation": "left",
    "axes.titlesize": "medium",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "svg.fonttype": "none",
}


def check_image(path: str | Path | None) -> None:
    if path is not None and Path(path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"Cannot draw {path}. End its name in .png, .svg or .pdf.")


@contextmanager
def figure_at(path: str | Path | None, title: str, height: float) -> Iterator["Figure"]:
    """Yield a figure to draw on, `height` inches tall, and then save it if there is a `path`."""
    check_image(path)
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(figsize=(11, height), layout="constrained")
        figure.suptitle(title, x=0.01, ha="left")
        yield figure
        if path is None:
            # A notebook shows a bare Figure only once pyplot has been used, or if it offers a picture.
            figure._repr_png_ = partial(_png, figure)  # type: ignore[attr-defined]
            return
        with staged(Path(path)) as draft:
            figure.savefig(draft, dpi=DPI)


def _png(figure: "Figure") -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=DPI)
    return picture.getvalue()


def draw_charts(charts: Sequence[Chart], path: str | Path | None, title: str) -> "Figure":
    """Draw charts one above another, and save them if there is a `path`."""
    with figure_at(path, title, 0.8 + 2.1 * max(len(charts), 1.7)) as figure:
        rows = figure.subplots(len(charts), squeeze=False)[:, 0]
        shown: set[str] = set()
        for axes, chart in zip(rows, charts, strict=True):
            _draw(axes, chart)
            if (labels := {line.label for line in chart.lines}) - shown:
                axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=6, frameon=False, borderaxespad=0)
                shown |= labels
    return figure


def _draw(axes: "Axes", chart: Chart) -> None:
    for line in chart.lines:
        if line.dots:
            axes.plot(line.x, line.y, "o", color=line.colour, label=line.label)
        else:
            axes.plot(line.x, line.y, "--" if line.dashed else "-", color=line.colour, label=line.label)
            axes.plot(line.x[line.dotted], line.y[line.dotted], "o", color=line.colour)
    for band in chart.bands:
        axes.fill_between(band.x, band.low, band.high, color=band.colour, alpha=0.18, label=band.label)
    for first, last in chart.spans:
        axes.axvspan(first, last, color=RED, alpha=0.12)
    for rule in chart.rules:
        axes.axvline(rule, color=GREY, linewidth=0.7, linestyle=":")
    if chart.ticks:
        axes.set_xticks(list(chart.ticks), list(chart.ticks.values()))
    axes.update_datalim([(0, value) for value in chart.y_spans], updatex=False)
    axes.set(title=chart.title, xlabel=chart.x_label)
    axes.margins(x=0.01)
    axes.grid(axis="y", alpha=0.25)
