"""What a fine-tuned run takes from its parent, and which of its data the parent has never seen."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any

import numpy as np

from zoo.data import store
from zoo.data.ingest.table import as_label
from zoo.data.options import FileOptions
from zoo.data.panel import Panel
from zoo.data.unseen import last_positions, met_before, own_clocks, seen_steps
from zoo.data.windows import Windows
from zoo.messages import InputError, flags, listed
from zoo.plugin.registry import registry
from zoo.runtime import baseline, folder
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import RunManifest
from zoo.runtime.predictor import Predictor
from zoo.runtime.updating.advance import advance
from zoo.runtime.updating.intake import Intake
from zoo.tasks.forecast.splitting import hold_out, observed
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.options import TrainOptions

# Every other option shapes the graph or the reading of the data, and so is the parent's.
FREE = {
    *("steps", "time_limit", "seed", "loss", "optimizer", "learning_rate", "batch_size", "early_stop"),
    *("mixed_precision", "max_memory", *FileOptions.model_fields),
}
# Fewer new values would calibrate worse than the parent's did, unless it had none.
MIN_NEW = 50


def inherit_options(parent: RunManifest, given: TrainOptions) -> TrainOptions:
    """The user's options over the parent's. How long and how fast it trained is not passed on."""
    config, theirs = parent.config, recorded(parent)
    known = theirs.replace(horizon=config.horizon, context=config.context, quantiles=config.levels)
    if changed := sorted(n for n in given.model_fields_set - FREE if getattr(given, n) != getattr(known, n)):
        raise InputError(
            f"A fine-tuned run keeps its parent's columns and networks. "
            f"Leave out {flags(changed)}, or --from."
        )
    if "loss" in given.model_fields_set and given.loss != theirs.loss:
        heads = {given.loss, *(member.head for member in config.members)}
        if heads & set(planning.LIKELIHOODS):
            raise InputError("A likelihood is part of the network, so --loss cannot change to or from one.")
    passed_on = theirs.model_fields_set - {"steps", "time_limit", "learning_rate", *FileOptions.model_fields}
    return given.over({name: getattr(theirs, name) for name in passed_on})


def recorded(parent: RunManifest) -> TrainOptions:
    """The parent's options, in which a Keras schedule is only a name."""
    rate = parent.options.get("learning_rate")
    if not isinstance(rate, str):  # checked as a user's would be: Keras builds whatever a dict describes
        return TrainOptions.parse(parent.options)
    return TrainOptions.parse(parent.options | {"learning_rate": None}).replace(learning_rate=rate)


def refuse_stored_paths(stored: TrainOptions, given: TrainOptions) -> None:
    """Stop if a run's settings name a file that the user has not named too."""
    if stored.set and stored.set != given.set:
        for name, value in registry().models[stored.model].settings.parse(stored.set, "setting"):
            if name in stored.set and isinstance(value, PurePath):
                settings = " ".join(f"--set {key}={setting}" for key, setting in stored.set.items())
                raise InputError(
                    f"Training anew would read {value}, which only the run names. "
                    f"To allow that, give --run and {settings}."
                )


def inherit_config(parent: ModelConfig, panel: Panel) -> ModelConfig:
    """The parent's config, without the floor of a target that has now been below zero."""
    if not panel.lengths.any():  # a simulation reads tables without a target
        raise InputError(f"The data has no {listed(parent.table.targets)} to learn from.")
    negative = np.fmin.reduce(panel.target) < 0
    if negative.any() and any(member.head == "negative-binomial" for member in parent.members):
        raise InputError(
            "The parent's negative-binomial loss is for counts, but this target goes below zero."
        )
    return parent.replace(nonnegative=tuple((np.array(parent.nonnegative) & ~negative).tolist()))


def hold_out_new(panel: Panel, trained: Panel, config: ModelConfig, options: TrainOptions) -> ValidationSet:
    """Windows with no target that the parent learned from; none at all if too few are new.

    `trained` is the end of the parent's data.
    """
    models = (
        options.replace(model=one.model, set=one.settings, context=one.context) for one in config.members
    )
    if config.episodes:
        first = np.where(met_before(panel, trained), panel.lengths, 0)
    else:
        seen = np.clip(_seen(panel, trained), 0, panel.lengths)
        # A horizon of what is new, or half of it if that is more: the rest must be learned from.
        first = np.maximum(seen, np.minimum((seen + panel.lengths) // 2, panel.lengths - config.horizon))
    usual = hold_out(panel, config, options, models)
    until = np.maximum(usual.until, first)
    held_out = _moved_on(usual, until)
    reaches_the_horizon = config.episodes or np.isfinite(held_out.actual[:, -1]).any()
    if reaches_the_horizon and held_out.values >= MIN_NEW:
        return held_out
    return _moved_on(usual, panel.lengths)


@dataclass(frozen=True)
class Carried:
    """What a fine-tuned run takes from an update of its parent."""

    calibration: dict[str, bytes] = field(default_factory=dict)  # the parent's weights and graph
    history: dict[str, bytes] = field(default_factory=dict)  # files for the new run
    summary: dict[str, Any] = field(default_factory=dict)


def carried_on(
    parent: RunManifest, files: Mapping[str, bytes], predictor: Predictor, panel: Panel
) -> Carried:
    """For data with too little that is new to hold any out, as in a daily chain of `--from`.

    The parent has not seen the new rows, so it is scored and recalibrated on them as by `zoo update`.
    Those errors add up along the chain, and stand in for a validation.
    """
    config = parent.config
    if config.episodes:
        return Carried()
    try:
        intake = Intake.of(
            store.panel_from_bytes(files[folder.WINDOW], config.table), panel, predictor.signature
        )
    except InputError:  # nothing shows which rows are new
        return Carried()
    step = advance(predictor, files, intake, config.season)
    if not len(record := step.state.record):
        return Carried()
    window = step.files.get(folder.WINDOW) or files[folder.WINDOW]
    state = replace(step.state, trained_until=last_positions(store.panel_from_bytes(window, config.table)))
    found, names = record.overall(), ("mase", "mae", "rmse")
    validation = {config.model: {name: found[name] for name in names}}
    validation.setdefault(baseline.NAME, {name: found[f"naive_{name}"] for name in names})
    readings = int(record.readings.sum())
    summary = {
        "validation": validation,
        "windows": math.ceil(readings / config.horizon),
        "calibrated": bool(config.levels) and (parent.summary.calibrated or readings >= MIN_NEW),
    }
    return Carried(step.files, {folder.WINDOW: window, folder.UPDATES: state.to_bytes()}, summary)


def _moved_on(usual: ValidationSet, until: np.ndarray) -> ValidationSet:
    """The same windows, with each that began before `until` beginning there."""
    series = usual.windows.series
    pairs = np.unique([series, np.maximum(usual.windows.origins, until[series])], axis=1)
    return observed(usual.panel, usual.config, Windows(*pairs), until)


def _seen(panel: Panel, trained: Panel) -> np.ndarray:
    """The steps of each series that the parent trained on. Data that ends before the parent's is refused."""
    shared = not own_clocks(trained)
    seen = seen_steps(panel, trained, shared)
    early = panel.lengths < seen
    if early.all() if shared else (early := early & met_before(panel, trained)).any():
        grid, series = panel.schema.grid, np.array((last_positions(panel) if shared else early).argmax())
        ends, parents = (grid.show(panel.times(series, steps[series] - 1)) for steps in (panel.lengths, seen))
        raise InputError(
            f"{'The data' if shared else f'The series {as_label(panel.ids[series])}'} ends at {ends}, but "
            f"the parent was trained up to {parents}. Give data that reaches as far, or train without --from."
        )
    return seen
