"""The ledger saves each exam's result as soon as it is finished, so that a run can be resumed.

A result's key is a hash of everything that shaped it, so a changed file or model never finds an old result.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.exams.exam import Identity
from mammocast.exams.results import ExamResult
from mammocast.exams.results_json import packed, unpacked

# With exclusive locking, the write-ahead log needs no shared memory, and so works on a network drive.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, is_final INTEGER, content BLOB);
CREATE TABLE IF NOT EXISTS editions (exam TEXT PRIMARY KEY, content TEXT);
CREATE TABLE IF NOT EXISTS remembered (topic TEXT, key TEXT, content TEXT, PRIMARY KEY (topic, key));
CREATE TEMP TABLE wanted (key TEXT PRIMARY KEY);
"""


class Ledger:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        connection.executescript(_SCHEMA)

    def has_final(self, key: str) -> bool:
        return self._found("SELECT 1 FROM results WHERE key = ? AND is_final", key)

    def put(self, key: str, result: ExamResult, is_final: bool, edition: str | None) -> None:
        with self._connection as change:
            change.execute("REPLACE INTO results VALUES (?, ?, ?)", (key, is_final, packed(result)))
            if edition:
                change.execute("REPLACE INTO editions VALUES (?, ?)", (_name(result.identity), edition))

    def result(self, key: str) -> ExamResult:
        return unpacked(
            self._connection.execute("SELECT content FROM results WHERE key = ?", [key]).fetchone()[0]
        )

    def edition(self, exam: Identity) -> str | None:
        """The record of the exam's latest DICOM results, which the next ones must cite."""
        row = self._connection.execute(
            "SELECT content FROM editions WHERE exam = ?", [_name(exam)]
        ).fetchone()
        return row and row[0]

    def remember(self, topic: str, key: str, content: object) -> None:
        """Keep anything else that a resumed run needs, as JSON."""
        with self._connection as change:
            change.execute(
                "REPLACE INTO remembered VALUES (?, ?, ?)", (topic, key, json.dumps(content, default=str))
            )

    def recall(self, topic: str, key: str) -> Any:
        """What `remember` kept, or None."""
        query = "SELECT content FROM remembered WHERE topic = ? AND key = ?"
        return next((json.loads(row[0]) for row in self._connection.execute(query, (topic, key))), None)

    def remembered(self, topic: str) -> Iterator[Any]:
        query = "SELECT content FROM remembered WHERE topic = ?"
        return (json.loads(row[0]) for row in self._connection.execute(query, [topic]))

    def keep_only(self, keys: Iterable[str]) -> None:
        with self._connection as change:
            change.executemany("REPLACE INTO wanted VALUES (?)", ([key] for key in keys))
            change.execute("DELETE FROM results WHERE key NOT IN wanted")

    def __contains__(self, key: object) -> bool:
        return self._found("SELECT 1 FROM results WHERE key = ?", key)

    def _found(self, query: str, key: object) -> bool:
        return self._connection.execute(query, [key]).fetchone() is not None


@contextmanager
def opened_ledger(path: Path | None) -> Iterator[Ledger]:
    """Open the ledger at `path`, or a temporary one if there is no path."""
    try:
        with closing(sqlite3.connect(path or "")) as connection:
            yield Ledger(connection)
    except sqlite3.OperationalError as error:
        raise OSError(f"{path or 'A temporary file'}: {error}") from None
    except sqlite3.DatabaseError as error:
        raise MammocastError(f"{path} is damaged ({error}). Delete it to score everything again.") from None


def _name(exam: Identity) -> str:
    return ascii((exam.patient_id, exam.exam_id))
