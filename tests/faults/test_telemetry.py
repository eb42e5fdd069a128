"""No dependency is loaded with its reporting on."""

import os
import subprocess
import sys

import pytest

from zoo.telemetry import OPT_OUTS

# The process ends before a library is imported with its switch unset, so a failing test sends nothing.
GUARD = f"""
import os, sys

class Guard:
    def find_spec(self, name, path, target=None):
        variable, off = {OPT_OUTS}.get(name, ("", None))
        only_looking = sys._getframe(2).f_code.co_name == "find_spec"
        if os.environ.get(variable) != off and not only_looking:
            print(name, "would have reported", file=sys.stderr, flush=True)
            os._exit(3)

def refuse_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print(event, arguments, file=sys.stderr, flush=True)
        os._exit(4)

sys.meta_path.insert(0, Guard())
sys.addaudithook(refuse_network)
import zoo
"""
PROGRAMS = {
    "onnxruntime": "zoo.load('shops').forecast('sales.csv'); zoo.load('shops').export('onnx')",
    "mlflow": "zoo.load('shops').export('mlflow')",
    "huggingface_hub": "from zoo_models.chronos import MODEL; assert MODEL.missing(MODEL.settings())",
}


@pytest.mark.parametrize("library", PROGRAMS)
def test_nothing_is_sent_or_kept_in_the_home_folder(library, home, tmp_path):
    (user := tmp_path / "user").mkdir()
    switches = {variable for variable, _ in OPT_OUTS.values()}
    environment = {name: value for name, value in os.environ.items() if name not in switches}
    environment |= {"HOME": str(user), "XDG_CACHE_HOME": str(user)}
    program = f"{GUARD}\n{PROGRAMS[library]}\nassert {library!r} in sys.modules"
    finished = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stderr
    assert not list(user.iterdir())
