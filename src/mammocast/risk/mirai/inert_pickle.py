"""Reading a pickle as data. No name in it is imported or called."""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, BinaryIO, ClassVar, Self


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


def load_inert(file: BinaryIO, persistent_load: Callable[[Any], Any] | None = None) -> Any:
    """Read one pickle, and leave the file just after it."""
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
