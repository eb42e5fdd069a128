"""`zoo.compare`: several models on the same folds."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from zoo import metrics
from zoo.api.run import Run
from zoo.api.train import check_task
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.evaluation import significance
from zoo.evaluation.accuracy import Accuracy
from zoo.evaluation.coverage import coverage_notes
from zoo.evaluation.folds import Folds
from zoo.evaluation.options import CompareOptions, training_part
from zoo.evaluation.saved_runs import RunLike, forecast_newer_data, named_runs
from zoo.evaluation.setup import BacktestSetup, fit, forecast, join, options_of, prepare
from zoo.evaluation.tables import kind_of
from zoo.keywords import CompareKeywords
from zoo.messages import InputError, ZooError, listed, log
from zoo.plugin.contract import Settings
from zoo.plugin.registry import registry
from zoo.report.scorecard import Predicted
from zoo.runtime import baseline
from zoo.runtime.engine import OnnxEngine
from zoo.training import planning
from zoo.training.options import TrainOptions
from zoo.types import Data, Frame, Frame_co

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TIMED_CALLS = 30


@dataclass(frozen=True)
class Comparison(Accuracy[Frame_co]):
    """The result of `zoo.compare`."""

    setup: BacktestSetup = field(repr=False)
    metric: str
    """What the models are ranked by."""
    leaderboard: list[dict[str, Any]]
    """A row for each model, the best first, with how far it is `behind` the best and the 95% `margin`."""
    failures: dict[str, str]
    """For each model that could not be trained, the reason."""

    def figures(self, by: str | None = None) -> dict[str, Any]:
        """What `--json` prints: the leaderboard, and the errors `by` a column if one is named."""
        ranking = {"metric": self.metric, "leaderboard": self.leaderboard, "failures": self.failures}
        tables = {f"by_{by}": super().figures(by)[f"by_{by}"]} if by else {}
        return self.setup.about() | {"notes": list(self.notes)} | ranking | tables

    def _page(self) -> bytes:
        from zoo.report.judging import comparison_report

        return comparison_report(self.card, self.notes, self.metric, self.leaderboard, self.failures)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.judging import draw_leaderboard

        return draw_leaderboard(self.metric, self.leaderboard, path)


@dataclass(frozen=True)
class Attempt:
    """One model's forecasts of the folds, its seconds of training, and its milliseconds to forecast."""

    predicted: Predicted
    seconds: float
    latency: float | None


def compare(
    data: Data[Frame] | None = None,
    models: str | Sequence[str] | None = None,
    run: RunLike | Sequence[RunLike] | None = None,
    **options: Unpack[CompareKeywords],
) -> Comparison[Frame]:
    """Backtest several models on the same folds, and rank them.

    Args:
        data: A path or a table. Default: the demo set.
        models: The names of models to train. Default: all that are installed, unless there is a `run`.
        run: One or more saved runs, tested as they are on the data that is newer than all of them.
        **options: The `metric` to rank by, and those of `zoo.backtest` but `model`.

    Returns:
        The `leaderboard`, and the errors `by` step, series or column.

    Example:
        >>> zoo.compare("sales.csv", models=["ets", "theta"]).leaderboard[0]["model"]
    """
    if "model" in options:
        raise InputError("Name the models to compare with `models`, not `model`.")
    chosen = CompareOptions.parse(options)
    candidates = _candidates(models, training_part(chosen)) if models or not run else {}
    if chosen.metric == "pinball" and not chosen.quantiles:
        raise InputError("The pinball loss needs quantiles. Choose another --metric.")
    attempts: dict[str, list[Attempt]] = {}
    if runs := named_runs(run, list(candidates)):
        setup, forecasts = forecast_newer_data(data, runs, chosen, bool(candidates))
        attempts = {name: [_attempt_of(runs[name], one)] for name, one in forecasts.items()}
        shared = options_of(next(iter(runs.values())))
        candidates = {
            name: one.replace(cumulative=shared.cumulative, totals=shared.totals)
            for name, one in candidates.items()
        }
    else:
        setup = prepare(data, None, chosen.replace(set={}))
    trained, failures = _train_all(setup, candidates, chosen)
    if not attempts and not trained:
        raise InputError(f"No model could be trained: {listed(failures)} failed, for the reasons above.")
    return _ranked(setup, attempts | trained, failures, chosen.metric, kind_of(data))


def _train_all(
    setup: BacktestSetup, candidates: dict[str, TrainOptions], chosen: CompareOptions
) -> tuple[dict[str, list[Attempt]], dict[str, str]]:
    """Each model's attempts, one for each time that it is trained; and why the others failed."""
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
    return attempts, failures


def _candidates(models: str | Sequence[str] | None, options: TrainOptions) -> dict[str, TrainOptions]:
    """Each model's options. A setting goes to the models that have it."""
    texts = [models] if isinstance(models, str) else models or []
    names = [name.strip() for text in texts for name in text.split(",") if name.strip()]
    if names in ([], ["all"]):
        names = list(_ready_forecasters())
    candidates = {}
    for name in names:
        declared = Settings if name == planning.AUTO else registry().models[name].settings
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
    """Train a model and forecast the folds. If that fails, the reason is returned."""
    try:
        check_task(options)
        run = fit(folds, planning.with_model_defaults(options), convert=timed)
        return _attempt_of(run, forecast(run.predictor, folds))
    except Exception as error:  # a plugin can fail in any way
        return str(error) if isinstance(error, ZooError) else f"{type(error).__name__}: {error}"


def _attempt_of(run: Run, predicted: Predicted) -> Attempt:
    return Attempt(predicted, run.manifest.summary.seconds, _latency(run))


def _latency(run: Run) -> float | None:
    """The median milliseconds to forecast one series of generated values."""
    if not run.onnx:
        return None
    engine, times = OnnxEngine(run.onnx, threads=1), []
    inputs = engine.signature.sample(1, engine.signature.context)
    for _ in range(TIMED_CALLS):
        started = time.perf_counter()
        engine(inputs)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def _ranked(
    setup: BacktestSetup,
    attempts: dict[str, list[Attempt]],
    failures: dict[str, str],
    metric: str | None,
    like: object,
) -> Comparison:
    """Order the models by the metric, and say of each whether it is behind the best by more than noise."""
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
                "behind": metrics.figure(behind),
                "margin": metrics.figure(margin),
                "verdict": "best" if model == best else _verdict(behind, margin),
            }
        )
    # The report shows the best model first, and draws the last as the baseline.
    shown = sorted(order, key=lambda model: model == baseline.NAME and model != best)
    card = replace(card, forecasts={model: card.forecasts[model] for model in shown}, ranked_by=metric)
    return Comparison(card, setup.notes + coverage_notes(card), like, setup, metric, rows, failures)


def _verdict(behind: float, margin: float) -> str:
    if np.isnan(margin):
        return "cannot tell"
    return "worse" if behind > margin else "within noise"
