"""Starting a backbone from ImageNet weights, by their name in timm."""

import logging

from torch import nn

from mammocast.errors import ModelUnavailableError


def load_imagenet(backbone: nn.Module, timm_name: str) -> None:
    """The backbone's `imagenet_weights(name)` gives them under its own names."""
    logging.getLogger("timm").setLevel(logging.ERROR)  # it warns that the classifier's weights go unused
    try:
        backbone.load_state_dict(backbone.imagenet_weights(timm_name))  # type: ignore[operator]
    except (OSError, RuntimeError, KeyError) as error:
        raise ModelUnavailableError(
            f"The ImageNet weights {timm_name} could not be fetched, or are not for this backbone "
            f"({str(error)[:200]}). Training downloads them once from huggingface.co."
        ) from None
