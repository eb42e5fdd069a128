"""Each page's commands and code run from top to bottom, in a folder with the tables of examples/tables.py."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest

import zoo
from zoo.plugin.registry import registry
from zoo.training import planning

ROOT = Path(__file__).parents[2]

# The only commands that are left out. test_references.py still checks their options and files.
NOT_RUN = {
    r"^(pip|uv|npm|source|pytest|\.ci/\w+)\b": "installs or tests the project, as .ci/run does",
    r"^(python scripts/|mkdocs )": "writes or serves the manual itself",
    r"^(PEERS/bin/)?python (-m )?benchmarks": "needs public data sets, other libraries or a quiet machine",
    r"^python examples/": "trains for minutes; other tests run a small version",
    r"^ray |--cluster|--strategy": "needs a cluster; tests/scale starts one",
    r"--host ": "would open a port to other machines",
    r"--model chronos": "downloads 478 MB",
}
PAGES_NOT_RUN = {
    "plugin-tutorial.md": ".ci/plugin follows it, with real installs",
    "mlflow.md": ".ci/mlflow follows it, with a real database",
    "pretrained.md": "all of it follows the download; tests/chronos uses a tiny model",
}

STEPS, TRIALS = 4, 2
ADDRESS = "127.0.0.1:8000"
STRICT_CURL = 'curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; }'


class Reader:
    """Follows a page. `zoo` runs in this process, so that TensorFlow loads once."""

    def __init__(self, zoo_command, servers):
        self.zoo_command, self.servers, self.address, self.names = zoo_command, servers, None, {}

    def python(self, code):
        exec(self.addressed(code), self.names)

    def sh(self, command):
        program, *arguments = shlex.split(re.sub(r"--trials \d+", f"--trials {TRIALS}", command))
        if program == "zoo" and arguments[0] == "serve":
            self.serve(arguments)
        elif program == "zoo":
            result = self.zoo_command(*arguments)
            assert result.code == 0, f"{command}\n{result.err}"
        else:
            assert program in ("curl", "printf", "python"), f"Add {command!r} to NOT_RUN, with its reason."
            script = f"{STRICT_CURL}\n{self.addressed(command)}"
            subprocess.run(["bash", "-euo", "pipefail", "-c", script], check=True)

    def serve(self, arguments):
        server = subprocess.Popen(["zoo", *arguments, "--port", "0"], stderr=subprocess.PIPE, text=True)
        self.servers.enter_context(server)
        self.servers.callback(server.terminate)
        for line in server.stderr:
            if found := re.search(r"Serving on http://(\S+)", line):
                self.address = found[1]
                return
            print(line, end="")
        pytest.fail("The server did not start.")

    def addressed(self, text):
        """Requests go to this page's own server, on the free port that it took."""
        if "://" not in text and ADDRESS not in text:
            return text
        assert self.address and ADDRESS in text, f"The page has started no server for {text}"
        return text.replace(ADDRESS, self.address)


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("tables")):
        runpy.run_path(str(ROOT / "examples" / "tables.py"), run_name="__main__")
    return folder


@pytest.fixture(scope="module")
def quick_training():
    """Trainings take a few steps, and one that several pages begin with is done once."""
    runs, train = {}, zoo.train

    def shared(data=None, *, out=None, new_folder=False, **options):
        key = repr((data, sorted(options.items())))
        if key not in runs:
            runs[key] = train(data, out=out, new_folder=new_folder, **options)
        elif out or new_folder:
            runs[key].save(out)
        return runs[key]

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(vars(zoo), "train", shared)
        patch.setattr(planning, "default_steps", lambda *_: STEPS)
        yield


@pytest.fixture
def reader(zoo_command, tables, quick_training, monkeypatch):
    shutil.copytree(tables, Path.cwd(), dirs_exist_ok=True)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    with ExitStack() as servers:
        yield Reader(zoo_command, servers)
    registry.cache_clear()  # forgets what the page registered


def reason_not_to_run(language, text):
    reasons = [reason for pattern, reason in NOT_RUN.items() if re.search(pattern, text)]
    return reasons[0] if reasons and language == "sh" else None


def test_a_page_runs_as_written(page, reader):
    steps = list(page.steps)
    wanted = [step for step in steps if not reason_not_to_run(*step)]
    if page.path.name in PAGES_NOT_RUN:
        pytest.skip(PAGES_NOT_RUN[page.path.name])
    if not wanted:
        pytest.skip("; ".join(sorted({reason_not_to_run(*step) for step in steps})) or "it has no examples")
    for language, text in wanted:
        getattr(reader, language)(text)
