"""From labelled cases and a user's options to a config, and the models to train."""

import numpy as np

from zoo.data.cases import Cases
from zoo.messages import InputError
from zoo.plugin.registry import registry
from zoo.runtime.config import ModelConfig
from zoo.training import planning
from zoo.training.options import MAX_STEPS_IN_A_WINDOW, TrainOptions

FORECASTING_ONLY = (
    *("horizon", "quantiles", "point", "cumulative", "episodes", "calendar", "holidays"),
    *("future", "wide", "loss", "anchor", "skip"),
)
FIXED = {
    "horizon": 1,
    "quantiles": (),
    "point": "mean",
    "calendar": False,
    "loss": "pinball",
    "anchor": "none",
    "skip": False,
}


def candidates(options: TrainOptions) -> list[TrainOptions]:
    """The options of each model to train. `auto` takes the models that do not forecast, or else its first."""
    for name in FORECASTING_ONLY:
        if name in options.model_fields_set:
            raise InputError(f"--{name} is for forecasting. Leave it out with --task {options.task}.")
    if options.context == 0:
        raise InputError(
            f"With --task {options.task}, --context is how many steps are read, so it cannot be 0."
        )
    names = [options.model]
    if options.model == planning.AUTO:
        able = [model for model in registry().models.usable() if model.auto and options.task in model.tasks]
        able.sort(key=lambda model: -model.auto)
        specialists = [model for model in able if "forecast" not in model.tasks]
        names = [model.name for model in specialists or able[:1]]
    if not names:
        raise InputError(f"No installed model offers to {options.task} under auto. Name one with --model.")
    return [_prepared(options.replace(model=name)) for name in names]


def _prepared(options: TrainOptions) -> TrainOptions:
    # The level and size of a series are often what tells it apart, and scaling by window would hide them.
    scaling = options.scaling if "scaling" in options.model_fields_set else "global"
    return planning.with_model_defaults(options).replace(**FIXED, scaling=scaling)


def plan(cases: Cases, options: TrainOptions) -> tuple[ModelConfig, int]:
    """A config with no members yet, and the context: the longest series, unless that is an outlier."""
    sizes = cases.panel.sizes
    if sizes.max() < 2:
        raise InputError(
            "Every series has one step. Check --id, which should be the same throughout a series."
        )
    context = options.context or int(min(sizes.max(), max(2, 2 * np.quantile(sizes, 0.9))))
    if context > MAX_STEPS_IN_A_WINDOW:
        raise InputError(
            f"The series have up to {sizes.max():,} steps, and the limit is {MAX_STEPS_IN_A_WINDOW:,}. "
            "Give a --context to read only the end of each, or a longer step with --freq and --aggregate."
        )
    config = planning.plan(cases.panel, options.replace(season=options.season or 1))
    return config.replace(label=cases.label, seasons=config.seasons[:1]), context
