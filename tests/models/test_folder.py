import json
import shutil

import pytest
import torch
import torchvision

from mammocast import MammocastError, load_risk_model
from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet


@pytest.fixture
def folder(risk_folder, tmp_path):
    return shutil.copytree(risk_folder, tmp_path / "model")


def test_changed_weights_are_refused(folder):
    with (folder / "weights.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"\1\2\3\4")
    with pytest.raises(MammocastError, match="not the file that its card describes"):
        load_risk_model(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda card: card.update(format_version=99, novelty=1), "newer mammocast"),
        (lambda card: card.update(calibraton=None), "calibraton"),
        (lambda card: card.update(calibration=None), "not risks"),
        (lambda card: card["architecture"].update(width=64), "does not fit"),
    ],
)
def test_a_faulty_card_is_refused(folder, change, message):
    card = json.loads((folder / "model.json").read_text())
    change(card)
    (folder / "model.json").write_text(json.dumps(card))
    with pytest.raises(MammocastError, match=message):
        load_risk_model(folder)


@pytest.mark.parametrize("depth", [18, 34, 50])
def test_the_backbone_is_torchvisions_resnet_on_three_equal_channels(depth):
    torch.manual_seed(0)
    theirs, picture = torchvision.models.get_model(f"resnet{depth}"), torch.randn(2, 1, 64, 96)
    theirs(picture.expand(-1, 3, -1, -1))  # moves the running statistics off their defaults
    ours = ResNet(depth)
    ours.load_state_dict(ours.weights_from_torchvision(theirs.state_dict()))
    Engine(torch.device("cpu")).prepare(ours)
    expected = torch.nn.Sequential(*list(theirs.eval().children())[:-2])(picture.expand(-1, 3, -1, -1))
    torch.testing.assert_close(
        ours(picture)[-1], expected, rtol=1e-3, atol=1e-4 * expected.abs().max().item()
    )
