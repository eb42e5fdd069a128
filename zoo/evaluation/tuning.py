"""`zoo.tune`: search a model's declared settings with Optuna, and write the best as a config."""

import hashlib
import json
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from zoo.api.train import check_task, read_training_data
from zoo.atomic import refuse_to_replace, staged
from zoo.data.fingerprint import panel_hash
from zoo.data.panel import Panel
from zoo.distributed.jobs import on_cluster, run_jobs
from zoo.evaluation.options import TuneOptions, training_part
from zoo.keywords import TuneKeywords
from zoo.messages import InputError, log
from zoo.plugin.registry import registry
from zoo.report.result import Result
from zoo.runtime.config import ModelConfig
from zoo.tasks.forecast.splitting import hold_out
from zoo.training import planning
from zoo.training.options import PEAK_RATE, TrainOptions
from zoo.training.resources import Resources
from zoo.training.seeding import restoring_random_state
from zoo.types import Data

if TYPE_CHECKING:
    import optuna
    from matplotlib.figure import Figure

DEFAULTS = 0  # the number of the trial that changes nothing, and that the others are measured against
RANDOM_TRIALS = 6  # before the sampler follows the results
UNPRUNED_TRIALS, UNPRUNED_CHECKS = 3, 3  # the first trials, and each trial's first validations
RATE_RANGE = 4  # the learning rate is searched within this factor of the model's own


@dataclass(frozen=True)
class Tuning(Result):
    """The result of `zoo.tune`. Losses are on the validation windows, which flatter the best trial."""

    config: dict[str, Any]
    """The options for `zoo.train`."""
    loss: float
    """The best trial's validation loss."""
    default_loss: float
    """That of the model's defaults."""
    trials: list[dict[str, Any]]
    """For each trial, its `state`, its `loss` and its `changes` to the defaults."""

    def figures(self) -> dict[str, Any]:
        return asdict(self)

    def _page(self) -> bytes:
        from zoo.report.judging import tuning_report

        rows = [(describe(trial["changes"]), trial["state"], trial["loss"]) for trial in self.trials]
        return tuning_report(rows, self.loss, self.default_loss)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.image import draw_charts
        from zoo.report.judging import trial_chart

        return draw_charts([trial_chart([trial["loss"] for trial in self.trials])], path, "Tuning")


@dataclass(frozen=True)
class Search:
    """A study, as a job can open it in any process that sees its file."""

    panel: Panel
    config: ModelConfig
    options: TrainOptions
    journal: Path
    name: str

    def open(self, seed: int = 0) -> "optuna.Study":
        import optuna
        from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

        optuna.logging.set_verbosity(optuna.logging.ERROR)
        path = str(self.journal)
        return optuna.create_study(
            study_name=self.name,
            storage=optuna.storages.JournalStorage(JournalFileBackend(path, JournalFileOpenLock(path))),
            sampler=optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=seed),
            pruner=optuna.pruners.MedianPruner(UNPRUNED_TRIALS, UNPRUNED_CHECKS),
            load_if_exists=True,
        )

    def finished(self) -> list[dict[str, Any]]:
        """A trial that was stopped from outside has no outcome, and does not count."""
        return [trial.user_attrs["outcome"] for trial in self.open().trials if "outcome" in trial.user_attrs]


def tune(
    data: Data[Any] | None = None, output: str | Path = "tuned.toml", **options: Unpack[TuneKeywords]
) -> Tuning:
    """Search a model's settings with Optuna. The same call on the same data goes on after a stop.

    Args:
        data: A path or a table. Default: the demo set.
        output: The TOML file for the best options. The trials are kept beside it.
        **options: The number of `trials`, and those of training. What is given is not searched.

    Returns:
        The best options as `config`, and all the `trials`.

    Example:
        >>> zoo.train("sales.csv", **zoo.tune("sales.csv", model="tcn", trials=20).config)
    """
    chosen, output = TuneOptions.parse(options), Path(output)
    given = _tunable(training_part(chosen))
    check_task(given)
    _check_files(output, data)
    fitted = planning.with_model_defaults(given)
    panel = read_training_data(data, fitted)
    config = planning.plan(panel, fitted)
    # The study is named after its problem, so that other data or options start a new one.
    problem = [given.stored(), repr(registry().models[given.model].search), config.model_dump(mode="json")]
    name = hashlib.sha256(json.dumps([*problem, panel_hash(panel)], sort_keys=True).encode()).hexdigest()
    search = Search(panel, config, given, output.with_suffix(".study").absolute(), name)
    output.parent.mkdir(parents=True, exist_ok=True)

    trials = search.finished()
    if trials:
        log.info(f"Going on from the {len(trials)} trials in {search.journal}.")
    numbers = list(range(len(trials), chosen.trials))
    if all(trial["changes"] for trial in trials):
        # The defaults have not been tried. On a cluster, other trials may have finished before a stop.
        numbers[:1] = [DEFAULTS]
    with on_cluster(chosen.cluster):
        for trial in run_jobs(partial(_try, search, number) for number in numbers):
            trials.append(trial)
            log.info(
                f"Trial {len(trials)} of {chosen.trials}, {describe(trial['changes'])}: {_result(trial)}"
            )
            _publish(search, trials, output)
    best = _publish(search, trials, output)
    default_loss = next(trial["loss"] for trial in trials if not trial["changes"])
    return Tuning(_config(search, best["changes"]), best["loss"], default_loss, trials)


def describe(changes: dict[str, Any]) -> str:
    """A trial's changes as `name=value` words."""
    flat = changes.get("set", {}) | {name: value for name, value in changes.items() if name != "set"}
    return " ".join(f"{name}={value}" for name, value in flat.items()) or "the defaults"


def _result(trial: dict[str, Any]) -> str:
    if trial["state"] == "fail":
        return trial["error"]
    return f"loss {trial['loss']:.4f}" + (", pruned" if trial["state"] == "pruned" else "")


def _tunable(options: TrainOptions) -> TrainOptions:
    """The options with a model that has settings to search. Refuses what cannot be tuned."""
    packages = {"optuna": "Optuna", "tomli_w": "tomli-w"}
    if lacking := [name for module, name in packages.items() if not find_spec(module)]:
        raise InputError(f'Tuning needs {" and ".join(lacking)}: pip install "series-zoo[tune]".')
    if options.task != "forecast":
        raise InputError("Only forecasts can be tuned. Leave out --task.")
    given = options.loss, options.optimizer, options.learning_rate
    if not all(isinstance(value, str | float | None) for value in given):
        raise InputError("A config cannot hold a Keras object. Give the loss and the optimizer by name.")
    models = registry().models
    if options.model == planning.AUTO:
        model = max(models.usable(), key=lambda model: (bool(model.search), model.auto))
        log.info(f"Tuning {model.name}. Name another with --model.")
        return options.replace(model=model.name)
    if not models[options.model].search:
        raise InputError(
            f"The model {options.model!r} declares no settings to search. Choose another --model."
        )
    return options


def _check_files(output: Path, data: Any) -> None:
    if output.suffix.lower() != ".toml":
        raise InputError(f"The config is TOML, so end the name {output} in .toml.")
    journal = output.with_suffix(".study")
    for path in output, journal:
        refuse_to_replace(path, data)
    if journal.exists() and journal.read_bytes()[:10] not in (b"", b'{"op_code"'):
        raise InputError(f"The trials would go in {journal}, which holds something else. Choose another -o.")


def _try(search: Search, number: int) -> dict[str, Any]:
    """Run one trial, and record it in the study."""
    import optuna

    study = search.open(seed=search.options.seed + number)
    trial = study.ask()
    changes = {} if number == DEFAULTS else _suggest(trial, search)
    losses: list[float] = []

    def watch(loss: float) -> None:
        losses.append(loss)
        trial.report(min(losses), len(losses))
        if number != DEFAULTS and trial.should_prune():
            raise optuna.TrialPruned

    state, loss, error = "complete", None, None
    try:
        loss = _validation_loss(search, TrainOptions.parse(_config(search, changes)), watch)
    except optuna.TrialPruned:
        state, loss = "pruned", min(losses)
    except Exception as failure:  # some settings may not go together, or may diverge
        if number == DEFAULTS:
            raise
        state, error = "fail", str(failure)
    outcome = {"state": state, "loss": loss, "changes": changes, "error": error}
    trial.set_user_attr("outcome", outcome)
    study.tell(trial, loss if state == "complete" else None, optuna.trial.TrialState[state.upper()])
    return outcome


def _suggest(trial: "optuna.Trial", search: Search) -> dict[str, Any]:
    """Values for whatever the user has left open."""
    options, model = search.options, registry().models[search.options.model]
    settings = {}
    for name, values in model.search.items():
        if name not in options.set:
            texts = [json.dumps(value) for value in values]  # Optuna stores only plain values
            settings[name] = json.loads(str(trial.suggest_categorical(f"set.{name}", texts)))
    changes: dict[str, Any] = {"set": settings}
    if options.learning_rate is None:
        usual = model.defaults.get("learning_rate") or PEAK_RATE
        rate = trial.suggest_float("learning_rate", usual / RATE_RANGE, usual * RATE_RANGE, log=True)
        changes["learning_rate"] = float(f"{rate:.2g}")
    if options.context is None and search.config.history:
        usual = planning.default_context(search.panel, search.config, model.context)
        season = search.config.season
        contexts = sorted({math.ceil(usual * share / season) * season for share in (0.5, 1, 1.5)})
        changes["context"] = trial.suggest_categorical("context", contexts)
    return changes


def _validation_loss(search: Search, options: TrainOptions, watch: Callable[[float], None]) -> float:
    import zoo.graph  # noqa: F401  loads TensorFlow quietly
    from zoo.tasks.forecast.members import MemberTraining

    options = planning.with_model_defaults(options)
    held_out = hold_out(search.panel, search.config, options, [search.options])
    if not held_out.values:
        raise InputError("The data is too short to hold any out, so there is nothing to tune on.")
    resources = Resources().within(options.time_limit, time.monotonic())
    with restoring_random_state():
        prediction = MemberTraining(held_out, options, resources).fit(watch)
    if not prediction or not math.isfinite(loss := held_out.loss(prediction)):
        raise InputError("The validation loss is not finite.")
    return loss


def _config(search: Search, changes: dict[str, Any]) -> dict[str, Any]:
    config = search.options.stored() | {"horizon": search.config.horizon} | changes
    return config | {"set": search.options.set | changes.get("set", {})}


def _publish(search: Search, trials: list[dict[str, Any]], output: Path) -> dict[str, Any]:
    """Write the best trial so far, so that a stop loses nothing."""
    import tomli_w

    best = min((trial for trial in trials if trial["state"] == "complete"), key=lambda trial: trial["loss"])
    config = _config(search, best["changes"])
    if nulls := [f"{name}=null" for name, value in config["set"].items() if value is None]:  # TOML has none
        config["set"] = [{name: value for name, value in config["set"].items() if value is not None}, *nulls]
    with staged(output) as draft:
        draft.write_text(tomli_w.dumps(config), "utf-8")
    return best
