import itertools

import pytest

from tests.support.dicom import write_exam
from tests.support.service import Served

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def risk_only(risk_folder):
    return "--tasks", "risk", "--risk-model", risk_folder


@pytest.fixture(scope="session")
def served(risk_only, tmp_path_factory):
    """One silent trial for many tests, each with studies of its own."""
    options = "--quiet-seconds", 0.5, "--max-upload-gib", 0.6, "--min-free-gib", 0.1
    with Served(tmp_path_factory.mktemp("service") / "data", *risk_only, *options) as service:
        yield service


@pytest.fixture
def new_study(tmp_path):
    def write(**tags):
        number = next(_numbers)
        tags = {"StudyInstanceUID": f"1.2.{number}", "PatientID": f"P{number}", "seed": number % 7} | tags
        folder = write_exam(tmp_path / str(number), SeriesInstanceUID=f"1.3.{number}", **tags)
        return tags["StudyInstanceUID"], sorted(folder.iterdir())

    return write
