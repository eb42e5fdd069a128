"""`zoo.compare`: several models on the same folds."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from zoo import metrics
from zoo.api.train import check_task
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.evaluation import significance
from zoo.evaluation.folds import Folds
from zoo.evaluation.options import CompareOptions, training_part
from zoo.evaluation.setup import BacktestSetup, fit, forecast, join, prepare
from zoo.messages import InputError, ZooError, listed, log
from zoo.plugin.contract import Settings
from zoo.plugin.registry import registry
from zoo.report.scorecard import Predicted, Scorecard
from zoo.runtime import baseline
from zoo.runtime.engine import OnnxEngine
from zoo.runtime.inputs import InputBuilder
from zoo.training import planning
from zoo.training.options import TrainOptions

TIMED_CALLS = 30


@dataclass(frozen=True)
class Comparison:
    """The result of `zoo.compare`."""

    setup: BacktestSetup = field(repr=False)
    card: Scorecard = field(repr=False)
    metric: str
    leaderboard: list[dict[str, Any]]
    """A row for each model, the best first."""
    failures: dict[str, str]

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        ranking = {"metric": self.metric, "leaderboard": self.leaderboard, "failures": self.failures}
        return self.setup.about() | ranking

    def report(self, path: str | Path) -> None:
        """Write a self-contained HTML page."""
        from zoo.report.judging import comparison_report
        from zoo.report.page import write_page

        write_page(
            comparison_report(self.card, self.setup.notes, self.metric, self.leaderboard, self.failures), path
        )


@dataclass(frozen=True)
class Attempt:
    predicted: Predicted
    seconds: float
    latency: float | None


def compare(data: Any = None, models: str | Sequence[str] | None = None, **options: Any) -> Comparison:
    """Backtest the named models, or all that are installed, and rank them. See `zoo compare --help`."""
    if "model" in options:
        raise InputError("Name the models to compare with `models`, not `model`.")
    chosen = CompareOptions.parse(options)
    candidates = _entrants(models, training_part(chosen))
    if chosen.metric == "pinball" and not chosen.quantiles:
        raise InputError("The pinball loss needs quantiles. Choose another --metric.")
    setup = prepare(data, None, chosen.replace(set={}))
    parts = setup.folds.apart() if chosen.refit else [setup.folds]
    common = {"horizon": setup.folds.reach, "quantiles": setup.config.levels}
    jobs = (
        partial(_attempt, part, candidate.replace(**common), timed=part is parts[-1])
        for candidate in candidates.values()
        for part in parts
    )
    with on_cluster(chosen.cluster):
        results = iter(list(run_jobs(jobs)))
    attempts, failures = {}, {}
    for model in candidates:
        done = list(islice(results, len(parts)))
        if errors := [result for result in done if isinstance(result, str)]:
            failures[model] = errors[0]
            log.warning(f"{model} failed: {errors[0]}")
        else:
            attempts[model] = [result for result in done if isinstance(result, Attempt)]
    if not attempts:
        raise InputError(f"No model could be trained: {listed(failures)} failed, for the reasons above.")
    return _ranked(setup, attempts, failures, chosen.metric)


def _entrants(models: str | Sequence[str] | None, options: TrainOptions) -> dict[str, TrainOptions]:
    """Each model's options. A setting goes to the models that have it."""
    shelf = registry().models
    texts = [models] if isinstance(models, str) else models or []
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    if names in ([], ["all"]):
        names = list(_ready_forecasters())
    candidates = {}
    for name in names:
        declared = Settings if name == planning.AUTO else shelf[name].settings
        settings = {key: value for key, value in options.set.items() if key in declared.model_fields}
        declared.parse(settings, "setting")
        candidates[name] = options.replace(model=name, set=settings)
    if unused := options.set.keys() - {key for candidate in candidates.values() for key in candidate.set}:
        raise InputError(f"None of {listed(names)} has the setting {min(unused)!r}. See `zoo models NAME`.")
    return candidates


def _ready_forecasters() -> Iterator[str]:
    for model in registry().models.usable():
        if "forecast" not in model.tasks:
            continue
        if lack := model.missing(model.settings()):
            log.info(f"Leaving out {model.name}, which lacks {lack}.")
        else:
            yield model.name


def _attempt(folds: Folds, options: TrainOptions, timed: bool) -> Attempt | str:
    """A string says why the model failed."""
    try:
        check_task(options)
        run = fit(folds, planning.with_model_defaults(options), convert=timed)
        latency = _latency(OnnxEngine(run.onnx, threads=1), folds) if run.onnx else None
        return Attempt(forecast(run.predictor, folds), run.manifest.summary.seconds, latency)
    except Exception as error:  # a plugin can fail in any way
        return str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"


def _latency(engine: OnnxEngine, folds: Folds) -> float:
    """The median milliseconds to forecast one series."""
    inputs, times = InputBuilder(engine.signature, folds.panel)(folds.windows[:1]), []
    for _ in range(TIMED_CALLS):
        started = time.perf_counter()
        engine(inputs)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def _ranked(
    setup: BacktestSetup, attempts: dict[str, list[Attempt]], failures: dict[str, str], metric: str | None
) -> Comparison:
    folds = setup.folds
    card = setup.scorecard(
        {model: join([one.predicted for one in done], folds) for model, done in attempts.items()}
    )
    metric = metric or card.metric_for(setup.config.point)
    scores = {model: card.overall(model) for model in card.forecasts}
    errors = {model: error for model, found in scores.items() if (error := found[metric]) is not None}
    if not errors:
        raise InputError(f"The metric {metric} is undefined for this data. Choose another --metric.")
    order = sorted(scores, key=lambda model: errors.get(model, np.inf))
    best, rows = order[0], []
    for model in order:
        behind, margin = np.nan, np.nan
        if model in errors and model != best:
            behind, margin = significance.paired_difference(
                card.terms(model, metric), card.terms(best, metric), metric, folds
            )
        done = attempts.get(model)  # seasonal naive is scored even if it was not entered
        rows.append(
            {
                "model": model,
                **scores[model],
                "train_seconds": float(np.mean([one.seconds for one in done])) if done else None,
                "latency_ms": done[-1].latency if done else None,
                "margin": metrics.figure(margin),
                "verdict": "best" if model == best else _verdict(behind, margin),
            }
        )
    # The report shows the best model first, and draws the last as the baseline.
    shown = sorted(order, key=lambda model: model == baseline.NAME and model != best)
    card = replace(card, forecasts={model: card.forecasts[model] for model in shown}, ranked_by=metric)
    return Comparison(setup, card, metric, rows, failures)


def _verdict(behind: float, margin: float) -> str:
    if np.isnan(margin):
        return "cannot tell"
    return "worse" if behind > margin else "within noise"
