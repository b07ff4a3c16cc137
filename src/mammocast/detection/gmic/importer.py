"""GMIC's checkpoints in, a card and weights out. Whatever does not fit the network is refused."""

from collections.abc import Sequence
from pathlib import PurePath

import torch
from torch import Tensor

from mammocast.detection.gmic.network import GmicNetwork, empty_ensemble
from mammocast.detection.gmic.release import (
    POOLING_SHARES,
    Architecture,
    Release,
    released_card,
    unverified_card,
)
from mammocast.errors import MammocastError
from mammocast.exams.source import Source
from mammocast.models.card import ModelCard
from mammocast.models.checkpoint import MisfitError, parse_file, read_checkpoint
from mammocast.models.downloads import sha256_in
from mammocast.nn.conversion import TakenTensors, require_fit

# The start of each of our names, and GMIC's for it.
_THEIR_PARTS = {
    "whole.stem.": "ds_net.first_conv.",
    "whole.stages.": "ds_net.layer_list.",
    "whole.norm.": "ds_net.final_bn.",
    "saliency.": "left_postprocess_net.gn_conv_last.",
    "attention_content.": "mil_attn_V.",
    "attention_gate.": "mil_attn_U.",
    "attention_weight.": "mil_attn_w.",
    "fusion.": "fusion_dnn.",
    ".first.conv.": ".conv1.",
    ".first.norm.": ".bn2.",
    ".norm.": ".bn1.",
    ".second.": ".conv2.",
    ".shortcut.": ".downsample.0.",
}
_THEIR_LOCAL = "dn_resnet."
# The first is unused by GMIC itself, and the second gives a score that only training needs.
_UNUSED = ("shared_rep_filter.", "classifier_linear.")


def convert(sources: Sequence[Source], name: str, release: Release) -> tuple[ModelCard, dict[str, Tensor]]:
    """Convert GMIC's checkpoints into a card and tensors.

    Only checkpoints that all have published hashes get NYU's card.
    """
    if not 1 <= len(sources) <= len(POOLING_SHARES):
        raise MammocastError(f"Give 1 to {len(POOLING_SHARES)} of GMIC's checkpoints, not {len(sources)}.")
    hashes = [sha256_in(source) for source in sources]
    if repeated := [source for at, source in enumerate(sources) if hashes[at] in hashes[:at]]:
        raise MammocastError(f"{repeated[0].name} repeats an earlier checkpoint. Give each one once.")
    weights = {
        f"{number}.{tensor_name}": tensor
        for number, source in enumerate(sources)
        for tensor_name, tensor in parse_file(source, "a GMIC checkpoint", _network_weights).items()
    }
    shares = {
        key: share
        for file, share in zip(release.checkpoints, POOLING_SHARES, strict=False)
        for key in (file.sha256, PurePath(file.name).name)
    }
    architecture = Architecture(
        pooling_shares=tuple(
            shares.get(sha256, shares.get(PurePath(source.name).name))
            for source, sha256 in zip(sources, hashes, strict=True)
        )
    )
    is_released = all(sha256 in shares for sha256 in hashes)
    return (released_card if is_released else unverified_card)(name, architecture), weights


def _network_weights(content: bytes) -> dict[str, Tensor]:
    theirs = TakenTensors(read_checkpoint(content).state_dict())
    (network,) = empty_ensemble(1)
    assert isinstance(network, GmicNetwork)
    local = network.local.weights_from_torchvision(theirs, _THEIR_LOCAL)
    weights = {f"local.{name}": tensor for name, tensor in local.items()}
    for name in network.state_dict():
        if name not in weights:
            weights[name] = (
                torch.tensor(0) if name.endswith("num_batches_tracked") else theirs[_their_name(name)]
            )
    theirs.require_only(_UNUSED)
    require_fit(weights, network)
    if any((tensor < 0).any() for name, tensor in weights.items() if name.endswith("running_var")):
        raise MisfitError("one of its variances is negative")
    return weights


def _their_name(name: str) -> str:
    for ours, theirs in _THEIR_PARTS.items():
        name = name.replace(ours, theirs)
    return name
