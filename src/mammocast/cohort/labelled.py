"""Training cohorts: image tables joined to their boxes, and split by patient."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.boxes import Lesion, read_boxes
from mammocast.cohort.cells import choices
from mammocast.cohort.dialect import PLAIN, Dialect
from mammocast.cohort.images import PATHOLOGIES, SPLITS, Pathology, Split, read_image_table
from mammocast.cohort.tables import TableError
from mammocast.exams.exam import Image, Skipped

_SEVERITY = list(Pathology)


@dataclass(frozen=True, slots=True)
class LabelledImage:
    image: Image
    dataset: str
    pathology: Pathology | None
    lesions: tuple[Lesion, ...]
    split: Split | None

    @property
    def is_malignant(self) -> bool:
        return self.pathology == Pathology.MALIGNANT

    @property
    def is_fully_boxed(self) -> bool:
        """Whether all that lies outside the boxes may be taken for normal tissue."""
        return self.pathology == Pathology.NORMAL or any(
            lesion.pathology == self.pathology for lesion in self.lesions
        )


def read_labelled_images(
    paths: Sequence[Path], dialect: Dialect = PLAIN
) -> tuple[list[LabelledImage], list[Skipped]]:
    """Each path is an image table, or a folder with `images.csv`. `boxes.csv` lies beside the table."""
    labelled, skipped = [], []
    for path in (path / "images.csv" if path.is_dir() else path for path in paths):
        images = read_image_table(path, dialect)
        boxes_path = path.with_name("boxes.csv")
        boxes = read_boxes(boxes_path, dialect) if boxes_path.exists() else {}
        if boxes and not boxes.keys() & {row.source.path for row in images.rows}:
            raise TableError(f"No file_path in {boxes_path} is in {path}. Write the paths alike in both.")
        for row, pathology, dataset, split in zip(
            images.rows,
            choices(images.table, "pathology", PATHOLOGIES),
            images.table.text("dataset"),
            choices(images.table, "split_group", SPLITS),
            strict=True,
        ):
            if isinstance(image := row.describe(), Skipped):
                skipped.append(image)
                continue
            lesions = tuple(boxes.get(row.source.path, ()))
            known = filter(None, (pathology, *(lesion.pathology for lesion in lesions)))
            worst = max(known, key=_SEVERITY.index, default=None)
            labelled.append(
                LabelledImage(image, dataset or path.resolve().parent.name, worst, lesions, split)
            )
    return labelled, skipped


def with_patient_splits(images: Sequence[LabelledImage], dev_fraction: float) -> list[LabelledImage]:
    """Keep the splits that tables give, and choose development patients among the others.

    The choice is balanced by data set and cancer, and depends on no seed, so every training run on
    one cohort is validated on the same patients. A patient id means one patient in all the tables.
    """
    by_patient = defaultdict(list)
    for image in images:
        by_patient[image.image.identity.patient_id].append(image)
    splits: dict[str, Split] = {}
    strata = defaultdict(list)
    for patient, hers in by_patient.items():
        given = sorted({image.split for image in hers if image.split})
        if len(given) > 1:
            raise TableError(
                f"Patient {patient} is in both {given[0]} and {given[1]}. Give her one split_group."
            )
        if given:
            splits[patient] = given[0]
        else:
            strata[min(image.dataset for image in hers), any(image.is_malignant for image in hers)].append(
                patient
            )
    for patients in strata.values():
        patients.sort(key=lambda patient: hashlib.sha256(patient.encode()).digest())
        dev_count = min(math.ceil(len(patients) * dev_fraction), len(patients) - 1)
        splits |= dict.fromkeys(patients[:dev_count], Split.DEV) | dict.fromkeys(
            patients[dev_count:], Split.TRAIN
        )
    return [replace(image, split=splits[image.image.identity.patient_id]) for image in images]
