"""What the pages name exists: commands and their options, Python names, files and headings."""

import pkgutil
import re
import shlex
from dataclasses import fields
from itertools import dropwhile
from pathlib import Path

import pytest
import typer

import zoo
from zoo.authoring import cases
from zoo.cli import build
from zoo.graph import Spec, TrainingData, Window

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def cli():
    return typer.main.get_command(build())


def subcommand(command, words):
    """The command that `words` name, and the words that are left for it."""
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def flags_of(command):
    """With those of its subcommands."""
    own = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    return own.union(["--help"], *map(flags_of, getattr(command, "commands", {}).values()))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*", text))


def test_every_command_parses_even_if_it_cannot_run_here(page, cli):
    for text in (text for language, text in page.steps if language == "sh"):
        program, *words = dropwhile(re.compile(r"[A-Z_]+=").match, shlex.split(text))
        if program == "zoo":
            command, words = subcommand(cli, words)
            command.make_parser(typer.Context(command)).parse_args(words)
        elif script := re.match(r"python (?:-m )?((?:benchmarks|examples)[\w./]+)", text):
            path = ROOT / (script[1].removesuffix(".py").replace(".", "/") + ".py")
            assert flags_in(text) <= flags_in(path.read_text()), text


def test_options_in_the_text_exist(page, cli):
    scripts = [path.read_text() for path in ROOT.glob("benchmarks/**/*.py")]
    known = flags_of(cli).union(*map(flags_in, scripts if page.path.name == "benchmarks.md" else ()))
    for span in page.spans:
        if span.startswith("zoo "):
            assert flags_in(span) <= flags_of(subcommand(cli, span.split()[1:])[0]), span
        elif span.startswith("--"):
            assert flags_in(span) <= known, span


def test_python_names_and_files_in_the_text_exist(page):
    for span in page.spans:
        if span == "zoo.signature":  # a key of an ONNX file's metadata
            continue
        if name := re.match(r"@?(zoo(\.\w+)+)", span):
            pkgutil.resolve_name(name[1])
        elif method := re.match(r"run\.(\w+)\(", span):
            assert hasattr(zoo.Run, method[1]), span
        elif path := re.search(
            r"(?<!\S)(zoo|plugins|export|tests|benchmarks|examples|scripts|\.ci)/[\w./-]*", span
        ):
            assert (ROOT / path[0]).exists(), span


def test_links_lead_somewhere(page):
    for link in (link for link in page.links if not link.startswith("http")):
        target, _, anchor = link.partition("#")
        path = page.path.parent / target if target else page.path
        assert path.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (
                link
            )


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [path.name for path in ROOT.glob("docs/*.md") if f"(docs/{path.name})" not in readme] == []


def test_the_plugin_reference_describes_every_field_and_check():
    reference = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    names = [item.name for item in (*fields(zoo.Model), *fields(Window), *fields(Spec), *cases("naive"))]
    names += [name for name in vars(TrainingData) if not name.startswith("_")]
    assert [name for name in names if not re.search(f"`{name}[`(]", reference)] == []


def test_the_plugin_reference_lists_the_modules_that_the_import_rule_allows():
    reference = (ROOT / "docs" / "plugins.md").read_text("utf-8")
    allowed = re.findall(r'"\*\* -> ([\w.]+)"', (ROOT / "pyproject.toml").read_text("utf-8"))
    assert sorted(re.findall(r"^\| `(zoo[\w.]*)` \|", reference, re.MULTILINE)) == sorted(allowed)
