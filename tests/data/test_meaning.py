"""What rows mean: unfinished steps, zeros left out, repeats, their order; and that advice is right."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from zoo.data.future import template, with_future
from zoo.data.reading import read_as
from zoo.data.store import panel_to_bytes
from zoo.messages import InputError
from zoo.wording import speaking, translate


def transactions(first, last, count, seed=0, floor="s"):
    first, last = pd.Timestamp(first), pd.Timestamp(last)
    times = first + (last - first) * np.random.default_rng(seed).random(count)
    return pd.DataFrame(
        {"ds": pd.DatetimeIndex(times).floor(floor), "y": 1.0, "unique_id": np.arange(count) % 2}
    )


@pytest.mark.parametrize("floor", ["s", "D"])
@pytest.mark.parametrize(
    ("freq", "first", "last", "steps"),
    [
        ("1mo", "2023-01-01", "2024-01-05", ("2023-01-01", "2023-12-01")),
        ("1mo", "2023-01-20", "2024-01-01", ("2023-02-01", "2023-12-01")),
        ("1mo", "2023-10-01", "2024-01-01", ("2023-10-01", "2023-12-01")),
        ("1w", "2024-01-04", "2024-03-09", ("2024-01-08", "2024-02-26")),
        ("1q", "2022-01-01", "2024-02-11", ("2022-01-01", "2023-10-01")),
    ],
)
def test_an_unfinished_step_is_no_whole_one(panel_of, freq, first, last, steps, floor):
    table = transactions(first, last, 2000, floor=floor)
    panel = panel_of(table, freq=freq, aggregate="sum")
    for one in panel, read_as(table, panel.schema):
        assert tuple(map(one.schema.grid.show, one.times(0, np.array([0, one.lengths[0] - 1])))) == steps


def test_a_day_is_whole_at_closing_time_but_not_at_noon(panel_of):
    table = transactions("2024-01-01", "2024-01-21", 4000)
    table = table[table.ds.dt.hour.between(9, 17)]
    panel = panel_of(table, freq="1d", aggregate="sum")
    assert panel.target.sum() == len(table)
    assert panel_of(table[table.ds < "2024-01-20 12:00"], freq="1d", aggregate="sum").lengths[0] == 19
    assert read_as(table[table.ds > "2024-01-20"], panel.schema).lengths.tolist() == [1, 1]


def sold(rate, price=1.0, days=400):
    counts = np.random.default_rng(0).poisson(rate, days)
    counts[[0, -1]] = 1
    return pd.DataFrame({"ds": pd.date_range("2023-01-01", periods=days), "y": counts * price})


@pytest.mark.parametrize(
    "table",
    [
        sold(0.3),
        sold(2),
        sold(0.5, 19.99),
        sold(0.3, np.random.default_rng(0).lognormal(3, 1, 400)),
        sold(0.3, np.random.default_rng(0).uniform(30, 60, 400)),
    ],
)
def test_zeros_that_were_left_out_are_asked_about(panel_of, table):
    with pytest.raises(InputError, match=r'gaps="zero".*gaps="missing"'):
        panel_of(table[table.y > 0])
    assert panel_of(table[table.y > 0], gaps="zero").target[:, 0].tolist() == list(table.y)


def test_sales_of_a_steady_size_or_with_one_zero_are_asked_about(panel_of):
    table = sold(0.3).query("y > 0")
    for rows in (
        table.assign(sales=500 + table.index % 9).drop(columns="y"),
        table.assign(y=table.y * (table.index > 0)),
    ):
        with pytest.raises(InputError, match='gaps="zero"'):
            panel_of(rows)


def test_one_series_with_a_few_more_gaps_than_the_others_decides_nothing(panel_of):
    chance = np.random.default_rng(0)
    table = pd.DataFrame({"unique_id": np.arange(50_000) // 100, "ds": np.arange(50_000) % 100})
    assert len(panel_of(table.assign(y=chance.uniform(1, 70, 50_000))[chance.random(50_000) > 0.1])) == 500


def test_series_with_equal_values_are_no_copies(panel_of):
    with pytest.raises(InputError, match=r'id=\["item", "shop"\]'):
        panel_of(shops()[["shop", "item", "date"]].assign(y=2.5))


def test_a_row_for_each_sale_is_no_copy(panel_of):
    table = pd.DataFrame({"ds": [1, 1, 1, 2, 3, 3, 4, 4, 4, 4], "y": 1})
    with pytest.raises(InputError, match='aggregate="sum"'):
        panel_of(table)
    assert panel_of(table, aggregate="sum").target[:, 0].tolist() == [3, 1, 2, 4]


def test_a_sensor_with_gaps_is_not_asked_about(panel_of):
    table = sold(0.5)
    assert np.isnan(panel_of(table[table.y > 0].assign(y=lambda rows: 20 + np.sin(rows.index))).target).any()


def test_a_few_sales_are_laid_on_the_grid_of_the_run(panel_of):
    schema = panel_of(sold(1), gaps="zero").schema
    for days in [1, 3, 9, 11], [1, 8], [2, 4, 6], [1, 4, 8, 11, 15]:
        later = read_as(pd.DataFrame({"ds": [f"2025-01-{day:02}" for day in days], "y": 1}), schema)
        assert (np.flatnonzero(later.target) + days[0]).tolist() == days
    with pytest.raises(InputError, match="weekly"):
        read_as(sold(9)[::7], schema)


@pytest.mark.parametrize(("freq", "usual", "other"), [("D", 1000, -20), ("D", 50, 9000), ("h", 50, 9000)])
def test_repeated_rows_that_differ_much_are_not_averaged(panel_of, freq, usual, other):
    table = pd.DataFrame(
        {"ds": pd.date_range("2024", periods=500, freq=freq), "y": usual + np.arange(500) % 7}
    )
    with pytest.raises(InputError, match="very different"):
        panel_of(both := pd.concat([table, table[-7:].assign(y=other)]))
    with pytest.raises(InputError, match="new training"):
        read_as(both, panel_of(table).schema)


def test_a_plan_may_give_some_of_the_id_columns(panel_of):
    rows = [(agency, sku, step, 1.0, 1.0) for agency in "xy" for sku in (7, 8) for step in (1, 2)]
    panel = panel_of(
        pd.DataFrame(rows, columns=["agency", "sku", "ds", "y", "price"]), id="agency,sku", future="price"
    )
    plan = pd.DataFrame({"sku": ["8", "7", "8", "7"], "ds": [3, 3, 4, 4], "price": [83, 73, 84, 74]})
    assert template(with_future(panel, plan, 2), 2)[2]["price"].tolist() == [73, 74, 83, 84] * 2


def shops():
    chance = np.random.default_rng(0)
    rows = [
        (f"S{shop}", item, day)
        for shop in (10, 9, 2)
        for item in (5, 30)
        for day in pd.bdate_range("2024", periods=20)
    ]
    table = pd.DataFrame(rows, columns=["shop", "item", "date"])
    return table.assign(
        sales=chance.random(len(table)), event=chance.choice(["fair", "rain", "none"], len(table))
    )


@pytest.mark.parametrize("typed", ["s9", "S9.", "\uff339"])
def test_an_id_that_was_mistyped_once(panel_of, typed):
    table = shops().query("item == 5")[["shop", "date", "sales"]].reset_index(drop=True)
    slipped = table.assign(shop=table.shop.where(table.index != 25, typed))
    assert panel_to_bytes(panel_of(slipped)) == panel_to_bytes(panel_of(table))
    assert typed in panel_of(pd.concat([table, slipped[25:26]])).ids


def stretches():
    days = pd.date_range("2024", periods=60).delete(range(25, 35))
    return pd.DataFrame({"market": ["a"] * 25 + ["b"] * 25, "date": days, "price": np.arange(50.0)})


ORDERLESS = {
    "compound ids and categories": (
        shops(),
        {"id": "shop,item", "target": "sales", "future": "event", "static": "shop"},
    ),
    "a guessed id": (shops().query("item == 5")[["shop", "date", "sales"]], {}),
    "sums with ties": (shops(), {"id": "none", "target": "sales", "aggregate": "sum", "past": "event"}),
    "sums without labels": (shops(), {"id": "none", "target": "sales", "aggregate": "sum"}),
    "series of different periods": (stretches(), {}),
    "an unnamed counter": (pd.DataFrame({"n": range(30), "load": np.sin(range(30))}), {}),
    "unnamed years": (pd.DataFrame({"n": range(1990, 2020, 2), "load": np.sin(range(15))}), {}),
    "fractions": (
        pd.DataFrame({"t": np.arange(40).astype(float)[np.arange(40) != 7] / 8, "y": range(39)}),
        {},
    ),
    "rows as steps": (stretches()[["date", "price"]], {"time_format": "rows"}),
    "row numbers": (stretches()[["date", "price"]].reset_index(), {}),
}


@pytest.mark.parametrize("kind", ORDERLESS)
def test_the_order_of_rows_changes_nothing(panel_of, kind):
    table, options = ORDERLESS[kind]
    for form in lambda rows: rows, lambda rows: rows.to_csv(index=False):
        first = panel_of(form(table), **options)
        for rows in table[::-1], table.sample(frac=1, random_state=0):
            for other in panel_of(form(rows), **options), read_as(rows, first.schema):
                assert other.schema == first.schema and np.array_equal(
                    other.target, first.target, equal_nan=True
                )
            assert panel_to_bytes(panel_of(form(rows), **options)) == panel_to_bytes(first)


def test_the_order_of_wide_columns_changes_nothing(panel_of):
    table = shops().query("item == 5").pivot(index="date", columns="shop", values="sales")
    first, second = (
        panel_of(table[names], wide=True) for names in (["S10", "S2", "S9"], ["S9", "S10", "S2"])
    )
    assert first.ids.tolist() == ["S2", "S9", "S10"] and panel_to_bytes(first) == panel_to_bytes(second)


def test_series_come_in_natural_order(panel_of):
    assert panel_of(shops(), id="shop,item", target="sales").ids[::2].tolist() == ["S2/5", "S9/5", "S10/5"]


def lines(header, rows):
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


DAYS = [f"2024-01-{day}" for day in range(11, 31)]
BILLS = np.datetime64("2020-01-20") + np.cumsum(np.random.default_rng(0).integers(24, 39, 30))
WEEKDAYS = [f"{day:%F}" for day in pd.bdate_range("2024-01-01", periods=60)]
ORDERS = transactions("2024-01-01", "2024-01-21", 60).set_index("ds")["y"].cumsum()
NAN = np.nan

# A file, and for each piece of advice that it draws, in order, the values that following it must give.
ADVICE = {
    "repeats": (
        lines("ds,y", [(1, 10), (1, -2), (2, 20), (2, -4), (3, 30)]),
        {"--aggregate sum": [8, 16, 30], "--aggregate mean": [4, 8, 30], "--aggregate last": [-2, -4, 30]},
    ),
    "repeats of two ids": (
        lines(
            "a,b,ds,y",
            [(a, b, step, 1 + (a == "x") + 2 * (b == "u")) for a in "wx" for b in "uv" for step in (1, 2)],
        ),
        {
            "--id a --id b": [3, 3, 1, 1, 4, 4, 2, 2],
            "--aggregate sum": [10, 10],
            "--aggregate mean": [2.5, 2.5],
            "--aggregate last": [2, 2],
        },
    ),
    "totals of uneven periods, newest first": (
        lines("ds,y", [*zip(BILLS, range(400, 430), strict=True)][::-1]),
        {
            "--freq 1mo --aggregate mean": pd.Series(range(400, 430), BILLS).resample("MS").mean(),
            "--time-format rows": range(400, 430),
        },
    ),
    "transactions": (
        ORDERS.to_csv(),
        {f"--freq 1d --aggregate {way}": ORDERS.resample("D").agg(way) for way in ("mean", "sum")},
    ),
    "dashes": (
        lines("ds,y", enumerate([5, "-"] * 6 + [5])),
        {"--gaps zero": [5, 0] * 6 + [5], "--gaps missing": [5, NAN] * 6 + [5]},
    ),
    "zeros left out": (
        lines("ds,y", [(step, 1) for step in range(19) if step % 3 != 1]),
        {"--gaps zero": [1, 0, 1] * 6 + [1], "--gaps missing": [1, NAN, 1] * 6 + [1]},
    ),
    "a stray Saturday": (
        lines("ds,y", [*((day, 50) for day in WEEKDAYS), ("2024-01-06", 7)]),
        {"--freq 1d --gaps missing": [*[50] * 5, 7, NAN, *([50] * 5 + [NAN] * 2) * 10, *[50] * 5]},
    ),
    "day or month first": (
        lines("ds,y", [("01/02/2024", 1), ("02/02/2024", 2), ("03/02/2024", 3)]),
        {"--time-format %d/%m/%Y": [1, 2, 3], "--time-format %m/%d/%Y": [1, 2, 3]},
    ),
    "thousands": ("ds;y\n1;1.250\n2;2.500", {"--thousands .": [1250, 2500], "--thousands none": [1.25, 2.5]}),
    "targets": (
        lines("ds,sales,price", [(1, 5, 7), (2, 6, 8)]),
        {"--target sales": [5, 6], "--wide": [7, 8, 5, 6]},
    ),
    "two times": (
        lines("y,ordered,shipped", [(1, DAYS[1], DAYS[2]), (2, DAYS[0], DAYS[3])]),
        {"--time ordered": [2, 1]},
    ),
    "two tables": (
        "ds,a\n1,5\n2,6\n3,7\n\nds,b\n1,8\n2,9\n3,1\n",
        {"--table 1": [5, 6, 7], "--table 2": [8, 9, 1]},
    ),
    "two frequencies": (
        lines("ds,y", [(2020, 7), (2021, 8), ("2020 Q1", 1), ("2020 Q2", 2)]),
        {"--freq 12mo": [7, 8]},
    ),
    "years or steps": (lines("ds,y", [(2020, 7), (2021, 8)]), {"--time-format steps": [7, 8]}),
    "a blank id": (lines("series,ds,y", [("a", 1, 5), ("a", 2, 6), ("", 3, 7)]), {"--id none": [5, 6, 7]}),
    "no frequency": (
        '{"start": "2024-01-01", "target": [5, 6]}',
        dict.fromkeys(["--freq 1h", "--freq 1d", "--freq 1mo", "--freq 1"], (5, 6)),
    ),
}
FLAGS = re.compile(r"(?: ?--(?:wide|[a-z-]+ (?:'[^']*'|\S*[^\s.,;])))+")


@pytest.mark.parametrize("kind", ADVICE)
def test_advice_gives_the_right_values(panel_of, kind):
    text, wanted = ADVICE[kind]
    with speaking("shell"):
        try:
            message = " ".join(translate(note) for note in panel_of(text).notes if "Guessed" not in note)
        except InputError as error:
            message = str(error)
    proposed = [shlex.split(flags) for flags in FLAGS.findall(message)]
    assert [*map(" ".join, proposed)] == list(wanted)
    for words, values in zip(proposed, wanted.values(), strict=True):
        options = {"wide": True} if words == ["--wide"] else {}
        for flag, value in zip(words[::2], words[1::2], strict=False):
            name = flag[2:].replace("-", "_")
            options[name] = f"{options[name]},{value}" if name in options else value
        np.testing.assert_array_equal(panel_of(text, **options).target[:, 0], values)
