"""`zoo.explain`: how much worse held-out forecasts get when one input is shuffled."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from zoo import metrics
from zoo.api.run import Run
from zoo.data.windows import Windows
from zoo.evaluation import significance
from zoo.evaluation.options import BacktestOptions, RollingOptions
from zoo.evaluation.setup import BacktestSetup, fit, prepare
from zoo.keywords import ExplainKeywords
from zoo.messages import InputError
from zoo.report.result import Result
from zoo.report.scorecard import Predicted
from zoo.runtime.inputs import InputBuilder, batch_size
from zoo.runtime.predictor import Predictor
from zoo.runtime.signature import Arrays, Tensor
from zoo.types import Data

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MIN_FORECASTS = 500  # for each input; few windows are shuffled more often to reach it
MAX_WINDOWS = 2_000

Shuffle = Callable[[Arrays, Windows], Arrays]
"""Takes a batch's inputs and its windows, and gives the inputs to replace."""


@dataclass(frozen=True)
class Explanation(Result):
    """The result of `zoo.explain`."""

    setup: BacktestSetup = field(repr=False)
    metric: str
    """What the errors are measured in."""
    error: float
    """The error with nothing shuffled."""
    inputs: list[dict[str, Any]]
    """For each covariate and each part of the history, the rise in error. The largest is first."""

    def figures(self) -> dict[str, Any]:
        found = {"metric": self.metric, "error": self.error, "inputs": self.inputs}
        return {"model": self.setup.model} | self.setup.about() | found

    def _page(self) -> bytes:
        from zoo.report.judging import explanation_report

        return explanation_report(self.setup.model, self.metric, self.inputs, self.setup.notes)

    def _draw(self, path: str | Path | None) -> "Figure":
        from zoo.report.judging import draw_importances

        title = f"Rise in {metrics.HEADINGS[self.metric]} when an input is shuffled"
        return draw_importances(self.inputs, title, path)


def explain(
    data: Data[Any] | None = None, run: Run | str | Path | None = None, **options: Unpack[ExplainKeywords]
) -> Explanation:
    """Measure by permutation which covariates, and which parts of the history, a model relies on.

    Args:
        data: A path or a table. Default: the demo set.
        run: A saved run, which is treated as in `zoo.backtest`.
        **options: The folds to test on, and those of training.

    Returns:
        For each of the `inputs`, the rise in error when it is shuffled.

    Example:
        >>> zoo.explain("shops.csv", model="tcn", target="sales", future="price").inputs[0]["input"]
    """
    if extra := options.keys() & {"cluster", *RollingOptions.model_fields}:
        raise InputError(
            f"An explanation tests one model over its whole horizon, and takes no {min(extra)!r}."
        )
    chosen = BacktestOptions.parse(options)
    setup = prepare(data, run, chosen)
    if setup.folds.horizon != setup.config.horizon:
        raise InputError(
            f"This run is explained over its own {setup.config.horizon} steps. Leave out --horizon."
        )
    predictor = (setup.run or fit(setup.folds, setup.options)).predictor
    return _measure(setup, predictor, np.random.default_rng(chosen.seed))


def _measure(setup: BacktestSetup, predictor: Predictor, random: np.random.Generator) -> Explanation:
    """Permutation importance, on a sample of the folds' windows."""
    folds, signature = setup.folds, predictor.signature
    feed, whole = InputBuilder(signature, folds.panel), setup.scorecard({})
    rows = np.sort(random.permutation(len(folds.windows))[:MAX_WINDOWS])
    rows = np.tile(rows, math.ceil(MIN_FORECASTS / len(rows)))
    # Scaled by the whole series: one that wakes up after the cutoff would otherwise drown out all the others.
    firsts = folds.panel.offsets[:-1]
    scale = metrics.seasonal_error(
        folds.panel.target, firsts, firsts + folds.panel.lengths, setup.config.season
    )
    windows = folds.windows[rows]
    card = replace(whole, windows=windows, actual=whole.actual[rows], scale=scale[windows.series, None])
    metric = card.metric_for(setup.config.point)

    def errors(shuffle: Shuffle) -> np.ndarray:
        parts = []
        for batch in card.windows.batches(batch_size(signature)):
            inputs = feed(batch)
            parts.append(predictor.engine(inputs | shuffle(inputs, batch))["forecast"])
        predicted = Predicted(np.concatenate(parts).reshape(card.actual.shape))
        return replace(card, forecasts={"": predicted}).terms("", metric)

    plain, found = errors(lambda *_: {}), []
    error = significance.level(plain, metric)
    for name, role, shuffle in _shuffles(feed, setup.config.season, random):
        rise, margin = significance.paired_difference(errors(shuffle), plain, metric, folds, rows)
        found.append(
            {
                "input": name,
                "role": role,
                "rise": rise,
                "percent": 100 * rise / error if error else None,
                "margin": metrics.figure(margin),
                "verdict": _verdict(rise, margin, error),
            }
        )
    return Explanation(setup, metric, error, sorted(found, key=lambda row: row["rise"], reverse=True))


def _verdict(rise: float, margin: float, error: float) -> str:
    if abs(rise) + np.nan_to_num(margin) <= 1e-4 * error:
        return "no effect"
    if np.isnan(margin):
        return "cannot tell"
    return "matters" if rise > margin else "misleads" if rise < -margin else "within noise"


def _shuffles(
    feed: InputBuilder, season: int, random: np.random.Generator
) -> Iterator[tuple[str, str, Shuffle]]:
    """The name, role and shuffle of each input, with the history cut into blocks."""
    signature = feed.signature
    roles = {covariate.name: covariate.role for covariate in signature.table.covariates}
    for tensor in signature.inputs:
        if tensor.name == "history":
            for newest, oldest in _blocks(signature.context, season):
                steps = f"{newest + 1} to {oldest}" if oldest - newest > 1 else oldest
                name = f"{steps} steps back" if oldest > 1 else "1 step back"
                yield name, "history", partial(_scrambled, slice(-oldest, -newest or None), random)
        else:
            role = roles[tensor.column] if tensor.column else "time"
            yield tensor.column or "calendar", role, partial(_swapped, tensor, feed, random)


def _blocks(context: int, season: int) -> Iterator[tuple[int, int]]:
    """The last step, the rest of the last season, then stretches that double."""
    edges = [0, 1, *(season * 2**power for power in range(context.bit_length() + 1))]
    return pairwise(sorted({min(edge, context) for edge in edges}))


def _scrambled(block: slice, random: np.random.Generator, inputs: Arrays, _: Windows) -> Arrays:
    """Fill a block with values drawn from the same window, which keeps its level and spread."""
    history = inputs["history"].copy()
    known = np.isfinite(history).sum(axis=1, keepdims=True)
    draws = (random.random(history[:, block].shape) * known).astype(int)
    drawn = np.take_along_axis(np.sort(history, axis=1), draws, axis=1)  # sorting puts NaN last
    history[:, block] = np.where(np.isnan(history[:, block]), np.nan, drawn)
    return {"history": history}


def _swapped(
    tensor: Tensor, feed: InputBuilder, random: np.random.Generator, _: Arrays, windows: Windows
) -> Arrays:
    """Take an input from another time in the same series; a static one from another series."""
    signature, panel = feed.signature, feed.panel
    if len(tensor.shape) == 1:
        donors = Windows(random.integers(len(panel), size=len(windows)), windows.origins)
    else:
        latest = np.maximum(windows.origins, panel.lengths[windows.series] - signature.horizon)
        donors = Windows(
            windows.series, random.integers(np.minimum(signature.context, latest // 2), latest + 1)
        )
    return {tensor.name: feed(donors)[tensor.name]}
