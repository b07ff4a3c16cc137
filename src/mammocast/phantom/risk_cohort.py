"""A folder of phantom patients with prior exams, follow-up and risk factors."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage

from mammocast.cohort.outcome_columns import DAYS_PER_YEAR
from mammocast.exams.exam import Laterality, View
from mammocast.files import atomic_path, require_new_folder, write_csv
from mammocast.phantom.breast import Anatomy, Outline
from mammocast.phantom.cohort import Row
from mammocast.phantom.dicom import Study, as_mammogram, stored_values
from mammocast.phantom.hazard import Patient
from mammocast.phantom.texture import Field
from mammocast.progress import Progress, silent
from mammocast.stats.risk_labels import HORIZON_YEARS

_OLD_DEVICE, _NEW_DEVICE = "Phantom", "Phantom II"
_YEARS = range(1, HORIZON_YEARS + 1)
_EXAM = ("patient_id", "exam_id")
_HEADERS = {
    "images": (*_EXAM, "laterality", "view", "file_path"),
    "outcomes": (
        *(*_EXAM, "years_to_cancer", "years_to_last_followup"),
        *("days_to_cancer", "days_to_last_followup", "device"),
    ),
    "risk_factors": (*_EXAM, "age_years", "density", "family_history", "biopsy_atypical_hyperplasia"),
    "true_risks": (*_EXAM, *(f"risk_{year}y" for year in _YEARS)),
}


def write_risk_cohort(
    out: Path, patients: int, *, seed: int = 0, rows: int = 200, progress: Progress = silent
) -> None:
    """Write phantom exams with known risks, and their tables.

    Only a patient's latest exam has outcomes. More patients add to the cohort without changing it.
    """
    require_new_folder(out)
    tables: dict[str, list[Row]] = {name: [] for name in _HEADERS}
    with atomic_path(out.resolve()) as draft:
        for index in progress(range(patients), "making phantoms", patients):
            rng = np.random.default_rng([seed, index])
            patient = Patient.random(rng)
            days = patient.follow(rng)
            study = Study(
                patient_id=f"PHANTOM-RISK-{seed}-{index + 1:05}",
                day=date(2015, 1, 1) + timedelta(days=int(rng.integers(1500))),
                age_years=patient.age_years,
                recipe=str(rows),
                device=_NEW_DEVICE if patient.is_on_new_device else _OLD_DEVICE,
            )
            ids = study.patient_id, study.uid_for("study")
            years = (None if one is None else int(one / DAYS_PER_YEAR) for one in days)
            history = patient.family_history, patient.atypical_hyperplasia
            tables["images"] += _write_exams(rng, draft, patient, study, rows)
            tables["outcomes"].append((*ids, *years, *days, study.device))
            tables["risk_factors"].append((*ids, patient.age_years, patient.density, *history))
            tables["true_risks"].append((*ids, *map(patient.true_risk, _YEARS)))
        for name, header in _HEADERS.items():
            write_csv(draft / f"{name}.csv", header, tables[name])


def _write_exams(
    rng: np.random.Generator, folder: Path, patient: Patient, latest: Study, rows: int
) -> Iterator[Row]:
    studies = [latest]
    if days := patient.days_since_prior:
        day, age = latest.day - timedelta(days=days), latest.age_years - round(days / DAYS_PER_YEAR)
        studies.append(replace(latest, day=day, age_years=age, recipe=f"{latest.recipe} prior"))
    anatomy = Anatomy.random(rng)
    (folder / latest.patient_id).mkdir(parents=True)
    for number, (view, side) in enumerate(product(View, Laterality), 1):
        outline = Outline(rng, anatomy, view, rows)
        parenchyma, muscle = outline.parenchyma(), outline.muscle()
        for study in studies:
            glandularity = patient.glandularity_of(side, at_prior=study is not latest)
            picture = outline.exposed(parenchyma.density(glandularity, patient.nodularity) + muscle)
            if patient.is_on_new_device:
                picture = _as_new_device(picture, outline.pixel_mm)
            # No breast is placed twice alike.
            picture = ndimage.shift(
                picture, np.array([rng.uniform(-6, 6), rng.uniform(-4, 0)]) / outline.pixel_mm, order=0
            )
            stored = stored_values(picture)[:, :: -1 if side == Laterality.RIGHT else 1]
            file_path = f"{study.patient_id}/{study.day}_{side}_{view}.dcm"
            dataset = as_mammogram(stored, study, side, view, number, synthetic=False)
            dataset.save_as(folder / file_path, enforce_file_format=True)
            yield study.patient_id, study.uid_for("study"), side, view, file_path


def _as_new_device(picture: Field, pixel_mm: float) -> Field:
    """Brighter and sharper, which can be mistaken for denser and more nodular tissue."""
    sharpened = picture + 0.6 * (picture - ndimage.gaussian_filter(picture, 5 / pixel_mm))
    return np.clip(sharpened, 0, 1) ** 0.8
