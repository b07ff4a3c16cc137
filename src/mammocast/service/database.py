"""An SQLite database that many threads share. It needs nothing newer than SQLite 3.34, as in RHEL 9."""

import os
import sqlite3
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError


def open_privately(path: str | Path, flags: int) -> int:
    """Like `os.open`, but a new file can be read by its owner alone, whatever the caller's umask."""
    return os.open(path, flags, 0o600)


def marks(values: Collection[object]) -> str:
    """The placeholders for `IN`, with their brackets."""
    return f"({', '.join('?' * len(values))})"


class Database:
    """Changes are made one at a time and are on disk when their block ends. Reading never waits for them."""

    def __init__(self, path: Path, version: int, upgrade: Callable[[Database, int], None]) -> None:
        """Open the database, and upgrade it if it is older.

        `upgrade` brings an older format to `version`, in one transaction. A new file has the format 0.
        """
        self._path, self._lock, self._thread = path, threading.RLock(), threading.local()
        self._idle_readers: list[sqlite3.Connection] = []
        try:
            if not path.exists():
                os.close(open_privately(path, os.O_CREAT | os.O_WRONLY))
            self._writer = self._connect()
            if self._writer.execute("PRAGMA user_version").fetchone()[0] > version:
                raise MammocastError(f"{path} was written by a newer mammocast. Upgrade mammocast.")
            self._writer.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            with self.change():
                if (found := self.value("PRAGMA user_version")) < version:
                    upgrade(self, found)
                    self.run(f"PRAGMA user_version = {version}")
        except (sqlite3.DatabaseError, OSError) as error:
            raise MammocastError(
                f"{path} cannot be opened ({error}). Check the disk, or restore the file."
            ) from None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False, isolation_level=None)
        connection.row_factory = sqlite3.Row
        return connection

    def close(self) -> None:
        with self._lock:
            while self._idle_readers:
                self._idle_readers.pop().close()
            self._writer.close()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Keep other threads' changes out, so that files can be changed in step with the rows.

        A full disk raises OSError, as it does for any other file.
        """
        try:
            with self._lock:
                yield
        except sqlite3.OperationalError as error:
            raise OSError(f"the database cannot be written ({error})") from None

    @contextmanager
    def change(self) -> Iterator[None]:
        """A transaction. One within another is part of the outer one."""
        with self.exclusive():
            if self._is_changing:
                yield
                return
            self._writer.execute("BEGIN IMMEDIATE")
            self._thread.is_changing = True
            try:
                with self._writer:
                    yield
            finally:
                self._thread.is_changing = False

    @property
    def _is_changing(self) -> bool:
        return getattr(self._thread, "is_changing", False)

    def run(self, statement: str, *values: object) -> sqlite3.Cursor:
        with self.change():
            return self._writer.execute(statement, values)

    def run_script(self, statements: str) -> None:
        """Run several statements within the transaction, which sqlite3's `executescript` would end."""
        for statement in statements.split(";\n"):
            self.run(statement)

    def insert(self, table: str, **values: object) -> int | None:
        """Add a row, or replace the one with its key. Returns the row's number."""
        statement = f"REPLACE INTO {table} ({', '.join(values)}) VALUES {marks(values)}"
        return self.run(statement, *values.values()).lastrowid

    def streamed(self, query: str, *values: object) -> Iterator[sqlite3.Row]:
        if self._is_changing:
            yield from self._writer.execute(query, values)
            return
        try:
            reader = self._idle_readers.pop()
        except IndexError:
            reader = self._connect()
        cursor = reader.cursor()
        try:
            yield from cursor.execute(query, values)
        finally:
            cursor.close()
            self._idle_readers.append(reader)

    def rows(self, query: str, *values: object) -> list[sqlite3.Row]:
        return [*self.streamed(query, *values)]

    def row(self, query: str, *values: object) -> sqlite3.Row | None:
        return next(iter(self.rows(query, *values)), None)

    def column(self, query: str, *values: object) -> list[Any]:
        return [row[0] for row in self.streamed(query, *values)]

    def value(self, query: str, *values: object) -> Any:
        return next(iter(self.column(query, *values)), None)

    def rewrite(self) -> None:
        """Write the file anew, so that neither it nor its log holds a trace of deleted rows.

        SQLite's `secure_delete` is not enough: rows that were moved between pages leave copies behind.
        """
        with self.exclusive():
            self._writer.execute("VACUUM")

    def empty_log(self) -> bool:
        """Finish `rewrite`. Returns False if a long read still needs the old pages."""
        with self.exclusive():
            return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
