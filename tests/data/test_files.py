"""Each messy file reads as the clean one does, or stops with the flag that settles it."""

import gzip
import io
import json
import random
import sys
import zipfile
from contextlib import suppress
from datetime import date, time

import numpy as np
import polars as pl
import pytest
import xlsxwriter

from zoo.data.options import DataOptions
from zoo.data.reading import read
from zoo.messages import InputError

DAYS = [f"2024-03-{day}" for day in range(11, 19)]
VALUES = [1234.5, -7.25, 0.5, 12.0, 1000000.75, 3.5, 4.5, 8.0]
CLEAN = list(zip(DAYS, VALUES, strict=True))
BODY = "".join(f"{day},{value}\n" for day, value in CLEAN)
CSV = "date,sales\n" + BODY
EUROPEAN = CSV.replace(",", ";").replace(".", ",")


def zipped(**files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def workbook(**sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return buffer.getvalue()


SHEET = [("date", "sales"), *((date.fromisoformat(day), value) for day, value in CLEAN)]
SAME = {
    "tabs": CSV.replace(",", "\t"),
    "pipes": CSV.replace(",", " | "),
    "spaces": CSV.replace(",", "   "),
    "semicolons": EUROPEAN,
    "sep line": "sep=;\n" + EUROPEAN,
    "bare CR": CSV.replace("\n", "\r"),
    "doubled CR": CSV.replace("\n", "\r\r\n"),
    "BOM": CSV.encode("utf-8-sig"),
    "UTF-16": CSV.encode("utf-16"),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped(data=CSV),
    "title": "Sales, by day, 2024\n\n" + CSV,
    "padded title": "Sales report,\n,\n" + CSV,
    "preamble": "Source,Our shop\nExported,2024-04-01\nRows,8\n\n" + CSV,
    "preamble without a blank": "Source,Our shop\nUnit,Euros\n" + CSV,
    "comments": "# made by, our system\n# on 2024-04-01\n" + CSV,
    "units row": "date,sales\nday,EUR\n" + BODY,
    "footer": CSV + "\nSource: our shop, 2024\nPage 1 of 1\n",
    "total": CSV + "Total,1001256.5\n",
    "blank rows": CSV.replace("\n", "\n,\n"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "joined files": CSV.replace(DAYS[4], "date,sales\n" + DAYS[4]),
    "no header": BODY,
    "unnamed index": ",sales\n" + BODY,
    "row numbers": ",date,sales\n" + "".join(f"{n},{line}\n" for n, line in enumerate(BODY.split())),
    "newest first": "date,sales\n" + "\n".join(BODY.split()[::-1]),
    "value first": "SALES,DATE\n" + "".join(f"{value},{day}\n" for day, value in CLEAN),
    "ticker header": "Price,Close,Open\nTicker,X,X\nDate,,\n" + BODY.replace("\n", ",1\n"),
    "JSON Lines": "\n".join(json.dumps({"date": day, "sales": value}) for day, value in CLEAN),
    "JSON": json.dumps([{"date": day, "sales": value} for day, value in CLEAN], indent=1),
    "Excel": workbook(
        Notes=[["About"], ["Our sales"]], Data=[["Title"], [], *SHEET, [], ["Source: us"]], Empty=[]
    ),
}


@pytest.mark.parametrize("kind", SAME)
def test_reads_as_the_clean_file(rows_of, kind):
    assert [row[1:] for row in rows_of(SAME[kind])] == CLEAN


@pytest.mark.parametrize("kind", ["title", "footer", "total", "units row", "joined files", "no header"])
def test_says_what_it_skipped(panel_of, kind):
    assert any(note.startswith(("Skipped", "There is no header")) for note in panel_of(SAME[kind]).notes)


@pytest.mark.parametrize(
    ("encoding", "name"),
    [("cp1252", "São Paulo"), ("cp1252", "°C"), ("utf-8", "Teë Mîvö-Duçnélî"), ("utf-8", "👩‍🎨 €2")],
)
def test_encodings(panel_of, encoding, name):
    assert panel_of(CSV.replace("sales", name).encode(encoding)).schema.targets == (name,)


def test_a_named_encoding(panel_of):
    assert panel_of(CSV.replace("sales", "Łódź").encode("cp1250"), encoding="cp1250").schema.targets == (
        "Łódź",
    )


def numbers(*cells, separator=";"):
    return f"ds{separator}y\n" + "".join(f'{step}{separator}"{cell}"\n' for step, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (("1,234.50", "12", "1,000"), (1234.5, 12, 1000)),
        (("1.234,50", "12", "1.000"), (1234.5, 12, 1000)),
        (("1 234,5", "1\u202f000", "-,5"), (1234.5, 1000, -0.5)),
        (("1'234.5", "\u22123", "+4"), (1234.5, -3, 4)),
        (("1,23,456.5", "1e3", "-.18"), (123456.5, 1000, -0.18)),
        (("$1,200.00", "($3.50)", "-$4"), (1200, -3.5, -4)),
        (("12,5 €", "3-", "1.000 €"), (12.5, -3, 1000)),
        (("12.5%", "3 %", "-1%"), (12.5, 3, -1)),
        (("0,125", "1,250", "2,500"), (0.125, 1.25, 2.5)),
        (("1", "NA", "#N/A", "-", "..", "***", "null", "2"), (1, *[np.nan] * 6, 2)),
        (("1", "-999", "inf", "2"), (1, np.nan, np.nan, 2)),
        (("-500", "-999", "2"), (-500, -999, 2)),
    ],
)
def test_number_spellings(panel_of, cells, values):
    np.testing.assert_array_equal(panel_of(numbers(*cells)).target[:, 0], values)


def test_a_mark_that_no_cell_settles(panel_of):
    text = numbers("125.022", "117.618")
    with pytest.raises(InputError, match=r'125\.022.*thousands="\.".*thousands="none"'):
        panel_of(text)
    assert panel_of(text, thousands=".").target[0, 0] == 125022
    assert panel_of(text, thousands="none").target[0, 0] == 125.022
    assert panel_of(numbers("125.022", "117.618", separator=",")).target[0, 0] == 125.022
    assert panel_of("ds;y;price\n1;125.022;2,5\n2;117.618;3,25\n").target[0, 0] == 125022


def test_a_few_unreadable_cells_are_named(panel_of):
    panel = panel_of(numbers(*range(10), "?0.2", 11))
    assert np.isnan(panel.target[10, 0]) and "'?0.2' on line 12" in panel.notes[0]


def test_one_column(panel_of):
    np.testing.assert_array_equal(
        panel_of("load\n1,5\n2,5\n\n4\n5,25\n").target[:, 0], [1.5, 2.5, np.nan, 4, 5.25]
    )
    np.testing.assert_array_equal(panel_of("3\n1\n2\n").target[:, 0], [3, 1, 2])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "nothing in file"),
        ("ds,y\n", "no rows"),
        (bytes(range(256)) * 4, "not CSV"),
        (b"PAR1 cut short", "Cannot read"),
        (gzip.compress(CSV.encode())[:-9], "Cannot unpack"),
        (zipped(a=CSV, b=CSV), "holds 2 files"),
        ('{"ds": 1, "y": 2}\n{"ds": 2,', "Line 2"),
        (CSV.replace("1234.5", "1,234.5"), "Line 2 .* more cells"),
        (CSV.replace("0.5", '"0.5'), "quote opens on line 4"),
        (numbers("1.5", "2,5", "3.5"), "another decimal mark"),
        (numbers("$1", "€2"), "mixes"),
        (numbers("low", "high", "low"), "should hold numbers"),
        ("date,sales,price\n" + BODY.replace("\n", ",2\n"), 'target="sales" .*wide=True'),
        (workbook(A=SHEET, B=SHEET), 'sheet="A"'),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_refusals(panel_of, source, message):
    with pytest.raises(InputError, match=message):
        panel_of(source)


def test_unpacking_has_a_limit(panel_of):
    with pytest.raises(InputError, match="limit"):
        panel_of(gzip.compress(b"1\n" * (41 << 20), 1))


def test_excel_keeps_digits_ids_and_clock_times(rows_of):
    rows = [("007", date(2024, 1, 1), time(hour), 1e-11 * np.pi * (hour + 1)) for hour in range(4)]
    found = rows_of(workbook(A=SHEET, B=[("id", "date", "time", "y"), *rows]), sheet="b")
    assert found[1] == ("007", "2024-01-01 01:00:00", pytest.approx(2e-11 * np.pi, rel=1e-14, abs=0))


def test_large_files_are_split_in_the_same_way(rows_of, monkeypatch):
    monkeypatch.setattr("zoo.data.ingest.files.delimited._LARGE", 0)
    for kind in "title", "footer", "semicolons", "blank rows", "preamble":
        assert [row[1:] for row in rows_of(SAME[kind])] == CLEAN


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert read("-", DataOptions()).target[:, 0].tolist() == VALUES


def test_a_folder_of_parquet_files(rows_of, tmp_path):
    for store in "007", "a%2Fb":
        (tmp_path / f"store={store}").mkdir()
        pl.DataFrame({"ds": [1, 2], "y": [3, 4]}).write_parquet(
            tmp_path / f"store={store}" / "part[0].parquet"
        )
    assert [row[0] for row in rows_of(tmp_path)] == ["007", "007", "a/b", "a/b"]


def test_wide(rows_of):
    text = "month,North,South,East,Closed\n2024-01,1,2,3,\n2024-02,4,-,6,\n"
    assert rows_of(text)[4:] == [("South", "2024-01-01", 2), ("South", "2024-02-01", None)]
    assert {row[0] for row in rows_of(text, wide=True, target="north,East")} == {"North", "East"}
    assert rows_of("date,101,102\n2024-01-01,1,2\n2024-01-02,3,4\n", wide=True)[3] == ("102", "2024-01-02", 4)


@pytest.mark.parametrize(
    ("header", "second"),
    [
        ("2019,2020,2021", "2020-01-01"),
        ("2019 [YR2019],2020 [YR2020],2021 [YR2021]", "2020-01-01"),
        ("1/22/20,1/23/20,1/24/20", "2020-01-23"),
        ("Jan 2020,Feb 2020,Mar 2020", "2020-02-01"),
    ],
)
def test_times_across(rows_of, header, second):
    rows = rows_of(f"Measure,Country,{header}\nPhones,Chad,1,2,3\nPhones,Peru,4,5,6\n")
    assert rows[4] == ("Peru", second, 5) and len(rows) == 6


def test_rows_named_by_columns_with_blanks(rows_of):
    text = "State,Country,Lat,2020,2021\n,Chad,1.5,1,2\nA,China,2.5,3,4\nB,China,3.5,5,6\n,Peru,4.5,7,8\n"
    assert [row[0] for row in rows_of(text)[::2]] == ["Chad/", "China/A", "China/B", "Peru/"]
    assert [row[0] for row in rows_of("kind,2020,2021\nx,1,2\nx,3,4\nz,5,6\n")[::2]] == [0, 1, 2]


def test_series_of_different_periods_are_not_joined(panel_of):
    lines = [f"{'ab'[step < 14]},2024-01-{step},1" for step in (*range(20, 24), *range(10, 14))]
    assert panel_of("market,date,price\n" + "\n".join(lines)).ids.tolist() == ["a", "b"]


def test_numbered_steps_across(rows_of):
    text = "id," + ",".join(f"d_{n}" for n in range(1, 11)) + "\na" + ",1" * 10 + "\nb" + ",2" * 10
    assert rows_of(text)[10] == ("b", "1", 2)


def test_months_across(rows_of):
    months = "Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec"
    lines = [
        f"{year}," + ",".join(str(year + month / 100) for month in range(12)) + ",0" for year in (2020, 2021)
    ]
    rows = rows_of(f"Anomalies\nYear,{months},Annual\n" + "\n".join(lines))
    assert len(rows) == 24 and rows[13][1:] == ("2021-02-01", 2021.01)


def test_hours_across(rows_of):
    text = "date," + ",".join(f"H{hour}" for hour in range(1, 25))
    text += "".join(f"\n2024-01-0{day}," + ",".join(map(str, range(24))) for day in (1, 2))
    assert rows_of(text)[25][1:] == ("2024-01-02 01:00:00", 1)


def test_damaged_files_are_read_or_refused(panel_of):
    chance, done = random.Random(0), 0
    texts = [text for text in SAME.values() if isinstance(text, str)]
    for _ in range(50):
        text = list(chance.choice(texts))
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(text))
            text[at : at + chance.choice((0, 1, 9))] = chance.choice((*',;"\n -.:/9é', "", "1e999", "9" * 25))
        with suppress(InputError):
            done += len(panel_of("".join(text)))
    assert done > 12
