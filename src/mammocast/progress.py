"""Long loops are wrapped in a function that the caller supplies, such as a progress bar."""

from collections.abc import Iterable
from typing import Protocol


class Progress(Protocol):
    def __call__[T](self, items: Iterable[T], label: str, total: int | None, /) -> Iterable[T]: ...


def silent[T](items: Iterable[T], _label: str, _total: int | None, /) -> Iterable[T]:
    return items
