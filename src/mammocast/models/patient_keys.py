"""The secret keys with which patient ids are hashed. They stay in the user's data folder, never in a model.

Record numbers are short, so anyone could try them all against a hash that needs no secret.
"""

import hashlib
import secrets
from contextlib import suppress
from pathlib import Path

import platformdirs
from filelock import FileLock

from mammocast.files import atomic_path

_OWN_KEY = "own.key"
_KEY_BYTES = 32


def keys_folder() -> Path:
    return platformdirs.user_data_path("mammocast", appauthor=False) / "patient-keys"


def key_id(key: bytes) -> str:
    """A name for a key that says nothing of it."""
    return hashlib.sha256(b"key id" + key).hexdigest()[:16]


def own_key() -> bytes | None:
    """This user's key, which is made on first use. None where the data folder cannot be written."""
    path = keys_folder() / _OWN_KEY
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with FileLock(path.with_name(".lock")):  # the processes of one training all ask at once
                if not path.exists():
                    with atomic_path(path) as draft:
                        draft.touch(mode=0o600)
                        draft.write_bytes(secrets.token_hex(_KEY_BYTES).encode())
    return _read_key(path)


def known_keys() -> dict[str, bytes]:
    """This user's key, and any that colleagues have put beside it, by their ids."""
    return {key_id(key): key for key in map(_read_key, keys_folder().glob("*.key")) if key}


def _read_key(path: Path) -> bytes | None:
    with suppress(OSError):
        if len(key := path.read_bytes().strip()) >= _KEY_BYTES:
            return key
    return None
