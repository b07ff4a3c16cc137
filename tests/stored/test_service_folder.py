import csv

from tests.support.running import rows
from tests.support.service import Served


def test_the_stored_data_folder_serves_its_tables_reports_and_objects(stored):
    with Served(stored / "service", "--tasks", "detection", "--detector", stored / "detector") as served:
        for name in ("exam_scores", "image_scores", "findings"):
            now = [*csv.DictReader(served.web.get(f"/api/tables/{name}.csv").text.splitlines())]
            for old, new in zip(rows(stored / f"service_{name}.csv"), now, strict=True):
                assert all(model in new["models"] for model in old.pop("models").split("; "))
                assert old.items() <= new.items()
        studies = served.web.get("/api/studies").json()
        assert [study["state"] for study in studies] == ["scored", "scored"]
        uid, folder = studies[0]["study_uid"], studies[0]["id"]
        assert served.web.get(f"/api/studies/{uid}/dicom/cad.dcm").content[128:132] == b"DICM"
        assert "Detection score" in served.web.get(f"/report_pages/{folder}/index.html").text
        assert "Year 5" in served.web.get("/ark/scores").text
