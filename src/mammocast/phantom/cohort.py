"""A folder of phantom exams, with the truth about them as an image table and a box table."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from mammocast.cohort.pathology import Pathology
from mammocast.exams.exam import Laterality, View
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.files import atomic_path, require_new_folder, write_csv
from mammocast.phantom.breast import Anatomy, render_view
from mammocast.phantom.dicom import Study, as_mammogram, as_volume, stored_values
from mammocast.phantom.lesions import PlannedLesion, Site
from mammocast.phantom.volume import render_volume
from mammocast.progress import Progress, silent

Row = tuple[object, ...]
Lesions = dict[Laterality, PlannedLesion]

_SHARE_OF_OTHER_BREASTS_WITH_A_BENIGN_MASS = 0.15
# How far from the nipple line a lesion in space may lie, as a share of the breast's half width.
_REACH_IN_SPACE = 0.5


def write_cohort(
    out: Path,
    patients: int,
    *,
    seed: int = 0,
    cancer_fraction: float = 0.5,
    rows: int = 2048,
    slices: int | None = None,
    in_space: bool = False,
    progress: Progress = silent,
) -> None:
    """The same arguments give the same files. More patients add to the cohort without changing it.

    With `slices`, each view is a tomosynthesis volume and its synthetic 2D image. With `in_space`, a lesion's
    two views show one point in space, and `outcomes.csv` gives each cancer's side and quadrant.
    """
    require_new_folder(out)
    images, boxes, outcomes = [], [], []
    with atomic_path(out.resolve()) as draft:
        for index in progress(range(patients), "making phantoms", patients):
            rng = np.random.default_rng([seed, index])
            has_cancer = int((index + 1) * cancer_fraction + 0.5) > int(index * cancer_fraction + 0.5)
            study = Study(
                patient_id=f"PHANTOM-{seed}-{index + 1:04}",
                day=date(2020, 1, 1) + timedelta(days=int(rng.integers(1500))),
                age_years=int(rng.integers(40, 75)),
                recipe=f"{rows} {slices} {has_cancer}" + " in space" * in_space,
            )
            anatomy = Anatomy.random(rng)
            lesions = _planned_lesions(rng, anatomy, has_cancer, in_space)
            place = _cancer_place(lesions) if in_space else ()
            outcomes.append((study.patient_id, study.uid_for("study"), has_cancer, *place))
            for image, box in _write_exam(rng, draft, study, anatomy, lesions, rows, slices):
                images.append(image)
                boxes += [box] if box else []
        write_csv(
            draft / "images.csv",
            ("patient_id", "exam_id", "laterality", "view", "file_path", "pathology"),
            images,
        )
        write_csv(
            draft / "boxes.csv", ("file_path", *Box._fields, "lesion_type", "pathology", "frame"), boxes
        )
        write_csv(
            draft / "outcomes.csv",
            ("patient_id", "exam_id", "cancer", *("laterality", "quadrant") * in_space),
            outcomes,
        )


def _planned_lesions(rng: np.random.Generator, anatomy: Anatomy, has_cancer: bool, in_space: bool) -> Lesions:
    lesions = {
        side: PlannedLesion.random(rng, Pathology.BENIGN)
        for side in Laterality
        if rng.random() < _SHARE_OF_OTHER_BREASTS_WITH_A_BENIGN_MASS
    }
    if has_cancer:
        lesions[list(Laterality)[rng.integers(2)]] = PlannedLesion.random(rng, Pathology.MALIGNANT)
    if not in_space:
        return lesions
    reach_mm = _REACH_IN_SPACE * anatomy.half_width_mm
    return {side: replace(lesion, site=Site.random(rng, reach_mm)) for side, lesion in lesions.items()}


def _cancer_place(lesions: Lesions) -> Row:
    for side, lesion in lesions.items():
        if lesion.pathology == Pathology.MALIGNANT and lesion.site:
            return side, lesion.site.quadrant
    return None, None


def _write_exam(
    rng: np.random.Generator,
    folder: Path,
    study: Study,
    anatomy: Anatomy,
    lesions: Lesions,
    rows: int,
    slices: int | None,
) -> Iterator[tuple[Row, Row | None]]:
    (folder / study.patient_id).mkdir(parents=True)
    for number, (view, side) in enumerate(product(View, Laterality), 1):
        lesion = lesions.get(side)
        ids = study.patient_id, study.uid_for("study"), side, view
        hung = np.s_[..., :: -1 if side == Laterality.RIGHT else 1]
        if slices:
            volume, flat, box, frame = render_volume(rng, anatomy, view, rows, slices, lesion)
            files = {
                "_synthetic": (as_mammogram(flat[hung], study, side, view, number, synthetic=True), None),
                "_volume": (as_volume(volume[hung], study, side, view, 4 + number), frame),
            }
        else:
            picture, box = render_view(rng, anatomy, view, rows, lesion)
            flat = stored_values(picture)
            files = {"": (as_mammogram(flat[hung], study, side, view, number, synthetic=False), None)}
        hanging = Orientation(rows, flat.shape[1], mirror=side == Laterality.RIGHT)
        for suffix, (dataset, box_frame) in files.items():
            file_path = f"{study.patient_id}/{side}_{view}{suffix}.dcm"
            dataset.save_as(folder / file_path, enforce_file_format=True)
            if lesion and box:
                corners = (round(edge, 1) for edge in hanging.box_to_stored(box))
                labels = lesion.lesion_type, lesion.pathology, box_frame
                yield (*ids, file_path, lesion.pathology), (file_path, *corners, *labels)
            else:
                yield (*ids, file_path, Pathology.NORMAL), None
