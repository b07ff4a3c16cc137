"""A study's states, and what moves it between them. No other module sets `studies.state` or `.result`.

Whatever changes a study sends it back to `waiting`, from any state. Only scoring leads out of `waiting`.
"""

import time
from collections.abc import Collection, Mapping
from enum import Enum, StrEnum
from typing import Any, NamedTuple

from mammocast.service.database import Database, marks


class State(StrEnum):
    WAITING = "waiting"
    SCORED = "scored"
    NOT_SCORABLE = "not scorable"
    CONFLICT = "conflict"
    INCOMPLETE = "incomplete"
    FAILED = "failed"


# In these states the images expire. In the others a person may still need them.
FINISHED = (State.SCORED, State.NOT_SCORABLE)
NEEDS_ATTENTION = (State.CONFLICT, State.INCOMPLETE, State.FAILED)


class Delivery(StrEnum):
    """The state of one result's DICOM objects. Only a study's current result is ever `WAITING`."""

    KEPT = "kept"  # made in a silent trial, or without objects: it is sent only if a person asks
    WAITING = "waiting"
    SENT = "sent"
    SUPERSEDED = "superseded"  # replaced or withdrawn before it could be sent


class Transition(NamedTuple):
    meaning: str
    sources: tuple[State, ...]
    target: State
    withdraws_result: bool = False


_ANY, _WAITING = tuple(State), (State.WAITING,)


class Event(Enum):
    ADDED = Transition("An image arrived", _ANY, State.WAITING)
    CORRECTED = Transition(
        "An image was removed, changed its patient, side or view, or is another patient's",
        _ANY,
        State.WAITING,
        withdraws_result=True,
    )
    ASKED = Transition("A person asked for a new score, or changed the risk factors", _ANY, State.WAITING)
    POSTPONED = Transition("Scoring crashed or priors could not be fetched", _WAITING, State.WAITING)
    SCORED = Transition("A model used at least one image", _WAITING, State.SCORED)
    REFUSED = Transition("No model could use any image", _WAITING, State.NOT_SCORABLE)
    EMPTIED = Transition("Its files make no exam", _WAITING, State.NOT_SCORABLE, withdraws_result=True)
    MIXED = Transition(
        "Its images are of several patients or visits", _WAITING, State.CONFLICT, withdraws_result=True
    )
    OUTLIVED = Transition("It changed after images that it needs were deleted", _WAITING, State.INCOMPLETE)
    GAVE_UP = Transition("Scoring crashed three times", _WAITING, State.FAILED)


# The columns of exam_scores.csv that the worklist sorts and filters by.
_SHOWN_COLUMNS = ("detection_score", "risk_5y", "flagged", "high_risk")


def move(
    database: Database, studies: Collection[str], event: Event, remark: str = "", wait: float = 0
) -> None:
    """Apply an event to those of the studies that it can happen to. `wait` delays their scoring."""
    transition, now = event.value, time.time()
    with database.change():
        studies = database.column(
            f"SELECT id FROM studies WHERE id IN {marks(studies)} AND state IN {marks(transition.sources)}",
            *studies,
            *transition.sources,
        )
        database.run(
            "UPDATE studies SET state = ?, remark = ?, revision = revision + 1, due = ?, settled = ?, "
            f"attempts = CASE WHEN ? THEN attempts + 1 ELSE 0 END WHERE id IN {marks(studies)}",
            *(transition.target, remark, now + wait, now, event is Event.POSTPONED, *studies),
        )
        if transition.withdraws_result:
            show_result(database, studies, None, {})


def show_result(
    database: Database, studies: Collection[str], number: int | None, exam_row: Mapping[str, Any]
) -> None:
    """Make a result the studies' current one. The one before is no longer shown anywhere, nor ever sent."""
    with database.change():
        before = database.column(
            f"SELECT result FROM studies WHERE id IN {marks(studies)} AND result != coalesce(?, 0)",
            *studies,
            number,
        )
        database.run(
            f"UPDATE results SET delivery = ?, remark = '' WHERE number IN {marks(before)} AND delivery = ?",
            *(Delivery.SUPERSEDED, *before, Delivery.WAITING),
        )
        assignment = ", ".join(f"{column} = ?" for column in ("result", *_SHOWN_COLUMNS))
        nothing = [None] * (1 + len(_SHOWN_COLUMNS))
        database.run(f"UPDATE studies SET {assignment} WHERE result IN {marks(before)}", *nothing, *before)
        values = number, *map(exam_row.get, _SHOWN_COLUMNS)
        database.run(f"UPDATE studies SET {assignment} WHERE id IN {marks(studies)}", *values, *studies)
        database.run(
            "UPDATE results SET delivery = ?, due = 0 WHERE number = ? AND delivery = ? AND folder NOT NULL",
            *(Delivery.WAITING, number, Delivery.SUPERSEDED),
        )
