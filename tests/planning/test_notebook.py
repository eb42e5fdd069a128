"""The example notebook, in a real Jupyter kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).parents[2] / "examples" / "forecast.ipynb"


def test_every_cell_runs_and_shows_its_result(tmp_path):
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": str(tmp_path)}}).execute()
    _, run, table, figure, backtest = (
        cell.outputs[-1].data for cell in notebook.cells if cell.cell_type == "code"
    )
    assert "Forecast of sales" in run["text/html"] and "Backtest of theta" in backtest["text/html"]
    assert 'class="dataframe"' in table["text/html"] and "q0.95" in table["text/plain"]
    assert figure["image/png"]
