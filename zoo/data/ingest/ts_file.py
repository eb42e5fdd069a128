"""The `.ts` files of the UCR and UEA archives: a header of `@` lines, then a case on each line."""

import re
from dataclasses import dataclass

import numpy as np

from zoo.data.ingest.table import Coded, Table, Upload
from zoo.messages import InputError, listed

LABEL = "label"

_START = re.compile(
    rb"(?:\xef\xbb\xbf)?(?:\s|[#%][^\r\n]*+)*+@(?:problemname|timestamps|missing|univariate|dimensions?"
    rb"|equallength|serieslength|classlabel|targetlabel|data)\s",
    re.IGNORECASE,
)


def is_ts(content: bytes) -> bool:
    return _START.match(content) is not None


@dataclass(frozen=True)
class _Header:
    """What the header promises. `None` is left open."""

    channels: int | None
    length: int | None
    equal: bool
    complete: bool
    classes: tuple[str, ...] | None
    labelled: bool


def read_ts(file: Upload) -> Table:
    """A long table: `unique_id` from 0 in file order, `ds`, `y` or `dim_0`, `dim_1`..., and any `label`."""
    numbered = enumerate(file.content.decode("utf-8-sig", "replace").splitlines(), 1)
    lines = [(number, text) for number, line in numbered if (text := line.strip()) and text[0] not in "#%"]
    start = next((index for index, (_, text) in enumerate(lines) if text.lower() == "@data"), None)
    if start is None or start + 1 == len(lines):
        raise InputError(f"{file.name} has no cases: they should follow a line that reads @data.")
    header, cases, labels = _header(lines[:start], file.name), list[np.ndarray](), []
    for number, text in lines[start + 1 :]:
        try:
            values, label = _case(text, header)
            _check(values, header, cases[0] if cases else values)
        except ValueError as error:
            raise InputError(
                f"Line {number} of {file.name} {error}. Correct that line, or the header."
            ) from None
        cases.append(values)
        labels.append(label)

    table = long_table(cases, Coded.of(labels) if header.labelled else None, file.name)
    table.lines = np.repeat([number for number, _ in lines[start + 1 :]], [len(case) for case in cases])
    return table


def long_table(cases: list[np.ndarray], labels: Coded | np.ndarray | None, name: str) -> Table:
    """From cases of the shape `[steps, channels]`."""
    lengths, values = [len(case) for case in cases], np.concatenate(cases)
    series = np.repeat(np.arange(len(cases)), lengths)
    columns: dict[str, object] = {"unique_id": series, "ds": np.concatenate([*map(np.arange, lengths)])}
    columns |= {f"dim_{i}" if values.shape[1] > 1 else "y": column for i, column in enumerate(values.T)}
    if labels is not None:
        columns[LABEL] = (
            Coded(labels.codes[series], labels.values) if isinstance(labels, Coded) else labels[series]
        )
    return Table(columns, len(values), name)


def _header(lines: list[tuple[int, str]], name: str) -> _Header:
    tags = {}
    for number, text in lines:
        if text[0] != "@":
            raise InputError(f"Line {number} of {name} comes before @data, so it should begin with @ or #.")
        tag, *words = text.split()
        tags[tag.lower()] = words

    def truth(tag: str) -> bool | None:
        word = "".join(tags.get(tag.lower(), [])[:1]).lower()
        if tag.lower() in tags and word not in ("true", "false"):
            raise InputError(f"In {name}, {tag} should be followed by true or false, not {word[:40]!r}.")
        return word == "true" if word else None

    def count(tag: str) -> int | None:
        word = " ".join(tags.get(tag.lower(), []))
        if tag.lower() in tags and not re.fullmatch(r"-?[0-9]{1,9}", word):
            raise InputError(f"In {name}, {tag} should be followed by a whole number, not {word[:40]!r}.")
        return int(word) if word and int(word) > 0 else None

    if truth("@timeStamps"):
        raise InputError(
            f"{name} has @timeStamps true, which is not supported. Give a long table with a time column."
        )
    channels = count("@dimensions") or count("@dimension")
    if truth("@univariate") and (channels or 1) > 1:
        raise InputError(f"{name} says both @univariate true and @dimensions {channels}. Correct one.")
    return _Header(
        channels=1 if truth("@univariate") else channels,
        length=None if truth("@equalLength") is False else count("@seriesLength"),
        equal=bool(truth("@equalLength")),
        complete=truth("@missing") is False,
        classes=tuple(tags["@classlabel"][1:]) if truth("@classLabel") else None,
        labelled=bool(truth("@classLabel") or truth("@targetLabel")),
    )


def _case(text: str, header: _Header) -> tuple[np.ndarray, str | None]:
    """`[steps, channels]`, and the label. A `ValueError` finishes the sentence "Line N of FILE"."""
    if "\N{REPLACEMENT CHARACTER}" in text:
        raise ValueError("is not UTF-8, which the format requires")
    parts, label = text.split(":"), None
    if header.labelled:
        label = parts.pop().strip()
        if not parts or ("," in label and label not in (header.classes or ())):
            raise ValueError("has no label after a last colon, though the header promises one")
        if label in ("", "?"):
            label = None
        elif header.classes and label not in header.classes:
            raise ValueError(f"has the label {label[:40]!r}, but @classLabel lists {listed(header.classes)}")
    channels = [values_of(part) for part in parts]
    lengths = sorted({len(channel) for channel in channels})
    if len(lengths) > 1:
        raise ValueError(f"has channels of different lengths: {listed(lengths)}")
    return np.stack(channels, axis=1), label


def values_of(text: str) -> np.ndarray:
    """Numbers with commas between, and ? for a missing one."""
    cells = text.split(",")
    values = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            values[index] = float(cell)
        except ValueError:
            if cell.strip() != "?":
                raise ValueError(f"has {cell.strip()[:40]!r} where a number or ? should be") from None
            values[index] = np.nan
    if np.isinf(values).any():
        raise ValueError("has an infinite value")
    return values


def _check(values: np.ndarray, header: _Header, first: np.ndarray) -> None:
    length, channels = values.shape
    if channels != (header.channels or first.shape[1]):
        source = (
            f"the header says {header.channels}" if header.channels else f"the first has {first.shape[1]}"
        )
        raise ValueError(f"has {channels} channel(s), but {source}")
    if header.length not in (None, length):
        raise ValueError(f"has {length} values, but @seriesLength is {header.length}")
    if header.equal and length != len(first):
        raise ValueError(f"has {length} values and the first case {len(first)}, but @equalLength is true")
    if header.complete and np.isnan(values).any():
        raise ValueError("has a missing value, but @missing is false")
