"""The steps around training that `--totals` adds: summing before it, and calibrating each level after it."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from zoo.data import hierarchy
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.messages import InputError
from zoo.runtime import service_levels
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import Summary
from zoo.runtime.reconciliation import reconcile_windows
from zoo.runtime.totals import Totals
from zoo.training import planning
from zoo.training.options import TrainOptions

if TYPE_CHECKING:
    from zoo.tasks.forecast.fit import Trained

HELD_OUT = 0.2  # of the history, unless that is less than a horizon
MAX_HORIZONS = 4
WINDOWS = 4_000  # over all series, unless that leaves fewer than two origins
MAX_ORIGINS = 40
HALF_TRUST = 4  # horizons of held-out totals
STRETCH_LIMITS = (0.5, 5)


def plan(panel: Panel, options: TrainOptions) -> tuple[Panel, ModelConfig]:
    """The panel to train on, with any totals as further series, and its config."""
    if not options.totals:
        return panel, planning.plan(panel, options)
    bottom = hierarchy.without_totals(panel)
    config = planning.plan(bottom, options)
    if config.cumulative or not config.continues:
        raise InputError("--totals cannot go with --cumulative, --episodes or --context 0.")
    if any(getattr(options, bound, None) not in (None, "none", 0) for bound in ("min", "max")):
        raise InputError("A bound of each series is no bound of their sum. Leave out --totals, or the bound.")
    levels = hierarchy.parse_levels(options.totals, panel.schema.id)
    panel = hierarchy.with_totals(bottom, levels)  # anew, since totals weigh their parts by all the readings
    ids = zip(*(column[len(bottom) :] for column in hierarchy.id_parts(panel).values()), strict=True)
    totals = Totals(
        levels=levels,
        ids=tuple(ids),
        series=int(np.count_nonzero(panel.ends[: len(bottom)] == panel.ends.max())),
        nonnegative=not (bottom.target < 0).any(),
    )
    # Whether sales are rare shows in the bottom series alone.
    return panel, planning.plan(panel, options.replace(point=config.point)).replace(totals=totals)


def joint_windows(panel: Panel, config: ModelConfig) -> tuple[np.ndarray, Windows]:
    """Where training stops in each series, and held-out windows that begin at the same times in all."""
    behind = (panel.ends.max() - panel.ends) // panel.schema.grid.stride
    length, horizon = int(np.median(panel.lengths)), config.horizon
    tail = min(int(np.clip(HELD_OUT * length, horizon, MAX_HORIZONS * horizon)), length // 3)
    count = int(np.clip(WINDOWS // len(panel), 2, MAX_ORIGINS))
    # The later windows may run past the end where whole ones are few.
    last = min(horizon, max(1, tail - count + 1))
    backs = np.unique(np.linspace(last, tail, count).round().astype(int))[::-1] if tail else np.zeros(0, int)
    origins = (panel.lengths + behind)[:, None] - backs
    usable = (origins > 0) & (origins < panel.lengths[:, None])
    until = np.clip(panel.lengths + behind - tail, 0, panel.lengths)
    return until, Windows(np.nonzero(usable)[0], origins[usable])


def calibrate(trained: "Trained") -> "Trained":
    """Reconcile the held-out forecasts, and keep in the graph's config what their errors show."""
    graph, held_out = trained.graph, trained.held_out
    if not held_out.values:
        return trained
    config, outputs = graph.config, {"forecast": trained.point, "quantiles": trained.quantiles}
    bottom = held_out.windows.series < hierarchy.bottom_count(held_out.panel)

    def reconciled(totals: Totals) -> dict[str, np.ndarray]:
        signature = graph.signature.replace(totals=totals)
        return reconcile_windows(signature, held_out.panel, held_out.windows, outputs)

    def shape(rows: np.ndarray) -> tuple[float, ...]:
        point, quantiles = outputs["forecast"][rows], outputs["quantiles"][rows]
        panel, context = held_out.panel, graph.signature.context
        sale = service_levels.smallest_sale(
            held_out.windows[rows].gather(panel, panel.target, context, 0), point
        )
        return service_levels.fit_shape(held_out.actual[rows], point, quantiles, config.levels, sale)

    if (totals := config.totals) and hierarchy.has_totals(held_out.panel):
        numbers = hierarchy.level_numbers(held_out.panel, totals.levels)[held_out.windows.series]
        found = reconciled(totals)
        stretch = [_stretch(trained, found, numbers == number) for number in range(len(totals.levels))]
        outputs = reconciled(totals := totals.replace(stretch=tuple(stretch)))
        config = config.replace(totals=totals.replace(error_shape=shape(~bottom)))
        trained = replace(trained, summary=_of_bottom(trained, outputs["forecast"], bottom))
    graph.config = config.replace(error_shape=shape(bottom))
    graph.signature = graph.config.signature()
    return replace(trained, point=outputs["forecast"], quantiles=outputs["quantiles"])


def _of_bottom(trained: "Trained", point: np.ndarray, rows: np.ndarray) -> Summary:
    """The summary with the errors of the reconciled bottom series, which a total's would drown."""
    held_out, scores = trained.held_out.only(rows), dict(trained.summary.validation)
    for name, forecast in (trained.baselines | {trained.graph.config.model: point}).items():
        scores[name] = scores.get(name, {}) | held_out.scores(forecast[rows])
    series = hierarchy.bottom_count(held_out.panel)
    return trained.summary.replace(validation=scores, series=series, windows=len(held_out.windows))


def _stretch(trained: "Trained", outputs: dict[str, np.ndarray], rows: np.ndarray) -> float:
    """The conformal factor by which the outermost interval of these windows covers what it promises."""
    held_out, levels = trained.held_out, trained.graph.config.levels
    if len(levels) < 2:
        return 1.0
    actual, quantiles = held_out.actual[rows], outputs["quantiles"][rows]
    centre = quantiles[..., levels.index(0.5)] if 0.5 in levels else outputs["forecast"][rows]
    gaps = np.where(actual > centre, quantiles[..., -1], quantiles[..., 0]) - centre
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.where(actual == centre, 0, np.abs((actual - centre) / gaps))[np.isfinite(actual)]
    if not len(scores):
        return 1.0
    factor = np.clip(np.quantile(scores, levels[-1] - levels[0], method="higher"), *STRETCH_LIMITS)
    horizons = held_out.only(rows).values / actual.shape[1]
    return float(factor ** (horizons / (horizons + HALF_TRUST)))
