"""EMBED Open Data (Emory University): years of exams for each patient, with findings and biopsy results."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path, PurePosixPath

from mammocast.cohort.birads import KNOWN_CANCER, NEGATIVE, most_suspicious
from mammocast.cohort.months import is_months_later
from mammocast.cohort.pathology import Pathology
from mammocast.cohort.registry import SIDES, Result
from mammocast.cohort.rules import CohortRules
from mammocast.datasets.boxes import Lesion
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.importers.download import Download, header_of
from mammocast.datasets.importers.imported import (
    DENSITIES,
    Imported,
    ImportedImage,
    Row,
    joined,
    view_names,
    within,
)
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Kind, Laterality, View
from mammocast.exams.image_table import LATERALITIES
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.results import Box
from mammocast.progress import Progress
from mammocast.tables.cells import choices, dates, flags
from mammocast.tables.table import column_key, read_table

_ASSESSMENTS = {**{letter: category for category, letter in enumerate("ANBPSMK")}, "X": None}
_SEVERITIES = {
    "0": (Result.MALIGNANT, "invasive"),
    "1": (Result.MALIGNANT, "non-invasive"),
    **dict.fromkeys("2345", (Result.BENIGN, "")),
    "6": (Result.OTHER_CANCER, ""),
}
_KINDS = {"2d": Kind.DIGITAL, "cview": Kind.SYNTHETIC, "3d": Kind.TOMOSYNTHESIS}
_SUBGROUPS = {"age_years": "age_at_study", "race": "ETHNICITY_DESC", "ethnicity": "ETHNIC_GROUP_DESC"}


@dataclass(frozen=True, slots=True)
class _Finding:
    """A row of the clinical table. A side of None or B means either breast."""

    exam_id: str
    exam_date: date | None
    is_screening: bool
    birads: int | None
    density: str | None
    result: Result | None
    subtype: str
    biopsy_date: date | None
    biopsy_side: str | None
    subgroups: Mapping[str, str]


def read_embed(download: Download, progress: Progress) -> Imported:
    """Gives a list of exams and a registry, from which `cohort build` makes the outcomes."""
    findings = _read_clinical(_table(download, "clinical"))
    table = read_table(
        _table(download, "metadata"),
        (
            "empi_anon",
            "acc_anon",
            "anon_dicom_path",
            "FinalImageType",
            "ImageLateralityFinal",
            "ViewPosition",
        ),
        ("study_date_anon", "spot_mag", "ROI_coords"),
        keep_others=False,
    )
    exams = list(
        zip(table.text("empi_anon", required=True), table.text("acc_anon", required=True), strict=True)
    )
    sides, special = choices(table, "ImageLateralityFinal", LATERALITIES), flags(table, "spot_mag")
    types, paths = table.text("FinalImageType"), table.text("anon_dicom_path")
    views = view_names(table, "ViewPosition")
    regions = table.parse("ROI_coords", _regions)
    # The clinical table dates an exam by its report, which may be signed days later.
    acquired = {exam: day for exam, day in zip(exams, dates(table, "study_date_anon"), strict=True) if day}
    files = {path.parts[-2:]: path for path in download.dicom_files}

    images, views_of = [], defaultdict(set)
    for row, (patient, exam_id) in progress(enumerate(exams), "placing boxes", len(exams)):
        hers, kind, side = findings.get(patient, []), _KINDS.get(column_key(types[row])), sides[row]
        its = [finding for finding in hers if finding.exam_id == exam_id]
        day = acquired.get((patient, exam_id)) or next((finding.exam_date for finding in its), None)
        is_whole_view = kind and side and views[row] and not special[row]
        image = ImportedImage(
            *(patient, exam_id, side, views[row], files.get(PurePosixPath(paths[row]).parts[-2:])),
            kind or Kind.UNKNOWN,
            _pathology(hers, its, day, side),
            next(filter(None, (finding.density for finding in its)), None),
            why_left_out=""
            if is_whole_view
            else "a spot or magnified view, a screen capture, or of unknown view",
        )
        if boxes := regions[row]:
            image = image.boxed_by(partial(_stored_lesions, boxes, image.pathology))
        images.append(image)
        if is_whole_view and image.view in tuple(View):
            views_of[patient, exam_id].add((side, image.view))
    tables = {
        "exams.csv": list(_exam_rows(findings, acquired, views_of)),
        "registry.csv": list(_registry_rows(findings)),
    }
    return Imported(images, tables, ["Follow-up ends at each patient's last exam in the clinical table."])


def _table(download: Download, name: str) -> Path:
    full = f"EMBED_OpenData_{name}"
    return download.table(full if download.tables(full) else f"{full}_reduced", f"{full}.csv")


def _read_clinical(path: Path) -> dict[str, list[_Finding]]:
    table = read_table(
        path,
        (
            "empi_anon",
            "acc_anon",
            "study_date_anon",
            "desc",
            "asses",
            "path_severity",
            "procdate_anon",
            "bside",
        ),
        ("tissueden", "pdate_anon", "side", "RACE_DESC", *_SUBGROUPS.values()),
        keep_others=False,
    )
    subgroup_columns = _SUBGROUPS | ({"race": "RACE_DESC"} if "RACE_DESC" in table else {})
    subgroups = {ours: table.text(theirs) for ours, theirs in subgroup_columns.items()}
    exam_ids, descriptions = table.text("acc_anon", required=True), table.text("desc")
    days, biopsied, reported = (
        dates(table, name) for name in ("study_date_anon", "procdate_anon", "pdate_anon")
    )
    birads, severities = choices(table, "asses", _ASSESSMENTS), choices(table, "path_severity", _SEVERITIES)
    densities = choices(table, "tissueden", {**DENSITIES, "5": None})  # 5 is a man's breast
    biopsy_sides, finding_sides = choices(table, "bside", SIDES), choices(table, "side", SIDES)
    findings = defaultdict(list)
    for row, patient in enumerate(table.text("empi_anon", required=True)):
        result, subtype = severities[row] or (None, "")
        findings[patient].append(
            _Finding(
                exam_id=exam_ids[row],
                exam_date=days[row],
                is_screening="screen" in descriptions[row].casefold(),
                birads=birads[row],
                density=densities[row],
                result=result,
                subtype=subtype,
                biopsy_date=biopsied[row] or reported[row],
                biopsy_side=biopsy_sides[row] or finding_sides[row],
                subgroups={name: cells[row] for name, cells in subgroups.items()},
            )
        )
    return findings


def _regions(cell: str) -> list[Box]:
    """Nested lists of (ymin, xmin, ymax, xmax)."""
    edges = [float(number) for number in re.findall(r"-?\b\d+(?:\.\d+)?", cell)]
    if len(edges) % 4:
        raise ValueError("expected four numbers for each box")
    return [Box(edges[at + 1], edges[at], edges[at + 3], edges[at + 2]) for at in range(0, len(edges), 4)]


def _pathology(
    hers: Sequence[_Finding], its: Sequence[_Finding], day: date | None, side: Laterality | None
) -> Pathology | None:
    """Find the biopsy result of one breast at one screen.

    It is matched by date, since a result is not always entered on the row of the screen that led to it.
    """
    soon = [
        finding.result
        for finding in hers
        if day
        and finding.biopsy_date
        and finding.biopsy_side == side
        and is_months_later(day, finding.biopsy_date, 0, CohortRules.training_months)
    ]
    if Result.MALIGNANT in soon:
        return Pathology.MALIGNANT
    if any(
        one.result in (Result.MALIGNANT, Result.OTHER_CANCER) or one.birads == KNOWN_CANCER for one in hers
    ):
        return None
    birads = most_suspicious(finding.birads for finding in its)
    if birads == 1 and Result.BENIGN not in soon:
        return Pathology.NORMAL
    return Pathology.BENIGN if birads in NEGATIVE or Result.BENIGN in soon else None


def _stored_lesions(
    boxes: Sequence[Box], pathology: Pathology | None, path: Path, stated: GivenFacts
) -> Iterator[Lesion]:
    """Regions are given with the chest wall on the left, whichever way the file is stored.

    No table ties a region to a finding, so of several in a breast with cancer none is known to be it.
    """
    mammogram = load_mammogram(header_of(path, stated))
    rows, columns = mammogram.image.rows, mammogram.image.columns
    mirror, tissue = Orientation(rows, columns, mirror=mammogram.orientation.mirror), mammogram.breast.mask
    is_known = pathology == Pathology.BENIGN or (pathology == Pathology.MALIGNANT and len(boxes) == 1)
    for published in boxes:
        box = mirror.box_to_stored(within(published, rows, columns))
        x, y = mammogram.orientation.box_to_upright(box).centre
        height, width = mammogram.orientation.upright_shape
        if not tissue[int(y / height * tissue.shape[0]), int(x / width * tissue.shape[1])]:
            raise UnusableImageError(TrainingCode.BAD_ANNOTATION, "a region lies off the breast")
        yield Lesion(box, None, pathology if is_known else None)


def _exam_rows(
    findings: Mapping[str, Sequence[_Finding]],
    acquired: Mapping[tuple[str, str], date],
    views_of: Mapping[tuple[str, str], set[tuple[Laterality | None, str]]],
) -> Iterator[Row]:
    for patient, hers in findings.items():
        for exam_id in dict.fromkeys(finding.exam_id for finding in hers):
            its = [finding for finding in hers if finding.exam_id == exam_id]
            yield {
                "patient_id": patient,
                "exam_id": exam_id,
                "exam_date": acquired.get((patient, exam_id), its[0].exam_date),
                "exam_type": "screening" if its[0].is_screening else "diagnostic",
                "birads": most_suspicious(finding.birads for finding in its),
                "views_scored": len(views_of.get((patient, exam_id), ())),
                "density": joined(finding.density for finding in its),
                **its[0].subgroups,
            }


def _registry_rows(findings: Mapping[str, Sequence[_Finding]]) -> Iterator[Row]:
    for patient, hers in findings.items():
        last_exam = max(filter(None, (finding.exam_date for finding in hers)), default=None)
        results = [(one.biopsy_date, one.result, one.biopsy_side, one.subtype) for one in hers if one.result]
        for day, result, side, subtype in dict.fromkeys(results) or [(None, None, None, None)]:
            yield {
                "patient_id": patient,
                "diagnosis_date": day,
                "last_followup_date": last_exam,
                "pathology": result,
                "laterality": side,
                "subtype": subtype,
            }
