"""Images that are corrected, late, stray or split between studies."""

import io

import numpy as np
import pydicom
import pytest

from mammocast import predict
from mammocast.pacs.address import Pacs
from mammocast.reports.tables import exam_row
from mammocast.service.inbox import study_id
from mammocast.service.worklist import Query
from tests.support.dicom import breast, encoded, mammogram, save
from tests.support.running import free_port
from tests.support.service import Brightness, Stepped, changed, pacs

SCORES = ("detection_score", "left_score", "right_score", "flagged", "note_codes")


def scores(row):
    return [row.get(column) for column in SCORES]


def predicted(files):
    (exam,) = predict(files, tasks="detection", detector=Brightness()).exams
    return scores(exam_row(exam))


@pytest.fixture
def beside_pacs(tmp_path):
    port = free_port()
    return Stepped(tmp_path / "data", pacs=Pacs.parse(f"dicom://PACS@127.0.0.1:{port}")), port


def send_all(service):
    while service.outbox.send_next():
        pass


@pytest.mark.parametrize(
    "tags", [{"ImageLaterality": "R"}, {"ViewPosition": "MLO"}, {"BreastImplantPresent": "YES"}]
)
def test_an_image_sent_again_with_a_corrected_tag_replaces_the_first(service, new_study, tags):
    uid, files = new_study()
    wrong = changed(files[0], **tags)
    for sent in ([wrong, *files[1:]], files, [wrong, *files[1:]]):
        service.score(sent)
        assert (service.worklist.study(uid)["images_held"], *map(scores, service.rows())) == (
            4,
            predicted(sent),
        )


def test_a_correction_may_be_mirrored_and_compressed_but_other_pictures_under_one_uid_all_stay(
    service, new_study, tmp_path
):
    uid, files = new_study(SOPInstanceUID="1.9")
    service.score(files)
    assert scores(service.rows()[0])[:3] == predicted(files)[:3]
    corrected = pydicom.dcmread(changed(files[0], ImageLaterality="R"))
    corrected.PixelData = corrected.pixel_array[:, ::-1].tobytes()
    corrected.AcquisitionTime = "120000"
    service.receive([save(encoded(corrected, pydicom.uid.JPEGLSLossless), tmp_path / "corrected.dcm")])
    assert sorted(image["laterality"] for image in service.worklist.images(study_id(uid))) == [*"LRRR"]


def test_a_corrected_name_or_birth_date_reaches_the_pacs(beside_pacs, new_study):
    (service, port), (_, files) = beside_pacs, new_study(PatientBirthDate="19600101")
    with pacs(port) as stored:
        for tags in ({}, {"PatientName": "Right^Name"}, {"PatientBirthDate": "19610101"}):
            service.score([changed(path, **tags) for path in files])
            send_all(service)
            assert all(stored[-1].get(keyword) == value for keyword, value in tags.items())
    assert len({dataset.SOPInstanceUID for dataset in stored}) == len(stored)


def test_a_superseded_result_is_never_sent(beside_pacs, new_study, monkeypatch):
    monkeypatch.setattr("mammocast.service.outbox._LONGEST_WAIT_SECONDS", 0)
    (service, port), (uid, files) = beside_pacs, new_study()
    service.score(files[:2])
    assert service.outbox.send_next()
    assert "could not be reached" in service.worklist.study(uid)["remark"]
    service.receive(files[2:])
    assert not service.outbox.send_next()
    service.score()
    with pacs(port) as stored:
        send_all(service)
    assert {dataset.SeriesDescription.rpartition(", ")[2] for dataset in stored} == {"version 2"}
    assert [result["delivery"] for result in service.worklist.history(study_id(uid))] == [
        "sent",
        "superseded",
    ]


def test_a_late_image_makes_a_result_that_cites_the_old_and_the_same_result_is_not_made_twice(
    new_study, tmp_path
):
    def report():
        files = service.results.files(service.results.current(study_id(uid)), "dicom_results")
        return next(path for path in files if path.stem == "measurements").read_bytes()

    service, (uid, files) = Stepped(tmp_path / "data", dicom=True), new_study()
    service.score(files[:3])
    (ours := tmp_path / "ours.dcm").write_bytes(first := report())
    service.receive([*files[:3], ours])
    assert service.worklist.study(uid)["state"] == "scored"
    service.inbox.score_again(study_id(uid))
    service.score()
    assert ("same result" in service.worklist.study(uid)["remark"], report()) == (True, first)

    service.score(files[3:])
    (cited,) = pydicom.dcmread(io.BytesIO(report())).PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == pydicom.dcmread(ours).SOPInstanceUID
    assert len([*service.settings.results_folder.iterdir()]) == 2


@pytest.mark.parametrize("first", [slice(2), slice(2, 4)])
def test_a_breast_that_comes_after_the_other_has_expired_loses_no_result(tmp_path, new_study, first):
    detectors, (uid, files) = [Brightness(), Brightness("other", 777)], new_study()
    service = Stepped(tmp_path / "data", detectors)
    service.score(files[first])
    service.expire()
    assert not [*service.settings.images_folder.iterdir()]
    service.score([path for path in files if path not in files[first]])

    (row,), expected = (
        service.rows(),
        exam_row(predict(files, tasks="detection", detector=detectors).exams[0]),
    )
    numbers = [
        column for column in expected if "score" in column.replace("views_scored", "") or "flag" in column
    ]
    assert (len(numbers), [*map(row.get, numbers)]) == (8, [*map(expected.get, numbers)])
    assert ("earlier_breast" in row["note_codes"], "one_breast" in row["note_codes"]) == (True, False)
    assert (service.worklist.study(uid)["state"], len(service.rows("image_scores.csv"))) == ("scored", 4)


def test_part_of_an_expired_study_that_is_forwarded_again_changes_nothing(tmp_path, new_study, risk_model):
    service, (uid, files) = Stepped(tmp_path / "data", [Brightness(), risk_model], dicom=True), new_study()
    service.score(files)
    service.expire()
    before = service.rows()
    for path in files[:3]:
        service.score([path])
        assert (service.worklist.study(uid)["state"], service.rows()) == ("scored", before)
    service.score(files[3:])
    assert "same result" in service.worklist.study(uid)["remark"]


def test_a_result_that_was_withdrawn_unsent_is_sent_when_it_holds_again(tmp_path, new_study):
    port, (uid, files) = free_port(), new_study(PatientID="A")
    service = Stepped(
        tmp_path / "data", pacs=Pacs.parse(f"dicom://PACS@127.0.0.1:{port}"), keep_report_seconds=0
    )
    service.score(files)
    service.score([changed(files[0], PatientID="B")])
    service.expire()
    service.score(files)
    with pacs(port):
        send_all(service)
    assert service.worklist.study(uid)["delivery"] == "sent"


def test_a_result_that_returns_after_one_without_objects_goes_out(beside_pacs, new_study):
    (service, _), (uid, files) = beside_pacs, new_study(views=[("L", "CC")])
    for sent in (files, [changed(files[0], BreastImplantPresent="YES")], files):
        service.score(sent)
    assert service.worklist.study(uid)["delivery"] == "waiting"


def test_a_study_that_cannot_be_completed_keeps_its_result_and_says_why(service, new_study, tmp_path):
    uid, files = new_study()
    service.score(files[:3])
    service.expire()
    (before,) = service.rows()
    service.score([changed(files[0], SOPInstanceUID="1.8", PresentationIntentType="FOR PROCESSING")])
    assert (service.worklist.study(uid)["state"], service.rows()) == ("scored", [before])

    service.score(files[3:])
    service.expire()
    (row,), study = service.rows(), service.worklist.study(uid)
    assert (study["state"], "L CC, L MLO, R CC" in study["remark"]) == ("incomplete", True)
    assert (scores(row)[:4], "outdated_result" in row["note_codes"]) == (scores(before)[:4], True)
    service.score(files[:3])
    assert scores(service.rows()[0])[:4] == predicted(files)[:4]


@pytest.mark.parametrize("has_expired", [False, True])
def test_a_late_image_of_another_patient_is_a_conflict_until_it_is_removed(
    beside_pacs, new_study, has_expired
):
    (service, port), (uid, files) = beside_pacs, new_study(PatientID="A")
    service.score(files)
    before = service.rows()
    with pacs(port) as stored:
        send_all(service)
        if has_expired:
            service.expire()
        service.receive([changed(files[0], PatientID="B", SOPInstanceUID="1.8")])
        assert (service.worklist.study(uid)["has_report"], service.rows()) == (False, [])
        service.score()
        study, sent = service.worklist.study(uid), len(stored)
        assert (study["state"], study["patient_id"], study["has_report"]) == ("conflict", "A / B", False)
        assert "patient ids: A, B; the PACS still holds an earlier result" in study["remark"]
        assert service.worklist.find(Query(show="outdated")) == ([study], 1)

        service.inbox.remove(
            [row for row in service.inbox.images_of(study["id"]) if row["patient_id"] == "B"]
        )
        service.score()
        send_all(service)
    assert (service.rows(), service.worklist.study(uid)["delivery"], len(stored)) == (before, "sent", sent)
    assert service.worklist.counts()["outdated"] == 0


def test_two_women_under_one_patient_id_are_a_conflict_too(service, new_study):
    uid, first = new_study(PatientID="A", PatientBirthDate="19500101", seed=0)
    _, second = new_study(PatientID="A", PatientBirthDate="19800101", seed=4, StudyInstanceUID=uid)
    service.score([*first, *second])
    groups = [image["exam_group"] for image in service.worklist.images(study_id(uid))]
    assert (service.worklist.study(uid)["state"], service.rows(), groups) == (
        "conflict",
        [],
        [1] * 4 + [2] * 4,
    )


def test_one_exam_under_two_study_uids_has_one_row_that_either_finds(service, new_study):
    uid, files = new_study(AccessionNumber="7")
    files[2:] = [changed(path, StudyInstanceUID="1.77") for path in files[2:]]
    service.score(files[:2])
    service.score(files[2:])
    (row,) = service.rows()
    assert scores(row) == predicted(files)
    assert [service.worklist.study(each)["detection_score"] for each in (uid, "1.77")] == [
        row["detection_score"]
    ] * 2
    assert service.database.value("SELECT count(*) FROM current_exams") == 1


def test_a_volume_that_arrives_as_one_file_a_slice_is_scored_as_predict_scores_it(service, tmp_path):
    tags = {
        "ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS"],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
    }
    files = [
        save(
            mammogram(
                np.roll(breast(), at, axis=0), InstanceNumber=at + 1, ImagePositionPatient=[0, 0, at], **tags
            ),
            tmp_path / f"{at}.dcm",
        )
        for at in range(12)
    ]
    service.score(files[::-1])
    assert (scores(service.rows()[0]), service.rows()[0]["left_score"] > 0) == (predicted(files), True)
    assert {row["kind"] for row in service.rows("image_scores.csv")} == {"tomosynthesis"}
