"""`--config`: options from a TOML file, or those that a run was trained with."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from zoo.messages import InputError


def configured(config: Any, given: Mapping[str, Any], data: object) -> dict[str, Any]:
    """The options `given`, over those of `config`: a TOML file, a run, a run's folder or name, or None."""
    if config is None:
        return dict(given)
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(config, str | Path) and (Path(config).suffix == ".toml" or Path(config).is_file()):
        stored = _from_toml(Path(config))
    else:
        stored = _from_run(config, given, data)
    if isinstance(stored.get("set"), dict) and "set" in given:
        given["set"] = [stored["set"], *_as_list(given["set"])]
    return stored | given


def _from_toml(path: Path) -> dict[str, Any]:
    try:
        options = tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return {name.replace("-", "_"): value for name, value in options.items()}


def _from_run(source: Any, given: Mapping[str, Any], data: object) -> dict[str, Any]:
    """A run's options. It may be a stranger's, so they cannot name a file, a query or a place to write."""
    from zoo.api.run import Run, load
    from zoo.tasks.forecast.inheritance import recorded, refuse_stored_paths
    from zoo.training.options import TrainOptions

    run = source if isinstance(source, Run) else load(source)
    run.signature.require("forecast", "classify", "regress")
    if data is None and not run.manifest.demo:
        raise InputError(f"Give the data to train on: the run {run.name} keeps only its options.")
    options = recorded(run.manifest)
    if isinstance(options.learning_rate, str) and "learning_rate" not in given:
        raise InputError(
            f"The run {run.name} kept only the name of its {options.learning_rate} schedule. "
            "Give --learning-rate again."
        )
    refuse_stored_paths(options, TrainOptions.parse({"set": given.get("set")}))
    stored = {name: value for name, value in run.manifest.options.items() if name != "query"}
    if run.signature.task == "forecast" and not options.episodes:
        stored["horizon"] = run.signature.horizon  # by default it depends on the length of the data
    return stored


def _as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]
