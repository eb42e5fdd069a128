import holidays
import numpy as np
import pandas as pd
import pytest

import zoo

COLUMNS = {"future": ["unit price", "promo"], "past": ["visits"], "static": ["unique_id", "class"]}


@pytest.fixture(scope="module")
def shops():
    """Daily sales that follow price, promotion and holidays; the last week's are not known yet."""
    random = np.random.default_rng(0)
    days = pd.date_range("2023-06-01", "2024-07-07")
    table = pd.DataFrame({"unique_id": np.repeat(list("abcdef"), len(days)), "ds": np.tile(days, 6)})
    table["unit price"] = random.uniform(5, 15, len(table))
    table["promo"] = random.choice(["none", "none", "tv"], len(table))
    table["visits"] = pd.Series(random.normal(size=len(table))).rolling(9).mean()
    table["class"] = table.unique_id.map(ord) % 2
    closed = table.ds.dt.date.isin(list(holidays.US(years=[2023, 2024])))
    table["truth"] = 100 - 4 * table["unit price"] + 20 * (table.promo == "tv") - 15 * closed
    table["y"] = (table.truth + random.normal(size=len(table))).where(table.ds < "2024-07-01")
    return table


@pytest.fixture(scope="module")
def run(shops):
    options = {"holidays": "US", "feature": ["diff('unit price', 1)", "rolling_mean(y, 3)"], "steps": 300}
    return zoo.train(shops, model="tcn", horizon=7, target="y", set={"width": 8}, **COLUMNS, **options)


def test_known_ahead_covariates_and_holidays_are_learned(shops, run):
    rows = run.forecast().merge(shops, on=["unique_id", "ds"])
    assert len(rows) == 42
    assert (rows.forecast - rows.truth).abs().mean() < 4  # about 12 without them
    plain = 100 - 4 * rows["unit price"] + 20 * (rows.promo == "tv")
    assert (rows.forecast - plain)[rows.ds == "2024-07-04"].mean() < -10


def test_the_future_may_come_in_a_table_of_its_own(shops, run):
    history, future = shops[shops.y.notna()], shops[shops.y.isna()][["unique_id", "ds", *COLUMNS["future"]]]
    pd.testing.assert_frame_equal(run.forecast(history, future), run.forecast(shops))
    shorter = run.forecast(history, future, horizon=2)
    np.testing.assert_array_equal(shorter.forecast, run.forecast(shops).groupby("unique_id").head(2).forecast)
    with pytest.raises(zoo.InputError, match="empty for c"):
        run.forecast(
            history, future.assign(**{"unit price": future["unit price"].mask(future.unique_id == "c")})
        )
    assert list(run.template(history).columns) == list(future.columns)
    with pytest.raises(zoo.InputError, match="template"):
        run.forecast(history)


def test_a_past_covariate_is_not_read_past_the_origin(shops, run):
    changed = shops.assign(
        visits=shops.visits.where(shops.ds <= "2024-05-01", 99), y=shops.y.where(shops.ds <= "2024-05-01", 0)
    )
    pd.testing.assert_frame_equal(*(run.forecast(table, origin="2024-05-01") for table in (shops, changed)))


def test_a_new_id_gets_the_unknown_slot_and_a_note(shops, run, capsys):
    new = shops[shops.unique_id == "a"].assign(unique_id="new")
    forecast = run.forecast(new).forecast.to_numpy()
    assert "taken as unknown: new" in capsys.readouterr().err
    assert np.abs(forecast - new.truth.tail(7)).mean() < 5


def test_the_limits_of_the_horizon_and_the_holidays_are_stated(shops, run):
    with pytest.raises(zoo.InputError, match="future of visits is unknown"):
        run.forecast(shops, horizon=8)
    with pytest.raises(zoo.InputError, match="holidays until the end of 2044"):
        run.forecast(shops.assign(ds=shops.ds + pd.Timedelta(days=11_000)))


def test_an_input_of_the_wrong_length_fails_in_the_exported_graph(run):
    inputs = run.signature.sample(2, 30)
    with pytest.raises(Exception, match="unit_price_needs"):
        run.predictor.engine(inputs | {"unit_price": inputs["unit_price"][:, :30]})


def test_several_targets_keep_their_own_units(sales):
    table = sales.assign(cost=-1000 * sales.y)
    run = zoo.train(
        table, model="tcn", horizon=3, target="y,cost", static="unique_id", steps=20, set={"width": 8}
    )
    forecast = run.forecast().pivot(index=["unique_id", "ds"], columns="target", values="forecast")
    np.testing.assert_allclose(forecast.cost / forecast.y, -1000, rtol=0.15)


def test_block_means_are_spread_over_their_steps():
    hours = pd.date_range("2024", periods=1000, freq="h")
    table = pd.DataFrame({"ds": hours, "y": 10 + np.sin(2 * np.pi * np.arange(1000) / 24)})
    run = zoo.train(table[:-22], model="tcn", horizon=22, target_aggregate=4, steps=20)
    assert run.manifest.summary.validation["seasonal-naive"]["mae"] < 1e-4  # the baseline is not in blocks
    forecast = run.forecast().forecast
    blocks = np.arange(22) // 4
    assert (forecast.groupby(blocks).nunique() == 1).all()
    means = table.y[-22:].groupby(blocks).mean()
    np.testing.assert_allclose(forecast.groupby(blocks).mean()[:5], means[:5], atol=0.1)


def test_a_simulation_needs_no_target_column():
    pump = np.random.default_rng(1).uniform(0, 5, 1500)
    table = pd.DataFrame({"ds": np.arange(1500), "u": pump, "y": pd.Series(pump).ewm(alpha=0.5).mean()})
    run = zoo.train(table[:1200], model="tcn", future="u", context=0, horizon=8, steps=300, set={"width": 16})
    assert [tensor.name for tensor in run.signature.inputs] == ["u"]
    simulated = run.forecast(table[1200:].drop(columns="y"))
    assert len(run.forecast(table[:1200], table[1200:].drop(columns="y"))) == 300
    assert simulated.ds.tolist() == list(range(1200, 1500))
    assert np.abs(simulated.forecast - table.y[1200:].to_numpy()).mean() < 0.25 * table.y.std()


def test_episodes_are_held_out_whole_and_features_restart():
    flow = np.random.default_rng(2).uniform(0, 1, (240, 12))
    table = pd.DataFrame(
        {
            "unique_id": np.arange(240).repeat(12),
            "ds": np.tile(np.arange(12), 240),
            "u": flow.ravel(),
            "y": flow.cumsum(1).ravel(),
        }
    )
    options = {"future": "u", "feature": "cumsum(u)", "steps": 200, "set": {"width": 8}}
    run = zoo.train(table[:2400], model="tcn", episodes=True, **options)
    assert (run.signature.horizon, run.manifest.summary.windows) == (12, 30)
    fresh = table[2400:-3]  # the last episode is shorter
    assert np.abs(run.forecast(fresh.drop(columns="y")).forecast - fresh.y.to_numpy()).mean() < 0.15


def test_a_discontinued_series_does_not_hold_up_the_rest(shops, run, capsys):
    forecast = run.forecast(shops[(shops.unique_id != "a") | (shops.ds < "2024-03-01")])
    assert sorted(set(forecast.unique_id)) == list("bcdef")
    assert "no covariates ahead: a" in capsys.readouterr().err


def test_a_linear_effect_is_found_before_any_step(shops):
    run = zoo.train(
        shops, model="tcn", horizon=7, target="y", future=COLUMNS["future"], holidays="US", steps=0
    )
    rows = run.forecast().merge(shops, on=["unique_id", "ds"])
    assert (rows.forecast - rows.truth).abs().mean() < 2.5
