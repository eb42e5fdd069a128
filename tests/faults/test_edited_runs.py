"""A run whose checksums were made to fit its edits still reaches nothing outside its folder."""

import sys
from pathlib import Path

import pytest

import zoo
from zoo.runtime import folder


@pytest.fixture
def edited(home, monkeypatch):
    """Saves the run with changes, beside a module `canary` that must never be imported."""
    Path("canary.py").write_text("def sing(*_, **__): ...")
    monkeypatch.syspath_prepend(home)

    def edit(options=None, member=None, files=None, **config):
        manifest, stored = folder.open_run(Path("runs/shops"))
        members = (manifest.config.members[0].replace(**member or {}),)
        manifest = manifest.replace(
            options=manifest.options | (options or {}),
            config=manifest.config.replace(members=members, **config),
        )
        folder.save_run(Path("edited"), manifest, {**stored, **(files or {})})
        return zoo.load("edited")

    yield edit
    assert not sys.modules.pop("canary", None)


@pytest.mark.parametrize(
    "edits",
    [
        {"member": {"model": "canary:sing", "package": "canary"}},
        {"member": {"settings": {"network": "canary:sing"}}},
        {"features": ("__import__('canary')",)},
        {"files": {folder.WEIGHTS: b"cbuiltins\n__import__\n(Vcanary\ntR."}},  # a pickle
    ],
)
def test_a_graph_is_built_from_nothing_but_installed_models(edited, edits):
    with pytest.raises(zoo.InputError):
        edited(**edits).export("savedmodel", "saved")


@pytest.mark.parametrize("option", ["model", "loss", "optimizer", "learning_rate", "holidays"])
@pytest.mark.parametrize("name", ["canary.sing", {"module": "canary", "class_name": "sing", "config": {}}])
def test_training_anew_imports_nothing_that_the_options_name(edited, option, name):
    with pytest.raises(zoo.InputError, match="canary"):
        zoo.backtest("sales.csv", edited({option: name}), refit=True, folds=1)


def test_training_anew_reads_a_path_only_if_the_user_gives_it(edited):
    run = edited({"model": "chronos", "set": {"weights": "elsewhere"}})
    with pytest.raises(zoo.InputError, match=r'only the run names.*set="weights=elsewhere"'):
        zoo.backtest("sales.csv", run, refit=True, folds=1)


@pytest.mark.parametrize(
    "edits",
    [
        *({"horizon": steps} for steps in (0, 10**30)),
        *({"seasons": seasons} for seasons in ((), (0,), (10**12,))),
        *({"member": {"context": steps}} for steps in (-1, 10**12)),
        *({"levels": levels} for levels in ((0.9, 0.1), (0.5, 7))),
        {"block": 0},
    ],
)
def test_absurd_values_are_refused_by_name(edited, edits):
    with pytest.raises(zoo.InputError, match="has an impossible value"):
        edited(**edits)


def test_a_run_does_not_choose_where_it_is_saved(edited):
    assert edited({"model": "../outside"}).save().resolve().parent == Path("runs").resolve()


def test_a_run_has_no_files_but_the_usual_ones(edited):
    assert sorted(edited(files={"../secret": b"mine"}).files) == sorted(zoo.load("runs/shops").files)


@pytest.mark.parametrize("name", [folder.ONNX, folder.WEIGHTS, folder.WINDOW])
def test_a_file_that_was_cut_short_is_named_whatever_the_run_is_opened_for(home, name):
    Path("runs/shops", name).write_bytes(b"")
    with pytest.raises(zoo.InputError, match=f"shops is damaged: {name}"):
        zoo.load()
