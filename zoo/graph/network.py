"""The part that a model's author writes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from zoo.graph.heads import Head
from zoo.graph.window import Tensor, Window, WindowLayer


@dataclass(frozen=True)
class Spec:
    """The sizes that a network is built for."""

    context: int
    horizon: int
    season: int
    targets: int
    past: int
    future: int
    static: int
    head: Head
    columns: int = 0  # how many of `window.columns` change over time
    tokens: int = 10  # about how many `patch` cuts the context and the horizon into
    cycles: tuple[int, ...] = ()  # the season and any longer ones, in steps
    calendar: tuple[str, ...] = ()  # of "day", "week" and "year", those that the data has gone through

    @property
    def patch(self) -> int:
        """How many steps to take as one token: a season where that gives a handful of tokens."""
        wanted = max(1, round((self.context + self.horizon) / self.tokens))
        fitting = [size for size in range(1, self.season + 1) if self.season % size == 0]
        fitting += [self.season * times for times in range(2, wanted // self.season + 2)]
        return min(fitting, key=lambda size: max(size / wanted / 2, wanted / size))


class TrainingData(Protocol):
    """The training data, as `Network.prepare` receives it."""

    @property
    def steps(self) -> int:
        """The length of the main training that follows."""

    @property
    def readings(self) -> int:
        """How many values the windows are drawn from."""

    @property
    def effective_readings(self) -> float:
        """The same, with series that move together counted as fewer."""

    @property
    def seed(self) -> int:
        """The training's seed, for a library with a random generator of its own."""

    def map(self, function: Callable[[Window], tuple[Tensor, ...]], count: int) -> list[np.ndarray]:
        """A compiled function's results on about `count` training windows, each joined over the batches.

        The windows' `progress` is the share of the batches that are done.
        """

    def windows(self, count: int) -> Window:
        """So many training windows, drawn at random, with their `teacher`."""

    def minimise(self, loss: Callable[[Window], Tensor], steps: int) -> None:
        """Train the network's weights on a loss of its own."""


class Network(WindowLayer):
    """Maps a `Window` to `[batch, horizon, targets, spec.head.width]`.

    The core scales the inputs, and turns the output into a forecast with intervals. An output of zero
    leaves the core's own simple forecast unchanged, so it is a good place to start. Extra loss terms go
    through Keras's `add_loss`.
    """

    def __init__(self, settings: Any, spec: Spec) -> None:
        super().__init__()
        self.settings, self.spec = settings, spec

    def call(self, window: Window, training: bool = False) -> Tensor:
        raise NotImplementedError

    @classmethod
    def choose_head(cls, settings: Any, usual: Head) -> Head:
        """Override to read the output, or to score it, in the model's own way."""
        return usual

    def prepare(self, data: TrainingData) -> None:
        """Override for work before the training loop: pretraining, fitting, loading weights."""


class SelfFittingNetwork(Network):
    """A model that fits itself without gradient steps, as trees do, and keeps the result in its weights."""

    def fit(self, data: TrainingData) -> None:
        """Called once without the held-out tail, to be validated, and once more with all the data."""
        raise NotImplementedError
