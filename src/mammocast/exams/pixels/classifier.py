"""A tiny convolutional network that tells a breast from a breast with an implant, and from anything else.

`recipes/train_picture_check.py` makes its weights. It runs in NumPy, so reading pictures needs no torch.
"""

from enum import IntEnum
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from safetensors.numpy import load_file

from mammocast.exams.pixels.breast import Breast, Brightness, resized

WEIGHTS = Path(__file__).with_name("classifier.safetensors")
INPUT_PIXELS = 64
CONVOLUTIONS = 4
_MARGIN = 0.08


class Content(IntEnum):
    """What a picture shows, in the order of the network's outputs."""

    BREAST = 0
    IMPLANT = 1
    OTHER = 2


def network_input(small: Brightness, breast: Breast, side: int = INPUT_PIXELS) -> Brightness:
    """Cut the supposed breast out of a thumbnail, so that its size, place and brightness do not matter."""
    top, left, bottom, right = breast.bounds
    down, across = round((bottom - top) * _MARGIN), round((right - left) * _MARGIN)
    contrast = max(breast.contrast, 1e-6)
    scaled = np.clip((small - breast.air_brightness) / contrast, 0, 1)
    padded = np.pad(scaled, ((down, down), (across, across)))
    return resized(padded[top : bottom + 2 * down, left : right + 2 * across], side, side)


def probabilities(picture: Brightness) -> NDArray[np.float32]:
    """The probability of each `Content`, averaged in log odds over the input and its mirror images."""
    weights = _weights()
    maps = np.stack([picture, picture[::-1], picture[:, ::-1], picture[::-1, ::-1]])[..., None]
    for layer in range(CONVOLUTIONS):
        padded = np.pad(maps, ((0, 0), (1, 1), (1, 1), (0, 0)))
        patches = sliding_window_view(padded, (3, 3), axis=(1, 2))[:, ::2, ::2]
        # einsum keeps to one thread, where BLAS would compete with the networks for the cores.
        patches = patches.reshape(*patches.shape[:3], -1)
        maps = np.maximum(
            np.einsum("nyxi,io->nyxo", patches, weights[f"{layer}.weight"]) + weights[f"{layer}.bias"], 0
        )
    features = np.concatenate([maps.mean(axis=(1, 2)), maps.max(axis=(1, 2))], axis=1)
    logits = features.mean(axis=0) @ weights["head.weight"] + weights["head.bias"]
    odds: NDArray[np.float32] = np.exp(logits - logits.max())
    return odds / odds.sum()


@cache
def _weights() -> dict[str, NDArray[np.float32]]:
    return {name: values.astype(np.float32) for name, values in load_file(WEIGHTS).items()}
