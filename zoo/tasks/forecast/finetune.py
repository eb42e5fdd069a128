"""`--from`: train a run's networks on, with newer data."""

from dataclasses import replace

import numpy as np

from zoo.graph.member import Member
from zoo.messages import log
from zoo.plugin.registry import registry
from zoo.runtime.manifest import Summary
from zoo.tasks.forecast import fit
from zoo.tasks.forecast.ensemble import Ensemble
from zoo.tasks.forecast.graph import Forecaster
from zoo.tasks.forecast.members import MemberTraining
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.options import PEAK_RATE, TrainOptions
from zoo.training.resources import Resources

RATE_SHARE = 0.3  # of the rate for training from the start
STEPS_SHARE = 0.5
POINTS_PER_STEP = 64


def fine_tune(
    parent: Forecaster,
    before: Summary,
    held_out: ValidationSet,
    options: TrainOptions,
    resources: Resources,
    name: str,
) -> fit.Trained:
    """Trains the `parent` graph's own members, which keep their shares."""
    unseen = (
        "Only windows newer than that run were held out."
        if held_out.values
        else "Too little of the data is newer than that run to hold any out. That run's forecasts of the new "
        "rows stand in for a validation, and adjust its calibration."
    )
    log.info(note := f"Fine-tuned from the run {name}. {unseen}")
    held_out = replace(held_out, panel=replace(held_out.panel, notes=(*held_out.panel.notes, note)))
    fitted_members = []
    for index, member in enumerate(parent.members):
        share = resources.share_of_time(1 / (len(parent.members) - index))
        fitted_members.append(
            MemberTraining(held_out, _options_for(member, held_out, options), share, member).run()
        )
        if fitted_members[-1].history.refit_steps:
            member.member_config = member.member_config.replace(anchor_only=False)
    if held_out.values:
        return fit.conclude(held_out, Ensemble(fitted_members, parent.shares.numpy()), options)
    steps = sum(fitted.history.total_steps for fitted in fitted_members)
    summary = Summary(series=len(held_out.panel), windows=0, steps=steps, calibrated=before.calibrated)
    return fit.Trained(parent, summary, held_out, held_out.actual, np.expand_dims(held_out.actual, -1), {})


def _options_for(member: Member, held_out: ValidationSet, given: TrainOptions) -> TrainOptions:
    member_config = member.member_config
    defaults = dict(registry().models[member_config.model].defaults)
    defaults["learning_rate"] = RATE_SHARE * (defaults.get("learning_rate") or PEAK_RATE)
    steps = int(STEPS_SHARE * planning.default_steps(held_out.panel))
    if not held_out.values:  # nothing would show that a few readings were being learned by heart
        steps = min(steps, int(held_out.panel.lengths.sum()) // POINTS_PER_STEP)
    defaults.setdefault("steps", steps)
    if not defaults["steps"] and len(held_out.config.members) > 1:
        given = given.replace(steps=0)  # as in auto, an ensemble's steps are not for its pretrained model
    return given.replace(model=member_config.model).over(defaults)
