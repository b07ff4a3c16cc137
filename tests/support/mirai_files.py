"""Checkpoints in Mirai's layout with random weights, saved by PyTorch itself."""

import pickle
from argparse import Namespace

import numpy as np
import torch
from torch import nn
from torchvision.models import resnet18


class Part(nn.Module):
    def __init__(self, **members):
        super().__init__()
        for name, member in members.items():
            setattr(self, name, member)


class GlobalMaxPool(Part):
    pass


class GlobalAvgPool(Part):
    pass


class Simple_AttentionPool(Part):
    pass


class MiraiCalibrator:
    def __init__(self, year):
        self.base_estimator_slope, self.base_estimator_offset = np.array([2.0]), np.float64(-1)
        self.calibrator_slope, self.calibrator_offset = np.float64(-2), np.float64(4 - year / 2)


def encoder():
    torch.manual_seed(0)
    resnet = resnet18()
    blocks = {
        f"layer{stage}_{index}": getattr(resnet, f"layer{stage}")[index]
        for stage in (1, 2, 3, 4)
        for index in (0, 1)
    }
    stem = Part(conv1=resnet.conv1, bn1=resnet.bn1)
    return Part(
        module=Part(_model=Part(downsampler=stem, **blocks, pool=Part(internal_pool=GlobalMaxPool())))
    )


def transformer(width=32, heads=4, layers=1, pool=None, **settings):
    torch.manual_seed(1)
    factors = {"density": 4, "prior_hist": 1, "age": 6}

    def square(*names):
        return {name: nn.Linear(width, width) for name in names}

    def layer():
        attention = Part(dim_per_head=width // heads, **square("query", "key", "value", "aggregate_fc"))
        norms = {name: nn.LayerNorm(width) for name in ("layernorm_attn", "layernorm_fc")}
        return Part(multihead_attention=attention, **square("fc1", "fc2"), **norms)

    joint = width + sum(factors.values())
    stated = {"transfomer_hidden_dim": width, "num_heads": heads, "num_layers": layers}
    return Part(
        args=Namespace(**(stated | {"risk_factor_keys": list(factors)} | settings)),
        projection_layer=nn.Linear(512, width),
        mask_embedding=nn.Embedding(2, 512, padding_idx=1),
        transformer=Part(
            **{
                f"{what}_embed": nn.Embedding(rows, 32)
                for what, rows in (("view", 3), ("time", 11), ("side", 3))
            },
            **{f"embed_{what}_fc": nn.Linear(96, width) for what in ("scale", "add")},
            **{f"transformer_layer_{index}": layer() for index in range(layers)},
        ),
        pool=Part(
            internal_pool=pool or Simple_AttentionPool(attention_fc=nn.Linear(width, 1)),
            **{f"{key}_fc": nn.Linear(width, size) for key, size in factors.items()},
        ),
        prob_of_failure_layer=Part(
            hazard_fc=nn.Linear(joint, 5),
            base_hazard_fc=nn.Linear(joint, 1),
            upper_triagular_mask=nn.Parameter(torch.ones(5, 5).tril().t(), requires_grad=False),
        ),
    )


def save(module, path, zipped=False):
    torch.save(module, path, _use_new_zipfile_serialization=zipped)
    return path


def save_calibrator(path, protocol=4):
    path.write_bytes(pickle.dumps({year: MiraiCalibrator(year) for year in range(5)}, protocol))
    return path
