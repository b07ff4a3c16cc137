"""VinDr-Mammo (PhysioNet): digital images with radiologists' BI-RADS and boxes, and no pathology."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.pathology import Pathology
from mammocast.cohort.splits import SPLIT_SPELLINGS, given_splits
from mammocast.datasets.boxes import LESION_TYPES, Lesion
from mammocast.datasets.importers.download import Download, header_of
from mammocast.datasets.importers.imported import (
    DENSITIES,
    Imported,
    ImportedImage,
    Row,
    cancer_cells,
    view_names,
    within,
)
from mammocast.errors import option
from mammocast.exams.exam import GivenFacts, Kind
from mammocast.exams.image_table import LATERALITIES
from mammocast.exams.results import Box
from mammocast.progress import Progress
from mammocast.tables.cells import choices, numbers
from mammocast.tables.table import read_table

Pathologies = Mapping[int | None, Pathology]

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NEGATIVE_ONLY: Pathologies = {1: Pathology.NORMAL, 2: Pathology.BENIGN}
_AS_TRUTH: Pathologies = {
    **_NEGATIVE_ONLY,
    3: Pathology.BENIGN,
    4: Pathology.MALIGNANT,
    5: Pathology.MALIGNANT,
}


def read_vindr(download: Download, progress: Progress, *, birads_as_truth: bool = False) -> Imported:
    """Read VinDr-Mammo. It has no patient ids, so each study stands for a patient."""
    pathologies = _AS_TRUTH if birads_as_truth else _NEGATIVE_ONLY
    table = read_table(
        download.table("breast.level.annotations", "breast-level_annotations.csv"),
        ("study_id", "image_id", "laterality", "view_position", "breast_birads", "breast_density", "split"),
    )
    studies, image_ids = (table.text(name, required=True) for name in ("study_id", "image_id"))
    views = view_names(table, "view_position", required=True)
    sides, birads = (
        choices(table, "laterality", LATERALITIES, required=True),
        birads_categories(table, "breast_birads"),
    )
    densities = choices(
        table, "breast_density", {f"density {letter}": letter for letter in DENSITIES.values()}
    )
    splits = given_splits(zip(studies, choices(table, "split", SPLIT_SPELLINGS), strict=True))
    files = {path.stem: path for path in download.dicom_files}
    findings = _read_findings(download.table("finding.annotations", "finding_annotations.csv"), pathologies)

    images, by_study = [], defaultdict(list)
    for row, study in progress(enumerate(studies), "placing boxes", len(studies)):
        image = ImportedImage(
            *(study, study, sides[row], views[row], files.get(image_ids[row]), Kind.DIGITAL),
            *(pathologies.get(birads[row]), densities[row], splits.get(study)),
        )
        if lesions := findings.get(image_ids[row]):
            image = image.boxed_by(partial(_clipped, lesions))
        images.append(image)
        by_study[study].append((image, birads[row]))
    note = (
        "BI-RADS 4 and 5 stand for cancer here. Results measure agreement with radiologists."
        if birads_as_truth
        else "With no pathology, BI-RADS 3 to 5 have no label. "
        f"{option('birads_as_truth')} takes 4 and 5 for cancer."
    )
    return Imported(images, {"outcomes.csv": [_outcome(views) for views in by_study.values()]}, [note])


def _read_findings(path: Path, pathologies: Pathologies) -> dict[str, list[Lesion]]:
    table = read_table(path, ("image_id", "finding_categories", "finding_birads", *_CORNERS))
    findings = defaultdict(list)
    for row, (image_id, categories, birads, *corners) in enumerate(
        zip(
            table.text("image_id", required=True),
            table.text("finding_categories"),
            birads_categories(table, "finding_birads"),
            *(numbers(table, name) for name in _CORNERS),
            strict=True,
        )
    ):
        if corners.count(None) == len(corners):
            continue
        if None in corners:
            raise table.error(row, "the box lacks a corner. Download the table again.")
        # A finding may have several categories. The first of our types wins, so a calcified mass is a mass.
        kind = next((kind for name, kind in LESION_TYPES.items() if name in categories.casefold()), None)
        findings[image_id].append(Lesion(Box(*corners), kind, pathologies.get(birads)))
    return findings


def _clipped(lesions: Sequence[Lesion], path: Path, stated: GivenFacts) -> Iterator[Lesion]:
    image = header_of(path, stated)
    return (replace(lesion, box=within(lesion.box, image.rows, image.columns)) for lesion in lesions)


def _outcome(views: Sequence[tuple[ImportedImage, int | None]]) -> Row:
    images = [image for image, _ in views]
    cancer = cancer_cells(image.laterality for image in images if image.pathology == Pathology.MALIGNANT)
    if not cancer["cancer"] and not all(image.pathology for image in images):
        cancer["cancer"] = None
    return {
        "patient_id": images[0].patient_id,
        "exam_id": images[0].exam_id,
        **cancer,
        "birads": most_suspicious(birads for _, birads in views),
        "density": max(filter(None, (image.density for image in images)), default=None),
        "split_group": images[0].split,
    }
