"""Choosing where a network runs."""

import torch

from mammocast.errors import MammocastError


def choose_device(name: str = "auto") -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    available = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in available and not (name == "cuda" and torch.cuda.is_available()):
        raise MammocastError(f"There is no device {name!r} here. Choose auto, {', '.join(available)}.")
    if name != "cpu":
        # By default cuDNN rounds a convolution's inputs to ten bits, so a GPU would give other numbers.
        torch.backends.cudnn.allow_tf32 = False
    return torch.device(name)
