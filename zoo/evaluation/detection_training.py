"""A forecaster from the start of a table, for `zoo.detect` without a run."""

from typing import Any

import numpy as np

from zoo import metrics
from zoo.api.run import Run
from zoo.api.train import check_task, run_of, train_panel
from zoo.data.panel import Panel
from zoo.data.windows import Windows
from zoo.evaluation.detection_options import DetectOptions
from zoo.messages import InputError, log
from zoo.runtime.anomalies.arrays import Operations
from zoo.runtime.anomalies.flagging import Flags, rows_of, score_with
from zoo.runtime.anomalies.judging import Judge, deviation
from zoo.runtime.anomalies.tail import Tail, normal_size
from zoo.runtime.anomalies.thresholds import Thresholds
from zoo.training import planning
from zoo.training.options import TrainOptions

DEFAULT_SHARE, WANTED_POINTS = 0.3, 1_000  # to learn from: the larger, but at most half
FITTED_SHARE = 2 / 3  # of what is learned from; the rest calibrates
MIN_POINTS = 60
WINDOWS_MEASURED = 1_000


def training_options(options: DetectOptions) -> TrainOptions:
    """One step ahead, the calendar adds little to the history, and the scorer is spared an input."""
    shared = (options.model_fields_set | {"model"}) & set(TrainOptions.model_fields)
    given = TrainOptions.parse(
        {name: getattr(options, name) for name in shared} | {"horizon": 1, "calendar": False}
    )
    check_task(given)
    return planning.with_model_defaults(given)


def judge_of(run: Run, options: DetectOptions) -> Judge:
    season = run.manifest.config.season
    return Judge(Operations(), run.signature, run.predictor.engine, season, options.memory_for(season))


def learn_and_score(
    panel: Panel, options: DetectOptions, started: float, source: Any
) -> tuple[Run, Flags, Thresholds]:
    """Fit to the earliest points, calibrate on the next, and score the rest with that forecaster."""
    fitted, learned = _divide(panel, options.learn_from)
    base = _forecaster(
        panel.head(fitted).take(np.flatnonzero(fitted)), training_options(options), started, source
    )
    base = _recalibrated(base, panel, Windows.spaced(fitted, learned, 1))
    flags = score_with(judge_of(base, options), panel, Windows.spaced(fitted, panel.lengths, 1))
    thresholds = Thresholds.refitted(flags, Tail())

    # The forecaster has seen the start, so there the plain guess stands in for it.
    season = base.manifest.config.season
    # A season that was found in the data has seen it too.
    season = season if options.season or season in panel.schema.grid.seasons else 1
    plain = Judge(Operations(), base.signature, None, season, options.memory_for(season))
    early = score_with(plain, panel, Windows.spaced(np.zeros_like(learned), learned, 1))
    first = Thresholds.refitted(early, Tail())
    later = flags.steps >= learned[flags.series]
    for name in "forecast", "score":  # the first few hundred scores only set a threshold
        getattr(flags, name)[~later] = np.where(first.in_force[:, None], getattr(early, name), np.nan)[~later]
    return base, flags, first.then(thresholds, later)


def _divide(panel: Panel, share: float | None) -> tuple[np.ndarray, np.ndarray]:
    """For each series, the steps to fit to, and the steps to learn from in all."""
    series, steps = rows_of(panel)
    times = panel.times(series, steps)
    known = np.sort(times[~np.isnan(panel.target).all(axis=1)])
    share = share or float(np.clip(WANTED_POINTS / len(known), DEFAULT_SHARE, 0.5))
    learned = int(share * len(known))
    # One moment divides all the series, so that none is judged by what another did later.
    fitted, scored = (
        np.minimum(np.bincount(series[times < known[count]], minlength=len(panel)), panel.lengths)
        for count in (int(FITTED_SHARE * learned), learned)
    )
    if learned < MIN_POINTS or fitted.max() < 4 or (scored == fitted).all():
        raise InputError(
            f"{learned:,} of these {len(known):,} points could be learned from. It takes {MIN_POINTS}, "
            "from series of 12 steps or more. Give more data, or a forecaster with --run."
        )
    log.info(
        f"No --run was given, so this trains on the first {share:.0%} of the data, and "
        f"forecasts the points from {panel.schema.grid.show(known[learned])} on."
    )
    return fitted, scored


def _forecaster(early: Panel, options: TrainOptions, started: float, source: Any) -> Run:
    # It will score whole windows, so it must be trained on whole ones.
    config, longest = planning.plan(early, options), int(early.lengths.max())
    most = max(4, longest // 4, config.season * (longest >= 2 * config.season))
    context = options.context or min(planning.default_context(early, config), most)
    return train_panel(early, options.replace(context=context), started, source, convert=False)


def _recalibrated(run: Run, panel: Panel, later: Windows) -> Run:
    """Training held out only enough for a rough interval. The later points give its width."""
    windows = later[:: -(-len(later) // WINDOWS_MEASURED)]
    outputs = run.predictor.predict(panel, windows)
    actual = windows.gather(panel, panel.target, 0, 1).reshape(outputs["forecast"].shape)
    sizes = metrics.ratio(
        abs(actual - outputs["forecast"]), deviation(outputs["quantiles"], run.signature.levels)
    )
    if (sizes > 0).any():
        run.graph.stretch.assign(run.graph.stretch * (np.quantile(sizes[sizes > 0], 0.8) / normal_size(0.2)))
    return run_of(run.graph, run.manifest, dict(run.files), convert=False)
