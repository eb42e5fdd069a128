"""How numbers are written: signs, currencies, grouped digits, decimal marks, and the marks for missing."""

import polars as pl

DASH = r"^(\p{Sc}\s*)?([-\u2013\u2014]+|(?i:nil))(\s*\p{Sc})?$"  # how accounts show a zero
_MISSING = (
    r"(?i)^'?(|[-\u2013\u2014.*?_/:]+|#?n[./]?[adv]\.?|nan|nat|<na>|null|\(null\)|[-+]?inf(inity)?|none|missing|\\n|x"
    r"|:\s?[a-z]{1,3}"
    r"|#(value!|div/0!|ref!|num!|name\?|null!)|not available|no data)$"
    f"|{DASH}"
)
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR|BRL|SEK|NOK|DKK|PLN|kr\.?|zł|Kč|Rs\.?"
SIGN = rf"{_CURRENCY}|%|°[CF]?"
_EXPONENT = r"([eE][-+]?\d+)?"
# By the thousands mark: what a number may look like. Indian digits are grouped in twos.
GRAMMAR = {
    ",": rf"(?-u)^[-+]?([1-9]\d{{0,2}}(,\d{{2,3}})*,\d{{3}}(\.\d*)?|\d+\.?\d*|\.\d+){_EXPONENT}$",
    ".": rf"(?-u)^[-+]?([1-9]\d{{0,2}}(\.\d{{3}})+(,\d*)?|\d+,?\d*|,\d+){_EXPONENT}$",
}
# Full-width, Arabic, Persian and Devanagari digits, and the marks that go with them.
_ASCII = {chr(zero + digit): str(digit) for zero in (0xFF10, 0x660, 0x6F0, 0x966) for digit in range(10)}
_ASCII |= {chr(ord(mark) + 0xFEE0): mark for mark in ".,-+/:%()"} | {"\u066b": ".", "\u066c": ","}
_TRUTHS = {"true": "1", "false": "0", "yes": "1", "no": "0"}


def is_missing(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.contains(_MISSING).fill_null(True)


def ascii_digits(cells: pl.Series) -> pl.Series:
    return cells.str.replace_many(_ASCII) if cells.str.contains(r"[\d&&[^0-9]]").any() else cells


def signs(cells: pl.Series) -> list[str]:
    """The currency, percent and degree signs that occur."""
    return cells.str.extract(f"({SIGN})").drop_nulls().unique().sort().to_list()


def are_bare(cells: pl.Series) -> bool:
    """The usual case, which is quick to tell: nothing stands beside any number."""
    return bool(cells.str.contains(r"^-?[0-9.,]+(e[-+]?[0-9]+)?$").all())


def bare(cells: pl.Series) -> pl.Series:
    """Only a sign, digits, dots and commas, if a cell is a number at all."""
    if are_bare(cells):
        return cells
    text = (
        pl.first()
        .str.strip_chars()
        .str.replace_all("[\u2212\u2013]", "-")
        .str.replace(rf"^'?([-+(]?)\s*(?:{_CURRENCY}|%)?\s*", "${1}")
        .str.replace(rf"\s*(?:{SIGN})(\)?)$", "${1}")
        .str.replace(r"^\((.*)\)$|^([\d.,]+)-$", "-${1}${2}")
        .str.replace_all(r"[\s'\u2019](\d{3})\b", "${1}")
        .str.to_lowercase()
        .replace(_TRUTHS)
    )
    return cells.to_frame().select(text).to_series()


def looks_like_digits(cells: pl.Series) -> pl.Series:
    return bare(cells).str.contains("|".join(GRAMMAR.values()))


def proofs(digits: pl.Series) -> dict[str, pl.Series]:
    """For each thousands mark, the bare cells that are numbers only if it is the one."""
    comma, dot = (digits.str.contains(GRAMMAR[mark]).fill_null(False) for mark in ",.")
    return {",": comma & ~dot, ".": dot & ~comma}


def to_numbers(digits: pl.Series, thousands: str) -> pl.Series:
    """Null where a bare cell is no number. Any mark but a dot or a comma means that both are decimal."""
    if thousands not in GRAMMAR:
        return digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    plain = digits.str.replace_all(thousands, "", literal=True).str.replace(",", ".", literal=True)
    return plain.cast(pl.Float64, strict=False).set(
        ~digits.str.contains(GRAMMAR[thousands]).fill_null(False), None
    )
