import errno
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import zoo


@pytest.fixture
def copy(sales_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copytree(sales_run.path, "runs/copy"))


def test_a_moved_run_predicts_the_same_and_is_found_by_name(sales_run, copy):
    np.testing.assert_array_equal(zoo.load("copy").forecast()["forecast"], sales_run.forecast()["forecast"])


def test_only_a_run_is_replaced_and_only_when_asked(copy):
    run = zoo.load(copy)
    with pytest.raises(zoo.InputError, match="overwrite=True"):
        run.save(copy)
    run.save(copy, overwrite=True)
    assert len(zoo.load(copy).forecast()) == 300
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(zoo.InputError, match=r"notes\.txt"):
        run.save(copy, overwrite=True)


def test_a_full_disk_leaves_the_earlier_run_whole(sales_run, copy, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    for place, overwrite in (copy, True), (None, False):
        with pytest.raises(OSError, match="No space"):
            zoo.load(sales_run.path).save(place, overwrite)
    assert [path.name for path in Path("runs").iterdir()] == ["copy"]
    assert len(zoo.load().forecast()) == 300


def test_saves_at_the_same_moment_do_not_collide(copy):
    with ThreadPoolExecutor(6) as pool:
        folders = set(pool.map(lambda _: zoo.load(copy).save(), range(6)))
    assert [len(zoo.load(folder).forecast()) for folder in folders] == [300] * 6


@pytest.mark.parametrize("name", ["run.json", "model.onnx", "window.safetensors"])
def test_a_truncated_file_is_refused_by_name(copy, name):
    (copy / name).write_bytes((copy / name).read_bytes()[:-20])
    with pytest.raises(zoo.InputError, match=name):
        zoo.load(copy).forecast()


@pytest.mark.parametrize(("change", "cause"), [({"format": 99}, "Upgrade"), ({"demo": True}, "edited")])
def test_an_edited_or_newer_run_is_refused(copy, change, cause):
    record = copy / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(zoo.InputError, match=cause):
        zoo.load(copy)


def test_a_link_out_of_the_run_is_not_followed(copy):
    (copy / "model.onnx").rename("elsewhere.onnx")
    (copy / "model.onnx").symlink_to(Path("elsewhere.onnx").resolve())
    with pytest.raises(zoo.InputError, match="links to a file elsewhere"):
        zoo.load(copy).forecast()


def test_saving_through_a_link_replaces_the_run_that_it_points_at(copy):
    Path("current").symlink_to(copy.resolve())
    before = copy.stat().st_ino
    zoo.load(copy).save("current", overwrite=True)
    assert Path("current").is_symlink()
    assert copy.stat().st_ino != before
