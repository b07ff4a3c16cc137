"""A detector's architecture and preprocessing."""

from enum import StrEnum
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from mammocast.detection.backbones import BackboneName
from mammocast.models.card import Settings


class Role(StrEnum):
    TWO_D = "2d"
    MSP_MAKER = "msp_maker"
    THREE_D = "3d"
    SYNTHETIC = "synthetic"


class Architecture(Settings):
    backbone: BackboneName
    pyramid_channels: PositiveInt
    head_layers: int = Field(ge=1, le=4)
    smallest_anchor_pixels: PositiveInt
    # An anchor's two outputs say whether it holds a lesion, and whether that lesion is malignant. Its score
    # is their product. Otherwise they are the paper's: a benign class and a malignant one.
    factorised: bool = False


class Assembly(Settings):
    """A card's `architecture`. `roles` names each role's networks; the 2D ones fill a role that is absent."""

    network: Architecture
    roles: dict[Role, tuple[str, ...]]
    msp_threshold: float = Field(ge=0, le=1)

    @model_validator(mode="after")
    def _has_networks(self) -> Self:
        if Role.TWO_D not in self.roles or not all(self.roles.values()):
            raise ValueError("the role 2d must be there, and each role needs a network")
        return self


class Preprocessing(Settings):
    """How an image becomes the networks' input.

    Attributes:
        height_pixels: The whole image is resized to this height, and then cropped to the breast.
        coarse_scale: If given, the networks also search a copy reduced by this factor, in which a very
            large tumour has the size of an ordinary mass.
    """

    height_pixels: PositiveInt
    coarse_scale: float | None = Field(default=None, ge=0.1, lt=1)
