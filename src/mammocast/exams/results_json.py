"""Exam results as compressed JSON, for those who must keep them. Reading it runs no code."""

import base64
import json
import zlib
from typing import Any

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from mammocast.exams.results import ExamResult

# Within a list, since a dataclass itself takes no configuration.
_RESULTS = TypeAdapter(list[ExamResult], config=ConfigDict(arbitrary_types_allowed=True))


def packed(result: ExamResult) -> bytes:
    (plain,) = _RESULTS.dump_python([result])
    return zlib.compress(json.dumps(plain, default=_as_text).encode(), 1)


def unpacked(content: bytes) -> ExamResult:
    return _RESULTS.validate_python([json.loads(zlib.decompress(content), object_hook=_with_arrays)])[0]


def _as_text(value: object) -> object:
    if isinstance(value, np.ndarray):
        return {"uint8": base64.b64encode(value.tobytes()).decode(), "shape": value.shape}
    return str(value)  # a path or a date


def _with_arrays(fields: dict[str, Any]) -> object:
    if "uint8" not in fields:
        return fields
    return np.frombuffer(base64.b64decode(fields["uint8"]), np.uint8).reshape(fields["shape"])
