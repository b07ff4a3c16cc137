import random

import numpy as np
import pydicom
import pytest
from pydicom import uid

from mammocast import inspect, predict
from mammocast.exams.reading import read_frames
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import breast, mammogram, save, save_all, slice_datasets
from tests.support.running import rows

PICTURES = [np.roll(breast(), 3 * depth, 0) for depth in range(6)]
OTHER_PICTURES = [np.roll(breast(1), 3 * depth, 0) for depth in range(6)]
PLAIN = {"ImageType": ["DERIVED", "PRIMARY"]}
FUJIFILM = {**PLAIN, "ManufacturerModelName": "FDR-3000AWS", "VolumetricProperties": "VOLUME"}
SPELLINGS = {
    "TOMO": {},
    "TOMOSYNTHESIS": {"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]},
    "CT class": {**PLAIN, "SOPClassUID": uid.CTImageStorage},
    "CT modality": {
        **PLAIN,
        "SOPClassUID": uid.CTImageStorage,
        "Modality": "CT",
        "BodyPartExamined": "BREAST",
    },
    "Fujifilm": FUJIFILM,
    "positions alone": {**PLAIN, "SliceThickness": None},
    "numbers alone": {"ImagePositionPatient": None},
    "blanked positions": {"ImagePositionPatient": [0, 0, 0]},
}


@pytest.fixture
def found(tmp_path):
    def run(datasets):
        shuffled = random.Random(0).sample(datasets, len(datasets))
        (exam,) = inspect(save_all(shuffled, tmp_path)).exams
        assert sum(len(image.sources) for image in exam.images) + len(exam.skipped) == len(datasets)
        return exam

    return run


def pixels_of(image):
    return np.stack([frame.stored for frame in read_frames(image)])


def with_each(datasets, **values):
    for keyword, own in values.items():
        for dataset, value in zip(datasets, own, strict=True):
            setattr(dataset, keyword, value)
    return datasets


@pytest.mark.parametrize("tags", SPELLINGS.values(), ids=SPELLINGS)
def test_slices_are_assembled_in_order(found, tags):
    (volume,) = found(slice_datasets(PICTURES, **tags)).images
    assert volume.kind == "tomosynthesis"
    assert np.array_equal(pixels_of(volume), PICTURES)


OWN_VALUES = {
    "numbered out of order": {"InstanceNumber": [4, 2, 6, 1, 3, 5]},
    "a series for each": {"SeriesInstanceUID": [f"1.{at}" for at in range(6)]},
    "a study for each": {"StudyInstanceUID": [f"1.{at}" for at in range(6)], "AccessionNumber": ["A1"] * 6},
}


@pytest.mark.parametrize("values", OWN_VALUES.values(), ids=OWN_VALUES)
def test_position_decides_whatever_the_other_tags_say(found, values):
    (volume,) = found(with_each(slice_datasets(PICTURES), **values)).images
    assert np.array_equal(pixels_of(volume), PICTURES)


BROKEN = {
    "a slice missing": (lambda files: files[:2] + files[3:], "missing"),
    "a lone slice": (lambda files: files[:1], "too few"),
    "two slices": (lambda files: files[:2], "too few"),
    "cut off at one end": (lambda files: with_each(files, BodyPartThickness=[50] * 6), "cover only 6 mm"),
    "no order": (
        lambda files: with_each(files, InstanceNumber=[1] * 6, ImagePositionPatient=[None] * 6),
        "order",
    ),
    "two pictures at one position": (
        lambda files: with_each(files, ImagePositionPatient=[[0, 0, z] for z in (0, 1, 2, 2, 3, 4)]),
        "order",
    ),
}


@pytest.mark.parametrize(("spoil", "reason"), BROKEN.values(), ids=BROKEN)
def test_a_broken_stack_is_scored_neither_as_a_volume_nor_as_2d(found, spoil, reason):
    exam = found(spoil(slice_datasets(PICTURES)))
    assert not exam.images
    assert all(reason in file.reason for file in exam.skipped)


def test_slices_and_volumes_that_were_sent_twice_count_once(found):
    first = slice_datasets(PICTURES)
    again = slice_datasets(PICTURES[:2], SeriesInstanceUID=first[0].SeriesInstanceUID)
    exam = found([*first, *again, *slice_datasets(PICTURES), mammogram(np.stack(PICTURES))])
    assert [np.array_equal(pixels_of(image), PICTURES) for image in exam.images] == [True]
    assert {file.reason.code for file in exam.skipped} == {"copy"}


@pytest.mark.parametrize("values", [{"AcquisitionNumber": [2] * 6}, {"InstanceNumber": range(7, 13)}])
def test_two_volumes_in_one_series_stay_apart(found, values):
    first, second = (slice_datasets(own, SeriesInstanceUID="1.5") for own in (PICTURES, OTHER_PICTURES))
    volumes = [pixels_of(image).tobytes() for image in found(first + with_each(second, **values)).images]
    assert sorted(volumes) == sorted(np.stack(own).tobytes() for own in (PICTURES, OTHER_PICTURES))


@pytest.mark.parametrize(
    "tags", [{"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]}, {"SliceThickness": 50}]
)
def test_a_synthetic_image_in_the_slices_series_is_no_slice(found, tags):
    series = {**FUJIFILM, "SeriesInstanceUID": "1.5"}
    exam = found(slice_datasets(PICTURES, **series) + slice_datasets([breast(2)], **series | tags))
    assert {image.kind: image.frames for image in exam.images} == {"tomosynthesis": 6, "synthetic": 1}


def test_repeated_exposures_that_state_a_position_stay_2d(found):
    exam = found(slice_datasets(PICTURES[:3], **PLAIN, ImagePositionPatient=[0, 0, 0], SliceThickness=None))
    assert [image.kind for image in exam.images] == ["digital"] * 3


def test_findings_and_dicom_results_name_the_slices_own_file(tmp_path):
    pictures = [
        np.where(picture > 2000, picture, picture * (0.99 if at == 4 else 0.9))
        for at, picture in enumerate([breast()] * 6)
    ]
    pictures = [picture.astype(np.uint16) for picture in pictures]
    slices = slice_datasets(pictures, StudyID="1")
    save_all(slices[::-1], tmp_path / "slices")
    save(mammogram(np.stack(pictures)), tmp_path / "whole.dcm")
    options = {"tasks": "detection", "detector": BRIGHTNESS}
    (exam,) = predict(tmp_path / "slices", tmp_path / "out", dicom=True, **options).exams
    assert exam.detection_score == predict(tmp_path / "whole.dcm", **options).exams[0].detection_score

    (finding,) = rows(tmp_path / "out" / "findings.csv")
    assert (finding["file_path"], finding["frame"]) == (str(tmp_path / "slices" / "1.dcm"), "1")
    assert len({row["file_path"] for row in rows(tmp_path / "out" / "image_scores.csv")}) == 6

    objects = {path.stem: pydicom.dcmread(path) for path in (tmp_path / "out").glob("dicom_results/*/*.dcm")}
    (drawn_on,) = objects["boxes-1"].GraphicAnnotationSequence[0].ReferencedImageSequence
    library = objects["cad"].ContentSequence[1].ContentSequence
    selected = next(
        one for one in objects["cad"].iterall() if one.keyword == "ReferencedContentItemIdentifier"
    )
    (marked,) = library[selected.value[-1] - 1].ReferencedSOPSequence
    for reference in (drawn_on, marked):
        assert reference.ReferencedSOPInstanceUID == slices[4].SOPInstanceUID
        assert "ReferencedFrameNumber" not in reference


@pytest.mark.parametrize(
    "tags",
    [
        {"SeriesDescription": "ROUTINE3D_PLANES_LMLO"},
        {"SeriesDescription": "L MLO Tomosynthesis Reconstruction"},
        {"ImageType": ["DERIVED", "PRIMARY", "TOMO_RECON"]},
        {"ImagePositionPatient": [0, 0, 22], "SliceThickness": 1},
    ],
)
def test_a_lone_slice_is_known_by_any_one_sign(tmp_path, tags):
    (skipped,) = inspect(save_all([mammogram(**tags)], tmp_path)).skipped
    assert skipped.reason.code == "incomplete_volume"
