"""From a panel and a user's options to a config. Every default follows from the data."""

import math
from typing import Literal

import numpy as np

from zoo.data import expressions
from zoo.data.panel import Panel
from zoo.data.ranges import trained_ranges
from zoo.data.seasons import find_seasons
from zoo.messages import InputError, listed, log
from zoo.plugin.contract import Context
from zoo.plugin.registry import THIS_PROGRAM, registry
from zoo.runtime.config import CLOSED, MemberConfig, ModelConfig
from zoo.training import memory
from zoo.training.bounds import bounds_for
from zoo.training.calendar import cycles_for, holidays_for, longer_cycles
from zoo.training.elasticities import find_elasticities
from zoo.training.events import Events, find_events
from zoo.training.options import TrainOptions
from zoo.training.statistics import is_intermittent

AUTO = "auto"
MAX_LINEAR_STEPS = (2_048, 1_024)  # of the context and of the horizon, since the weights are their product
MAX_DEFAULT_CONTEXT = 1_024
LIKELIHOODS = ("student-t", "negative-binomial")
AIMS: dict[str, Literal["median", "mean"]] = {
    **dict.fromkeys(("mse", "meansquarederror", "poisson"), "mean"),
    **dict.fromkeys(("mae", "meanabsoluteerror", "smape", "mape", "meanabsolutepercentageerror"), "median"),
}


def with_model_defaults(options: TrainOptions) -> TrainOptions:
    """Checks the model's name and settings, before any data is read."""
    if options.model == AUTO:
        if options.set:
            raise InputError("--set changes one model's settings, so name that model with --model.")
        return options
    model = registry().models[options.model]
    model.fetch(model.settings.parse(options.set, "setting"))
    try:
        return options.over(model.defaults)
    except InputError as error:
        raise InputError(f"The model {model.name!r} declares defaults that zoo cannot use. {error}") from None


def require_plugins(config: ModelConfig) -> None:
    for member in config.members:
        if member.model not in registry().models.claims:
            remedy = (
                "register it again" if member.package == THIS_PROGRAM else f"pip install {member.package}"
            )
            raise InputError(f"This needs the model {member.model!r}, which is not installed: {remedy}.")


def plan(panel: Panel, options: TrainOptions) -> ModelConfig:
    """A config with no members yet."""
    history = options.context != 0 and not (options.episodes and options.context is None)
    if not history:
        _check_simulation(panel, options)
    for feature in options.feature:
        if not expressions.parse(feature, panel.schema).ahead and not history:
            raise InputError(
                f"The feature {feature!r} needs the target's history, which this run does not see."
            )
    seasons = _seasons(panel, options)
    if seasons[0] > options.target_aggregate and seasons[0] % options.target_aggregate:
        raise InputError(
            f"Blocks of {options.target_aggregate} steps would hide the season of {seasons[0]}. "
            "Give a --target-aggregate that divides it, or --season 1."
        )
    lowest = np.fmin.reduce(panel.target)
    if np.isnan(lowest).any():
        raise InputError(
            f"The target {panel.schema.targets[np.isnan(lowest).argmax()]!r} has no known value."
        )
    if options.loss == "negative-binomial" and (lowest < 0).any():
        raise InputError(
            f"The negative-binomial loss is for counts, but the target goes down to {lowest.min():g}."
        )
    memory.check_covariates(len(panel.schema.covariates))
    nonnegative, bounds = bounds_for(panel, options)
    holidays, by_name = holidays_for(panel, options.holidays) if options.holidays else (None, {})
    # A model may do without the calendar's channels by default, but only the user switches off its events.
    unnamed = options.calendar is not False or "calendar" not in options.model_fields_set
    has_events = history and not options.episodes and options.target_aggregate == 1 and _takes_events(options)
    events = find_events(panel, by_name, unnamed) if has_events else Events()
    return ModelConfig(
        table=panel.schema,
        horizon=_horizon(panel, options, seasons[0]),
        seasons=seasons,
        levels=options.quantiles,
        point=_point(panel, options, seasons[0]),
        history=history,
        episodes=options.episodes,
        cumulative=options.cumulative,
        block=options.target_aggregate,
        nonnegative=nonnegative,
        bounds=bounds,
        cycles=longer_cycles(panel, seasons),
        events=events.by_date,
        flags=events.by_flag,
        elasticities=find_elasticities(panel, seasons[0], options.feature) if has_events else (),
        features=options.feature,
        calendar=cycles_for(panel, options.calendar if not options.episodes else bool(options.calendar)),
        holidays=holidays,
        categories={name: _met(labels, panel.covariates[name]) for name, labels in panel.labels.items()},
        ranges=trained_ranges(panel),
        gappy=tuple(name for name, values in panel.covariates.items() if np.isnan(values.min())),
    )


def member_config(panel: Panel, config: ModelConfig, options: TrainOptions) -> MemberConfig:
    models = registry().models
    model = models[options.model]
    if not config.history:
        options = options.over({"scaling": "global", "anchor": "none"})
    context = options.context or default_context(panel, config, model.context)
    context = math.ceil(context / config.block) * config.block
    return MemberConfig(
        model=model.name,
        package=models.package(model.name),
        settings=model.settings.parse(options.set, "setting").model_dump(mode="json"),
        context=context,
        head=options.loss if options.loss in LIKELIHOODS else "quantile",
        scaling=options.scaling,
        anchor=options.anchor,
        skip=options.skip,
        despike=options.despike and options.task == "forecast" and config.continues,
        events=config.has_events and _takes_events(options),
        elasticities=bool(config.elasticities) and _takes_elasticities(options),
        linear_steps=MAX_LINEAR_STEPS,
        uses=model.uses,
        multivariate=model.multivariate,
        own_anchor=model.defaults.get("anchor") == "none",
        tokens=_tokens(config, context) if options.task == "forecast" else 10,
    )


def default_context(panel: Panel, config: ModelConfig, wanted: Context = None) -> int:
    """Several horizons and seasons, but not much more than the series have."""
    if config.episodes:
        return 1
    horizon, season = config.horizon, config.season
    if callable(wanted):
        wanted = wanted(horizon, config.cycles or config.seasons)
    # A long context leaves short series few whole windows, and lets an old trend set their scale.
    least, most = max(3 * horizon, 4 * season, 12), max(4 * horizon, 7 * season, 64)
    usual = max(int(np.clip(np.median(panel.lengths) / 4, least, most)), 2 * config.seasons[-1])
    wanted = wanted or min(usual, max(MAX_DEFAULT_CONTEXT * config.block, horizon, 2 * season))
    context = max(2, min(wanted + _longest_closure(config), int(np.quantile(panel.lengths, 0.9))))
    return math.ceil(context / season) * season


def _longest_closure(config: ModelConfig) -> int:
    """The longest closure in days. A context must reach back over it to see the level."""
    closed = (np.array(event.days) for event in config.events if event.factor < CLOSED)
    runs = (np.diff(np.flatnonzero(np.diff(days, prepend=-np.inf, append=np.inf) > 1)) for days in closed)
    return max((int(lengths.max()) for lengths in runs if lengths.max() > 1), default=0)


def note_unused(panel: Panel, config: ModelConfig, options: TrainOptions) -> None:
    by_the_core = [each.name for each in config.elasticities if each.signed and _takes_elasticities(options)]
    by_the_core += [each.name for each in config.flags]
    used = {*registry().models[options.model].uses, *(["future"] if options.skip else [])}
    unused = [each.name for each in panel.schema.covariates if each.role not in used]
    if unused := [name for name in unused if name not in by_the_core]:
        log.warning(
            f"The model {options.model} makes no use of {listed(unused)}; see `zoo models {options.model}`."
        )
    if registry().models[options.model].multivariate and panel.schema.reading.layout == "wide":
        log.warning(
            f"Each column of this wide table is a series of its own, so {options.model} sees one at a time. "
            "To have it see them together, name them with --target, as in --target a,b,c, without --wide."
        )


def affordable_windows(panel: Panel, config: ModelConfig, options: TrainOptions) -> int | None:
    """How many windows a model is validated on, if it has declared itself slow."""
    values = registry().models[options.model].validation_values
    if not values:
        return None
    table = panel.schema
    columns = len(table.targets) + len(table.having("past") + table.having("future")) + len(config.features)
    steps = (member_config(panel, config, options).context + config.horizon) // config.block
    return max(12, values // (steps * columns))


def default_steps(panel: Panel) -> int:
    return int(np.clip(2.2 * np.sqrt(panel.lengths.sum() * panel.target.shape[1]), 150, 2_500))


def _tokens(config: ModelConfig, context: int) -> int:
    """The tokens in a window: fewer where each spans at most a horizon, without covariates."""
    return 7 if context + config.horizon <= 7 * config.horizon and not config.table.covariates else 10


def _horizon(panel: Panel, options: TrainOptions, season: int) -> int:
    longest = int(panel.lengths.max())
    if options.episodes:
        if (options.context or 0) % options.target_aggregate:
            raise InputError("With --episodes, the context must be a multiple of --target-aggregate.")
        rest = longest - (options.context or 0)
        if rest < 1 or (options.horizon or rest) < rest:
            raise InputError(
                f"The longest episode has {longest} steps. The context must be shorter than that, "
                "and the horizon, which can be left out, must reach its end."
            )
        return options.horizon or rest
    usual = panel.schema.grid.default_horizon if panel.schema.grid.seconds or season == 1 else season
    horizon = options.horizon or max(1, min(usual, longest // 3))
    if horizon >= longest + (options.context == 0):
        raise InputError(
            f"The horizon is {horizon} steps, but the longest series has only {longest}. "
            "Give a shorter --horizon, or more data."
        )
    return horizon


def _seasons(panel: Panel, options: TrainOptions) -> tuple[int, ...]:
    """The main season, and a longer one that a context can hold twice."""
    if options.episodes:
        return (options.season or 1,)
    natural, typical = panel.schema.grid.seasons, np.median(panel.lengths)
    found = natural if natural and natural[0] <= MAX_DEFAULT_CONTEXT * 2 else find_seasons(panel)
    main = options.season or next((season for season in found if season < typical), 1)
    longer = [
        s for s in found if s > main > 1 and s % main == 0 and 2 * s <= min(MAX_DEFAULT_CONTEXT, typical / 2)
    ]
    return (main, *longer[:1])


def _point(panel: Panel, options: TrainOptions, season: int) -> Literal["median", "mean"]:
    """The mean or the median: as the loss implies, or else the user asks, or else the data suggests."""
    loss = options.loss
    name = loss if isinstance(loss, str) else getattr(loss, "name", getattr(loss, "__name__", ""))
    aim = AIMS.get(name.lower().replace("_", ""))
    if aim and options.point not in (None, aim):
        raise InputError(
            f"The loss {name!r} trains for the {aim}, so it cannot go with --point {options.point}."
        )
    if chosen := aim or options.point:
        return chosen
    return "mean" if options.target_aggregate > 1 or is_intermittent(panel, season) else "median"


def _takes_events(options: TrainOptions) -> bool:
    """Whether calendar events apply. They do not to a baseline, which must stay what its name says."""
    return options.task == "forecast" and (
        options.model == AUTO or not registry().models[options.model].baseline
    )


def _takes_elasticities(options: TrainOptions) -> bool:
    """Whether elasticities apply: not to a pretrained network, nor to one that was asked for bare."""
    model = registry().models[options.model]
    own_anchor = model.defaults.get("anchor") == "none"
    return _takes_events(options) and not model.pretrained and (options.skip or own_anchor)


def _met(labels: np.ndarray, codes: np.ndarray) -> tuple[str, ...]:
    met = np.zeros(len(labels), bool)
    met[codes] = True  # unlike counting, this makes no copy of a memory-mapped column
    return tuple(labels[1:][met[1:]])


def _check_simulation(panel: Panel, options: TrainOptions) -> None:
    why = "--context 0" if options.context == 0 else "--episodes without --context"
    if past := panel.schema.having("past"):
        raise InputError(
            f"With {why} the model sees no past, so name {past[0].name!r} with --future or leave it out."
        )
    if options.cumulative and not options.episodes:
        raise InputError(
            "With --context 0 a forecast has no start for a total to run from. Leave out --cumulative."
        )
    if not panel.schema.having("future"):
        raise InputError(f"With {why} the target follows from inputs known ahead. Name them with --future.")
