"""Trainings that are stopped, or that meet another. For resuming itself, see tests/scale."""

import errno
import itertools
from pathlib import Path

import numpy as np
import pytest

import zoo
from zoo.api import assembly
from zoo.runtime import folder
from zoo.training import checkpoint

SERIES = np.random.default_rng(0).normal(size=(2, 4, 60))
SMALL = {"model": "dlinear", "horizon": 2, "steps": 30}


@pytest.fixture(autouse=True)
def unconverted(home, monkeypatch):
    """Converting to ONNX takes longer than these trainings."""
    monkeypatch.setattr(assembly, "run_of", lambda *given, run_of=assembly.run_of: run_of(*given[:3], False))


@pytest.fixture
def stopped(monkeypatch):
    """Trains until Ctrl-C, or whatever else is to be done then, at the first chance after a step."""

    def train(data, chance, meanwhile=lambda: None, **options):
        chances, write = itertools.count(1), checkpoint.Checkpoint.write

        def interrupt(self):
            if (now := next(chances)) == chance:
                meanwhile()
                raise KeyboardInterrupt
            return now > chance and write(self)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(checkpoint.Checkpoint, "write", interrupt)
            zoo.train(data, checkpoint_every=0, **SMALL, **options)

    return train


def test_forgetting_to_resume_does_not_cost_the_checkpoint(stopped):
    stopped(SERIES[0], 4, out="run")
    further = Path("run.checkpoint").read_bytes()
    stopped(SERIES[0], 1, out="run")
    assert Path("run.checkpoint").read_bytes() == further


def test_trainings_on_tables_of_one_shape_keep_their_own_checkpoints(stopped):
    for data in SERIES:
        stopped(data, 1)
    assert len(list(Path("runs").glob("*.checkpoint"))) == 2


def test_a_second_training_for_the_same_folder_is_refused_at_once(stopped):
    def second():
        with pytest.raises(zoo.InputError, match="Another training is under way for run"):
            zoo.train(SERIES[1], out="run", overwrite=True, **SMALL)

    stopped(SERIES[0], 1, second, out="run")
    assert sorted(path.name for path in Path().iterdir()) == ["run.checkpoint", "runs", "sales.csv"]


def test_a_run_that_cannot_be_saved_is_kept_as_a_checkpoint(zoo_command, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    arguments = ["train", "sales.csv", "--model", "dlinear", "--steps", 10]
    with monkeypatch.context() as patch:
        patch.setattr(folder, "publish", full)
        failed = zoo_command(*arguments)
    assert failed.code == 1
    assert "run the same command with --resume" in failed.err
    assert zoo.load().name == "shops"
    assert "Going on from" in zoo_command(*arguments, "--resume").err
    assert zoo.load().signature.model == "dlinear"
