"""Time and memory of `cohort build`, at a quarter of Mirai's cohort size and at all of it."""

import random
import resource
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

from mammocast.files import write_csv
from mammocast.workflows.build_cohort import build_cohort

EXAMS_PER_PATIENT = 4


def simulate(folder, exams):
    draw = random.Random(0)
    starts = [date(2009, 1, 1) + timedelta(draw.randrange(1200)) for _ in range(exams // EXAMS_PER_PATIENT)]
    write_csv(
        folder / "exams.csv",
        ("patient_id", "exam_id", "exam_date", "birads", "age_years"),
        (
            (
                patient,
                f"2.25.{draw.getrandbits(128)}",
                start + timedelta(400 * n),
                draw.choice("1112220"),
                50 + n,
            )
            for patient, start in enumerate(starts)
            for n in range(EXAMS_PER_PATIENT)
        ),
    )
    write_csv(
        folder / "registry.csv",
        ("patient_id", "diagnosis_date", "last_followup_date"),
        (
            (patient, start + timedelta(1230) if draw.random() < 0.03 else None, start + timedelta(2500))
            for patient, start in enumerate(starts)
        ),
    )


def main():
    for exams in (65_000, 260_000):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            simulate(folder, exams)
            started = time.process_time()
            build_cohort(folder / "exams.csv", folder / "registry.csv", folder / "outcomes.csv")
            seconds = time.process_time() - started
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (
            20 if sys.platform == "darwin" else 10
        )
        print(f"cohort build, {exams:,} exams: {seconds:.1f} s of CPU, {peak:.0f} MiB at the peak")


if __name__ == "__main__":
    main()
