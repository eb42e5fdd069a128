"""The manual as data: its pages, and the commands and code on each."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]


@dataclass(frozen=True)
class Page:
    path: Path

    @property
    def tokens(self):
        blocks = MarkdownIt().enable("table").parse(self.path.read_text("utf-8"))
        return [token for block in blocks for token in (block, *(block.children or ()))]

    @property
    def spans(self):
        """The code that stands within sentences and tables."""
        return [token.content for token in self.tokens if token.type == "code_inline"]

    @property
    def links(self):
        return [
            token.attrs.get("href") or token.attrs["src"]
            for token in self.tokens
            if token.type in ("link_open", "image")
        ]

    @property
    def steps(self):
        """In order, ("python", code) for each block of Python and ("sh", command) for each command."""
        for block in (token for token in self.tokens if token.type == "fence"):
            language = block.info.partition(" ")[0]
            assert language in ("sh", "bash", "python", "pycon", "text", "toml"), (
                f"Name the language of {block.content}"
            )
            if language == "python":
                yield language, block.content
            elif language in ("sh", "bash"):
                yield from (("sh", command) for command in commands_in(block.content))


def commands_in(script):
    """A command goes on over lines after a backslash, or inside quotes."""
    command = ""
    for line in script.replace("\\\n", "").splitlines(keepends=True):
        command += line
        try:
            words = shlex.split(command, comments=True)
        except ValueError:
            continue
        if words:
            yield re.sub(r"^uv run (--group \w+ )?|\s+# .*$", "", command.strip())
        command = ""
    assert not command, f"A quote is left open in {command}"


def pytest_generate_tests(metafunc):
    if "page" in metafunc.fixturenames:
        paths = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
        metafunc.parametrize("page", [Page(path) for path in paths], ids=[path.name for path in paths])
