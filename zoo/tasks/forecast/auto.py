"""`--model auto`: train a portfolio, try more networks where they pay, and keep a weighted mix."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from zoo.distributed.jobs import run_jobs
from zoo.messages import ZooError, log
from zoo.tasks.forecast.ensemble import Ensemble, combine, member_loss
from zoo.tasks.forecast.members import FittedMember, fit_member
from zoo.tasks.forecast.portfolio import Candidate, Portfolio
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources

TIME_LIMIT = 300
FOR_TRAINING = 0.9  # of the time; the rest is for combining and converting
HORIZONS_A_TRIAL = 120  # independent held-out horizons, without which further trials cannot be told apart
MAX_FURTHER_TRIALS = 8
CLOSE = 1.05  # a network within this factor of the best loss is worth varying


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    fitted: FittedMember
    loss: float


def search(
    held_out: ValidationSet, options: TrainOptions, portfolio: Portfolio, resources: Resources
) -> Ensemble:
    """What is tried depends on the data and the options, so a seed gives one result unless time runs out."""
    if math.isinf(resources.deadline):
        resources = resources.within(TIME_LIMIT, time.monotonic())
    resources = resources.share_of_time(FOR_TRAINING)
    trials = _run_trials(held_out, portfolio.first, resources, at_least_one=True)
    trials += _run_trials(held_out, _further(held_out, options, portfolio, trials), resources, not trials)
    if not trials:
        raise ZooError("Every model that auto tried failed; their errors are above.")
    ensemble = combine(
        held_out, [trial.fitted for trial in trials], [trial.candidate.share for trial in trials]
    )
    labels = {id(trial.fitted): trial.candidate.label for trial in trials}
    shares = Counter[str]()
    for fitted, share in zip(ensemble.fitted_members, ensemble.shares, strict=True):
        if fitted.anchor_only:
            fitted.member.member_config = fitted.member.member_config.replace(anchor_only=True)
        shares["the anchor" if fitted.anchor_only else labels[id(fitted)]] += share
    log.info(
        "auto kept " + "; ".join(f"{label} ({share:.0%})" for label, share in shares.most_common()) + "."
    )
    return ensemble


def _further(
    held_out: ValidationSet, options: TrainOptions, portfolio: Portfolio, trials: list[Trial]
) -> list[Candidate]:
    """Variations of the best network, in turn with other models. A time limit asks for all that fit in it."""
    networks = [trial for trial in trials if trial.fitted.history.kept]
    if not networks:
        return [] if trials and not options.time_limit else portfolio.others
    best = min(networks, key=lambda trial: trial.loss)
    count = min(MAX_FURTHER_TRIALS, int(held_out.independent_horizons / HORIZONS_A_TRIAL))
    margin = 1 if held_out.config.table.covariates else CLOSE  # with covariates a trial takes far longer
    if best.loss > margin * min(trial.loss for trial in trials):
        count = 0
    # Train for longer only where training was still helping at its end.
    history = best.fitted.history
    steps = planning.default_steps(held_out.panel) * (2 if history.kept == history.steps else 1)
    bases = [best.candidate, *portfolio.others]
    changes = _changes(held_out, best.fitted.member.member_config.context)
    found = []
    for turn in range(2 * len(bases) if options.time_limit else count):
        base = bases[(turn + 1) // 2 % len(bases)] if turn % 2 else bases[0]
        change = changes[(turn + turn // len(changes)) % len(changes)] | {"steps": steps}
        found.append(base.varied(change, options, seed=options.seed + turn + 1))
    return found


def _changes(held_out: ValidationSet, context: int) -> list[dict[str, Any]]:
    """The options that most often helped on origins before the competition sets' test windows."""
    config = held_out.config
    if not config.continues:
        return [{"optimizer": "muon"}, {}]
    longer = planning.default_context(held_out.panel, config, 2 * context)
    shorter = config.season * max(2, context // 2 // config.season)
    relative = all(config.nonnegative) and config.point == "median"
    return [
        {"context": longer, "optimizer": "muon"},
        {"optimizer": "muon"},
        {"context": shorter},
        {"loss": "smape" if relative else "huber" if config.point == "median" else "mse"},
    ]


def _run_trials(
    held_out: ValidationSet, candidates: Sequence[Candidate], resources: Resources, at_least_one: bool
) -> list[Trial]:
    """Run the trials, and return those that finish. When time is short, the later ones are left out."""
    jobs = [
        partial(_trial, held_out, candidate, resources, at_least_one and not place)
        for place, candidate in enumerate(candidates)
    ]
    results = run_jobs(jobs, threads=resources.threads, on_interrupt=resources.cancelled.set)
    return [trial for trial in results if trial]


def _trial(held_out: ValidationSet, candidate: Candidate, resources: Resources, needed: bool) -> Trial | None:
    if resources.time_left() <= 0 and not needed:
        return None
    started = time.monotonic()
    try:
        fitted = fit_member(held_out, candidate.options, resources)
    except Exception as error:
        log.warning(f"auto goes on without {candidate.label}, which failed: {error}")
        return None
    own_loss = member_loss(held_out, fitted.prediction) if fitted.prediction else 0.0
    loss = float(resources.strategy.broadcast(own_loss))
    result = f": validation loss {loss:.4g}." if fitted.prediction else "."
    log.info(f"auto tried {candidate.label} in {time.monotonic() - started:.0f} s{result}")
    return Trial(candidate, fitted, loss) if math.isfinite(loss) else None
