"""A trained forecaster's first step, for each point that is scored."""

from statistics import NormalDist

import numpy as np

from zoo.runtime.signature import Engine, Signature
from zoo.tasks.detect.arrays import ONE, Array, rolling_all, rolling_sum
from zoo.tasks.detect.history import History


def network_forecast(
    history: History, signature: Signature, forecaster: Engine, inputs: dict[str, Array], steps: int
) -> tuple[Array, Array, Array]:
    """The forecast, its standard deviation and where it is known, for the points and `steps` before them.

    `inputs` are a scorer's, and `signature` is the forecaster's.
    """
    xp, context = history.xp, signature.context
    size = xp.shape(history.last(history.read, steps))
    skipped = history.context - steps - context
    origins = xp.arange(size[2])[:, None]
    windows = {}
    for tensor in signature.inputs:
        if "n" in tensor.shape:
            offsets = np.arange(context)
        elif "n+horizon" in tensor.shape:  # beyond the scored step, covariates stay as they are
            offsets = np.minimum(np.arange(context + signature.horizon), context)
        else:
            repeated = xp.take(inputs[tensor.name][:, None], 0 * origins[:, 0], 1)
            windows[tensor.name] = xp.reshape(repeated, [-1])
            continue
        taken = xp.take(inputs[tensor.name], origins + (skipped + offsets).astype(np.int32), 1)
        windows[tensor.name] = xp.reshape(taken, [-1, len(offsets), *tensor.shape[2:]])
        if tensor.name == "time":  # but time goes on
            ahead = np.arange(len(offsets)) - offsets
            windows["time"] = windows["time"] + round(signature.table.grid.seconds or 0) * ahead

    outputs = forecaster(windows)
    quantiles, levels = outputs["quantiles"][:, 0], signature.levels
    width = NormalDist().inv_cdf(levels[-1]) - NormalDist().inv_cdf(levels[0])
    forecast, deviation = (
        xp.transpose(xp.reshape(part, [size[1], size[2], size[0]]), [2, 0, 1])
        for part in (outputs["forecast"][:, 0], (quantiles[..., -1] - quantiles[..., 0]) / width)
    )
    # Between counts there is no narrower interval than one of them.
    recent = history.last(history.values, steps + context)
    counts = rolling_all(xp.floor(recent) >= recent, context + 1)
    deviation = xp.maximum(deviation, xp.where(counts, ONE / 2, 1e-9 * abs(forecast) + 1e-30))
    # Its intervals were calibrated on windows that were mostly full.
    readings = rolling_sum(
        xp.astype(history.last(history.known, steps + context)[:, :, :-1], "float64"), context
    )
    return forecast, deviation, readings >= context / 2
