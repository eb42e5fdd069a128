"""New rows joined to a stored history are the table that holds both."""

import numpy as np
import pandas as pd
import pytest

import zoo
from zoo.data import store
from zoo.data.history import all_joined, continuing, with_stored_history
from zoo.data.options import DataOptions
from zoo.data.reading import read, read_as

CONTEXT = 20


def shops(seed, freq="D"):
    random = np.random.default_rng(seed)
    times = pd.date_range("2021-01-01", periods=60, freq=freq)
    parts = [
        pd.DataFrame(
            {
                "region": name[0],
                "shop": name,
                "ds": times,
                "y": random.integers(50, 60, 60),
                "size": len(name),
            }
        ).assign(price=random.normal(5, 1, 60), event=random.choice(["", "fair", f"only {name}"], 60))
        for name in ("a", "bb", "bcc")
    ]
    return pd.concat(parts, ignore_index=True), times


def stored_from(table, **options):
    columns = {"id": ("region", "shop"), "past": "price", "future": "event", "static": "size"}
    panel = read(table, DataOptions(time="ds", target="y", **columns, **options))
    return store.panel_from_bytes(store.panel_to_bytes(panel.tail(CONTEXT)), panel.schema)


def assert_same_window(joined, whole):
    joined, whole = joined.tail(CONTEXT), whole.tail(CONTEXT)
    for name in "ids", "starts", "lengths", "target", "present":
        np.testing.assert_array_equal(getattr(joined, name), getattr(whole, name))
    for name, values in whole.covariates.items():
        np.testing.assert_array_equal(
            joined.decode(name, joined.covariates[name]), whole.decode(name, values)
        )


@pytest.mark.parametrize("gaps", ["missing", "zero"])
@pytest.mark.parametrize("freq", ["D", "h", "MS", "ME", "B", "W"])
def test_joining_gives_the_whole_table(freq, gaps):
    for seed in range(4):
        table, times = shops(seed, freq)
        cut, first = 50, 50 + np.random.default_rng(seed).integers(-5, 5)  # repeated rows, or a gap
        first = min(first, cut) if gaps == "zero" else first
        old, new = table[table.ds < times[cut]], table[table.ds >= times[first]]
        stored = stored_from(old, gaps=gaps)
        joined = with_stored_history(stored, read_as(new, stored.schema), CONTEXT)
        assert_same_window(joined, read_as(pd.concat([old, new]).drop_duplicates(), stored.schema))
        assert "Joined the rows of 3 series" in joined.notes[-1]


def test_revised_new_and_ended_series():
    table, times = shops(0)
    stored = stored_from(table[(table.ds < times[50]) & (table.shop != "bcc")])
    table.loc[(table.ds == times[49]) & (table.shop == "bb"), "y"] = 61
    table = table[
        ((table.shop != "a") | (table.ds < times[50])) & ((table.shop != "bcc") | (table.ds >= times[49]))
    ]
    new = table[(table.ds >= times[49]) & (table.shop != "a")]
    assert_same_window(all_joined(stored, read_as(new, stored.schema)), read_as(table, stored.schema))


def test_only_rows_that_go_past_the_stored_end_and_lack_history_continue_it():
    table, times = shops(0)
    stored = stored_from(table[table.ds < times[40]])

    def continues(first, stop):
        rows = table[table.ds.isin(times[first:stop])]
        return continuing(stored, read_as(rows, stored.schema), CONTEXT).tolist()

    assert continues(40, 41) == continues(35, 45) == [True] * 3
    assert continues(35, 40) == continues(25, 45) == continues(59, 60) == [False] * 3


def test_other_readings_under_the_same_id_are_not_joined():
    table, times = shops(0)
    stored = stored_from(table[table.ds < times[50]])
    other = read_as(table[table.ds >= times[45]].assign(y=lambda rows: rows.y * 1000), stored.schema)
    assert with_stored_history(stored, other, CONTEXT).lengths.tolist() == [15] * 3


def test_a_missed_delivery_is_no_day_without_sales_but_a_closed_sunday_is():
    days = pd.date_range("2024-01-01", periods=46)
    orders = pd.DataFrame({"shop": ["a", "b"] * len(days), "ds": days.repeat(2), "y": 5.0})
    orders = orders[(orders.ds.dt.day_of_week < 6) & ((orders.shop == "a") | (orders.ds != days[42]))]
    stored = read(
        orders[orders.ds < days[41]], DataOptions(id="shop", freq="1d", aggregate="sum", gaps="zero")
    ).tail(CONTEXT)

    def joined(stored, day):
        return all_joined(stored, read_as(orders[orders.ds == days[day]], stored.schema))

    assert joined(stored, 42).tail(2).target.ravel().tolist() == [0, 5, 0, 0]
    missed = joined(joined(stored, 44), 45)
    np.testing.assert_array_equal(missed.tail(5).target.ravel(), [np.nan, np.nan, np.nan, 5, 5] * 2)
    np.testing.assert_array_equal(joined(missed, 42).tail(4).target[::4].ravel(), [5, 0])
    assert np.isnan(joined(missed, 42).tail(3).target[::3]).all()


def test_a_late_transaction_erases_nothing():
    days = pd.date_range("2024-01-01", periods=40)
    orders = pd.DataFrame({"ds": days.repeat(3), "y": 10.0})
    stored = read(orders[:-3], DataOptions(freq="1d", aggregate="sum", gaps="zero")).tail(CONTEXT)
    corrected = pd.concat([orders[orders.ds == days[33]].assign(y=11.0), orders[-3:]])
    joined = all_joined(stored, read_as(corrected, stored.schema))
    assert joined.target[-7:, 0].tolist() == [33, *[30] * 6]
    with pytest.raises(zoo.InputError, match="only a part"):
        all_joined(stored, read_as(corrected[2:], stored.schema))


def test_one_days_rows_are_not_taken_for_a_week():
    days = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=71), "y": 10.0})
    stored = read(days[:70], DataOptions(freq="1w", aggregate="sum"))
    with pytest.raises(zoo.InputError, match=r"No step \(weekly\) is whole"):
        read_as(days[70:], stored.schema)


def test_a_zero_that_turns_out_to_be_a_stock_out_becomes_a_gap():
    table = pd.DataFrame(
        {"ds": pd.date_range("2024-01-01", periods=30), "y": [9.0] * 28 + [0, 9], "stock": 1}
    )
    stored = read(table, DataOptions(target="y", available="stock"))
    joined = all_joined(stored, read_as(table[-3:].assign(stock=[1, 0, 1]), stored.schema))
    np.testing.assert_array_equal(joined.target[-3:, 0], [9, np.nan, 9])
