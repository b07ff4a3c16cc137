"""Making a whole training quick. As a script, it runs the `mammocast` command in that way."""

from functools import partial
from itertools import pairwise

import pytest
from torch import nn

from mammocast.cli.main import main
from mammocast.models.figures import measured
from mammocast.nn.resnet import Block, ResNet


def narrow_resnet(_name):
    network = ResNet(18, stages=1)
    network.widths = [16, 32, 48, 64]
    network.stages = nn.ModuleList(
        nn.Sequential(Block(inputs, outputs, 2 if stage else 1, bottleneck=False))
        for stage, (inputs, outputs) in enumerate(pairwise([64, *network.widths]))
    )
    return network


def make_training_quick(monkeypatch):
    monkeypatch.setattr("mammocast.detection.network.new_backbone", narrow_resnet)
    monkeypatch.setattr("mammocast.detection.training.validation.measured", partial(measured, resamples=50))


if __name__ == "__main__":
    make_training_quick(pytest.MonkeyPatch())
    main()
