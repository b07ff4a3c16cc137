"""Risk factors, priors, changes of model, several studies at once, and drift."""

import csv
import threading
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from mammocast import monitor, predict
from mammocast.pacs.address import Pacs
from mammocast.reports.tables import EXAM_COLUMNS
from mammocast.service.inbox import study_id
from tests.support.running import free_port, wait_until
from tests.support.service import Brightness, Listening, Stepped, add_scored_studies, with_priors


def test_risk_factors_sent_before_or_after_the_images_give_the_risk_of_predict(served, new_study, risk_model):
    def expected(rows):
        table = pl.DataFrame([{"patient_id": "F1"} | row for row in rows])
        return (
            predict(files, tasks="risk", risk_model=risk_model, risk_factors=table).exams[0].risk.by_year[-1]
        )

    (uid, files), address = new_study(PatientID="F1", AccessionNumber="A1"), "/api/patients/F1/risk-factors"
    rows = [
        {"age_years": 71, "family_history": True},
        {"accession_number": "A1", "age_years": 45, "density": "d"},
    ]
    assert served.web.put(address, json=rows[0]).json() == {"studies_to_score_again": 0}
    served.stow(files)
    first = served.settled(uid)["risk_5y"]
    assert served.web.put(address, json=rows).json() == {"studies_to_score_again": 1}
    second = served.settled(uid)["risk_5y"]
    assert ([first, second], first != second) == (pytest.approx([expected(rows[:1]), expected(rows)]), True)

    for wrong, cause in (
        ({"weight": 60}, "weight"),
        ({"age_years": 400}, "400"),
        ({"age_years": 50, "colour": "red"}, "colour"),
        ({"age_years": 50, "patient_id": "F2"}, "another patient_id"),
        ([{"births": 1}, {"births": 2}], "births differs"),
    ):
        answer = served.web.put(address, json=wrong)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)
    assert served.web.get(address).json() == rows
    assert "F1" not in (served.data / "audit.jsonl").read_text()


def test_held_priors_are_used_and_an_outage_of_the_pacs_is_retried_and_then_noted(
    tmp_path, new_study, monkeypatch
):
    monkeypatch.setattr("mammocast.service.scoring.RETRY_SECONDS", 0)
    monkeypatch.setattr("mammocast.pacs.fetcher._FIRST_WAIT_SECONDS", 0)
    model, down = with_priors(Brightness()), Pacs.parse(f"dicom://PACS@127.0.0.1:{free_port()}")
    service = Stepped(tmp_path / "data", [model], priors_from=down)
    (_, earlier), (uid, files) = new_study(PatientID="H", StudyDate="20180102"), new_study(PatientID="H")
    service.receive([*files, *earlier])
    service.scoring.score_next()
    assert "prior exams could not be fetched" in service.worklist.study(uid)["remark"]
    service.score()
    (row,) = [row for row in service.rows() if row["exam_id"] == uid]
    assert (model.shown[uid], "priors_not_fetched" in row["note_codes"]) == ([date(2018, 1, 2)], True)


def test_after_a_restart_with_other_models_and_no_pacs_each_row_keeps_its_own(
    tmp_path, new_study, risk_model
):
    (first, files), (second, others) = new_study(), new_study()
    never_called = Pacs.parse(f"dicom://PACS@127.0.0.1:{free_port()}")
    Stepped(tmp_path / "data", [Brightness(), Brightness("second", 777)], pacs=never_called).score(files)
    service = Stepped(tmp_path / "data", [risk_model])
    service.score(others)
    with Listening(service) as listening:
        table = csv.DictReader(listening.web.get("/api/tables/exam_scores.csv").text.splitlines())
        old, new = table
        assert table.fieldnames[: len(EXAM_COLUMNS)] == [*EXAM_COLUMNS]
        assert (bool(old["detection_score_second"]), old["risk_5y"], new["detection_score"]) == (True, "", "")
        assert [row["models"].split()[1] for row in (old, new)] == ["brightness", "small"]
        assert [service.worklist.study(uid)["delivery"] for uid in (first, second)] == ["paused", "kept"]
        page = listening.web.get("/").text
        assert (f"{float(old['detection_score']):.3f}" in page, "brightness, second" in page) == (True, True)
        assert "to be sent" not in page

        listening.web.post("/api/uploads", files=[("files", path.read_bytes()) for path in files])
        service.score()
        assert service.worklist.study(first)["models"].startswith("risk: small")


def test_studies_are_scored_at_once_and_each_only_once(tmp_path, new_study):
    service, together = Stepped(tmp_path / "data", studies_at_once=3), threading.Barrier(3, timeout=60)
    run, asked = service.worker.run, []

    def run_together(function, question, alone):
        asked.extend(question.studies)
        together.wait()
        return run(function, question)

    service.worker.run, studies = run_together, dict(new_study(views=[("L", "CC")]) for _ in range(3))
    service.receive([path for files in studies.values() for path in files])
    service.start()
    wait_until(lambda: len(service.rows()) == 3)
    service.stop()
    assert sorted(asked) == sorted(map(study_id, studies))


def test_a_shift_in_one_room_shows_on_the_page_in_prometheus_and_to_monitor(service):
    draw, rows = np.random.default_rng(0), []
    for number in range(1500):
        day, room = date(2026, 1, 1) + timedelta(number // 10), f"ROOM{number % 2}"
        score = draw.uniform(0, 0.5) + 0.4 * (day.month == 5 and room == "ROOM1")
        rows.append({"exam_date": str(day), "station": room, "detection_score": score})
    with Listening(service) as listening:
        assert listening.web.get("/monitor").status_code == 200
        add_scored_studies(service, rows)
        wait_until(lambda: "Station ROOM1" in listening.web.get("/monitor").text)
        assert "Recent drift alerts" in listening.web.get("/").text
        metrics = listening.web.get("/metrics").text
    assert 'drift_alert{group="station=ROOM1",measure="detection_score_median",month="2026-05"} 1' in metrics
    assert f"mammocast_drift_alerts {len(monitor(service.settings.data).alerts)}.0" in metrics
    assert "ROOM0" not in metrics
