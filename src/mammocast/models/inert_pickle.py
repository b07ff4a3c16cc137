"""Reading a pickle as data. No name in it is imported or called."""

import io
import pickle
import pickletools
import re
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, ClassVar, Self

_SIZES = {op.code.encode("latin1"): op.arg.n if op.arg else 0 for op in pickletools.opcodes}
# By opcode, how many bytes give the length of what follows.
_LENGTH_BYTES = {
    code[0]: {pickletools.TAKEN_FROM_ARGUMENT1: 1, pickletools.TAKEN_FROM_ARGUMENT8U: 8}.get(size, 4)
    for code, size in _SIZES.items()
    if size < pickletools.UP_TO_NEWLINE
}


def _with_argument_of(size: int) -> bytes:
    codes = (code for code in _SIZES if _SIZES[code] == size and code not in b".rpci")
    return b"[%s]%s" % (re.escape(b"".join(codes)), b".{%d}" % size if size >= 0 else rb"[^\n]*\n")


# A run of opcodes that claim no length: also those with two lines, and places in the memo below 2^26.
_PLAIN_RUN = re.compile(
    b"(?:%s)*+"
    % b"|".join(
        [*map(_with_argument_of, (0, 1, 4, 2, 8, -1)), rb"r...[\0-\3]|p\d{1,7}\n|[ci](?:[^\n]*\n){2}"]
    ),
    re.DOTALL,
)


class Inert:
    """Stands for whatever the pickle would have built, and records its arguments and state."""

    __slots__ = ("arguments", "state")
    name: ClassVar[str]
    arguments: tuple[Any, ...]
    state: Any

    def __new__(cls, *arguments: Any, **_keywords: Any) -> Self:
        instance = super().__new__(cls)
        instance.arguments, instance.state = arguments, None
        return instance

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def _discard(self, *_items: Any) -> None:
        """The contents of unknown containers are never needed."""

    __setitem__ = append = extend = add = __call__ = _discard


def attribute(instance: Any, name: str, default: Any = None) -> Any:
    state = instance.state if isinstance(instance, Inert) else None
    return state.get(name, default) if isinstance(state, dict) else default


def class_name(instance: Any) -> str:
    return instance.name if isinstance(instance, Inert) else type(instance).__name__


def _require_true_sizes(content: bytes, at: int) -> None:
    """Python's unpickler allocates whatever is claimed, so one changed byte could take all memory.

    Raises LookupError at an opcode that is not allowed, or a length that runs past the end.
    """
    while (run := _PLAIN_RUN.match(content, min(at, len(content)))) and content[run.end()] != ord("."):
        start = run.end() + 1 + _LENGTH_BYTES[content[run.end()]]
        at = start + int.from_bytes(content[run.end() + 1 : start], "little")


def load_inert(file: io.BytesIO, persistent_load: Callable[[Any], Any] | None = None) -> Any:
    """Read one pickle, and leave the file just after it."""
    _require_true_sizes(file.getvalue(), file.tell())
    classes: dict[str, type] = {"OrderedDict": OrderedDict}

    class Unpickler(pickle.Unpickler):
        def find_class(self, _module: str, name: str, /) -> type:
            if name not in classes:
                classes[name] = type("Inert", (Inert,), {"name": name, "__slots__": ()})
            return classes[name]

        def persistent_load(self, key: Any, /) -> Any:
            return persistent_load(key) if persistent_load else None

    try:
        return Unpickler(file, encoding="latin1").load()
    finally:
        classes.clear()
