"""The conformance checks. Each raises a `Finding` that says what to change."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import SkipTest

import keras
import numpy as np
import tensorflow as tf

from zoo.api.run import Run, load
from zoo.authoring import sample
from zoo.authoring.context import CheckContext, Finding, differ, with_advice
from zoo.graph import Network, Window
from zoo.graph.standalone import Standalone
from zoo.plugin.registry import resolve
from zoo.runtime.signature import Arrays
from zoo.training.options import TrainOptions

LEARNED = 0.7
"""The error allowed, as a share of that of an answer that ignores the input."""
ODD_SIZES: tuple[dict[str, Any], ...] = (
    {"context": 1, "horizon": 1},
    {"context": 5, "horizon": 7, "season": 12, "targets": 3, "past": 1, "static": 2},
    {"context": 37, "horizon": 11, "season": 5, "future": 3, "quantiles": (0.1, 0.5, 0.9)},
)
CLASSIFIER_SIZES = {"context": 23, "horizon": 1, "targets": 2, "multivariate": True, "quantiles": (0.2, 0.8)}


def declaration(context: CheckContext) -> None:
    model = context.model
    with with_advice("Give `network` as 'package.module:Class', and make that module importable."):
        network = resolve(model.network)
    if not (isinstance(network, type) and issubclass(network, Network)):
        raise Finding(f"`network` is {network!r}. Make it a subclass of zoo.graph.Network.")
    with with_advice("`defaults` may hold only options of `zoo train`, written with underscores."):
        TrainOptions.parse(dict(model.defaults))
    with with_advice(
        "`search` may hold only the model's settings, each with a tuple of values that it accepts."
    ):
        for name, values in model.search.items():
            for value in values:
                model.settings.parse({name: value}, "setting")


def shapes(context: CheckContext) -> None:
    context.require_ready()
    tasks = set(context.model.tasks)
    wanted = [*ODD_SIZES] if "forecast" in tasks else [sizes | {"horizon": 1} for sizes in ODD_SIZES]
    for sizes in wanted + [CLASSIFIER_SIZES] * bool(tasks - {"forecast"}):
        with with_advice(
            f"The network fails with {sizes}. Take every size from `spec`. Any count of channels may be "
            "zero, and the context may be shorter than the horizon, a season or a patch."
        ):
            layer = Standalone(context.model.name, sizes, context.given)
            window = layer.window(*(tf.ones((3, *shape)) for shape in layer.shapes().values()))
            layer.raw(replace(window, teacher=window.base, progress=tf.zeros([])), training=True)


def trains(context: CheckContext) -> None:
    with with_advice(
        "Training, or the first forecast, fails. `call` is compiled, for any size of batch: take that from "
        "ops.shape, and choose by a tensor's values with ops.where. `window.teacher` is None after training."
    ):
        if isinstance(context.outcome, Exception):
            raise context.outcome


def learns(context: CheckContext) -> None:
    if context.task == "forecast" and not context.run.graph.members[0].network.trainable_variables:
        raise SkipTest("The network has no weights to train.")
    if _error(context, context.run) <= LEARNED:
        return
    error = _error(context, context.train(longer=True))  # a slow learner gets a second, longer training
    if error > LEARNED or np.isnan(error):
        raise Finding(
            f"On plain waves, with the anchor and skip off, its error is {error:.0%} of that of a constant "
            f"answer, and should be under {LEARNED:.0%}. See that gradients reach the weights: look for "
            "stop_gradient, for zeros that start every layer, and for layers made inside `call`."
        )


def _error(context: CheckContext, run: Run) -> float:
    outputs, label = run.graph.predict(context.request(run)), context.series["label"]
    if context.task == "classify":
        return float(np.mean(outputs["label"] != label.astype(str)) / 0.5)
    actual = (
        context.series["y"][:, sample.CONTEXT :][:, : sample.HORIZON] if context.task == "forecast" else label
    )
    point = outputs[run.signature.outputs[0].name].reshape(actual.shape)
    return float(np.abs(point - actual).mean() / np.abs(actual - actual.mean()).mean())


def uses_inputs(context: CheckContext) -> None:
    request = context.request(context.run)

    def ignores(name: str, changed: np.ndarray) -> bool:
        return np.allclose(
            context.answer(request), context.answer(request | {name: changed}), rtol=1e-6, atol=0
        )

    # Backwards, a history has the same mean and deviation, so only the network can tell the difference.
    if ignores("history", request["history"][:, ::-1]):
        raise Finding("The output does not depend on the history. Read `window.target`.")
    for role in context.uses:
        if ignores(role, request[role][::-1]):
            raise Finding(
                f"The output does not depend on {role} covariates. "
                f"Read `window.{role}`, or take {role!r} out of the model's `uses`."
            )


def blind_to_the_future(context: CheckContext) -> None:
    if context.task != "forecast":
        raise SkipTest("The model does not forecast.")
    member = context.run.graph.members[0]
    window: Window = member.window(context.request(context.run))
    # Each row has its truth changed from a different step on.
    steps = np.arange(sample.HORIZON)[:, None]
    first = np.arange(len(window.base))[:, None, None] % sample.HORIZON
    outputs = []
    for teacher in window.base, window.base + 3 * (steps >= first).astype("float32"):
        keras.utils.set_random_seed(0)
        with keras.StatelessScope():  # so that both calls draw the same random numbers
            output = member.network(replace(window, teacher=teacher, progress=tf.zeros([])), training=True)
        outputs.append(np.where((steps <= first)[..., None], output, 0))
    if differ(*outputs):
        raise Finding(
            "While training, the output for a step depends on the truth at that step or a later one, which "
            "a real forecast never has. Shift `window.teacher`, so that a step sees only the steps before it."
        )


def independent_of_the_batch(context: CheckContext) -> None:
    request = context.request(context.run)
    together = context.answer(request)
    if differ(together, context.answer(request)):
        raise Finding(
            "The same input gives different outputs. Draw random numbers only if `training`, "
            "or keep them in a weight with trainable=False."
        )
    for rows in [5], [7, 2, 3]:
        if differ(together[rows], context.answer({name: values[rows] for name, values in request.items()})):
            raise Finding(
                "A series' output depends on the others in its batch. Never reduce over axis 0, "
                "keep it first in every reshape, and do not force training=True on BatchNormalization."
            )


def missing_values(context: CheckContext) -> None:
    request = context.request(context.run)
    history = request["history"]
    gaps = np.random.default_rng(0).random(history.shape) < 0.5
    changes: dict[str, Arrays] = {
        "a history with gaps": {"history": np.where(gaps, np.nan, history)},
        "a history of one value": {"history": np.where(np.arange(history.shape[1])[::-1], np.nan, history)},
        "an empty history": {"history": history * np.nan},
        "a flat history": {"history": history * 0},
        "missing covariates": {role: request[role] * np.nan for role in context.uses},
    }
    for about, change in changes.items():
        if not np.isfinite(context.answer(request | change)).all():
            raise Finding(
                f"The output is not finite for {about}. Guard each division, logarithm and root: "
                "`window.observed` and `window.target` may be all zero. zoo.graph.masked has safe means."
            )


def same_seed(context: CheckContext) -> None:
    request = context.request(context.run)
    if context.disagrees(context.train(), request):
        raise Finding(
            "Two trainings with one seed differ. Take random numbers from keras.random or an initializer, "
            "or give NumPy's generator a fixed seed. Keep no state outside the network."
        )


def save_and_load(context: CheckContext) -> None:
    advice = (
        "A saved run does not come back the same. Keep whatever is learned or drawn in `self.add_weight`, "
        "with trainable=False if need be, and make every weight by the first call, not in `prepare`."
    )
    with with_advice(advice), TemporaryDirectory() as scratch:
        reopened = load(Run(context.run.manifest, context.run.files).save(scratch))
        if context.disagrees(reopened, context.request(context.run)):
            raise Finding(advice)


def onnx(context: CheckContext) -> None:
    _export(context, "onnx")


def savedmodel(context: CheckContext) -> None:
    _export(context, "savedmodel")


def _export(context: CheckContext, format: str) -> None:
    """An exporter runs what it wrote, and raises unless that agrees with the trained model."""
    with with_advice(f"The model does not export to {format}."), TemporaryDirectory() as scratch:
        context.run.export(format, Path(scratch, "model"))


CHECKS = (
    declaration,
    shapes,
    trains,
    learns,
    uses_inputs,
    blind_to_the_future,
    independent_of_the_batch,
    missing_values,
    same_seed,
    save_and_load,
    onnx,
    savedmodel,
)
