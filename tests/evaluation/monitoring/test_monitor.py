from datetime import date

import numpy as np
import polars as pl
import pytest

from mammocast import MammocastError, monitor
from mammocast.files import write_csv
from tests.support.drift import year
from tests.support.running import mammocast, rows


def saved(columns, path):
    write_csv(path, [*columns], zip(*columns.values(), strict=True))
    return path


def alerted(found):
    return {(alert.month, alert.group) for alert in found.alerts}


def test_a_shifted_room_is_found_and_its_upgrade_named(tmp_path):
    saved(year(1, shift=0.4), tmp_path / "results" / "exam_scores.csv")
    run = mammocast("monitor", tmp_path / "results", "-o", tmp_path / "drift")
    assert "station=ROOM2" in run.output
    alerts = rows(tmp_path / "drift" / "alerts.csv")
    assert [*alerts[0]][:6] == ["month", "group", "measure", "value", "baseline", "n"]
    assert min(alert["month"] for alert in alerts) == "2026-07"
    assert {"station=ROOM1", "station=ROOM3", "software_version=1.0"}.isdisjoint(
        one["group"] for one in alerts
    )
    key = "2026-07", "station=ROOM2", "detection_score_median"
    (first,) = (one for one in alerts if (one["month"], one["group"], one["measure"]) == key)
    assert first["coincides_with"] == "the software changed from 1.0 to 2.0 at ROOM2"
    truth = 1 / (1 + np.exp([3 - 0.7, 3 - 0.3]))
    assert [float(first["value"]), float(first["baseline"])] == pytest.approx(truth, rel=0.15)
    assert "changed from 1.0 to 2.0 at ROOM2" in (tmp_path / "drift" / "report.html").read_text()


@pytest.mark.parametrize("seed", range(3))
def test_rooms_that_differ_for_good_and_a_harmless_upgrade_raise_nothing(seed):
    found = monitor(pl.DataFrame(year(seed, 12_000)))
    assert found.alerts == []
    assert [(one.day, one.station, one.after) for one in found.changes] == [("2026-07-01", "ROOM2", "2.0")]


def test_a_shift_within_the_first_months_does_not_become_the_baseline():
    found = monitor(pl.DataFrame(year(3, 9000, shift=1, from_day="2026-02-01")))
    assert {(f"2026-{month:02}", "station=ROOM2") for month in range(2, 13)} <= alerted(found)


def test_a_later_baseline_accepts_the_shift():
    assert monitor(pl.DataFrame(year(1, 6000, shift=1)), baseline="2026-07:2026-09").alerts == []


def test_a_room_whose_images_can_no_longer_be_scored_is_found():
    is_lost = (pl.col("station") == "ROOM1") & (pl.col("exam_date") >= date(2026, 12, 1))
    frame = pl.DataFrame(year(0, 6000)).with_columns(
        pl.when(~is_lost).then(pl.col("detection_score", "flagged"))
    )
    alerts = monitor(frame).to_polars().filter(group="station=ROOM1")
    assert alerts.select("month", "measure", "value").rows() == [("2026-12", "detection_unscored_share", 1)]


def test_exams_that_lose_their_station_with_their_score_still_raise_an_alert():
    is_upgraded = (pl.col("station") == "ROOM1") & (pl.col("exam_date") >= date(2026, 12, 1))
    is_lost = is_upgraded | (pl.int_range(pl.len()) % 25 == 0)
    frame = pl.DataFrame(year(0, 6000)).with_columns(
        pl.when(~is_lost).then(pl.col("detection_score", "flagged", "station", "device", "software_version"))
    )
    alerts = monitor(frame).to_polars()
    assert alerts.select("month", "group", "measure").rows() == [
        ("2026-12", "all", "detection_unscored_share")
    ]


@pytest.mark.parametrize("baseline", [None, "2026-01:2026-03"])
def test_a_task_that_is_added_later_gets_a_baseline_of_its_own(baseline):
    is_added = pl.col("exam_date") >= date(2026, 5, 1)
    frame = pl.DataFrame(year(0, 6000, shift=1.5, from_day="2026-10-01")).with_columns(
        pl.when(is_added).then(pl.col("risk_5y", "high_risk")),
        pl.when(is_added).then("models").otherwise(pl.lit("detection: a 1")),
    )
    alerts = monitor(frame, baseline=baseline).to_polars()
    assert alerts.filter(measure="risk_5y_median", group="station=ROOM2")["month"].min() == "2026-10"


def test_a_small_sites_baseline_takes_as_many_months_as_it_needs():
    found = monitor(pl.DataFrame(year(0, 110)))
    assert (found.baseline, found.alerts) == (("2026-01", "2026-07"), [])
    assert all(point.baseline is not None for point in found.points if point.month == "2026-12")


def test_a_missing_month_and_mistyped_years_hide_no_recent_alert():
    columns = year(1, 3000, shift=2)
    columns["exam_date"][:2] = date(2062, 1, 5), date(2206, 3, 1)
    found = monitor(pl.DataFrame(columns).filter(pl.col("exam_date").dt.month() != 11))
    assert {alert.month for alert in found.recent_alerts} == {"2026-10", "2026-12"}


def test_a_new_room_is_compared_with_its_like_and_named_if_it_differs():
    is_new = (pl.col("station") == "ROOM2") & (pl.col("exam_date") >= date(2026, 7, 1))
    frame = pl.DataFrame(year(0, 6000, shift=1)).with_columns(
        station=pl.when(is_new).then(pl.lit("ROOM4")).otherwise("station")
    )
    causes = {alert.coincides_with for alert in monitor(frame).alerts if alert.group.startswith("station=")}
    assert causes == {"exams without a baseline of their own began at ROOM4"}


def test_a_new_model_is_named_and_a_task_that_was_dropped_is_no_fault():
    is_late = pl.col("exam_date") >= date(2026, 10, 1)
    frame = pl.DataFrame(year(0, 6000)).with_columns(
        pl.when(is_late).then(pl.lit("detection: c 3")).otherwise("models").alias("models"),
        pl.when(~is_late).then(pl.col("risk_5y", "high_risk")),
        pl.col("detection_score") * (1 + is_late),
    )
    alerts = [alert for alert in monitor(frame).alerts if alert.group == "station=ROOM1"]
    assert {alert.measure.rpartition("_")[0] for alert in alerts} == {"detection_score"}
    assert all(
        "the models changed from detection: a 1; risk: b 2 to detection: c 3" in one.coincides_with
        for one in alerts
    )


def test_repeated_rows_stray_dates_and_order_change_nothing(tmp_path):
    clean = year(1, 3000, shift=1)
    untidy = {name: [*cells[:3], *cells[::-1], *cells[:900]] for name, cells in clean.items()}
    untidy["exam_date"][:3] = "1900-01-01", "", "2019-05-05"
    untidy["exam_id"][:3] = "a", "b", "c"
    found = monitor(saved(untidy, tmp_path / "untidy.csv"))
    expected = monitor(saved(clean, tmp_path / "clean.csv"))
    assert (found.undated, found.baseline) == (2, ("2026-01", "2026-03"))
    assert alerted(found) == alerted(expected) != set()


def test_results_without_machines_are_watched_as_a_whole():
    frame = pl.DataFrame(year(1, 6000, shift=2)).select("exam_date", "detection_score")
    assert {alert.group for alert in monitor(frame).alerts} == {"all"}


def test_mistakes_are_named_and_another_report_is_kept(tmp_path):
    results = saved(year(0, 300), tmp_path / "exam_scores.csv")
    (tmp_path / "report.html").write_text("the exams")
    for arguments, message in (
        ({"baseline": "spring"}, "such as 2026-01:2026-03"),
        ({"baseline": "2020-01:2020-03"}, "holds 0 exams"),
        ({"out": tmp_path}, "other than a drift report"),
    ):
        with pytest.raises(MammocastError, match=message):
            monitor(results, **arguments)
    assert (tmp_path / "report.html").read_text() == "the exams"


def test_a_stations_name_stays_text(tmp_path):
    monitor(pl.DataFrame(year(0, 600) | {"station": ["<script>x"] * 600}), tmp_path)
    assert "<script>x" not in (tmp_path / "report.html").read_text()
