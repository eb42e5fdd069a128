"""Which parts of the calendar a model is told of."""

import warnings
from collections import Counter, defaultdict
from typing import Any

import numpy as np

from zoo.data.panel import Panel
from zoo.messages import InputError, unknown
from zoo.runtime.config import Cycle, Holidays

DAY = 86_400
PERIODS: dict[Cycle, float] = {"day": DAY, "week": 7 * DAY, "year": 365.25 * DAY}
YEARS_AHEAD = 20
COMPLETE = 0.7  # of the usual number of holidays, below which a year's are taken to be partly unknown


def cycles_for(panel: Panel, asked: bool | None) -> tuple[Cycle, ...]:
    """The cycles of the calendar to use: unless asked for, only those that the data spans a few times.

    A model told the time of year from one year of data learns that year by heart. Monthly and coarser
    data shows its year within the context, and does without a `time` input.
    """
    step = panel.schema.grid.seconds
    if asked and step is None:
        raise InputError("Calendar features need timestamps, but the time column holds integer steps.")
    if asked is False or step is None or (not asked and step > 7 * DAY):
        return ()
    span = step * np.median(panel.lengths)
    repeats: dict[Cycle, float] = {"day": 3, "week": 3, "year": 1.4}
    return tuple(
        cycle
        for cycle, period in PERIODS.items()
        if step < period and (asked or span >= repeats[cycle] * period)
    )


def longer_cycles(panel: Panel, seasons: tuple[int, ...]) -> tuple[int, ...]:
    """The seasons, and the week or the year in steps where that is longer and the series reach past it."""
    grid, main = panel.schema.grid, seasons[0]
    longer = list(grid.seasons)
    if grid.seconds == DAY:
        longer = [52 * grid.seasons[0]]  # whole weeks, so that a weekday is compared with its like
    length = np.median(panel.lengths)
    return tuple(
        sorted({*seasons, *(cycle for cycle in longer if main < cycle < length / 1.2 and cycle % main == 0)})
    )


def years_covered(panel: Panel) -> range:
    """The years of the data, a few before them, and those that a run may be used in."""
    series = np.arange(len(panel))
    ends = [panel.wall_seconds(series, 0 * series).min(), panel.wall_seconds(series, panel.sizes).max()]
    first, last = (np.array(ends, "datetime64[s]").astype("datetime64[Y]").astype(int) + 1970).tolist()
    return range(max(first - 3, 1), min(last + YEARS_AHEAD, 9998) + 1)


def holidays_for(panel: Panel, country: str) -> tuple[Holidays, dict[str, np.ndarray]]:
    """The public holidays of a country or a region, and the days of each by its name."""
    grid = panel.schema.grid
    if (grid.seconds or np.inf) > DAY and grid.freq not in ("1w", "1mo"):
        raise InputError(
            f"Holidays need monthly, weekly, daily or finer timestamps, but this table is {grid}."
        )
    years = years_covered(panel)
    table = _holiday_table(country, years)
    if not table:
        raise InputError(f"No holidays are known for {country!r} from {years[0]} on.")
    by_name = defaultdict(list)
    for day in sorted(table):
        for name in table.get_list(day):
            by_name[name].append(day)
    # Lunar dates are tabulated for some years only. After those, a country is left with its fixed days.
    counts = Counter(day.year for day in table)
    usual = np.median([counts[year] for year in years[-YEARS_AHEAD - 4 : -YEARS_AHEAD]])
    short = (year for year in years[-YEARS_AHEAD:] if counts[year] < COMPLETE * usual)
    last_year = min(next(short, years[-1] + 1) - 1, max(counts))
    holidays = Holidays(
        country=country.upper(), days=tuple(_days(sorted(table)).tolist()), last_year=last_year
    )
    return holidays, {name: _days(dates) for name, dates in by_name.items()}


def _holiday_table(country: str, years: range) -> Any:
    import holidays

    code, _, region = country.partition("-")
    try:
        plain = holidays.country_holidays(code.upper())
        regions = {name.casefold(): name for name in (*plain.subdivisions, *plain.subdivisions_aliases)}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # of years that it lacks, which `holidays_for` finds for itself
            return holidays.country_holidays(
                code.upper(), regions[region.casefold()] if region else None, years
            )
    except KeyError:
        raise unknown(f"region of {code.upper()} named", region, plain.subdivisions) from None
    except (NotImplementedError, TypeError):
        raise InputError(
            f"There are no holidays for {country!r}. Give an ISO code, such as US or DE-BY."
        ) from None


def _days(dates: list[Any]) -> np.ndarray:
    return np.array(dates, "datetime64[D]").astype(int)
