"""Training cohorts: image tables joined to their boxes, and split by patient."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from mammocast.cohort.pathology import PATHOLOGIES, Pathology
from mammocast.cohort.splits import Split, given_splits, splits_in, training_splits
from mammocast.datasets.boxes import Lesion, read_boxes
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.image_tables import BOXES, IMAGES, splits_beside, table_in
from mammocast.exams.archive import exams_of_rows
from mammocast.exams.exam import Exam, Image, Skipped
from mammocast.exams.image_table import ImageTable, read_image_table
from mammocast.exams.source import Source
from mammocast.notes import Note
from mammocast.tables.cells import choices
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource, as_sources, path_of
from mammocast.tables.table import TableError


@dataclass(frozen=True, slots=True)
class LabelledImage:
    """An image to train a detector on. `pathology` is the worst of the table's and of its lesions'."""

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
    cohorts: TableSource | Iterable[TableSource], dialect: Dialect = PLAIN
) -> tuple[list[LabelledImage], list[Skipped]]:
    """Read image tables, or folders with `images.csv`. `boxes.csv` and `outcomes.csv` lie beside a table.

    A patient has the split that any of these tables gives her.
    """
    labelled, skipped = list[LabelledImage](), list[Skipped]()
    stated, not_held_out = list[tuple[str, Split]](), list[tuple[str, Split]]()
    for source in map(table_in, as_sources(cohorts)):
        if (path := path_of(source)) and path.is_dir():
            raise TableError(f"{path} holds no {IMAGES}. Give an image table, or its folder.")
        images = read_image_table(source, dialect)
        boxes, unlisted = _boxes_beside(images, dialect)
        archive = exams_of_rows(images.rows)
        labelled += _labelled(images, archive.exams, boxes)
        skipped += [*unlisted, *archive.skipped]

        exams = [exam.identity for exam in archive.exams]
        own, beside = list(splits_in(images.table, exams)), splits_beside(images.table, exams, dialect)
        stated += [*own, *beside]
        # Many public sets divide only train from test. Their development patients come from train.
        if all(split != Split.DEV for _, split in (*own, *beside)):
            not_held_out += {row for row in beside if row[1] == Split.TRAIN}.difference(own)
    splits = given_splits(stated)
    for patient, _ in not_held_out:
        splits.pop(patient, None)
    return [replace(one, split=splits.get(one.image.identity.patient_id)) for one in labelled], skipped


def _boxes_beside(images: ImageTable, dialect: Dialect) -> tuple[dict[Path, list[Lesion]], list[Skipped]]:
    """Each file's lesions, and the files that have boxes but are not in the image table."""
    table = images.table
    path = table.beside(BOXES)
    boxes = read_boxes(path, dialect) if path else {}
    unlisted = boxes.keys() - {row.source.path for row in images.rows}
    if boxes and len(unlisted) == len(boxes):
        raise TableError(f"No file_path in {path} is in {table.path}. Write the paths alike in both.")
    reason = Note(TrainingCode.NOT_LISTED, f"it has boxes, but is not in {table.path.name}")
    skipped = [Skipped(Source(str(file), file), reason) for file in sorted(unlisted)]
    return {file.absolute(): lesions for file, lesions in boxes.items()}, skipped


def _labelled(
    images: ImageTable, exams: Iterable[Exam], boxes: Mapping[Path, list[Lesion]]
) -> list[LabelledImage]:
    """The exams' images with their labels, in the order of the table."""
    table = images.table
    pathologies, datasets = choices(table, "pathology", PATHOLOGIES), table.text("dataset")
    unnamed = table.path.resolve().parent.name if table.is_file else "images"
    rows_of_file = defaultdict(list)
    for number, row in enumerate(images.rows):
        rows_of_file[row.source.path.absolute()].append(number)
    by_first_row = {}
    for exam in exams:
        for image in exam.images:
            rows = [number for source in image.sources for number in rows_of_file[source.path]]
            lesions = tuple(_lesions_of(image, boxes))
            overall = worst((*(pathologies[row] for row in rows), *(lesion.pathology for lesion in lesions)))
            by_first_row[min(rows)] = LabelledImage(
                replace(image, identity=exam.identity), datasets[min(rows)] or unnamed, overall, lesions, None
            )
    return [by_first_row[row] for row in sorted(by_first_row)]


def _lesions_of(image: Image, boxes: Mapping[Path, list[Lesion]]) -> Iterator[Lesion]:
    """Turn an image's rows of the box table into lesions.

    In a volume that is stored as one file a slice, a box's file gives its frame.
    """
    for frame, source in enumerate(image.sources, 1):
        for lesion in boxes.get(source.path, ()):
            yield replace(lesion, frame=frame) if image.slices else lesion


def with_patient_splits(images: Sequence[LabelledImage], dev_fraction: float) -> list[LabelledImage]:
    """Keep the splits that tables give, and choose development patients among the others.

    The choice depends on no seed, so every run on one cohort is validated on the same patients. A patient id
    means one patient in all the tables.
    """
    patients = [one.image.identity.patient_id for one in images]
    labels = [(patient, one) for patient, one in zip(patients, images, strict=True) if one.pathology]
    with_cancer = {patient for patient, one in labels if one.is_malignant}
    without_cancer = {patient for patient, _ in labels} - with_cancer
    given = given_splits(zip(patients, (one.split for one in images), strict=True))
    needs = [(split, group) for split in (Split.DEV, Split.TRAIN) for group in (with_cancer, without_cancer)]
    splits = training_splits(patients, given, dev_fraction, needs)
    return [replace(one, split=splits[patient]) for patient, one in zip(patients, images, strict=True)]
