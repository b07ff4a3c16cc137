"""Seeded tables of scores, outcomes and readings whose right answers are known. A table is its columns."""

import json
from datetime import date, timedelta

import numpy as np
import polars as pl
from scipy.special import expit, ndtri

from mammocast import Options
from mammocast.files import write_csv
from mammocast.models.card import ModelCard

HORIZON_YEARS = range(1, 6)
RISKS = [f"risk_{year}y" for year in HORIZON_YEARS]
IDS = ("patient_id", "exam_id", "accession_number", "exam_date")
QUADRANTS = ("upper outer", "upper inner", "lower outer", "lower inner", "central")


def save(path, columns, only=None):
    names = list(only or columns)
    cells = [[None if cell != cell else cell for cell in np.asarray(columns[name], object)] for name in names]
    write_csv(path, names, zip(*cells, strict=True))
    return path


def frame(columns, only):
    return pl.DataFrame({name: np.asarray(columns[name]).tolist() for name in only}).fill_nan(None)


def quick(**choices):
    return Options(**{"resamples": 20, "by": "none"} | choices)


def take(columns, rows):
    return {name: np.asarray(values)[rows] for name, values in columns.items()}


def card(task, **changes):
    words = dict.fromkeys(("description", "licence", "training_data"), "Made for a test.")
    fields = {"name": "ours", "architecture": {}, "preprocessing": {}, "image_kinds": ()} | words
    return ModelCard(task=task, loader="simulated", **fields | changes)


def save_run(folder, columns, only, model):
    """As `predict` leaves its results."""
    save(folder / "exam_scores.csv", columns, only)
    record = {"settings": {}, "models": {model.task: model.model_dump(mode="json")}}
    (folder / "run.json").write_text(json.dumps(record))
    return folder


def identities(count, exams_each=1):
    numbers = np.arange(count)
    return {
        "patient_id": np.array([f"P{number // exams_each:06}" for number in numbers]),
        "exam_id": np.array([f"2.25.{10**30 + 7 * number}" for number in numbers.tolist()]),
        "accession_number": np.array([f"A{number:07}" for number in numbers]),
        "exam_date": np.array(
            [str(date(2012, 1, 13) + timedelta(n % exams_each * 400 + n % 300)) for n in numbers.tolist()]
        ),
    }


def detection_cohort(count=600, share=0.25, exams_each=1, seed=0):
    """Binormal: `detection_score` lies 1.8 SD higher in cancers, and `other_score` 1 SD."""
    random = np.random.default_rng(seed)
    cancer = random.random(count) < share
    side = random.choice(["L", "R"], count)
    score = expit(random.normal(1.8 * cancer) - 2)
    on_left = (side == "L") == (random.random(count) < 0.8)
    quadrant = random.choice(QUADRANTS, count)
    return identities(count, exams_each) | {
        "cancer": cancer.astype(int),
        "detection_score": score,
        "left_score": np.where(on_left, score, score / 2),
        "right_score": np.where(on_left, score / 2, score),
        "marked_quadrant": np.where(random.random(count) < 0.7, quadrant, "central"),
        "other_score": expit(random.normal(1.0 * cancer) - 2),
        "laterality": np.where(cancer, side, ""),
        "quadrant": np.where(cancer, quadrant, ""),
        "size_mm": np.where(cancer, random.integers(3, 35, count), np.nan),
        "subtype": np.where(cancer, random.choice(["invasive", "DCIS"], count, p=[0.7, 0.3]), ""),
        "density": random.choice(list("abcd"), count),
        "dataset": np.array(["north", "south"])[np.arange(count) // exams_each % 2],
    }


def risk_cohort(count=3000, exams_each=3, rate=0.02, seed=0):
    """Constant hazards, so `risk_1y` to `risk_5y` are the true risks. `tc` sees part of the hazard."""
    random = np.random.default_rng(seed)
    patient = np.arange(count) // exams_each
    hers = random.normal(size=(4, patient[-1] + 1))[:, patient]
    hazard = rate * np.exp(0.8 * hers[0] + random.normal(0, 0.3, count) - 0.4)
    to_cancer = np.floor(random.exponential(365.25 / hazard))
    followed = np.floor(random.uniform(0.2, 9, count) * 365.25)
    seen = to_cancer <= followed
    days = {
        "days_to_cancer": np.where(seen, to_cancer, np.nan),
        "days_to_last_followup": np.minimum(to_cancer, followed),
    }
    return (
        identities(count, exams_each)
        | days
        | {name.replace("days", "years"): np.floor(values / 365.25) for name, values in days.items()}
        | {name: -np.expm1(-hazard * year) for name, year in zip(RISKS, HORIZON_YEARS, strict=True)}
        | {
            "tc": 100 * expit(0.25 * hers[0] + 0.4 * hers[1] - 1.9),
            "split_group": np.where(patient % 4 == 0, "dev", "test"),
            "age_years": np.clip(np.round(58 + 3 * hers[0] + 8 * hers[2]), 40, 80),
            "device": np.where(hers[3] > 0, "Selenia", "Dimensions"),
            "subtype": np.where(seen, random.choice(["invasive", "DCIS"], count), ""),
        }
    )


def reader_study(cases, readers=5, separation=1.2, specificity=0.8, seed=1):
    """A row for each reading. Readers are binormal, and recall at the true `specificity`."""
    random = np.random.default_rng(seed)
    count = len(cases["cancer"])
    case = np.tile(np.arange(count), readers)
    impression = random.normal(separation * cases["cancer"][case])
    cut = ndtri(specificity)
    birads = 1 + np.searchsorted(cut + np.array([-0.8, 0, 0.6, 1.3]), impression)
    is_right = (random.random(len(case)) < 0.9) & (cases["cancer"][case] == 1)
    other_side = np.where(cases["laterality"][case] == "L", "R", "L")
    return {
        "reader_id": np.repeat(np.arange(1, readers + 1), count),
        "exam_id": cases["exam_id"][case],
        "birads": birads,
        "score": 100 * expit(impression),
        "laterality": np.where(birads < 3, "", np.where(is_right, cases["laterality"][case], other_side)),
        "quadrant": np.where(birads < 3, "", np.where(is_right, cases["quadrant"][case], "central")),
    }
