"""Reading PyTorch's checkpoints as data, in the stream format (before 1.6) or the zip format."""

import gc
import io
import math
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mammocast.errors import MammocastError
from mammocast.exams.source import Source
from mammocast.models.inert_pickle import Inert, attribute, class_name, load_inert

Arrays = dict[str, NDArray[np.float32]]

MAX_CHECKPOINT_BYTES = 2**30
_STREAM_MAGIC = 119547037146038801333356
_ELEMENT_TYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
    "IntStorage": "<i4",
    "ShortStorage": "<i2",
    "CharStorage": "i1",
    "ByteStorage": "u1",
    "BoolStorage": "u1",
}
_MAX_DEPTH, _MAX_MODULES = 16, 10_000


class MisfitError(ValueError):
    """The file is readable, but is not the model that it should be."""


@dataclass(frozen=True)
class Checkpoint:
    """A PyTorch checkpoint that was read without running any of its code.

    `root` is the saved object, with inert stand-ins for its classes. `storages` hold its numbers.
    """

    root: Any
    storages: dict[str, NDArray[Any]]

    def tensors(self, module: Any) -> Arrays:
        """A saved module's parameters and buffers by dotted name. Nothing else of the file is touched."""
        return self._arrays(
            (prefix + name, value)
            for prefix, child in submodules(module)
            for name, value in (
                attribute(child, "_parameters", {}) | attribute(child, "_buffers", {})
            ).items()
            if value is not None
        )

    def state_dict(self) -> Arrays:
        """The tensors of a file that is a dictionary of them, without the prefix that DataParallel adds."""
        if not isinstance(self.root, dict) or not all(isinstance(one, Inert) for one in self.root.values()):
            raise MisfitError("it is not a plain dictionary of tensors, as `state_dict()` gives")
        return self._arrays((name.removeprefix("module."), value) for name, value in self.root.items())

    def _arrays(self, saved: Iterable[tuple[str, Any]]) -> Arrays:
        arrays, room = {}, MAX_CHECKPOINT_BYTES
        for name, value in saved:
            arrays[name] = self._array(value)
            if (room := room - arrays[name].nbytes) < 0:  # many tensors may share one storage
                raise MisfitError(f"its tensors are over {MAX_CHECKPOINT_BYTES // 2**30} GiB")
        return arrays

    def _array(self, value: Any) -> NDArray[np.float32]:
        if class_name(value) in {"_rebuild_parameter", "_rebuild_parameter_with_state", "Parameter"}:
            value = value.arguments[0]
        key, offset, shape, strides = value.arguments[:4]
        storage = self.storages[key]
        shape = shape if isinstance(shape, tuple) else shape.arguments[0]  # a torch.Size
        if math.prod(shape) > storage.size:
            raise MisfitError("a tensor is larger than its storage")
        # Unlike as_strided, this constructor checks that every element lies inside the buffer.
        size = storage.itemsize
        view = np.ndarray(shape, storage.dtype, storage, offset * size, [step * size for step in strides])
        return view.astype(np.float32, order="C")


def file_content(source: Source) -> bytes:
    if source.size_bytes() > MAX_CHECKPOINT_BYTES:
        raise MammocastError(
            f"{source.name} is larger than the limit of {MAX_CHECKPOINT_BYTES // 2**30} GiB."
        )
    try:
        with source.open() as file:
            return file.read()
    except (OSError, zipfile.BadZipFile, zlib.error) as error:
        raise MammocastError(f"{source.name} cannot be read as a file ({error}).") from None


def parse_file[T](source: Source, role: str, parse: Callable[[bytes], T]) -> T:
    """Parse a file's content, and turn any failure into one message that says what it should have been."""
    content = file_content(source)
    # The leftovers of training are millions of small objects, which the collector would walk again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return parse(content)
    except MisfitError as error:
        problem = str(error)
    except Exception as error:
        # Its message may quote the leftovers, whose keys may be a hospital's exam identifiers.
        problem = f"it is damaged or of another kind ({type(error).__name__})"
    finally:
        if was_collecting:
            gc.enable()
    raise MammocastError(f"{source.name} cannot be {role}: {problem}.")


def submodules(module: Any) -> Iterator[tuple[str, Any]]:
    """The module and all beneath it, each with the prefix of its tensors' names."""
    pending = [("", module)]
    for _ in range(_MAX_MODULES):
        if not pending:
            return
        prefix, module = pending.pop()
        if prefix.count(".") > _MAX_DEPTH:
            raise MisfitError("its modules are nested too deeply")
        yield prefix, module
        pending += reversed(
            [(f"{prefix}{name}.", one) for name, one in attribute(module, "_modules", {}).items()]
        )
    raise MisfitError(f"it has over {_MAX_MODULES:,} modules")


def read_checkpoint(content: bytes) -> Checkpoint:
    element_types: dict[str, np.dtype[Any]] = {}

    def persistent_load(identifier: tuple[Any, ...]) -> Any:
        if identifier[0] == "module":
            return identifier[1]
        _, storage_class, key, _device, _count, *view = identifier
        if any(view):
            raise MisfitError("it holds views of storages, which PyTorch stopped writing in 2018")
        element_types[key] = np.dtype(_ELEMENT_TYPES[storage_class.name])
        return key

    file = io.BytesIO(content)
    if content.startswith(b"PK"):
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MAX_CHECKPOINT_BYTES:
            raise MisfitError(f"it unpacks to more than {MAX_CHECKPOINT_BYTES // 2**30} GiB")
        top = archive.namelist()[0].split("/")[0]
        root = load_inert(io.BytesIO(archive.read(f"{top}/data.pkl")), persistent_load)
        storages = {
            key: np.frombuffer(archive.read(f"{top}/data/{key}"), kind) for key, kind in element_types.items()
        }
        return Checkpoint(root, storages)

    if not content.startswith(b"\x80") or load_inert(file) != _STREAM_MAGIC:
        raise MisfitError("it is not a PyTorch checkpoint")
    _version, _system = load_inert(file), load_inert(file)
    root = load_inert(file, persistent_load)
    storages = {}
    keys, position = load_inert(file), file.tell()
    for key in keys:
        count = int.from_bytes(content[position : position + 8], "little")
        storages[key] = np.frombuffer(content, element_types[key], count, position + 8)
        position += 8 + storages[key].nbytes
    return Checkpoint(root, storages)
