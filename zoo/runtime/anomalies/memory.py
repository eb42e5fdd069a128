"""What a long history adds to a forecast: which jolts are usual, and how far the level usually wanders."""

import numpy as np

from zoo.runtime.anomalies.arrays import Array, Operations
from zoo.runtime.anomalies.tail import normal_size

CYCLES = 3  # earlier seasons that a step is compared with
RECENT = 5  # steps whose median is the level
OCCASION, OCCASIONS, JOLTS_SPAN = 25, 6, 1_000  # a jolt is usual if 6 of the last 40 occasions had one
MIN_LEVELS = 30
MEDIAN_NOISE = 0.55  # the deviation of a median of five, over that of one value
ABRUPT = 0.5  # the share of a departure from which an abrupt shift accounts for it


class Memory:
    """The newest `steps` of `raw`, which also holds the `CYCLES` before them."""

    def __init__(self, xp: Operations, raw: Array, steps: int, cycle: int) -> None:
        self.xp, self.steps, self.cycle = xp, steps - steps % OCCASION, cycle
        self.values, self.known = xp.filled(raw)
        self.noise = self._noise()

    def _noise(self) -> Array:
        """The deviation of normal noise that would jolt as hard as this series does time and again.

        A bend does not see a smooth curve, and a change on the last season does not see a sharp pattern.
        The second is scaled generously, or a spike like those that recur would still score over 5.
        """
        span = min(self.steps, JOLTS_SPAN)
        (y1, k1), (y2, k2), (y3, k3), (then1, seen1), (then2, seen2) = (
            self._ago(lag, span) for lag in (1, 2, 3, self.cycle + 1, self.cycle + 2)
        )
        step, both = y1 - y2, k1 * k2
        bend = self._recurring((step - (y2 - y3)) * both * k3) / np.sqrt(6)
        change = self._recurring((step - (then1 - then2)) * both * seen1 * seen2) / np.sqrt(2)
        return self.xp.minimum(bend, change) / float(normal_size(OCCASIONS / JOLTS_SPAN))

    def _recurring(self, jolts: Array) -> Array:
        _, steps, targets = jolts.shape
        hardest = self.xp.max(self.xp.reshape(abs(jolts), [-1, steps // OCCASION, OCCASION, targets]), 2)
        return self.xp.sort(hardest, 1)[:, -OCCASIONS, None]

    def drift(self, shift: Array) -> Array:
        """How far the level has strayed, in its own standard deviations: in itself, or on earlier seasons.

        It is 0 if a recent abrupt `shift` accounts for it, since that has had its event.
        """
        xp = self.xp
        now, known = self._ago(0, self.steps)
        then, seen = zip(
            *(self._ago(self.cycle * (back + 1), self.steps) for back in range(CYCLES)), strict=True
        )
        paired = known * xp.number(sum(seen) > 1)
        return xp.maximum(
            self._departure(now, known, shift),
            self._departure((now - xp.median3(*then)) * paired, paired, shift),
        )

    def _departure(self, values: Array, known: Array, shift: Array) -> Array:
        xp = self.xp
        levels = xp.median5(*(values[:, at::RECENT] for at in range(RECENT)))
        sound = xp.number(sum(known[:, at::RECENT] for at in range(RECENT)) > RECENT / 2)
        past, counted = levels[:, :-1], sound[:, :-1]
        centre = xp.mean(past * counted, counted)
        off = (past - centre) * counted
        # Medians of rare counts or of skewed noise are mostly alike, so that their deviation says too little.
        usual = xp.maximum(xp.mean(off * off, counted) ** 0.5, MEDIAN_NOISE * self.noise)
        # A point that is back in place is not judged by those before it.
        departure = xp.minimum(abs(levels[:, -1:] - centre), abs(values[:, -1:] - centre))
        enough = xp.number(xp.total(counted) >= max(MIN_LEVELS, self.cycle // RECENT))
        unexplained = xp.number(shift < ABRUPT * departure)
        return in_units(departure, usual, self.values[:, -1:]) * sound[:, -1:] * enough * unexplained

    def _ago(self, lag: int, span: int) -> tuple[Array, Array]:
        steps = slice(-span - lag, -lag or None)
        return self.values[:, steps], self.known[:, steps]


def in_units(distance: Array, deviation: Array, level: Array) -> Array:
    """A series that never moved has no deviation at all, but it has rounding errors."""
    return distance / (deviation + 1e-12 * abs(level) + 1e-30)
