"""A training's settings, and the detector that it fine-tunes."""

from pathlib import Path
from typing import NamedTuple

from mammocast.detection.ensemble import Ensemble
from mammocast.detection.settings import Preprocessing, Role
from mammocast.detection.training.presets import PRESETS, Preset
from mammocast.errors import MammocastError, option
from mammocast.models.card import ModelCard
from mammocast.models.folder import folder_for, parse_settings, read_card
from mammocast.models.provenance import CardText
from mammocast.nn.training.settings_file import changed, preset_named, read_changes

LOADER = "lotter"


class Parent(NamedTuple):
    """The detector that a training starts from."""

    card: ModelCard
    ensemble: Ensemble

    @classmethod
    def load(cls, model: str | Path) -> Parent:
        folder = folder_for("detection", model)
        if (card := read_card(folder)).loader != LOADER:
            raise MammocastError(
                f"{card.name} is not a RetinaNet that mammocast trained, so it cannot be fine-tuned. "
                f"Give {option('init')} such a detector, for example starter."
            )
        return cls(card, Ensemble.load(folder, card))


def read_settings(preset: str, settings: str | Path | None, parent: Parent | None) -> tuple[Preset, CardText]:
    """The preset, changed first to suit the parent and then as the settings file says."""
    recipe, path = preset_named(preset, PRESETS), Path(settings or preset)
    changes, card_text = read_changes(settings)
    if parent:
        if "architecture" in changes:
            raise MammocastError(
                f"{path} changes the architecture, which {option('init')} fixes. Remove one of them."
            )
        inherited = {
            "architecture": parent.ensemble.assembly.network,
            "preprocessing": parse_settings(Preprocessing, parent.card.preprocessing, Path(parent.card.name)),
            "ensemble_size": len(parent.ensemble.members(Role.TWO_D)),
        }
        recipe = recipe.model_copy(update=inherited)
    return changed(recipe, changes, path), card_text
