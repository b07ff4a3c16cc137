"""The service's pages and chores with 500,000 studies in the queue's database. It needs 11 GB of free disk.

Each study is a copy of one that was really scored, with its own ids, day and score. Times are CPU times.
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.path.append(str(Path(__file__).parents[1]))
from tests.support.dicom import write_exam
from tests.support.service import Listening, Stepped

STUDIES = int(sys.argv[1]) if sys.argv[1:] else 500_000
_ID, _PATIENT = "printf('%024x', n * 2654435761 % 4294967296)", "printf('P%07d', n * 7 % 100003)"
_DAY, _SCORE = f"date('2017-01-01', (n * 3650 / {STUDIES}) || ' days')", "n * 7919 % 10007 / 10007.0"
_UID = "'1.2.840.113681.2230565232.961.3511778123.' || n"
COPIES = {
    "studies": {
        **{"id": _ID, "uid": _UID, "patient_id": _PATIENT, "accession_number": "'A' || (n + 1000000)"},
        **{"exam_date": _DAY, "arrived": "1.5e9 + 600 * n", "result": "n + 1", "detection_score": _SCORE},
        **{"flagged": f"{_SCORE} > 0.9", "risk_5y": "n * 31 % 997 / 9970.0"},
    },
    "images": {"study": _ID, "patient_id": _PATIENT, "instance_uid": "instance_uid || n", "is_held": "0"},
    "results": {
        **{"number": "n + 1", "study": _ID, "patient_id": _PATIENT, "folder": "NULL"},
        "exam_row": f"json_set(exam_row, '$.patient_id', {_PATIENT}, '$.exam_id', {_UID}, "
        f"'$.exam_date', {_DAY}, '$.detection_score', {_SCORE}, '$.station', 'ROOM' || (n % 3))",
    },
}
PAGES = {
    "The first page": "/",
    "The last page": f"/?offset={STUDIES - 100}",
    "A search for part of an id": "/?q=12345",
    "A search that every study matches": "/?q=P",
    "Flagged in a year, by score": "/?show=flagged&since=2020-01-01&until=2020-12-31&order=detection_score",
    "Scored studies, by risk": "/?state=scored&order=risk_5y",
    "Those that need attention": "/?show=attention",
    "Those not yet sent": "/?show=unsent",
    "Prometheus": "/metrics",
}


def cpu_seconds(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def multiply(database):
    database.run("PRAGMA cache_size = -500000")
    for table, changes in COPIES.items():
        columns = [row["name"] for row in database.rows(f"PRAGMA table_info({table})")]
        with database.change():
            database.run(f"CREATE TEMP TABLE first AS SELECT * FROM {table}")
            database.run(
                f"WITH numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {STUDIES - 1}) "
                f"INSERT INTO {table} SELECT {', '.join(changes.get(name, name) for name in columns)} "
                "FROM numbers CROSS JOIN first"
            )
            database.run("DROP TABLE first")
    database.close()


def main():
    with tempfile.TemporaryDirectory() as name:
        data, exam = Path(name, "data"), write_exam(Path(name, "exam"))
        (service := Stepped(data)).score(exam.iterdir())
        multiply(service.database)
        service = Stepped(data)
        print(f"{STUDIES:,} studies take {service.settings.queue_path.stat().st_size / 1e9:.1f} GB")
        with Listening(service) as site:
            for label, address in PAGES.items():
                assert site.web.get(address).is_success
                print(f"{label}: {median(cpu_seconds(site.web.get, address) for _ in range(3)):.2f} s")
        files = [*write_exam(Path(name, "new"), StudyInstanceUID="1.9", PatientID="NEW").iterdir()]
        print(f"Taking in four small images: {cpu_seconds(service.receive, files):.2f} s")
        print(f"Looking for what has expired: {cpu_seconds(service.retention.delete_expired):.2f} s")
        print(f"Finding drift: {cpu_seconds(service.drift.update):.0f} s")
        print(f"Erasing a patient: {cpu_seconds(service.erasure.erase_patient, 'P0000007'):.0f} s")


if __name__ == "__main__":
    main()
