import numpy as np
import pytest
from scipy.special import expit, logit

from mammocast import MammocastError, calibrate, predict
from mammocast.models.card import HIGH_RISK, Calibration
from mammocast.models.folder import read_card, save_model
from mammocast.phantom.cohort import write_cohort
from tests.support.dicom import write_exam
from tests.support.running import mammocast, rows
from tests.support.simulated import IDS, RISKS, card, detection_cohort, risk_cohort, save, save_run


def model_folder(folder, task, **changes):
    (folder / "weights").write_bytes(b"never loaded")
    return save_model(folder / "model", card(task, **changes), folder / "weights")


def test_a_miscalibrated_risk_model_gets_the_true_risks_back(tmp_path):
    cases = risk_cohort(20_000, exams_each=1, rate=0.04)
    true = np.column_stack([cases[name] for name in RISKS])
    raw = expit(0.7 * logit(true) - 1)
    old = Calibration(x="logit", slopes=(1,) * 5, intercepts=(-0.5,) * 5, fitted_on="elsewhere")
    model = model_folder(tmp_path, "risk", calibration=old)
    run = save_run(
        tmp_path / "run", cases | dict(zip(RISKS, old.apply(raw).T, strict=True)), (*IDS, *RISKS), model
    )
    outcomes = save(tmp_path / "o.csv", cases, (*IDS, "days_to_cancer", "days_to_last_followup"))
    assert (
        mammocast("calibrate", tmp_path / "model", run, "--outcomes", outcomes, "-o", tmp_path / "new").status
        == 0
    )

    new = read_card(tmp_path / "new")
    risks = new.calibration.apply(raw)
    assert np.median(risks / true, axis=0) == pytest.approx(1, abs=0.12)  # three standard errors in year 1
    assert (np.diff(new.calibration.apply(np.random.default_rng(0).random((500, 5)))) >= 0).all()
    healthy = ~(cases["years_to_cancer"] < 5) & (cases["years_to_last_followup"] >= 5)
    assert (risks[healthy, 4] < new.operating_points[HIGH_RISK].threshold).mean() == pytest.approx(
        0.85, abs=0.002
    )
    assert new.weights_sha256 == model.weights_sha256


def test_a_detector_is_calibrated_on_the_dev_split_alone(tmp_path):
    cases = detection_cohort(4000)
    is_dev = np.arange(4000) < 3000
    cases |= {"split_group": np.where(is_dev, "dev", "test"), "cancer": np.where(is_dev, cases["cancer"], 1)}
    run = save_run(tmp_path / "run", cases, (*IDS, "detection_score"), model_folder(tmp_path, "detection"))
    outcomes = save(tmp_path / "o.csv", cases, (*IDS, "cancer", "split_group"))
    new = calibrate(tmp_path / "model", run, outcomes, tmp_path / "new").card
    separation = logit(cases["detection_score"]) + 2
    true = expit(1.8 * separation - 1.8**2 / 2 + logit(0.25))
    fitted = new.calibration.apply(cases["detection_score"][:, None])[:, 0]
    assert np.abs(fitted - true).max() < 0.04
    assert (fitted[is_dev & (cases["cancer"] == 0)] < new.threshold()).mean() == pytest.approx(0.9, abs=0.002)


def test_another_models_scores_are_refused(tmp_path):
    cases = detection_cohort(200)
    model_folder(tmp_path, "detection")
    run = save_run(tmp_path / "run", cases, (*IDS, "detection_score"), card("detection", weights_sha256="0"))
    with pytest.raises(MammocastError, match="came from another model"):
        calibrate(
            tmp_path / "model", run, save(tmp_path / "o.csv", cases, (*IDS, "cancer")), tmp_path / "new"
        )
    assert not (tmp_path / "new").exists()


def test_from_exams_and_a_registry_to_a_calibrated_model(tmp_path):
    exams, results, outcomes = tmp_path / "exams", tmp_path / "results", tmp_path / "outcomes.csv"
    write_cohort(exams, 12, rows=256)
    for image in rows(exams / "images.csv"):
        if image["view"] == "MLO":  # One view of each breast takes half as long to score.
            (exams / image["file_path"]).unlink()
    assert mammocast("predict", exams, "-o", results, "--tasks", "detection", "--no-report").status == 0
    truth = {row["patient_id"]: row["cancer"] == "1" for row in rows(exams / "outcomes.csv")}
    scored = rows(results / "exam_scores.csv")
    registry = {
        "patient_id": [row["patient_id"] for row in scored],
        "diagnosis_date": [row["exam_date"] * truth[row["patient_id"]] for row in scored],
        "last_followup_date": ["2026-01-01"] * 12,
    }
    registry_path = save(tmp_path / "registry.csv", registry)
    built = mammocast(
        "cohort",
        "build",
        results / "exam_scores.csv",
        "--registry",
        registry_path,
        "-o",
        outcomes,
        "--design",
        "consecutive",
    )
    assert built.status == 0, built.output
    judged = mammocast(
        "evaluate",
        "detection",
        results,
        "--outcomes",
        outcomes,
        "-o",
        tmp_path / "out",
        "--boxes",
        exams / "boxes.csv",
        "--resamples",
        20,
    )
    assert "12 exams of 12 patients, 6 with cancer" in judged.output
    assert "Phantom results" in judged.output

    new = calibrate("starter", results, outcomes, tmp_path / "local").card
    (again,) = predict(exams / scored[0]["patient_id"], tasks="detection", detector=tmp_path / "local").exams
    assert again.detection_score == pytest.approx(
        new.calibration.apply([float(scored[0]["detection_score"])]).item(), abs=1e-5
    )
    (real,) = predict(write_exam(tmp_path / "real"), tasks="detection", detector=tmp_path / "local").exams
    assert real.detection_score is None  # a calibration on phantoms gives no number for a patient
