import csv

import numpy as np
import pytest
import xlsxwriter
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score
from sksurv.metrics import concordance_index_ipcw
from sksurv.util import Surv

from mammocast import Options, evaluate_risk
from mammocast.stats.gail import Woman, gail_risks
from mammocast.stats.gail_constants import Group
from tests.support.running import mammocast, rows
from tests.support.simulated import IDS, RISKS, card, risk_cohort, save, save_run, take

QUICK = Options(resamples=20, by="none")
CASES = risk_cohort(1200, rate=0.04)
HORIZON_YEARS, DAYS = ([f"{unit}_to_cancer", f"{unit}_to_last_followup"] for unit in ("years", "days"))


@pytest.fixture
def scores(tmp_path):
    return save(tmp_path / "ours.csv", CASES, (*IDS, *RISKS))


def headline(result):
    return [result.metric(name).value for name in ("c_index_uno", "c_index_mirai", "auc_1y", "auc_5y")]


def test_the_statistics_are_those_of_scikit_survival_and_true_risks_are_calibrated(scores, tmp_path):
    result = evaluate_risk(
        scores, save(tmp_path / "o.csv", CASES, (*IDS, *DAYS)), options=Options(resamples=100)
    )
    seen, years = ~np.isnan(CASES["days_to_cancer"]), CASES["days_to_last_followup"] / 365.25
    survival = Surv.from_arrays(seen, years)
    uno = concordance_index_ipcw(survival, survival, CASES["risk_5y"], tau=5)[0]
    assert result.metric("c_index_uno").value == pytest.approx(uno, abs=1e-3)
    for year in range(1, 6):
        cancer = seen & (years < year)
        known = cancer | (years >= year)
        area = result.metric(f"auc_{year}y")
        assert area.n == known.sum()
        assert area.value == pytest.approx(roc_auc_score(cancer[known], CASES[f"risk_{year}y"][known]))
    ratio = result.metric("observed_over_expected_5y")
    assert ratio.low < 1 < ratio.high < 1.25


def test_mirais_own_files_are_read_as_they_are(scores, tmp_path):
    plain = evaluate_risk(scores, save(tmp_path / "o.csv", CASES, (*IDS, *HORIZON_YEARS)), options=QUICK)
    images = take(CASES, np.arange(1200).repeat(4)) | {
        "laterality": np.tile(["L", "L", "R", "R"], 1200),
        "view": np.tile(["CC", "MLO"], 2400),
        "file_path": [f"{number}.png" for number in range(4800)],
        "split_group": ["test"] * 4800,
    }
    images["years_to_cancer"] = np.nan_to_num(images["years_to_cancer"], nan=100)
    metadata = save(
        tmp_path / "m.csv",
        images,
        (*IDS[:2], "laterality", "view", "file_path", *HORIZON_YEARS, "split_group"),
    )
    ids = [f"{patient}\t{exam}" for patient, exam in zip(CASES["patient_id"], CASES["exam_id"], strict=True)]
    predictions = {"patient_exam_id": ids} | {
        f"{year}_year_risk": CASES[f"risk_{year}y"] for year in range(1, 6)
    }
    theirs = evaluate_risk(save(tmp_path / "p.csv", predictions), metadata, options=QUICK)
    assert headline(theirs) == headline(plain)


def test_tables_as_people_save_them_give_the_same_numbers(scores, tmp_path):
    outcomes = save(tmp_path / "o.csv", CASES, ("patient_id", "exam_date", *DAYS))
    with (tmp_path / "de.csv").open("w", newline="", encoding="utf-8-sig") as file:
        table = csv.writer(file, delimiter=";")
        table.writerows([["Export März"], [], ["Patient ID", "Exam Date", *RISKS]])
        for row in rows(scores):
            day = ".".join(row["exam_date"].split("-")[::-1])
            table.writerow([row["patient_id"], day, *(row[name].replace(".", ",") for name in RISKS)])
    with xlsxwriter.Workbook(tmp_path / "o.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Registry extract"])
        sheet.write_row(2, 0, ["PATIENT_ID", "exam date", *DAYS])
        for number, row in enumerate(rows(outcomes), 3):
            patient, day, *days = row.values()
            sheet.write_row(number, 0, [patient, day, *(float(cell) if cell else None for cell in days)])
    clean, saved = (
        evaluate_risk(*pair, options=QUICK)
        for pair in ((scores, outcomes), (tmp_path / "de.csv", tmp_path / "o.xlsx"))
    )
    assert headline(saved) == headline(clean)


def test_an_ambiguous_date_is_asked_about_and_a_negative_time_is_refused(scores, tmp_path):
    row = {
        "patient_id": ["P000000"],
        "exam_date": ["01/02/2012"],
        "years_to_cancer": [-1],
        HORIZON_YEARS[1]: [2],
    }
    call = "evaluate", "risk", scores, "--outcomes", save(tmp_path / "o.csv", row), "-o", tmp_path / "out"
    assert "--date-order" in mammocast(*call).output
    assert "years_to_cancer is '-1'" in mammocast(*call, "--date-order", "day-first").output


def test_a_threshold_is_matched_on_development_exams_and_judged_on_the_test_split(scores, tmp_path):
    outcomes = save(tmp_path / "o.csv", CASES, (*IDS, *DAYS, "split_group", "tc"))
    options = Options(resamples=20, by="none", score="tc", threshold={"tc": 20}, match="tc")
    result = evaluate_risk(scores, outcomes, options=options)
    to_cancer, followed = (CASES[name] / 365.25 for name in DAYS)
    healthy, cancer = ~(to_cancer < 5) & (followed >= 5), (to_cancer >= 0.5) & (to_cancer < 5)
    called, is_dev = (
        CASES["risk_5y"].round(8) >= result.metric("matched_threshold", "ours").value - 1e-8,
        CASES["split_group"] == "dev",
    )
    assert called[healthy & is_dev].sum() == (CASES["tc"] >= 20)[healthy & is_dev].sum()
    assert result.metric("matched_sensitivity", "ours").value == pytest.approx(
        called[cancer & ~is_dev].mean()
    )
    paired = ttest_rel(*(calls[cancer & ~is_dev].astype(int) for calls in (called, CASES["tc"] >= 20)))
    assert result.metric("matched_sensitivity_difference_p_unclustered").value == pytest.approx(paired.pvalue)

    # The starred rows of Yala's Table 2 match the specificity on the test exams themselves.
    starred = CASES["risk_5y"].round(8) >= result.metric("matched_on_test_threshold", "ours").value - 1e-8
    assert starred[healthy & ~is_dev].sum() == (CASES["tc"] >= 20)[healthy & ~is_dev].sum()
    sensitivity = result.metric("matched_on_test_sensitivity", "ours")
    assert sensitivity.value == pytest.approx(starred[cancer & ~is_dev].mean())


def test_the_gail_model_joins_as_a_comparator(scores, tmp_path):
    relatives = np.arange(1200) // 3 % 3
    factors = save(
        tmp_path / "f.csv",
        CASES | {"affected_relatives": relatives, "race": ["white"] * 1200},
        ("exam_id", "age_years", "affected_relatives", "race"),
    )
    outcomes = save(tmp_path / "o.csv", CASES, (*IDS, *DAYS))
    result = evaluate_risk(scores, outcomes, risk_factors=factors, options=QUICK)
    women = [
        Woman(age=age, group=Group.WHITE, affected_relatives=count)
        for age, count in zip(CASES["age_years"], relatives, strict=True)
    ]
    assert result.metric("mean_predicted_5y", "gail").value == pytest.approx(gail_risks(women)[:, 4].mean())
    assert result.metric("c_index_uno_difference", "ours vs gail").value > 0.1


def test_vectors_give_a_map_and_show_the_device_that_the_risks_do_not(tmp_path):
    cases = take(CASES, slice(0, 450, 3))
    run = save_run(tmp_path / "run", cases, (*IDS, *RISKS), card("risk"))
    vectors = np.random.default_rng(0).normal(size=(150, 8)) + 2 * (cases["device"] == "Selenia")[:, None]
    np.savez(run / "vectors.npz", patient_id=cases["patient_id"], exam_id=cases["exam_id"], vectors=vectors)
    outcomes = save(tmp_path / "o.csv", cases, (*IDS, *DAYS, "device"))
    result = evaluate_risk(run, outcomes, tmp_path / "out", options=QUICK)
    assert result.metric("device_identity_auc").value < 0.62
    assert result.metric("device_identity_auc_vectors").value > 0.98
    assert len(rows(tmp_path / "out" / "tsne.csv")) == 150
