"""Published models' files: finding local copies, downloading the rest, and holding both to pinned hashes."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mammocast.errors import ModelUnavailableError, option
from mammocast.exams.source import Source, find_sources
from mammocast.models.checkpoint import file_content

# Publishers give their demo exams' results to four decimals.
DEMO_TOLERANCE = 5e-4


class ReleasedFile(NamedTuple):
    """A file's path within its release, with its SHA-256 or, where none is published, its Git blob's id."""

    name: str
    sha256: str = ""
    git_blob: str = ""

    def is_same_as(self, source: Source) -> bool:
        if self.sha256:
            return sha256_in(source) == self.sha256
        content = file_content(source)
        return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest() == self.git_blob


def sha256_in(source: Source) -> str:
    return hashlib.sha256(file_content(source)).hexdigest()


def local_copies(places: Iterable[Path], files: Iterable[ReleasedFile]) -> list[Source | None]:
    """Each file by its name, at any depth of the folders and zips, or None where it is not there."""
    by_name = {PurePath(source.name).name: source for source in find_sources(places)}
    return [by_name.get(PurePath(file.name).name) for file in files]


def verified(source: Source, file: ReleasedFile) -> Source:
    if not file.is_same_as(source):
        raise ModelUnavailableError(
            f"The {'SHA-256' if file.sha256 else 'hash'} of {PurePath(source.name).name} is not the "
            "published one, so nothing was installed. Download it again. Other weights can be converted by "
            "`mammocast models import-mirai` or `import-gmic`."
        )
    return source


def verified_copies(place: Path, files: Sequence[ReleasedFile]) -> list[Source]:
    """The files in a folder or zip, which must hold all of them as they were published."""
    found = dict(zip(files, local_copies([place], files), strict=True))
    if absent := [PurePath(file.name).name for file, source in found.items() if not source]:
        raise ModelUnavailableError(
            f"{place.name} is damaged, or lacks {', '.join(absent)}. Download it again."
        )
    return [verified(source, file) for file, source in found.items() if source]


@dataclass(frozen=True)
class Downloader:
    """Fetches the files of the release at `url` into `folder`."""

    url: str
    folder: Path
    show_progress: bool

    def fetch(self, name: str) -> Path:
        import pooch

        url, target = f"{self.url.rstrip('/')}/{name}", self.folder / PurePath(name).name
        download = pooch.HTTPDownloader(progressbar=self.show_progress, chunk_size=2**20, timeout=60)
        try:
            download(url, str(target), None)
        except OSError as error:
            raise ModelUnavailableError(
                f"{url} could not be downloaded ({str(error)[:160]}). Without internet, fetch the files "
                f"elsewhere and give them as {option('weights')} and {option('demo')}."
            ) from None
        return target

    def fetch_verified(self, files: Iterable[ReleasedFile]) -> list[Source]:
        return [verified(Source.of(self.fetch(file.name)), file) for file in files]


def require_reproduced(ours: ArrayLike, published: Iterable[ArrayLike], subject: str) -> str:
    """Refuse a model that gives none of the published results, or else say how close it came."""
    gap = min(float(np.abs(np.subtract(ours, theirs)).max()) for theirs in published)
    shown = ", ".join(f"{value:.4f}" for value in np.ravel(ours))
    if not gap <= DEMO_TOLERANCE:
        raise ModelUnavailableError(
            f"The {subject} ({shown}) differ from the published ones by {gap:.4f}, so nothing was installed. "
            "If the demo exam is the released one, please report this as a fault."
        )
    return f"When it was installed, the {subject} were the published ones to within {gap:.1e} ({shown})."
