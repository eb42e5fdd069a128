"""What a manager asks of a scorecard: is it better than a simple forecast, and which series are worst?"""

from dataclasses import replace
from functools import cache

import numpy as np

from zoo.metrics import HEADINGS, ratio
from zoo.report.accuracy import against_actual
from zoo.report.chart import series_name
from zoo.report.page import Link, Percent, Section, Table, cell
from zoo.report.scorecard import Scorecard

MAX_CHARTS = 24  # each adds about 5 kB
ALIKE = 0.005
SIMPLE = {"seasonal-naive": "repeating the last season", "naive": "repeating the last value"}


def baseline_of(card: Scorecard, metric: str) -> str | None:
    """The better of the simple forecasts, so that the model is not flattered."""
    simple = [name for name in card.forecasts if name in SIMPLE and name != card.model]
    return min(simple, key=lambda name: card.overall(name)[metric] or 0, default=None)


def verdict(card: Scorecard, metric: str | None = None, subject: str = "this forecast") -> str:
    """One or two plain sentences on the first model's errors."""
    metric = metric or card.metric
    scores, sentences = card.overall(card.model), []
    baseline = baseline_of(card, metric)
    if baseline and (ours := scores[metric]) is not None and (theirs := card.overall(baseline)[metric]):
        change = ours / theirs - 1
        size = f"{abs(change):.0%} {'larger' if change > 0 else 'smaller'} than"
        size = "about as large as" if abs(change) < ALIKE else size
        sentences.append(
            f"On past data that it had not seen, the errors of {subject} were {size} those of the simple "
            f"forecast, {SIMPLE[baseline]}."
        )
    if (share := scores["wape"]) is not None and not (card.actual < 0).any():
        sentences.append(f"On average it was off by {share:.{int(share < 0.1)}%} of the actual value.")
    return " ".join(sentences)


def series_section(card: Scorecard, metric: str | None = None, untested: str = "") -> Section:
    """Every series beside the simple forecast, worst first, and charts of the worst.

    `untested` says why some series may have no errors.
    """
    panel, metric = card.panel, metric or card.metric
    targets, baseline = len(panel.schema.targets), baseline_of(card, metric)

    scored = cache(card.by_series)

    def of_series(model: str, name: str) -> np.ndarray:
        figures = np.full((len(panel), targets), np.nan)
        figures[card.series] = scored(model)[name]
        return figures.ravel()

    errors = of_series(card.model, metric)
    columns: dict[str, list[object]] = {HEADINGS[metric]: errors.tolist()}
    if baseline:
        theirs = of_series(baseline, metric)
        columns |= {
            "simple forecast": theirs.tolist(),
            "better by": [*map(Percent, 1 - ratio(errors, theirs))],
        }
    if not (card.actual < 0).any():
        columns["off by"] = [*map(Percent, of_series(card.model, "wape"))]
    order = np.argsort(-errors, kind="stable")  # NaN comes last
    names: list[object] = [series_name(panel, *divmod(at, targets), most=200) for at in range(len(errors))]
    charts = []
    for at in order[: min(MAX_CHARTS, np.isfinite(errors).sum())]:
        series, target = divmod(int(at), targets)
        title = f"{series_name(panel, series, target)} ({HEADINGS[metric]} {cell(errors[at])})"
        charts.append(replace(against_actual(card, series, target, title), anchor=f"series-{at}"))
        names[at] = Link(str(names[at]), charts[-1].anchor)
    rows = [[names[at], *(column[at] for column in columns.values())] for at in order]
    text = f"Worst first: a lower {HEADINGS[metric]} is better."
    if missing := len(panel) - len(card.series):
        text += f" {missing:,} series have no figures{untested and ', ' + untested}."
    shown = f"The worst {len(charts)} follow. " if len(charts) < len(rows) else ""
    legend = (
        shown + "Each forecast was made at a dotted line, by a model that had not trained on what follows it."
    )
    table = Table(["series", *columns], rows, searchable=len(rows) > 1)
    return Section(
        "Every series", [text, table, legend, charts if len(charts) > 1 else charts[0]] if charts else []
    )
