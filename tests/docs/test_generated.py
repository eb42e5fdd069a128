"""The typed keywords and the reference page are in step with the code that they are generated from."""

import inspect
import runpy
from pathlib import Path

import pytest

import zoo

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["zoo/keywords.py", "docs/reference.md"])
def test_a_generated_file_is_current(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    generate = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["GENERATED"][name]
    assert (ROOT / name).read_text("utf-8") == generate(), "Run: python scripts/generate.py"


@pytest.mark.parametrize("name", zoo.__all__)
def test_a_public_call_describes_each_argument_and_has_an_example(name):
    assert f" as {name}\n" in inspect.getsource(zoo), "Type checkers need the name imported."
    if inspect.isfunction(call := getattr(zoo, name)):
        wanted = [f"{argument}: " for argument in inspect.signature(call).parameters] + [">>> "]
        assert [text for text in wanted if text not in call.__doc__] == []
