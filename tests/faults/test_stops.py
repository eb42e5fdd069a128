"""A kill, a full disk or a second writer, at any point of a save or an export."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import pytest

import zoo
from zoo import atomic
from zoo.runtime.engine import OnnxEngine
from zoo.serve.models import Catalog
from zoo.serve.options import ServeOptions
from zoo_export import onnx_file
from zoo_export.publish import read_description

resource = pytest.importorskip("resource")

CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "open"}
watchers = []
sys.addaudithook(lambda event, _: watchers and event in CHANGES and watchers[-1]())  # cannot be taken off


def listing(folder):
    return sorted((path, path.stat().st_ino, path.stat().st_size) for path in folder.rglob("*"))


@pytest.fixture
def killed_during(home, tmp_path, monkeypatch):
    """Runs an action, and then enters a copy of each state that a kill could have left."""

    def states(action):
        seen = [listing(home)]

        def copy_if_changed():
            watchers.append(lambda: None)
            if (now := listing(home)) != seen[-1]:
                shutil.copytree(home, tmp_path / str(len(seen)))
                seen.append(now)
            watchers.pop()

        watchers.append(copy_if_changed)
        try:
            action()
        finally:
            watchers.clear()
        assert len(seen) > 3
        for number in range(1, len(seen)):
            monkeypatch.chdir(tmp_path / str(number))
            yield

    return states


@contextmanager
def disk_with_room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def is_whole(run):
    return len(dict(run.files)) == 4


@pytest.mark.parametrize("place", [None, "runs/new", "runs/shops"])
def test_a_killed_save_leaves_only_whole_runs(killed_during, place):
    run = zoo.load("shops")
    for _ in killed_during(lambda: run.save(place, overwrite=True)):
        assert is_whole(zoo.load("runs/shops"))
        assert is_whole(zoo.load())
        assert is_whole(zoo.load(zoo.load().save(place, overwrite=True)))


def test_where_folders_cannot_be_swapped_the_earlier_run_stays_in_sight(killed_during, monkeypatch):
    monkeypatch.setattr(atomic, "_swap", lambda *_: False)
    run = zoo.load("shops")
    for _ in killed_during(lambda: run.save("runs/shops", overwrite=True)):
        assert is_whole(zoo.load())
    assert [path.name for path in Path("runs").glob("[!.]*")] == ["shops"]


def test_a_killed_export_leaves_a_whole_file_and_signature(killed_during):
    run = zoo.load("shops")
    run.export()
    for _ in killed_during(run.export):
        assert OnnxEngine(Path("shops.onnx")).signature == read_description(Path("signature.json"))[1]


def test_a_killed_export_never_leaves_another_models_signature(killed_during):
    zoo.load("shops").export("onnx", "model.onnx")
    other = zoo.load(Path(__file__).parents[1] / "core" / "stored" / "format-2")
    for _ in killed_during(lambda: other.export("onnx", "model.onnx")):
        if Path("signature.json").exists():
            assert OnnxEngine(Path("model.onnx")).signature == read_description(Path("signature.json"))[1]


def test_an_empty_folder_is_filled_where_it_cannot_be_replaced(home, monkeypatch):
    replace = os.replace

    def as_on_windows(source, destination):
        if Path(destination).is_dir():
            raise PermissionError(13, "Access is denied")
        replace(source, destination)

    monkeypatch.setattr(os, "replace", as_on_windows)
    Path("empty").mkdir()
    assert is_whole(zoo.load(zoo.load("shops").save("empty")))
    with pytest.raises(OSError), atomic.staged(Path("empty")) as draft:
        draft.mkdir()
    assert is_whole(zoo.load("empty"))


@pytest.mark.parametrize("earlier", [0, 1])
def test_a_killed_bundle_can_be_served_and_added_to(killed_during, earlier):
    run = zoo.load("shops")
    if earlier:
        run.export("onnx", "bundle", bundle=True)
    for _ in killed_during(lambda: run.export("onnx", "bundle", bundle=True)):
        if earlier or Path("bundle").exists():
            assert Path("bundle", read_description(Path("bundle/signature.json"))[0]).is_file()
            assert not Catalog([Path("bundle/models/shops")], ServeOptions(), Path()).model("shops").rejected
        run.export("onnx", "bundle", bundle=True)


def test_a_savedmodel_version_appears_whole_or_not_at_all(killed_during, contents):
    run = zoo.load("shops")
    seen = {
        frozenset(Path("saved").glob("[!.]*/**/*"))
        for _ in killed_during(lambda: run.export("savedmodel", "saved"))
    }
    assert sorted(seen, key=len) == [set(), set(Path("saved").glob("1/**/*"))]
    import tensorflow as tf

    assert not tf.compat.v1.get_collection("table_initializer")  # or the next conversion warns
    before = contents()
    with disk_with_room_for(2_000), pytest.raises(OSError, match="File too large"):
        run.export("savedmodel", "saved")
    assert contents() == before


def test_what_a_killed_process_left_is_cleared_a_day_later(home):
    program = "import os, zoo; os.fsync = lambda _: os.kill(os.getpid(), 9); zoo.load().save('runs/new')"
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    (left,) = Path("runs").glob(".*")
    (mine := Path("runs/.unfinished-thoughts")).mkdir()
    zoo.load().save()
    assert left.exists()  # for all that is known, its writer is at work
    for path in mine, left, *left.rglob("*"):
        os.utime(path, (0, time.time() - 90_000))
    zoo.load().save()
    assert list(Path("runs").glob(".*")) == [mine]


@pytest.mark.parametrize(
    "arguments",
    [
        *(f"forecast sales.csv -o old.{kind}" for kind in ("csv", "parquet", "xlsx", "jsonl")),
        *(f"forecast sales.csv --plot old.{kind}" for kind in ("png", "svg")),
        "forecast sales.csv -o new/folder/forecast.csv",
        "export -o old.onnx",
        "export --bundle -o bundle",
        "plugin new wobble --out wobble",
    ],
)
def test_a_full_disk_is_named_and_changes_nothing(zoo_command, home, contents, arguments):
    import matplotlib.font_manager  # noqa: F401  writes its cache

    if (target := arguments.split()[-1]).startswith("old"):
        Path(target).write_text("earlier")
    before = contents()
    with disk_with_room_for(100):
        failed = zoo_command(*arguments.split())
    assert failed.code == 1
    assert f"Error: {target}: " in failed.err
    assert "File too large" in failed.err
    assert contents() == before


def test_exports_at_the_same_moment_each_get_a_version(home, monkeypatch):
    run, together, verified = zoo.load("shops"), threading.Barrier(3), onnx_file._verified
    run.export("onnx", "bundle", bundle=True)
    monkeypatch.setattr(onnx_file, "_verified", lambda source: (together.wait(20), verified(source))[1])
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: run.export("onnx", "bundle", bundle=True), range(3)))
    assert sorted(path.parent.name for path in Path("bundle").rglob("model.onnx")) == [*"1234"]


def test_a_run_that_was_replaced_while_open_is_not_called_damaged(home):
    opened, newer = zoo.load("shops"), zoo.load("shops")
    newer.files = {**newer.files, "weights.safetensors": b"newer"}
    newer.save("runs/shops", overwrite=True)
    with pytest.raises(zoo.InputError, match="changed since it was opened"):
        opened.save("copy")
