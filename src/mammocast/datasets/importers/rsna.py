"""The RSNA 2023 screening mammography challenge: one exam for each patient, with cancer by breast."""

from collections import defaultdict

from mammocast.cohort.birads import birads_categories, most_suspicious
from mammocast.cohort.pathology import Pathology
from mammocast.datasets.importers.download import Download
from mammocast.datasets.importers.imported import (
    DENSITIES,
    Imported,
    ImportedImage,
    cancer_cells,
    joined,
    view_names,
)
from mammocast.exams.exam import Kind
from mammocast.exams.image_table import LATERALITIES
from mammocast.progress import Progress
from mammocast.tables.cells import choices, flags, numbers
from mammocast.tables.table import read_table


def read_rsna(download: Download, _progress: Progress) -> Imported:
    """Read the training part of the RSNA challenge, which is the only part with labels."""
    table = read_table(
        download.table("train", "train.csv"),
        ("patient_id", "image_id", "laterality", "view", "cancer"),
        (
            *("site_id", "age", "biopsy", "invasive", "BIRADS", "implant"),
            *("density", "machine_id", "difficult_negative_case"),
        ),
    )
    patients, image_ids = (table.text(name, required=True) for name in ("patient_id", "image_id"))
    views = view_names(table, "view", required=True)
    sides, cancer = (
        choices(table, "laterality", LATERALITIES, required=True),
        flags(table, "cancer", required=True),
    )
    biopsy, invasive, implant, difficult = (
        flags(table, name) for name in ("biopsy", "invasive", "implant", "difficult_negative_case")
    )
    birads, densities, ages = (
        birads_categories(table, "BIRADS"),
        choices(table, "density", DENSITIES),
        numbers(table, "age"),
    )
    sites, machines = table.text("site_id"), table.text("machine_id")
    files = {(path.parent.name, path.stem): path for path in download.dicom_files}

    images, rows_of = [], defaultdict(list)
    for row, patient in enumerate(patients):
        was_suspected = biopsy[row] or difficult[row] or birads[row] == 0
        pathology = (
            Pathology.MALIGNANT if cancer[row] else Pathology.BENIGN if was_suspected else Pathology.NORMAL
        )
        images.append(
            ImportedImage(
                *(patient, patient, sides[row], views[row], files.get((patient, image_ids[row]))),
                *(Kind.DIGITAL, pathology, densities[row]),
                why_left_out="breast implant" if implant[row] else "",
            )
        )
        rows_of[patient].append(row)
    subtypes = {True: "invasive", False: "non-invasive", None: None}
    outcomes = [
        {
            "patient_id": patient,
            "exam_id": patient,
            **cancer_cells(sides[row] for row in rows if cancer[row]),
            "subtype": joined(subtypes[invasive[row]] for row in rows if cancer[row]),
            "birads": most_suspicious(birads[row] for row in rows),
            "density": densities[rows[0]],
            "age_years": ages[rows[0]],
            "site": sites[rows[0]],
            "device": joined(machines[row] for row in rows),
        }
        for patient, rows in rows_of.items()
    ]
    return Imported(images, {"outcomes.csv": outcomes})
