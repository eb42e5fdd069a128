"""The `zoo` command: a file for each subcommand, which only parses and prints."""

import gc
import io
import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from zoo.messages import InputError, ZooError, in_shell
from zoo.urls import mask_urls

COMMANDS = (
    *("train", "forecast", "export", "serve", "models", "inspect"),
    *("update", "score", "backtest", "compare", "tune", "explain", "detect", "classify", "plugin"),
)
WRONG_PATHS = FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes the argument that it refuses, which may hold a password."""
        try:
            return super().invoke(ctx)
        except Exception as error:  # Click's or Typer's own, depending on Typer's version
            if isinstance(message := getattr(error, "message", None), str):
                vars(error)["message"] = mask_urls(message)
            raise


def _show_version(asked: bool) -> None:
    if asked:
        print(version("series-zoo"))
        raise typer.Exit


def _about(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Train a time-series model, forecast with it, and export it as one file."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    """Each command is the function, or group, that has its module's name."""
    app = typer.Typer(cls=_Commands, callback=_about, no_args_is_help=True, pretty_exceptions_enable=False)
    for name in names:
        command = getattr(import_module(f"zoo.cli.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _fail(message: str, bad_input: bool) -> None:
    print(f"Error: {mask_urls(message)}", file=sys.stderr)
    sys.exit(2 if bad_input else 1)


@in_shell()
def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Results are UTF-8 in a pipe or a file too, whatever the locale. A file's name keeps its bytes.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Loading TensorFlow and tracing make millions of lasting objects, which the collector would revisit.
    gc.set_threshold(200_000)
    try:
        named = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
        build(named or COMMANDS)()  # Building only the named command spares the others' imports.
    except ZooError as error:
        _fail(str(error), isinstance(error, InputError))
    except OSError as error:
        message = f"{error.filename}: {error.strerror}." if error.filename else str(error)
        _fail(message, isinstance(error, WRONG_PATHS))
    finally:
        gc.freeze()  # spares the collector one more pass over them at exit
