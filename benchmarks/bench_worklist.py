"""The worklist, a scrape, a start and an erasure with 500,000 studies. Times are this process's CPU time."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.dicom import write_exam
from tests.support.service import Listening, Stepped

STUDIES = int(sys.argv[1]) if len(sys.argv) > 1 else 500_000
_UID = "1.2.826.0.1.3680043.8.498.10988463613229861335108436162"
_NUMBERS = f"WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < {STUDIES})"
_ID, _PATIENT, _SCORE = (
    "printf('%024x', n)",
    "'P' || (n / 3)",
    "n * 7919 % 1000 / 1e3",
)
# What differs between the copies of the one study that is really scored.
_VARIED = {
    "studies": {
        **{"id": _ID, "uid": "uid || n", "patient_id": _PATIENT, "accession_number": "'A' || (n * 7)"},
        **{"arrived": "arrived - 1e6 + n", "exam_date": "date('2010-01-01', (n / 100) || ' days')"},
        **{"result": "n", "detection_score": _SCORE, "flagged": f"{_SCORE} > 0.9"},
        "state": "CASE WHEN n % 1000 THEN state ELSE 'conflict' END",
    },
    "results": {"number": "n", "study": _ID, "patient_id": _PATIENT, "folder": "printf('%032x', n)"},
    "images": {"study": _ID, "patient_id": _PATIENT},
}
PAGES = (
    *("/", f"/?offset={STUDIES - 100}", "/?q=P12345", "/?q=1", "/?show=flagged&order=exam_date"),
    *("/?show=attention", "/?order=detection_score&since=2015-01-01", "/metrics", "/health"),
)


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def fill(service, files):
    service.score(files)
    service.expire()
    service.database.run("PRAGMA cache_size = -500000")
    for table, varied in _VARIED.items():
        names = service.database.column("SELECT name FROM pragma_table_info(?)", table)
        cells = ", ".join(varied.get(name, name) for name in names)
        service.database.run(f"{_NUMBERS} INSERT INTO {table} SELECT {cells} FROM copies, {table}")
    service.database.close()


def main():
    with tempfile.TemporaryDirectory() as name:
        data, exam = Path(name) / "data", write_exam(Path(name) / "exam", StudyInstanceUID=_UID)
        fill(Stepped(data), sorted(exam.iterdir()))
        print(f"{STUDIES:,} studies in {(data / 'queue.sqlite').stat().st_size / 1e9:.1f} GB")
        print(f"Opening the folder: {cpu_seconds(Stepped, data):.1f} s")
        with Listening(Stepped(data)) as served:
            for page in PAGES:
                served.web.get(page).raise_for_status()
                print(f"{page}: {1000 * median(cpu_seconds(served.web.get, page) for _ in range(3)):.0f} ms")
            print(f"Erasing a patient: {cpu_seconds(served.service.erasure.erase_patient, 'P77'):.1f} s")


if __name__ == "__main__":
    main()
