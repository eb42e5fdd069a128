"""Write the files that follow from the code: zoo/keywords.py and docs/reference.md."""

import subprocess
import sys
from pathlib import Path

from keywords import keywords_module
from reference import reference_page

ROOT = Path(__file__).parents[1]


def formatted(source: str) -> str:
    ruff = [sys.executable, "-m", "ruff", "format", "-"]
    return subprocess.run(ruff, input=source, cwd=ROOT, capture_output=True, text=True, check=True).stdout


GENERATED = {
    "zoo/keywords.py": lambda: formatted(keywords_module()),
    "docs/reference.md": reference_page,
}

if __name__ == "__main__":
    for name, generate in GENERATED.items():
        (ROOT / name).write_text(generate(), "utf-8")
