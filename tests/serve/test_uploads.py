"""Workbooks are read within the limits, and nothing that a caller sends is taken for a path or a URL."""

import io
import socket
import zipfile

import pytest
from xlsxwriter import Workbook

FORECAST = "/models/plain/forecast"


def workbook(**more_cells):
    content = io.BytesIO()
    with Workbook(content) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("ds", "y"), (1, 4), (2, 9)]):
            sheet.write_row(number, 0, row)
        for place, cells in more_cells.items():
            sheet.write_column(place, cells)
    return content.getvalue()


def archive(name, content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr(name, content)
    return packed.getvalue()


def test_a_workbook_is_forecast(server):
    assert server.post(FORECAST, workbook()).json()["rows"][0]["forecast"] == pytest.approx(9)


@pytest.mark.parametrize(
    ("content", "status"),
    [
        (workbook(CZ9000=[1]), 413),
        (workbook(C1=["x" * 30_000] * 1200), 413),
        (archive("xl/workbook.xml", " " * 9_000_000), 413),
        (archive("sales.csv", "ds,y\n1,4\n"), 415),
        (workbook()[:500], 415),
    ],
    ids=["a stray cell", "repeated text", "large once unpacked", "no workbook", "cut short"],
)
def test_a_workbook_that_is_too_large_or_damaged_is_refused(server, content, status):
    reply = server.post(FORECAST, files={"file": ("book.xlsx", content)})
    assert reply.status_code == status and "book.xlsx" in reply.json()["error"]


def test_no_url_or_path_is_opened(server, tmp_path):
    (tmp_path / "a.csv").write_text("ds,y\n1,4\n")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        for place in f"http://{address}/a.csv", f"postgresql://{address}/db", str(tmp_path / "a.csv"):
            for sent in (
                {"body": place},
                {"body": {"rows": place}},
                {"body": {"rows": place, "query": "select 1"}},
                {"body": {"rows": [{"ds": 1, "y": 4}], "future": place}},
                {"files": {"file": (None, place)}},
                {"files": {"file": (place, b"")}, "params": {"query": "select 1"}},
            ):
                assert server.post(FORECAST, **sent).status_code == 400
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
