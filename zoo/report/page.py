"""A self-contained HTML page, made of sections. Whatever is put in it is shown as text."""

import base64
import hashlib
import html
import math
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
    searchable: bool = False  # and sorted by a click on a heading


@dataclass(frozen=True)
class Link:
    """A table cell that leads to the section or chart with this `anchor`."""

    text: str
    anchor: str


@dataclass(frozen=True)
class Percent:
    """A table cell that shows a share, such as 0.8 as 80%."""

    share: float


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
    anchor: str = ""


def render(
    title: str, subtitle: str, facts: Mapping[str, object], sections: Sequence[Section], verdict: str = ""
) -> bytes:
    """The page. The `verdict` and then the `facts` stand at its top. A section without parts is left out."""
    sortable = any(isinstance(part, Table) and part.searchable for each in sections for part in each.parts)
    page = _template().render(
        title=title, subtitle=subtitle, facts=facts, sections=sections, verdict=verdict, sortable=sortable
    )
    return page.encode(errors="replace")


def as_iframe(page: bytes) -> str:
    """A page as HTML for a notebook. It is sandboxed, since a run's page may be a stranger's."""
    # This policy comes first, and a page can only tighten it: nothing is fetched, and only our script runs.
    policy = f'<!doctype html><meta http-equiv="Content-Security-Policy" content="{_policy()}">'
    # Otherwise a link within the page would load the notebook's own address into the frame.
    base = '<base href="about:srcdoc">'
    document = html.escape(policy + base + page.decode(errors="replace"))
    style = "width:100%;height:720px;border:0"
    return f'<iframe sandbox="allow-scripts" title="Report" style="{style}" srcdoc="{document}"></iframe>'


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
    """The text of a figure."""
    if isinstance(value, Percent):
        return f"{round(100 * value.share):,}%" if math.isfinite(value.share) else cell(None)
    if isinstance(value, float):
        if math.isnan(value):
            return cell(None)
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:#.4g}" if value else "0"
    return "\N{EN DASH}" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


@cache
def _script() -> str:
    return Path(__file__).with_name("tables.js").read_text("utf-8")


def _policy() -> str:
    digest = base64.b64encode(hashlib.sha256(_script().encode()).digest()).decode()
    return f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    pages.globals |= {"Drawing": Drawing, "cell": cell, "kind": lambda part: type(part).__name__}
    pages.globals |= {
        "script": _script(),
        "policy": _policy(),
        "is_text": lambda v: isinstance(v, str | Link),
    }
    return pages.get_template("page.html")
