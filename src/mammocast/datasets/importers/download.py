"""Finding a data set's tables and images in a folder, however its download was laid out."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from mammocast.errors import MammocastError
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import GivenFacts, Image, Skipped
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.tables.suffixes import TABLE_SUFFIXES


class Download:
    def __init__(self, folder: Path) -> None:
        if not folder.is_dir():
            raise MammocastError(f"{folder} is not a folder. Give the unpacked download, with its tables.")
        self.folder = folder

    @cached_property
    def _files(self) -> list[Path]:
        # Lock files of an open workbook, and Finder's metadata, take the names of real files.
        return sorted(path for path in _walk(self.folder) if not path.name.startswith((".", "~$")))

    @property
    def dicom_files(self) -> list[Path]:
        return [path for path in self._files if path.suffix.lower() in (".dcm", ".dicom")]

    def tables(self, pattern: str) -> list[Path]:
        """Tables, at any depth, whose name without its suffix matches the regular expression."""
        return [
            path
            for path in self._files
            if path.suffix.lower() in TABLE_SUFFIXES and re.fullmatch(pattern, path.stem, re.I)
        ]

    def required_tables(self, pattern: str, published_name: str) -> list[Path]:
        if not (found := self.tables(pattern)):
            raise MammocastError(f"{self.folder} holds no {published_name}. Download it into that folder.")
        return found

    def table(self, pattern: str, published_name: str) -> Path:
        first, *others = self.required_tables(pattern, published_name)
        if others:
            raise MammocastError(f"Both {first} and {others[0]} could be {published_name}. Keep one of them.")
        return first


def header_of(path: Path, stated: GivenFacts) -> Image:
    """Raises `UnusableImageError` with the reason for which scoring would skip the file."""
    if isinstance(image := describe(Source.of(path), stated), Skipped):
        raise UnusableImageError(image.reason.code, image.reason)
    return image


def _walk(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(parent, name) for name in names)
