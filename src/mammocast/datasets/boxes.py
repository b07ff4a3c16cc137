"""Box tables: where the lesions are, in each file's stored pixels."""

from collections import defaultdict
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from mammocast.cohort.pathology import Pathology
from mammocast.exams.image_table import file_beside
from mammocast.exams.results import Box
from mammocast.tables.cells import choices, numbers
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource
from mammocast.tables.table import read_table


class LesionType(StrEnum):
    MASS = "mass"
    CALCIFICATIONS = "calcifications"
    ASYMMETRY = "asymmetry"
    DISTORTION = "distortion"


LESION_TYPES = {kind.value: kind for kind in LesionType} | {
    "calcification": LesionType.CALCIFICATIONS,
    "focal asymmetry": LesionType.ASYMMETRY,
    "architectural distortion": LesionType.DISTORTION,
}


@dataclass(frozen=True, slots=True)
class Lesion:
    """A type or pathology that the table leaves empty is None. Frames count from 1."""

    box: Box
    lesion_type: LesionType | None
    pathology: Pathology | None
    frame: int | None = None
    mask_path: Path | None = None


def read_boxes(source: TableSource, dialect: Dialect = PLAIN) -> dict[Path, list[Lesion]]:
    """The lesions of each file that the table names."""
    table = read_table(
        source,
        ("file_path", *Box._fields, "lesion_type", "pathology"),
        ("frame", "mask_path"),
        renames=dialect.columns,
        name="boxes",
    )
    corners = zip(*(numbers(table, name, required=True) for name in Box._fields), strict=True)
    types = choices(table, "lesion_type", LESION_TYPES)
    pathologies = choices(table, "pathology", {"benign": Pathology.BENIGN, "malignant": Pathology.MALIGNANT})
    frames = numbers(table, "frame", low=1)
    masks = [file_beside(table, name) if name else None for name in table.text("mask_path")]
    lesions = defaultdict(list)
    for index, (file_path, corner) in enumerate(
        zip(table.text("file_path", required=True), corners, strict=True)
    ):
        box = Box(*corner)
        if box.x1 <= box.x0 or box.y1 <= box.y0:
            raise table.error(
                index, "the box is empty. x1 and y1 are its far corner, not a width and height."
            )
        frame = int(frames[index] or 0) or None
        lesions[file_beside(table, file_path)].append(
            Lesion(box, types[index], pathologies[index], frame, masks[index])
        )
    return dict(lesions)
