"""The headers of the small tables from which the tests build cohorts."""

EXAMS = "patient_id,exam_id,exam_date,birads,exam_type"
REGISTRY = "patient_id,diagnosis_date,last_followup_date,pathology"
