"""Files as they are downloaded: text beside numbers, several tables, orders, and the field's own formats."""

import json

import numpy as np
import pandas as pd
import pytest

from zoo.data.options import FileOptions
from zoo.data.reading import Upload, read_as
from zoo.messages import InputError

NAN = np.nan


def column(*cells):
    return "ds,y\n" + "".join(f'{step},"{cell}"\n' for step, cell in enumerate(cells))


def later(text, panel, **options):
    return read_as(Upload("later", text.encode()), panel.schema, FileOptions(**options))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("795.59K", "1.19M", "2.5B", "950"), (795_590, 1_190_000, 2.5e9, 950)),
        (("1.38M", "1.11M"), (1_380_000, 1_110_000)),
        ((*[900] * 30, "1.2k"), (*[900] * 30, 1200)),
        (("$1.2m", "($3.5m)", "$0"), (1.2e6, -3.5e6, 0)),
        (("1,5 Mio. €", "900 Tsd. €"), (1.5e6, 9e5)),
        (("201.2 ms", "3ms", "0"), (201.2, 3, 0)),
        (("950 req/s", "1.2K req/s"), (950, 1200)),
        (("5.2% p", "3%"), (5.2, 3)),
        (("293 K", "295 K"), (293, 295)),
        (("12 m", "14 m"), (12, 14)),
        (("12 pallets", "14 pallets"), (12, 14)),
        (("900 MiB", "1.5 GiB"), (900, 1536)),
        (("900 B", "1.5 kB"), (900, 1500)),
        (("950 ms", "1.2 s", "2 min"), (950, 1200, 120_000)),
        (("800 kWh", "1.25 MWh"), (800, 1250)),
        (("65.7 b", "64.1", ": c", "60.7 ep", "61 "), (65.7, 64.1, NAN, 60.7, 61)),
        (("65.7 B", "64.1", "63"), (65.7, 64.1, 63)),
        (("65.7 p", "64.1 p"), (65.7, 64.1)),
        (("5.2*", "4.1 (p)", "3[e]", "2"), (5.2, 4.1, 3, 2)),
        (("<5", "7", "< 0.1 ", ">100", "≤2"), (2.5, 7, 0.05, 100, 1)),
        (("<5 mg", "7 mg"), (2.5, 7)),
        (("\uff11\uff12\uff0e\uff15", "\u0663", "4"), (12.5, 3, 4)),
        ((10, -999, 11, -9999, 12), (10, NAN, 11, NAN, 12)),
        ((-120, -999, -105, -99.9, -98), (-120, NAN, -105, -99.9, -98)),
        ((3000, -999, -4000), (3000, -999, -4000)),
        (("$ 5.00", "$ -", "$ 7.00"), (5, 0, 7)),
        (("5 €", "- €", "7 €"), (5, 0, 7)),
        (("5 m", "60 mm"), (5000, 60)),
        (("900", "1.2 K"), (900, 1200)),
        (("900000", "1.2 M"), (9e5, 1.2e6)),
        (("9000", "1.2万"), (9000, 12_000)),
        (("65.7 b", "64 m", "63"), (65.7, 64, 63)),
        (("61000000 b", "64000000"), (61e6, 64e6)),
        (("101 b", "102 m"), (101, 102)),
        (("1.2 b", "900 m"), (1.2e9, 9e8)),
        ((20, 9999.9, 21, 9999.9), (20, NAN, 21, NAN)),
        (("0.12T", "0.1", "0.2"), (0.12, 0.1, 0.2)),
        (("65.7 (prov.)", "64 [1]", "63"), (65.7, 64, 63)),
        (("1 item", "12 items"), (1, 12)),
        (("10 kW", "-999", "11 kW"), (10, NAN, 11)),
        ((10, -99, 11, -32768, -999.25), (10, NAN, 11, NAN, NAN)),
    ],
)
def test_what_stands_beside_a_number(panel_of, cells, values):
    np.testing.assert_allclose(panel_of(column(*cells)).target[:, 0], values, rtol=1e-15)


@pytest.mark.parametrize(
    "cells",
    [
        *(("5 kg", "3 lb"), ("5 (kg)", "3 (lb)"), ("5 kW", "3 kWh"), ("20 C", "70 F"), ("5 in", "6 cm")),
        *(("£1.20", "95p"), ("5%", "0.06"), ("120 CR", "300"), ("900m", "2"), ("900", "1.2 GB", "800 MB")),
        (*[900] * 99, *["1.2 lakh"] * 4),
    ],
)
def test_units_that_cannot_be_brought_to_one(panel_of, cells):
    with pytest.raises(InputError, match="mixes units"):
        panel_of(column(*cells))


def test_numbers_that_cannot_be_read_are_not_the_future(panel_of):
    with pytest.raises(InputError, match="'12-15' on line 102"):
        panel_of(column(*range(100), "12-15", "13-16"))


def test_later_tables_and_later_columns_come_in_the_same_unit(panel_of):
    panel = panel_of(column("900 MiB", "901 MiB"))
    assert later(column("1 GiB", "2 GiB"), panel).target[:, 0].tolist() == [1024, 2048]
    with pytest.raises(InputError, match="mixes units"):
        later(column("1 ms", "2 ms"), panel)
    across = panel_of("site,2020,2021,2022\na,900 kWh,1 MWh,2 MWh\nb,1 kWh,3 MWh,4 MWh\n")
    assert across.target[:3, 0].tolist() == [900, 1000, 2000]


@pytest.mark.parametrize(
    ("rows", "values"),
    [
        ("a,800 M,1.1 B,1.2 B\nb,700 M,900 M,1.3 B", [8e8, 1.1e9, 1.2e9]),
        ("a,60 m,62 d,63 s\nb,51 b,52 d,53", [60, 62, 63]),
        ("a,6000,6100 p,6200\nb,50,51,52", [6000, 6100, 6200]),
    ],
)
def test_columns_of_periods_are_judged_together(panel_of, rows, values):
    assert panel_of(f"land,2020,2021,2022\n{rows}\n").target[:3, 0].tolist() == values


def test_a_later_table_keeps_the_magnitudes(panel_of):
    panel = panel_of(column("900 M", "1.1 B"))
    assert later(column("1.2 B", "1.3 B"), panel).target[:, 0].tolist() == [1.2e9, 1.3e9]


def test_a_covariate_in_billions_is_no_category(panel_of):
    assert panel_of("ds,y,volume\n1,5,1.5B\n2,6,2.5B\n", past="volume").covariates["volume"][0] == 1.5e9


def test_labels_with_digits_stay_labels(panel_of):
    text = "ds,y,room\n" + "".join(f"{step},1,{step % 3 + 1}{'AB'[step % 2]}\n" for step in range(30))
    assert panel_of(text, past="room").schema.covariates[0].categorical


def test_a_column_of_ticks_is_a_category(panel_of):
    panel = panel_of("ds,y,promo\n1,5,\n2,9,x\n3,5,\n", future="promo")
    assert panel.decode("promo", panel.covariates["promo"]).tolist() == [None, "x", None]


def test_row_numbers_that_pandas_saved_are_no_data(panel_of, tmp_path):
    table = pd.DataFrame({"date": pd.date_range("2024", periods=9), "sold": 1.0}).iloc[[3, 1, 2, 4, 0]]
    table.to_parquet(tmp_path / "saved.parquet")
    assert panel_of(tmp_path / "saved.parquet").schema.targets == ("sold",)


def test_a_first_row_with_another_kind_of_id_is_no_remark(panel_of):
    text = "shop;date;y\n" + "".join(
        f"{shop};2024-02-0{day};1\n" for shop in ("a", 1001, 1002) for day in (1, 2)
    )
    assert panel_of(text, time="date").ids.tolist() == ["1001", "1002", "a"]


def block(header, first, labels=range(6)):
    return header + "\n" + "".join(f"{label},{first + row}\n" for row, label in enumerate(labels))


DAYS = [f"2024-01-{day}" for day in range(11, 17)]
TWO_TABLES = {
    "after comments": "# Report\n"
    + block("Nth day,Users", 100)
    + "\n# Start: 20240101\n"
    + block("Nth day,New", 200),
    "adjoining": block("date,Users", 100, DAYS) + block("date,New", 200, DAYS),
    "with titles": "Visitors\n"
    + block("date,Users", 100, DAYS)
    + ",\nNewcomers in 2024\n"
    + block("day,New", 200, DAYS),
    "of another width": block("date,Users", 100, DAYS)
    + "\n"
    + block("site,date,New", 200, [f"x,{day}" for day in DAYS]),
    "side by side without a gap": "date,Users,date.1,New\n"
    + "".join(f"{day},{100 + n},2023{day[4:]},{200 + n}\n" for n, day in enumerate(DAYS)),
    "side by side": "date,Users,,date,New\n"
    + "".join(f"{day},{100 + n},,2023{day[4:]},{200 + n}\n" for n, day in enumerate(DAYS)),
}


@pytest.mark.parametrize("kind", TWO_TABLES)
def test_tables_are_never_joined(panel_of, kind):
    with pytest.raises(InputError, match=r"holds 2 tables.*Users.*New"):
        panel_of(TWO_TABLES[kind])
    for name, first in ("Users", 100), ("New", 200):
        panel = panel_of(TWO_TABLES[kind], target=name)
        assert panel.target[:, 0].tolist() == list(range(first, first + 6))
        assert (later(TWO_TABLES[kind], panel).target == panel.target).all()


def test_tables_with_the_same_columns_are_pages_unless_they_repeat(panel_of):
    first = "North\n" + block("date,y", 100, DAYS[:3])
    assert panel_of(first + "\nPage two\n" + block("date,y", 103, DAYS[3:])).target[:, 0].tolist() == list(
        range(100, 106)
    )
    both = first + "\nSouth\n" + block("date,y", 200, DAYS[:3])
    with pytest.raises(InputError, match="2 tables"):
        panel_of(both)
    assert panel_of(both, table=2).target[:, 0].tolist() == [200, 201, 202]
    with pytest.raises(InputError, match="2 tables"):
        panel_of(first + "\nBudget\n" + block("date,y", 103, DAYS[3:]))


def test_a_second_table_of_one_row(panel_of):
    text = block("date,sales", 100, DAYS) + "\ndate,budget\n2024-01-17,4000\n"
    assert panel_of(text, target="sales").target[:, 0].tolist() == list(range(100, 106))


def test_a_column_of_units_must_not_change_within_a_series(panel_of):
    text = "date,unit,value\n" + "".join(
        f"{day},{'kWh' if n > 2 else 'Wh'},5\n" for n, day in enumerate(DAYS)
    )
    with pytest.raises(InputError, match="'Wh' to 'kWh' on line 5"):
        panel_of(text)
    assert panel_of(text, id="unit").lengths.tolist() == [3, 3]


@pytest.mark.parametrize("between", ["\n", "\nSecond\n"])
@pytest.mark.parametrize("text", ["Nth day,y\n0,1\n1,2\n2,{}\n", "land,2020,2021\nA,1,2\nB,3,4\nC,5,{}\n"])
def test_the_same_labels_again_are_another_table(panel_of, text, between):
    both = text.format(7) + between + text.format(8)
    with pytest.raises(InputError, match="2 tables"):
        panel_of(both)
    assert panel_of(both, table=2).target[-1, 0] == 8


def test_a_summary_is_passed_over_and_a_short_last_page_is_not(panel_of):
    summary = "metric,value\ntotal,5\nmean,6\nmax,7\nmin,1\n\n"
    assert panel_of(summary + block("date,y", 100, DAYS)).lengths.tolist() == [6]
    assert panel_of(block("date,y", 100, DAYS[:4]) + block("date,y", 104, DAYS[4:])).lengths.tolist() == [6]


LABELS = {
    "1y": ["2020", "2021"],
    "1q": [f"{year} Q{quarter}" for year in (2020, 2021) for quarter in range(1, 5)],
    "1mo": [f"{month:%Y %b}" for month in pd.date_range("2020", periods=24, freq="MS")],
}


@pytest.mark.parametrize("layout", ["down", "across", "named", "in words"])
def test_stacked_frequencies_are_never_joined(panel_of, layout):
    rows = [(freq, label, len(labels)) for freq, labels in LABELS.items() for label in labels]
    text = {
        "down": "Title,Index\nUnit,points\nRelease,17-07-2024\nNotes,\n"
        + "".join(f"{label},{y}\n" for _, label, y in rows),
        "across": f"name,{','.join(row[1] for row in rows)}\na,{','.join(str(row[2]) for row in rows)}\n",
        "named": "frequency,date,y\n"
        + "".join(
            f"{code},{day:%F},{count}\n"
            for code, count in (("Y", 2), ("Q", 8), ("M", 24))
            for day in pd.date_range("2020", periods=count, freq=f"{code}S")
        ),
        "in words": "kind,date,y\n"
        + "".join(
            f"{word},{day:%F},{count}\n"
            for word, count in (("Yearly", 2), ("Quarterly", 8), ("Monthly", 24))
            for day in pd.date_range("2020", periods=count, freq=f"{word[0]}S")
        ),
    }[layout]
    for freq, labels in (*LABELS.items(), (None, LABELS["1mo"])):
        panel = panel_of(text, freq=freq)
        assert panel.target[:, 0].tolist() == [len(labels)] * len(labels)
        assert any("stacks monthly, quarterly, yearly" in note for note in panel.notes)
        assert (later(text, panel).target == panel.target).all()


def test_totals_of_longer_periods_are_not_taken_for_readings(panel_of):
    months = pd.DataFrame({"ds": pd.date_range("2020", periods=24, freq="MS"), "y": 3000.0, "unique_id": "a"})
    days = pd.DataFrame({"ds": pd.date_range("2022", periods=99), "y": 100.0, "unique_id": "a"})
    for parts in (months, days), (months, months[::3].assign(unique_id="b")):
        with pytest.raises(InputError, match="longer step"):
            panel_of(pd.concat(parts))
    codes = [100 * year + period for year in (2021, 2022) for period in range(1, 14)]
    with pytest.raises(InputError, match="period 13 is the total"):
        panel_of(pd.DataFrame({"ds": codes, "y": [*range(12), 66] * 2}))


@pytest.mark.parametrize("name", ["Id", "unique_id"])
def test_a_column_that_numbers_the_rows_is_neither_series_nor_target(panel_of, name):
    lines = [f"{1000 + 7 * order},2024-01-{11 + order // 2},5" for order in range(20)]
    panel = panel_of(f"{name},date,total\n" + "\n".join(lines), freq="1d", aggregate="sum")
    assert panel.target[:, 0].tolist() == [10] * 10


@pytest.mark.parametrize("further", ["", "{}"])
def test_an_order_number_is_no_series(panel_of, further):
    lines = [
        f"{order if line == 0 else further.format(order)},2024-01-{11 + order // 2},5"
        for order in range(20)
        for line in range(2)
    ]
    panel = panel_of("Id,date,total\n" + "\n".join(lines), target="total", freq="1d", aggregate="sum")
    assert panel.target[:, 0].tolist() == [20] * 10


def test_no_id_can_be_said(panel_of):
    text = "item_id,ds,y\na,1,1\na,2,2\nb,1,10\n,2,20\n"
    with pytest.raises(InputError, match="names no series"):
        panel_of(text)
    panel = panel_of(text, id="none", aggregate="sum")
    assert panel.target[:, 0].tolist() == later(text, panel).target[:, 0].tolist() == [11, 22]


TSF = """# A comment
@relation Shops
@attribute series_name string
@attribute region string
@attribute start_timestamp date
@frequency {}
@missing true
@data
T1:north:2020-01-31 00-30-00:1,?,3
T2:south:2020-03-31 00-30-00:4.5,5
"""


@pytest.mark.parametrize(
    ("frequency", "second"),
    [
        ("4_seconds", "2020-01-31 00:30:04"),
        ("minutely", "2020-01-31 00:31:00"),
        ("10_minutes", "2020-01-31 00:40:00"),
        ("half_hourly", "2020-01-31 01:00:00"),
        ("weekly", "2020-02-07 00:30:00"),
        ("monthly", "2020-02-29 00:30:00"),
        ("yearly", "2021-01-31 00:30:00"),
    ],
)
def test_tsf(rows_of, frequency, second):
    rows = rows_of(TSF.format(frequency), static="region")
    assert rows[1] == ("T1", second, None, "north") and [row[2] for row in rows] == [1, None, 3, 4.5, 5]


def test_tsf_without_dates_or_with_a_bad_line(panel_of, rows_of):
    text = "@relation Old\n@attribute series_name string\n@data\nT1:1,2\nT2:3,4\n"
    assert rows_of(text)[3] == ("T2", "1", 4)
    with pytest.raises(InputError, match=r"Line 5 .*'x'"):
        panel_of(text.replace("4", "x"))


def test_gluonts(panel_of, rows_of):
    series = {"start": "2021-01", "target": [1, "NaN", 3], "feat_dynamic_real": [[7, 8, 9, 10]]}
    text = "\n".join(json.dumps(series | {"item_id": name, "feat_static_cat": [5]}) for name in "ab")
    with pytest.raises(InputError, match='freq="1d"'):
        panel_of(text)
    options = {"freq": "1mo", "future": "feat_dynamic_real_0", "static": "feat_static_cat_0"}
    assert rows_of(text, **options)[6:] == [("b", "2021-03-01", 3, 9, 5), ("b", "2021-04-01", None, 10, 5)]
    assert later(text, panel_of(text, **options)).lengths.tolist() == [3, 3]


def test_a_series_of_month_ends_that_starts_in_a_short_month(rows_of):
    rows = rows_of('{"start": "2021-02-28", "target": [1, 2, 3]}', freq="1mo")
    assert [row[1] for row in rows] == ["2021-02-28", "2021-03-31", "2021-04-30"]
