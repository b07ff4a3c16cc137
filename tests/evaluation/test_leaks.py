"""No model is tested on patients whom it has seen, and no two models' scores are pooled."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mammocast import MammocastError, Options, calibrate, evaluate_detection
from mammocast.exams.exam import Identity
from mammocast.models.card import Calibration, Role
from mammocast.models.folder import save_model
from mammocast.models.patients import record_patients
from tests.support.running import rows
from tests.support.simulated import IDS, card, detection_cohort, quick, save, save_run, take

CASES = detection_cohort(400, exams_each=2)
SCORES = (*IDS, "detection_score")
LINE = Calibration(x="logit", slopes=(1,), intercepts=(-3,), fitted_on="elsewhere")
FIRST_HALF = np.arange(400) < 200


@pytest.fixture
def outcomes(tmp_path):
    return save(tmp_path / "outcomes.csv", CASES, (*IDS, "cancer"))


@pytest.fixture
def model(tmp_path):
    return save_model(tmp_path / "model", card("detection"), b"weights")


def auc_of(kept, column="detection_score"):
    return pytest.approx(roc_auc_score(CASES["cancer"][kept], CASES[column][kept]))


def trained_on(count):
    exams = [Identity(patient, "", "", None) for patient in CASES["patient_id"][:count]]
    return card("detection", patients=(record_patients(Role.TRAINING, exams),))


def test_patients_whom_a_model_learned_from_are_left_out_and_counted(outcomes, tmp_path):
    run = save_run(tmp_path / "run", CASES, SCORES, trained_on(99))  # Exam 100 is of a patient who was seen.
    result = evaluate_detection(run, outcomes, options=quick())
    assert result.metric("auc").value == auc_of(slice(100, None))
    assert [case.reason.code for case in result.left_out] == ["seen_by_model"] * 100
    kept = evaluate_detection(run, outcomes, options=quick(keep_seen_patients=True))
    assert (kept.metric("auc").n, any("no validation" in warning for warning in kept.warnings)) == (400, True)


def test_a_calibration_records_its_patients_and_skips_those_that_were_trained_on(outcomes, tmp_path):
    model = save_model(tmp_path / "model", trained_on(100), b"weights")
    run = save_run(tmp_path / "run", take(CASES, slice(300)), SCORES, model)
    new = calibrate(tmp_path / "model", run, outcomes, tmp_path / "local").card
    assert [(record.role, record.count) for record in new.patients] == [
        ("training", 50),
        ("calibration", 100),
    ]
    assert "P000" not in (tmp_path / "local" / "model.json").read_text()

    again = save_run(tmp_path / "again", CASES, SCORES, new)
    assert evaluate_detection(again, outcomes, options=quick()).metric("auc").value == auc_of(
        slice(300, None)
    )
    with pytest.raises(MammocastError, match=r"calibrated: 200.*keep_seen_patients"):
        evaluate_detection(save_run(again, take(CASES, slice(300)), SCORES, new), outcomes, options=quick())


@pytest.mark.parametrize(
    "cell",
    [
        lambda model: f"{model.model_id}; risk: mirai 0123456789ab-cdef01",
        lambda model: f"{model.name} {model.weights_sha256[:12]}; mirai 0123456789ab",
    ],
    ids=["today", "the first service"],
)
def test_the_service_table_after_a_change_of_model(model, outcomes, tmp_path, cell):
    local = model.model_copy(update={"name": "local", "calibration": LINE})
    later = LINE.apply(CASES["detection_score"][:, None])[:, 0]
    table = CASES | {
        "detection_score": np.where(FIRST_HALF, CASES["detection_score"], later),
        "models": np.where(FIRST_HALF, cell(model), cell(local)),
    }
    mixed = save(tmp_path / "service.csv", table, (*SCORES, "models"))
    with pytest.raises(MammocastError, match=r"2 models \(ours \S+ in 200 rows; local \S+ in 200 rows\)"):
        evaluate_detection(mixed, outcomes, options=quick())
    for choice in ("ours", tmp_path / "model"):
        result = evaluate_detection(mixed, outcomes, options=quick(model=choice))
        assert result.metric("auc", "ours").value == auc_of(FIRST_HALF)
        assert {case.reason.code for case in result.left_out} == {"other_model"}
        assert len(result.cards) == (choice != "ours")

    fitted = calibrate(tmp_path / "model", mixed, outcomes, tmp_path / "new")
    healthy = CASES["detection_score"][FIRST_HALF & (CASES["cancer"] == 0)]
    flagged = fitted.card.calibration.apply(healthy[:, None]) >= fitted.card.threshold()
    assert (len(fitted.left_out), flagged.mean()) == (200, pytest.approx(0.1, abs=0.015))
    only_later = save(tmp_path / "later.csv", take(table, ~FIRST_HALF), (*SCORES, "models"))
    with pytest.raises(MammocastError, match="came from another calibration"):
        calibrate(tmp_path / "model", only_later, outcomes, tmp_path / "never")


def test_files_are_pooled_only_if_one_model_made_them(model, outcomes, tmp_path):
    def half(folder, kept, made_by):
        table = take(CASES | {"models": [str(made_by.model_id)] * 400}, kept)
        return save(tmp_path / folder / "scores.csv", table, (*SCORES, "models"))

    first, same = half("north", FIRST_HALF, model), half("south", ~FIRST_HALF, model)
    assert evaluate_detection([first, same], outcomes, options=quick()).metric("auc").n == 400
    other = half("east", ~FIRST_HALF, model.model_copy(update={"calibration": LINE}))
    with pytest.raises(MammocastError, match="No exam is left"):
        evaluate_detection([first, other], outcomes, options=quick())
    with pytest.raises(MammocastError, match="two models"):
        evaluate_detection([f"ai={first}", f"ai={other}"], outcomes, options=quick())


def test_a_row_that_disagrees_with_the_run_record_is_believed(model, outcomes, tmp_path):
    table = CASES | {"models": np.where(FIRST_HALF, "", "detection: theirs 0123456789ab-cdef01")}
    with pytest.raises(MammocastError, match="2 models"):
        evaluate_detection(save_run(tmp_path / "run", table, (*SCORES, "models"), model), outcomes)


def test_several_detectors_of_one_run_are_compared_and_each_is_calibrated_on_its_own_column(
    model, outcomes, tmp_path
):
    second = save_model(tmp_path / "second", card("detection", name="second"), b"other weights")
    table = CASES | {
        "detection_score_second": CASES["other_score"],
        **dict.fromkeys(("flagged", "flagged_second", "age_years", "software_version"), CASES["cancer"]),
        "models": [f"{model.model_id}; {second.model_id}"] * 400,
    }
    run = save_run(tmp_path / "run", table, (*SCORES, *list(table)[-6:]), model)
    record = json.loads((run / "run.json").read_text())
    record["models"]["detection_second"] = second.model_dump(mode="json")
    (run / "run.json").write_text(json.dumps(record))

    result = evaluate_detection(run, outcomes, options=quick())
    assert (result.models, [card.name for card in result.cards]) == (["ours", "second"],) * 2
    assert result.metric("auc", "second").value == auc_of(slice(None), "other_score")
    assert not result.warnings
    new = calibrate(tmp_path / "second", run, outcomes, tmp_path / "new").card
    assert new.accuracy[-1].value == auc_of(slice(None), "other_score")


def test_the_columns_that_describe_an_exam_are_not_taken_for_its_score(outcomes, tmp_path):
    described = dict.fromkeys(
        ("flagged", "high_risk", "age_years", "station", "software_version"), CASES["cancer"]
    )
    table = save(
        tmp_path / "theirs.csv", CASES | described | {"ai": CASES["other_score"]}, (*IDS, *described, "ai")
    )
    assert evaluate_detection(table, outcomes, options=quick()).metric("auc").value == auc_of(
        slice(None), "other_score"
    )


def test_left_out_exams_have_a_code(outcomes, tmp_path):
    scores = save(tmp_path / "ours.csv", take(CASES, slice(2, None)), SCORES)
    model_folder = tmp_path / "model"
    save_model(model_folder, card("detection"), b"weights")
    calibrate(model_folder, scores, outcomes, tmp_path / "new", options=Options(resamples=20))
    assert [row["code"] for row in rows(tmp_path / "new_left_out.csv")] == ["no_score_row"] * 2
