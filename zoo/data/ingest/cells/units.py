"""What stands beside a number: a bound (<5), a magnitude (1.38M), a status flag (65.7 p) or a unit (9 ms)."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import polars as pl

from zoo.data.ingest.cells.spelling import SIGN, are_bare, looks_like_digits

# Marks that say nothing of the number. Another word in brackets may be its unit, and is read as a suffix.
_FOOTNOTE = r"\s*(\*+|[†‡]|[(\[][a-zA-Z&&[^kKmM]][)\]])$|(\d)\s*([¹⁴-⁹]|[(\[]\d[)\]])$"
_BRACKETED = r"(\d)\s*[(\[](\pL+)\.?[)\]]$"
_CELL = (
    r"^(?<bound>[<>]=?|[≤≥])?\s*(?<number>\D{0,5}[\d.,\s'\u2019]*\d(?:[eE][-+]?\d+)?)"
    rf"(?:(?<before>\s*(?:{SIGN}))|(?<suffix>\s*\pL[\pL/²³]{{0,11}})\.?(?<after>\s*(?:{SIGN}))?)?(?<close>\)?)$"
)
_MAGNITUDES = {
    word: 10.0**power
    for power, words in {
        3: "k tsd thousand",
        4: "万",
        6: "m mm mn mio mil mln million",
        8: "亿 億",
        9: "b bn bil mrd billion",
        12: "t tn trillion",
    }.items()
    for word in words.split()
}
_ALSO_UNITS = {"m", " m", "mm", " mm", " K", " B", " b", "t", " t", " T"}  # metres, kelvins, bytes, tonnes
_ALSO_FLAGS = {"b", " b", "m", " m", " B", " M", "T", " T"}
# Eurostat's letters, SDMX's capitals, and words. Credit, debit, inches and miles are no flags.
_FLAG = re.compile(
    r" (?!(cr|dr|in|mi|[cnu]m|[mnu]s)$)([bcdefimnprsuz]{1,3}|[A-Z]|est(imated?)?|prov(isional)?|revised)"
    r"|[beprEFPRT]"
)
_NO_FLAGS_ALONE = re.compile(r" [CDG-OQ-Z]")  # Where every number has a letter, these are units: 20 C, 70 F.
_PREFIXES = {"": 1.0, "n": 1e-9, "µ": 1e-6, "μ": 1e-6, "u": 1e-6, "m": 1e-3, "c": 1e-2, "h": 1e2}
_PREFIXES |= {"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_PREFIXES |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTP", 1)}
_BASES = "B b B/s b/s Bps bps W Wh VA J V A Hz Pa bar g g/L g/l g/m³ m l L s"
# Each unit that can be converted, as its base unit and its size in that.
_UNITS = {prefix + base: (base, size) for base in _BASES.split() for prefix, size in _PREFIXES.items()}
_UNITS |= {"t": ("g", 1e6), "byte": ("B", 1.0), "sec": ("s", 1.0), "min": ("s", 60.0), "h": ("s", 3600.0)}
_UNITS |= {"hour": ("s", 3600.0), "d": ("s", 86_400.0), "day": ("s", 86_400.0)}
NO_UNIT = ""  # what a run remembers of a column whose letters were magnitudes
_LONGEST = 100  # bytes; a longer cell is no number, and is slow to search
_ALIKE = 5  # Numbers that are this many times beyond all the others are in another unit.
_TYPOS = 3  # cells; a suffix that no more of a column have is no unit of it


class Parts(NamedTuple):
    """A column's cells, taken apart. The bounds and suffixes are null where a cell has none."""

    numbers: pl.Series
    bounds: pl.Series
    suffixes: pl.Series  # in the singular, with one space in front if there was any


def split(cells: pl.Series) -> Parts:
    if are_bare(cells) or not cells.str.contains(r"[\pL<>≤≥*†‡¹⁴-⁹]|\d\s*[(\[]").any():
        nothing = pl.Series(dtype=pl.String).extend_constant(None, len(cells))
        return Parts(cells, nothing, nothing)
    short = cells.set(cells.str.len_bytes() > _LONGEST, None).str.strip_chars()
    short = short.str.replace(_FOOTNOTE, "${2}").str.replace(_BRACKETED, "${1} ${2}")
    short = short.str.replace(r"% [a-z]{1,3}$", "%").str.replace(r"m3$", "m³")
    for letters, power in ("kK", 3), ("M", 6), ("B", 9):  # a magnitude before a unit, as in 1.2K req/s
        short = short.str.replace(rf"(\d)[{letters}]( \pL)", f"${{1}}e{power}${{2}}")
    groups = short.str.extract_groups(_CELL).struct.unnest()
    numbers = groups.select(
        pl.concat_str("number", "before", "after", "close", ignore_nulls=True)
    ).to_series()
    return Parts(
        numbers.zip_with(groups["number"].is_not_null(), cells),
        groups["bound"],
        groups["suffix"].str.replace(r"^\s+", " ").str.replace(r"^( ?[a-z]{3,})s$", "${1}"),
    )


def looks_numeric(cells: pl.Series) -> pl.Series:
    """Numbers, also with a fraction or a well-known suffix. 12B and 3 rooms are more likely to be labels."""
    numbers, _, suffixes = split(cells)
    known = [suffix for suffix in suffixes.drop_nulls().unique() if _is_well_known(suffix)]
    return looks_like_digits(numbers) & (
        suffixes.is_in(known).fill_null(True) | numbers.str.contains(r"\.[0-9]")
    )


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


def interpret(numbers: pl.Series, suffixes: pl.Series, money: bool, usual: str | None) -> Meaning | None:
    """None if the column mixes units that cannot be brought to one.

    Args:
        numbers: The column's numbers, without nulls.
        suffixes: What follows each of them. At least one has a suffix.
        money: Whether the column has a currency or percent sign.
        usual: The unit that the column must come out in, if that is settled already.
    """
    found = suffixes.drop_nulls().unique().to_list()
    words = sorted({suffix.strip() for suffix in found})
    shown = ", ".join(map(repr, words))
    marked = numbers.filter(suffixes.is_not_null())
    bare = numbers.filter(suffixes.is_null() & (numbers != 0))  # A zero needs no unit.
    names = {*words, usual or words[0]}
    if (
        not money
        and _convertible(names)
        and (usual or (usual is None and len(words) > 1 and bare.is_empty()))
    ):
        unit = usual or min(words, key=lambda word: _UNITS[word][1])
        factors = {suffix: _UNITS[suffix.strip()][1] / _UNITS[unit][1] for suffix in found}
        return Meaning(factors, unit, f"brought {shown} to {unit!r}")
    sized = pl.DataFrame({"suffix": suffixes, "size": numbers.abs()})
    sizes = dict(sized.filter(suffixes.is_not_null() | (numbers != 0)).group_by("suffix").median().rows())
    if _are_magnitudes(sizes, money or usual == NO_UNIT):
        factors = {suffix: _MAGNITUDES[suffix.strip().lower()] for suffix in found}
        return Meaning(factors, usual or NO_UNIT, f"multiplied out {shown}")
    # A suffix can be dropped only if its numbers go with those that have none. 95p beside £1.20 is pence.
    droppable = alike(marked, bare) and not (money and any(suffix[0] != " " for suffix in found))
    are_units = bare.is_empty() and (_convertible(words) or any(map(_NO_FLAGS_ALONE.fullmatch, found)))
    if droppable and not are_units and all(map(_FLAG.fullmatch, found)):
        return Meaning(dict.fromkeys(found, 1.0), note=f"kept the numbers that are flagged {shown}")
    if len(marked) <= _TYPOS < len(bare) and not any(word.lower() in _MAGNITUDES for word in words):
        return Meaning({})
    most_bare = len(marked) if _convertible(words) else len(marked) / 10
    if droppable and len(names) == 1 and len(bare) <= most_bare:
        return Meaning(dict.fromkeys(found, 1.0), words[0], f"took the unit {shown} off the numbers")
    return None


def alike(marked: pl.Series, bare: pl.Series) -> bool:
    """Whether the middle one of some numbers is about as large as any of the others, if there are others."""
    sizes, others = (np.abs(part.filter(part != 0).to_numpy()) for part in (marked, bare))
    if not len(sizes) or not len(others):
        return True
    return bool(others.min() / _ALIKE <= np.median(sizes) <= others.max() * _ALIKE)


def _are_magnitudes(sizes: dict[str | None, float], certain: bool) -> bool:
    """Letters that may also be flags are magnitudes if that brings the numbers closer together.

    Args:
        sizes: The middle size of the numbers with each suffix, and under None of those without.
        certain: Whether the numbers are money, or had magnitudes in training.
    """
    suffixes = {suffix for suffix in sizes if suffix}
    factors = [_MAGNITUDES.get(suffix.strip().lower(), 0) if suffix else 1 for suffix in sizes]
    if not all(factors) or certain:
        return all(factors)
    if len(sizes) == 1:
        return not suffixes <= _ALSO_UNITS
    if not suffixes <= _ALSO_FLAGS or (None not in sizes and not "".join(suffixes).islower()):
        return True
    logs = np.log(np.maximum(list(sizes.values()), 1e-9))
    return bool(np.ptp(logs + np.log(factors)) < np.ptp(logs))


def _convertible(words: Collection[str]) -> bool:
    return all(word in _UNITS for word in words) and len({_UNITS[word][0] for word in words}) == 1


def within_bounds(values: np.ndarray, bounds: pl.Series) -> np.ndarray:
    """<5 is 2.5, as is usual for a limit of detection. Any other bound gives the nearest value within it."""
    below, above = (bounds.str.contains(signs).fill_null(False).to_numpy() for signs in ("[<≤]", "[>≥]"))
    inside = np.nextafter(values, np.where(below, -np.inf, np.inf))
    return np.where(below & (values > 0), values / 2, np.where(below | above, inside, values))
