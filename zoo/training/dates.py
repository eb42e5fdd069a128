"""Which parts of the calendar a model is told of."""

import numpy as np

from zoo.data.panel import Panel
from zoo.messages import InputError
from zoo.runtime.config import Cycle, Holidays

DAY = 86_400
PERIODS: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "year": 365.25 * DAY}
YEARS_AHEAD = 20


def cycles_for(panel: Panel, asked: bool | None) -> tuple[Cycle, ...]:
    """Unless asked, only cycles that the data has gone through a few times.

    A model told the time of year from one year of data learns that year by heart. Monthly and coarser
    data shows its year within the context, and does without a `time` input.
    """
    step = panel.schema.grid.seconds
    if asked and step is None:
        raise InputError("Calendar features need timestamps, but the time column holds integer steps.")
    if asked is False or step is None or (not asked and step > 7 * DAY):
        return ()
    span = step * np.median(panel.lengths)
    repeats: dict[Cycle, float] = {"day": 3, "week": 3, "year": 2.5}
    return tuple(
        cycle
        for cycle, period in PERIODS.items()
        if step < period and (asked or span >= repeats[cycle] * period)
    )


def holidays_for(panel: Panel, country: str) -> Holidays:
    import holidays

    if (panel.schema.grid.seconds or np.inf) > DAY:
        raise InputError(f"Holidays need daily or finer timestamps, but this table is {panel.schema.grid}.")
    series = np.arange(len(panel))
    ends = [panel.wall_seconds(series, 0 * series).min(), panel.wall_seconds(series, panel.sizes).max()]
    first, last = (np.array(ends, "datetime64[s]").astype("datetime64[Y]").astype(int) + 1970).tolist()
    code, _, region = country.upper().partition("-")
    try:
        table = holidays.country_holidays(code, region or None, range(first - 3, last + YEARS_AHEAD + 1))
    except (NotImplementedError, TypeError):
        raise InputError(
            f"There are no holidays for {country!r}. Give an ISO code, such as US or DE-BY."
        ) from None
    if not table:
        raise InputError(f"No holidays are known for {country!r} from {first} on.")
    days = np.array(sorted(table), "datetime64[D]").astype(int)
    return Holidays(country=country.upper(), days=tuple(days.tolist()), last_year=max(table).year)
