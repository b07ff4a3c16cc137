import gc
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest
from pydicom import uid

from mammocast import inspect
from mammocast.exams import grouping
from mammocast.exams.exam import Identity, Image, Laterality, View
from mammocast.exams.grouping import group_exams, same_exams, visit_key
from mammocast.scoring.jobs import plan_jobs
from tests.support.dicom import (
    FOUR_VIEWS,
    breast,
    described,
    encoded,
    exam_datasets,
    mammogram,
    save,
    save_all,
)

LEFT, RIGHT = FOUR_VIEWS[:2], FOUR_VIEWS[2:]


@pytest.fixture
def grouped(tmp_path):
    """Groups lists of data sets. Each exam is told by the lists that its images came from."""

    def run(*lists):
        for number, datasets in enumerate(lists):
            save_all(datasets, tmp_path / str(number))
        archive = inspect(tmp_path)
        sources = [file.source for file in archive.skipped]
        sources += [source for exam in archive.exams for image in exam.images for source in image.sources]
        assert sorted(source.path for source in sources) == sorted(tmp_path.glob("*/*.dcm"))
        origins = ["".join(sorted(one.source.folder.name for one in exam.images)) for exam in archive.exams]
        return sorted(origins), archive

    return run


TWO_WOMEN = {
    "birth date": ({"PatientBirthDate": "19510203"}, {"PatientBirthDate": "19750301"}),
    "a birth date on one only": ({"PatientBirthDate": "19510203"}, {}),
    "age": ({"PatientAge": "055Y"}, {"PatientAge": "056Y"}),
    "sex": ({"PatientSex": "F"}, {"PatientSex": "M"}),
    "name": ({}, {"PatientName": "Other^Name"}),
    "accession": ({"AccessionNumber": "1"}, {"AccessionNumber": "2"}),
    "time": ({"StudyTime": "0900"}, {"StudyTime": "1300"}),
    "day": ({}, {"StudyDate": "20220304"}),
    "patient id": ({}, {"PatientID": "008"}),
    "a patient id on one only": ({}, {"PatientID": ""}),
}


@pytest.mark.parametrize(("first", "second"), TWO_WOMEN.values(), ids=TWO_WOMEN)
def test_two_exams_under_one_study_uid_stay_apart_and_are_not_found_by_it(grouped, first, second):
    origins, archive = grouped(exam_datasets(**first), exam_datasets(seed=4, **second))
    assert origins == ["0000", "1111"]
    assert len({exam.identity.exam_id for exam in archive.exams} - {"1.2.3"}) == 2
    assert [exam.identity.study_uids for exam in archive.exams] == [(), ()]


def test_one_womans_left_breast_and_anothers_right_make_no_exam(grouped):
    origins, archive = grouped(
        exam_datasets(LEFT, PatientBirthDate="19510203"), exam_datasets(RIGHT, 2, PatientBirthDate="19750301")
    )
    assert (origins, {file.reason.code for file in archive.skipped}) == ([], {"mixed_exams"})


SLIPS = {
    "an accession for each breast": {"AccessionNumber": "2"},
    "no accession": {"AccessionNumber": None},
    "no patient id": {"PatientID": None},
    "no birth date": {"PatientBirthDate": "19000101"},
    "a corrected name": {"PatientName": "Secret-Smith^Name"},
    "midnight": {"StudyDate": "20200103"},
}


@pytest.mark.parametrize("tags", SLIPS.values(), ids=SLIPS)
def test_a_slip_in_some_headers_splits_no_study(grouped, tags):
    usual = {"AccessionNumber": "1", "PatientBirthDate": "19510203"}
    origins, archive = grouped(exam_datasets(LEFT, **usual), exam_datasets(RIGHT, 2, **usual | tags))
    who = archive.exams[0].identity
    assert (origins, who.patient_id, who.exam_id, who.has_shared_patient_id) == (
        ["0011"],
        "007",
        "1.2.3",
        False,
    )


ONE_VISIT = {
    "one accession": ({"AccessionNumber": "A1"}, {"AccessionNumber": "A1"}),
    "no accession": ({}, {}),
    "an accession on one only": ({"AccessionNumber": "A1"}, {}),
    "no patient id": ({"AccessionNumber": "A1", "PatientID": ""},) * 2,
    "no day": ({"AccessionNumber": "A1", "StudyDate": "19000101"},) * 2,
}


@pytest.mark.parametrize(("left", "right"), ONE_VISIT.values(), ids=ONE_VISIT)
def test_breasts_under_two_study_uids_are_one_exam_known_by_both(grouped, left, right):
    halves = exam_datasets(LEFT, **left), exam_datasets(RIGHT, 2, StudyInstanceUID="1.2.4", **right)
    origins, archive = grouped(*halves)
    assert (origins, archive.exams[0].identity.study_uids) == (["0011"], ("1.2.3", "1.2.4"))
    keys = {visit_key(described(image.source.path).identity) for image in archive.exams[0].images}
    assert len(keys - {None}) == len(keys) == 1


TWO_VISITS = {
    "two accessions": ({"AccessionNumber": "A1"}, {"AccessionNumber": "A2"}),
    "two days": ({"AccessionNumber": "A1"}, {"AccessionNumber": "A1", "StudyDate": "20210102"}),
    "two women": (
        {"AccessionNumber": "A1", "PatientBirthDate": "19510203"},
        {"AccessionNumber": "A1", "PatientBirthDate": "19750301"},
    ),
    "nothing to go by": ({"PatientID": "", "AccessionNumber": "000"},) * 2,
}


@pytest.mark.parametrize(("left", "right"), TWO_VISITS.values(), ids=TWO_VISITS)
def test_studies_are_not_joined_against_or_without_evidence(grouped, left, right):
    halves = exam_datasets(LEFT, **left), exam_datasets(RIGHT, 2, StudyInstanceUID="1.2.4", **right)
    assert grouped(*halves)[0] == ["00", "11"]


def test_halves_that_may_be_one_exam_but_cannot_be_joined_are_not_scored_as_one_breasted(grouped):
    undated = {"StudyDate": "19000101"}
    origins, archive = grouped(
        exam_datasets(LEFT, **undated), exam_datasets(RIGHT, 2, StudyInstanceUID="1.2.4", **undated)
    )
    assert (origins, {file.reason.code for file in archive.skipped}) == (["", ""], {"mixed_exams"})


@pytest.mark.parametrize(("accession", "expected"), [("A1", ["00001"]), (None, ["0000", "1"])])
def test_a_further_view_joins_a_screen_only_under_its_accession(grouped, accession, expected):
    extra = exam_datasets(LEFT[:1], 9, StudyInstanceUID="1.2.4", AccessionNumber=accession)
    assert grouped(exam_datasets(AccessionNumber="A1"), extra)[0] == expected


@pytest.mark.parametrize(("seed", "expected"), [(0, ["0000"]), (4, ["0000", "1111"])])
def test_a_second_whole_study_with_the_same_ids_is_joined_only_if_it_is_a_copy(grouped, seed, expected):
    second = exam_datasets(seed=seed, AccessionNumber="A1", StudyInstanceUID="1.2.4")
    assert grouped(exam_datasets(AccessionNumber="A1"), second)[0] == expected


def test_a_table_is_split_and_joined_by_the_same_evidence(tmp_path):
    lines = ["patient_id,exam_id,accession_number,exam_date,laterality,view,file_path"]
    for name, patient, seed, born in (("a", 1, 0, "19510203"), ("b", 1, 4, "19750301"), ("c", 2, 8, None)):
        save_all(exam_datasets(seed=seed, PatientBirthDate=born), tmp_path / name)
        for at, (side, view) in enumerate(FOUR_VIEWS):
            exam = side if patient == 2 else "E"
            lines.append(f"{patient},{exam},A{patient},2020-01-02,{side},{view},{name}/{at}.dcm")
    (tmp_path / "images.csv").write_text("\n".join(lines))
    exams = inspect(tmp_path / "images.csv").exams
    assert sorted("".join(one.source.folder.name for one in exam.images) for exam in exams) == [
        *("aaaa", "bbbb", "cccc")
    ]
    assert [(exam.identity.study_uids, exam.identity.has_shared_patient_id) for exam in exams] == [
        *(((), True), ((), True), (("L", "R"), False))
    ]


COPIES = {
    "another UID": lambda: mammogram(),
    "another encoding": lambda: encoded(mammogram(), uid.JPEG2000Lossless),
    "lossy, and stamped later": lambda: encoded(mammogram(ContentTime="2300"), uid.JPEGExtended12Bit),
    "inverted": lambda: mammogram(4095 - breast(), PhotometricInterpretation="MONOCHROME1"),
}


@pytest.mark.parametrize("make", COPIES.values(), ids=COPIES)
def test_a_copy_is_told_by_its_pixels(grouped, make):
    origins, archive = grouped(
        [mammogram(ContentTime="0900" if make().get("ContentTime") else None)], [make()]
    )
    assert (origins, [file.reason.code for file in archive.skipped]) == (["0"], ["copy"])


def test_different_pictures_with_one_uid_are_both_kept_in_an_order_that_names_do_not_change(tmp_path):
    spotted = breast().copy()
    spotted[100:104, 30:34] += 300
    pair = [mammogram(picture, SOPInstanceUID="1.1") for picture in (breast(), spotted)]
    first, second = (
        [image.source.base_name for image in inspect(save_all(files, tmp_path / name)).exams[0].images]
        for name, files in (("a", pair), ("b", pair[::-1]))
    )
    assert (len(first), first) == (2, second[::-1])


def test_pixels_are_not_read_where_headers_leave_no_doubt(grouped, monkeypatch):
    monkeypatch.delattr("mammocast.exams.copies.pixel_digest")
    repeat = mammogram(breast(9), AcquisitionTime="0905")
    assert grouped(exam_datasets(AcquisitionTime="0900"), [repeat])[0] == ["00001"]


def test_a_copy_that_vanishes_during_grouping_affects_only_itself(tmp_path):
    files = [described(save(mammogram(), tmp_path / name)) for name in "ab"]
    (tmp_path / "a").unlink()
    (exam,) = group_exams(files).exams
    assert [image.source.base_name for image in exam.images] == ["b"]
    assert ["cannot be opened" in file.reason for file in exam.skipped] == [True]


def test_an_export_whose_headers_are_all_alike_gets_no_score(grouped):
    origins, archive = grouped([mammogram(np.roll(breast(), 5 * step, 0)) for step in range(12)])
    assert (origins, {file.reason.code for file in archive.skipped}) == ([""], {"mixed_exams"})


@pytest.mark.parametrize("one_study_uid", [False, True])
def test_one_patient_id_for_a_whole_export_makes_small_jobs_in_flat_memory(
    tmp_path, monkeypatch, one_study_uid
):
    monkeypatch.setattr("mammocast.spool._SORTED_AT_ONCE", 50)
    monkeypatch.setattr("mammocast.spool._BLOCK_ITEMS", 5)
    model = described(save(mammogram(), tmp_path / "a.dcm"))

    def images(count):
        for number in range(count):
            day = date(2015, 1, 1) + timedelta(number)
            who = Identity("007", "1.2" if one_study_uid else f"1.{number}", f"A{number}", day)
            for side, view in FOUR_VIEWS:
                yield replace(model, identity=who, laterality=Laterality(side), view=View(view))

    def images_in_memory():
        return sum(type(thing) is Image for thing in gc.get_objects())

    def counting(exam, identity):
        """Counts once, when every file has passed every step but the last."""
        held[:] = held or [images_in_memory() - before]
        return named(exam, identity)

    held, before, named = [], images_in_memory(), grouping._named
    monkeypatch.setattr(grouping, "_named", counting)
    jobs = plan_jobs(group_exams(images(405)).exams, lambda _: None, "", priors=True)
    assert [len(job.items) for job in jobs] == [1] * 405
    assert held[0] < 405


def test_rows_without_files_are_one_exam_by_patient_day_and_accession():
    day = date(2020, 1, 2)
    rows = [("P", "1.2", "A"), ("P", "1.1", "A"), ("P", "1.3", ""), ("P", "1.4", "B"), ("Q", "1.5", "B")]
    assert same_exams([Identity(*row, day) for row in rows]) == [[1, 0], [2], [3], [4]]


def test_a_pseudonym_for_each_file_does_not_cost_an_exam_with_a_repeat_its_score(tmp_path):
    files = [*exam_datasets(), *exam_datasets(FOUR_VIEWS[:1], seed=4)]
    for number, file in enumerate(files):
        file.PatientName = f"X{number}"
    assert [len(exam.images) for exam in inspect(save_all(files, tmp_path)).exams] == [5]


@pytest.mark.parametrize("tag", ["AcquisitionDate", "StudyID", "StationName"])
def test_two_whole_exams_that_differ_in_one_lesser_tag_are_kept_apart(tmp_path, tag):
    files = [*exam_datasets(**{tag: "20180102"}), *exam_datasets(seed=4, **{tag: "20200102"})]
    assert [len(exam.images) for exam in inspect(save_all(files, tmp_path)).exams] == [4, 4]
