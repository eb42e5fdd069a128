import errno
import itertools
import signal
from pathlib import Path

import numpy as np
import pytest

import zoo
from zoo.training import checkpoint, loop


def stop_at(monkeypatch, step, stop=KeyboardInterrupt):
    """Presses Ctrl-C in the middle of a step; any other error stands for a kill."""
    steps, advance = itertools.count(1), loop.Loop._advance
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it

    def stopping(*arguments):
        loss = advance(*arguments)
        if next(steps) == step:
            if stop is not KeyboardInterrupt:
                raise stop
            signal.raise_signal(signal.SIGINT)
        return loss

    monkeypatch.setattr(loop.Loop, "_advance", stopping)
    return steps


@pytest.mark.parametrize(("step", "stop", "redone"), [(17, KeyboardInterrupt, 0), (40, SystemExit, 1)])
def test_a_resumed_training_ends_as_if_never_stopped(
    quick, monkeypatch, sales, small, plain_run, gap, step, stop, redone
):
    steps = stop_at(monkeypatch, step, stop)
    monkeypatch.setattr(checkpoint, "WRITING_SHARE", np.inf)
    with pytest.raises(stop):
        zoo.train(sales(), out="run", checkpoint_every=0 if stop is SystemExit else 1e6, **small)
    assert [path.name for path in Path().iterdir()] == ["run.checkpoint"]
    with pytest.raises(zoo.InputError, match="no run here"):
        zoo.load()

    resumed = zoo.train(sales(), out="run", resume=True, **small)
    assert next(steps) - 1 == plain_run.manifest.summary.steps + redone
    assert gap(resumed, plain_run) == 0
    assert resumed.manifest.summary.checks == plain_run.manifest.summary.checks
    assert resumed.manifest.options == plain_run.manifest.options
    assert [path.name for path in Path().iterdir()] == ["run"]


def test_ctrl_c_says_how_to_resume_and_only_the_same_training_may(quick, monkeypatch, sales, zoo_command):
    sales().write_csv("sales.csv")
    sales(seed=1).write_csv("other.csv")
    flags = ["--model", "dlinear", "--horizon", 3, "--steps", 20]
    stop_at(monkeypatch, 5)
    stopped = zoo_command("train", "sales.csv", *flags)
    (saved,) = Path("runs").iterdir()
    assert stopped.code == 130
    assert f"{saved}: run the same command with --resume" in stopped.err

    for changed, said in (["other.csv"], "other data"), (["sales.csv", "--seed", 1], "no --seed"):
        refused = zoo_command("train", *changed, *flags, "--resume")
        assert refused.code == 2
        assert f"it had {said}." in refused.err
    whole = saved.read_bytes()
    for broken in whole[:-9], b"notes":
        saved.write_bytes(broken)
        assert "is damaged" in zoo_command("train", "sales.csv", *flags, "--resume").err
        assert zoo_command("train", "sales.csv", *flags).code == 2
        assert saved.read_bytes() == broken

    saved.write_bytes(whole)
    resumed = zoo_command("train", "sales.csv", *flags, "--resume", "--time-limit", 500)
    assert resumed.code == 0
    assert "after 5 steps" in resumed.err
    assert not saved.exists()


def test_a_full_disk_costs_the_checkpoint_but_not_the_training(quick, monkeypatch, sales, capsys):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(checkpoint, "staged", full)
    run = zoo.train(sales(), model="dlinear", horizon=3, steps=10, checkpoint_every=0, resume=True)
    said = capsys.readouterr().err
    assert run.manifest.summary.steps > 1
    assert "starts from the beginning" in said
    assert said.count("could not be written: No space left") == 1


def test_a_classifier_resumes_in_its_second_fold(quick, monkeypatch, gap):
    random = np.random.default_rng(0)
    labels = np.arange(30) % 2
    cases = random.normal(size=(30, 16)) + labels[:, None] * np.sin(np.arange(16))
    options = {"label": labels, "model": "tcn", "set": "width=8", "steps": 8, "out": "run"}
    whole = zoo.train(cases, **options | {"out": None})
    stop_at(monkeypatch, 11)
    with pytest.raises(KeyboardInterrupt):
        zoo.train(cases, **options)
    assert gap(zoo.train(cases, resume=True, **options), whole) == 0
