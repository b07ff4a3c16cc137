"""A user's TOML file of changes to a training preset."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.models.card import Settings
from mammocast.models.folder import parse_settings
from mammocast.models.provenance import CardText


def preset_named[S: Settings](name: str, presets: Mapping[str, S]) -> S:
    if name not in presets:
        raise MammocastError(f"There is no preset {name!r}. Choose {' or '.join(presets)}.")
    return presets[name]


def read_changes(path: str | Path | None) -> tuple[dict[str, Any], CardText]:
    try:
        changes = {} if path is None else tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise MammocastError(f"{path} cannot be read as TOML: {error}") from None
    return changes, parse_settings(CardText, changes.pop("card", {}), Path(path or ""))


def changed[S: Settings](preset: S, changes: Mapping[str, Any], origin: Path) -> S:
    """Apply a settings file to a preset. A table in the file changes only the keys that it names."""
    merged = preset.model_dump()
    for key, value in changes.items():
        is_table = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merged[key] | value if is_table else value
    return parse_settings(type(preset), merged, origin)
