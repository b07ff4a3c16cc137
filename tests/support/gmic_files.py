"""Checkpoints with random weights in the layout of GMIC's, and a picture that is fine enough for it."""

from functools import cache
from itertools import pairwise

import numpy as np
import torch

from mammocast.exams.pixels.breast import resized
from tests.support.dicom import breast


def random_tensors(seed):
    generator, tensors = torch.Generator().manual_seed(seed), {}

    def weight(name, *shape, gain=1.0):
        tensors[f"{name}.weight"] = torch.randn(shape, generator=generator) * gain / np.prod(shape[1:]) ** 0.5

    def norm(name, width):
        for part, usual in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            tensors[f"{name}.{part}"] = usual + 0.1 * torch.randn(width, generator=generator)
        tensors[f"{name}.num_batches_tracked"] = torch.tensor(1)

    def stages(prefix, first_number, widths, is_global):
        for stage, (before, width) in enumerate(pairwise([widths[0], *widths]), first_number):
            for block, inputs in enumerate((before, width)):
                name = f"{prefix}{stage}.{block}"
                weight(f"{name}.conv1", width, inputs, 3, 3)
                weight(f"{name}.conv2", width, width, 3, 3)
                norm(f"{name}.bn1", inputs if is_global else width)
                norm(f"{name}.bn2", width)
                if not block and (is_global or inputs != width):
                    weight(f"{name}.downsample.0", width, inputs, 1, 1)
                    if not is_global:
                        norm(f"{name}.downsample.1", width)

    weight("ds_net.first_conv", 16, 1, 7, 7)
    stages("ds_net.layer_list.", 0, (16, 32, 64, 128, 256), is_global=True)
    norm("ds_net.final_bn", 256)
    weight("left_postprocess_net.gn_conv_last", 2, 256, 1, 1)
    weight("dn_resnet.conv1", 64, 3, 7, 7)
    norm("dn_resnet.bn1", 64)
    stages("dn_resnet.layer", 1, (64, 128, 256, 512), is_global=False)
    for name, shape in {"V": (128, 512), "U": (128, 512), "w": (1, 128)}.items():
        weight(f"mil_attn_{name}", *shape)
    weight("classifier_linear", 2, 512)
    weight("fusion_dnn", 2, 768, gain=0.3)
    return tensors | {"fusion_dnn.bias": torch.zeros(2)}


def save_checkpoint(tensors, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    torch.save(tensors, path, _use_new_zipfile_serialization=False)
    return path


@cache
def fine_breast(seed=0, view="CC"):
    """Twelve-bit pixels in NYU's form, with the chest wall on the left. Read-only, since it is cached."""
    small = breast(seed, view)
    pixels = resized(small, 6 * small.shape[0], 6 * small.shape[1]).astype(np.uint16)
    pixels.flags.writeable = False
    return pixels
