import pytest
from scipy.special import ndtr, ndtri

from mammocast import Dialect, Options, evaluate_readers
from tests.support.outside import shared
from tests.support.running import mammocast, rows
from tests.support.simulated import IDS, detection_cohort, reader_study, save


def test_a_model_against_simulated_readers_gives_the_known_answer(tmp_path):
    """Binormal throughout: the model's separation is 1.8, the readers' 1.2, at a specificity of 0.8."""
    cases = detection_cohort(3000, share=0.4)
    scores = save(
        tmp_path / "ours.csv", cases, (*IDS, "detection_score", "left_score", "right_score", "other_score")
    )
    readings = save(tmp_path / "readings.csv", reader_study(cases, readers=3))
    outcomes = save(tmp_path / "outcomes.csv", cases, (*IDS, "cancer", "laterality"))
    result = evaluate_readers([scores, readings], outcomes, tmp_path / "out", options=Options(resamples=100))

    reader, model = ndtr(1.2 - ndtri(0.8)), ndtr(1.8 - ndtri(0.8))
    truths = {
        ("sensitivity", "mean reader"): reader,
        ("sensitivity_by_side", "mean reader"): 0.9 * reader,
        ("sensitivity_difference", "ours vs mean reader"): model - reader,
        ("sensitivity_difference", "ours vs reader 2"): model - reader,
        ("specificity_difference", "ours vs mean reader"): ndtr(1.8 - ndtri(reader)) - 0.8,
        ("auc_difference", "ours vs mean reader"): ndtr(1.8 / 2**0.5) - ndtr(1.2 / 2**0.5),
    }
    for key, truth in truths.items():
        found = result.metric(*key)
        assert abs(found.value - truth) < 0.75 * (found.high - found.low) < 0.07, key
    assert result.metric("sensitivity_difference_p_one_sided", "ours vs mean reader").value < 0.02
    assert result.metric("sensitivity_difference_p_one_sided", "other vs mean reader").value > 0.9
    assert len(rows(tmp_path / "out" / "panels.csv")) == 4
    assert len(rows(tmp_path / "out" / "discrepancies.csv")) == 3000


def test_the_nyu_study_by_breast(tmp_path):
    table = shared("stats/nyu_reader_study.csv")
    run = mammocast(
        *("evaluate", "readers", table, "--outcomes", table, "-o", tmp_path, "--resamples", 20),
        *("--column", "exam_id=case_ID", "--column", "laterality=side", "--column", "cancer=label"),
        *("--per-breast", "--reader", "Reader*", "--score", "AI_GMIC_top5*", "--panels-per-size", 5),
    )
    assert "1,440 breasts of 720 patients, including 61 breasts of 60 patients with cancer" in run.output
    area = {row["model"]: row["value"] for row in rows(tmp_path / "metrics.csv") if row["metric"] == "auc"}
    names = "mean reader", "readers' averaged rating", "AI_GMIC_top5_POM"
    assert [float(area[name]) for name in names] == pytest.approx([0.7788, 0.8946, 0.8812], abs=1e-4)
    assert [float(area[f"panels of {size}"]) for size in (1, 14)] == pytest.approx([0.7788, 0.8946], abs=1e-4)


def test_the_viper_study_gives_its_published_means_and_sensible_panels():
    table, study = shared("stats/viper_observations.csv"), "screeningLowP"
    result = evaluate_readers(
        table,
        table,
        options=Options(
            where={"subStudyLabel": study, "modalityID": "FFDM"}, recalled="1", resamples=1000, by="none"
        ),
        dialect=Dialect({"exam_id": "caseID", "cancer": "cancerStatus455"}),
    )
    published = [
        float(row["AUCA"])
        for row in rows(shared("stats/viper_expected_average.csv"))
        if (row["subStudyLabel"], row["modalityA"], row["modalityB"]) == (study, "FFDM", "NO_MOD")
    ]
    found = [result.metric(name, "mean reader").value for name in ("auc", "sensitivity", "specificity")]
    assert sorted(found) == pytest.approx(sorted(published), abs=1e-8)
    for name in ("auc", "sensitivity", "specificity"):
        these, others = result.metric(name, "mean reader"), result.metric(f"{name}_mrmc", "mean reader")
        assert others.value == pytest.approx(these.value)
        assert others.high - others.low > these.high - these.low
    assert result.metric("sensitivity", "panels of 3").value > 0.6
