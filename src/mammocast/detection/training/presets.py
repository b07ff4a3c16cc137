"""The presets that train a detector."""

from typing import Any

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

from mammocast.detection.settings import Architecture, Preprocessing
from mammocast.models.card import Settings
from mammocast.nn.training.schedule import Precision, Schedule


class PatchSchedule(Schedule):
    patch_pixels: PositiveInt


class DetectorSchedule(Schedule):
    # The backbone's layers down to stride 4 keep what stage 1 taught them, which saves a quarter of the time.
    freeze_first_layers: bool = False


class BoxSchedule(DetectorSchedule):
    # Train on squares of this size instead of whole images, which shows more lesions in the same time.
    crop_pixels: PositiveInt | None = None
    # The weight of the sum of a box's four offset losses, against the focal loss.
    regression_weight: PositiveFloat = 0.5
    # The weight of stage 3's loss on each picture's best box, which costs far less on a crop.
    best_box_weight: NonNegativeFloat = 0
    # Batch norm uses and updates each batch's statistics, which takes dozens of crops. Otherwise it is fixed.
    batch_statistics: bool = False


class WeakSchedule(DetectorSchedule):
    """Stage 3. The two extra losses, which the paper lacks, keep a small cohort from being memorised."""

    # The weight of stage 2's loss, on the images that have boxes.
    box_weight: NonNegativeFloat = 0
    # The weight of a loss that ranks a cancer's lesion above every other place in its image.
    location_weight: NonNegativeFloat = 0
    # Whether stage 2's loss also covers a data set of cancers alone, taking its other tissue as normal.
    boxes_of_cancer_sets: bool = False
    # Cut or pad each picture to these rows and columns, so that a GPU can take a whole batch at once.
    canvas_pixels: tuple[PositiveInt, PositiveInt] | None = None
    # In fine-tuning, the starting weights are kept if their AUC is the best.
    start_competes: bool = True


class Sampling(Settings):
    # The strength of the random changes to tones, sharpness and noise, which imitate other devices.
    contrast_augmentation: float = Field(default=0, ge=0, le=1)
    # Data sets are drawn in proportion to their number of cancers, raised to this power.
    dataset_exponent: NonNegativeFloat = 1
    # The odds of the data sets named here are then multiplied by these factors.
    dataset_weights: dict[str, PositiveFloat] = Field(default_factory=dict)
    # After stage 1, pictures are enlarged or reduced by up to this share.
    zoom: float = Field(default=0.15, ge=0, lt=1)
    # After stage 1, width and height are zoomed unequally, by up to this share.
    stretch: float = Field(default=0, ge=0, lt=1)
    # After stage 1, pictures are flipped left to right as well as top to bottom.
    mirror: bool = False
    # After stage 1, this share of the pictures are normal images with another image's lesion blended in.
    blended_share: float = Field(default=0, ge=0, lt=1)


class Preset(Settings):
    architecture: Architecture
    preprocessing: Preprocessing
    imagenet_weights: str | None
    sampling: Sampling = Sampling()
    patch_types: PatchSchedule
    patch_pathology: PatchSchedule
    boxes: BoxSchedule
    weak_2d: WeakSchedule
    weak_synthetic: WeakSchedule
    msp_maker: BoxSchedule
    weak_3d: WeakSchedule
    regression: BoxSchedule
    ensemble_size: PositiveInt
    # In training, an EfficientNet skips each block at random, with odds that rise to this at the last one.
    stochastic_depth: float = Field(default=0, ge=0, lt=1)
    # Every learning rate is multiplied by this when training starts from another model.
    fine_tuning_rate_factor: PositiveFloat = 1
    dev_fraction: float = Field(default=0.2, gt=0, lt=1)
    # The threshold is set on the normal exams of these data sets. By default, on all exams without cancer.
    threshold_datasets: tuple[str, ...] = ()
    precision: Precision = "32-true"
    store_half_precision: bool = False


STAGES = tuple(
    name
    for name, field in Preset.model_fields.items()
    if field.annotation in (PatchSchedule, BoxSchedule, WeakSchedule)
)


def _paper() -> Preset:
    patches = PatchSchedule(steps=62_500, batch_size=16, learning_rate=1e-5, patch_pixels=275)
    boxes = BoxSchedule(steps=100_000, batch_size=1, learning_rate=1e-5, max_gradient_norm=0.001)
    further = boxes.model_copy(update={"steps": 50_000, "learning_rate": 2.5e-6})
    weak = WeakSchedule(
        steps=100_000, batch_size=1, learning_rate=2.5e-6, quarter_rate_every=100_000, validate_every=4000
    )
    return Preset(
        architecture=Architecture(
            backbone="resnet50", pyramid_channels=256, head_layers=4, smallest_anchor_pixels=32
        ),
        preprocessing=Preprocessing(height_pixels=1750),
        imagenet_weights="resnet50.tv_in1k",
        patch_types=patches,
        patch_pathology=patches,
        boxes=boxes,
        weak_2d=weak.model_copy(update={"steps": 300_000}),
        weak_synthetic=weak,
        msp_maker=further,
        weak_3d=weak,
        regression=further,
        ensemble_size=3,
    )


def _starter() -> Preset:
    annealed: dict[str, Any] = {"anneal": True, "max_gradient_norm": 1, "weight_decay": 0.05}
    patches = PatchSchedule(steps=1000, batch_size=24, learning_rate=1e-3, patch_pixels=128, **annealed)
    annealed["freeze_first_layers"] = True
    boxes = BoxSchedule(
        steps=1500,
        batch_size=6,
        learning_rate=4e-4,
        crop_pixels=256,
        regression_weight=0.125,
        best_box_weight=0.7,
        **annealed,
    )
    further = boxes.model_copy(update={"steps": 100, "learning_rate": 5e-5})
    weak = WeakSchedule(
        steps=400,
        batch_size=3,
        learning_rate=1.2e-4,
        box_weight=1,
        location_weight=0.5,
        boxes_of_cancer_sets=True,
        **annealed,
    )
    return Preset(
        architecture=Architecture(
            backbone="efficientnetv2_b0",
            pyramid_channels=64,
            head_layers=2,
            smallest_anchor_pixels=24,
            factorised=True,
        ),
        preprocessing=Preprocessing(height_pixels=800, coarse_scale=0.4),
        imagenet_weights="tf_efficientnetv2_b0.in1k",
        sampling=Sampling(
            contrast_augmentation=1,
            dataset_exponent=0.7,
            zoom=0.22,
            stretch=0.1,
            mirror=True,
            blended_share=0.1,
        ),
        patch_types=patches.model_copy(update={"steps": 60}),
        patch_pathology=patches,
        boxes=boxes,
        weak_2d=weak.model_copy(update={"steps": 700}),
        weak_synthetic=weak,
        msp_maker=further,
        weak_3d=weak,
        regression=further,
        ensemble_size=1,
        fine_tuning_rate_factor=0.5,
        precision="auto",
        store_half_precision=True,
    )


PRESETS = {"paper": _paper(), "starter": _starter()}
