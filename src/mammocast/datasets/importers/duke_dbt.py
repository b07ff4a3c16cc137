"""Duke BCS-DBT (Buda et al., doi:10.7937/E4WT-CD02): tomosynthesis volumes, with a box for each biopsy."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mammocast.cohort.pathology import Pathology
from mammocast.cohort.splits import Split, given_splits
from mammocast.datasets.boxes import Lesion, LesionType
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.importers.download import Download, header_of
from mammocast.datasets.importers.imported import Imported, ImportedImage, Row, cancer_cells, joined, within
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Kind, Laterality
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.reading import read_frames
from mammocast.exams.results import Box
from mammocast.progress import Progress
from mammocast.tables.cells import choices, flags, numbers
from mammocast.tables.table import Table, read_table

_KEY_COLUMNS = ("PatientID", "StudyUID", "View")
_PATH_COLUMNS = ("classic_path", "descriptive_path")
# An actionable view led to more imaging and no biopsy. It is no cancer, yet not normal tissue either.
_GROUPS = {
    "Normal": Pathology.NORMAL,
    "Actionable": Pathology.BENIGN,
    "Benign": Pathology.BENIGN,
    "Cancer": Pathology.MALIGNANT,
}
_SPLIT_WORDS = {"train": Split.TRAIN, "val": Split.DEV, "test": Split.TEST}


class _Volume(NamedTuple):
    patient_id: str
    study_id: str
    side: Laterality
    view: str
    repeat: str


class _Annotation(NamedTuple):
    """The box is in the frame of the publishers' reader, not yet in stored pixels."""

    lesion: Lesion
    slices: float | None


def read_duke_dbt(download: Download, progress: Progress) -> Imported:
    """Sides and views come from the tables, since those in the headers are unreliable."""
    labels: dict[_Volume, tuple[str, Split | None]] = {}
    for path in download.required_tables("BCS.DBT.labels.*", "BCS-DBT labels table"):
        table = read_table(path, (*_KEY_COLUMNS, *_GROUPS))
        split = next((split for word, split in _SPLIT_WORDS.items() if word in path.stem.casefold()), None)
        marks = zip(*(flags(table, group, required=True) for group in _GROUPS), strict=True)
        for row, (volume, marked) in enumerate(zip(_volumes(table), marks, strict=True)):
            if sum(marked) != 1:
                raise table.error(row, f"exactly one of {', '.join(_GROUPS)} must be 1. Download it again.")
            label = list(_GROUPS)[marked.index(True)], split
            if labels.setdefault(volume, label) != label:
                raise table.error(
                    row, "this view is labelled otherwise elsewhere. Keep one version of each table."
                )
    given_splits((volume.patient_id, split) for volume, (_, split) in labels.items())
    annotations, files = _read_boxes(download), _find_files(download)

    images, studies = [], defaultdict(list)
    for volume, (group, split) in progress(sorted(labels.items()), "placing boxes", len(labels)):
        image = ImportedImage(*volume[:4], files.get(volume), Kind.TOMOSYNTHESIS, _GROUPS[group], split=split)
        if volume in annotations or group in ("Benign", "Cancer"):
            image = image.boxed_by(partial(_stored_lesions, annotations.get(volume, [])))
        images.append(image)
        studies[volume[:2]].append((image, group, annotations.get(volume, [])))
    notes = (
        [] if download.tables("BCS.DBT.file.paths.*") else ["Images are found through the file-paths table."]
    )
    return Imported(images, {"outcomes.csv": [_outcome(views) for views in studies.values()]}, notes)


def _volumes(table: Table) -> list[_Volume]:
    def parse_view(cell: str) -> tuple[Laterality, str, str]:
        if not (match := re.fullmatch(r"([LR])(CC|MLO)(\d*)", cell.upper())):
            raise ValueError("expected a view such as lcc or rmlo1")
        return Laterality(match[1]), match[2], match[3]

    patients, studies = (table.text(name, required=True) for name in _KEY_COLUMNS[:2])
    views = table.parse("View", parse_view, required=True)
    return [
        _Volume(patient, study, *view) for patient, study, view in zip(patients, studies, views, strict=True)
    ]


def _read_boxes(download: Download) -> dict[_Volume, list[_Annotation]]:
    annotations: dict[_Volume, list[_Annotation]] = {}
    for path in download.tables("BCS.DBT.boxes.*"):
        sizes = ("Slice", "X", "Y", "Width", "Height")
        table = read_table(path, (*_KEY_COLUMNS, *sizes, "Class"), ("AD", "VolumeSlices"))
        places = zip(*(numbers(table, name, required=True) for name in sizes), strict=True)
        pathologies = choices(table, "Class", {"benign": Pathology.BENIGN, "cancer": Pathology.MALIGNANT})
        distortions, depths = flags(table, "AD"), numbers(table, "VolumeSlices", low=1)
        types = {True: LesionType.DISTORTION, False: LesionType.MASS, None: None}
        found = defaultdict(list)
        for row, (volume, (index, x, y, width, height)) in enumerate(
            zip(_volumes(table), places, strict=True)
        ):
            # Slice counts from 0, and DICOM frames from 1.
            lesion = Lesion(
                Box(x, y, x + width, y + height), types[distortions[row]], pathologies[row], int(index) + 1
            )
            found[volume].append(_Annotation(lesion, depths[row]))
        if repeated := found.keys() & annotations.keys():
            row = _volumes(table).index(min(repeated))
            raise table.error(row, "another boxes table has this view too. Keep one version of each table.")
        annotations |= found
    return annotations


def _find_files(download: Download) -> dict[_Volume, Path]:
    def spellings(parts: Sequence[str]) -> list[tuple[str, ...]]:
        """The ways in which a download may spell a file's folders.

        Some downloads write NA for an empty description, and the API keeps only the series folder.
        """
        folders = tuple(part.replace("-NA", "") for part in parts[-3:-1])
        return [folders, folders[-1:]] if re.fullmatch(r"[\d.]{10,}", "".join(folders[-1:])) else [folders]

    present = {key: path for path in download.dicom_files for key in spellings(path.parts)}
    files = {}
    for path in download.tables("BCS.DBT.file.paths.*"):
        table = read_table(path, (*_KEY_COLUMNS, *_PATH_COLUMNS))
        for volume, *paths in zip(_volumes(table), *map(table.text, _PATH_COLUMNS), strict=True):
            for key in (key for cell in paths for key in spellings(PurePosixPath(cell).parts)):
                if key in present:
                    files[volume] = present[key]
    return files


def _stored_lesions(annotations: Sequence[_Annotation], path: Path, stated: GivenFacts) -> Iterator[Lesion]:
    """The publishers' reader turns a volume by 180° if its brighter edge is not on the breast's own side.

    The boxes were drawn after that turn, so the same test undoes it.
    """
    if not annotations:
        raise UnusableImageError(TrainingCode.BAD_ANNOTATION, "a biopsied view is in no boxes table")
    image = header_of(path, stated)
    for lesion, slices in annotations:
        if slices not in (None, image.frames) or not 1 <= (lesion.frame or 0) <= image.frames:
            raise UnusableImageError(
                TrainingCode.BAD_ANNOTATION, f"the boxes table does not fit a volume of {image.frames} slices"
            )
    (frame,) = read_frames(image, lambda number, _: number == annotations[0].lesion.frame)
    left_edge, right_edge = (int(frame.stored[:, column].sum()) for column in (0, -1))
    if left_edge == right_edge:
        raise UnusableImageError(
            TrainingCode.BAD_ANNOTATION,
            "neither edge shows the chest wall, so the boxes may be turned or not",
        )
    is_turned = (right_edge > left_edge) != (image.laterality == Laterality.RIGHT)
    turn = Orientation(image.rows, image.columns, flip_vertically=is_turned, mirror=is_turned)
    for lesion, _ in annotations:
        box = turn.box_to_stored(within(lesion.box, image.rows, image.columns))
        yield Lesion(box, lesion.lesion_type, lesion.pathology, lesion.frame)


def _outcome(views: Sequence[tuple[ImportedImage, str, Sequence[_Annotation]]]) -> Row:
    first = views[0][0]
    lesions = [annotation.lesion for _, _, annotations in views for annotation in annotations]
    return {
        "patient_id": first.patient_id,
        "exam_id": first.exam_id,
        **cancer_cells(image.laterality for image, group, _ in views if group == "Cancer"),
        "lesion_type": joined(one.lesion_type for one in lesions if one.pathology == Pathology.MALIGNANT),
        "study_group": max((group for _, group, _ in views), key=list(_GROUPS).index).lower(),
        "split_group": first.split,
    }
