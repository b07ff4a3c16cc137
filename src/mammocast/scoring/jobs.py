"""Splitting a cohort into independent jobs. Each exam's key hashes all that shapes its result."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.exams.exam import Exam, Identity
from mammocast.exams.grouping import in_time_order
from mammocast.files import short_hash

_LIBRARIES = ("torch", "torchvision", "timm", "numba", "numpy", "scipy", "pillow", "pydicom", "imagecodecs")


@dataclass(frozen=True)
class Item:
    """An exam to score. `edition` describes its last DICOM results, which the new ones will replace."""

    key: str
    exam: Exam
    factors: RiskFactors | None = None
    edition: str | None = None


class Job(NamedTuple):
    """One exam; or, for a model that uses priors, all of a patient's, the earliest first."""

    items: tuple[Item, ...]


def plan_jobs(
    exams: Iterable[Exam], factors_for: Callable[[Identity], RiskFactors | None], settings: str, priors: bool
) -> Iterator[Job]:
    """Make a job of each exam, or with `priors` of each woman. `exams` must be in order of patient."""

    def together(exam: Exam) -> tuple[str, str]:
        who = exam.identity
        return who.patient_id, "" if priors and who.has_own_patient_id else who.exam_id

    for _, group in groupby(exams, together):
        hers, key, items = list(group), settings, []
        for at in in_time_order([exam.identity for exam in hers]):
            exam, factors = hers[at], factors_for(hers[at].identity)
            stamps = [_stamp(source.path) for image in exam.images for source in image.sources]
            key = short_hash(key, exam, factors, stamps)
            items.append(Item(key, exam, factors))
        yield Job(tuple(items))


def _stamp(path: Path) -> tuple[int, int, int] | None:
    """Copying programs can keep a file's size and its time of modification, but not its time of change."""
    try:
        facts = path.stat()
    except OSError:
        return None
    return facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns


@cache
def library_versions() -> dict[str, str]:
    return {library: version(library) for library in _LIBRARIES}


@cache
def code_hash() -> str:
    """Hash of the package's source, which changes more often than its version."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(path for path in package.rglob("*") if path.suffix in (".py", ".html", ".css", ".js")):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:24]
