"""Sequences and sorting whose memory does not grow with the number of items."""

import heapq
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import IO, Any, overload

_BLOCK_ITEMS = 50
_SORTED_AT_ONCE = 10_000


class Spool[T](Sequence[T]):
    """A sequence that behaves like a tuple, but keeps all except its last items in a temporary file."""

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._file: IO[bytes] | None = None
        self._starts: list[int] = []
        self._tail: list[T] = []
        self._last_read: tuple[int, list[T]] = -1, []
        self._lock = threading.Lock()
        self.extend(items)

    def extend(self, items: Iterable[T]) -> None:
        for item in items:
            self.append(item)

    def append(self, item: T) -> None:
        if len(self._tail) == _BLOCK_ITEMS:
            if not self._file:
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            self._starts.append(self._file.seek(0, 2))
            pickle.dump(self._tail, self._file, pickle.HIGHEST_PROTOCOL)
            self._tail = []
        self._tail.append(item)

    def _block(self, number: int) -> list[T]:
        if not self._file or number == len(self._starts):
            return self._tail
        with self._lock:
            if self._last_read[0] != number:
                self._file.seek(self._starts[number])
                self._last_read = number, pickle.load(self._file)
            return self._last_read[1]

    def __len__(self) -> int:
        return len(self._starts) * _BLOCK_ITEMS + len(self._tail)

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._starts) + 1):
            yield from self._block(number)

    @overload
    def __getitem__(self, at: int) -> T: ...
    @overload
    def __getitem__(self, at: slice) -> tuple[T, ...]: ...
    def __getitem__(self, at: int | slice) -> T | tuple[T, ...]:
        if isinstance(at, slice):
            return tuple(self[one] for one in range(len(self))[at])
        number, within = divmod(range(len(self))[at], _BLOCK_ITEMS)
        return self._block(number)[within]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Spool | tuple):
            return NotImplemented
        return len(self) == len(other) and all(ours == its for ours, its in zip(self, other, strict=True))

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __add__(self, other: Iterable[T]) -> Spool[T]:
        return Spool(chain(self, other))

    def __radd__(self, other: Iterable[T]) -> Spool[T]:
        return Spool(chain(other, self))

    def __reduce__(self) -> tuple[type, tuple[list[T]]]:
        return Spool, (list(self),)

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= _BLOCK_ITEMS else f"<{len(self):,} items, from {self[0]!r}>"


def sorted_on_disk[T](items: Iterable[T], key: Callable[[T], Any]) -> Iterator[T]:
    """Like `sorted`. All of `items` has been read when this returns."""
    unread = iter(items)
    runs: list[Iterable[T]] = []
    while len(run := sorted(islice(unread, _SORTED_AT_ONCE), key=key)) == _SORTED_AT_ONCE:
        runs.append(Spool(run))
        run.clear()
    return heapq.merge(*runs, run, key=key)
