"""The text of docs/reference.md, from the public docstrings, the commands and the option classes."""

import ast
import dataclasses
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any, Unpack, get_args, get_origin

import typer

import zoo
from keywords import accepted_type, is_options, keywords_name, option_classes, own_fields
from zoo.cli import build
from zoo.declared import FrozenModel

HEADER = """# Reference

<!-- `python scripts/generate.py` writes this page from the code. -->

Every Python call, command and option. The examples assume `import zoo`, and the tables that
`python examples/tables.py` and [the classification page](classification.md) write.

A call that is given pandas answers in pandas, and any other in polars. An editor completes each option, and
a type checker checks it; for pandas, that takes `pandas-stubs`. `zoo.__version__` is the installed version.
"""

ELSEWHERE = {"Model", "Settings", "Exporter", "Detector", "hookimpl"}
"""docs/plugins.md describes these."""


def reference_page() -> str:
    from zoo.serve.server import serve

    public = {name: getattr(zoo, name) for name in zoo.__all__ if name not in ELSEWHERE}
    functions = {f"zoo.{name}": item for name, item in public.items() if inspect.isfunction(item)}
    functions["zoo.serve.server.serve"] = serve
    parts = [HEADER, "## Calls"]
    for name, function in functions.items():
        parts += [f"### {name}", *_function(name, function)]
    parts.append("## Classes")
    described: dict[Any, str] = {}
    for name, kind in public.items():
        if inspect.isclass(kind):
            parts += [f"### zoo.{name}", *_class(kind, described)]
    parts.append("## Commands")
    parts += _commands("zoo", typer.main.get_command(build()))
    parts += ["## Options", "Each is a keyword in Python, a key in TOML, and with dashes a flag."]
    for options in filter(own_fields, option_classes()):
        parts += [f"### {_title(options)}", _options_table(options)]
    return "\n\n".join(part.strip() for part in parts if part) + "\n"


def _function(name: str, function: Any) -> Iterator[str]:
    signature = inspect.signature(function)
    shown = [one.replace(annotation=one.empty) for one in signature.parameters.values() if one.name != "self"]
    yield f"`{name}{inspect.Signature(shown)}`"
    yield from _docstring(function)
    keywords = signature.parameters.get("options")
    if keywords and get_origin(keywords.annotation) is Unpack:
        [typed_dict] = get_args(keywords.annotation)
        [options] = [kind for kind in option_classes() if keywords_name(kind) == typed_dict.__name__]
        yield _links(
            [_title(kind) for kind in reversed(options.__mro__) if is_options(kind) and own_fields(kind)]
        )


def _docstring(item: Any) -> Iterator[str]:
    """A docstring in Google's style as Markdown."""
    text, *sections = re.split(
        r"^(Args|Returns|Yields|Example):\n", inspect.getdoc(item) or "", flags=re.MULTILINE
    )
    yield text
    for heading, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if heading == "Args":
            entries = re.findall(r"^(\S+): (.*(?:\n .*)*)", body, re.MULTILINE)
            yield _table(["Argument", "Meaning"], [[f"`{name}`", meaning] for name, meaning in entries])
        elif heading == "Example":
            yield f"```pycon\n{body}\n```"
        else:
            yield f"**{heading}:** {body}"


def _class(kind: type, described: dict[Any, str]) -> Iterator[str]:
    """A method that several classes share is described once. `described` gathers the anchor of each."""
    yield from _docstring(kind)
    public_bases = [base for base in kind.__mro__[1:] if base.__name__ in zoo.__all__]
    if public_bases:
        base = public_bases[0].__name__
        yield f"It extends [`zoo.{base}`](#zoo{base.lower()})."
    own = [base for base in kind.__mro__ if base.__module__.startswith("zoo.") and base not in public_bases]
    attributes: dict[str, str] = {}
    methods = {}
    for base in reversed(own):
        attributes |= _documented_fields(base)
        for name, member in vars(base).items():
            if name.startswith("_") or not (member and member.__doc__):
                continue
            if isinstance(member, property | cached_property):
                attributes[name] = member.__doc__
            elif inspect.isfunction(member):
                methods[name] = member
    if attributes:
        yield _table(
            ["Attribute", "Meaning"], [[f"`{name}`", meaning] for name, meaning in attributes.items()]
        )
    if shared := [
        f"[`{name}`](#{described[method]})" for name, method in methods.items() if method in described
    ]:
        yield f"It has the methods {', '.join(shared)}."
    for name, method in methods.items():
        if method not in described:
            described[method] = (kind.__name__ + name).lower()
            yield f"#### {kind.__name__}.{name}"
            yield from _function(name, method)


def _documented_fields(kind: type) -> dict[str, str]:
    """The fields of a dataclass that have a string under them."""
    if not dataclasses.is_dataclass(kind):
        return {}
    [definition] = ast.parse(inspect.getsource(kind)).body
    return {
        field.target.id: below.value.value
        for field, below in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _commands(name: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, subcommand in command.commands.items():
            yield from _commands(f"{name} {word}", subcommand)
        return
    yield f"### The command {name}"
    yield command.help
    panels = [getattr(parameter, "rich_help_panel", None) for parameter in command.params]
    rows = [
        [
            ", ".join(f"`{flag if flag.startswith('-') else flag.upper()}`" for flag in one.opts),
            one.help or "",
        ]
        for one, panel in zip(command.params, panels, strict=True)
        if not panel
    ]
    if rows:
        yield _table(["Argument", "Meaning"], rows)
    if titles := [f"{panel} options" for panel in dict.fromkeys(panels) if panel]:
        yield _links(titles)


def _options_table(options: type[FrozenModel]) -> str:
    rows = []
    for name, field in own_fields(options).items():
        plain = isinstance(field.default, str | int | float)
        kinds = accepted_type(name, field).replace(" | ", " or ")
        rows.append([f"`{name}`", f"`{kinds}`", f"`{field.default!r}`" if plain else "", field.description])
    return _table(["Option", "Type", "Default", "Meaning"], rows)


def _title(options: type) -> str:
    return options.__name__.removesuffix("Options") + " options"


def _links(titles: list[str]) -> str:
    links = (f"[{title.split()[0].lower()}](#{title.lower().replace(' ', '-')})" for title in titles)
    return f"**Options:** {', '.join(links)}."


def _table(header: list[str], rows: list[list[Any]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *cells])
