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
    # Squares of this size in place of whole images: more lesions for the same arithmetic.
    crop_pixels: PositiveInt | None = None
    regression_weight: PositiveFloat = 0.5


class WeakSchedule(DetectorSchedule):
    """Both weights are 0 in the paper. They keep few images from being learnt by heart."""

    # Stage 2's loss, on the images that have boxes.
    box_weight: NonNegativeFloat = 0
    # A cancer's best box should lie on its lesion: hard negatives are what outranks it.
    location_weight: NonNegativeFloat = 0
    # Stage 2's loss also on a data set of cancers alone, whose other tissue is then learnt as normal.
    boxes_of_cancer_sets: bool = False
    # In fine-tuning, the starting weights are kept if their AUC is the best.
    start_competes: bool = True


class Sampling(Settings):
    # Random tone curves and sharpening, up to this strength, so that film teaches something of digital.
    contrast_augmentation: float = Field(default=0, ge=0, le=1)
    # Data sets are drawn in proportion to their number of cancers, raised to this power.
    dataset_exponent: NonNegativeFloat = 1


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
    # Every learning rate is multiplied by this when training starts from another model.
    fine_tuning_rate_factor: PositiveFloat = 1
    dev_fraction: float = Field(default=0.2, gt=0, lt=1)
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
    patches = PatchSchedule(steps=1400, batch_size=16, learning_rate=1e-3, patch_pixels=128, **annealed)
    annealed["freeze_first_layers"] = True
    boxes = BoxSchedule(steps=2400, batch_size=4, learning_rate=3e-4, crop_pixels=256, **annealed)
    further = boxes.model_copy(update={"steps": 100, "learning_rate": 5e-5})
    weak = WeakSchedule(
        steps=400, batch_size=2, learning_rate=1e-4, box_weight=1, location_weight=0.5, **annealed
    )
    return Preset(
        architecture=Architecture(
            backbone="efficientnet_b0", pyramid_channels=64, head_layers=2, smallest_anchor_pixels=24
        ),
        preprocessing=Preprocessing(height_pixels=800),
        imagenet_weights="efficientnet_b0.ra_in1k",
        sampling=Sampling(contrast_augmentation=1, dataset_exponent=0.7),
        patch_types=patches.model_copy(update={"steps": 100}),
        patch_pathology=patches,
        boxes=boxes,
        weak_2d=weak.model_copy(update={"steps": 1300}),
        weak_synthetic=weak,
        msp_maker=further,
        weak_3d=weak,
        regression=further,
        ensemble_size=1,
        fine_tuning_rate_factor=0.5,
        store_half_precision=True,
    )


PRESETS = {"paper": _paper(), "starter": _starter()}
