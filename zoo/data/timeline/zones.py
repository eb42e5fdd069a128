"""Between UTC instants and what a zone's clocks read, on arrays of int64 microseconds since 1970."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
NO_TIME = np.iinfo(np.int64).min  # what NaT is as an integer

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ERA = 1024 * 86_400  # clock changes are looked up for this many seconds at a time
_ERAS = (-50, 200)  # about 1830 to 2530; beyond them the offset is held
_WELL_KNOWN = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "America/New_York", "America/Chicago"),
    *("America/Denver", "America/Los_Angeles", "Australia/Sydney", "Pacific/Auckland", "Asia/Kolkata"),
)


def split(values: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """`np.divmod`, which is several times slower than this: NumPy has a quick `//`, but no quick `%`."""
    wholes = values // size
    return wholes, values - wholes * size


def to_wall(instants: np.ndarray, zone: str | None) -> np.ndarray:
    if zone is None or zone == "UTC" or not instants.size:
        return instants
    first, last = (
        min(max(int(at) // SECOND // _ERA, _ERAS[0]), _ERAS[1]) for at in (instants.min(), instants.max())
    )
    changes, offsets = _clock_changes(zone, first, last)
    return instants + offsets[np.searchsorted(changes, instants, side="right")]


def to_instants(wall: np.ndarray, zone: str | None, later: bool = False) -> np.ndarray:
    """A doubled hour is taken at its first pass, unless `later`. A skipped one moves forward."""
    if zone is None or zone == "UTC":
        return wall
    before, after = (wall - (to_wall(wall + shift, zone) - (wall + shift)) for shift in (-DAY, DAY))
    fits = to_wall(after, zone) == wall
    return np.where(fits if later else fits & (to_wall(before, zone) != wall), after, before)


def zone_with(instants: np.ndarray, offsets: np.ndarray) -> str | None:
    """A named zone whose clocks were this far ahead of UTC at each of these instants."""
    if (offsets == offsets[0]).all() and offsets[0] % HOUR == 0 and -12 <= offsets[0] // HOUR <= 14:
        return f"Etc/GMT{-int(offsets[0]) // HOUR:+d}" if offsets[0] else "UTC"
    probes = np.unique(offsets, return_index=True)[1]

    def fits(zone: str) -> bool:
        return all(_offset(zone, int(instants[at]) // SECOND) == offsets[at] for at in probes) and bool(
            (to_wall(instants, zone) - instants == offsets).all()
        )

    return next(filter(fits, _WELL_KNOWN), None) or next(filter(fits, sorted(available_timezones())), None)


def _offset(zone: str, second: int) -> int:
    local = (_EPOCH + timedelta(seconds=second)).astimezone(ZoneInfo(zone))
    return (local.utcoffset() or timedelta()) // timedelta(microseconds=1)


@lru_cache(maxsize=256)
def _clock_changes(zone: str, first_era: int, last_era: int) -> tuple[np.ndarray, np.ndarray]:
    """The instants at which the offset changes, and the offsets before, between and after them."""
    stride = 4 * 86_400
    changes, offsets = [], [_offset(zone, first_era * _ERA)]
    for low in range(first_era * _ERA, (last_era + 1) * _ERA, stride):
        high = low + stride
        if _offset(zone, high) == offsets[-1]:
            continue
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if _offset(zone, middle) == offsets[-1] else (low, middle)
        changes.append(high * SECOND)
        offsets.append(_offset(zone, high))
    return np.array(changes, np.int64), np.array(offsets, np.int64)
