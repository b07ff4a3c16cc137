"""`models get mirai`, against a release of our own making on a loopback server."""

import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mammocast import load_risk_model, predict
from mammocast.errors import ModelUnavailableError
from mammocast.files import sha256_of
from mammocast.models.folder import named_models
from mammocast.risk.mirai import release as published
from mammocast.workflows.mirai import get_mirai, import_mirai
from tests.support.dicom import write_exam
from tests.support.running import mammocast


@pytest.fixture(autouse=True)
def small_pictures(monkeypatch):
    monkeypatch.setattr(
        published, "PREPROCESSING", published.PREPROCESSING.model_copy(update={"rows": 128, "columns": 96})
    )
    monkeypatch.setenv("no_proxy", "127.0.0.1")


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
def release(site, mirai_files, risk_model, requested):
    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requested.append(self.path)

    risks = predict(site / "demo", tasks="risk", risk_model=risk_model).exams[0].risk.by_year
    files = [
        file._replace(sha256=sha256_of(path))
        for file, path in zip(published.RELEASE.files, mirai_files, strict=True)
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        rows = ((0.5,) * 5, tuple(risk + 4e-4 for risk in risks))
        yield published.Release(f"http://127.0.0.1:{server.server_port}", tuple(files), rows)
        server.shutdown()


def test_downloads_checks_and_becomes_the_default(release, site, requested, capsys):
    get_mirai(release=release, show_progress=True)
    assert requested == ["/snapshots.zip", "/mirai_demo_data.zip"]
    assert "100%" in capsys.readouterr().err
    predictions = predict(site / "demo", tasks="risk")
    (card,) = predictions.cards
    assert [point.threshold for point in card.operating_points.values()] == [0.026, 0.030]
    assert "predicted risk factors" in card.calibration.fitted_on
    assert not card.exam_notes
    assert predictions.exams[0].risk


def test_local_zips_need_no_network(release, site, requested):
    get_mirai(weights_zip=site / "snapshots.zip", demo_zip=site / "mirai_demo_data.zip", release=release)
    assert not requested
    assert "mirai" in named_models()


def test_a_copy_in_the_home_folder_spares_the_download(release, site, home, requested):
    shutil.copytree(site / "snapshots", home / ".mirai" / "snapshots")
    assert [note.code for note in load_risk_model().card.exam_notes][-1] == "unverified_weights"
    get_mirai(release=release)
    assert requested == ["/mirai_demo_data.zip"]


def test_wrong_demo_risks_install_nothing(release):
    with pytest.raises(ModelUnavailableError, match="differ from the published"):
        get_mirai(
            release=replace(release, demo_risks=(tuple(risk + 2e-4 for risk in release.demo_risks[1]),))
        )
    assert "mirai" not in named_models()


def test_the_command_holds_files_to_mits_hashes(release):
    status, output = mammocast("models", "get", "mirai", "--url", release.url)
    assert status == 1
    assert "SHA-256" in output
    assert "mirai" not in named_models()


def test_a_failed_download_names_the_offline_way(release):
    with pytest.raises(ModelUnavailableError, match=r"404.*--weights-zip"):
        get_mirai(release=replace(release, url=f"{release.url}/nowhere"))


def test_only_the_released_hashes_get_the_released_card(release, mirai_files, tmp_path):
    assert import_mirai(*mirai_files, tmp_path / "released", release).accuracy
    other_calibrator = replace(release, files=(*release.files[:2], published.RELEASE.files[2]))
    card = import_mirai(*mirai_files, tmp_path / "other", other_calibrator)
    assert (card.accuracy, card.operating_points) == ((), {})
    assert [note.code for note in card.exam_notes][-1] == "unverified_weights"
