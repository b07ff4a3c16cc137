"""The copy of Mirai's released files that Mirai's own software keeps in the home folder."""

from pathlib import Path

from mammocast.exams.source import Source
from mammocast.models.downloads import local_copies
from mammocast.risk.mirai.importer import convert
from mammocast.risk.mirai.release import RELEASE, Release
from mammocast.risk.model import RiskModel


def home_copy(release: Release) -> list[Source]:
    """The encoder, transformer and calibrator, or nothing unless all three are there."""
    found = local_copies([Path.home() / ".mirai" / "snapshots"], release.files)
    return [*filter(None, found)] if all(found) else []


def load_home_copy(device: str) -> RiskModel | None:
    """Convert the home folder's copy in memory, if there is one."""
    if not (sources := home_copy(RELEASE)):
        return None
    return RiskModel.from_weights(*convert(sources, "mirai", RELEASE), device)
