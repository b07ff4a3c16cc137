"""Simulated years of a programme's results, in three rooms that differ for good."""

import numpy as np
from scipy.special import expit

ROOMS = {"ROOM1": 0.0, "ROOM2": 0.3, "ROOM3": -0.2}


def year(seed, exams=24_000, shift=0.0, from_day="2026-07-01"):
    """Columns of exam_scores.csv. ROOM2 is upgraded on `from_day`, which adds `shift` standard deviations."""
    draw = np.random.default_rng(seed)
    days = np.datetime64("2026-01-01") + draw.integers(0, 365, exams)
    # The third room gets busier as the year goes on, which is no drift.
    is_busier = draw.random(exams) < 0.3 * (days >= np.datetime64("2026-06-01"))
    rooms = np.where(is_busier, 2, draw.integers(0, 3, exams))
    is_upgraded = (rooms == 1) & (days >= np.datetime64(from_day))
    level = np.array([*ROOMS.values()])[rooms] + shift * is_upgraded
    scores = np.where(draw.random(exams) < 0.01, np.nan, expit(draw.normal(size=exams) + level - 3))
    risks = expit(0.5 * (draw.normal(size=exams) + level) - 4)
    return {
        "patient_id": [f"P{number}" for number in range(exams)],
        "exam_id": [f"E{number}" for number in range(exams)],
        "exam_date": days.tolist(),
        "detection_score": [None if np.isnan(score) else score for score in scores.tolist()],
        "risk_5y": risks.tolist(),
        "flagged": [None if np.isnan(score) else score >= 0.15 for score in scores.tolist()],
        "high_risk": (risks >= 0.03).tolist(),
        "models": ["detection: a 1; risk: b 2"] * exams,
        "device": ["Unit"] * exams,
        "station": np.array([*ROOMS])[rooms].tolist(),
        "software_version": np.where(is_upgraded, "2.0", "1.0").tolist(),
    }


def as_rows(columns):
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
