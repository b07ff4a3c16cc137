import timm
import torch

from mammocast.detection.backbones import new_backbone, set_stochastic_depth
from mammocast.detection.efficientnet import efficientnet_v2


def test_the_rewritten_layers_give_timms_values_and_gradients():
    torch.manual_seed(0)
    ours = efficientnet_v2("efficientnetv2_b0", pretrained=False)
    timms = timm.create_model("tf_efficientnetv2_b0", pad_type="")
    timms.load_state_dict(ours.state_dict())
    pictures = torch.randn(2, 3, 72, 40)
    outputs = [network(pictures) for network in (ours, timms)]
    for output in outputs:
        output.square().sum().backward()
    assert (outputs[0] - outputs[1]).norm() < 1e-3 * outputs[1].norm()
    gradients = [network.conv_stem.weight.grad for network in (ours, timms)]
    assert (gradients[0] - gradients[1]).norm() < 1e-3 * gradients[1].norm()


def test_stochastic_depth_varies_training_passes_but_changes_no_score_or_weight():
    torch.manual_seed(0)
    backbone, pictures = new_backbone("efficientnetv2_b0"), torch.randn(4, 1, 64, 64)
    before, names = backbone.eval()(pictures)[-1], list(backbone.state_dict())
    set_stochastic_depth(backbone, 0.5)
    assert torch.equal(backbone.eval()(pictures)[-1], before)
    assert list(backbone.state_dict()) == names
    assert not torch.equal(backbone.train()(pictures)[-1], backbone(pictures)[-1])
