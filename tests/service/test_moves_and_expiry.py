"""Images that the PACS moves or rejects, and studies that change after their images have expired."""

import numpy as np
import pydicom
import pytest
from pydicom import uid

from mammocast.service.inbox import study_id
from tests.service.test_corrections import predicted, scores
from tests.support.dicom import breast, code, encoded, item, mammogram, save, save_all, slice_datasets
from tests.support.service import Stepped, changed, traces, with_priors


@pytest.mark.parametrize("meanwhile", ["nothing", "expiry", "compression"])
def test_images_that_are_moved_to_another_womans_study_leave_the_first(service, new_study, meanwhile):
    wrong, files = new_study(PatientID="WRONG")
    service.score(files)
    moved = [changed(path, PatientID="RIGHT", StudyInstanceUID="1.77") for path in files]
    if meanwhile == "expiry":
        service.expire()
    for path in moved if meanwhile == "compression" else ():
        save(encoded(pydicom.dcmread(path), uid.JPEGLSLossless), path)
    service.score(moved)
    assert [(row["patient_id"], scores(row)) for row in service.rows()] == [("RIGHT", predicted(files))]
    study = service.worklist.study(wrong)
    assert (study["state"], study["detection_score"], study["images_held"]) == ("not scorable", None, 0)
    assert len([*service.settings.images_folder.glob("*/*")]) == 4


def test_another_picture_under_the_same_uid_in_another_study_moves_nothing(service, new_study):
    for seed in (0, 1):
        service.score(new_study(views=[("L", "CC")], SOPInstanceUID="1.9", seed=seed)[1])
    assert len(service.rows()) == 2


@pytest.mark.parametrize(("title", "count"), [("113037", 2), ("113039", 4), ("113000", 4)])
def test_a_rejection_note_removes_the_images_that_it_names(service, new_study, tmp_path, title, count):
    study, files = new_study()
    named = [item(ReferencedSOPInstanceUID=pydicom.dcmread(path).SOPInstanceUID) for path in files[2:]]
    named += [item(ReferencedSOPInstanceUID=f"1.8.{number}") for number in range(3000)]
    evidence = item(StudyInstanceUID=study, ReferencedSeriesSequence=[item(ReferencedSOPSequence=named)])
    note = mammogram(
        SOPClassUID=uid.KeyObjectSelectionDocumentStorage,
        **{"Modality": "KO", "StudyInstanceUID": study, "Rows": None, "PixelData": None},
        ConceptNameCodeSequence=[code(title, "DCM")],
        CurrentRequestedProcedureEvidenceSequence=[evidence],
    )
    service.score(files)
    assert service.receive([save(note, tmp_path / "note.dcm")]) == {0}
    service.score()
    assert [*map(scores, service.rows())] == [predicted(files[:count])]


def test_a_breast_that_could_not_be_scored_still_counts_after_it_has_expired(service, new_study):
    _, files = new_study()
    files[:2] = [changed(path, BreastImplantPresent="YES") for path in files[:2]]
    service.score(files[:2])
    service.expire()
    service.score(files[2:])
    assert ([*map(scores, service.rows())], predicted(files)[0]) == ([predicted(files)], None)


def test_new_exposures_never_stand_in_for_expired_ones_but_copies_under_new_uids_do(service, new_study):
    study, files = new_study(PatientID="A", views=[("L", "CC")], seed=0)
    _, repeat = new_study(PatientID="A", views=[("L", "CC")], seed=1, StudyInstanceUID=study)
    service.score(files)
    service.expire()
    service.score(repeat)
    assert service.worklist.study(study)["state"] == "incomplete"
    service.score([changed(files[0], SOPInstanceUID="1.8")])
    assert [*map(scores, service.rows())] == [predicted([*files, *repeat])]


def test_half_of_an_expired_volume_is_never_scored_as_the_whole(service, tmp_path):
    slices = slice_datasets([np.roll(breast(), 3 * at, axis=0) for at in range(24)])
    folder = save_all([mammogram(breast(1)), *slices], tmp_path / "exam")
    files = [folder / f"{number}.dcm" for number in range(25)]
    service.score(files)
    service.expire()
    before = service.rows("image_scores.csv")
    service.score(files[:13])
    assert (service.worklist.study("1.2.3")["state"], service.rows("image_scores.csv")) == ("scored", before)


def test_an_expired_breast_is_not_joined_to_another_womans(service, new_study):
    study, files = new_study(PatientID="A", PatientBirthDate="19500101")
    service.score(files[:2])
    service.expire()
    service.score([changed(path, PatientBirthDate="19800101") for path in files[2:]])
    assert service.worklist.study(study)["state"] == "incomplete"


@pytest.mark.parametrize(
    ("patient", "earlier", "later"),
    [
        ("ANONYMOUS", {}, {}),
        ("A", {"PatientBirthDate": "19500101"}, {"PatientBirthDate": "19800101"}),
        ("A", {"PatientAge": "067Y"}, {"PatientAge": "040Y"}),
    ],
)
def test_an_id_that_several_women_share_finds_no_prior_or_risk_factor(
    tmp_path, new_study, risk_model, patient, earlier, later
):
    service = Stepped(tmp_path / "data", [model := with_priors(risk_model)])
    service.risk_factors.put(patient, [{"family_history": True}])
    service.score(new_study(PatientID=patient, StudyDate="20180102", **earlier)[1])
    study, files = new_study(PatientID=patient, **later)
    service.score(files)
    plain = Stepped(tmp_path / "plain", [risk_model])
    plain.score(files)
    row = service.rows()[-1]
    assert (model.shown[study], "shared_patient_id" in row["note_codes"]) == ([], True)
    assert row["risk_5y"] == plain.rows()[0]["risk_5y"]


def test_erasing_a_patient_takes_the_files_of_her_study_that_lack_her_id(service, new_study):
    study, files = new_study(PatientID="GONE", PatientName="Vanished^Lady", AccessionNumber="ACC-GONE")
    service.score([*files[:3], changed(files[3], PatientID="")])
    service.erasure.erase_patient("GONE")
    assert not traces(service.settings.data, "GONE", "Vanished", study_id(study))
