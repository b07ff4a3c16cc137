import shutil
from itertools import islice

import numpy as np
import pandas as pd
import polars as pl
import pydicom
import pytest
import torch
from safetensors.torch import load_file

from mammocast import MammocastError, Options, calibrate, load_risk_model, predict, train_risk
from mammocast.datasets.risk_cohort import read_risk_cohort
from mammocast.files import write_csv
from mammocast.models.folder import BUNDLED_MODELS, WEIGHTS_FILE, read_card, save_model
from mammocast.models.patients import seen_by
from mammocast.phantom.risk_cohort import write_risk_cohort
from mammocast.stats.calibration import observed_over_expected_statistic
from mammocast.stats.follow_up import FollowUp
from tests.support.dicom import write_exam
from tests.support.running import mammocast, rows, torchrun

BRIEF = """
imagenet_weights = ""
pixels_at_once = 10000
encoder = {steps = 3, batch_size = 4}
aggregator = {steps = 4, batch_size = 8, validate_every = 2}
aggregator_tuning = {steps = 20, batch_size = 16, validate_every = 2, learning_rate = 0.01}
end_to_end = {steps = 2, batch_size = 2, validate_every = 1}
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training") / "phantoms"
    write_risk_cohort(folder, 24)
    (folder / "brief.toml").write_text(BRIEF)
    return folder


@pytest.fixture
def train(cohort, tmp_path):
    def run(name="model", inputs=cohort, **options):
        options = {"settings": cohort / "brief.toml", "work": cohort.parent / "work"} | options
        return train_risk(inputs, tmp_path / name, **options)

    return run


def command(cohort, out):
    return "train", "risk", cohort, "-o", out, "--settings", cohort / "brief.toml", "--priors", 2


@pytest.fixture(scope="module")
def trained(cohort):
    run = mammocast(*command(cohort, cohort.parent / "model"), "--work", cohort.parent / "work")
    assert run.status == 0, run.output
    assert "phantom development patients, with risk factors: Uno's C" in run.output
    return cohort.parent / "model"


def weights(folder):
    return load_file(folder / "weights.safetensors")


def rewritten(table, path, change):
    changed = [change(row) for row in rows(table)]
    write_csv(path, changed[0], (row.values() for row in changed))
    return path


def scored(inputs, model, **options):
    return predict(inputs, tasks="risk", risk_model=model, **options).exams


def test_the_card_says_what_was_learnt_and_real_exams_are_refused(trained, tmp_path):
    card = load_risk_model(trained).card
    assert card.training_devices == ("Phantom", "Phantom II")
    assert card.training_settings["had_adversary"]
    assert card.image_kinds == ("digital",)
    assert set(card.architecture["risk_factors"]) <= {
        "age",
        "density",
        "family_history",
        "biopsy_atypical_hyperplasia",
    }
    assert set(card.operating_points) == {"high_risk", "high_risk_with_risk_factors"}
    (real,) = scored(write_exam(tmp_path / "real"), trained)
    assert real.risk is None
    assert "refuses real exams" in real.notes[-1]


def test_predict_gives_the_risks_that_training_validated(trained, cohort):
    exams = scored(cohort / "images.csv", trained, risk_factors=cohort / "risk_factors.csv")
    risks = {exam.identity.exam_id: exam.risk.by_year[-1] for exam in exams}
    splits = {row["patient_id"]: row["split_group"] for row in rows(cohort.parent / "work" / "splits.csv")}
    dev = [row for row in rows(cohort / "outcomes.csv") if splits[row["patient_id"]] == "dev"]
    follow_up = FollowUp(
        [int(row["days_to_last_followup"]) / 365.25 for row in dev],
        [bool(row["days_to_cancer"]) for row in dev],
    )
    ratio = observed_over_expected_statistic(follow_up, [risks[row["exam_id"]] for row in dev], 5).value()
    figure = load_risk_model(trained).card.accuracy[-1]
    assert (figure.metric, figure.value) == ("observed over expected", pytest.approx(ratio, abs=1e-5))


def test_the_model_knows_its_patients(trained, cohort):
    splits = {row["patient_id"]: row["split_group"] for row in rows(cohort.parent / "work" / "splits.csv")}
    exams = [one.exam.identity for one in read_risk_cohort(cohort).exams]
    roles = seen_by(read_card(trained), exams).roles
    pairs = {(splits[exam.patient_id], role) for exam, role in zip(exams, roles, strict=True)}
    assert pairs == {("train", "training"), ("dev", "validation")}
    assert exams[0].patient_id not in (trained / "model.json").read_text()


def test_an_exam_sees_its_prior_and_never_a_later_exam(trained, cohort):
    patient = next(folder for folder in sorted(cohort.glob("PHANTOM*")) if len([*folder.iterdir()]) == 8)
    files = sorted(patient.iterdir())
    earlier, later = sorted(scored(files[::-1], trained), key=lambda exam: exam.identity.exam_date)
    assert later.risk.priors == (earlier.identity,)
    assert f"risk used the prior exams of {earlier.identity.exam_date}" in later.notes
    assert earlier.risk == scored(files[:4], trained)[0].risk
    (alone,) = scored(files[4:], trained)
    assert alone.risk.by_year != later.risk.by_year
    assert "risk used no prior exam" in alone.notes


def test_a_killed_run_resumes_to_the_same_weights(trained, train, tmp_path, monkeypatch):
    def dying(items, label, total):
        yield from islice(items, 3 if label == "aggregator" else None)
        if label == "aggregator":
            raise KeyboardInterrupt

    monkeypatch.setattr("mammocast.nn.training.loop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(priors=2, work=None, progress=dying)
    totals = {}
    train(priors=2, work=None, progress=lambda items, label, total: totals.update({label: total}) or items)
    assert (totals["aggregator"], "encoder" in totals) == (1, False)
    torch.testing.assert_close(weights(tmp_path / "model"), weights(trained), rtol=0, atol=0)


def test_two_processes_train_together(cohort, tmp_path):
    assert torchrun("-m", "mammocast", *command(cohort, tmp_path / "model")).count("Model:") == 1
    assert load_risk_model(tmp_path / "model").card.training_settings["had_adversary"]


@pytest.mark.parametrize(
    ("options", "absent", "note"),
    [
        ({"method": "image-only"}, ["conditioning"], "model uses no risk factors"),
        ({"method": "Hybrid"}, ["factor_heads"], "risk factors given"),
        (
            {"without": ["risk-factors", "additive-hazard"]},
            ["factor_heads", "hazard.base"],
            "model uses no risk factors",
        ),
        ({"without": "transformer, adversary"}, ["layers"], "risk factors given"),
    ],
)
def test_baselines_and_ablations(trained, train, cohort, tmp_path, options, absent, note):
    card = train(**options).card
    for part in absent:
        assert any(part in name for name in weights(trained))
        assert not any(part in name for name in weights(tmp_path / "model"))
    assert card.training_settings["had_adversary"] == (
        "method" not in options and "adversary" not in options["without"]
    )
    files = sorted(min(cohort.glob("PHANTOM*")).iterdir())[-4:]
    (exam,) = scored(files, tmp_path / "model", risk_factors=cohort / "risk_factors.csv")
    assert note in " ".join(exam.notes)
    assert (np.diff(exam.risk.by_year) >= 0).all()
    assert sum(view.weight for view in exam.risk.views) == pytest.approx(1)
    (without,) = scored(files, tmp_path / "model")
    assert (without.risk is None) == (options.get("method") == "Hybrid")


@pytest.mark.parametrize("end_to_end", [False, True])
def test_fine_tuning_a_model_in_mirais_format(train, risk_folder, tmp_path, monkeypatch, end_to_end):
    ratings = iter(range(100))
    monkeypatch.setattr("mammocast.risk.training.stages.c_index", lambda *_: next(ratings))
    card = train(init=risk_folder, end_to_end=end_to_end, priors=1).card
    before, after = weights(risk_folder), weights(tmp_path / "model")
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert {name.split(".")[0] for name in changed} == {"aggregator", *["encoder"] * end_to_end}
    assert not any("running_mean" in name for name in changed)
    assert card.architecture["risk_factors"] == ["density", "prior_breast_cancer", "age"]
    assert card.trained_on_phantoms
    assert "Fine-tuned from small" in card.training_data
    assert [note.code for note in card.exam_notes][-1] == "unverified_weights"


def test_mirais_metadata_table_with_a_device_column_and_test_patients(train, cohort, tmp_path):
    outcomes = {row["exam_id"]: row for row in rows(cohort / "outcomes.csv")}
    held_out = max(row["patient_id"] for row in outcomes.values())

    def as_metadata(row):
        known = outcomes.get(row["exam_id"], {})
        return row | {
            "file_path": cohort / row["file_path"],
            "years_to_cancer": known.get("years_to_cancer") or 100,
            "years_to_last_followup": known.get("years_to_last_followup", 0),
            "split_group": "test" if row["patient_id"] == held_out else "",
            "device": f"Room {int(row['patient_id'][-2:]) % 3}",
            "density": "ab"[int(row["patient_id"][-2:]) % 2],
        }

    result = train(inputs=rewritten(cohort / "images.csv", tmp_path / "metadata.csv", as_metadata))
    assert result.card.training_devices == ("Room 0", "Room 1", "Room 2")
    assert result.card.architecture["risk_factors"] == ["density"]
    assert held_out not in (result.work / "splits.csv").read_text()
    assert {file.reason for file in result.skipped} == {
        "its exam has neither a cancer nor a year of follow-up in the outcomes"
    }
    assert any("whole years" in one for one in result.card.limitations)


def test_dicom_folders_join_by_date_and_a_bad_file_costs_only_its_exam(train, cohort, tmp_path):
    shutil.copytree(cohort, tmp_path / "export", ignore=shutil.ignore_patterns("*.csv", "*.toml"))
    latest = {folder.name: max(folder.iterdir()) for folder in (tmp_path / "export").iterdir()}
    short = next(
        row
        for row in rows(cohort / "outcomes.csv")
        if not row["years_to_cancer"] and row["years_to_last_followup"] < "5"
    )
    (spoilt := latest[short["patient_id"]]).write_bytes(spoilt.read_bytes()[:-9000])

    def by_date(row):
        return {name: cell for name, cell in row.items() if name != "exam_id"} | {
            "exam_date": latest[row["patient_id"]].name[:10]
        }

    outcomes = rewritten(cohort / "outcomes.csv", tmp_path / "outcomes.csv", by_date)
    result = train(inputs=tmp_path / "export", outcomes=outcomes, priors=1)
    assert {file.source.path.parent for file in result.skipped} >= {spoilt.parent}
    codes = [file.reason.code for file in result.skipped if file.reason.code != "no_label"]
    assert sorted(codes) == ["damaged", *["no_risk"] * 3]
    assert len(rows(result.work / "splits.csv")) == 24
    assert result.warnings == ()
    partly = read_risk_cohort(sorted((tmp_path / "export").iterdir())[3:], outcomes)
    assert partly.warnings == (f"3 exams of {outcomes} have no images here.",)


def test_an_exam_with_one_picture_under_two_labels_is_not_trained_on(train, cohort, tmp_path):
    spoilt = next(row for row in rows(cohort / "outcomes.csv") if row["years_to_last_followup"] == "3")[
        "exam_id"
    ]
    first = next(row for row in rows(cohort / "images.csv") if row["exam_id"] == spoilt)

    def with_one_picture(row):
        if row["exam_id"] != spoilt:
            return row | {"file_path": cohort / row["file_path"]}
        copy = tmp_path / f"{row['laterality']}{row['view']}.dcm"
        return row | {"file_path": shutil.copy(cohort / first["file_path"], copy)}

    images = rewritten(cohort / "images.csv", tmp_path / "images.csv", with_one_picture)
    result = train(
        inputs=pl.read_csv(images, infer_schema=False), outcomes=pd.read_csv(cohort / "outcomes.csv")
    )
    assert [file.reason.code for file in result.skipped if file.identity.exam_id == spoilt] == [
        "same_picture"
    ] * 4


def test_a_model_trained_on_volumes_carries_its_projector(train, cohort, detector, tmp_path):
    quick = detector.card.model_copy(update={"preprocessing": {"height_pixels": 64}})
    save_model(tmp_path / "detector", quick, BUNDLED_MODELS / "starter" / WEIGHTS_FILE)
    followed = {row["exam_id"] for row in rows(cohort / "outcomes.csv")}

    def as_volume(row):
        if row["exam_id"] not in followed or row["view"] == "MLO":
            return row | {"file_path": cohort / row["file_path"], "kind": "synthetic"}
        dataset = pydicom.dcmread(cohort / row["file_path"])
        slices = np.stack([dataset.pixel_array // 2, dataset.pixel_array])
        dataset.set_pixel_data(slices, "MONOCHROME2", 12)
        dataset.save_as(path := tmp_path / row["file_path"].replace("/", "_"))
        return row | {"file_path": path, "kind": "tomosynthesis"}

    table = rewritten(cohort / "images.csv", tmp_path / "images.csv", as_volume)
    options = {"inputs": table, "outcomes": cohort / "outcomes.csv"}
    with pytest.raises(MammocastError, match="48 images were left out: it is a tomosynthesis image"):
        train(**options, priors=0)
    card = train(**options, kinds="synthetic,tomosynthesis", detector=tmp_path / "detector").card
    assert card.image_kinds == ("synthetic", "tomosynthesis")
    shutil.rmtree(tmp_path / "detector")
    # So few patients give years of equal risk, which `calibrate` could not undo.
    rising = card.calibration.model_copy(update={"slopes": (1,) * 5, "intercepts": (-5, -4, -3, -2, -1)})
    (tmp_path / "model" / "model.json").write_text(
        card.model_copy(update={"calibration": rising}).model_dump_json()
    )

    exams = predict(table, tmp_path / "out", tasks="risk", risk_model=tmp_path / "model", report=False).exams
    assert all(exam.risk for exam in exams)
    assert (
        "does not take digital images"
        in scored(min(cohort.glob("PHANTOM*")), tmp_path / "model")[0].notes[-1]
    )
    # Cancers go to the highest risks, so that a calibration can be fitted to so few.
    ranked = sorted(exams, key=lambda exam: -exam.risk.by_year[-1])
    labels = [
        (one.identity.patient_id, one.identity.exam_id, 0 if at < 20 else 100, 6)
        for at, one in enumerate(ranked)
    ]
    write_csv(
        tmp_path / "local.csv", ("patient_id", "exam_id", "years_to_cancer", "years_to_last_followup"), labels
    )
    on_the_same_patients = Options(keep_seen_patients=True)
    calibrate(
        *(tmp_path / name for name in ("model", "out", "local.csv", "calibrated")),
        options=on_the_same_patients,
    )
    assert load_risk_model(tmp_path / "calibrated").reader.projector


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"without": "attention"}, "`without` has no choice 'attention'"),
        ({"method": "hybrid", "priors": 1}, "cannot use priors"),
        ({"end_to_end": True}, "Give `init` too"),
        ({"init": "mirai"}, "mammocast models get mirai"),
        ({"init": "phantom-risk", "without": "transformer"}, "fixes the architecture"),
        ({"detector": "starter"}, "Add tomosynthesis to `kinds`"),
        ({"preset": "huge"}, "Choose paper or small"),
    ],
)
def test_wrong_calls_name_their_cause(train, options, message):
    with pytest.raises(MammocastError, match=message):
        train(**options)


def test_a_cohort_that_cannot_calibrate_is_refused_before_any_training(train, cohort, tmp_path):
    def cut_short(row):
        if row["years_to_cancer"] and int(row["years_to_cancer"]) < 5:
            return row
        censored = {"years_to_last_followup": 2, "days_to_last_followup": 800}
        return row | censored | {"years_to_cancer": "", "days_to_cancer": ""}

    outcomes = rewritten(cohort / "outcomes.csv", tmp_path / "outcomes.csv", cut_short)
    with pytest.raises(MammocastError, match="no development exam without cancer, followed for five years"):
        train(outcomes=outcomes, work=None)
    assert not (tmp_path / "model.training").exists()
    with pytest.raises(MammocastError, match="Give `outcomes`"):
        train(inputs=min(cohort.glob("PHANTOM*")))
