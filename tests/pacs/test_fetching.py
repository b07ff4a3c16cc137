import threading
from contextlib import closing
from datetime import date

import numpy as np
import polars as pl
import pydicom
import pytest
from pydicom import uid
from pynetdicom.dimse import DIMSEServiceProvider

from mammocast import Box, Candidate, Detector, MammocastError, PacsAccess, predict
from mammocast.exams.exam import Identity, Kind
from mammocast.pacs import dicomweb, dimse
from mammocast.pacs.address import Pacs
from mammocast.pacs.priors import fetch_priors
from mammocast.scoring.cohort_run import exams_at_once
from tests.support.dicom import (
    FOUR_VIEWS,
    breast,
    encoded,
    mammogram,
    save,
    save_all,
    slice_datasets,
    write_exam,
)
from tests.support.orthanc import AUTHORIZATION, Orthanc
from tests.support.running import free_port, mammocast, rows, wait_until
from tests.support.service import with_priors
from tests.support.simulated import card

PROTOCOLS = ["C-GET", "C-MOVE", "WADO-RS"]
LIST = """patient_id,accession_number,study_uid,exam_date
,A1,,
,,1.2.2,
007,,,2022-01-02
,,1.2.5,
,A9,,
,SHARED,,
,CHEST,,
008,A1,,
NA,,,2020-01-02
,A*,,
"""


class Brightness(Detector):
    def find(self, mammogram):
        return [Candidate(Box(0, 0, 9, 9), mammogram.picture.mean())]


SAVED_CARD = card("detection", image_kinds=tuple(Kind), weights_sha256="saved")  # so that runs are resumed
DETECTION = {"tasks": "detection", "detector": Brightness(SAVED_CARD)}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """`wanted` holds the mammograms that LIST names, and `others` what must never be fetched."""
    folder = tmp_path_factory.mktemp("archive")

    def study(where, number, patient, day, accession, views=FOUR_VIEWS, **tags):
        ids = {"StudyInstanceUID": f"1.2.{number}", "SeriesInstanceUID": f"1.2.{number}.1"} | tags
        ids |= {"PatientID": patient, "StudyDate": day, "AccessionNumber": accession}
        return write_exam(folder / where / ids["SeriesInstanceUID"], views, 10 * number, **ids)

    path = study("wanted", 1, "007", "20200102", "A1") / "L_CC.dcm"
    save(encoded(pydicom.dcmread(path), uid.JPEG2000Lossless), path)
    study("wanted", 2, "008", "20200102", "A2")
    study("wanted", 3, "007", "20220102", "A3")
    study("wanted", 4, "009", "20200102", "A4", FOUR_VIEWS[:2])
    study("wanted", 5, "009", "20200102", "A4", FOUR_VIEWS[2:])
    study("others", 6, "010", "20200102", "SHARED", FOUR_VIEWS[:1])
    study("others", 7, "011", "20200102", "SHARED", FOUR_VIEWS[:1])
    study("others", 8, "012", "20200102", "CHEST", FOUR_VIEWS[:1], Modality="DX", BodyPartExamined="CHEST")
    ultrasound = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage, "SeriesInstanceUID": "1.2.1.2"}
    study("others", 1, "007", "20200102", "A1", FOUR_VIEWS[:1], **ultrasound)
    raw = mammogram(SOPClassUID=uid.DigitalMammographyXRayImageStorageForProcessing, AccessionNumber="A1")
    raw.StudyInstanceUID, raw.SeriesInstanceUID = "1.2.1", "1.2.1.1"
    save(raw, folder / "others" / "raw.dcm")
    (folder / "studies.csv").write_text(LIST)
    return folder


@pytest.fixture(scope="module")
def orthanc(archive):
    with Orthanc(archive) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("MAMMOCAST_PACS_AUTHORIZATION", AUTHORIZATION)
        server.store(archive.rglob("*.dcm"))
        yield server


@pytest.fixture(scope="module")
def expected(archive):
    return numbers(predict(archive / "wanted", **DETECTION))


@pytest.fixture
def retrievals(monkeypatch):
    """The studies retrieved. A test may put a function in `before` to run ahead of each retrieval."""

    class Retrievals(list):
        def before(self, series, folder):
            pass

    seen = Retrievals()
    monkeypatch.setattr("mammocast.pacs.fetcher._FIRST_WAIT_SECONDS", 0.05)
    for connection in (dimse.DimseConnection, dicomweb.WebConnection):

        def retrieve(self, series, folder, plainly=connection.retrieve):
            seen.before(series, folder)
            plainly(self, series, folder)
            seen.append(series.study_uid)

        monkeypatch.setattr(connection, "retrieve", retrieve)
    return seen


def numbers(predictions):
    return (
        predictions.to_polars()
        .select("patient_id", "exam_id", "views_scored", "left_score", "right_score")
        .rows()
    )


def access(orthanc, protocol, **options):
    url = orthanc.web_url if protocol == "WADO-RS" else orthanc.dicom_url
    return PacsAccess(url, move_port=orthanc.move_port if protocol == "C-MOVE" else None, **options)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_listed_studies_score_as_their_files_do_through_an_outage(
    orthanc, archive, expected, retrievals, protocol, tmp_path
):
    restart = threading.Timer(0.5, orthanc.start)

    def before(series, folder):
        assert len([*folder.parent.iterdir()]) <= exams_at_once()
        if series.study_uid == "1.2.2" and not restart.ident:
            orthanc.stop()
            restart.start()

    retrievals.before = before
    predictions = predict(
        archive / "studies.csv", tmp_path, pacs=access(orthanc, protocol), report=False, **DETECTION
    )
    restart.join()
    assert numbers(predictions) == expected
    assert [views for _, _, views, *_ in expected] == [4, 4, 4, 4]
    assert {row["file_path"]: row["code"] for row in rows(tmp_path / "skipped.csv")} == {
        "accession A9": "not_found",
        "accession SHARED": "ambiguous_study",
        "patient 008, accession A1": "ambiguous_study",
        "day 2020-01-02": "not_searchable",
        "accession A*": "not_searchable",
        "patient 012, day 2020-01-02, accession CHEST, study 1.2.8": "no_mammograms",
    }
    assert not [*tmp_path.rglob("*.dcm")]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_run_that_a_long_outage_stopped_goes_on_where_it_was(
    orthanc, archive, expected, retrievals, protocol, tmp_path
):
    pacs = access(orthanc, protocol, patience_seconds=0)
    retrievals.before = lambda series, _: series.study_uid == "1.2.4" and orthanc.stop()
    with pytest.raises(MammocastError, match="Finished exams are kept"):
        predict(archive / "studies.csv", tmp_path, pacs=pacs, report=False, **DETECTION)
    orthanc.start()
    retrievals.before, retrievals[:] = lambda *_: None, []
    predictions = predict(archive / "studies.csv", tmp_path, pacs=pacs, report=False, **DETECTION)
    assert (numbers(predictions), predictions.reused, retrievals) == (expected, 3, ["1.2.4", "1.2.5"])


@pytest.fixture(scope="module")
def untidy(orthanc, tmp_path_factory):
    """Exams as a real archive holds them. Returns a list that names each, and what their files score."""
    folder, listed = tmp_path_factory.mktemp("untidy"), []

    def ids(number, patient, accession):
        uids = {"StudyInstanceUID": f"1.4.{number}", "SeriesInstanceUID": f"1.4.{number}.1"}
        return uids | {
            "PatientID": patient,
            "AccessionNumber": accession,
            "SpecificCharacterSet": "ISO_IR 100",
        }

    for number, name in enumerate(("20 / 1+2&3", "O'Neil, 5%#", "MÜLLER-1")):
        write_exam(folder / str(number), FOUR_VIEWS[:1], number, **ids(number, name, f"A {name}"))
        listed += [{"accession_number": f"A {name}"}, {"patient_id": name, "exam_date": "2020-01-02"}]
    write_exam(folder / "left", FOUR_VIEWS[:1], 3, **ids(3, "HALVES", "H1"))
    write_exam(folder / "right", FOUR_VIEWS[2:3], 4, **ids(4, "HALVES", ""))
    pictures = [np.roll(breast(), at, axis=0) for at in range(12)]
    volume = mammogram(
        np.stack(pictures), SOPClassUID=uid.BreastTomosynthesisImageStorage, **ids(5, "V", "V1")
    )
    save(encoded(volume, uid.JPEGLosslessSV1), folder / "volume.dcm")
    as_ct = {"Modality": "CT", "SOPClassUID": uid.CTImageStorage, "BodyPartExamined": "BREAST"}
    save_all(slice_datasets(pictures, **as_ct, **ids(6, "S", "S1")), folder / "slices")
    write_exam(folder / "cr", FOUR_VIEWS[:1], Modality="CR", BodyPartExamined="SEIN", **ids(7, "C", "C1"))
    listed += [{"accession_number": number} for number in ("H1", "V1", "S1", "C1")]
    orthanc.store(folder.rglob("*.dcm"))
    return pl.DataFrame(listed), numbers(predict(folder, **DETECTION))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_odd_ids_split_exams_and_volumes_score_as_their_files_do(orthanc, untidy, protocol):
    studies, of_files = untidy
    predictions = predict(studies, pacs=access(orthanc, protocol), **DETECTION)
    assert (numbers(predictions), len(of_files), [*predictions.skipped]) == (of_files, 7, [])


def test_two_women_under_one_id_are_not_each_others_priors(orthanc, tmp_path):
    for year, born in ((2018, "19500101"), (2020, "19800101")):
        uids = {"StudyInstanceUID": f"1.5.{year}", "SeriesInstanceUID": f"1.5.{year}.1"}
        tags = {"PatientID": "BOTH", "StudyDate": f"{year}0102", "PatientBirthDate": born}
        orthanc.store(write_exam(tmp_path / str(year), FOUR_VIEWS[:1], **uids, **tags).iterdir())
    arguments = {"pacs": orthanc.dicom_url, "tasks": "detection", "report": False}
    arguments["detector"] = model = with_priors(DETECTION["detector"])
    for uids in (["1.5.2018"], ["1.5.2018", "1.5.2020"]):
        exams = predict(pl.DataFrame({"study_uid": uids}), tmp_path / "out", **arguments).exams
    assert ([exam.identity.has_shared_patient_id for exam in exams], model.shown["1.5.2020"]) == (
        [True] * 2,
        [],
    )


def test_an_associations_own_thread_takes_no_answer_even_if_it_misses_its_pause(orthanc, monkeypatch):
    def after_a_look_by_that_thread(provider, block=False):
        if block:
            wait_until(lambda: not provider.msg_queue.empty())
            assert provider.get_msg(block=False) == (None, None)
        return plainly(provider, block)

    plainly = DIMSEServiceProvider.get_msg
    monkeypatch.setattr(DIMSEServiceProvider, "get_msg", after_a_look_by_that_thread)
    with closing(dimse.DimseConnection(Pacs.parse(orthanc.dicom_url), None)) as connection:
        assert len(connection.find("STUDY", AccessionNumber="SHARED", PatientID="")) == 2


def test_half_a_study_is_never_scored_and_is_tried_again(orthanc, archive, expected, monkeypatch, tmp_path):
    arguments = {"pacs": orthanc.web_url, "report": False, **DETECTION}
    with monkeypatch.context() as patch:
        whole = dicomweb._save_part
        patch.setattr(
            dicomweb, "_save_part", lambda answer, path: "/1.2.5/" in answer.url.path or whole(answer, path)
        )
        predictions = predict(archive / "studies.csv", tmp_path, **arguments)
    assert numbers(predictions) == expected[:3]
    assert sum(file.reason.code == "not_fetched" for file in predictions.skipped) == 2
    assert numbers(predict(archive / "studies.csv", tmp_path, **arguments)) == expected


def test_the_command_writes_reports_and_keeps_another_lists_results(orthanc, risk_folder, tmp_path):
    (studies := tmp_path / "studies.csv").write_text("Accession Number\nA1\nA3\n")
    command = "predict", studies, "-o", tmp_path / "out", "--pacs", orthanc.dicom_url, "--tasks", "risk"
    assert mammocast(*command, "--risk-model", risk_folder, "--dicom").status == 0
    assert [bool(row["risk_5y"]) for row in rows(tmp_path / "out" / "exam_scores.csv")] == [True, True]
    assert (
        len([*tmp_path.glob("out/report_pages/*/index.html")])
        == len([*tmp_path.glob("out/*/*/summary.dcm")])
        == 2
    )
    studies.write_text("accession_number\nA2\n")
    run = mammocast(*command, "--risk-model", risk_folder)
    assert (run.status, "2 studies that this list lacks" in run.output) == (2, True)
    studies.write_text("study_uid\n1.2.1\n1.2.3\n")
    assert mammocast(*command, "--risk-model", risk_folder, "--dicom").status == 0


def test_only_a_patients_earlier_mammograms_are_her_priors(orthanc, tmp_path):
    exam = Identity("007", "1.2.3", exam_date=date(2022, 1, 2))
    sources = fetch_priors(Pacs.parse(orthanc.dicom_url), exam, tmp_path)
    assert [pydicom.dcmread(source.path).AccessionNumber for source in sources] == ["A1"] * 4
    assert len([*tmp_path.iterdir()]) == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("accession_number\nA*\n", "takes for a pattern"),
        ("patient_id\n007\n", "names no study"),
        ("accession_number\n1.23E+11\n", "rounded"),
        ("accession_number\nA1\n", "cannot be queried"),
    ],
)
def test_mistakes_are_named_before_anything_is_fetched(tmp_path, table, message):
    (tmp_path / "studies.csv").write_text(table)
    with pytest.raises(MammocastError, match=message):
        predict(tmp_path / "studies.csv", pacs=f"dicom://NOBODY@127.0.0.1:{free_port()}", **DETECTION)
