"""The service's SQLite database. A change is on disk when its block ends."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError

FORMAT_VERSION = 1

# A study is waiting while its `revision`, which each new image raises, is above `settled_revision`.
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS studies (
    id TEXT PRIMARY KEY, uid TEXT, patient_id TEXT, accession_number TEXT, arrived REAL, due REAL,
    revision INTEGER DEFAULT 1, settled_revision INTEGER DEFAULT 0, settled REAL,
    attempts INTEGER DEFAULT 0, has_failed INTEGER DEFAULT 0, remark TEXT DEFAULT '', result INTEGER
);
CREATE INDEX IF NOT EXISTS waiting ON studies (due) WHERE revision > settled_revision;
CREATE INDEX IF NOT EXISTS latest ON studies (arrived);
CREATE TABLE IF NOT EXISTS images (
    study TEXT, name TEXT, instance_uid TEXT, sha256 TEXT, PRIMARY KEY (study, name)
);
CREATE TABLE IF NOT EXISTS results (
    number INTEGER PRIMARY KEY, study TEXT, folder TEXT, made REAL, image_count INTEGER, edition TEXT,
    models TEXT, list_row TEXT, tables TEXT,
    delivery TEXT, attempts INTEGER DEFAULT 0, due REAL DEFAULT 0, remark TEXT DEFAULT ''
);
CREATE INDEX IF NOT EXISTS undelivered ON results (due) WHERE delivery = 'waiting';
CREATE TABLE IF NOT EXISTS ark_scores (number INTEGER PRIMARY KEY, line TEXT);
PRAGMA user_version = {FORMAT_VERSION};
"""


class Database:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        self._connection = self._connect()
        try:
            if self._connection.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise MammocastError(f"{path} was written by a newer mammocast. Upgrade mammocast.")
            self._connection.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise MammocastError(
                f"{path} cannot be opened ({error}). Check the disk, or restore it."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False)
        connection.row_factory = sqlite3.Row
        return connection

    @contextmanager
    def change(self) -> Iterator[sqlite3.Connection]:
        """One at a time, so files can be moved in step with it. A full disk raises OSError."""
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.OperationalError as error:
            raise OSError(f"the database cannot be written ({error})") from None

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: object) -> Any:
        return next((row[0] for row in self.rows(query, *values)), None)

    def streamed(self, query: str) -> Iterator[sqlite3.Row]:
        """For long reads, which must neither fill memory nor keep writers waiting."""
        with closing(self._connect()) as connection:
            yield from connection.execute(query)
