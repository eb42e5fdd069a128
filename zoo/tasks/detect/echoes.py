"""An anomaly stays in long stretches and in a forecaster's window after its end. That echo is no flag."""

from itertools import groupby

from zoo.tasks.detect.arrays import Array, Operations, rolling_any
from zoo.tasks.detect.signals import Signal

CLEAR = 5.0  # from here on, one signal stands out by itself
BEYOND_CHANCE = 7.5  # and from here on, normal data hardly ever gives it
SHORT = 4  # a stretch of up to so many steps is soon free of an anomaly


def is_ongoing(xp: Operations, signals: list[Signal], echo: int) -> Array:
    """Whether a high score speaks of this step, and is not the echo of an anomaly that is over.

    For `echo` steps after a signal has been clear, a step counts only if a signal no longer than that one is
    clear too: as part of the same run, or else beyond chance. The `signals` come shortest first, and begin
    `echo` steps before the result.
    """

    def within(truths: Array, steps: int) -> Array:
        """At one of the `steps` before each."""
        return rolling_any(truths[:, :, echo - steps : -1], steps)

    never = signals[0].known & ~signals[0].known
    any_clear, clear_alone, counts, upset = never, never, never[:, :, echo:], never[:, :, echo:]
    for length, alike in groupby(signals, lambda signal: signal.length):
        reach = length if length <= SHORT else echo
        blocked = within(any_clear, reach)
        for signal in alike:
            clear = signal.distance > CLEAR
            any_clear = any_clear | clear
            sure = within(any_clear, SHORT) | (signal.distance[:, :, echo:] > BEYOND_CHANCE)
            if signal.cause == "relation":  # A metric that is out alone upsets the relation of every other.
                any_alone = xp.max(xp.astype(clear_alone, "float64"), 0)[None] > 0
                disturbed = any_alone[:, :, echo:] | within(any_alone, reach)
                sure, upset = sure & ~disturbed, upset | (clear[:, :, echo:] & disturbed)
            else:
                clear_alone = clear_alone | clear
            counts = counts | (clear[:, :, echo:] & sure & ~blocked)
    return counts | ~(within(any_clear, echo) | upset)
