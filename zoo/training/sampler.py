"""Random batches of training windows."""

from typing import TYPE_CHECKING

import numpy as np

from zoo.data.windows import Windows
from zoo.runtime.inputs import InputBuilder
from zoo.runtime.signature import Arrays
from zoo.training import memory

if TYPE_CHECKING:
    from zoo.graph.member import Member

CATEGORY_DROPOUT = 0.08  # how often a category is hidden, so that the slot for unknown ones is trained
MAX_ADAPTED = 1_024  # windows from which the scales and the anchor are learned
RECENCY = 1.5  # above 1, the newer part of a series is drawn more often


def effective_sample_size(readings: float, horizon: int) -> float:
    """About how many independent errors so many readings hold: those of one horizon are much alike.

    The power lies between a random walk's 1 and the 0 of white noise.
    """
    return readings / horizon**0.7


class WindowSampler:
    """Draws from the series about evenly. No target is used from a series' step `until` on."""

    def __init__(self, feed: InputBuilder, until: np.ndarray, seed: int, distinct: float = 1) -> None:
        """`distinct` is the share of the series that count as independent of one another."""
        self.feed, self.until, self.random = feed, until, np.random.default_rng(seed)
        signature = feed.signature
        self.readings = int(until.sum()) * len(signature.table.targets)
        self.effective_readings = self.readings * distinct
        self.recency = RECENCY if signature.reads_history else 1
        self.first = np.full_like(until, signature.context if signature.reads_history else 0)
        if signature.episodes:
            self.counts = (until > self.first).astype(int)
        else:
            # A whole context of history before the first origin, where the series can spare it.
            self.first = np.minimum(self.first, np.maximum(1, until // 3))
            self.counts = np.maximum(0, until - self.first)
        usable = self.counts[self.counts > 0]
        self.cumulative = np.minimum(self.counts, np.quantile(usable, 0.25) if len(usable) else 0).cumsum()

    def __len__(self) -> int:
        """How many different windows there are."""
        return int(self.counts.sum())

    def __call__(self, count: int, rows: slice = slice(None)) -> Arrays:
        """The graph's inputs, and under `forecast` what each step's value turned out to be.

        MultiWorker with one seed draw the same windows, and each reads only its own `rows` of them.
        """
        series = np.searchsorted(self.cumulative, self.random.random(count) * self.cumulative[-1], "right")
        age = (self.random.random(count) ** self.recency * self.counts[series]).astype(int)
        windows = Windows(series, self.first[series] + self.counts[series] - 1 - age)[rows]
        batch, panel = self.feed(windows), self.feed.panel
        for name in self.feed.categories:
            batch[name][self.random.random(count)[rows] < CATEGORY_DROPOUT] = 0
        actual = windows.gather(panel, panel.target, 0, self.feed.signature.horizon, self.until)
        return batch | {"forecast": actual}

    def adapt(self, member: "Member") -> None:
        signature = self.feed.signature
        sample = self(min(MAX_ADAPTED, memory.windows_at_once(signature)))
        errors = effective_sample_size(self.effective_readings, signature.horizon)
        member.adapt(sample, sample["forecast"], errors)
