"""`models get mirai`, against a release of our own making on a loopback server."""

import shutil
from dataclasses import replace

import pytest

from mammocast import load_risk_model, predict
from mammocast.errors import ModelUnavailableError
from mammocast.files import sha256_of
from mammocast.models.folder import named_models
from mammocast.risk.mirai import release as published
from mammocast.workflows.install import get_model, import_mirai
from tests.support.dicom import write_exam
from tests.support.mirror import mirror
from tests.support.running import mammocast

MITS_FILES = published.RELEASE.files


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    monkeypatch.setattr(
        published, "PREPROCESSING", published.PREPROCESSING.model_copy(update={"rows": 128, "columns": 96})
    )


@pytest.fixture(scope="module")
def site(mirai_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "snapshots" / "calibrators").mkdir(parents=True)
    for path, released in zip(mirai_files, published.RELEASE.files, strict=True):
        shutil.copy(path, folder / "snapshots" / released.name)
    shutil.make_archive(folder / "snapshots", "zip", folder, "snapshots")
    shutil.make_archive(folder / "mirai_demo_data", "zip", write_exam(folder / "demo"))
    return folder


@pytest.fixture
def requested():
    return []


@pytest.fixture
def release(site, mirai_files, risk_model, requested, monkeypatch):
    risks = predict(site / "demo", tasks="risk", risk_model=risk_model).exams[0].risk.by_year
    files = [
        file._replace(sha256=sha256_of(path))
        for file, path in zip(published.RELEASE.files, mirai_files, strict=True)
    ]
    with mirror(site, requested) as url:
        rows = ((0.5,) * 5, tuple(risk + 4e-4 for risk in risks))
        monkeypatch.setattr(published, "RELEASE", published.Release(url, tuple(files), rows))
        yield published.RELEASE


def test_downloads_checks_and_becomes_the_default(release, site, requested, capsys):
    get_model("mirai")
    assert requested == ["/snapshots.zip", "/mirai_demo_data.zip"]
    assert "100%" in capsys.readouterr().err
    predictions = predict(site / "demo", tasks="risk")
    (card,) = predictions.cards
    assert [point.threshold for point in card.operating_points.values()] == [0.026, 0.030]
    assert "predicted risk factors" in card.calibration.fitted_on
    assert not card.exam_notes
    assert predictions.exams[0].risk


def test_local_zips_need_no_network(release, site, requested):
    zips = "--weights-zip", site / "snapshots.zip", "--demo-zip", site / "mirai_demo_data.zip"
    assert mammocast("models", "get", "mirai", *zips).status == 0
    assert not requested
    assert "mirai" in named_models()


def test_a_copy_in_the_home_folder_spares_the_download(release, site, home, requested):
    shutil.copytree(site / "snapshots", home / ".mirai" / "snapshots")
    assert [note.code for note in load_risk_model().card.exam_notes][-1] == "unverified_weights"
    get_model("mirai")
    assert requested == ["/mirai_demo_data.zip"]


def test_wrong_demo_risks_install_nothing(release, monkeypatch):
    further = tuple(risk + 2e-4 for risk in release.demo_risks[1])
    monkeypatch.setattr(published, "RELEASE", replace(release, demo_risks=(further,)))
    with pytest.raises(ModelUnavailableError, match="differ from the published"):
        get_model("mirai")
    assert "mirai" not in named_models()


def test_the_command_holds_files_to_mits_hashes(release, monkeypatch):
    monkeypatch.setattr(published, "RELEASE", replace(release, files=MITS_FILES))
    status, output = mammocast("models", "get", "mirai", "--url", release.url)
    assert status == 1
    assert "SHA-256" in output
    assert "mirai" not in named_models()


def test_a_failed_download_names_the_offline_way(release):
    with pytest.raises(ModelUnavailableError, match=r"404.*`weights` and `demo`"):
        get_model("mirai", url=f"{release.url}/nowhere")


def test_only_the_released_hashes_get_the_released_card(release, mirai_files, tmp_path, monkeypatch):
    assert import_mirai(*mirai_files, tmp_path / "released").accuracy
    monkeypatch.setattr(published, "RELEASE", replace(release, files=(*release.files[:2], MITS_FILES[2])))
    card = import_mirai(*mirai_files, tmp_path / "other")
    assert (card.accuracy, card.operating_points) == ((), {})
    assert [note.code for note in card.exam_notes][-1] == "unverified_weights"
