"""From a preset, the user's choices and a model to fine-tune, to the settings of one risk training."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mammocast.cohort.splits import Split
from mammocast.datasets.followed import FollowedExam
from mammocast.errors import MammocastError, option
from mammocast.exams.exam import Kind
from mammocast.models.card import ModelCard
from mammocast.models.provenance import CardText
from mammocast.name_lists import chosen_names
from mammocast.nn.training.settings_file import changed, preset_named, read_changes
from mammocast.risk.factors import encode
from mammocast.risk.settings import Architecture, Method
from mammocast.risk.training.presets import PRESETS, Preset

_NO_ADVERSARY = {"adversary_steps": 0}
ABLATIONS: dict[str, dict[str, Any]] = {
    "adversary": dict.fromkeys(("aggregator", "aggregator_tuning", "end_to_end"), _NO_ADVERSARY),
    "risk-factors": {"architecture": {"risk_factors": ()}},
    "transformer": {"architecture": {"layers": 0, "pooling": "max"}},
    "additive-hazard": {"architecture": {"independent_years": True}},
}


@dataclass(frozen=True)
class Choices:
    """The arguments of `train_risk` that shape the settings."""

    preset: str
    settings: str | Path | None
    method: str | None
    without: str | Collection[str]
    priors: int | None
    kinds: str | Collection[str] | None


def read_recipe(choices: Choices, parent: ModelCard | None) -> tuple[Preset, CardText]:
    recipe, origin = preset_named(choices.preset, PRESETS), Path(choices.settings or choices.preset)
    from_file, text = read_changes(choices.settings)
    without = chosen_names(choices.without, [*ABLATIONS], option("without")) if choices.without else ()
    steps = [from_file, *(ABLATIONS[name] for name in without)]
    if choices.method:
        (method,) = chosen_names([choices.method], [*Method], option("method"))
        steps.append(
            {
                "architecture": {"method": method}
                | ({"risk_factors": ()} if method == Method.IMAGE_ONLY else {})
            }
        )
    if parent:
        if any("architecture" in step for step in steps):
            raise MammocastError(
                f"{option('init')} {parent.name} fixes the architecture, which {option('method')}, "
                f"{option('without')} or a setting would change. Remove one of them."
            )
        # The card may leave out what is default, which the preset's own values must not fill.
        architecture = Architecture.model_validate(parent.architecture).model_dump()
        kinds = parent.image_kinds
        steps.insert(
            0, {"architecture": architecture, "preprocessing": parent.preprocessing, "image_kinds": kinds}
        )
    if choices.priors is not None:
        steps.append({"architecture": {"max_priors": choices.priors}})
    if choices.kinds is not None:
        steps.append({"image_kinds": chosen_names(choices.kinds, [*Kind], option("kinds"))})
    for step in steps:
        recipe = changed(recipe, step, origin)
    return recipe, text


def with_learnable_factors(recipe: Preset, exams: Sequence[FollowedExam]) -> Preset:
    """A factor that no training exam has, or that all have alike, would move the risk by chance if given."""
    seen: dict[str, set[object]] = {name: set() for name in recipe.architecture.risk_factors}
    for one in exams:
        if one.factors and one.has_outcome and one.split == Split.TRAIN:
            for name, block in encode(one.factors).items():
                seen.get(name, set()).add(block)
    names = tuple(name for name, blocks in seen.items() if len(blocks) > 1)
    if recipe.architecture.method == Method.HYBRID and not names:
        raise MammocastError(
            f"Hybrid DL needs risk factors, and the training exams have none. Give {option('risk_factors')}."
        )
    return changed(recipe, {"architecture": {"risk_factors": names}}, Path())
