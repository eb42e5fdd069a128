"""Tables in memory, later tables of a run, futures, and what is written back."""

import json
import subprocess
import sys
import zipfile
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

from zoo.cli import build
from zoo.data.future import at_origin, between, require_future, template, with_future
from zoo.data.output import long_table, to_table, write_table
from zoo.data.reading import Upload, read_as
from zoo.data.store import panel_from_bytes, panel_to_bytes
from zoo.evaluation.inspection import inspect
from zoo.messages import InputError

ROLES = {"past": "visits", "future": "price,event", "static": "region"}


def shops(days=20):
    chance, rows = np.random.default_rng(0), 2 * days
    return pd.DataFrame(
        {
            "unique_id": np.repeat(["007", "b"], days),
            "ds": np.tile(pd.date_range("2024-01-01", periods=days), 2),
            "y": chance.random(rows),
            "visits": chance.random(rows),
            "price": chance.random(rows),
            "event": chance.choice(["fair", "none"], rows),
            "region": np.repeat(["north", "south"], days),
        }
    )


def upload(text):
    return Upload("later.csv", text.encode())


def test_every_kind_of_table_gives_the_same_panel(panel_of, tmp_path):
    table = shops()
    table.to_parquet(tmp_path / "shops.parquet")
    records = json.loads(table.assign(ds=table.ds.astype(str)).to_json(orient="records", double_precision=15))
    sources = [
        table,
        pl.from_pandas(table),
        pl.from_pandas(table).lazy(),
        table.set_index(["unique_id", "ds"]),
    ]
    sources += [
        table.convert_dtypes(),
        table.convert_dtypes(dtype_backend="pyarrow"),
        table.sort_values("ds"),
    ]
    for source in *sources, records, table.to_csv(index=False), tmp_path / "shops.parquet":
        panel = panel_of(source, **ROLES)
        pd.testing.assert_frame_equal(long_table(panel).to_pandas(), table, check_dtype=False)
        assert panel.notes == ()


def test_arrays_and_series(panel_of):
    assert panel_of(np.ones((3, 5))).lengths.tolist() == [5, 5, 5]
    assert panel_of(np.ones((5, 1))).lengths.tolist() == panel_of([1, 2, 3, 4, 5]).lengths.tolist() == [5]
    series = pd.Series([1, 2, 3], pd.period_range("2024-01", periods=3, freq="M"))
    assert str(panel_of(series).schema.grid) == "monthly"


@pytest.mark.parametrize(
    ("source", "unwanted"),
    [
        ("numpy.ones(9)", "polars pandas"),
        ("[{'ds': f'2024-01-0{d}', 'y': d} for d in (1, 2)]", "polars pandas"),
    ],
)
def test_libraries_are_imported_only_when_needed(source, unwanted):
    code = f"import sys, numpy, zoo.data.reading as r; r.read({source}, r.DataOptions()); print(*sys.modules)"
    assert not {*unwanted.split()} & {
        *subprocess.check_output([sys.executable, "-c", code], text=True).split()
    }


def test_ids_and_times_come_back_in_their_types(panel_of):
    table = pl.DataFrame(
        {"unique_id": pl.Series([7, 7], dtype=pl.Int32), "ds": [date(2024, 1, 1), date(2024, 1, 2)]}
    )
    for kind in pl.Date, pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo"), pl.Int64:
        given = table.with_columns(pl.col("ds").cast(kind), y=1.0)
        assert (
            long_table(panel_of(given, time_format="steps" if kind == pl.Int64 else None)).schema
            == given.schema
        )


def test_several_id_columns(panel_of):
    table = pl.DataFrame(
        {"shop": ["a/b", "a", "a"] * 2, "item": ["c", "b/c", "d"] * 2, "ds": [1] * 3 + [2] * 3, "y": 1}
    )
    found = long_table(panel_of(table, id="shop,item"))
    assert found["unique_id"].n_unique() == 3 and found["item"].to_list()[::2] == ["b/c", "d", "c"]


def test_a_numeric_id_is_a_category(panel_of):
    panel = panel_of(
        pl.DataFrame({"store": [5, 5, 9, 9], "ds": [1, 2] * 2, "y": [1, 2, 3, 4]}), static="store"
    )
    assert panel.labels["store"][panel.covariates["store"]].tolist() == ["5", "9"]


def test_numbers_can_be_named_as_codes(panel_of):
    panel = panel_of("ds,y,sky\n1,1,3\n2,1,1\n3,2,3\n", past="sky", categorical="sky")
    assert panel.labels["sky"].tolist() == ["", "1", "3"]


def test_series_with_one_point_or_none(panel_of):
    panel = panel_of("unique_id,ds,y\na,1,1\na,2,2\none,2,5\nnone,1,\nnone,2,\n")
    assert panel.ids.tolist() == ["a", "one"] and "none" in panel.notes[0]


def test_repeated_times(panel_of):
    table = shops()[["unique_id", "ds", "y"]]
    copies = panel_of(pd.concat([table, table]))
    assert copies.target[:, 0].tolist() == table.y.tolist() and "40 exact copies" in copies.notes[0]
    conflict = panel_of(pd.concat([table, table[:1].assign(y=0.7)]))
    assert conflict.target[0, 0] == (table.y[0] + 0.7) / 2 and "Averaged 1" in conflict.notes[0]
    four = pd.concat([table.assign(item="x"), table.assign(item="z", y=1.0)]).rename(
        columns={"unique_id": "shop"}
    )
    with pytest.raises(InputError, match=r'id=\["shop", "item"\].*aggregate="sum"'):
        panel_of(four)


def test_blanks_are_the_future_only_past_the_last_known_value(panel_of):
    table = shops()
    table.loc[(table.ds > "2024-01-17") | ((table.unique_id == "b") & (table.ds > "2024-01-05")), "y"] = (
        np.nan
    )
    panel = panel_of(table)
    assert panel.lengths.tolist() == [17, 17] and panel.sizes.tolist() == [20, 20]
    assert "stops at 2024-01-05: b" in panel.notes[0]


def test_series_of_different_periods_each_have_their_future(panel_of):
    assert panel_of("unique_id,ds,y\na,1,1\na,2,\nb,7,1\nb,8,2\nb,9,\n").lengths.tolist() == [1, 2]


def test_covariates_may_be_missing(panel_of):
    table = shops()
    table.loc[:4, ["visits", "event", "region"]] = None
    panel = panel_of(table, **ROLES)
    assert np.isnan(panel.covariates["visits"][:5]).all() and (panel.covariates["event"][:5] == 0).all()
    assert panel.labels["region"][panel.covariates["region"]].tolist() == ["north", "south"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"static": "price"}, "the same throughout a series"),
        ({"future": "y", "target": "y"}, "is the target"),
        ({"past": "price", "future": "price"}, "both past= and future="),
        ({"target": "prise"}, "Did you mean 'price'"),
        ({"freq": "often"}, "15min"),
        ({"zone": "Mars/Olympus"}, "Europe/Paris"),
    ],
)
def test_bad_options(panel_of, options, message):
    with pytest.raises(InputError, match=message):
        panel_of(shops(), **options)


def test_leaks_are_warned_of(panel_of):
    table = shops(60)
    table.loc[::4, "y"] = 0
    table = table.assign(copy=3 * table.y + 1, paid=table.price.where(table.y > 0))
    notes = panel_of(table, future="price,event,copy,paid").notes
    assert len(notes) == 2 and "leaking. 'copy'" in notes[0] and "leaking. 'paid'" in notes[1]


def test_a_short_later_file_is_read_as_the_training_file_was(panel_of):
    days = pd.date_range("2024-01-01", periods=30)
    for format, first in ("%d/%m/%Y", "2024-02-01"), ("%m/%d/%Y", "2024-01-02"):
        schema = panel_of("Day;Sold\n" + "".join(f"{day:{format}};1.234,5\n" for day in days)).schema
        later = read_as(upload("DAY;sold\n01/02/2024;2.500\n"), schema)
        assert (schema.grid.show(later.times(0, 0)), later.target[0, 0]) == (first, 2500)
    assert read_as(upload("unique_id,ds,y\nSold,2024-05-01,2.500\n"), schema).target[0, 0] == 2.5
    assert read_as(upload("ds,y\n2024-05-01,1\n2024-05-03,2\n"), schema).lengths.tolist() == [3]
    assert read_as(np.ones((2, 4)), schema).lengths.tolist() == [4, 4]


def test_later_tables_keep_the_layout_and_the_aggregation(panel_of):
    wide = "date,a,b\n2024-01-01,1,2\n2024-01-02,3,4\n"
    assert read_as(upload(wide), panel_of(wide, wide=True, static="unique_id").schema).ids.tolist() == [
        "a",
        "b",
    ]
    across = "name,2020,2021,2022\na,1,2,3\nb,4,5,6\n"
    assert read_as(upload(across), panel_of(across).schema).target[:, 0].tolist() == [1, 2, 3, 4, 5, 6]
    sales = "ds,y\n2024-01-01 09:10,1\n2024-01-01 17:03,2\n2024-01-03 11:00,4\n"
    schema = panel_of(sales, freq="1d", aggregate="sum").schema
    assert read_as(upload(sales), schema).target[:, 0].tolist() == [3, 0, 4]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="price"), "'price'"),
        (lambda table: table.drop(columns="y"), "'y'"),
        (lambda table: table.rename(columns={"unique_id": "shop"}), "'unique_id'"),
        (lambda table: table[::7], "are weekly, but the run's are daily"),
        (lambda table: table.assign(ds=pd.date_range("2024", periods=40, freq="h")), "are hourly"),
        (lambda table: table.assign(ds=range(40)), "integer steps"),
        (lambda table: table.y.to_numpy(), "'visits'"),
    ],
)
def test_other_tables_are_refused(panel_of, change, message):
    with pytest.raises(InputError, match=message):
        read_as(change(shops()), panel_of(shops(), **ROLES).schema)


def test_a_table_without_the_target(panel_of):
    panel = read_as(shops().drop(columns="y"), panel_of(shops(), future="price").schema, need_target=False)
    assert (
        panel.lengths.tolist() == [0, 0] and panel.sizes.tolist() == [20, 20] and np.isnan(panel.target).all()
    )


def test_future_tables(panel_of):
    table = shops()
    panel, ahead = panel_of(table[table.ds < "2024-01-18"], **ROLES), table[table.ds >= "2024-01-18"]
    blank = to_table(panel, *template(panel, 3), table)
    assert list(blank) == ["unique_id", "ds", "price", "event"] and list(blank.ds) == list(ahead.ds)
    filled = with_future(panel, ahead.assign(event="new")[::-1], 3)
    require_future(filled, 3)
    found = to_table(filled, *template(filled, 3), table)
    assert list(found.price) == list(ahead.price) and set(found.event) == {"new"}
    assert np.isnan(filled.target[17:20]).all() and np.isnan(filled.covariates["visits"][17:20]).all()
    require_future(with_future(panel, ahead[:3].drop(columns="unique_id"), 3), 3)
    for future, message in [
        (ahead[:-1], "1 of 6 rows are missing: b at 2024-01-20.*run.template"),
        (blank.assign(price=np.nan), "price, but all 3 steps ahead are empty"),
        (table[:3], "needs 2024-01-18 to 2024-01-20"),
    ]:
        with pytest.raises(InputError, match=message):
            require_future(with_future(panel, future, 3), 3)


def test_nothing_unknown_at_the_origin_survives_it(panel_of):
    table = shops()
    later = table.ds > "2024-01-10"
    changed = table.assign(y=table.y + later, visits=table.visits + later)
    first, second = (at_origin(panel_of(one, **ROLES), "2024-01-10") for one in (table, changed))
    assert panel_to_bytes(first) == panel_to_bytes(second) and first.lengths.tolist() == [10, 10]
    assert first.covariates["price"].tolist() == table.price.tolist()
    with pytest.raises(InputError, match="history runs from 2024-01-01 to 2024-01-20"):
        at_origin(panel_of(table), "2025-01-01")


def test_a_bare_date_covers_its_whole_local_day(panel_of):
    panel = panel_of(pd.Series(1.0, pd.date_range("2024-10-25", periods=5, freq="h", tz="Europe/Paris")))
    steps = np.arange(200)
    assert between(panel, 0 * steps, steps, "2024-10-27", "2024-10-27").sum() == 25
    assert between(panel, 0 * steps, steps, None, "2024-10-25 02:00").sum() == 3


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet", ".jsonl"])
def test_written_tables_read_back_and_hold_no_formulas(panel_of, tmp_path, suffix):
    ids = ["=1+1", "+49", "-x", "@home", "'=quoted", "{=A1}", "007", 'a,"b"']
    times = pd.date_range("2024-03-30", periods=3, tz="Europe/Berlin")
    table = long_table(panel_of(pd.DataFrame({"unique_id": np.repeat(ids, 3), "ds": [*times] * 8, "y": 0.1})))
    write_table(table, path := tmp_path / f"out{suffix}")
    assert long_table(panel_of(path)).equals(table)
    if suffix == ".xlsx":
        assert b"<f" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")
    elif suffix.endswith("sv"):
        assert not any(line.lstrip('"')[0] in "=+-@" for line in path.read_text().splitlines())


def test_a_stored_panel(panel_of):
    panel = panel_of(shops(), id="unique_id,region", **ROLES).tail(5)
    assert long_table(panel_from_bytes(panel_to_bytes(panel), panel.schema)).equals(long_table(panel))
    with pytest.raises(InputError, match="damaged"):
        panel_from_bytes(panel_to_bytes(panel)[:-5], panel.schema)


def test_inspect(tmp_path):
    table = shops(70).assign(y=lambda table: table.ds.dt.day_of_week + 0.0, twin=lambda table: -table.y)
    table.loc[30, "y"] = 40
    table.drop(index=[8, 9]).to_csv(path := tmp_path / "shops.csv", index=False)
    arguments = ["inspect", str(path), "--past", "twin,event", "-o", str(tmp_path / "clean.csv")]
    found = json.loads(CliRunner().invoke(build(("inspect",)), [*arguments, "--json"]).stdout)
    assert (found["series"], found["rows"], found["gaps"]) == (2, 138, {"count": 1, "steps": 2})
    assert found["seasons"]["found"][0] == 7 and found["targets"][0]["zeros"] == 20
    assert found["targets"][0]["worst_outliers"] == [{"unique_id": "007", "ds": "2024-01-31", "value": 40}]
    assert found["covariates"][0]["correlation"] < -0.5 and found["covariates"][1]["categories"] == 2
    assert (tmp_path / "clean.csv").read_text().startswith("unique_id,ds,y,twin,event\n007,2024-01-01,0.0,")
    shown = CliRunner().invoke(build(("inspect",)), [*arguments, "--plot", str(tmp_path / "plot.png")])
    assert "daily" in shown.stdout and (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(InputError, match="destroy the input"):
        inspect(path, output=path)
