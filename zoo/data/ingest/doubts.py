"""Stops for a table that can be read, but may well mean something else than it would be taken for."""

import re

import numpy as np

from zoo.data.ingest.cells.names import plain
from zoo.data.ingest.rows import Rows
from zoo.data.panel import Panel
from zoo.data.timeline.frequency import with_opening_times
from zoo.data.timeline.pattern import WEEK
from zoo.messages import InputError, listed

_SERIES, _STEPS = 16, 20_000  # that are looked at
_RECENT = 8 * WEEK
_EVEN_ROWS = 12  # So many are evenly spaced by no chance.
# The share of readings that follow a gap. Fewer gaps than this shift a mean little, or are a sensor's.
_GAPS_IN_COUNTS, _GAPS_IN_AMOUNTS = 0.04, 0.15
_JUMPY = 0.2  # of the mean: a usual change that amounts sold have, and a sensor's readings seldom
_SALES = re.compile(r"sales|sold|qty|quantity|orders|revenue")


def refuse_unclear_gaps(panel: Panel, name: str) -> None:
    """Stop where masking the steps without a row would forecast ordinary values for times that have none."""
    if panel.schema.reading.gaps or panel.present.all():
        return
    absent = np.flatnonzero(~panel.present)
    # A series is picked as often as it has gaps, so one odd series among many gappy ones decides nothing.
    picks = absent[np.linspace(0, len(absent) - 1, _SERIES).astype(int)]
    series, votes = np.unique(panel.offsets.searchsorted(picks, side="right") - 1, return_counts=True)
    advice = (
        "Add --gaps zero if nothing was sold or counted then, or --gaps missing if the values are unknown."
    )
    if (found := np.array([_has_longer_steps(panel, one) for one in series])).any():
        cause = "since some rows have a longer step than the rest"
        advice = f"If they are totals of longer periods, give them a table of their own. {advice}"
    elif votes[found := np.array([_lacks_its_zeros(panel, one) for one in series])].sum() > _SERIES / 2:
        cause = "and hardly a row holds a zero"
    elif (found := np.array([_closes_alone(panel, one) for one in series])).any():
        cause = "and the latest rows skip the same times every week"
        if _within_days(panel) and panel.schema.grid.zone == "UTC":
            advice += " If they move when clocks change, name the local zone with --zone."
    else:
        return
    which = f", as in {listed(panel.ids[series[found]], 3)}" if len(panel) > 1 else ""
    raise InputError(
        f"In {name}, {len(absent):,} of {len(panel.present):,} steps have no row, {cause}{which}. {advice}"
    )


def _rows_of(panel: Panel, series: int) -> slice:
    return slice(panel.offsets[series], panel.offsets[series + 1])


def _within_days(panel: Panel) -> bool:
    return (panel.schema.grid.seconds or np.inf) < 86_400


def _has_longer_steps(panel: Panel, series: int) -> bool:
    """Whether a series ends or begins with evenly spaced rows, such as quarters among months."""
    gaps = np.diff(np.flatnonzero(panel.present[_rows_of(panel, series)]))
    if len(gaps) < _EVEN_ROWS / 2 or _within_days(panel):  # There, the rows are readings and not totals.
        return False
    return any(2 < end.min() >= end.max() / 1.15 for end in (gaps[:_EVEN_ROWS], gaps[-_EVEN_ROWS:]))


def _lacks_its_zeros(panel: Panel, series: int) -> bool:
    """Whether a series has many scattered gaps, and values among which zero would be an ordinary one."""
    rows = _rows_of(panel, series)
    present, values = panel.present[rows][-_STEPS:], panel.target[rows, 0][-_STEPS:]
    resumptions, known = int((present[1:] & ~present[:-1]).sum()), values[~np.isnan(values)]
    sold = known[known > 0]
    if resumptions < 5 or len(sold) < max(0.95 * len(known), 2) or (known == 0).sum() > resumptions / 20:
        return False
    # Counts, or counts at one price, are multiples of the least value, which is then one notch above zero.
    change, notches = np.abs(np.diff(sold)).mean(), sold / sold.min()
    if np.allclose(notches, np.round(notches), 0, 1e-6) and (change > 0 or sold[0] == 1):
        return resumptions >= _GAPS_IN_COUNTS * len(known)
    like_sales = change >= min(sold.min(), _JUMPY * sold.mean()) or _SALES.search(
        plain(panel.schema.targets[0])
    )
    return bool(like_sales) and resumptions >= _GAPS_IN_AMOUNTS * len(known)


def _closes_alone(panel: Panel, series: int) -> bool:
    """Whether a series' latest weeks keep shorter opening times than the table as a whole."""
    grid = panel.schema.grid
    if not grid.seconds or grid.seconds > 86_400 * 3 or (grid.pattern and grid.pattern.duration > WEEK):
        return False
    steps = np.arange(panel.sizes[series])[-_STEPS:]
    times = panel.times(np.array(series), steps).view(np.int64)
    recent = times > times[-1] - _RECENT
    times, present = times[recent], panel.present[panel.offsets[series] + steps[recent]]
    own = with_opening_times(grid.replace(pattern=None), times[present])
    return bool(own.pattern and np.mean(own.times_at(own.locate(times)).view(np.int64) != times) > 0.05)


def refuse_yearly_totals(panel: Panel, name: str) -> None:
    """Statistical offices give a year's total as its month 13, which looks like a thirteenth period."""
    grid = panel.schema.grid
    if grid.unit != "integer" or grid.seasons != (13,):
        return
    series = int(panel.lengths.argmax())
    values = panel.target[_rows_of(panel, series), 0][-panel.starts[series] % 13 :]
    years = values[: len(values) // 13 * 13].reshape(-1, 13)
    totals, lasts = years[:, :12].sum(axis=1), years[:, 12]
    if (np.isclose(totals, lasts, rtol=0.005) & (lasts != 0)).sum() > len(years) / 2:
        raise InputError(f"In {name}, period 13 is the total of the year's other twelve. Remove those rows.")


def refuse_changing_units(rows: Rows, used: set[str]) -> None:
    """A column `unit` beside a column `value` must be the same throughout a series."""
    table = rows.table
    if "value" not in map(plain, rows.values):
        return
    for name in table.columns:
        if name not in used and plain(name) in ("unit", "uom") and table.native(name) is None:
            codes, units = table.coded(name)
            codes = codes if rows.origins is None else codes[rows.origins]
            changes = rows.follows & (codes[1:] != codes[:-1]) & (codes[1:] >= 0) & (codes[:-1] >= 0)
            if changes.any():
                row = int(changes.argmax())
                raise InputError(
                    f"{table.name} mixes units: {name!r} goes from {units[codes[row]]!r} to "
                    f"{units[codes[row + 1]]!r} on {rows.where(row + 1)}. Convert the values to one unit, or "
                    f"name {name!r} in --id if each unit is a series of its own."
                )
