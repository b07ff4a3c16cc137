"""Seeded mixtures of faults in phantom archives. Each number is the clean exam's or absent with a reason."""

import copy
import random
from functools import cache

import numpy as np
import pytest
from pydicom import uid

from mammocast import predict
from tests.support.brightness import BRIGHTNESS
from tests.support.dicom import encoded, exam_datasets, save, save_all

WOMEN = 3
WINDOW = {"WindowCenter": 2048, "WindowWidth": 4096}


def clean_exam(woman):
    return exam_datasets(
        seed=4 * woman,
        PatientID=f"P{woman}",
        StudyInstanceUID=f"1.{woman}",
        AccessionNumber=f"A{woman}",
        PatientBirthDate=f"19{50 + woman}0203",
        **WINDOW,
    )


def setting(**tags):
    def fault(files, _):
        for file in files:
            file.update(tags)

    return fault


def split_by_side(files, _):
    for file in files:
        file.StudyInstanceUID += ".1" if file.ImageLaterality == "L" else ".2"


def a_study_for_each_file(files, rng):
    for file in files:
        file.StudyInstanceUID = f"2.{rng.getrandbits(60)}"


def copied(files, rng):
    twin = copy.deepcopy(rng.choice(files))
    if twin.file_meta.TransferSyntaxUID == uid.ExplicitVRLittleEndian:
        encoded(twin, rng.choice([uid.JPEGLSLossless, uid.JPEGExtended12Bit, uid.ExplicitVRLittleEndian]))
    twin.SOPInstanceUID = rng.choice([twin.SOPInstanceUID, f"3.{rng.getrandbits(60)}"])
    files.append(twin)


def redrawn(file, pixels):
    file.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 12, generate_instance_uid=False)


def padded(files, _):
    for file in files:
        rows, columns = file.Rows // 2, file.Columns
        redrawn(
            file,
            np.pad(
                file.pixel_array,
                [(rows, rows), (0, columns) if file.ImageLaterality == "L" else (columns, 0)],
            ),
        )


def one_wrong_side(files, rng):
    file = rng.choice(files)
    file.ImageLaterality = "R" if file.ImageLaterality == "L" else "L"


def one_picture_twice(files, rng):
    first, second = rng.sample(files, 2)
    redrawn(second, first.pixel_array[:, :: rng.choice([1, -1])])


# Applied in this order, and each at most once.
PICTURE_FAULTS = [padded, setting(WindowCenter=128, WindowWidth=256)]
LABEL_FAULTS = [one_wrong_side, setting(ImageLaterality="L"), one_picture_twice]
# With any one of these, the exam must still get its clean numbers.
HARMLESS_FAULTS = [
    *(setting(PatientID="ANON"), setting(PatientID="P0"), setting(PatientID="")),
    *(setting(AccessionNumber="A0"), setting(AccessionNumber=""), setting(StudyDate="19000101")),
    *(setting(StudyInstanceUID="1.0"), setting(SOPInstanceUID="1.1")),
    *(split_by_side, a_study_for_each_file, copied),
]


def numbers(exam):
    return [exam.detection_score, exam.left_score, exam.right_score, exam.risk and exam.risk.by_year[-1]]


@pytest.fixture(scope="module")
def clean_numbers(risk_model, tmp_path_factory):
    @cache
    def of(woman):
        folder = save_all(clean_exam(woman), tmp_path_factory.mktemp("clean"))
        return numbers(predict(folder, detector=BRIGHTNESS, risk_model=risk_model).exams[0])

    return of


@pytest.mark.parametrize("seed", range(40))
def test_every_number_is_the_clean_exams_or_absent_with_a_reason(seed, clean_numbers, risk_model, tmp_path):
    rng, owners, faults = random.Random(seed), {}, {}
    for woman in range(WOMEN):
        files = clean_exam(woman)
        harmless = sorted(rng.sample(HARMLESS_FAULTS, rng.randint(0, 3)), key=HARMLESS_FAULTS.index)
        faults[woman] = [
            rng.choice(kind) for kind in (PICTURE_FAULTS, LABEL_FAULTS) if rng.random() < 0.2
        ] + harmless
        for fault in faults[woman]:
            fault(files, rng)
        owners |= {save(file, tmp_path / f"{rng.getrandbits(40)}.dcm"): woman for file in files}

    # The risk model is the slow part, so it sees some of the archives.
    has_risk = seed % 5 == 0
    risk = {"risk_model": risk_model} if has_risk else {"tasks": "detection"}
    results = predict(tmp_path, detector=BRIGHTNESS, **risk)

    used = [one.image.source.path for exam in results.exams for one in exam.images]
    assert sorted(used + [file.source.path for file in results.skipped if file.reason]) == sorted(owners)
    assert len({(exam.identity.patient_id, exam.identity.exam_id) for exam in results.exams}) == len(
        results.exams
    )
    scored = []
    for exam in results.exams:
        assert exam.detection_score is not None or exam.notes
        if not exam.images:
            assert numbers(exam) == [None] * 4
            continue
        (woman,) = {owners[one.image.source.path] for one in exam.images}
        tolerance = 0.03 if set(faults[woman]) & set(PICTURE_FAULTS) else 1e-6
        for found, clean in zip(numbers(exam), clean_numbers(woman), strict=True):
            assert found is None or found == pytest.approx(clean, abs=tolerance), faults[woman]
        scored += [woman] * (None not in numbers(exam)[: 3 + has_risk])
    assert len(scored) == len(set(scored))
    assert set(scored) >= {
        woman for woman, own in faults.items() if len(own) < 2 and set(own) <= set(HARMLESS_FAULTS)
    }
