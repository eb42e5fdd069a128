from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import zoo
from zoo.api import assembly
from zoo.tasks.forecast import inheritance
from zoo.tasks.forecast.graph import Forecaster
from zoo.training.options import TrainOptions

LAST_SEEN = date(2022, 1, 1) + timedelta(199)


@pytest.fixture(scope="module")
def later(sales):
    """After the parent's data, the series follow the opposite rule."""
    return pl.concat([sales(), sales(420, swing=0.8, seed=1).filter(pl.col("ds") > LAST_SEEN)])


def test_fine_tuning_learns_the_change_and_leaves_the_parent_alone(quick, plain_run, later):
    before = plain_run.graph.weights_by_name()
    history = later.filter(pl.col("ds") <= LAST_SEEN + timedelta(160))
    child = zoo.train(history, from_run=plain_run, steps=120, learning_rate=0.008)
    errors = [zoo.backtest(later, run, folds=20).overall["tcn"]["mae"] for run in (plain_run, child)]
    assert errors[1] < 0.8 * errors[0]
    assert child.manifest.config.replace(error_shape=()) == plain_run.manifest.config.replace(error_shape=())
    assert child.manifest.options == plain_run.manifest.options
    assert child.manifest.summary.calibrated
    assert child.manifest.summary.windows
    assert all((values == before[name]).all() for name, values in plain_run.graph.weights_by_name().items())


@pytest.mark.parametrize("new_days", [0, 2, 8, 9, 30, 220])
def test_no_held_out_target_is_one_that_either_run_trained_on(plain_run, later, new_days):
    panel = plain_run.predictor.read(later.filter(pl.col("ds") <= LAST_SEEN + timedelta(new_days)))
    held_out = inheritance.hold_out_new(
        panel, plain_run.last_window, plain_run.manifest.config, TrainOptions()
    )
    windows = held_out.windows
    assert bool(len(windows)) == (new_days >= 9)
    assert (windows.origins >= 200).all()
    assert (windows.origins >= held_out.until[windows.series]).all()
    assert new_days < 9 or (held_out.until > 200).all()


def test_an_ensemble_with_little_new_data_keeps_its_shares_and_nearly_its_calibration(
    quick, plain_run, later, zoo_command
):
    config = plain_run.manifest.config
    naive = zoo.train(later.filter(pl.col("ds") <= LAST_SEEN), model="naive", horizon=3)
    graph = Forecaster(config, [*plain_run.graph.members, *naive.graph.members])
    graph.shares.assign([0.7, 0.3])
    graph.stretch.assign(np.full(graph.stretch.shape, 1.25))
    record = plain_run.manifest.replace(config=graph.config)
    assembly.run_of(graph, record, dict(naive.files)).save("parent")
    later.filter(pl.col("ds") <= LAST_SEEN + timedelta(1)).write_csv("new.csv")

    done = zoo_command("train", "new.csv", "--from", "parent", "--out", "child", "--steps", 10)
    assert done.code == 0
    assert "adjust its calibration" in done.err
    child = zoo.load("child")
    assert child.graph.shares.numpy().tolist() == [0.7, 0.3]
    np.testing.assert_allclose(child.graph.stretch.numpy(), 1.25, rtol=0.2)
    assert child.manifest.summary.steps == 10
    assert child.forecast()["ds"].min() == LAST_SEEN + timedelta(2)


@pytest.mark.parametrize(
    ("change", "options", "said"),
    [
        (lambda table: table.filter(pl.col("ds") < LAST_SEEN), {}, "ends at 2022-07-18, but the parent"),
        (lambda table: table, {"horizon": 5, "model": "rnn"}, "Leave out horizon=, model="),
        (lambda table: table, {"loss": "student-t"}, "likelihood"),
        (lambda table: table.gather_every(7), {}, "frequency"),
        (lambda table: None, {}, "Give the data"),
    ],
)
def test_refusals(plain_run, later, change, options, said):
    with pytest.raises(zoo.InputError, match=said):
        zoo.train(change(later), from_run=plain_run, **options)


def test_a_daily_chain_validates_and_recalibrates_as_days_add_up(quick, plain_run, later):
    run, stretches, windows = plain_run, [], []
    for day in range(1, 4):
        run = zoo.train(later.filter(pl.col("ds") == LAST_SEEN + timedelta(day)), from_run=run, steps=0)
        stretches.append(run.graph.stretch.numpy()[0, 0, 0])
        windows.append(run.manifest.summary.windows)
    assert 0 < windows[0] < windows[1] < windows[2]
    assert len(set(stretches)) == 3
    updated = plain_run
    for day in range(1, 4):
        result = zoo.update(later.filter(pl.col("ds") == LAST_SEEN + timedelta(day)), updated)
        updated = result.run
    assert run.manifest.summary.validation["tcn"]["mae"] == pytest.approx(
        result.figures()["since_training"]["mae"], rel=1e-4
    )


def test_a_handful_of_rows_is_not_learned_by_heart(quick, plain_run, later):
    rows = later.filter(pl.col("ds").is_between(LAST_SEEN, LAST_SEEN + timedelta(2)))
    assert zoo.train(rows, from_run=plain_run).manifest.summary.steps < 10
