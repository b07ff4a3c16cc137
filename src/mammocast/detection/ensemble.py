"""All of a detector's networks, by role, and how a model folder stores them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import nn

from mammocast.detection.network import RetinaNet
from mammocast.detection.settings import Architecture, Assembly, Role
from mammocast.exams.exam import Image, Kind
from mammocast.models.card import ModelCard
from mammocast.models.folder import parse_settings
from mammocast.nn.weights import load_weights


def role_for(image: Image) -> Role:
    if image.frames > 1:
        return Role.THREE_D
    return Role.SYNTHETIC if image.kind == Kind.SYNTHETIC else Role.TWO_D


class Ensemble(nn.ModuleDict):
    def __init__(self, assembly: Assembly, networks: Mapping[str, RetinaNet]) -> None:
        super().__init__(networks)
        self.assembly = assembly

    @classmethod
    def of(
        cls, architecture: Architecture, roles: Mapping[Role, Sequence[RetinaNet]], msp_threshold: float
    ) -> Ensemble:
        names = {role: tuple(f"{role}-{at + 1}" for at in range(len(roles[role]))) for role in roles}
        networks = {name: roles[role][at] for role in roles for at, name in enumerate(names[role])}
        return cls(Assembly(network=architecture, roles=names, msp_threshold=msp_threshold), networks)

    @classmethod
    def load(cls, folder: Path, card: ModelCard) -> Ensemble:
        assembly = parse_settings(Assembly, card.architecture, folder)
        names = [name for members in assembly.roles.values() for name in members]
        ensemble = cls(assembly, {name: RetinaNet(assembly.network) for name in names})
        load_weights(ensemble, folder, card)
        return ensemble

    def members(self, role: Role) -> list[RetinaNet]:
        roles = self.assembly.roles
        return [self[name] for name in roles.get(role, roles[Role.TWO_D])]  # type: ignore[misc]
