"""The quick way to read a plain CSV gives the table that the full search would."""

import random

from zoo.data.ingest.files.delimited import read_delimited
from zoo.data.ingest.files.plain import read_plain
from zoo.data.ingest.files.tables import Choice
from zoo.data.ingest.table import Upload

COLUMNS = {
    "shop": ["007", "Café Nord", "Total", "NA", "a"],
    "date": ["2024-01-31", "31.01.2024", "2024-02-01 10:00", "2024-02-01T10:00:00+01:00"],
    "step": ["1", "20"],
    "Unit price (EUR)": ["1.5", "", "-3e-7", "n/a", "$4"],
    "y": ["1", "2.125", "", "1", "2,5"],
}
ODD_LINES = [
    "",
    "Sales report",
    "Total,,5",
    "Total,5",
    "date,y",
    "# note",
    ",,",
    "1;2;3",
    ' 1,"a",2',
    "1,2,3,4,5,6",
]


def generated(seed):
    chance = random.Random(seed)
    names = chance.sample(list(COLUMNS), chance.randint(2, 5))
    rows = [[chance.choice(COLUMNS[name]) for name in names] for _ in range(chance.choice([1, 2, 9]))]
    if seed % 5 == 0:
        names, *rows = ([f'"{cell}"' if cell else "" for cell in row] for row in (names, *rows))
    lines = [",,;\t"[seed % 4].join(cells) for cells in (names, *rows)]
    if seed % 3 == 0:
        lines.insert(chance.randint(0, len(lines)), chance.choice(ODD_LINES))
    end = chance.choice(["\n", "\r\n"])
    return Upload(
        "a.csv", (chance.choice(["", "\ufeff"]) + end.join(lines) + chance.choice(["", end])).encode()
    )


def described(table):
    cells = {name: column.to_list() for name, column in table.columns.items()}
    return list(cells.items()), table.lines.tolist(), table.separator, table.notes


def test_both_ways_agree():
    plain = [(file, table) for file in map(generated, range(60)) if (table := read_plain(file))]
    assert 15 < len(plain) < 50
    for file, table in plain:
        assert described(table) == described(read_delimited(file, "utf_8", Choice())), file.content
