"""Data that is read and forecast in shards gives what it gives in one piece."""

import mmap
import tracemalloc
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import zoo
from zoo.data import store
from zoo.data.future import with_future
from zoo.data.large import shards, streaming
from zoo.data.options import DataOptions
from zoo.data.output import long_table
from zoo.data.reading import read
from zoo.runtime import bulk


@pytest.fixture
def in_shards(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def shrink():
        monkeypatch.setattr(streaming, "LARGE", 100)
        monkeypatch.setattr(shards, "ROWS", 300)
        monkeypatch.setattr(bulk, "STEPS", 50)

    return shrink


@pytest.fixture(scope="module")
def ragged(sales):
    """With gaps, late starts, blank ends, and categories that the first series lack."""
    row, shop = pl.int_range(pl.len()), pl.col("unique_id").str.slice(5).cast(int)
    return (
        sales()
        .with_columns(
            y=pl.when((shop < 9) | (row % 200 < 190 - shop)).then("y"),
            event=pl.format("event {}", row // 170),
            price=row % 13 / 2,
            region=pl.format("region {}", shop // 5),
        )
        .filter(row % 200 >= 10 * shop, row % 37 != 5)
    )


def write(table, layout):
    if layout == "one shuffled file":
        table.sample(fraction=1, shuffle=True, seed=0).write_parquet("data")
    elif layout == "by month":
        table.with_columns(month=pl.col("ds").dt.month()).write_parquet("data", partition_by="month")
    else:
        table.write_parquet("data", partition_by="unique_id")


@pytest.mark.parametrize("layout", ["by series", "by month", "one shuffled file"])
def test_any_layout_streams_into_the_same_panel(in_shards, ragged, layout):
    write(ragged, layout)
    options = DataOptions(future=("event",), past=("price",), static=("region",))
    whole = read("data", options)
    in_shards()
    mapped = read("data", options)
    assert isinstance(mapped.target.base.base.obj, mmap.mmap)
    assert mapped.schema == whole.schema
    assert mapped.ids.tolist() == whole.ids.tolist()
    assert mapped.lengths.tolist() == whole.lengths.tolist()
    assert_frame_equal(long_table(mapped), long_table(whole))


def test_a_fault_in_a_late_shard_is_named_by_its_row_in_the_table(in_shards, sales):
    sales().with_columns(size=(pl.int_range(pl.len()) == 2_222).cast(int)).write_parquet("data")
    in_shards()
    with pytest.raises(zoo.InputError, match="is 0 on row 2,201"):
        read("data", DataOptions(static=("size",)))


def test_zeros_that_a_shard_cannot_fill_in_are_refused(in_shards, sales):
    sales().filter((pl.col("ds") < date(2022, 6, 1)) | (pl.col("unique_id") == "shop 0")).write_parquet(
        "data"
    )
    in_shards()
    with pytest.raises(zoo.InputError, match="cannot be filled in up to 2022-07-19"):
        read("data", DataOptions(gaps="zero"))


@pytest.mark.parametrize(
    ("output", "flags"),
    [
        ("out.parquet", []),
        ("out.csv", ["--origin", "2022-02-01"]),
        ("out.jsonl", ["--horizon", 5, "--start", "2022-07-21"]),
    ],
)
def test_a_forecast_in_shards_is_the_same_file(in_shards, ragged, plain_run, zoo_command, output, flags):
    write(ragged, "by month")
    zoo.Run(plain_run.manifest, plain_run.files).save("run")
    assert zoo_command("forecast", "data", "-o", f"whole-{output}", *flags).code == 0
    in_shards()
    assert "The first shard" in zoo_command("forecast", "data", "-o", output, *flags).err
    reader = {"out.parquet": pl.read_parquet, "out.csv": pl.read_csv, "out.jsonl": pl.read_ndjson}[output]
    assert_frame_equal(reader(output), reader(f"whole-{output}"))


def test_streamed_training_gives_the_same_run(quick, in_shards, monkeypatch, sales, small, plain_run, gap):
    sales().write_parquet("data")
    in_shards()
    monkeypatch.setattr(store, "MAX_KEPT", 10)
    run = zoo.train("data", **small)
    assert gap(run, plain_run) == 0
    with pytest.raises(zoo.InputError, match="too many series"):
        run.forecast()
    with pytest.raises(zoo.InputError, match="trained up to 2022-07-19"):
        zoo.train(sales(199), from_run=run)


def test_a_long_future_table_without_ids_is_not_repeated_for_every_series():
    start, count = datetime(2020, 1, 1), 400
    weather = pl.DataFrame({"ds": pl.datetime_range(start, start + timedelta(4_000), "1h", eager=True)})
    weather = weather.with_columns(heat=pl.int_range(pl.len()) * 1.0)
    history = pl.concat(
        weather.slice(200 * shop, 5).with_columns(unique_id=shop, y=1.0) for shop in range(count)
    )
    panel = read(history, DataOptions(future=("heat",)))
    tracemalloc.start()
    filled = with_future(panel, weather, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
    assert (
        filled.covariates["heat"].reshape(count, 8) == 200 * np.arange(count)[:, None] + np.arange(8)
    ).all()
