"""Generated data that any working network learns within a few steps."""

import numpy as np
import polars as pl

from zoo.plugin.contract import Task, Use
from zoo.runtime.signature import Arrays

SEASON, CONTEXT, HORIZON = 6, 18, 6
PERIOD = 8  # not the season, so that repeating the last season is no answer
LENGTH = 32
LEVEL = 50


def generate(task: Task, count: int, seed: int) -> Arrays:
    """Waves of counts with a random phase, beside covariates that are only noise.

    Unless the task is to forecast, half of the waves are slower, and `label` says which.
    """
    random = np.random.default_rng(seed)
    label = np.arange(count) % 2
    period = PERIOD if task == "forecast" else np.where(label, 16, 4)[:, None]
    wave = np.sin(2 * np.pi * (np.arange(LENGTH) / period + random.random((count, 1))))
    past, future, noise = random.normal(size=(3, count, LENGTH))
    series = {"y": np.round(LEVEL + 20 * wave + noise), "past": past, "future": future}
    return series | {"static": random.normal(size=count), "label": label}


def table(task: Task, uses: tuple[Use, ...]) -> pl.DataFrame:
    """The training data, with a few gaps."""
    count = 48
    series = generate(task, count, seed=0)
    series["y"][np.random.default_rng(0).random((count, LENGTH)) < 0.02] = np.nan
    series |= {"unique_id": np.arange(count), "ds": np.arange(LENGTH)[None]}
    names = ["unique_id", "ds", "y", *uses, *([] if task == "forecast" else ["label"])]
    shaped = {name: series[name].reshape(len(series[name]), -1) for name in names}
    return pl.DataFrame(
        {name: np.broadcast_to(part, (count, LENGTH)).ravel() for name, part in shaped.items()}
    )
