"""`zoo.train(from_run=...)`: go on training a run's networks with newer data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from zoo.api.assembly import forecaster_run
from zoo.api.run import Run, load
from zoo.messages import InputError
from zoo.runtime.updating.state import training_end
from zoo.tasks.forecast import inheritance
from zoo.training.options import TrainOptions
from zoo.training.session import Session


def fine_tune_run(source: Run | str | Path, data: Any, given: TrainOptions, session: Session) -> Run:
    """A new run that starts from the weights of `source`, which is left as it is."""
    parent = source if isinstance(source, Run) else load(source)
    parent.signature.require("forecast")
    if data is None:
        raise InputError(f"Give the data to fine-tune {parent.name} on.")
    chosen = inheritance.inherit_options(parent.manifest, given)
    panel = parent.read(data, given, any_length=True)
    config = inheritance.inherit_config(parent.manifest.config, panel)
    held_out = inheritance.hold_out_new(panel, training_end(parent.last_window, parent.files), config, chosen)
    carried = inheritance.Carried()
    if not held_out.values:
        carried = inheritance.carried_on(parent.manifest, parent.files, parent.predictor, panel)
    resources = session.begin(chosen, panel, parent.manifest.model_dump_json(), spreads=False)
    from zoo.tasks.forecast.finetune import fine_tune

    copy = Run(parent.manifest.replace(config=config), {**parent.files, **carried.calibration})
    trained = fine_tune(copy.graph, parent.manifest.summary, held_out, chosen, resources, parent.name)
    trained = replace(trained, summary=trained.summary.replace(**carried.summary))
    # A backtest trains anew with a run's options, so it keeps those that made its networks.
    run = forecaster_run(trained, inheritance.recorded(parent.manifest), session.started, data)
    run.files = {**run.files, **carried.history}
    return run
