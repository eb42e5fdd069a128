"""What the commands have in common: arguments, options made from their declarations, and printing."""

import functools
import inspect
import json
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

import zoo
from zoo.api.configuration import configured
from zoo.atomic import refuse_to_replace
from zoo.declared import FrozenModel
from zoo.messages import InputError, log
from zoo.urls import without_credentials

if TYPE_CHECKING:
    from zoo.api.run import Run
    from zoo.report.result import Result

ROWS_SHOWN = 100

DATA_HELP = "A table (CSV, Excel, Parquet, JSON Lines) or its URL, or a database's URL; - reads a pipe."
Data = Annotated[str | None, typer.Argument(help=DATA_HELP)]
RunFolder = Annotated[
    Path | None, typer.Option("--run", help="The run's folder or name. Default: the latest.")
]
Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]
Plot = Annotated[Path | None, typer.Option(help="A PNG or SVG file to draw in.")]
Report = Annotated[Path | None, typer.Option(help="An HTML page to write.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run that is in --out.")]
Json = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
Config = Annotated[
    Path | None,
    typer.Option(help="A TOML file of options, or a run whose options to repeat. Flags come first."),
]

Command = Callable[..., None]


def with_options(declared: type[FrozenModel], without: Sequence[str] = ()) -> Callable[[Command], Command]:
    """Give a command a flag for each field. Its `**options` receives those that the user set, unparsed.

    If the command has a `config` parameter, that file's options are added.
    """

    def decorate(command: Command) -> Command:
        own = [p for p in inspect.signature(command).parameters.values() if p.kind is not p.VAR_KEYWORD]
        names = [name for name in declared.model_fields if name not in without]

        @functools.wraps(command)
        def run(**given: Any) -> None:
            flags = {name: value for name in names if (value := given.pop(name)) not in (None, [])}
            options = configured(given.get("config"), flags, given.get("data"))
            for name in given.keys() & options.keys():  # The file may also set the command's own arguments.
                value = options.pop(name)
                is_path = isinstance(value, str) and name != "data"
                given[name] = given[name] or (Path(value) if is_path else value)
            command(**given, **options)

        flags = [_flag(declared, name) for name in names]
        run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in [*own, *flags]}
        return run

    return decorate


def _flag(declared: type[FrozenModel], name: str) -> inspect.Parameter:
    """A field as a Typer option. Its value stays text, for the field itself to parse."""
    field = declared.model_fields[name]
    owner = next(base for base in reversed(declared.__mro__) if name in getattr(base, "model_fields", ()))
    kinds = _kinds(field)
    repeated = any(get_origin(kind) in (tuple, dict) for kind in kinds)
    choices = [str(value) for kind in kinds if get_origin(kind) is Literal for value in get_args(kind)]
    flag = name.rstrip("_").replace("_", "-")
    shown = field.default not in (None, (), {}, False) and not repeated
    option = typer.Option(
        f"--{flag}/--no-{flag}" if bool in kinds and field.default is not False else f"--{flag}",
        help=f"{field.description} Default: {field.default}." if shown else field.description,
        metavar="|".join(choices) or ("N" if int in kinds or float in kinds else None),
        rich_help_panel=owner.__name__.removesuffix("Options"),
        show_default=False,
        autocompletion=installed_models if name == "model" else lambda: choices,
    )
    kind = bool | None if bool in kinds else list[str] | None if repeated else str | None
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def installed_models() -> list[str]:
    from zoo.plugin.registry import registry

    return ["auto", *sorted(registry().models.claims)]


def _kinds(field: FieldInfo) -> list[Any]:
    """The types that a field may take, with unions and annotations unwrapped."""
    kinds = [field.annotation]
    for kind in kinds:
        if get_origin(kind) not in (Literal, tuple, dict):
            kinds.extend(get_args(kind))
    return kinds


def open_run(given: Path | None, data: object = None) -> "Run":
    """The run that the user named, or else the latest. Says which."""
    run = zoo.load(given)
    if given is None and data is not None and run.manifest.demo:
        raise InputError(
            f"The latest run, {run.path}, was trained on the demo set. Train on your own file with "
            f"`zoo train {shlex.quote(without_credentials(data))}`, "
            f"or insist with --run {shlex.quote(str(run.path))}."
        )
    log.info(f"Using the run {run.path} ({run.signature.model}).")
    return run


def check_outputs(
    inputs: Sequence[object],
    run: "Run | None",
    *tables: Path | None,
    plot: Path | None = None,
    report: Path | None = None,
) -> None:
    """Refuse a file that could not be written or would destroy an input, before the work and not after it."""
    from zoo.data.output import check_suffix

    for table in tables:
        check_suffix(table)
    if plot or report:  # which a plain forecast need not import
        from zoo.report.image import check_image
        from zoo.report.page import check_page

        check_image(plot)
        check_page(report)
    for path in *tables, plot, report:
        refuse_to_replace(path, *inputs, *((run.path, run.manifest.source) if run else ()))


def emit(table: Any, output: Path | None) -> None:
    """Write a polars table to a file; without one, show it on a terminal or send CSV down the pipe."""
    from zoo.data.output import write_table

    if output is None and sys.stdout.isatty():
        print_table(table.columns, table.head(ROWS_SHOWN).iter_rows())
        if len(table) > ROWS_SHOWN:
            log.info(f"These are {ROWS_SHOWN} of {len(table):,} rows. Add -o FILE for all of them.")
        return
    write_table(table, output)
    if output is not None:
        log.info(f"Wrote {len(table):,} rows to {output}.")


def write_pictures(result: "Result", report: Path | None, plot: Path | None) -> None:
    if report:
        log.info(f"Wrote {result.report(report)}.")
    if plot:
        log.info(f"Wrote {result.plot(plot)}.")


def print_errors(overall: Mapping[str, Mapping[str, float | None]], title: str) -> None:
    """A row of every metric for each model."""
    from zoo.metrics import HEADINGS

    rows = ([model, *map(scores.get, HEADINGS)] for model, scores in overall.items())
    print_table(["model", *HEADINGS.values()], rows, title)


def print_json(figures: object) -> None:
    print(json.dumps(figures, indent=2, allow_nan=False, default=str))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None) -> None:
    """Print a small table. Cells are plain text, never markup."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*header, title=title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*(_cell(value) for value in row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.width = console.width if console.is_terminal else 200
    console.print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}"
    return "" if value is None else str(value)
