"""Telling glitches from events, and seeing that a series has moved to a new level.

These rules run on a history before a forecaster's members see it. Values are `[batch, steps, targets]`
float64, with 0 wherever `known` is 0. The thresholds were set on generated series, so that ordinary noise,
seasons and trends pass unchanged.
"""

from collections.abc import Sequence

import tensorflow as tf

from zoo.graph import events, masked
from zoo.graph.cleaning.glitches import glitches
from zoo.graph.cleaning.levels import at_new_level, has_stopped, single_closure
from zoo.graph.cleaning.statistics import standardised
from zoo.graph.window import Tensor
from zoo.runtime.config import CLOSED, ModelConfig


def cleaned_inputs(config: ModelConfig, inputs: dict[str, Tensor], levels: bool = True) -> dict[str, Tensor]:
    """A graph's inputs, cut to one context, with `clean` applied to the history."""
    history = tf.convert_to_tensor(inputs["history"])
    several, context, names = len(history.shape) == 3, history.shape[1], config.tensor_names()
    history = history if several else history[..., None]
    covariates = [inputs[names[covariate.name]][:, :context] for covariate in config.table.having("future")]
    factor = events.factor(inputs, history, config)[:, :context] if config.has_events else None
    history = clean(history, covariates, factor, config, levels)
    return inputs | {"history": history if several else history[..., 0]}


def clean(
    history: Tensor, covariates: Sequence[Tensor], factor: Tensor | None, config: ModelConfig, levels: bool
) -> Tensor:
    """The history with NaN for each glitch. With `levels`, what came before a new level is moved to it.

    `covariates` are `[batch, steps]` over the history, and `factor` is that of its calendar events.
    """
    ordinary = history if factor is None else events.removed(history, factor)
    values, known = masked.split_missing(ordinary)
    inputs = standardised(covariates)
    if levels:
        known *= 1 - single_closure(values, known, inputs, config)
    known *= 1 - glitches(values, known, inputs, config)
    values *= known
    if levels:
        values = at_new_level(values, known, inputs, config)
        values *= 1 - has_stopped(values, known, inputs, config)
    cleaned = values / known  # NaN where unknown
    if factor is None:
        return cleaned
    return tf.where(factor[..., None] < CLOSED, history, cleaned * factor[..., None])
