"""`--model auto`: try the models, then variations of the best ones, and keep a weighted ensemble."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from zoo.distributed.jobs import Deadline, run_jobs
from zoo.distributed.strategy import team
from zoo.messages import InputError, ZooError, log
from zoo.plugin.registry import registry
from zoo.tasks.forecast.ensemble import Ensemble, combine
from zoo.tasks.forecast.estimator import Graduate, study
from zoo.tasks.forecast.validation import HeldOut
from zoo.training import planning
from zoo.training.options import TrainOptions

TIME_LIMIT = 300
FOR_TRAINING = 0.9  # of the time; the rest is for combining and converting
READINGS_A_TRIAL = 400  # small data gets fewer trials, since it cannot tell many apart
FEWEST_TRIALS, MOST_TRIALS = 4, 20


@dataclass(frozen=True)
class Trial:
    label: str
    options: TrainOptions
    graduate: Graduate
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


def search(held_out: HeldOut, options: TrainOptions, models: list[TrainOptions], deadline: float) -> Ensemble:
    """What is tried depends on the data alone, so a seed gives one result unless time runs out."""
    now = time.monotonic()
    deadline = now + FOR_TRAINING * (TIME_LIMIT if math.isinf(deadline) else deadline - now)
    if not held_out.blueprint.history:
        models = [each for each in models if "future" in registry().models[each.model].uses]
    count = int(
        np.clip(np.sqrt(held_out.panel.lengths.sum() / READINGS_A_TRIAL) * 1.5, FEWEST_TRIALS, MOST_TRIALS)
    )
    first = {each.model: each for each in models[: max(FEWEST_TRIALS, count // 2)]}
    trials = _try(held_out, first, now + (deadline - now) * (0.5 if count > len(first) else 1))
    if not trials:
        raise ZooError("Every model that auto tried failed; their errors are above.")
    trials += _try(
        held_out, _variations(held_out, options, trials, count - len(first), deadline), deadline, True
    )
    ensemble = combine(held_out, [trial.graduate for trial in trials])
    labels = {id(trial.graduate): trial.label for trial in trials}
    kept = zip(ensemble.graduates, ensemble.shares, strict=True)
    log.info(
        "auto kept " + "; ".join(f"{labels[id(graduate)]} ({share:.0%})" for graduate, share in kept) + "."
    )
    return ensemble


def _variations(
    held_out: HeldOut, given: TrainOptions, trials: list[Trial], count: int, deadline: float
) -> dict[str, TrainOptions]:
    """Longer training with other contexts, losses and optimizers, for the best networks that learned."""
    best = sorted((trial for trial in trials if trial.graduate.outcome.kept), key=lambda trial: trial.error)[
        :3
    ]
    found: dict[str, TrainOptions] = {}
    seconds, blueprint = deadline - time.monotonic(), held_out.blueprint
    for turn in range(count if best else 0):
        trial = best[turn % len(best)]
        changes = _changes(held_out, trial.graduate.member.recipe.context)
        change = changes[(turn + turn // len(changes)) % len(changes)]
        # Train for longer only where training was still helping at its end.
        outcome = trial.graduate.outcome
        longer = 2 if not outcome.checks or outcome.kept == outcome.checks[-1].step else 1
        change |= {"steps": longer * planning.default_steps(held_out.panel)}
        change = {name: value for name, value in change.items() if name not in given.model_fields_set}
        if blueprint.episodes:
            change.pop("context", None)
        seconds -= longer * trial.seconds
        if team().agreed(seconds) > 0:
            label = ", ".join([trial.label, *(f"{name} {value}" for name, value in change.items())])
            found.setdefault(label, trial.options.replace(**change, seed=given.seed + turn + 1))
    return found


def _changes(held_out: HeldOut, context: int) -> list[dict[str, Any]]:
    blueprint = held_out.blueprint
    season = blueprint.season
    longer = planning.default_context(held_out.panel, blueprint, 2 * context)
    shorter = season * max(2, context // 2 // season)
    relative = all(blueprint.nonnegative) and blueprint.point == "median"
    return [
        {"optimizer": "muon"},
        {"context": shorter},
        {"context": longer, "optimizer": "muon"},
        {"loss": "smape" if relative else "huber" if blueprint.point == "median" else "mse"},
    ]


def _try(
    held_out: HeldOut, wanted: dict[str, TrainOptions], deadline: float, optional: bool = False
) -> list[Trial]:
    """Those that finish. When time is short the later ones are left out, but never all of the first round."""
    jobs = (
        partial(_trial, held_out, label, options, Deadline(deadline))
        for place, (label, options) in enumerate(wanted.items())
        if team().agreed(deadline - time.monotonic()) > 0 or not (place or optional)
    )
    return [trial for trial in run_jobs(jobs) if trial]


def _trial(held_out: HeldOut, label: str, options: TrainOptions, deadline: float) -> Trial | None:
    started = time.monotonic()
    try:
        graduate = study(held_out, options, deadline)
    except Exception as error:
        log.warning(f"auto goes on without {label}, which failed: {error}")
        return None
    seconds, outlook = time.monotonic() - started, graduate.outlook
    loss = float(np.nanmean(held_out.losses(outlook.point, outlook.quantiles))) if outlook else 0.0
    loss = float(team().agreed(loss))
    log.info(
        f"auto tried {label} in {seconds:.0f} s" + (f": validation loss {loss:.4g}." if outlook else ".")
    )
    return Trial(label, options, graduate, loss, seconds) if math.isfinite(loss) else None
