"""The typed keywords and the reference page are in step with the code that they are generated from."""

import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["zoo/keywords.py", "docs/reference.md"])
def test_a_generated_file_is_current(name, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    generate = runpy.run_path(str(ROOT / "scripts" / "generate.py"))["GENERATED"][name]
    assert (ROOT / name).read_text("utf-8") == generate(), "Run: python scripts/generate.py"
