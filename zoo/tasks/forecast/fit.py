"""From a panel to a validated, calibrated forecaster."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from zoo.data.panel import Panel
from zoo.graph import Prediction
from zoo.graph.losses import point_loss
from zoo.messages import log
from zoo.plugin.registry import registry
from zoo.runtime.config import ModelConfig
from zoo.runtime.manifest import Summary
from zoo.tasks.forecast import auto, calibration
from zoo.tasks.forecast.ensemble import Ensemble
from zoo.tasks.forecast.findings import findings
from zoo.tasks.forecast.graph import Forecaster
from zoo.tasks.forecast.members import fit_member
from zoo.tasks.forecast.portfolio import portfolio_for
from zoo.tasks.forecast.splitting import hold_out
from zoo.tasks.forecast.validation import ValidationSet
from zoo.training import planning
from zoo.training.options import TrainOptions
from zoo.training.resources import Resources
from zoo.training.step import optimizer_for


@dataclass(frozen=True)
class Trained:
    graph: Forecaster
    summary: Summary
    held_out: ValidationSet
    # What was forecast for the held-out windows before they were trained on; empty if there are none.
    point: np.ndarray
    quantiles: np.ndarray  # calibrated
    baselines: dict[str, np.ndarray]


# The linear fits are small, and the idle threads of a BLAS spin on the cores that other members need.
@threadpool_limits.wrap(1, "blas")
def train(panel: Panel, config: ModelConfig, options: TrainOptions, resources: Resources) -> Trained:
    # A mistyped name is the user's to hear of, and not a trial for `auto` to drop.
    point_loss(options.loss)
    optimizer_for(options)
    if options.model == planning.AUTO:
        portfolio = portfolio_for(panel, config, options)
        held_out = hold_out(panel, config, options, [candidate.options for candidate in portfolio.first])
        ensemble = auto.search(held_out, options, portfolio, resources)
    else:
        held_out = hold_out(panel, config, options, [options])
        planning.note_unused(panel, config, options)
        ensemble = Ensemble([fit_member(held_out, options, resources)], np.ones(1))
        if resources.time_left() < 0 and ensemble.fitted_members[0].member.trainable_variables:
            steps = ensemble.fitted_members[0].history.total_steps
            log.warning(f"The time limit ended training after {steps:,} steps.")
        if ensemble.fitted_members[0].anchor_only:
            log.info(f"{options.model} gained nothing on validation, so the forecast is its anchor's.")
    return conclude(held_out, ensemble, options)


def conclude(held_out: ValidationSet, ensemble: Ensemble, options: TrainOptions) -> Trained:
    """Join the members into a forecaster, then measure and calibrate it."""
    config, fitted_members = held_out.config, ensemble.fitted_members
    graph = Forecaster(config, [fitted.member for fitted in fitted_members])
    graph.shares.assign(ensemble.shares)
    for note in (notes := findings(held_out.panel, graph.config)):
        log.info(note)
    held_out = replace(held_out, panel=replace(held_out.panel, notes=(*held_out.panel.notes, *notes)))
    summary = Summary(
        series=len(held_out.panel),
        windows=len(held_out.windows),
        steps=sum(fitted.history.total_steps for fitted in fitted_members),
        checks=next((fitted.history.checks for fitted in fitted_members if fitted.history.checks), []),
        calibrated=bool(config.levels) and held_out.values >= calibration.MIN_VALUES,
    )
    if config.levels and not summary.calibrated:
        log.warning(f"Only {held_out.values} values could be held out: too few to calibrate the intervals.")
    if not held_out.values:
        return Trained(graph, summary, held_out, held_out.actual, held_out.actual[..., None], {})

    prediction = ensemble.prediction()
    raw = _finished(graph, prediction)
    graph.stretch.assign(calibration.calibrate(held_out, prediction)[:, None])
    baselines, name = _baselines(held_out, options), graph.config.model
    scores = {name: held_out.scores(*raw)}
    scores |= {other: held_out.scores(forecast) for other, forecast in baselines.items() if other != name}
    return Trained(
        graph, summary.replace(validation=scores), held_out, *_finished(graph, prediction), baselines
    )


def _finished(graph: Forecaster, prediction: Prediction) -> tuple[np.ndarray, np.ndarray]:
    outputs = graph.finished(prediction)
    return np.asarray(outputs["forecast"]), np.asarray(outputs.get("quantiles", prediction.quantiles))


def _baselines(held_out: ValidationSet, options: TrainOptions) -> dict[str, np.ndarray]:
    context = options.context if held_out.config.episodes else None
    held_out, forecasts = replace(held_out, config=held_out.config.replace(block=1)), {}
    for model in registry().models.usable():
        if not model.baseline:
            continue
        try:
            chosen = planning.with_model_defaults(TrainOptions(model=model.name, context=context))
            if prediction := fit_member(held_out, chosen, Resources()).prediction:
                forecasts[model.name] = prediction.point
        except Exception as error:
            log.warning(f"The baseline {model.name} is left out, since it failed: {error}")
    return forecasts
