"""What every importer gives, and the tables that it becomes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from mammocast.cohort.cohort_files import relative_to_table
from mammocast.cohort.pathology import Pathology
from mammocast.cohort.registry import BOTH_BREASTS
from mammocast.cohort.splits import Split
from mammocast.datasets.boxes import Lesion
from mammocast.datasets.codes import TrainingCode
from mammocast.exams.dicom.view import parse_view
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Kind, Laterality, View
from mammocast.exams.results import Box
from mammocast.files import write_csv
from mammocast.tables.table import Table

Row = Mapping[str, object]

DENSITIES = {spelling: letter for grade, letter in enumerate("abcd", 1) for spelling in (letter, str(grade))}
_NOT_DOWNLOADED = "the image is not in the folder"
_LABEL_COLUMNS = ("patient_id", "exam_id", "laterality", "view", "pathology")


@dataclass(frozen=True, slots=True)
class ImportedImage:
    """One image of a public data set, with its labels.

    `path` is None for an image that was not downloaded. Boxes are in the file's stored pixels.
    """

    patient_id: str
    exam_id: str
    laterality: Laterality | None
    view: str
    path: Path | None
    kind: Kind
    pathology: Pathology | None
    density: str | None = None
    split: Split | None = None
    lesions: tuple[Lesion, ...] = ()
    why_left_out: str = ""
    why_no_boxes: str = ""

    @property
    def stated(self) -> GivenFacts:
        return GivenFacts(self.patient_id, self.exam_id, self.laterality, View(self.view), self.kind)

    @property
    def problem(self) -> str:
        """Why it cannot be in `images.csv`, if it cannot."""
        if self.view and self.view not in tuple(View):
            return f"view {self.view} is neither CC nor MLO"
        return self.why_left_out or ("" if self.path else _NOT_DOWNLOADED)

    def boxed_by(self, find_lesions: Callable[[Path, GivenFacts], Iterable[Lesion]]) -> ImportedImage:
        """All of its boxes or none, since training takes what lies outside the boxes for normal tissue."""
        if self.problem or not self.path:
            return self
        try:
            return replace(self, lesions=tuple(find_lesions(self.path, self.stated)))
        except UnusableImageError as error:
            return replace(self, why_no_boxes=str(error))


@dataclass(frozen=True)
class Imported:
    """What an importer read from a download.

    `tables` are whole tables by file name, such as `outcomes.csv`. They need no image to be present.
    """

    images: Sequence[ImportedImage]
    tables: Mapping[str, Sequence[Row]]
    notes: Sequence[str] = field(default_factory=tuple)


def cancer_cells(sides: Iterable[Laterality | None]) -> dict[str, object]:
    """An exam's `cancer` and `laterality`, from the sides that have cancer."""
    named = set(sides)
    return {"cancer": bool(named), "laterality": BOTH_BREASTS if len(named) > 1 else next(iter(named), None)}


def view_names(table: Table, column: str, *, required: bool = False) -> list[str]:
    return [view[1] if view else "" for view in table.parse(column, parse_view, required=required)]


def joined(values: Iterable[str | None]) -> str:
    return " + ".join(sorted(set(filter(None, values))))


def within(box: Box, rows: float, columns: float) -> Box:
    """Published boxes may overhang the image."""
    clipped = Box(max(box.x0, 0), max(box.y0, 0), min(box.x1, columns), min(box.y1, rows))
    if clipped.x1 <= clipped.x0 or clipped.y1 <= clipped.y0:
        raise UnusableImageError(TrainingCode.BAD_ANNOTATION, "a box is empty, or lies outside the image")
    return clipped


def write_imported(folder: Path, dataset: str, imported: Imported) -> None:
    """A table that would have no rows is not written."""
    table = folder / "images.csv"
    usable = [
        (image, relative_to_table(image.path, table))
        for image in imported.images
        if image.path and not image.problem
    ]
    # Training chooses development patients only among those without a split.
    unstated = None if any(image.split == Split.DEV for image, _ in usable) else Split.TRAIN
    tables = {
        table.name: [
            _label_cells(image)
            | {
                "file_path": file_path,
                "kind": image.kind,
                "density": image.density,
                "dataset": dataset,
                "split_group": None if image.split == unstated else image.split,
            }
            for image, file_path in usable
        ],
        "boxes.csv": [
            {"file_path": file_path, **lesion.box._asdict()}
            | {"lesion_type": lesion.lesion_type, "pathology": lesion.pathology, "frame": lesion.frame}
            for image, file_path in usable
            for lesion in image.lesions
        ],
        "left_out.csv": [
            _label_cells(image) | {"reason": image.problem or f"its boxes only: {image.why_no_boxes}"}
            for image in imported.images
            if image.problem or image.why_no_boxes
        ],
        **imported.tables,
    }
    for name, rows in tables.items():
        if rows:
            write_csv(folder / name, list(rows[0]), ([row[column] for column in rows[0]] for row in rows))


def _label_cells(image: ImportedImage) -> dict[str, object]:
    return {name: getattr(image, name) for name in _LABEL_COLUMNS}
