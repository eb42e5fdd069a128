import gc
import os
import sys
import tempfile
from typing import NamedTuple

import pytest

# Pretrained weights that a developer has cached must not join `auto` here.
os.environ["HF_HUB_CACHE"] = os.path.join(tempfile.gettempdir(), "zoo-tests-empty-hub")  # noqa: PTH118
# Some tests import these libraries before zoo does.
os.environ |= {"ORT_DISABLE_TELEMETRY": "1", "MLFLOW_DISABLE_TELEMETRY": "true"}
# The suite runs a process on each core.
for name in "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "OPENBLAS_NUM_THREADS":
    os.environ.setdefault(name, "1")
# As in the `zoo` command: tracing makes millions of lasting objects, which the collector would revisit.
gc.set_threshold(200_000)


class Finished(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture
def zoo_command(monkeypatch, capsys, tmp_path):
    """Runs the `zoo` command in this process, in an empty folder."""
    from zoo.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["zoo", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return Finished(stopped.value.code, *capsys.readouterr())

    return run
