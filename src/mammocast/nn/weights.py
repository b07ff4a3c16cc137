"""A network's weights, to and from the safetensors file of a model folder."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from mammocast.errors import MammocastError
from mammocast.models.card import ModelCard
from mammocast.models.folder import verified_weights


def load_weights(network: torch.nn.Module, folder: Path, card: ModelCard) -> None:
    """Fill a network, which may be on the meta device, with float32 weights."""
    path = verified_weights(folder, card)
    # Copies, since the last digit of a product depends on how its factors are aligned in memory.
    tensors = {
        name: one.to(torch.float32 if one.is_floating_point() else one.dtype, copy=True)
        for name, one in load_file(path).items()
    }
    try:
        network.load_state_dict(tensors, assign=True)
    except RuntimeError as error:
        raise MammocastError(f"{path} does not fit its card's architecture: {str(error)[:300]}") from None


def serialised(weights: Mapping[str, torch.Tensor]) -> bytes:
    """The content of a safetensors file that holds these tensors."""
    return save({name: tensor.cpu().contiguous() for name, tensor in weights.items()})
