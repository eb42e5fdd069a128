"""The sections that show a scorecard: in a run's report, a backtest's and a comparison's."""

import numpy as np

from zoo.metrics import HEADINGS
from zoo.report.chart import (
    BLUE,
    GREY,
    INK,
    PALETTE,
    Band,
    Chart,
    Line,
    interval_name,
    series_name,
    time_ticks,
)
from zoo.report.page import Section, Table, cell
from zoo.report.scorecard import Scorecard

STEPS_SHOWN = 120  # of held-out windows, laid end to end, unless that is fewer than three windows
MAX_RULES = 12


def headline(card: Scorecard) -> dict[str, object]:
    """The facts at the top of a page."""
    scores = card.overall(card.model)
    facts: dict[str, object] = {HEADINGS[card.metric]: scores[card.metric]}
    if (baseline := list(card.forecasts)[-1]) != card.model:
        facts[f"{HEADINGS[card.metric]} of {baseline}"] = card.overall(baseline)[card.metric]
    return facts | {
        "Series tested": len(card.series),
        "Windows": len(card.windows),
        "Horizon": len(card.steps),
    }


def error_table(card: Scorecard) -> Table:
    rows = [[model, *card.overall(model).values()] for model in card.forecasts]
    return Table(["model", *HEADINGS.values()], rows)


def examples(card: Scorecard) -> list[Chart]:
    """A typical series, the best and the worst; or each one, if there are no more than three."""
    errors = card.by_series(card.model)[card.metric]
    ranked = np.argsort(errors, axis=None)[: np.isfinite(errors).sum()]
    chosen = [("", at) for at in ranked]
    if len(ranked) > 3:
        chosen = [("Typical: ", ranked[len(ranked) // 2]), ("Best: ", ranked[0]), ("Worst: ", ranked[-1])]
    charts = []
    for kind, at in chosen:
        row, target = divmod(int(at), errors.shape[1])
        name = series_name(card.panel, card.series[row], target)
        title = f"{kind}{name} ({HEADINGS[card.metric]} {cell(errors[row, target])})"
        charts.append(against_actual(card, card.series[row], target, title))
    return charts


def against_actual(card: Scorecard, series: int, target: int, title: str) -> Chart:
    """The latest windows of one series that do not overlap, on top of what happened."""
    panel, horizon = card.panel, len(card.steps)
    rows = _end_to_end(card, series, 1 if card.cumulative else max(3, STEPS_SHOWN // horizon))
    origins = card.windows.origins[rows]
    scored = (origins[:, None] + card.steps - 1).ravel()
    first = origins[0] if card.cumulative else max(0, origins[0] - max(2 * horizon, 36))
    steps = np.arange(first, min(scored[-1] + 1, panel.lengths[series]))

    def placed(values: np.ndarray) -> np.ndarray:
        spread = np.full(scored[-1] + 1 - first, np.nan)
        spread[scored - first] = values[rows, :, target].ravel()
        return spread[: len(steps)]

    point, quantiles = card.forecasts[card.model]
    actual = placed(card.actual) if card.cumulative else panel.target[panel.offsets[series] + steps, target]
    lines = [Line("actual total" if card.cumulative else "actual", steps, actual, INK)]
    lines.append(Line(card.model, steps, placed(point)))
    bands = []
    if quantiles is not None and len(card.levels) > 1:
        bands = [
            Band(interval_name(card.levels), steps, placed(quantiles[..., 0]), placed(quantiles[..., -1]))
        ]
    marked = origins if len(origins) <= MAX_RULES else origins[:1]
    rules = [origin - 0.5 for origin in marked if origin > first]
    return Chart(title, lines, bands, rules, time_ticks(panel, series, steps, origins[0]))


def _end_to_end(card: Scorecard, series: int, most: int) -> list[int]:
    origins, horizon = card.windows.origins, len(card.steps)
    rows = np.flatnonzero(card.windows.series == series)
    whole = rows[origins[rows] + card.steps[-1] <= card.panel.lengths[series]]
    chosen = [whole[-1] if len(whole) else rows[0]]
    for row in rows[::-1]:
        if len(chosen) < most and origins[row] + horizon <= origins[chosen[-1]]:
            chosen.append(row)
    return chosen[::-1]


def example_section(card: Scorecard) -> Section:
    text = "Each forecast was made at a dotted line, by a model that had not trained on what follows it."
    return Section("Forecast against actual", [text, *examples(card)])


def step_section(card: Scorecard, *remarks: str) -> Section:
    """Error and coverage by step, for the first few models and the last, which is a baseline."""
    models = list(card.forecasts)
    colours = dict(zip(models, PALETTE, strict=False)) | ({models[-1]: GREY} if models[1:] else {})
    figures = {model: card.by_step(model) for model in colours}

    def lines(metric: str, factor: float = 1) -> list[Line]:
        return [
            Line(model, card.steps, factor * found[metric], colours[model], dashed=colours[model] == GREY)
            for model, found in figures.items()
            if metric in found
        ]

    charts = [
        Chart(f"{HEADINGS[card.metric]} by step", lines(card.metric), x_label="steps ahead", y_spans=[0])
    ]
    if covering := lines("coverage", 100):
        promised = 100 * (card.levels[-1] - card.levels[0])
        aim = Line("promised", card.steps[[0, -1]], np.full(2, promised), INK, dashed=True)
        title = f"Coverage of the {interval_name(card.levels)}, in percent"
        charts.append(Chart(title, [aim, *covering], x_label="steps ahead", y_spans=[promised / 2, 100]))
    if len(card.series) >= 10 and card.overall(card.model)[card.metric] is not None:
        charts.append(_spread(card, {card.model: BLUE, models[-1]: colours[models[-1]]}))
    if len(charts) % 2:
        charts.append(
            Chart("Bias by step: forecast less actual", lines("bias"), x_label="steps ahead", y_spans=[0])
        )
    return Section("Where the errors are", [*remarks, charts])


def _spread(card: Scorecard, colours: dict[str, str]) -> Chart:
    shares = np.arange(0, 99.0)
    lines = [
        Line(
            model,
            shares,
            np.nanpercentile(card.by_series(model)[card.metric], shares),
            colour,
            colour == GREY,
        )
        for model, colour in colours.items()
    ]
    title = f"{HEADINGS[card.metric]} by series, without the worst 2%"
    return Chart(title, lines, x_label="percent of series that do better", y_spans=[0])
