"""Training cohorts: image tables joined to their boxes, and split by patient."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.pathology import PATHOLOGIES, Pathology
from mammocast.cohort.splits import SPLIT_SPELLINGS, Split, chosen_splits, given_splits
from mammocast.datasets.boxes import Lesion, read_boxes
from mammocast.datasets.codes import TrainingCode
from mammocast.exams.exam import Image, Skipped
from mammocast.exams.image_table import read_image_table
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.tables.cells import choices
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.table import TableError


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


def worst(pathologies: Iterable[Pathology | None]) -> Pathology | None:
    return max(filter(None, pathologies), key=list(Pathology).index, default=None)


def read_labelled_images(
    paths: Sequence[Path], dialect: Dialect = PLAIN
) -> tuple[list[LabelledImage], list[Skipped]]:
    """Each path is an image table, or a folder with `images.csv`. `boxes.csv` lies beside the table."""
    labelled, skipped = [], []
    for path in (path / "images.csv" if path.is_dir() else path for path in paths):
        images = read_image_table(path, dialect)
        boxes_path = path.with_name("boxes.csv")
        boxes = read_boxes(boxes_path, dialect) if boxes_path.exists() else {}
        unlisted = boxes.keys() - {row.source.path for row in images.rows}
        if boxes and len(unlisted) == len(boxes):
            raise TableError(f"No file_path in {boxes_path} is in {path}. Write the paths alike in both.")
        reason = Note(TrainingCode.NOT_LISTED, f"it has boxes, but is not in {path.name}")
        skipped += [Skipped(Source(str(file), file), reason) for file in sorted(unlisted)]
        for row, pathology, dataset, split in zip(
            images.rows,
            choices(images.table, "pathology", PATHOLOGIES),
            images.table.text("dataset"),
            choices(images.table, "split_group", SPLIT_SPELLINGS),
            strict=True,
        ):
            if isinstance(image := row.describe(), Skipped):
                skipped.append(image)
                continue
            lesions = tuple(boxes.get(row.source.path, ()))
            overall = worst((pathology, *(lesion.pathology for lesion in lesions)))
            labelled.append(
                LabelledImage(image, dataset or path.resolve().parent.name, overall, lesions, split)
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
    splits = given_splits((image.image.identity.patient_id, image.split) for image in images)
    strata = {
        patient: (min(image.dataset for image in hers), any(image.is_malignant for image in hers))
        for patient, hers in by_patient.items()
        if patient not in splits
    }
    splits |= chosen_splits(strata, dev_fraction)
    return [replace(image, split=splits[image.image.identity.patient_id]) for image in images]
