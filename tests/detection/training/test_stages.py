from collections import Counter
from dataclasses import replace

import numpy as np
import PIL.Image
import pytest
import torch

from mammocast import MammocastError
from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import LesionType
from mammocast.datasets.labelled import read_labelled_images
from mammocast.detection.network import BENIGN, BOX_CODER, MALIGNANT, AnchorOutputs, RetinaNet, score_logits
from mammocast.detection.preprocessing import as_batch, reduced
from mammocast.detection.search import find_boxes
from mammocast.detection.settings import Architecture, Preprocessing
from mammocast.detection.training.augmentation import Warp, point_in_lesion
from mammocast.detection.training.blending import blend
from mammocast.detection.training.box_losses import (
    IGNORED,
    BoxLoss,
    Targets,
    best_box_loss,
    box_losses,
    match_anchors,
)
from mammocast.detection.training.examples import Example, cached_examples, outline
from mammocast.detection.training.presets import PRESETS, Sampling
from mammocast.detection.training.sampling import BalancedSampler
from mammocast.detection.training.scenes import Scenes
from mammocast.detection.training.stage_boxes import BoxedPictures
from mammocast.detection.training.stage_patches import Patches, fills_a_patch
from mammocast.detection.training.stage_weak import (
    WeakLoss,
    WeakPictures,
    location_loss,
    weakly_labelled,
)
from mammocast.exams.results import Box
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.schedule import Schedule
from mammocast.nn.training.workers import Workers
from mammocast.phantom.cohort import write_cohort
from tests.support.engines import PLAIN

SMALL = Architecture(backbone="resnet18", pyramid_channels=32, head_layers=2, smallest_anchor_pixels=24)
PAPER, STARTER = PRESETS["paper"], PRESETS["starter"]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phantoms")
    write_cohort(folder, 2, rows=256)
    return read_labelled_images([folder])[0]


@pytest.fixture(scope="module")
def examples(images, tmp_path_factory):
    cache = tmp_path_factory.mktemp("cache")
    return [cached_examples(image, Preprocessing(height_pixels=256), cache)[0] for image in images]


def targets(boxes, *labels):
    return Targets.of([boxes], [torch.tensor(labels)])


def relabelled(example, **changes):
    return replace(example, source=replace(example.source, **changes))


def test_the_box_stage_learns_to_put_its_best_box_on_a_lesion(examples, tmp_path):
    cancer = next(example for example in examples if example.is_malignant)
    batch = BoxedPictures([cancer], None, Sampling()).draw_batch(np.random.default_rng(0), 1)
    torch.manual_seed(0)
    network = RetinaNet(SMALL)
    schedule = Schedule(steps=40, batch_size=1, learning_rate=2e-4, anneal=True)
    stage = Stage("boxes", BoxLoss(network, 0.5), lambda *_: batch, schedule)
    run_stage(stage, tmp_path, Workers(torch.device("cpu")), 0)
    found = find_boxes([network.eval()], batch[0][0, 0].numpy() / 4 + 0.5, PLAIN, both_flips=False)
    assert Box(*batch[1].boxes[0, 0].tolist()).contains(*Box(*found.corners[0].tolist()).centre)


def test_the_weak_loss_is_the_cross_entropy_of_the_best_box_and_spares_the_regression_head(examples):
    network, picture = RetinaNet(SMALL), torch.randn(1, 1, 96, 64)
    (drawn,) = WeakPictures(examples, PAPER.weak_2d, Sampling()).draw_batch(np.random.default_rng(0), 1)
    losses = WeakLoss(network, PAPER.weak_2d).train()(
        [drawn._replace(pictures=picture, labels=torch.ones(1))]
    )
    best = network(picture).logits[0, :, MALIGNANT].sigmoid().max()
    assert sum(losses.values()).item() == pytest.approx(-best.log().item(), rel=1e-5)
    sum(losses.values()).backward()
    assert network.backbone.stem.conv.weight.grad.any()
    assert not any(weight.grad.any() for weight in network.head.regression_head.parameters())


def test_mixed_precision_gives_nearly_the_same_losses(examples):
    batch = WeakPictures(examples, STARTER.weak_2d, Sampling()).draw_batch(np.random.default_rng(1), 2)
    loss = WeakLoss(RetinaNet(SMALL), STARTER.weak_2d).eval()
    with torch.no_grad():
        mixed = Workers(torch.device("cpu"), precision="bf16-mixed").fabric.setup(loss)(batch)
        assert sum(mixed.values()).item() == pytest.approx(sum(loss(batch).values()).item(), rel=0.05)


def test_the_location_loss_depends_on_the_ranking_and_not_the_level():
    anchors = torch.tensor([[0.0, 0, 8, 8], [8, 0, 16, 8], [90, 0, 98, 8]])
    areas = torch.zeros(2, 8, 16, dtype=torch.bool)
    areas[0, :, 8:] = True
    logits = torch.tensor([[1.0, 3, 4]] * 2).log()
    for level in (0, -5):
        assert location_loss(logits + level, anchors, areas).tolist() == pytest.approx([-np.log(3 / 8), 0])


def test_a_data_set_of_cancers_alone_teaches_where_but_not_whether(examples):
    only_cancers = [relabelled(one, dataset="cancers") for one in examples if one.is_malignant]
    assert weakly_labelled([*examples, *only_cancers], PAPER.weak_2d) == examples
    assert weakly_labelled(only_cancers, STARTER.weak_2d) == []
    schedule = STARTER.weak_2d.model_copy(update={"boxes_of_cancer_sets": False})
    (drawn,) = WeakPictures(only_cancers, schedule, Sampling()).draw_batch(np.random.default_rng(0), 1)
    assert (drawn.labels.item(), drawn.teaches_boxes.item()) == (IGNORED, False)
    (area,) = drawn.cancer_areas
    seen = drawn.pictures[0, 0, : len(area), : area.shape[1]]
    assert seen[area].mean() > seen[seen > -2].mean() + 0.5


def test_a_canvas_never_cuts_off_the_cancer_that_gives_a_picture_its_label(examples):
    schedule = STARTER.weak_2d.model_copy(update={"canvas_pixels": (96, 64)})
    cancer = next(example for example in examples if example.is_malignant)
    pictures = WeakPictures([cancer], schedule, STARTER.sampling, coarse_scale=0.5)
    (group,) = pictures.draw_batch(np.random.default_rng(0), 40)
    assert (group.pictures.shape, group.coarse[0].shape) == ((40, 1, 96, 64), (40, 1, 64, 32))
    assert (group.targets.labels == MALIGNANT).any(dim=1).all()
    assert group.cancer_areas.flatten(1).any(dim=1).all()


def test_a_cancer_without_a_box_keeps_its_whole_picture_on_the_canvas(examples):
    schedule = STARTER.weak_2d.model_copy(update={"canvas_pixels": (96, 64)})
    cancer = replace(next(example for example in examples if example.is_malignant), lesions=())
    (group,) = WeakPictures([cancer], schedule, Sampling()).draw_batch(np.random.default_rng(0), 20)
    rows, columns = (whole := cancer.picture()).shape
    # The breast is reduced until it fits, and so covers much less of the canvas than a cut from it would.
    most = min(96 / rows, 64 / columns) ** 2 * np.count_nonzero(whole)
    assert (group.pictures > -2).sum(dim=(1, 2, 3)).max().item() == pytest.approx(most, rel=0.1)


def test_patches_are_balanced_and_mostly_breast(examples):
    patches, labels = Patches(examples, "patch_types", 32, Sampling()).draw_batch(
        np.random.default_rng(0), 300
    )
    shares = np.unique(labels, return_counts=True)[1] / 300
    assert len(shares) > 1
    assert shares == pytest.approx(1 / len(shares), abs=0.08)
    assert (patches > -2).float().mean(dim=(1, 2, 3)).min() >= 0.1


def test_a_mask_is_the_outline_even_in_a_mirrored_image(images, tmp_path):
    image = next(one for one in images if one.image.laterality == "R")
    columns, like = image.image.columns, next(one for one in images if one.lesions).lesions[0]
    mask = np.zeros((256, columns), np.uint8)
    mask[120:130, -40:-30] = mask[:5, -5:] = 255  # the second patch is another lesion's
    PIL.Image.fromarray(mask).save(tmp_path / "mask.png")
    lesion = replace(like, box=Box(columns - 40, 120, columns - 10, 150), mask_path=tmp_path / "mask.png")
    (example,) = cached_examples(
        replace(image, lesions=(lesion,)), Preprocessing(height_pixels=256), tmp_path
    )
    (seen,), picture = example.lesions, example.picture()
    assert outline(seen, picture.shape).sum() == 100
    x, y = point_in_lesion(np.random.default_rng(0), seen, picture)
    assert Box(seen.box.x1 - 10, seen.box.y0, seen.box.x1, seen.box.y0 + 10).contains(x, y)

    PIL.Image.fromarray(mask[1:]).save(tmp_path / "mask.png")
    refused = cached_examples(replace(image, lesions=(lesion,)), Preprocessing(height_pixels=256), tmp_path)
    assert "its size is not the image's" in refused.reason


def test_the_paper_preset_quarters_its_weak_rate():
    rates = [PAPER.weak_2d.rate_at(step) for step in (0, 99_999, 100_000, 299_999)]
    assert rates == [2.5e-6, 2.5e-6, 2.5e-6 / 4, 2.5e-6 / 16]


@pytest.mark.parametrize("seed", range(5))
def test_a_warped_box_holds_the_warped_lesion(seed):
    y, x = np.indices((100, 120)) + 0.5
    picture = (np.hypot((x - 70) / 20, (y - 40) / 8) < 1).astype(np.float32)
    warp = Warp.turned(np.random.default_rng(seed), (65, 45), 90, zoom=0.2, stretch=0.1)
    ys, xs = np.nonzero(warp.picture(picture) > 0.5)
    assert warp.box(Box(50, 32, 90, 48)) == pytest.approx(
        (xs.min(), ys.min(), xs.max() + 1, ys.max() + 1), abs=1.2
    )


def test_anchors_on_a_lesion_of_unknown_pathology_are_neither_lesion_nor_background():
    anchors = torch.tensor([[0.0, 0, 20, 20], [100, 100, 120, 120], [200, 200, 220, 220]])
    boxes = torch.tensor([[8.0, 8, 12, 12], [90, 90, 150, 150]])
    _, is_lesion, is_background = match_anchors(anchors, targets(boxes, MALIGNANT, IGNORED))
    assert (is_lesion.tolist(), is_background.tolist()) == ([[True, False, False]], [[False, False, True]])


def test_the_offsets_that_are_taught_decode_to_the_lesion_and_empty_boxes_cost_nothing():
    anchors, box = torch.tensor([[0.0, 0, 20, 20], [99, 99, 120, 120]]), torch.tensor([[2.0, 1, 19, 24]])
    offsets = torch.ones(2, 2, 4)
    offsets[0, :1] = BOX_CODER.encode_single(box, anchors[:1])
    both = Targets.of([box, torch.zeros(0, 4)], [torch.tensor([BENIGN]), torch.zeros(0, dtype=torch.long)])
    losses = box_losses(AnchorOutputs(torch.zeros(2, 2, 2), offsets, anchors), both, 1)
    assert losses["regression"].tolist() == pytest.approx([0, 0], abs=1e-6)
    assert match_anchors(anchors, both)[2].tolist() == [[False, True], [True, True]]


@pytest.mark.parametrize("batch_statistics", [False, True])
def test_batch_norm_stays_fixed_unless_the_stage_asks_for_batch_statistics(batch_statistics):
    network = RetinaNet(SMALL)
    BoxLoss(network, 1, batch_statistics=batch_statistics).train().detector(torch.randn(2, 1, 64, 64))
    means = [tensor for name, tensor in network.state_dict().items() if name.endswith("running_mean")]
    assert {bool(mean.any()) for mean in means} == {batch_statistics}


def test_classes_are_balanced_within_each_data_set(images, tmp_path):
    cancer, benign = Pathology.MALIGNANT, Pathology.BENIGN
    counts = {("a", cancer): 30, ("a", benign): 3, ("b", cancer): 10, ("b", benign): 500}
    examples = [
        Example(tmp_path, (), replace(images[0], dataset=name, pathology=label))
        for (name, label), count in counts.items()
        for _ in range(count)
    ]
    sampler = BalancedSampler(
        examples, lambda one: [(one.is_malignant, (one.source.dataset, one.source.pathology))], Sampling()
    )
    rng = np.random.default_rng(0)
    drawn = Counter(sampler.draw(rng) for _ in range(4000))
    assert [drawn[group] / 4000 for group in counts] == pytest.approx([3 / 8, 3 / 8, 1 / 8, 1 / 8], abs=0.02)


def test_mixed_precision_leaves_the_target_boxes_exact():
    class Spy(torch.nn.Linear):
        def forward(self, batch):
            seen.extend([batch[1][0], super().forward(batch[0])])
            return {}

    seen, box = [], torch.tensor([[10, 1036.5, 17, 1043.5]])
    Workers(torch.device("cpu"), precision="bf16-mixed").fabric.setup(Spy(1, 1))((torch.ones(1), [box]))
    assert (seen[0].tolist(), seen[1].dtype) == (box.tolist(), torch.bfloat16)


def test_the_paper_preset_halves_the_sum_of_an_anchors_offset_losses():
    anchors = torch.tensor([[0.0, 0, 20, 20]] * 32)
    outputs = AnchorOutputs(torch.zeros(1, 32, 2), torch.ones(1, 32, 4), anchors)
    losses = box_losses(outputs, targets(anchors[:1], MALIGNANT), PAPER.boxes.regression_weight)
    assert losses["regression"].item() == pytest.approx(0.5 * 4 * (1 - 1 / 18))  # smooth L1 with sigma 3


@pytest.mark.parametrize(("preset", "across"), [(PAPER, {1}), (STARTER, {-1, 1})])
def test_the_paper_preset_flips_whole_pictures_only_vertically(preset, across):
    rng = np.random.default_rng(0)
    signs = np.sign([Warp.whole(rng, (80, 60), preset.sampling).matrix.diagonal() for _ in range(40)])
    assert (set(signs[:, 0]), set(signs[:, 1])) == (across, {-1, 1})


def test_stage_one_gives_up_on_breasts_that_cannot_fill_a_tenth_of_a_patch(examples, monkeypatch):
    assert [fills_a_patch(examples[0], side) for side in (128, 1000)] == [True, False]
    monkeypatch.setattr("mammocast.detection.training.stage_patches._IMAGES_TRIED", 1)
    with pytest.raises(MammocastError, match="patch_pixels"):
        Patches(examples, "patch_types", 600, Sampling()).draw_batch(np.random.default_rng(0), 1)


def test_a_blended_cancer_brightens_its_box_at_many_sizes_and_leaves_the_air_alone(examples):
    host = next(example for example in examples if not example.lesions).picture()
    donor = next(example for example in examples if example.is_malignant)
    sizes = []
    for seed in range(20):
        picture, lesion = blend(np.random.default_rng(seed), host, donor.picture(), donor.lesions[0])
        inside = outline(lesion, host.shape) & (host > 0)
        outside = ~inside & (host > 0)
        assert picture[inside].mean() / picture[outside].mean() > host[inside].mean() / host[outside].mean()
        assert np.array_equal(picture > 0, host > 0)
        sizes.append(inside.sum() / (host > 0).sum())
    assert min(sizes) < 0.05 < 0.5 < max(sizes)


def test_lesions_are_blended_only_into_normal_images_and_carry_their_label(examples):
    normal = [relabelled(example, pathology=Pathology.NORMAL) for example in examples if not example.lesions]
    cancer = next(example for example in examples if example.is_malignant)
    mass = replace(cancer, lesions=(replace(cancer.lesions[0], lesion_type=LesionType.MASS),))
    scenes, rng = Scenes([*normal, mass], Sampling(blended_share=0.999)), np.random.default_rng(0)
    for scene in (scenes.draw(rng) for _ in range(5)):
        assert (scene.example in normal, scene.is_malignant, len(scene.lesions)) == (True, True, 1)
    assert Scenes([mass], Sampling(blended_share=0.999)).draw(rng).lesions == mass.lesions


def test_the_weak_loss_sees_the_score_that_two_scales_give(examples):
    torch.manual_seed(0)
    network = RetinaNet(SMALL).eval()
    pictures = WeakPictures(examples, PAPER.weak_2d, Sampling(), coarse_scale=0.5)
    (drawn,) = pictures.draw_batch(np.random.default_rng(0), 1)
    picture = drawn.pictures[0, 0].numpy() / 4 + 0.5
    drawn = drawn._replace(
        labels=torch.ones(1), coarse=(as_batch([reduced(picture, 0.5)[0]]), drawn.coarse[1])
    )
    loss = WeakLoss(network, PAPER.weak_2d).eval()([drawn])["image"]
    found = find_boxes([network], picture, PLAIN, both_flips=False, coarse_scale=0.5)
    assert (-loss).exp().item() == pytest.approx(found.scores[0].item(), rel=1e-4)


def test_mixed_precision_gives_the_right_gradient_where_a_level_is_one_cell_wide():
    torch.manual_seed(0)
    network, picture = (
        RetinaNet(SMALL).eval().to(memory_format=torch.channels_last),
        torch.randn(2, 1, 160, 64),
    )
    gradients = []
    for is_mixed in (False, True):
        with torch.autocast("cpu", torch.bfloat16, enabled=is_mixed):
            total = network(picture).logits.sum()
        gradients += torch.autograd.grad(total, network.pyramid.extra_blocks.p7.weight)
    assert (gradients[1] - gradients[0]).norm() < 0.3 * gradients[0].norm()


def test_a_factorised_score_is_the_product_of_its_two_probabilities():
    logits = torch.tensor([[0.0, 0], [-3, 2], [40, 40], [-60, -60]], dtype=torch.float64)
    torch.testing.assert_close(
        score_logits(logits, True).sigmoid(), logits.sigmoid().prod(dim=1), atol=0, rtol=1e-9
    )


@pytest.mark.parametrize(
    ("label", "best"), [(MALIGNANT, 0.2 * (1 - 0.9)), (BENIGN, 1 - 0.9), (IGNORED, 1 - 0.9)]
)
def test_the_best_box_loss_raises_a_box_on_the_cancer_and_lowers_the_best_other(label, best):
    anchors = torch.tensor([[0.0, 0, 20, 20], [100, 100, 120, 120]])
    outputs = AnchorOutputs(torch.tensor([[[0.5, 0.2], [0.5, 0.9]]]).logit(), torch.zeros(1, 2, 4), anchors)
    assert best_box_loss(outputs, targets(anchors[:1], label)).item() == pytest.approx(-np.log(best))
    assert best_box_loss(outputs, targets(anchors, IGNORED, IGNORED)) == 0
