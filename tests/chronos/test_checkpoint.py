import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import zoo
from zoo_models.chronos import checkpoint
from zoo_models.chronos.checkpoint import Settings


@pytest.fixture
def downloads(tiny, tmp_path, monkeypatch):
    """An empty cache, and a stand-in for the hub that serves the tiny model and lists each request."""
    asked = []

    def download(repository, name):
        asked.append(name)
        snapshot = tmp_path / "models--amazon--chronos-2" / "snapshots" / "latest"
        snapshot.mkdir(parents=True, exist_ok=True)
        return shutil.copy(f"{tiny['weights']}/{name}", snapshot)

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    for name in checkpoint.SHA256:
        content = Path(tiny["weights"], name).read_bytes()
        monkeypatch.setitem(checkpoint.SHA256, name, hashlib.sha256(content).hexdigest())
    return asked


def test_weights_are_downloaded_when_asked_for_and_once(tiny, downloads):
    settings = Settings(**tiny | {"weights": None})
    assert "weights" in checkpoint.missing(settings)
    assert not downloads
    path = checkpoint.fetch(settings)
    assert checkpoint.missing(settings) is None
    assert checkpoint.fetch(settings) == path
    assert downloads == ["config.json", "model.safetensors"]


def test_the_pinned_files_are_found_under_any_commit_and_no_others_are_used(tiny, downloads, tmp_path):
    snapshots = tmp_path / "models--amazon--chronos-2" / "snapshots"
    (shutil.copytree(tiny["weights"], snapshots / "a-changed") / "model.safetensors").write_bytes(b"other")
    shutil.copytree(tiny["weights"], snapshots / "b-pinned")
    settings = Settings(**tiny | {"weights": None})
    assert checkpoint.fetch(settings).parent.name == "b-pinned"
    assert not downloads
    checkpoint.SHA256["model.safetensors"] = "0" * 64
    with pytest.raises(zoo.InputError, match="SHA-256 differs"):
        checkpoint.fetch(settings)


def test_without_a_network_the_way_out_is_told_before_tensorflow_loads(tmp_path):
    script = (
        "import sys, zoo\n"
        "try: zoo.train(model='chronos')\n"
        "except zoo.InputError as error: print('tensorflow' in sys.modules, error)"
    )
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path), "ZOO_DISABLE": ""}
    told = subprocess.run([sys.executable, "-c", script], env=offline, capture_output=True, text=True).stdout
    assert told.startswith("False") and 'set="weights=FOLDER"' in told


def test_a_folder_needs_no_extra(tiny, monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert checkpoint.fetch(Settings(**tiny)).is_file()
    with pytest.raises(zoo.InputError, match=r"series-zoo\[chronos\]"):
        checkpoint.fetch(Settings())


def other_activation(content):
    return json.dumps(json.loads(content) | {"dense_act_fn": "gelu"}).encode()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model.safetensors", lambda content: content[:-10], "no readable"),
        ("config.json", lambda content: b"[]", "no readable"),
        ("config.json", other_activation, "dense_act_fn = 'gelu'"),
        (
            "config.json",
            lambda content: content.replace(b'"num_layers": 2', b'"num_layers": 3'),
            'set="layers=3"',
        ),
    ],
)
def test_a_folder_that_does_not_fit_is_refused(tiny, tmp_path, name, change, message):
    folder = shutil.copytree(tiny["weights"], tmp_path / "copy")
    (folder / name).write_bytes(change((folder / name).read_bytes()))
    with pytest.raises(zoo.InputError, match=message):
        checkpoint.fetch(Settings(**tiny | {"weights": folder}))


def test_a_wrong_folder_never_falls_back_on_a_download(tmp_path, downloads):
    with pytest.raises(zoo.InputError, match="nowhere"):
        checkpoint.fetch(Settings(weights=tmp_path / "nowhere"))
    assert not downloads
