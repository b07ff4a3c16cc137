"""Starting a backbone from ImageNet weights, by their name in timm."""

import logging

from torch import nn

from mammocast.errors import ModelUnavailableError


def load_imagenet(backbone: nn.Module, timm_name: str) -> None:
    """Load weights from timm into a backbone, whose method `imagenet_weights` renames them to fit."""
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    try:
        backbone.load_state_dict(backbone.imagenet_weights(timm_name))  # type: ignore[operator]
    except (OSError, RuntimeError, KeyError) as error:
        raise ModelUnavailableError(
            f"The ImageNet weights {timm_name} could not be fetched, or are not for this backbone "
            f"({str(error)[:200]}). Training downloads them once from huggingface.co."
        ) from None
