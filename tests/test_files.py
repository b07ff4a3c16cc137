import pytest
from hypothesis import given
from hypothesis import strategies as st

from mammocast.errors import MammocastError
from mammocast.files import atomic_path, locked, read_csv_columns, write_csv
from tests.support.running import rows


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "table.csv"
    target.write_text("old")

    def failing_rows():
        yield ["new"]
        raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        write_csv(target, ["name"], failing_rows())
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("table.csv", "old")]


def test_a_folder_appears_only_when_whole(tmp_path):
    with atomic_path(tmp_path / "model") as draft:
        draft.mkdir()
        (draft / "part").touch()
        assert not (tmp_path / "model").exists()
    assert (tmp_path / "model" / "part").exists()


def test_an_empty_folder_is_replaced_even_where_renaming_cannot_do_it(tmp_path, monkeypatch):
    def replace_as_on_windows(draft, target):
        if target.is_dir():
            raise PermissionError("Access is denied")
        draft.rename(target)

    def write(name):
        with atomic_path(tmp_path / "model") as draft:
            draft.mkdir()
            (draft / name).touch()

    monkeypatch.setattr(type(tmp_path), "replace", replace_as_on_windows)
    (tmp_path / "model").mkdir()
    write("first")
    with pytest.raises(OSError, match="not empty"):
        write("second")
    assert [path.name for path in tmp_path.rglob("*")] == ["model", "first"]


@given(st.text("=+-@'a1,\" \n", max_size=6))
def test_text_is_no_formula_and_reads_back_unchanged(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "guarded.csv"
    write_csv(path, ["text", "number"], [[text, -1.5]])
    assert not rows(path)[0]["text"].startswith(("=", "+", "-", "@"))
    assert list(read_csv_columns(path, ["text", "number"])) == [(text, "-1.5")]


def test_a_locked_folder_refuses_a_second_run(tmp_path):
    with locked(tmp_path), pytest.raises(MammocastError, match="Another run"), locked(tmp_path):
        pass
