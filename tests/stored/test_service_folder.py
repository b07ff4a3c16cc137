import csv
import sqlite3
from contextlib import closing

import pydicom
import pytest

from mammocast.files import sha256_of
from mammocast.pacs.address import Pacs
from tests.support.running import free_port, rows
from tests.support.service import Listening, Stepped, changed, traces

FIRST = "2a1bd6807da44321402cde93"


def change_old_queue(folder, statements):
    with closing(sqlite3.connect(folder / "queue.sqlite")) as database:
        database.executescript(statements)


def test_the_stored_data_folder_keeps_every_file_and_serves_its_tables_reports_and_objects(stored):
    files = {path: sha256_of(path) for path in (stored / "service").glob("*/**/*.*")}
    log = (stored / "service/audit.jsonl").read_text()
    Stepped(stored / "service").database.close()
    with Listening(Stepped(stored / "service")) as served:
        for name in ("exam_scores", "image_scores", "findings"):
            now = [*csv.DictReader(served.web.get(f"/api/tables/{name}.csv").text.splitlines())]
            for old, new in zip(rows(stored / f"service_{name}.csv"), now, strict=True):
                assert all(model in new["models"] for model in old.pop("models").split("; "))
                assert old.items() <= new.items()
        studies = served.web.get("/api/studies").json()
        assert [(study["state"], study["images_held"]) for study in studies] == [("scored", 4)] * 2
        assert (studies[1]["detection_score"], studies[1]["flagged"]) == (pytest.approx(0.5983356), False)
        uid, folder = studies[0]["study_uid"], studies[0]["id"]
        assert served.web.get(f"/api/studies/{uid}/dicom/cad.dcm").content[128:132] == b"DICM"
        assert "Detection score" in served.web.get(f"/report_pages/{folder}/index.html").text
        assert "PHANTOM-5-0002" in served.web.get(f"/studies/{folder}").text
        assert "Year 5" in served.web.get("/ark/scores").text
    assert (len(files), {path: sha256_of(path) for path in files}) == (26, files)
    assert (stored / "service/audit.jsonl").read_text().startswith(log)


def test_an_old_study_can_be_corrected_and_its_patient_erased(stored):
    service = Stepped(stored / "service", dicom=True)
    image = next((stored / "service/images" / FIRST).iterdir())
    (copy := stored / "image.dcm").write_bytes(image.read_bytes())
    service.score([changed(copy, BreastImplantPresent="YES")])
    study = service.worklist.with_id(FIRST)
    assert (study["images_held"], "implant" in study["notes"]) == (4, True)
    objects = service.results.files(service.results.current(FIRST), "dicom_results")
    assert "version 2" in pydicom.dcmread(objects[0]).SeriesDescription

    assert service.erasure.erase_patient("PHANTOM-5-0001") == (1, 4, 2, 1, True)
    assert not traces(stored / "service", "PHANTOM-5-0001", "690542239698", study["study_uid"], FIRST)
    assert len(service.rows()) == 1


def test_deleted_images_and_unsent_results_of_the_old_format_are_understood(stored):
    folder = stored / "service"
    (late := stored / "late.dcm").write_bytes(next((folder / "images" / FIRST).iterdir()).read_bytes())
    change_old_queue(
        folder,
        f"""
        DELETE FROM images WHERE study = '{FIRST}';
        INSERT INTO results SELECT 3, study, NULL, made, 4, edition, models, list_row, tables, '', 0, 0, ''
        FROM results WHERE number = 2;
        UPDATE studies SET result = 3, revision = 9 WHERE result = 2;
        UPDATE results SET delivery = 'waiting';
        """,
    )
    service = Stepped(folder, pacs=Pacs.parse(f"dicom://PACS@127.0.0.1:{free_port()}"))
    deliveries = service.database.column("SELECT delivery FROM results ORDER BY number")
    assert (deliveries, service.worklist.counts()["waiting"]) == (["waiting", "superseded", "waiting"], 1)
    service.score([changed(late, SOPInstanceUID="1.8")])
    study = service.worklist.with_id(FIRST)
    assert (study["state"], study["detection_score"]) == ("incomplete", pytest.approx(0.5983356))
