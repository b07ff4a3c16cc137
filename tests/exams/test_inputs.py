import os
import shutil
import zipfile

import pytest
from pydicom import uid

from mammocast import MammocastError, inspect
from mammocast.exams.pixels.mammogram import load_mammogram
from tests.support.dicom import encoded, mammogram, save, write_exam


def labels(archive):
    return {
        (exam.identity.patient_id, exam.identity.exam_id): [one.label for one in exam.images]
        for exam in archive.exams
    }


def test_two_patients_in_one_folder_are_two_exams(tmp_path):
    save(mammogram(PatientID="A", StudyInstanceUID="1.1"), tmp_path / "1")
    save(mammogram(PatientID="B", StudyInstanceUID="1.2", ImageLaterality="R"), tmp_path / "2")
    assert labels(inspect(tmp_path)) == {("A", "1.1"): ["L MLO"], ("B", "1.2"): ["R MLO"]}


def test_one_study_with_two_patient_ids_is_refused(tmp_path):
    save(mammogram(PatientID="A"), tmp_path / "1")
    save(mammogram(PatientID="B", ImageLaterality="R"), tmp_path / "2")
    archive = inspect(tmp_path)
    assert not archive.exams
    assert ["different patient ids" in file.reason for file in archive.skipped] == [True, True]


def test_copies_count_once_and_the_lossless_one_is_kept(tmp_path):
    save(encoded(mammogram(SOPInstanceUID="1.9"), uid.JPEGExtended12Bit), tmp_path / "a")
    save(mammogram(SOPInstanceUID="1.9"), tmp_path / "b")
    archive = inspect([tmp_path, tmp_path / "b"])
    assert [image.source.path.name for image in archive.exams[0].images] == ["b"]
    assert [(file.source.path.name, "copy" in file.reason) for file in archive.skipped] == [("a", True)]


def test_zips_and_nested_folders(tmp_path):
    write_exam(tmp_path / "plain" / "a" / "b")
    shutil.make_archive(tmp_path / "zipped" / "export", "zip", tmp_path / "plain")
    zipped = inspect(tmp_path / "zipped")
    assert (
        labels(zipped)
        == labels(inspect(tmp_path / "plain"))
        == {("007", "1.2.3"): ["L CC", "L MLO", "R CC", "R MLO"]}
    )
    assert zipped.exams[0].images[0].source.name.endswith("export.zip/a/b/L_CC.dcm")
    assert load_mammogram(zipped.exams[0].images[0]).picture.max() == 1


def test_odd_files_are_each_listed_and_stop_nothing(tmp_path):
    save(mammogram(), tmp_path / "good.dcm")
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "dangling").symlink_to(tmp_path / "gone")
    (tmp_path / "broken.zip").write_bytes(b"PK not really")
    (tmp_path / "empty").touch()
    (tmp_path / "loose.png").write_bytes(b"\x89PNG")
    os.mkfifo(tmp_path / "pipe")
    with zipfile.ZipFile(tmp_path / "outer.zip", "w") as outer:
        outer.writestr("inner.zip", b"PK")
    archive = inspect(tmp_path)
    assert len(archive.exams) == 1
    reasons = {file.source.name.split("/")[-1]: file.reason for file in archive.skipped}
    expected = {
        "dangling": "cannot be opened",
        "broken.zip": "damaged",
        "empty": "empty",
        "loose.png": "image table",
        "pipe": "ordinary file",
        "inner.zip": "inside a zip",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in reasons.items())


def test_the_table_wins_over_the_header_and_exam_ids_may_repeat_across_patients(tmp_path):
    for name in "abc":
        save(mammogram(), tmp_path / "files" / f"{name}.dcm")
    (tmp_path / "images.csv").write_text(
        "patient_id,exam_id,laterality,view,file_path\n"
        "01,1,right,cc,files\\a.dcm\n02,1,,,files/b.dcm\n02,1,R,ML,files/c.dcm\n02,1,R,CC,files/gone.dcm\n"
    )
    archive = inspect([tmp_path / "images.csv", tmp_path])
    assert labels(archive) == {("01", "1"): ["R CC"], ("02", "1"): ["L MLO"]}
    assert [file.source.name for file in archive.exams[1].skipped] == ["files/c.dcm", "files/gone.dcm"]
    assert len(archive.skipped) == 2


def test_a_table_that_gives_one_file_two_meanings_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text(
        "patient_id,exam_id,laterality,view,file_path\n1,1,L,CC,a.png\n1,1,R,CC,a.png\n"
    )
    with pytest.raises(MammocastError, match="row 3: row 2 says other things"):
        inspect(tmp_path / "t.csv")


def test_of_two_copies_the_whole_one_is_kept(tmp_path):
    whole = save(encoded(mammogram(), uid.JPEG2000Lossless), tmp_path / "b")
    (tmp_path / "a").write_bytes(whole.read_bytes()[:-500])
    assert [image.source.path for image in inspect(tmp_path).exams[0].images] == [whole]


def test_other_tables_among_the_inputs_stop_nothing_but_alone_are_an_error(tmp_path):
    save(mammogram(), tmp_path / "a.dcm")
    (tmp_path / "readme.txt").write_text("Exported on Monday.")
    archive = inspect(tmp_path.iterdir())
    assert (len(archive.exams), ["not an image table" in file.reason for file in archive.skipped]) == (
        1,
        [True],
    )
    with pytest.raises(MammocastError, match="has no column patient_id"):
        inspect(tmp_path / "readme.txt")
