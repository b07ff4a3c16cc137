import torch
from torch import nn

from mammocast.nn.inference.engine import Engine

FAST, PLAIN = Engine(torch.device("cpu")), Engine(torch.device("cpu"), plain=True)


def as_if_trained(network):
    """With fresh batch norms, a background of zeros would stay zeros and hide what padding does."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.bias.data.normal_(0, 0.3)
            module.running_mean.normal_(0, 0.3)
            module.running_var.uniform_(0.5, 2)
    return network.eval()
