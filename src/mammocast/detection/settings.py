"""A detector's architecture and preprocessing, and the presets that train one."""

from pydantic import Field, PositiveFloat, PositiveInt

from mammocast.nn.card import Settings
from mammocast.nn.resnet import Depth
from mammocast.nn.training import Schedule


class Architecture(Settings):
    depth: Depth
    pyramid_channels: PositiveInt
    smallest_anchor_pixels: PositiveInt


class Preprocessing(Settings):
    """The whole image is resized to this height, and then cropped to the breast."""

    height_pixels: PositiveInt


class Preset(Settings):
    architecture: Architecture
    preprocessing: Preprocessing
    imagenet_weights: str | None
    patch_pixels: PositiveInt
    patch_types: Schedule
    patch_pathology: Schedule
    boxes: Schedule
    # Stage 2 sees squares of this size rather than whole images: more lesions for the same arithmetic.
    box_crop_pixels: PositiveInt | None = None
    # Random tone curves and sharpening, up to this strength, so that film teaches something of digital.
    contrast_augmentation: float = Field(default=0, ge=0, le=1)
    # Data sets are drawn in proportion to their number of cancers, raised to this power.
    dataset_exponent: float = Field(default=1, ge=0)
    regression_weight: PositiveFloat = 0.5
    dev_fraction: float = Field(default=0.2, gt=0, lt=1)
    store_half_precision: bool = False


_PAPER_PATCHES = Schedule(steps=62_500, batch_size=16, learning_rate=1e-5)

PRESETS = {
    "paper": Preset(
        architecture=Architecture(depth=50, pyramid_channels=256, smallest_anchor_pixels=32),
        preprocessing=Preprocessing(height_pixels=1750),
        imagenet_weights="resnet50.tv_in1k",
        patch_pixels=275,
        patch_types=_PAPER_PATCHES,
        patch_pathology=_PAPER_PATCHES,
        boxes=Schedule(steps=100_000, batch_size=1, learning_rate=1e-5, max_gradient_norm=0.001),
    ),
    "starter": Preset(
        architecture=Architecture(depth=18, pyramid_channels=64, smallest_anchor_pixels=24),
        preprocessing=Preprocessing(height_pixels=704),
        imagenet_weights="resnet18.tv_in1k",
        patch_pixels=128,
        patch_types=Schedule(steps=300, batch_size=32, learning_rate=3e-4, anneal=True),
        patch_pathology=Schedule(steps=1000, batch_size=32, learning_rate=3e-4, anneal=True),
        boxes=Schedule(steps=2500, batch_size=6, learning_rate=2e-4, anneal=True, max_gradient_norm=1),
        box_crop_pixels=256,
        contrast_augmentation=1,
        dataset_exponent=0.5,
        store_half_precision=True,
    ),
}
