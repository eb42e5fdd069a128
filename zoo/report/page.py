"""A self-contained HTML page, made of sections. Whatever is put in it is shown as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import jinja2

from zoo.atomic import staged
from zoo.messages import InputError
from zoo.report.chart import Chart
from zoo.report.svg import Drawing
from zoo.runtime import folder


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    shades: Mapping[tuple[int, int], float] = field(default_factory=dict)  # by row and column, from 0 to 1


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Alert:
    """A paragraph that must not be missed."""

    text: str


@dataclass(frozen=True)
class Section:
    """A string is a paragraph. A chart takes the page's width; those in a list stand two abreast."""

    title: str
    parts: Sequence[str | Alert | Code | Table | Chart | list[Chart]]


def render(title: str, subtitle: str, facts: Mapping[str, object], sections: Sequence[Section]) -> bytes:
    """`facts` are the few figures at the top. A section without parts is left out."""
    page = _template().render(title=title, subtitle=subtitle, facts=facts, sections=sections)
    return page.encode(errors="replace")


def check_page(path: str | Path | None) -> None:
    if path is None:
        return
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so end the name {path} in .html.")
    if Path(path).name == folder.REPORT and folder.is_run(Path(path).parent):
        raise InputError(f"{path} is part of a run, which must stay as it is. Choose another name.")


def write_page(page: bytes, path: str | Path) -> None:
    check_page(path)
    with staged(Path(path)) as draft:
        draft.write_bytes(page)


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}" if value else "0"
    return "\N{EN DASH}" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.globals |= {"Drawing": Drawing, "cell": cell, "kind": lambda part: type(part).__name__}
    return pages.get_template("page.html")
