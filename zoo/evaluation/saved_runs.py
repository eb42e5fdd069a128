"""Saved runs in a comparison: folds that are newer than all of them, and each one's forecasts there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from zoo.api.run import Run, load
from zoo.data.merging import first_steps, places_in
from zoo.data.options import DataOptions, FileOptions
from zoo.data.panel import Panel
from zoo.data.unseen import last_positions
from zoo.data.windows import Windows
from zoo.evaluation.folds import Folds, cut
from zoo.evaluation.options import CompareOptions, training_part
from zoo.evaluation.setup import (
    BacktestSetup,
    asked_horizon,
    check_folds,
    forecast,
    notes_on,
    options_of,
    read_for,
    trained_part,
)
from zoo.messages import InputError, flags, listed, log
from zoo.report.scorecard import Predicted
from zoo.runtime import baseline

RunLike = Run | str | Path


def named_runs(given: RunLike | Sequence[RunLike] | None, taken: Sequence[str]) -> dict[str, Run]:
    """Open the runs, and give each a name of its own: its folder's, or else its path, or else a number."""
    sources = [given] if isinstance(given, RunLike) else given or []
    runs = [source if isinstance(source, Run) else load(source) for source in sources]
    names = [*taken, baseline.NAME, *(run.name for run in runs)]
    named: dict[str, Run] = {}
    for number, run in enumerate(runs, 1):
        name = run.name if names.count(run.name) == 1 else str(run.path or run.name)
        named[f"{name} (run {number})" if name in named or names.count(name) > 1 else name] = run
    return named


def forecast_newer_data(
    data: Any, runs: dict[str, Run], options: CompareOptions, training: bool
) -> tuple[BacktestSetup, dict[str, Predicted]]:
    """Each run's forecasts of folds that are newer than all the runs.

    The folds are cut in the data as the first run reads it. Only the quantiles that all have are kept.
    """
    first = next(iter(runs.values()))
    _check(runs, options, training)
    if isinstance(data, str) and data == "-":
        raise InputError("Each run reads the data in its own way, which a pipe does not allow. Give a file.")
    panels = {name: read_for(run, data, options) for name, run in runs.items()}
    horizon = min(asked_horizon(options, run.manifest.config) for run in runs.values())
    panel, ends = next(iter(panels.values())), [trained_part(run) for run in runs.values()]
    folds = cut(panel, horizon, options.replace(refit=False), ends)
    if folds.seen is None:
        grid, latest = panel.schema.grid, max(last_positions(end).max() for end in ends)
        raise InputError(
            f"Saved runs are compared on data that is newer than all of them. Their training reaches up to "
            f"{grid.show_at(latest)}, but the test would begin after {folds.cutoff(0)}. Give newer data, "
            "fewer --folds or a shorter --horizon."
        )
    levels = tuple(sorted(set.intersection(*(set(run.signature.levels) for run in runs.values()))))
    forecasts = {}
    for name, run in runs.items():
        check_folds(folds, options_of(run), fitting=False)
        point, quantiles = forecast(run.predictor, folds, *_same_windows(folds, panels[name], name))
        kept = [run.signature.levels.index(level) for level in levels]
        forecasts[name] = Predicted(point, quantiles[..., kept] if kept and quantiles is not None else None)
    config = first.manifest.config.replace(
        levels=levels, horizon=min(run.signature.horizon for run in runs.values())
    )
    notes = notes_on(folds, config, list(runs.values()), refit=False)
    for note in notes:
        log.info(note)
    return BacktestSetup(folds, training_part(options), config, first, notes), forecasts


def _check(runs: dict[str, Run], options: CompareOptions, training: bool) -> None:
    for run in runs.values():
        options_of(run)
    tasks = {
        (
            run.signature.cumulative,
            run.signature.table.grid.freq,
            run.signature.totals and run.signature.totals.levels,
        )
        for run in runs.values()
    }
    if len(tasks) > 1:
        raise InputError(f"The runs {listed(runs)} differ in frequency, --cumulative or --totals.")
    given = training_part(options).model_fields_set - {"horizon", *FileOptions.model_fields}
    if training:  # the models that are trained beside the runs take the first one's columns and task
        given &= {*DataOptions.model_fields, "cumulative", "totals", "quantiles"}
    if given:
        raise InputError(
            f"Saved runs have their own options. Leave out either {flags(sorted(given))} or --run."
        )


def _same_windows(folds: Folds, panel: Panel, name: str) -> tuple[Panel, Windows]:
    """The folds' windows in another reading of the data, which may begin earlier or later."""
    windows, places = folds.windows, places_in(panel, folds.panel)
    if panel is folds.panel:
        return panel, windows
    if (places[windows.series] >= 0).all() and panel.target.shape[1] == folds.panel.target.shape[1]:
        origins = windows.origins + first_steps(panel, folds.panel, places)[windows.series]
        own = Windows(places[windows.series], origins)
        ours, theirs = (
            one.gather(its, its.target, 0, folds.reach) for one, its in ((own, panel), (windows, folds.panel))
        )
        if not (np.abs(ours - theirs) > 0).any():
            return panel, own
    raise InputError(f"The run {name} reads other series or targets from the data than the first run does.")
