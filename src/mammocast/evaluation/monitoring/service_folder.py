"""Reading the current results from a service's data folder, which may be in use."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.exams.result_files import EXAM_SCORES

DATABASE = "queue.sqlite"


def service_rows(folder: Path) -> Iterator[dict[str, Any]]:
    """Each exam's row of `exam_scores.csv`."""
    path = (folder / DATABASE).resolve()
    try:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as database:
            if database.execute("PRAGMA user_version").fetchone()[0] > 1:
                yield from (
                    json.loads(row) for (row,) in database.execute("SELECT exam_row FROM current_exams")
                )
                return
            for models, tables in database.execute(
                "SELECT models, tables FROM studies JOIN results ON number = result"
            ):
                yield json.loads(tables)[EXAM_SCORES][0] | {"models": "; ".join(json.loads(models).values())}
    except sqlite3.Error as error:
        raise MammocastError(f"{path} cannot be read ({error}). Run this as the service's user.") from None
