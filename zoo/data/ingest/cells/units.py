"""What stands beside a number: a bound (<5), a magnitude (1.38M), a status flag (65.7 p) or a unit (9 ms)."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data.ingest.cells.spelling import SIGN, looks_like_digits

_FOOTNOTE = r"\s*(\*+|[†‡]|[(\[][a-zA-Z]{1,3}[)\]])$"
_CELL = (
    r"^(?<bound>[<>]=?|[≤≥])?\s*(?<number>\D{0,5}[\d.,\s'\u2019]*\d(?:[eE][-+]?\d+)?)"
    rf"(?:(?<before>\s*(?:{SIGN}))|(?<suffix>\s*\pL[\pL/²³]{{0,9}})\.?(?<after>\s*(?:{SIGN}))?)?(?<close>\)?)$"
)
_MAGNITUDES = {
    word: 10.0**power
    for power, words in {
        3: "k tsd thousand",
        6: "m mm mn mio mil mln million",
        9: "b bn bil mrd billion",
        12: "t tn trillion",
    }.items()
    for word in words.split()
}
_ALSO_UNITS = {"m", " m", "mm", " mm", " K", " B", " b", "t", " t", " T"}  # metres, kelvins, bytes, tonnes
_FLAG = re.compile(r" ([bcdefimnprsuz]{1,3}|[A-Z])|[eprEPR]")  # those of Eurostat, and SDMX's capitals
_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2}
_PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
_BASES = (
    "B",
    "b",
    "B/s",
    "b/s",
    "Bps",
    "bps",
    "W",
    "Wh",
    "VA",
    "J",
    "V",
    "A",
    "Hz",
    "Pa",
    "bar",
    "g",
    "m",
    "l",
    "L",
    "s",
)
# Each unit that can be converted, as its base unit and its size in that.
_UNITS = {prefix + base: (base, size) for base in _BASES for prefix, size in _PREFIXES.items()}
_UNITS |= {"t": ("g", 1e6)} | {
    word: ("s", seconds)
    for seconds, words in {
        1.0: "sec",
        60.0: "min mins",
        3600.0: "h hour hours",
        86_400.0: "d day days",
    }.items()
    for word in words.split()
}
_LONGEST = 100  # bytes; a longer cell is no number, and is slow to search
_TYPOS = 3  # cells; a suffix that no more of a column have is no unit of it


class Parts(NamedTuple):
    """A column's cells, taken apart. The bounds and suffixes are null where a cell has none."""

    numbers: pl.Series
    bounds: pl.Series
    suffixes: pl.Series  # with one space in front, if there was any


def split(cells: pl.Series) -> Parts:
    if not cells.str.contains(r"[\pL<>≤≥*†‡]").any():
        nothing = pl.Series(dtype=pl.String).extend_constant(None, len(cells))
        return Parts(cells, nothing, nothing)
    short = cells.set(cells.str.len_bytes() > _LONGEST, None).str.strip_chars()
    short = short.str.replace(_FOOTNOTE, "").str.replace(r"% [a-z]{1,3}$", "%")
    for letters, power in ("kK", 3), ("M", 6), ("B", 9):  # a magnitude before a unit, as in 1.2K req/s
        short = short.str.replace(rf"(\d)[{letters}]( \pL)", f"${{1}}e{power}${{2}}")
    groups = short.str.extract_groups(_CELL).struct.unnest()
    numbers = groups.select(
        pl.concat_str("number", "before", "after", "close", ignore_nulls=True)
    ).to_series()
    return Parts(
        numbers.zip_with(groups["number"].is_not_null(), cells),
        groups["bound"],
        groups["suffix"].str.replace(r"^\s+", " "),
    )


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Numbers, also with a suffix that is well known. 12B and 3 rooms are more likely to be labels."""
    numbers, _, suffixes = split(cells)
    known = [suffix for suffix in suffixes.drop_nulls().unique() if _is_well_known(suffix)]
    return looks_like_digits(numbers) & suffixes.is_in(known).fill_null(True)


def _is_well_known(suffix: str) -> bool:
    word = suffix.strip()
    if len(suffix) == 1:
        return suffix in "kKM"
    return word in _UNITS or word.lower() in _MAGNITUDES or _FLAG.fullmatch(suffix) is not None


class Meaning(NamedTuple):
    """What a column's suffixes stand for."""

    factors: dict[str, float]  # by which each one's numbers are multiplied; others are unreadable
    unit: str | None = None
    note: str | None = None


def interpret(counts: Mapping[str, int], bare: int, money: bool, usual: str | None) -> Meaning | None:
    """None if the column mixes units that cannot be brought to one.

    Args:
        counts: How many numbers have each suffix.
        bare: How many have none, not counting zeros, which need no unit.
        money: Whether the column has a currency or percent sign.
        usual: The unit that the column must come out in, if that is settled already.
    """
    words = sorted({suffix.strip() for suffix in counts})
    shown = ", ".join(map(repr, words))
    has_unit = usual is not None and _convertible({usual, *words})
    if not has_unit and all(word.lower() in _MAGNITUDES for word in words):
        alone = len(words) == 1 and counts.keys() <= _ALSO_UNITS and not money
        if not alone or (bare and not any(map(_FLAG.fullmatch, counts))):
            factors = {suffix: _MAGNITUDES[suffix.strip().lower()] for suffix in counts}
            return Meaning(factors, note=f"multiplied out {shown}")
    attached_to_money = money and not all(suffix[0] == " " for suffix in counts)  # 95p may be pence
    if all(map(_FLAG.fullmatch, counts)) and not attached_to_money and (bare or not _convertible(words)):
        return Meaning(dict.fromkeys(counts, 1.0), note=f"kept the numbers that are flagged {shown}")
    if sum(counts.values()) <= _TYPOS < bare and not has_unit:
        return Meaning({})
    if bare > sum(counts.values()) and not has_unit:
        return None
    if len(names := {*words, usual or words[0]}) == 1:
        return Meaning(dict.fromkeys(counts, 1.0), words[0], f"took the unit {shown} off the numbers")
    if not _convertible(names) or (bare and not usual):
        return None
    unit = usual or min(words, key=lambda word: _UNITS[word][1])
    factors = {suffix: _UNITS[suffix.strip()][1] / _UNITS[unit][1] for suffix in counts}
    return Meaning(factors, unit, f"brought {shown} to {unit!r}")


def _convertible(words: Collection[str]) -> bool:
    return all(word in _UNITS for word in words) and len({_UNITS[word][0] for word in words}) == 1


def within_bounds(values: np.ndarray, bounds: pl.Series) -> np.ndarray:
    """<5 is 2.5, as is usual for a limit of detection. Any other bound gives the nearest value within it."""
    below, above = (bounds.str.contains(signs).fill_null(False).to_numpy() for signs in ("[<≤]", "[>≥]"))
    inside = np.nextafter(values, np.where(below, -np.inf, np.inf))
    return np.where(below & (values > 0), values / 2, np.where(below | above, inside, values))
