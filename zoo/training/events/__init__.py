"""Calendar events: dates on which the series are regularly higher or lower than on the days around them.

Each candidate, such as a named holiday, the month's end or the fourth Friday of November, is measured
against the same weekday in the weeks nearby, over the whole history. Those that stand out are kept by
forward selection. A member then sees the history divided by their factors, and its forecast is multiplied.
"""

import warnings
from typing import NamedTuple

import numpy as np

from zoo.data.panel import Panel
from zoo.runtime.config import CalendarEvent, FlagEffect
from zoo.training.calendar import DAY, years_covered
from zoo.training.events import candidates
from zoo.training.events.flags import flag_effects
from zoo.training.events.readings import Readings, readings_of
from zoo.training.events.selection import select

MAX_EVENTS = 100
# In standard errors. Some 600 dates are tried that nobody named, so those need more.
NAMED, UNNAMED = 3.0, 4.5


class Events(NamedTuple):
    by_date: tuple[CalendarEvent, ...] = ()
    by_flag: tuple[FlagEffect, ...] = ()


def find_events(panel: Panel, holidays: dict[str, np.ndarray], unnamed: bool) -> Events:
    """`holidays` has each name's days. With `unnamed`, the user's flags and other dates are tried too."""
    seconds = panel.schema.grid.seconds or np.inf
    span = 1 if seconds <= DAY else 7 if seconds == 7 * DAY else 31 if panel.schema.grid.freq == "1mo" else 0
    unnamed = unnamed and span == 1
    if not span or not (holidays or unnamed):
        return Events()
    with warnings.catch_warnings(), np.errstate(divide="ignore", invalid="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)  # medians of nothing are NaN, as they should be
        readings = readings_of(panel, span)
        if readings is None:
            return Events()
        years, daily, one_target = years_covered(panel), seconds == DAY, panel.target.shape[1] == 1
        flags = flag_effects(readings) if unnamed and readings.marks and one_target else ()
        events = _stretches(readings, years) if unnamed and daily else []
        nearby = readings.against_nearby(span)
        events += select(nearby, list(candidates.holidays(holidays, span)), NAMED, 1)
        if unnamed:
            # A window of daily steps holds a frequent event often enough to measure its own effect.
            frequent = [*candidates.frequent_days(years), *candidates.periodic_days(nearby, years)]
            events += select(nearby, frequent, UNNAMED, 2, daily and one_target)
            events += select(nearby, list(candidates.days_of_the_year(years)), UNNAMED, 2)
    return Events(tuple(events[:MAX_EVENTS]), flags)


def _stretches(readings: Readings, years: range) -> list[CalendarEvent]:
    """Such as a yearly shutdown. They are taken out of `readings`, where they would hide other events."""
    events = list(candidates.closures(readings, years))
    for event in events:
        readings.remove(readings.steps_of(event), 0)
    wide = readings.against_the_season()
    for event in select(wide, list(candidates.stretches(wide, years)), UNNAMED, 2):
        readings.remove(readings.steps_of(event), event.factor)
        events.append(event)
    return events
