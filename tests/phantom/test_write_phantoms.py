import pytest

from mammocast.errors import MammocastError
from mammocast.exams.archive import inspect
from mammocast.workflows.phantom import write_phantoms


@pytest.mark.parametrize("risk", [False, True])
def test_patients_of_different_seeds_have_different_ids(tmp_path, risk):
    folders = [write_phantoms(str(tmp_path / str(seed)), seed=seed, rows=200, risk=risk) for seed in (1, 2)]
    assert len({exam.identity.patient_id for exam in inspect(folders).exams}) == 2


@pytest.mark.parametrize(
    "options", [{"patients": 0}, {"rows": 10}, {"cancer_fraction": 2}, {"dbt": True, "risk": True}], ids=str
)
def test_options_are_checked_before_anything_is_written(tmp_path, options):
    with pytest.raises(MammocastError, match=next(iter(options))):
        write_phantoms(tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
