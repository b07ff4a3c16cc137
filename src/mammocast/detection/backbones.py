"""The networks that a detector can be built on. Each gives four stages, at strides 4 to 32."""

from typing import Literal

from torch import Tensor, nn

from mammocast.nn.resnet import Depth, ResNet

BackboneName = Literal["resnet18", "resnet34", "resnet50", "efficientnet_b0", "efficientnetv2_b0"]
_RESNETS: dict[str, Depth] = {"resnet18": 18, "resnet34": 34, "resnet50": 50}


class TimmBackbone(nn.Module):
    def __init__(self, name: str, *, pretrained: bool = False) -> None:
        import timm

        from mammocast.detection.efficientnet import efficientnet_v2

        super().__init__()
        create = efficientnet_v2 if "efficientnetv2" in name else timm.create_model
        self.body = create(name, pretrained, features_only=True, in_chans=1, out_indices=(-4, -3, -2, -1))
        self.widths: list[int] = self.body.feature_info.channels()  # type: ignore[union-attr, operator]

    def imagenet_weights(self, timm_name: str) -> dict[str, Tensor]:
        return TimmBackbone(timm_name, pretrained=True).state_dict()

    def forward(self, pictures: Tensor) -> list[Tensor]:
        # Its stages end without a ReLU and differ in scale, which a new head could not take.
        return [
            nn.functional.layer_norm(maps.movedim(1, -1), maps.shape[1:2]).movedim(-1, 1)
            for maps in self.body(pictures)
        ]


Backbone = ResNet | TimmBackbone


def new_backbone(name: BackboneName) -> Backbone:
    return ResNet(_RESNETS[name]) if name in _RESNETS else TimmBackbone(name)


def freeze_first_layers(backbone: Backbone) -> None:
    """Stop training the layers that work at stride 4 or finer, in our ResNet or in timm's networks."""
    first = ("stem.", "stages.0.", "body.conv_stem.", "body.bn1.", "body.blocks.0.", "body.blocks.1.")
    for name, parameter in backbone.named_parameters():
        if name.startswith(first):
            parameter.requires_grad_(False)


def set_stochastic_depth(backbone: Backbone, last_odds: float) -> None:
    """Let training skip a timm network's blocks at random, the later ones more often. A ResNet skips none."""
    if isinstance(backbone, ResNet):
        return
    from timm.layers.drop import DropPath

    blocks = [block for block in backbone.modules() if hasattr(block, "drop_path")]
    for depth, block in enumerate(blocks):
        block.drop_path = DropPath(last_odds * depth / len(blocks)) if last_odds else nn.Identity()
