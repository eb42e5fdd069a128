"""The section of a run's report that shows the coming forecast and its parts."""

import numpy as np

from zoo import metrics
from zoo.data.future import extended, last_known
from zoo.data.hierarchy import at_one_time, bottom_count
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import listed
from zoo.report.chart import interval_name, series_name
from zoo.report.forecast import charts_of
from zoo.report.page import Section, Table
from zoo.runtime.forecast_plan import plan_forecast, with_recent_history
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Forecast, Predictor

SHOWN = 3  # series
STEPS_LISTED = 14
MAX_SUMMED = 2_000  # series; the parts of more would slow training down for the sake of a picture


def outlook_section(predictor: Predictor, panel: Panel) -> Section:
    """The largest totals, or else the largest series. Without a plan, covariates go on as they were."""
    signature, count = predictor.signature, len(panel)
    if not signature.continues:
        return Section("", [])
    panel = with_recent_history(panel, signature.context)
    if summed := bool(signature.totals) and count <= MAX_SUMMED:
        panel = at_one_time(panel).tail(signature.context)
    else:
        predictor = Predictor(signature.replace(totals=None), predictor.engine)
        panel = panel.take(_largest(panel, np.arange(count), signature.horizon)).tail(signature.context)
    panel, assumed = _with_usual_plan(panel, signature.horizon)
    options = ForecastOptions(components=True)
    rows = predictor.forecast_plan(plan_forecast(predictor.signature, panel, options, None), options)
    series = np.unique(rows.series)
    shown = _largest(rows.panel, series[series >= summed * bottom_count(rows.panel)], signature.horizon)
    text = f"The next {signature.horizon:,} steps" + f" ({signature.table.grid})" * bool(
        signature.table.grid.seconds
    )
    if summed or count > len(shown):
        text += " of the largest totals" if summed else f" of the {len(shown)} largest of {count:,} series"
    text += ". The command zoo forecast gives every series." if count > 1 else "."
    if signature.totals and not summed:
        text += " It also reconciles them with their totals, which moves them a little."
    if assumed:
        text += f" No plan was given, so this assumes {listed(assumed)}."
    pairs = [(one, target) for one in shown for target in range(len(signature.table.targets))][:SHOWN]
    charts = [chart for pair in pairs for chart in charts_of(rows, *pair)]
    return Section("The coming forecast", [text, charts, _figures(rows, shown[0], signature.levels)])


def _largest(panel: Panel, series: np.ndarray, steps: int) -> np.ndarray:
    recent = Windows(series, panel.lengths[series]).gather(panel, panel.target[:, 0], steps, 0)
    return series[np.argsort(-metrics.known_mean(np.abs(recent), 1), kind="stable")[:SHOWN]]


def _with_usual_plan(panel: Panel, horizon: int) -> tuple[Panel, list[str]]:
    """Where the table has no rows ahead, a price stays as it was, and anything else takes its median."""
    panel = extended(panel, panel.lengths + horizon)
    ends, assumed = Windows(np.arange(len(panel)), panel.lengths), []
    rows = panel.offsets[:-1, None] + ends.steps(0, horizon)
    for column in panel.schema.having("future"):
        values = panel.covariates[column.name]
        past = np.ma.masked_invalid(ends.gather(panel, values, int(panel.lengths.max()), 0))
        usual, which = np.ma.median(past, axis=1).filled(0), "usual"
        if column.categorical:
            usual = np.array(
                [
                    np.bincount(row[-length:]).argmax()
                    for row, length in zip(past.data, panel.lengths, strict=True)
                ]
            )
        elif not (values <= 0).any():
            usual, which = np.nan_to_num(last_known(panel, column.name)), "latest"
        lacking = ~panel.present[rows] if column.categorical else np.isnan(values[rows])
        values[rows] = np.where(lacking, usual[:, None], values[rows])
        assumed += [f"the {which} {column.name}"] * bool(lacking.any())
    panel.present[rows] = True
    return panel, assumed


def _figures(rows: Forecast, series: int, levels: tuple[float, ...]) -> Table:
    """The first steps of one series, in numbers."""
    panel, columns = rows.panel, rows.columns
    chosen = np.flatnonzero(rows.series == series)[:: len(panel.schema.targets)][:STEPS_LISTED]
    times = [*map(panel.schema.grid.show, panel.times(rows.series[chosen], rows.steps[chosen]))]
    table = {series_name(panel, series, 0): times, "forecast": columns["forecast"][chosen].tolist()}
    if len(levels) > 1:
        for heading, level in (f"{interval_name(levels)}, from", levels[0]), ("to", levels[-1]):
            table[heading] = columns.get(f"q{level}", columns["forecast"])[chosen].tolist()
    return Table(list(table), list(zip(*table.values(), strict=True)))
