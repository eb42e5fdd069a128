"""The threshold at each point of a table, which only earlier scores may inform."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from zoo.runtime.anomalies.flagging import Flags
from zoo.runtime.anomalies.tail import Tail, normal_size

FIRST_REFIT, GROWTH = 300, 1.2  # in the number of scores


@dataclass(frozen=True)
class Thresholds:
    tails: list[Tail]  # the last has seen every score
    in_force: np.ndarray  # [rows]: a place in `tails`

    @classmethod
    def fixed(cls, flags: Flags, tail: Tail) -> Self:
        return cls([tail], np.zeros(len(flags.score), int))

    @classmethod
    def refitted(cls, flags: Flags, first: Tail) -> Self:
        """Begin with `first`, and fit again as the scores mount up."""
        # One drift would add dozens of high scores, and hide the next.
        judged = np.nonzero(flags.surprise > 0)
        order = np.argsort(flags.times[judged[0]], kind="stable")
        scores, moments = flags.surprise[judged][order], flags.times[judged[0]][order]
        planned = (FIRST_REFIT * GROWTH ** np.arange(100)).astype(int)
        counts = np.append(
            planned[planned < len(scores)], np.full(int(len(scores) >= FIRST_REFIT), len(scores))
        )
        tails = [first, *(Tail.fit(scores[:count]) for count in counts)]
        return cls(tails, moments[counts - 1].searchsorted(flags.times))

    def then(self, later: Self, rows: np.ndarray) -> Self:
        """With `later` in force at some `rows`."""
        in_force = np.where(rows, len(self.tails) + later.in_force, self.in_force)
        return type(self)(self.tails + later.tails, in_force)

    def at(self, rate: float) -> np.ndarray:
        """`[rows, 1]`."""
        found = np.array([tail.threshold(rate) for tail in self.tails])
        # The first scores are cautious, and too few to show that the noise is lighter than normal.
        early = np.flatnonzero([tail.count * rate < 2 for tail in self.tails[:-1]])
        found[early] = np.maximum(found[early], normal_size(rate))
        return found[self.in_force, None]
