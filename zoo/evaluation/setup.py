"""What backtests, comparisons and explanations share: data, its folds, and models that have not seen them."""

import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from zoo.api.run import Run, load
from zoo.api.train import check_task, read_training_data, train_panel
from zoo.data.hierarchy import with_totals
from zoo.data.ingest.table import as_label
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.unseen import seen_steps
from zoo.data.windows import Windows
from zoo.evaluation.folds import Folds, cut
from zoo.evaluation.options import BacktestOptions, training_part
from zoo.messages import InputError, ZooError, flags, listed, log
from zoo.report.scorecard import Predicted, Scorecard, scorecard_of
from zoo.runtime import folder
from zoo.runtime.config import ModelConfig
from zoo.runtime.predictor import Predictor
from zoo.runtime.updating.state import training_end
from zoo.tasks.forecast import totals
from zoo.tasks.forecast.inheritance import recorded, refuse_stored_paths
from zoo.training import planning
from zoo.training.options import TrainOptions


@dataclass(frozen=True)
class BacktestSetup:
    """The folds of a test, and what is to be tested on them."""

    folds: Folds
    options: TrainOptions  # to fit with
    config: ModelConfig  # planned on nothing after the first cutoff
    run: Run | None  # only if every window is newer than it
    notes: tuple[str, ...]

    @property
    def model(self) -> str:
        return self.run.signature.model if self.run else self.options.model

    def scorecard(self, forecasts: dict[str, Predicted]) -> Scorecard:
        """These forecasts, beside seasonal naive."""
        folds, config = self.folds, self.config
        scored, levels = folds.scored[..., None], config.levels
        return scorecard_of(
            folds.panel, folds.windows, scored, forecasts, levels, config.season, config.cumulative, folds.gap
        )

    def about(self) -> dict[str, Any]:
        """The setting of the test, for JSON."""
        folds = self.folds
        return {
            "horizon": folds.horizon,
            "gap": folds.gap,
            "folds": len(folds.backs),
            "first_cutoff": folds.cutoff(0),
            "last_cutoff": folds.cutoff(-1),
            "series": len(np.unique(folds.windows.series)),
            "windows": len(folds.windows),
            "season": self.config.season,
            "notes": list(self.notes),
        }


def prepare(data: Any, run: Run | str | Path | None, chosen: BacktestOptions) -> BacktestSetup:
    """Read the data, cut its folds, and decide whether a run can be tested as it is. Loads no TensorFlow."""
    run = run if run is None or isinstance(run, Run) else load(run)
    options = planning.with_model_defaults(training_part(chosen)) if run is None else options_of(run)
    _require_forecasts(options)
    if run:
        _refuse_other_options(run, options, chosen)
    if run is None:
        check_task(options)
        panel, whole = totals.plan(read_training_data(data, options), options)
        folds = cut(panel, asked_horizon(chosen, whole), chosen)
    else:
        folds = cut(
            read_for(run, data, chosen),
            asked_horizon(chosen, run.manifest.config),
            chosen,
            [trained_part(run)],
        )
    if run is None or (chosen.cutoff and folds.seen is None):
        options = options.replace(horizon=folds.reach)
    reused = run if folds.seen is not None else None
    check_folds(folds, options, reused is None)
    if run and not reused and isinstance(run.files, folder.Files):
        refuse_stored_paths(options, training_part(chosen))
    if run and not reused:  # only now, since this may read a model's files
        options = planning.with_model_defaults(options)
    config = reused.manifest.config if reused else totals.plan(folds.training(), options)[1]
    notes = notes_on(folds, config, [run] if run else [], chosen.refit)
    for note in notes:
        log.info(note)
    return BacktestSetup(folds, options, config, reused, notes)


def read_for(run: Run, data: Any, options: FileOptions) -> Panel:
    """The data as the run reads it, after the history that it continues, and with the run's totals."""
    panel = run.read(_data_for(run, data), options, any_length=True)
    if not panel.lengths.any():  # a simulation reads tables without one
        raise InputError(f"The data has no {listed(panel.schema.targets)} to compare the forecasts with.")
    return with_totals(panel, run.signature.totals.levels) if run.signature.totals else panel


def trained_part(run: Run) -> Panel:
    """The run's series, each ending where its training did."""
    return training_end(run.last_window, run.files)


def asked_horizon(options: BacktestOptions, config: ModelConfig) -> int:
    """The horizon to test. With `--cutoff` the default is 1, which the schedule widens to a whole day."""
    return options.horizon or (1 if options.cutoff else config.horizon)


def fit(folds: Folds, options: TrainOptions, convert: bool = False) -> Run:
    """Train a run on the data before the first cutoff. It is converted to ONNX only on request."""
    import_module("zoo.tasks.forecast.fit")  # so that no model's time includes loading TensorFlow
    log.info(f"Training {options.model} on the data up to {folds.cutoff(0)}.")
    return train_panel(folds.training(), options, time.monotonic(), "", convert)


def forecast(
    predictor: Predictor, folds: Folds, panel: Panel | None = None, windows: Windows | None = None
) -> Predicted:
    """Forecast the folds' windows, or the same `windows` in another `panel` of the same data."""
    outputs = predictor.predict(panel or folds.panel, windows or folds.windows, folds.reach)
    shape = (len(folds.windows), folds.reach, folds.panel.target.shape[1])
    point = outputs["forecast"].reshape(shape)[:, folds.gap :]
    if not np.isfinite(point).all():  # the metrics would leave these out, and flatter the model
        raise ZooError(f"{predictor.signature.model} gave forecasts that are not finite.")
    if "quantiles" not in outputs:
        return Predicted(point)
    return Predicted(point, outputs["quantiles"].reshape(*shape, -1)[:, folds.gap :])


def join(parts: list[Predicted], folds: Folds) -> Predicted:
    """The forecasts of `folds.apart()`, in the order of `folds.windows`."""
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.argsort(-folds.back_of_window, kind="stable"))
    return Predicted(
        *(np.concatenate(same)[order] for same in zip(*parts, strict=True) if same[0] is not None)
    )


def options_of(run: Run) -> TrainOptions:
    """The options that would train this run again. A run that cannot be backtested is refused."""
    run.signature.require("forecast")
    options = recorded(run.manifest).replace(horizon=run.signature.horizon)
    _require_forecasts(options)
    return options


def _require_forecasts(options: TrainOptions) -> None:
    if options.task != "forecast" or options.episodes:
        raise InputError(
            "Only forecasts along time have cutoffs to test from. For episodes, classes and labels, "
            "`zoo train` holds out whole series, and its report shows their errors."
        )


def _refuse_other_options(run: Run, options: TrainOptions, chosen: BacktestOptions) -> None:
    asked = training_part(chosen).model_fields_set - {"horizon", *FileOptions.model_fields}
    if changed := sorted(name for name in asked if getattr(chosen, name) != getattr(options, name)):
        raise InputError(
            f"The run {run.name} has its own options. Leave out either {flags(changed)} or --run."
        )


def _data_for(run: Run, data: Any) -> Any:
    if data is None and run.manifest.demo:
        from zoo.data.demo import demo_table

        return demo_table()
    if data is None:
        source = f" It was trained on {run.manifest.source}." if run.manifest.source else ""
        raise InputError(
            f"Give the data to test on: a run keeps only the last window of each series.{source}"
        )
    return data


def check_folds(folds: Folds, options: TrainOptions, fitting: bool) -> None:
    """Refuse folds that the model cannot forecast, or that leave too little for `fitting` it."""
    trained = options.horizon or folds.reach
    if folds.gap and options.cumulative:
        raise InputError(
            "A running total starts at the cutoff, so it cannot have a --gap. Give a longer --horizon."
        )
    if folds.reach > trained and (
        options.cumulative or options.context == 0 or folds.panel.schema.having("past")
    ):
        raise InputError(
            f"The gap and the horizon come to {folds.reach} steps, but this run forecasts {trained} and "
            "cannot feed them back in. Give a shorter --horizon or --gap."
        )
    if fitting and isinstance(options.learning_rate, str):
        raise InputError(
            f"The run kept only the name of its {options.learning_rate} schedule, so it cannot be trained "
            "again. Test it on newer data, or give its options in place of the run."
        )
    left = int(np.minimum(folds.ends - folds.backs[0], folds.panel.lengths).max())
    if fitting and left <= trained:
        raise InputError(
            f"The test takes the last {folds.backs[0]:,} steps, which leaves {max(left, 0)} to train on: too "
            f"few for a horizon of {trained}. Give fewer --folds, a later --start or a shorter --horizon."
        )
    if not len(folds.windows):
        raise InputError(
            "No series has known values both before and after a cutoff. Try other --folds or --align."
        )


def notes_on(folds: Folds, config: ModelConfig, runs: list[Run], refit: bool) -> tuple[str, ...]:
    """Sentences on what is tested, and on whatever qualifies the figures."""
    panel, notes = folds.panel, [_what_is_tested(folds)]
    names = f"the {'runs' if len(runs) > 1 else 'run'} {listed(run.name for run in runs)}"
    if runs and folds.seen is not None:
        tested = "they are tested as they are" if len(runs) > 1 else "it is tested as it is"
        notes.append(f"These windows are newer than {names}, so {tested}.")
        for run in filter(lambda run: run.manifest.updated, runs):
            if (seen_steps(panel, run.last_window, folds.shared) > folds.ends - folds.backs[0]).any():
                notes.append(f"Updates recalibrated {run.name} on some of them, which flatters its coverage.")
    elif runs and not refit:
        notes.append(
            f"The run {runs[0].name} may have seen these windows, so a new model is trained with its options."
        )
    if len(untested := np.delete(panel.ids, folds.windows.series)):
        hint = " --align end cuts each series back from its own end." if folds.shared else ""
        notes.append(
            f"{len(untested):,} series have no window to test: {listed(map(as_label, untested))}.{hint}"
        )
    if not folds.shared and np.ptp(panel.schema.grid.advance(panel.starts, panel.lengths)):
        notes.append("Each series is cut back from its own end. If they share a clock, use --align time.")
    if folds.reach > config.horizon:
        notes.append(
            f"Past step {config.horizon}, forecasts are fed back in and the intervals are not calibrated."
        )
    if ahead := panel.schema.having("future"):
        notes.append(f"The recorded values of {listed(one.name for one in ahead)} are taken as known ahead.")
    return tuple(notes)


def _what_is_tested(folds: Folds) -> str:
    count = len(folds.backs)
    if count == 1:
        cutoffs = f"one cutoff, {folds.cutoff(0)}"
    else:
        first = folds.cutoff(0) if folds.shared else f"{folds.backs[0]:,}"
        cutoffs = f"{count:,} cutoffs, from {first} to {folds.cutoff(-1)}"
    gap = f" after a gap of {folds.gap}" if folds.gap else ""
    lengths = np.unique(folds.schedule.stops - folds.schedule.firsts)
    if len(lengths) > 1:
        return f"Testing whole local days, of {lengths[0]} to {lengths[-1]} steps,{gap} at {cutoffs}."
    return f"Testing {folds.horizon} steps ahead{',' if gap else ''}{gap} at {cutoffs}."
