"""`--model auto`: try the models, then variations of the best ones, and keep a weighted ensemble."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from zoo.distributed.jobs import run_jobs
from zoo.messages import InputError, ZooError, log
from zoo.plugin.registry import registry
from zoo.tasks.forecast.ensemble import Ensemble, combine
from zoo.tasks.forecast.members import FittedMember, fit_member
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources

TIME_LIMIT = 300
FOR_TRAINING = 0.9  # of the time; the rest is for combining and converting
READINGS_A_TRIAL = 400  # small data gets fewer trials, since it cannot tell many apart
MIN_TRIALS, MAX_TRIALS = 4, 20


@dataclass(frozen=True)
class Trial:
    label: str
    options: TrainOptions
    fitted: FittedMember
    error: float
    seconds: float


def candidates(options: TrainOptions) -> list[TrainOptions]:
    """The user's options for each model that `auto` can use here, in the order in which it tries them."""
    models = [model for model in registry().models.usable() if model.auto and options.task in model.tasks]
    ready = [
        model
        for model in sorted(models, key=lambda model: -model.auto)
        if not model.missing(model.settings())
    ]
    if not ready:
        raise InputError("No installed model offers itself to auto. Name one with --model.")
    chosen = [options.replace(model=model.name).over(model.defaults) for model in ready]
    # A budget of steps is meant for the networks, not for fine-tuning a pretrained model.
    return [
        each.replace(steps=0) if model.defaults.get("steps") == 0 else each
        for model, each in zip(ready, chosen, strict=True)
    ]


def search(
    held_out: ValidationSet, options: TrainOptions, models: list[TrainOptions], resources: Resources
) -> Ensemble:
    """What is tried depends on the data alone, so a seed gives one result unless time runs out."""
    if math.isinf(resources.deadline):
        resources = resources.within(TIME_LIMIT, time.monotonic())
    resources = resources.share_of_time(FOR_TRAINING)
    if not held_out.config.history:
        models = [each for each in models if "future" in registry().models[each.model].uses]
    count = int(
        np.clip(np.sqrt(held_out.panel.lengths.sum() / READINGS_A_TRIAL) * 1.5, MIN_TRIALS, MAX_TRIALS)
    )
    first = {each.model: each for each in models[: max(MIN_TRIALS, count // 2)]}
    trials = _try(held_out, first, resources.share_of_time(0.5 if count > len(first) else 1))
    if not trials:
        raise ZooError("Every model that auto tried failed; their errors are above.")
    trials += _try(
        held_out, _variations(held_out, options, trials, count - len(first), resources), resources, True
    )
    ensemble = combine(held_out, [trial.fitted for trial in trials])
    labels = {id(trial.fitted): trial.label for trial in trials}
    kept = zip(ensemble.fitted_members, ensemble.shares, strict=True)
    log.info("auto kept " + "; ".join(f"{labels[id(fitted)]} ({share:.0%})" for fitted, share in kept) + ".")
    return ensemble


def _variations(
    held_out: ValidationSet, given: TrainOptions, trials: list[Trial], count: int, resources: Resources
) -> dict[str, TrainOptions]:
    """Longer training with other contexts, losses and optimizers, for the best networks that learned."""
    best = sorted((trial for trial in trials if trial.fitted.history.kept), key=lambda trial: trial.error)[:3]
    found: dict[str, TrainOptions] = {}
    seconds, config = resources.time_left(), held_out.config
    for turn in range(count if best else 0):
        trial = best[turn % len(best)]
        changes = _changes(held_out, trial.fitted.member.member_config.context)
        change = changes[(turn + turn // len(changes)) % len(changes)]
        # Train for longer only where training was still helping at its end.
        history = trial.fitted.history
        longer = 2 if not history.checks or history.kept == history.checks[-1].step else 1
        change |= {"steps": longer * planning.default_steps(held_out.panel)}
        change = {name: value for name, value in change.items() if name not in given.model_fields_set}
        if config.episodes:
            change.pop("context", None)
        seconds -= longer * trial.seconds
        if resources.strategy.broadcast(seconds) > 0:
            label = ", ".join([trial.label, *(f"{name} {value}" for name, value in change.items())])
            found.setdefault(label, trial.options.replace(**change, seed=given.seed + turn + 1))
    return found


def _changes(held_out: ValidationSet, context: int) -> list[dict[str, Any]]:
    config = held_out.config
    season = config.season
    longer = planning.default_context(held_out.panel, config, 2 * context)
    shorter = season * max(2, context // 2 // season)
    relative = all(config.nonnegative) and config.point == "median"
    return [
        {"optimizer": "muon"},
        {"context": shorter},
        {"context": longer, "optimizer": "muon"},
        {"loss": "smape" if relative else "huber" if config.point == "median" else "mse"},
    ]


def _try(
    held_out: ValidationSet, wanted: dict[str, TrainOptions], resources: Resources, optional: bool = False
) -> list[Trial]:
    """Those that finish. When time is short the later ones are left out, but never all of the first round."""
    jobs = (
        partial(_trial, held_out, label, options, resources)
        for place, (label, options) in enumerate(wanted.items())
        if resources.time_left() > 0 or not (place or optional)
    )
    return [trial for trial in run_jobs(jobs) if trial]


def _trial(held_out: ValidationSet, label: str, options: TrainOptions, resources: Resources) -> Trial | None:
    started = time.monotonic()
    try:
        fitted = fit_member(held_out, options, resources)
    except Exception as error:
        log.warning(f"auto goes on without {label}, which failed: {error}")
        return None
    seconds, prediction = time.monotonic() - started, fitted.prediction
    loss = float(np.nanmean(held_out.losses(prediction.point, prediction.quantiles))) if prediction else 0.0
    loss = float(resources.strategy.broadcast(loss))
    log.info(
        f"auto tried {label} in {seconds:.0f} s" + (f": validation loss {loss:.4g}." if prediction else ".")
    )
    return Trial(label, options, fitted, loss, seconds) if math.isfinite(loss) else None
