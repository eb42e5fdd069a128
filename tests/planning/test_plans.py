"""New products, stock-outs, components, what-if and service levels."""

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.data.options import DataOptions
from zoo.data.reading import read
from zoo.runtime.components import with_components
from zoo.runtime.limits import limits
from zoo.runtime.options import ForecastOptions
from zoo.runtime.predictor import Predictor
from zoo.runtime.service_levels import at_levels, fit_shape, smallest_sale
from zoo.runtime.signature import Bounds


def test_stock_outs_do_not_pull_the_forecast_down(run, history, plan, ahead):
    table = run.forecast(future_data=plan)
    assert list(table.ds) == list(ahead.ds)
    assert (
        abs((table.forecast - ahead.sales).mean()) < 2 and abs((table.forecast - ahead.sales)[:14].mean()) < 5
    )
    closed = history.ds > history.ds.max() - pd.Timedelta(days=5)
    later = history.assign(sales=history.sales.mask(closed, 0), in_stock=np.where(closed, "no", "yes"))
    assert abs((run.forecast(later, plan).forecast - ahead.sales).mean()) < 3
    with pytest.raises(zoo.InputError, match="in_stock"):
        run.forecast(history, plan)


def test_the_parts_add_up_and_recover_the_truth(run, plan, ahead):
    table = run.forecast(future_data=plan, components=True)
    np.testing.assert_allclose(table.filter(like="part.").sum(axis=1), table.forecast)
    true = {"trend": ahead.trend, "season": ahead.season, "price": -8 * (ahead.price - 5)}
    for name, values in (true | {"promotion": 25 * ahead.promotion, "holidays": 0, "other": 0}).items():
        assert (table[f"part.{name}"] - values).abs().mean() < 2, name


@pytest.mark.parametrize("horizon", [3, 7, 30])
def test_the_parts_of_a_known_forecaster_are_exact(run, horizon):
    def made_of(time):
        day = time // 86_400
        return {"trend": 0.5 * day, "season": 2.0 * (day % 7 - 3), "holidays": -40.0 * (day == 102)}

    def forecaster(inputs):
        return {"forecast": sum(made_of(inputs["time"]).values())[:, 100:]}

    time = 86_400 * np.arange(100 + horizon)[None]
    signature = run.signature.replace(inputs=(), context=100, seasons=(7,), holidays=(102,))
    parts = with_components(signature, forecaster)(
        {"time": time, "history": sum(made_of(time).values())[:, :100]}
    )
    for name, values in made_of(time[:, 100:]).items():
        np.testing.assert_allclose(parts[f"part.{name}"], values, atol=1e-9)


def test_past_promotions_do_not_pass_for_trend_where_the_horizon_is_short_of_a_season(run):
    promoted = 1.0 * (np.arange(114) % 7 == 0)[None]
    signature = run.signature.replace(inputs=run.signature.inputs[-1:], context=100, seasons=(49,))
    engine = with_components(signature, lambda inputs: {"forecast": 50 + 70 * inputs["promotion"][:, 100:]})
    parts = engine({"history": 50 + 70 * promoted[:, :100], "promotion": promoted})
    np.testing.assert_allclose(parts["part.trend"], 50, atol=1.5)


def test_the_effect_of_one_plan_beside_another(run, plan):
    table = run.forecast(future_data=plan.assign(price=6), against=plan.assign(price=5))
    assert table.effect.mean() == pytest.approx(-8, abs=2)
    np.testing.assert_allclose(table.against, run.forecast(future_data=plan.assign(price=5)).forecast)


def test_a_new_product_is_forecast_from_its_like_and_marked(run, history, plan, ahead, capsys):
    """A shop opens in the north, where shop 1 is of middling size."""
    new = plan[plan.shop == "shop 1"].assign(shop="shop 9")
    table = run.forecast(future_data=pd.concat([plan, new]))
    assert "new series from those most like them: north/shop 9/0" in capsys.readouterr().err
    np.testing.assert_allclose(table.forecast[~table.new], run.forecast(future_data=plan).forecast)
    fresh, like = table[table.new], table[table.shop == "shop 1"]
    assert np.abs(fresh.forecast.to_numpy() / like.forecast.to_numpy() - 1).mean() < 0.12
    widths = [(rows["q0.9"] - rows["q0.1"]).mean() for rows in (fresh, like)]
    assert set(fresh.shop) == {"shop 9"} and widths[0] > 2 * widths[1]
    np.testing.assert_allclose(run.forecast(future_data=new).forecast, fresh.forecast)


def test_what_a_plan_has_too_much_or_too_little_of_is_named(run, history, plan, capsys):
    some = history[history.shop == "shop 0"].assign(in_stock=1)
    blank = plan.assign(price=plan.price.mask(plan.index == 2))
    assert set(run.forecast(some, blank).shop) == {"shop 0"}
    notes = capsys.readouterr().err
    assert (
        "price is empty in 1 row(s) ahead, which are forecast without it: north/shop 0/0 at 2023-08-02"
        in notes
    )
    assert "the data has no such series: north/shop 1/0" in notes
    assert set(run.forecast(some, pd.concat([plan, plan[:14].assign(item=7)])).item) == {0, 1, 2, 3}
    assert "Left out north/shop 0/7: a series without history" in capsys.readouterr().err
    with pytest.raises(zoo.InputError, match="is about the series"):
        run.forecast(future_data=plan.assign(region="x", shop=plan.shop + "x", item=plan.item + 10))


def test_other_levels_keep_to_the_runs_bounds(run, plan):
    widest = run.forecast(future_data=plan)["q0.9"].max()
    bounded = Predictor(run.signature.replace(bounds=(Bounds(upper=widest),)), run.predictor.engine)
    rows = bounded.forecast(run.last_window, ForecastOptions(quantiles=0.999), plan)
    assert rows.columns["q0.999"].max() == widest


def test_other_levels_keep_to_a_series_own_ceiling_and_to_the_bounds_of_a_running_total(run):
    history = np.array([[9, 10, 8, 10, 10, 7, 10, 10, 10], [9, 10, 8, 7, 6, 7, 5, 4, 3.0]])[..., None]
    quantiles = np.tile([7.0, 8, 9], (2, 3, 1))
    assert limits(run.signature, history, quantiles)[1].ravel().tolist() == [10, np.inf]
    assert limits(run.signature, history, quantiles + 1)[1].ravel().tolist() == [10, 10]
    running = run.signature.replace(cumulative=True, bounds=(Bounds(lower=5, upper=12),))
    low, high = limits(running, history[1:], quantiles[1:].cumsum(axis=1))
    assert (low.ravel().tolist(), high.ravel().tolist()) == ([5, 10, 15], [12, 24, 36])


def test_any_service_level_from_a_trained_run(run, plan):
    table = run.forecast(future_data=plan, quantiles="0.95,0.1,0.7")
    assert list(table.filter(regex="^q")) == ["q0.1", "q0.7", "q0.95"]
    np.testing.assert_allclose(table["q0.1"], run.forecast(future_data=plan)["q0.1"])
    assert (table.forecast < table["q0.7"]).all() and (table["q0.7"] < table["q0.95"]).all()
    ratio = (table["q0.95"] - table.forecast) / (table.forecast - table["q0.1"])
    assert ratio.mean() == pytest.approx(1.645 / 1.282, rel=0.25)  # the noise is normal


@pytest.mark.parametrize("kind", ["normal", "skewed", "heavy"])
def test_other_levels_are_calibrated_whatever_the_shape_of_the_errors(kind):
    random, levels, wanted = np.random.default_rng(0), (0.1, 0.5, 0.9), (0.02, 0.3, 0.75, 0.95, 0.99)
    draw = {
        "normal": random.normal,
        "skewed": random.lognormal,
        "heavy": lambda size: random.standard_t(2, size),
    }
    held_out, later = draw[kind](size=(2, 20_000))
    quantiles = np.tile(np.quantile(later, levels), (len(later), 1))
    shape = fit_shape(held_out, quantiles[:, 1], quantiles, levels)
    below = (later[:, None] <= at_levels(quantiles[:, 1], quantiles, levels, shape, wanted)).mean(0)
    np.testing.assert_allclose(below, wanted, atol=0.015)
    assert 1 - below[-1] == pytest.approx(0.01, rel=0.3)


def test_rare_sales_give_the_other_series_no_heavy_tail():
    random, levels = np.random.default_rng(0), (0.1, 0.5, 0.9)
    rates = np.repeat([0.05, 20], 200)[:, None]
    history, actual = (random.poisson(rates, (400, steps)) * 1.0 for steps in (100, 28))
    point = np.broadcast_to(rates, actual.shape)
    quantiles = np.where(point[..., None] < 1, [0, 0.005, 0.1], [14.3, 20, 25.7])
    sale = smallest_sale(history[..., None], point)
    shape = fit_shape(actual, point, quantiles, levels, sale)
    highest = at_levels(point, quantiles, levels, shape, (0.99,), sale)
    assert highest[-1, 0, 0] == pytest.approx(31, abs=2) and round(highest[0, 0, 0]) == 1


@pytest.mark.parametrize("way", ["sum", "mean"])
@pytest.mark.parametrize(("stocked", "out"), [(1, 0), (50, -2), (np.nan, 0), ("t", "f")])
def test_a_partly_available_week_comes_to_a_whole_weeks_demand(stocked, out, way):
    """Ten a day, in five order lines. A day out of stock has one row, which may hold what sold early."""
    days = pd.date_range("2024-01-01", periods=28)
    short = np.isin(np.arange(28), [2, 9, 10, 14, 15, 16, 17, 18])
    lines = np.where(short, 1, 5)
    orders = pd.DataFrame({"ds": days.repeat(lines), "y": 2.0, "stock": short.repeat(lines)})
    orders["stock"] = orders.stock.map({False: stocked, True: out})
    gaps = "zero" if way == "sum" else None
    panel = read(orders, DataOptions(target="y", available="stock", freq="1w", aggregate=way, gaps=gaps))
    np.testing.assert_allclose(panel.target[[0, 1, 3], 0], 70 if way == "sum" else 2)
    assert way == "mean" or np.isnan(panel.target[2, 0])
