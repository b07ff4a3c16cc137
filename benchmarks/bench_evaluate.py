"""Time and peak memory of `evaluate risk`, on 30,000 exams and on ten times as many."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.simulated import IDS, RISKS, risk_cohort, save

OUTCOMES = (*IDS, "days_to_cancer", "days_to_last_followup")


def write_tables(folder: Path, exams: int) -> None:
    cohort = risk_cohort(exams, rate=0.006)
    save(folder / "scores.csv", cohort, (*IDS, *RISKS))
    save(folder / "outcomes.csv", cohort, OUTCOMES)


def measure(exams: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        # Made in a process of their own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, folder, str(exams)], check=True)
        call = ["evaluate", "risk", "scores.csv", "--outcomes", "outcomes.csv", "-o", "out"]
        started = time.perf_counter()
        run = subprocess.Popen(
            [sys.executable, "-m", "mammocast", *call], cwd=folder, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(run.pid, 0)
        if status:
            raise SystemExit("evaluate failed")
        wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
        print(f"{exams:,} exams: {wall:.1f} s, {cpu:.1f} s of CPU time, {usage.ru_maxrss / 2**20:.2f} GiB")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        write_tables(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        measure(30_000)
        measure(300_000)
