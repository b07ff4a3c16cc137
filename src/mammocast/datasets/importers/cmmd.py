"""CMMD (Cui et al., doi:10.7937/tcia.eqde-4b16): digital images, with a biopsy result for each breast."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mammocast.cohort.pathology import PATHOLOGIES, Pathology
from mammocast.datasets.boxes import LESION_TYPES
from mammocast.datasets.importers.download import Download, header_of
from mammocast.datasets.importers.imported import Imported, ImportedImage, cancer_cells, joined
from mammocast.datasets.labelled import worst
from mammocast.exams.codes import FileCode
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Kind, Laterality
from mammocast.exams.image_table import LATERALITIES
from mammocast.progress import Progress
from mammocast.tables.cells import choices, numbers
from mammocast.tables.table import read_table

_ABNORMALITIES = {
    **{name: (LESION_TYPES[name],) for name in ("mass", "calcification")},
    "both": (LESION_TYPES["mass"], LESION_TYPES["calcification"]),
}


def read_cmmd(download: Download, progress: Progress) -> Imported:
    """The workbook names no files and no views, so those come from the headers."""
    table = read_table(
        download.table("CMMD.clinicaldata.*", "CMMD_clinicaldata_revision.xlsx"),
        ("ID1", "LeftRight", "classification"),
        ("Age", "abnormality", "subtype"),
    )
    sides = choices(table, "LeftRight", LATERALITIES, required=True)
    pathologies = choices(table, "classification", PATHOLOGIES, required=True)
    abnormalities, ages = choices(table, "abnormality", _ABNORMALITIES), numbers(table, "Age", low=0)
    subtypes = table.text("subtype")
    rows_of = defaultdict(list)
    for row, patient in enumerate(table.text("ID1", required=True)):
        rows_of[patient].append(row)

    study_of: dict[str, str] = {}
    owner_of = {patient: patient for patient in rows_of}
    for path in download.tables("metadata"):
        series = read_table(path, ("Subject ID", "Study UID", "Series UID"))
        study_of |= dict(zip(series.text("Subject ID"), series.text("Study UID"), strict=True))
        owner_of |= dict(zip(series.text("Series UID"), series.text("Subject ID"), strict=True))
    files = defaultdict(list)
    for path in download.dicom_files:
        files[next((owner_of[part] for part in reversed(path.parts) if part in owner_of), "")].append(path)

    images: list[ImportedImage] = []
    outcomes = []
    for patient, rows in progress(sorted(rows_of.items()), "reading headers", len(rows_of)):
        exam_id = study_of.get(patient, patient)
        breasts = {sides[row]: worst(pathologies[r] for r in rows if sides[r] == sides[row]) for row in rows}
        images += _images(patient, exam_id, breasts, files[patient])
        cancers = [row for row in rows if pathologies[row] == Pathology.MALIGNANT]
        outcomes.append(
            {
                "patient_id": patient,
                "exam_id": exam_id,
                **cancer_cells(sides[row] for row in cancers),
                "lesion_type": joined(kind for row in cancers for kind in abnormalities[row] or ()),
                "subtype": joined(subtypes[row] for row in cancers),
                "age_years": ages[rows[0]],
            }
        )
    return Imported(images, {"outcomes.csv": outcomes})


def _images(
    patient: str, exam_id: str, breasts: Mapping[Laterality, Pathology | None], files: Sequence[Path]
) -> Iterator[ImportedImage]:
    """A breast that the workbook omits has no stated result, so it is not called normal."""
    found = set()
    for path in files:
        try:
            image = header_of(path, GivenFacts(exam_id=exam_id))
            if image.identity.patient_id != patient:
                raise UnusableImageError(
                    FileCode.CONFLICTING_PATIENTS, f"its header names patient {image.identity.patient_id}"
                )
        except UnusableImageError as error:
            yield ImportedImage(
                patient, exam_id, None, "", path, Kind.DIGITAL, None, why_left_out=f"{path}: {error}"
            )
        else:
            side = image.laterality
            found.add(side)
            yield ImportedImage(patient, exam_id, side, image.view, path, Kind.DIGITAL, breasts.get(side))
    for side in sorted(breasts.keys() - found):
        yield ImportedImage(patient, exam_id, side, "", None, Kind.DIGITAL, breasts[side])
