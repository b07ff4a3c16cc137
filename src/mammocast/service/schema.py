"""The tables of `queue.sqlite`. A change here raises `FORMAT_VERSION` and needs a step in `migration.py`."""

FORMAT_VERSION = 2

SCHEMA = """
-- One row for each StudyInstanceUID. `revision` rises with every change, so that a result which was overtaken
-- while it was being made is thrown away. The columns after `result` are copied from it, for sorting.
CREATE TABLE studies (
    id TEXT PRIMARY KEY, uid TEXT, patient_id TEXT, accession_number TEXT, exam_date TEXT, arrived REAL,
    state TEXT, remark TEXT DEFAULT '', revision INTEGER DEFAULT 0, attempts INTEGER DEFAULT 0,
    due REAL, settled REAL, is_outdated_in_pacs INTEGER DEFAULT 0,
    result INTEGER, detection_score REAL, risk_5y REAL, flagged INTEGER, high_risk INTEGER
);
CREATE INDEX studies_due ON studies (due) WHERE state = 'waiting';
CREATE INDEX studies_outdated ON studies (arrived) WHERE is_outdated_in_pacs;
CREATE INDEX studies_by_state ON studies (state, arrived);
CREATE INDEX studies_by_arrival ON studies (arrived, flagged, high_risk, exam_date);
CREATE INDEX studies_by_exam_date ON studies (exam_date, arrived);
CREATE INDEX studies_by_score ON studies (detection_score, arrived);
CREATE INDEX studies_by_risk ON studies (risk_5y, arrived);
CREATE INDEX studies_by_result ON studies (result);

-- Studies with the same `visit` may be one exam, and so are scored together.
CREATE TABLE visits (visit TEXT, study TEXT, PRIMARY KEY (visit, study)) WITHOUT ROWID;
CREATE INDEX visits_by_study ON visits (study);

-- A row outlives its file, so that a late image is never scored as if it were the whole study.
-- `reason` says why a file cannot be scored. `exam_group` tells the sides of a conflict apart.
-- `pixels` is a hash of the pixel data as it is stored, and `picture` one of the decoded picture.
-- `is_repeat` marks a file that was sent again, unchanged, after it had expired.
CREATE TABLE images (
    study TEXT, name TEXT, instance_uid TEXT, sha256 TEXT, slot TEXT, pixels TEXT, picture TEXT,
    is_held INTEGER, is_repeat INTEGER, patient_id TEXT, identity TEXT, birth_check TEXT,
    laterality TEXT, view TEXT, kind TEXT, reason TEXT, reason_code TEXT, exam_group INTEGER,
    PRIMARY KEY (study, name)
);
CREATE INDEX images_held ON images (patient_id, study) WHERE is_held;
CREATE INDEX images_by_patient ON images (patient_id);
CREATE INDEX images_by_instance ON images (instance_uid, study);

-- Every result, superseded ones too. `folder` is NULL once its report and DICOM objects have been deleted.
-- `stored` names the objects that the PACS has taken while it refuses the others.
CREATE TABLE results (
    number INTEGER PRIMARY KEY AUTOINCREMENT, study TEXT, patient_id TEXT, folder TEXT, made REAL,
    delivery TEXT, attempts INTEGER DEFAULT 0, due REAL DEFAULT 0, remark TEXT DEFAULT '',
    stored TEXT DEFAULT '', models TEXT, edition TEXT, exam_row TEXT, tables TEXT
);
CREATE INDEX results_by_study ON results (study);
CREATE INDEX results_undelivered ON results (due) WHERE delivery = 'waiting';
CREATE INDEX results_with_files ON results (made) WHERE folder IS NOT NULL;
CREATE INDEX results_by_folder ON results (folder);

-- Every column that a result has had, since further detectors bring columns of their own.
CREATE TABLE columns (table_name TEXT, name TEXT, PRIMARY KEY (table_name, name));
CREATE TABLE risk_factors (patient_id TEXT PRIMARY KEY, table_rows TEXT);
CREATE TABLE IF NOT EXISTS ark_scores (number INTEGER PRIMARY KEY, line TEXT);
-- Holds a row from the moment that an erasure deletes rows until the file has been written anew.
CREATE TABLE unfinished_erasures (needs_rewrite INTEGER);

-- Other programs may read this view while the service runs. Later formats will keep it.
CREATE VIEW current_exams AS
SELECT number, made, exam_row FROM results WHERE number IN (SELECT result FROM studies)
"""
