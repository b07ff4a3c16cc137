"""What scoring makes of exams whose files are missing, changed or wrongly labelled."""

import os
import shutil

import numpy as np
import pydicom
import pytest
from pydicom import uid

from mammocast import ArrayImage, import_cohort, inspect, predict
from mammocast.scoring.exam import score_exam
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import (
    FOUR_VIEWS,
    breast,
    encoded,
    exam_datasets,
    mammogram,
    save,
    save_all,
    write_exam,
)


def scored(inputs, models=(BRIGHTNESS,)):
    (exam,) = inspect(inputs).exams
    return score_exam(exam, models)


def relabelled(sides, **tags):
    datasets = exam_datasets(**tags)
    for dataset, side in zip(datasets, sides, strict=True):
        dataset.ImageLaterality = side
    return datasets


def all_left_and_mirrored():
    return [mammogram(breast(seed, view), ViewPosition=view) for seed, (_, view) in enumerate(FOUR_VIEWS)]


WRONG_LABELS = {
    "all left": (lambda: relabelled("LLLL"), "mixed_sides"),
    "all left, and mirrored": (all_left_and_mirrored, "mixed_sides"),
    "one view on the wrong side": (lambda: relabelled("LLLR"), "mixed_sides"),
    "one view of each breast, both left": (lambda: relabelled("LLLL")[::3], "mixed_sides"),
    "a swapped pair": (lambda: relabelled("RLLR"), "mixed_sides"),
    "one picture as two views": (lambda: [mammogram(), mammogram(ViewPosition="CC")], "same_picture"),
    "one picture mirrored and compressed": (
        lambda: [
            mammogram(),
            encoded(mammogram(breast()[:, ::-1], ImageLaterality="R"), uid.JPEGExtended12Bit),
        ],
        "same_picture",
    ),
}


@pytest.mark.parametrize(("make", "code"), WRONG_LABELS.values(), ids=WRONG_LABELS)
def test_pictures_that_contradict_their_labels_give_no_number(make, code):
    result = scored(make())
    assert (result.detection_score, result.left_score, result.right_score) == (None, None, None)
    assert {file.reason.code for file in result.skipped} == {code}
    assert result.skipped[0].reason in result.notes[0]


def test_risk_alone_notices_that_the_latest_exposure_is_of_the_other_breast(risk_model):
    stray = mammogram(breast(9)[:, ::-1], AcquisitionTime="0905")
    result = scored([*exam_datasets(AcquisitionTime="0900"), stray], [risk_model])
    assert result.risk is None
    assert "both breasts" in result.notes[0]


def test_one_breast_with_both_views_repeated_is_scored_where_its_headers_vouch_for_it():
    datasets = all_left_and_mirrored()
    for dataset in datasets:
        dataset.PatientOrientation = ["A", "R" if dataset.ViewPosition == "CC" else "FR"]
    assert len(scored(datasets).images) == 4


def test_an_image_table_vouches_for_the_side_too():
    arrays = [
        ArrayImage(file.pixel_array, "1", "1", "L", file.ViewPosition) for file in all_left_and_mirrored()
    ]
    assert len(scored(arrays).images) == 4


def test_a_copy_with_a_new_uid_and_time_does_not_outweigh_a_true_repeat():
    exposures = [mammogram(breast(seed), AcquisitionTime=f"090{at}") for at, seed in enumerate((0, 1, 0))]
    result = scored(exposures)
    assert result.left_score == pytest.approx(scored(exposures[:2]).left_score)
    assert [file.reason.code for file in result.skipped] == ["copy"]


@pytest.mark.parametrize("zipped", [False, True])
def test_a_file_replaced_after_its_header_was_read_is_not_scored(tmp_path, zipped):
    def export():
        return shutil.make_archive(tmp_path / "export", "zip", tmp_path / "in") if zipped else tmp_path / "in"

    path = write_exam(tmp_path / "in") / "L_MLO.dcm"
    (exam,), before = inspect(export()).exams, path.stat()
    save(mammogram(breast(9), PatientID="008"), path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    export()
    result = score_exam(exam, [BRIGHTNESS])
    assert [(file.source.base_name, file.reason.code) for file in result.skipped] == [
        ("L_MLO.dcm", "changed")
    ]


def cut(length):
    return lambda path: path.write_bytes(path.read_bytes()[:length])


LOSSES = {
    "absent": (lambda path: path.unlink(), ""),
    "cut in its pixels": (
        cut(5000),
        "L CC in L_CC.dcm was not scored (damaged: the pixel data is cut short)",
    ),
    "cut in its header": (
        cut(200),
        "L_CC.dcm lies beside its files and may be one of them (damaged: the file ends",
    ),
    "blank": (
        lambda path: save(mammogram(0 * breast(), ViewPosition="CC"), path),
        "L_CC.dcm was not scored (blank",
    ),
    "raw": (
        lambda path: save(mammogram(ViewPosition="CC", PresentationIntentType="FOR PROCESSING"), path),
        "L_CC.dcm was not scored (For Processing",
    ),
}


@pytest.mark.parametrize(("spoil", "cause"), LOSSES.values(), ids=LOSSES)
def test_the_notes_name_the_missing_view_its_file_and_the_cause(tmp_path, spoil, cause):
    spoil(write_exam(tmp_path) / "L_CC.dcm")
    notes = scored(tmp_path).notes
    assert notes[0] == "scored without L CC"
    assert cause in notes[-1]


def test_an_unreadable_file_is_suspected_only_of_the_exams_that_it_may_belong_to(tmp_path):
    save_all(
        [*exam_datasets(), *exam_datasets(FOUR_VIEWS[:3], PatientID="8", StudyInstanceUID="1.8")], tmp_path
    )
    (tmp_path / "x.dcm").touch()
    for number, dataset in enumerate(exam_datasets(PatientID="9", StudyInstanceUID="1.9")):
        last = save(dataset, tmp_path / "study" / f"series{number}" / "image.dcm")
    cut(200)(last)
    suspects = [
        [file.source.base_name for file in exam.unreadable_beside] for exam in inspect(tmp_path).exams
    ]
    assert suspects == [[], ["x.dcm"], ["image.dcm"]]


def test_a_study_that_arrives_later_joins_its_exam_in_the_results_and_their_dicom_objects(tmp_path):
    options = {"tasks": "detection", "detector": BRIGHTNESS, "dicom": True, "report": False}
    write_exam(tmp_path / "in", FOUR_VIEWS[2:], 2, StudyInstanceUID="1.2.4")
    predict(tmp_path / "in", tmp_path / "out", **options)
    (exam,) = predict(write_exam(tmp_path / "in", FOUR_VIEWS[:2]), tmp_path / "out", **options).exams
    assert exam.detection_score == scored(exam_datasets()).detection_score

    objects = {path.stem: pydicom.dcmread(path) for path in (tmp_path / "out").glob("dicom_results/*/*.dcm")}
    evidence = objects["cad"].CurrentRequestedProcedureEvidenceSequence
    assert [study.StudyInstanceUID for study in evidence] == ["1.2.3", "1.2.4"]
    boxes = [objects[name] for name in objects if name.startswith("boxes")]
    assert sorted(state.StudyInstanceUID for state in boxes) == ["1.2.3", "1.2.3", "1.2.4", "1.2.4"]
    assert len({state.SeriesInstanceUID for state in boxes}) == 2


def test_the_bare_headers_of_rsna_2023_are_scored_after_importing_them(tmp_path):
    lines = ["patient_id,image_id,laterality,view,cancer"]
    (tmp_path / "rsna" / "train_images" / "10").mkdir(parents=True)
    for number, dataset in enumerate(exam_datasets(Modality=None, SOPClassUID=None, StudyDate=None)):
        lines.append(f"10,{number},{dataset.ImageLaterality},{dataset.ViewPosition},0")
        del dataset.ViewPosition
        dataset.preamble = bytes(128)
        dataset.save_as(tmp_path / "rsna" / "train_images" / "10" / f"{number}.dcm")
    (tmp_path / "rsna" / "train.csv").write_text("\n".join(lines))
    import_cohort("rsna-2023", tmp_path / "rsna", tmp_path / "cohort")
    scores = [
        [one.score for one in scored(inputs).images]
        for inputs in (tmp_path / "cohort" / "images.csv", exam_datasets())
    ]
    assert np.array_equal(*scores)
