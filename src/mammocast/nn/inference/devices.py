"""Choosing where a network runs. A GPU is used only once it has given the CPU's numbers."""

import logging
import os
from functools import cache

import torch

from mammocast.errors import MammocastError, option
from mammocast.nn.inference.codes import DeviceCode
from mammocast.nn.inference.engine import Engine
from mammocast.nn.inference.gpu_check import gpu_fault
from mammocast.notes import Note


def choose_engine(name: str = "auto") -> Engine:
    """How to score on the named device. In place of a GPU that fails its check, the CPU, with a note."""
    device = _named(name)
    return Engine(device) if device.type == "cpu" else _checked_engine(device)


def choose_device(name: str = "auto") -> torch.device:
    """Where to train. Only "auto" falls back to the CPU, where training can take a hundred times as long."""
    if (device := _named(name)).type == "cpu":
        return device
    # Under torchrun, each process checks the GPU that it will be given.
    own = device if device.index is not None else torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if not (notes := _checked_engine(own).notes):
        return device
    if name != "auto":
        raise MammocastError(f"Cannot use {name}: {notes[0]}. Set {option('device')} to cpu.")
    return torch.device("cpu")


def _named(name: str) -> torch.device:
    if name == "cpu":
        return torch.device(name)
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count() * torch.cuda.is_available())]
    if name == "auto":
        return torch.device("cuda" if gpus else "cpu")
    if name not in gpus and not (name == "cuda" and gpus):
        raise MammocastError(f"There is no device {name!r} here. Choose {', '.join(['auto', 'cpu', *gpus])}.")
    return torch.device(name)


@cache
def _checked_engine(device: torch.device) -> Engine:
    """The GPU's engine if it passes the check, and otherwise the CPU's with a note."""
    # By default cuDNN rounds a convolution's inputs to ten bits, so a GPU would give other numbers.
    torch.backends.cudnn.allow_tf32 = False
    if fault := gpu_fault(engine := Engine(device)):
        note = Note(DeviceCode.GPU_NOT_USED, f"the GPU was not used, since {fault}")
        logging.getLogger(__name__).warning("The CPU does the work: %s.", note)
        return Engine(torch.device("cpu"), notes=(note,))
    return engine
