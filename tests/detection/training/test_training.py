import shutil
from itertools import islice

import pytest
import torch
from safetensors.torch import load_file

from mammocast import MammocastError, calibrate, load_detector, predict, train_detector
from mammocast.cohort.splits import Split
from mammocast.datasets.labelled import read_labelled_images, with_patient_splits
from mammocast.detection.training.presets import STAGES
from mammocast.detection.training.setup import Parent, read_settings
from mammocast.files import write_csv
from mammocast.nn.training.checkpoints import under
from mammocast.phantom.cohort import write_cohort
from tests.detection.training import quick
from tests.support.dicom import mammogram, save
from tests.support.running import mammocast, rows, torchrun

ARCHITECTURE = 'architecture = {backbone = "resnet18", pyramid_channels = 8}\n'
LIMITATION = 'card.limitations = ["It cannot see microcalcifications."]'
BRIEF = """
imagenet_weights = ""
precision = "32-true"
preprocessing.height_pixels = 96
patch_types = {steps = 2, batch_size = 4, patch_pixels = 32}
patch_pathology = {steps = 2, batch_size = 4, patch_pixels = 32}
boxes = {steps = 4, batch_size = 2, crop_pixels = 64}
weak_2d = {steps = 4, batch_size = 2, validate_every = 2}
weak_synthetic = {steps = 1, batch_size = 2}
msp_maker = {steps = 1, batch_size = 2, crop_pixels = 64}
weak_3d = {steps = 1, batch_size = 2}
regression = {steps = 2, batch_size = 2, crop_pixels = 64}
card.licence = "For tests."
"""


@pytest.fixture(scope="module", autouse=True)
def narrow_networks():
    with pytest.MonkeyPatch.context() as monkeypatch:
        quick.make_training_quick(monkeypatch)
        yield


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_cohort(folder / "phantoms", 8, rows=256)
    (folder / "brief.toml").write_text(ARCHITECTURE + BRIEF + LIMITATION)
    (folder / "tuning.toml").write_text(BRIEF)
    return folder


def command(cohort, out):
    return "train", "detector", cohort / "phantoms", "-o", out, "--settings", cohort / "brief.toml"


@pytest.fixture(scope="module")
def trained(cohort):
    run = mammocast(*command(cohort, cohort / "model"))
    assert run.status == 0, run.output
    return load_detector(cohort / "model")


def stage_weights(out, stage):
    (path,) = out.with_suffix(".training").glob(f"stages/{stage}-*/finished.safetensors")
    return under("network/detector.", load_file(path))


def test_a_trained_model_has_a_card_and_refuses_real_exams(trained, cohort, tmp_path):
    card = trained.card
    assert card.training_data == "phantoms: 20 images (6 with cancer) of 5 patients."
    assert (card.licence, card.trained_on_phantoms) == ("For tests.", True)
    assert {figure.data for figure in card.accuracy} == {"phantoms, phantom validation patients"}
    assert card.architecture["roles"] == {"2d": ["2d-1"]}
    assert "The 2D model also projects tomosynthesis volumes" in card.limitations[-1]
    assert list(cohort.glob("model.training/stages/boxes-*/events*"))
    measured = dict.fromkeys(row["stage"] for row in rows(cohort / "model.training" / "stages.csv"))
    assert list(measured) == ["boxes", "weak_2d", "regression", "ensemble"]
    (exam,) = predict(save(mammogram(), tmp_path / "real.dcm"), tasks="detection", detector=trained).exams
    assert exam.detection_score is None
    assert "refuses real exams" in exam.notes[0]


def test_the_operating_point_clears_the_validation_exams_without_cancer(trained, cohort):
    images = with_patient_splits(read_labelled_images([cohort / "phantoms"])[0], 0.2)
    dev = {image.image.identity.patient_id for image in images if image.split == Split.DEV}
    healthy = dev - {image.image.identity.patient_id for image in images if image.is_malignant}
    folders = [cohort / "phantoms" / patient for patient in healthy]
    exams = predict(folders, tasks="detection", detector=trained).exams
    assert max(exam.detection_score for exam in exams) < trained.card.threshold()


def test_the_last_stage_changes_the_regression_head_alone(trained, cohort):
    before, after = (stage_weights(cohort / "model", stage) for stage in ("weak_2d", "regression"))
    changed = {name.split(".")[1] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"regression_head"}


def test_stages_run_alone_and_an_interrupted_one_resumes_to_the_same_weights(
    trained, cohort, tmp_path, monkeypatch
):
    def interrupting(items, label, _total):
        yield from islice(items, 3) if label == "weak_2d" else items
        if label == "weak_2d":
            raise KeyboardInterrupt

    def counting(items, label, total):
        steps_left[label] = total
        return items

    monkeypatch.setattr("mammocast.nn.training.loop._SECONDS_BETWEEN_CHECKPOINTS", 0)
    out, steps_left = tmp_path / "model", {}
    too_early = mammocast(*command(cohort, out), "--stages", "boxes")
    assert (too_early.status, "builds on patch_types" in too_early.output) == (2, True)
    first = mammocast(*command(cohort, out), "--stages", "patch_types,patch_pathology")
    assert "Stages that remain: boxes, weak_2d, regression" in first.output
    assert mammocast(*command(cohort, out), "--stages", "boxes").status == 0
    with pytest.raises(KeyboardInterrupt):
        train_detector(cohort / "phantoms", out, settings=cohort / "brief.toml", progress=interrupting)
    assert not out.exists()
    result = train_detector(cohort / "phantoms", out, settings=cohort / "brief.toml", progress=counting)
    assert {name: steps_left[name] for name in STAGES if name in steps_left} == {
        "weak_2d": 1,
        "regression": 2,
    }
    assert result.card.weights_sha256 == trained.card.weights_sha256
    assert rows(tmp_path / "model.training" / "skipped.csv") == []


def test_breast_labels_alone_fine_tune_a_model_but_cannot_start_one(trained, cohort, tmp_path):
    site = shutil.copytree(cohort / "phantoms", tmp_path / "site", ignore=shutil.ignore_patterns("boxes.csv"))
    with pytest.raises(MammocastError, match="fine-tune a model such as starter"):
        train_detector(site, tmp_path / "new", settings=cohort / "brief.toml")
    card = train_detector(
        site, tmp_path / "tuned", init=cohort / "model", settings=cohort / "tuning.toml"
    ).card
    assert [list(member) for member in card.training_settings["steps_kept"]["2d"]] == [["weak_2d"]]
    assert card.training_data.startswith(
        "site: 20 images (6 with cancer) of 5 patients. Fine-tuned from model"
    )
    assert card.architecture["network"] == trained.card.architecture["network"]
    assert card.licence.endswith("Those of model apply too: For tests.")


def test_volumes_train_every_role_as_an_ensemble_and_fine_tuning_keeps_them(cohort, tmp_path):
    write_cohort(tmp_path / "dbt", 4, rows=256, slices=5)
    (tmp_path / "two.toml").write_text(f"{ARCHITECTURE}{BRIEF}ensemble_size = 2")
    result = train_detector(tmp_path / "dbt", tmp_path / "model", settings=tmp_path / "two.toml")
    assert (result.skipped, result.card.limitations) == ((), ())
    histories = result.card.training_settings["steps_kept"]
    assert {role: [list(one)[3:] for one in members] for role, members in histories.items()} == {
        "2d": [["weak_2d", "regression"]] * 2,
        "synthetic": [["weak_synthetic", "regression"]] * 2,
        "3d": [["weak_3d", "regression"]] * 2,
        "msp_maker": [["msp_maker"]],
    }
    weights = load_file(tmp_path / "model" / "weights.safetensors")
    assert not torch.equal(*(weights[f"2d-{member}.backbone.stem.conv.weight"] for member in (1, 2)))

    (exam,) = predict(
        tmp_path / "dbt" / "PHANTOM-0-0001", tasks="detection", detector=tmp_path / "model"
    ).exams
    left = [image.score for image in exam.images if image.image.laterality == "L"]
    assert (len(left), exam.left_score) == (4, pytest.approx(sum(left) / 4))

    train_detector(
        cohort / "phantoms", tmp_path / "tuned", init=tmp_path / "model", settings=cohort / "tuning.toml"
    )
    tuned = load_file(tmp_path / "tuned" / "weights.safetensors")
    assert all(torch.equal(tuned[name], weights[name]) for name in weights if name.startswith(("3d", "msp")))


def test_two_processes_train_one_model(trained, cohort, tmp_path):
    output = torchrun(quick.__file__, *command(cohort, tmp_path / "model"))
    assert output.count("Trained on") == 1
    card = load_detector(tmp_path / "model").card
    assert card.training_data == trained.card.training_data
    assert [figure.n for figure in card.accuracy] == [figure.n for figure in trained.card.accuracy]
    assert card.weights_sha256 != trained.card.weights_sha256


def test_a_mistyped_setting_is_named(cohort, tmp_path):
    (tmp_path / "settings.toml").write_text("boxes.step = 3")
    with pytest.raises(MammocastError, match=r"boxes\.step"):
        train_detector([cohort / "phantoms"], tmp_path / "model", settings=tmp_path / "settings.toml")


def test_a_mistyped_data_set_is_named_before_training(cohort, tmp_path):
    (tmp_path / "settings.toml").write_text("threshold_datasets = ['phantom']")
    with pytest.raises(MammocastError, match="'phantom', but the tables hold phantoms"):
        train_detector([cohort / "phantoms"], tmp_path / "model", settings=tmp_path / "settings.toml")


def test_fine_tuning_and_then_calibrating_keeps_the_parents_limitations(trained, cohort, tmp_path):
    (tmp_path / "settings.toml").write_text("boxes.steps = 0\nweak_2d.steps = 1\nregression.steps = 0")
    tuned, exams = tmp_path / "tuned", tmp_path / "exams"
    train_detector(cohort / "phantoms", tuned, init=cohort / "model", settings=tmp_path / "settings.toml")
    write_cohort(exams, 10, seed=1, rows=256)
    scored = predict(exams, tmp_path / "run", tasks="detection", detector=tuned, report=False).exams
    # The model has learnt nothing, so the outcomes are made to follow its scores.
    ranked = [exam.identity for exam in sorted(scored, key=lambda exam: exam.detection_score)]
    outcomes = [(who.patient_id, who.exam_id, int(rank == 4 or rank > 5)) for rank, who in enumerate(ranked)]
    write_csv(tmp_path / "outcomes.csv", ("patient_id", "exam_id", "cancer"), outcomes)
    card = calibrate(tuned, tmp_path / "run", tmp_path / "outcomes.csv", tmp_path / "local").card
    assert "Of model, from which it was fine-tuned: It cannot see microcalcifications." in card.limitations


def test_fine_tuning_keeps_a_parents_single_scale(trained, cohort):
    parent = Parent.load(cohort / "model")
    single = parent._replace(card=parent.card.model_copy(update={"preprocessing": {"height_pixels": 96}}))
    scales = [
        read_settings("starter", None, start)[0].preprocessing.coarse_scale for start in (parent, single)
    ]
    assert scales == [0.4, None]
