"""Finding Mirai's released files, such as the copy that Mirai's own software keeps in the home folder."""

from pathlib import Path

from mammocast.exams.source import Source, find_sources
from mammocast.risk.mirai.importer import convert
from mammocast.risk.mirai.release import RELEASE, Release
from mammocast.risk.model import RiskModel


def snapshots_folder() -> Path:
    return Path.home() / ".mirai" / "snapshots"


def released_files(where: Path, release: Release) -> list[Source]:
    """The three files by name, at any depth of a folder or zip; none unless all are there."""
    by_name = {Path(source.name).name: source for source in find_sources([where])}
    names = [Path(file.name).name for file in release.files]
    return [by_name[name] for name in names] if all(name in by_name for name in names) else []


def load_home_copy(device: str) -> RiskModel | None:
    """Convert the home folder's copy in memory, if there is one."""
    if not (sources := released_files(snapshots_folder(), RELEASE)):
        return None
    return RiskModel.from_weights(*convert(sources, RELEASE.name, RELEASE), device)
