"""A covariate in another unit stops; a bold plan, and one that always grows, do not."""

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.data.options import DataOptions
from zoo.data.ranges import refuse_unit_slips, trained_ranges
from zoo.data.reading import read, read_as

DAYS, AHEAD = 200, 7
COLUMNS = ("price", "discount", "temperature", "rain", "users")


def table(seed, first=0):
    random, steps = np.random.default_rng(seed), first + np.arange(DAYS + AHEAD)
    parts = [
        {
            "unique_id": f"item {price}",
            "ds": pd.Timestamp("2023-01-01") + pd.to_timedelta(steps, "D"),
            "y": np.where(steps < first + DAYS, 10.0, np.nan),
            "price": price * random.uniform(0.8, 1.1, len(steps)),
            "discount": random.uniform(5, 30, len(steps)) * (steps % 3 == 0),
            "temperature": 8 + 12 * np.sin(steps / 30) + random.normal(0, 3, len(steps)),
            "rain": random.gamma(0.3, 5, len(steps)),
            "users": 100 * 1.02**steps * random.normal(1, 0.05, len(steps)),
        }
        for price in (2.5, 19, 240)
    ]
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


def check(later):
    trained = read(table(0), DataOptions(future=COLUMNS))
    refuse_unit_slips(trained_ranges(trained), read_as(later, trained.schema), 28)


@pytest.mark.parametrize("only_ahead", [True, False])
@pytest.mark.parametrize(
    ("column", "factor", "shift"),
    [("price", 100, 0), ("price", 0.01, 0), ("discount", 0.01, 0), ("temperature", 1, 273.15)],
)
def test_a_unit_slip_stops(column, factor, shift, only_ahead):
    later = table(1)
    rows = later.y.isna() | (not only_ahead)
    later.loc[rows, column] = later[column] * factor + shift
    with pytest.raises(zoo.InputError, match=f"'{column}' is about .* but it ran from .* another unit"):
        check(later)


@pytest.mark.parametrize("factor", [0, 0.1, 0.5, 3, 10])
def test_a_bold_plan_and_a_growing_covariate_pass(factor):
    for seed in range(5):
        later = table(seed, first=400)  # by when there are thousands of times as many users
        later.loc[later.y.isna(), ["price", "discount", "rain", "users"]] *= factor
        check(later)


def test_fahrenheit_for_celsius_stops_and_a_heat_wave_does_not():
    later = table(1)
    check(later.assign(temperature=later.temperature.where(later.y.notna(), 45)))
    with pytest.raises(zoo.InputError, match="'temperature' is about 68"):
        check(later.assign(temperature=later.temperature.where(later.y.notna(), 68)))


def test_a_range_holds_no_reading():
    found = trained_ranges(read(table(0), DataOptions(future=COLUMNS)))
    assert (found["price"].low, found["price"].high, found["price"].least) == (0, 300, 2)
    assert [name for name, trained in found.items() if trained.grows] == ["users"]


def test_a_run_refuses_a_plan_in_cents(capsys):
    rows = table(0)[["unique_id", "ds", "y", "price"]]
    run, plan = zoo.train(rows.dropna(), model="naive", horizon=AHEAD, future="price"), rows[rows.y.isna()]
    run.forecast(future_data=plan.assign(price=plan.price * 1.2))
    assert "trained range" not in capsys.readouterr().err
    assert len(run.forecast(future_data=plan.assign(price=plan.price * 10))) == 3 * AHEAD
    assert "price is outside its trained range, 2 to 300, in 7 row(s)" in capsys.readouterr().err
    run.forecast(future_data=plan.assign(price=plan.price.mask(plan.index == 200, -3)))
    assert "in 1 row(s) ahead, such as -3" in capsys.readouterr().err
    with pytest.raises(zoo.InputError, match=r"'price' is 9000 for item 2\.5 at 2023-07-20"):
        run.forecast(future_data=plan.assign(price=plan.price.mask(plan.index == 200, 9000)))
    with pytest.raises(zoo.InputError, match=r"'price' is about .* ran from 0 to 300"):
        run.forecast(future_data=plan.assign(price=plan.price * 100))
