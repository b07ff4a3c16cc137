"""Opening `queue.sqlite`, and bringing an older format up to date. An upgrade deletes nothing."""

import json
import sqlite3
from datetime import date
from functools import partial

from mammocast.exams.exam import Identity, Image, Kind, Laterality, Skipped, View
from mammocast.exams.old_results import old_note_codes
from mammocast.exams.reading import describe_with_header
from mammocast.exams.result_files import EXAM_SCORES, IMAGE_SCORES
from mammocast.exams.source import Source
from mammocast.files import short_hash
from mammocast.service.database import Database
from mammocast.service.images import image_facts
from mammocast.service.inbox import Inbox
from mammocast.service.intake import instance_number
from mammocast.service.results import table_columns
from mammocast.service.schema import FORMAT_VERSION, SCHEMA
from mammocast.service.settings import Settings
from mammocast.service.states import Delivery, Event, State, move, show_result
from mammocast.service.verdicts import Tables

_TABLES_OF_FORMAT_1 = ("studies", "images", "results")


def open_queue(settings: Settings) -> Database:
    return Database(settings.queue_path, FORMAT_VERSION, partial(_upgrade, settings))


def _upgrade(settings: Settings, database: Database, version: int) -> None:
    if not version:
        return database.run_script(SCHEMA)
    for table in _TABLES_OF_FORMAT_1:
        database.run(f"ALTER TABLE {table} RENAME TO old_{table}")
    database.run_script(SCHEMA)
    for result in database.streamed(
        "SELECT *, number IN (SELECT result FROM old_studies) AS is_current FROM old_results"
    ):
        _copy_result(database, result)
    for study in database.streamed("SELECT * FROM old_studies"):
        _copy_study(Inbox(database, settings), study)
    for table in _TABLES_OF_FORMAT_1:
        database.run(f"DROP TABLE old_{table}")
    return None


def _tables(result: sqlite3.Row) -> Tables:
    """Format 1 kept the models and the flags apart from the row of exam_scores.csv, and had no codes."""
    tables, list_row = json.loads(result["tables"]), json.loads(result["list_row"])
    (exam_row,), detection, risk = tables[EXAM_SCORES], list_row[6], list_row[9]
    added = {
        "note_codes": old_note_codes(exam_row["notes"]),
        "flagged": detection and bool(detection[1]),
        "high_risk": risk and bool(risk[1]),
        "models": "; ".join(f"{task}: {model}" for task, model in json.loads(result["models"]).items()),
    }
    return tables | {EXAM_SCORES: [added | exam_row]}


def _copy_result(database: Database, old: sqlite3.Row) -> None:
    same = ("number", "study", "folder", "made", "edition", "models", "delivery", "attempts", "due", "remark")
    row = {column: old[column] for column in same} | table_columns(_tables(old))
    if not old["image_count"]:  # it has no DICOM objects, and only repeated its predecessor's edition
        row["edition"] = None
    if row["delivery"] == Delivery.WAITING and not old["is_current"]:
        row["delivery"] = Delivery.SUPERSEDED
    database.insert("results", **row)


def _copy_study(inbox: Inbox, old: sqlite3.Row) -> None:
    database, study = inbox.database, old["id"]
    result = database.row("SELECT * FROM old_results WHERE number = ?", old["result"])
    if old["revision"] > old["settled_revision"]:
        state = State.WAITING
    elif old["has_failed"]:
        state = State.FAILED
    else:
        state = State.SCORED if result and result["image_count"] else State.NOT_SCORABLE
    same = ("id", "uid", "patient_id", "accession_number", "arrived", "due", "settled", "attempts", "remark")
    database.insert("studies", state=state, **{column: old[column] for column in same})
    held = _copy_held_images(inbox, old)
    if result:
        tables = _tables(result)
        show_result(database, [study], result["number"], tables[EXAM_SCORES][0])
        database.run(
            "UPDATE studies SET exam_date = ? WHERE id = ?", tables[EXAM_SCORES][0]["exam_date"], study
        )
        _add_expired_images(inbox, old, tables, held)
    inbox.update_shown_ids(study)
    if database.value("SELECT count(DISTINCT patient_id) FROM images WHERE study = ?", study) > 1:
        move(database, [study], Event.CORRECTED)  # scoring will show it as a conflict


def _copy_held_images(inbox: Inbox, study: sqlite3.Row) -> set[str]:
    """Returns their SOPInstanceUIDs."""
    rows = inbox.database.rows("SELECT * FROM old_images WHERE study = ?", study["id"])
    for row in rows:
        file, header = describe_with_header(Source.of(inbox.path_of(row)))
        if isinstance(file, Skipped) and not file.identity:
            file = Skipped(file.source, file.reason, Identity(study["patient_id"], study["uid"]))
        _add_image(inbox, file, instance_number(header), is_held=True, **dict(row))
    return {row["instance_uid"] for row in rows}


def _add_expired_images(inbox: Inbox, study: sqlite3.Row, tables: Tables, held: set[str]) -> None:
    """Format 1 forgot an image when it deleted the file, but the result lists those that it used."""
    (exam_row,) = tables[EXAM_SCORES]
    day = date.fromisoformat(exam_row["exam_date"]) if exam_row["exam_date"] else None
    identity = Identity(exam_row["patient_id"], study["uid"], exam_row["accession_number"], day)
    for number, row in enumerate(tables[IMAGE_SCORES]):
        if (uid := row["file_path"]) not in held:
            facts = Laterality(row["laterality"]), View(row["view"]), Kind(row["kind"])
            image = Image(Source(uid, inbox.settings.images_folder), identity, *facts, rows=0, columns=0)
            name = f"{short_hash(uid, number)}.dcm"
            _add_image(inbox, image, "", is_held=False, study=study["id"], name=name, instance_uid=uid)


def _add_image(inbox: Inbox, file: Image | Skipped, number: str, study: str, **columns: object) -> None:
    assert file.identity
    inbox.database.insert("images", study=study, **columns, **image_facts(file, number))
    inbox.note_visit(study, file.identity)
