"""MkDocs hooks that let the pages be written for a repository's file view, and still build as a site."""

import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
TOP_PAGES = {"README.md": "index.md", "CONTRIBUTING.md": "CONTRIBUTING.md", "CHANGELOG.md": "CHANGELOG.md"}
"""The pages outside docs/, and their names in the site."""


def on_config(config: MkDocsConfig) -> None:
    config.mdx_configs["toc"] = {"slugify": anchor_of}


def anchor_of(heading: str, separator: str) -> str:
    """A heading's anchor, as GitHub makes it."""
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", separator)


def on_files(files: Files, config: MkDocsConfig) -> None:
    for source, name in TOP_PAGES.items():
        text = (ROOT / source).read_text("utf-8").replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))


def on_page_markdown(markdown: str, **_: Any) -> str:
    markdown = re.sub(
        r"^(```\w+) .*", r"\1", markdown, flags=re.MULTILINE
    )  # a file's name after the language
    return re.sub(r"\[([^\]]+)\]\(\.\./([^)#]+)(#[^)]*)?\)", _link_outside_docs, markdown)


def _link_outside_docs(link: re.Match[str]) -> str:
    """Source files are not in the site, so a link to one becomes its path."""
    text, path, anchor = link.groups("")
    if path in TOP_PAGES:
        return f"[{text}]({TOP_PAGES[path]}{anchor})"
    return f"`{path}`" if path.endswith(text.strip("`")) else f"{text} (`{path}`)"
