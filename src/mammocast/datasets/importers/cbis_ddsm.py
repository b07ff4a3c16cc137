"""CBIS-DDSM (Lee et al. 2017, doi:10.7937/K9/TCIA.2016.7O02S9CY): scanned film, with lesion masks."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.pathology import PATHOLOGIES, Pathology
from mammocast.cohort.splits import Split
from mammocast.datasets.boxes import LESION_TYPES, Lesion, LesionType
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.importers.download import Download, header_of
from mammocast.datasets.importers.imported import (
    DENSITIES,
    Imported,
    ImportedImage,
    Row,
    cancer_cells,
    joined,
)
from mammocast.datasets.labelled import worst
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Image, Kind, Laterality, View
from mammocast.exams.image_table import LATERALITIES
from mammocast.exams.pixels.greyscale import Stored
from mammocast.exams.reading import read_frames
from mammocast.exams.results import Box
from mammocast.exams.source import Source
from mammocast.progress import Progress
from mammocast.tables.cells import choices
from mammocast.tables.table import read_table

_PATH_COLUMNS = ("image file path", "cropped image file path", "ROI mask file path")
_MAX_SHAPE_DIFFERENCE = 0.01
_MIN_MASK_SCALE = 0.5
_MIN_COPY_LIKENESS = 0.99


@dataclass(frozen=True, slots=True)
class _Abnormality:
    patient_id: str
    side: Laterality
    view: View
    lesion_type: LesionType
    pathology: Pathology
    birads: int | None
    density: str | None
    is_test: bool
    image_files: tuple[Path, ...]
    lesion_files: tuple[Path, ...]


def read_cbis_ddsm(download: Download, progress: Progress) -> Imported:
    """A mammogram with both a mass and calcifications is published twice, and becomes one image."""
    in_folder = defaultdict(list)
    for path in download.dicom_files:
        for folder in path.parts[-4:-1]:
            in_folder[folder].append(path)
    by_patient = defaultdict(list)
    for path in download.required_tables(
        "(mass|calc).case.description.(train|test).set", "mass_case_description_train_set.csv or its like"
    ):
        for abnormality in _read_table(path, in_folder):
            by_patient[abnormality.patient_id].append(abnormality)

    images: list[ImportedImage] = []
    outcomes, in_both = [], 0
    for _, hers in progress(sorted(by_patient.items()), "reading masks", len(by_patient)):
        in_both += len({one.is_test for one in hers}) > 1
        split = Split.TEST if any(one.is_test for one in hers) else Split.TRAIN
        images += _images(hers, split)
        outcomes.append(_outcome(hers, split))
    note = f"{in_both:,} patients are in both official splits. They were put in test."
    return Imported(images, {"outcomes.csv": outcomes}, [note] if in_both else [])


def _read_table(path: Path, in_folder: Mapping[str, list[Path]]) -> Iterator[_Abnormality]:
    table = read_table(
        path,
        ("patient_id", "left or right breast", "image view", "abnormality type", "pathology", *_PATH_COLUMNS),
        ("breast density", "assessment", "mass shape"),
    )
    patients = table.text("patient_id", required=True)
    sides = choices(table, "left or right breast", LATERALITIES, required=True)
    views = choices(table, "image view", {view.value: view for view in View}, required=True)
    types = choices(table, "abnormality type", LESION_TYPES, required=True)
    pathologies = choices(
        table, "pathology", PATHOLOGIES | {"benign without callback": Pathology.BENIGN}, required=True
    )
    densities = choices(table, "breast density", {**DENSITIES, "0": None})
    birads, shapes = birads_categories(table, "assessment"), table.text("mass shape")

    def files(row: int, *columns: str) -> tuple[Path, ...]:
        """Downloads rename all of a path but its first folder or, through the API, its series folder."""
        paths = [table.columns[column][row].split("/") for column in columns]
        folders = [name for parts in paths for name in (*parts[:1], *parts[-2:-1])]
        return tuple(sorted({file for name in folders for file in in_folder.get(name, ())}))

    for row, patient in enumerate(patients):
        yield _Abnormality(
            *(patient, sides[row], views[row], _lesion_type(types[row], shapes[row]), pathologies[row]),
            *(birads[row], densities[row], "test" in path.stem.casefold()),
            *(files(row, _PATH_COLUMNS[0]), files(row, *_PATH_COLUMNS[1:])),
        )


def _lesion_type(stated: LesionType, shape: str) -> LesionType:
    """The mass tables also hold distortions and asymmetries, as shapes."""
    if shape.upper() == "ARCHITECTURAL_DISTORTION":
        return LesionType.DISTORTION
    return LesionType.ASYMMETRY if "ASYMMETRIC" in shape.upper() and "-" not in shape else stated


def _images(hers: Sequence[_Abnormality], split: Split) -> Iterator[ImportedImage]:
    for side, view in sorted({(one.side, one.view) for one in hers}):
        breast = [one for one in hers if one.side == side]
        shown = [one for one in breast if one.view == view]
        yield ImportedImage(
            *(hers[0].patient_id, hers[0].patient_id, side, view),
            next((file for one in shown for file in one.image_files), None),
            Kind.FILM,
            worst(one.pathology for one in breast),
            next(filter(None, (one.density for one in shown)), None),
            split,
        ).boxed_by(partial(_lesions, shown))


def _lesions(shown: Sequence[_Abnormality], path: Path, stated: GivenFacts) -> Iterator[Lesion]:
    image = header_of(path, stated)
    for copy in {file for one in shown for file in one.image_files[:1]} - {path}:
        ours, theirs = _pixels(path, image)[::8, ::8], _pixels(copy, image)[::8, ::8]
        if ours.shape != theirs.shape or np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] < _MIN_COPY_LIKENESS:
            raise UnusableImageError(
                TrainingCode.BAD_ANNOTATION,
                "its mass and calcification copies differ, so their masks cannot be merged",
            )
    for one in shown:
        yield Lesion(_mask_box(one.lesion_files, image), one.lesion_type, one.pathology)


def _pixels(path: Path, like: Image) -> Stored:
    """The header of a mask would be refused as no whole view, so that of its image stands in."""
    (frame,) = read_frames(replace(like, source=Source.of(path)), lambda number, _: number == 1)
    return frame.stored


def _mask_box(files: Sequence[Path], image: Image) -> Box:
    """The tables often swap a lesion's crop and its mask, so the mask is known by its two grey levels."""
    for path in files:
        pixels = _pixels(path, image)
        y_scale, x_scale = image.rows / pixels.shape[0], image.columns / pixels.shape[1]
        # Some masks were saved at a smaller scale than their image.
        if abs(x_scale / y_scale - 1) > _MAX_SHAPE_DIFFERENCE or x_scale * _MIN_MASK_SCALE > 1:
            continue
        inside = pixels > pixels.min()
        if inside.any() and np.ptp(pixels[inside]) == 0:
            ys, xs = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
            edges = xs[0] * x_scale, ys[0] * y_scale, (xs[-1] + 1) * x_scale, (ys[-1] + 1) * y_scale
            return Box(*(round(float(edge), 1) for edge in edges))
    raise UnusableImageError(
        TrainingCode.BAD_ANNOTATION, "a lesion has no mask of the image's shape in the folder"
    )


def _outcome(hers: Sequence[_Abnormality], split: Split) -> Row:
    cancers = [one for one in hers if one.pathology == Pathology.MALIGNANT]
    return {
        "patient_id": hers[0].patient_id,
        "exam_id": hers[0].patient_id,
        **cancer_cells(one.side for one in cancers),
        "lesion_type": joined(one.lesion_type for one in cancers),
        "birads": most_suspicious(one.birads for one in hers),
        "density": max(filter(None, (one.density for one in hers)), default=None),
        "split_group": split,
    }
