from collections import Counter
from itertools import islice

import numpy as np
import pytest
import torch

from mammocast import MammocastError, load_detector, predict, train_detector
from mammocast.cohort.images import Split
from mammocast.cohort.labelled import read_labelled_images, with_patient_splits
from mammocast.detection.augmentation import Warp
from mammocast.detection.examples import BalancedSampler, Example, cache_examples
from mammocast.detection.network import BOX_CODER, MALIGNANT, RetinaNet
from mammocast.detection.settings import PRESETS, Preprocessing
from mammocast.detection.stage_boxes import IGNORED, BoxedPictures, BoxLoss, match_anchors
from mammocast.exams.results import Box
from mammocast.nn.training import Schedule, Stage, run_stage
from mammocast.phantom.cohort import write_cohort
from mammocast.progress import silent
from tests.support.dicom import mammogram, save
from tests.support.running import mammocast, rows

BRIEF = """
imagenet_weights = ""
patch_pixels = 32
box_crop_pixels = 64
preprocessing.height_pixels = 128
architecture.pyramid_channels = 8
patch_types = {steps = 2, batch_size = 4}
patch_pathology = {steps = 2, batch_size = 4}
boxes = {steps = 4, batch_size = 2}
card.licence = "For tests."
"""


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    folder = tmp_path_factory.mktemp("training")
    write_cohort(folder / "phantoms", 8, rows=256)
    (folder / "brief.toml").write_text(BRIEF)
    return folder


@pytest.fixture(scope="module")
def trained(cohort):
    run = mammocast(
        "train", "detector", cohort / "phantoms", "-o", cohort / "model", "--settings", cohort / "brief.toml"
    )
    assert run.status == 0, run.output
    return load_detector(cohort / "model")


def test_a_trained_model_has_a_card_and_refuses_real_exams(trained, cohort, tmp_path):
    assert trained.card.training_data == "phantoms: 24 images (6 with cancer) of 6 patients."
    assert (trained.card.licence, trained.card.trained_on_phantoms) == ("For tests.", True)
    assert {figure.data for figure in trained.card.accuracy} == {"phantoms, phantom validation patients"}
    assert list(cohort.glob("model.training/*/logs/boxes/events*"))
    (exam,) = predict(save(mammogram(), tmp_path / "real.dcm"), tasks="detection", detector=trained).exams
    assert exam.detection_score is None
    assert "refuses real exams" in exam.notes[0]


def test_the_operating_point_clears_the_validation_exams_without_cancer(trained, cohort):
    images = with_patient_splits(read_labelled_images([cohort / "phantoms"])[0], 0.2)
    dev = {image.image.identity.patient_id for image in images if image.split == Split.DEV}
    (healthy,) = dev - {image.image.identity.patient_id for image in images if image.is_malignant}
    (exam,) = predict(cohort / "phantoms" / healthy, tasks="detection", detector=trained).exams
    assert exam.detection_score < trained.card.threshold()


def test_an_interrupted_run_resumes_to_the_same_weights(trained, cohort, tmp_path, monkeypatch):
    def interrupting(items, label, _total):
        yield from islice(items, 2) if label == "boxes" else items
        if label == "boxes":
            raise KeyboardInterrupt

    def counting(items, label, total):
        steps_left[label] = total
        return items

    monkeypatch.setattr("mammocast.nn.training._SECONDS_BETWEEN_CHECKPOINTS", 0)
    call, steps_left = ([cohort / "phantoms"], tmp_path / "model"), {}
    with pytest.raises(KeyboardInterrupt):
        train_detector(*call, settings=cohort / "brief.toml", progress=interrupting)
    assert not (tmp_path / "model").exists()
    card = train_detector(*call, settings=cohort / "brief.toml", progress=counting)
    assert (steps_left["patch_types"], steps_left["boxes"]) == (0, 2)
    assert card.weights_sha256 == trained.card.weights_sha256
    assert rows(tmp_path / "model.training" / "skipped.csv") == []


def test_a_mistyped_setting_is_named(cohort, tmp_path):
    (tmp_path / "settings.toml").write_text("boxes.step = 3")
    with pytest.raises(MammocastError, match=r"boxes\.step"):
        train_detector([cohort / "phantoms"], tmp_path / "model", settings=tmp_path / "settings.toml")


def test_the_box_stage_learns_to_put_its_best_box_on_a_lesion(cohort, tmp_path):
    cancer = next(image for image in read_labelled_images([cohort / "phantoms"])[0] if image.is_malignant)
    examples = list(cache_examples([cancer], Preprocessing(height_pixels=256), tmp_path))
    preset = PRESETS["starter"].model_copy(update={"box_crop_pixels": None, "contrast_augmentation": 0})
    batch = BoxedPictures(examples, preset).draw_batch(np.random.default_rng(0), 1)
    torch.manual_seed(0)
    network = RetinaNet(preset.architecture)
    schedule = Schedule(steps=40, batch_size=1, learning_rate=2e-4, anneal=True)
    run_stage(
        Stage("boxes", BoxLoss(network, 0.5), lambda *_: batch, schedule),
        tmp_path,
        torch.device("cpu"),
        0,
        silent,
    )
    logits, offsets, anchors = network.eval()(batch[0])
    best = logits[0, :, MALIGNANT].argmax(keepdim=True)
    found = BOX_CODER.decode_single(offsets[0, best], anchors[best])
    assert Box(*batch[1][0][0].tolist()).contains(*Box(*found[0].tolist()).centre)


def test_the_paper_preset_takes_a_step():
    network = BoxLoss(RetinaNet(PRESETS["paper"].architecture), 0.5).train()
    losses = network(
        (torch.randn(1, 1, 96, 64), [torch.tensor([[10.0, 10, 45, 45]])], [torch.tensor([MALIGNANT])])
    )
    sum(losses.values()).backward()
    assert network.detector.backbone.stem.conv.weight.grad.abs().sum() > 0


@pytest.mark.parametrize("seed", range(5))
def test_a_warped_box_holds_the_warped_lesion(seed):
    y, x = np.indices((100, 120)) + 0.5
    picture = (np.hypot((x - 70) / 20, (y - 40) / 8) < 1).astype(np.float32)
    warp = Warp.random(np.random.default_rng(seed), (65, 45), (90, 80), 0.2, turn=True)
    ys, xs = np.nonzero(warp.picture(picture) > 0.5)
    assert warp.box(Box(50, 32, 90, 48)) == pytest.approx(
        (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), abs=1.2
    )


def test_anchors_on_a_lesion_of_unknown_pathology_are_neither_lesion_nor_background():
    anchors = torch.tensor([[0.0, 0, 20, 20], [100, 100, 120, 120], [200, 200, 220, 220]])
    boxes = torch.tensor([[8.0, 8, 12, 12], [90, 90, 150, 150]])
    _, is_lesion, is_background = match_anchors(anchors, boxes, torch.tensor([MALIGNANT, IGNORED]))
    assert (is_lesion.tolist(), is_background.tolist()) == ([True, False, False], [False, False, True])


def test_classes_are_balanced_within_each_data_set(tmp_path):
    counts = {("a", True): 30, ("a", False): 3, ("b", True): 10, ("b", False): 500}
    examples = [Example(tmp_path, (), *group) for group, count in counts.items() for _ in range(count)]
    sampler = BalancedSampler(examples, lambda one: [(one.is_malignant, (one.dataset, one.is_malignant))], 1)
    rng = np.random.default_rng(0)
    drawn = Counter(sampler.draw(rng) for _ in range(4000))
    assert [drawn[group] / 4000 for group in counts] == pytest.approx([3 / 8, 3 / 8, 1 / 8, 1 / 8], abs=0.02)
