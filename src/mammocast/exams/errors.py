"""Errors that concern one image. The image is skipped with the reason, and the run goes on."""

from typing import Any

from mammocast.errors import MammocastError
from mammocast.exams.codes import FileCode
from mammocast.notes import Note


class UnusableImageError(MammocastError):
    """One image cannot be scored. `code` and `text` become its row in `skipped.csv`."""

    def __init__(self, code: str, text: str) -> None:
        super().__init__(text)
        self.reason = Note(code, text)

    def __reduce__(self) -> tuple[Any, ...]:
        return UnusableImageError, (self.reason.code, str(self.reason))


class DamagedImageError(UnusableImageError):
    """An image file that is cut short or cannot be decoded."""

    def __init__(self, cause: str) -> None:
        super().__init__(FileCode.DAMAGED, f"damaged: {cause}")
