"""From a model folder to a model. A card can only name a loader that an installed package has registered."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError, ModelUnavailableError
from mammocast.models.folder import read_card, verified_weights
from mammocast.models.interface import Model

# Other packages register a function `load(folder, card, device)` in this group of entry points.
LOADER_GROUP = "mammocast.loaders"
_OWN_LOADERS = {
    "gmic": "mammocast.detection.gmic.model:load",
    "lotter": "mammocast.detection.model:load",
    "mirai": "mammocast.risk.model:load",
}


def load_model(folder: Path, device: str = "auto") -> Model[Any]:
    card = read_card(folder)
    if card.loader in _OWN_LOADERS:
        loader = EntryPoint(card.loader, _OWN_LOADERS[card.loader], LOADER_GROUP)
    elif installed := entry_points(group=LOADER_GROUP, name=card.loader):
        loader = installed[card.loader]
        verified_weights(folder, card)  # results are known by the card, so it must describe these weights
    else:
        raise ModelUnavailableError(
            f"The model in {folder} needs the loader {card.loader!r}, which no installed package provides. "
            "Install the package that came with the model."
        )
    model = loader.load()(folder, card, device)
    if not isinstance(model, Model) or getattr(model, "card", None) != card:
        raise MammocastError(
            f"The loader {card.loader!r} must return a mammocast.Model whose `card` is the one it was given."
        )
    return model
