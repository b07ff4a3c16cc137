"""A folder of phantom exams, with the truth about them as an image table and a box table."""

from collections.abc import Iterator
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from mammocast.cohort.images import Pathology
from mammocast.exams.exam import Laterality, View
from mammocast.exams.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.files import atomic_path, require_new_folder, write_csv
from mammocast.phantom.breast import Anatomy, render_view
from mammocast.phantom.dicom import Study, as_dicom
from mammocast.phantom.lesions import PlannedLesion
from mammocast.progress import Progress, silent

Row = tuple[object, ...]

_SHARE_OF_OTHER_BREASTS_WITH_A_BENIGN_MASS = 0.15


def write_cohort(
    out: Path,
    patients: int,
    *,
    seed: int = 0,
    cancer_fraction: float = 0.5,
    rows: int = 2048,
    progress: Progress = silent,
) -> None:
    """The same arguments give the same files. More patients add to the cohort without changing it."""
    require_new_folder(out)
    images, boxes, outcomes = [], [], {}
    with atomic_path(out.resolve()) as draft:
        for index in progress(range(patients), "making phantoms", patients):
            rng = np.random.default_rng([seed, index])
            has_cancer = int((index + 1) * cancer_fraction + 0.5) > int(index * cancer_fraction + 0.5)
            study = Study(
                patient_id=f"PHANTOM-{seed}-{index + 1:04}",
                day=date(2020, 1, 1) + timedelta(days=int(rng.integers(1500))),
                age_years=int(rng.integers(40, 75)),
                recipe=f"{rows} {has_cancer}",
            )
            outcomes[study.patient_id, study.uid_for("study")] = has_cancer
            for image, box in _write_exam(rng, draft, study, has_cancer, rows):
                images.append(image)
                boxes += [box] if box else []
        write_csv(
            draft / "images.csv",
            ("patient_id", "exam_id", "laterality", "view", "file_path", "pathology"),
            images,
        )
        write_csv(draft / "boxes.csv", ("file_path", *Box._fields, "lesion_type", "pathology"), boxes)
        write_csv(
            draft / "outcomes.csv",
            ("patient_id", "exam_id", "cancer"),
            ((*ids, flag) for ids, flag in outcomes.items()),
        )


def _write_exam(
    rng: np.random.Generator, folder: Path, study: Study, has_cancer: bool, rows: int
) -> Iterator[tuple[Row, Row | None]]:
    anatomy = Anatomy.random(rng)
    lesions = {
        side: PlannedLesion.random(rng, Pathology.BENIGN)
        for side in Laterality
        if rng.random() < _SHARE_OF_OTHER_BREASTS_WITH_A_BENIGN_MASS
    }
    if has_cancer:
        lesions[list(Laterality)[rng.integers(2)]] = PlannedLesion.random(rng, Pathology.MALIGNANT)
    (folder / study.patient_id).mkdir(parents=True)
    for number, (view, side) in enumerate(product(View, Laterality), 1):
        lesion = lesions.get(side)
        picture, box = render_view(rng, anatomy, view, rows, lesion)
        hanging = Orientation(rows, picture.shape[1], mirror=side == Laterality.RIGHT)
        file_path = f"{study.patient_id}/{side}_{view}.dcm"
        as_dicom(hanging.upright(picture), study, side, view, number).save_as(
            folder / file_path, enforce_file_format=True
        )
        image = (
            study.patient_id,
            study.uid_for("study"),
            side,
            view,
            file_path,
            lesion.pathology if lesion else Pathology.NORMAL,
        )
        if lesion and box:
            corners = (round(edge, 1) for edge in hanging.box_to_stored(box))
            yield image, (file_path, *corners, lesion.lesion_type, lesion.pathology)
        else:
            yield image, None
