import itertools

import pytest
from PIL import Image

from tests.support.dicom import write_exam
from tests.support.service import Brightness, Listening, Stepped

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def risk_only(risk_folder):
    return "--tasks", "risk", "--risk-model", risk_folder


@pytest.fixture(autouse=True)
def plain_summaries(monkeypatch):
    """Drawing the summary picture would take most of these tests' time, and has tests of its own."""
    monkeypatch.setattr("mammocast.reports.dicom.summary._picture", lambda *_: Image.new("RGB", (8, 8)))


@pytest.fixture
def service(tmp_path):
    return Stepped(tmp_path / "data")


@pytest.fixture(scope="session")
def served(risk_model, tmp_path_factory):
    """One running silent trial for many tests, each with studies of its own."""
    data = tmp_path_factory.mktemp("service") / "data"
    with Listening(Stepped(data, [Brightness(), risk_model], quiet_seconds=0.3)) as listening:
        listening.service.start()
        yield listening


@pytest.fixture
def new_study(tmp_path):
    def write(**tags):
        number = next(_numbers)
        tags = {"StudyInstanceUID": f"1.2.{number}", "PatientID": f"P{number}", "seed": number % 7} | tags
        folder = write_exam(tmp_path / str(number), SeriesInstanceUID=f"1.3.{number}", **tags)
        return tags["StudyInstanceUID"], sorted(folder.iterdir())

    return write
