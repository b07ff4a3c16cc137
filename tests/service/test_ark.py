import csv
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pydicom
import pytest

from mammocast import predict
from tests.support.dicom import save


@pytest.fixture
def ask(served):
    def post(files, **options):
        parts = [("dicom", (path.name, path.read_bytes())) for path in files]
        return served.web.post("/ark/dicom/files", files=parts, data={"data": json.dumps(options)})

    return post


@pytest.fixture
def expected(risk_model):
    def predictions(files):
        (exam,) = predict(files, tasks="risk", risk_model=risk_model).exams
        return {f"Year {year}": round(risk, 4) for year, risk in enumerate(exam.risk.by_year, 1)}

    return predictions


def test_the_shapes_of_arks_answers(served, ask, expected, new_study):
    info = served.web.get("/ark/info").json()
    assert (list(info["data"]), info["message"], info["statusCode"]) == (
        ["apiVersion", "modelName", "modelVersion"],
        None,
        200,
    )

    uid, files = new_study(PatientID="=1+1")
    metadata = {"mrn": "7", "PatientID": "posing"}
    answer = ask(files, metadata=metadata, dcmtk=True, window_method="minmax").json()
    assert re.fullmatch(r"\d+\.\d\ds", answer.pop("runtime"))
    assert any("unverified weights" in note for note in answer.pop("notes"))
    data = {"predictions": expected(files)}
    assert answer == {"data": data, "message": None, "statusCode": 200, "metadata": metadata}

    saved = json.loads(served.web.get("/ark/scores").text.splitlines()[-1])
    assert (
        saved.items()
        >= (data | info["data"] | {"mrn": "7", "PatientID": "=1+1", "StudyInstanceUID": uid}).items()
    )
    *_, row = csv.DictReader(io.StringIO(served.web.get("/ark/scores?format=csv").text))
    assert (row["PatientID"], float(row["Year 5"])) == ("'=1+1", data["predictions"]["Year 5"])

    answer = served.stow(files, "/ark/dicom-web/studies/ignored").json()
    assert (answer["data"], answer["00081198"]) == (data, {"vr": "SQ", "Value": []})
    assert [item["00081155"]["Value"] for item in answer["00081199"]["Value"]] == [[uid]] * 4
    wrong = served.web.post("/ark/dicom-web/studies", content=b"x")
    assert (wrong.status_code, wrong.headers["Content-Type"].split(";")[0]) == (400, "text/plain")
    assert served.web.get(f"/api/studies/{uid}").status_code == 404


def test_requests_cannot_mix(served, ask, expected, new_study):
    """Every exam's files have the same names and the same UIDs."""
    exams = [new_study(seed=seed, StudyInstanceUID="1.1", PatientID="same")[1] for seed in range(4)]
    with ThreadPoolExecutor(8) as pool:
        answers = [answer.json()["data"]["predictions"] for answer in pool.map(ask, exams * 2)]
    assert answers == [*map(expected, exams)] * 2
    assert len({one["Year 5"] for one in answers}) > 2

    incomplete = ask(exams[0][:3])
    assert (incomplete.status_code, incomplete.json()["data"]) == (400, None)
    assert "missing R MLO" in incomplete.json()["message"]
    assert "several studies" in ask([*exams[0][:3], new_study()[1][3]]).json()["message"]
    assert not list((served.data / "incoming").iterdir())


def test_one_visit_whose_files_were_each_given_a_study_uid_is_one_exam(ask, expected, new_study):
    _, files = new_study()
    whole = expected(files)
    for number, path in enumerate(files):
        dataset = pydicom.dcmread(path)
        dataset.StudyInstanceUID = f"1.9.{number}"
        save(dataset, path)
    assert ask(files).json()["data"]["predictions"] == whole


@pytest.mark.parametrize(
    "options", [{"dcmtk": False}, {"window_method": "auto"}, {"threads": 2}, {"metadata": float("nan")}]
)
def test_an_option_that_we_cannot_honour_is_refused(ask, new_study, options):
    answer = ask(new_study()[1], **options)
    assert (answer.status_code, answer.json()["statusCode"], answer.json()["data"]) == (400, 400, None)


def test_no_address_is_fetched(served):
    answer = served.web.post("/ark/dicom/uri", json={"uri": f"{served.web.base_url}/exam.zip"})
    assert (answer.status_code, "never fetches" in answer.json()["message"]) == (400, True)
    assert "exam.zip" not in (served.data / "audit.jsonl").read_text()
