import nbformat
from nbclient import NotebookClient

from tests.support.manual import ROOT


def test_the_notebook_runs_and_shows_tables_and_pictures(tmp_path):
    notebook = nbformat.read(ROOT / "docs" / "example.ipynb", as_version=4)
    NotebookClient(
        notebook, timeout=None, startup_timeout=600, resources={"metadata": {"path": tmp_path}}
    ).execute()
    shown = {
        cell.source.splitlines()[-1]: cell.outputs[-1].data
        for cell in notebook.cells
        if cell.get("outputs") and "data" in cell.outputs[-1]
    }
    assert "PHANTOM-1-0001" in shown["predictions"]["text/html"]
    assert "<table" in shown["evaluation"]["text/html"]
    assert sum("image/png" in data for data in shown.values()) == 2
