import pytest

from mammocast.cohort.rules import CohortRules
from mammocast.workflows.build_cohort import build_cohort
from tests.support.cohorts import EXAMS, REGISTRY
from tests.support.running import rows as read_rows

# Keeps a cohort from being empty where a test excludes all of its own patient's exams.
BYSTANDER = ("Z,z,2010-01-01,1,", "Z,,2020-01-01,")


@pytest.fixture
def table(tmp_path):
    def write(name, *lines):
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def build(table, tmp_path):
    """Each exam's written outcomes and reasons, by exam id."""

    def run(exams, registry, *, headers=(EXAMS, REGISTRY), rules=None, **options):
        bystander = BYSTANDER if headers == (EXAMS, REGISTRY) else ("", "")
        build_cohort(
            table("exams.csv", headers[0], *exams, bystander[0]),
            table("registry.csv", headers[1], *registry, bystander[1]),
            tmp_path / "outcomes.csv",
            rules=CohortRules(**rules or {}),
            **options,
        )
        reasons = {row["exam_id"]: row for row in read_rows(tmp_path / "outcomes_excluded.csv")}
        return {
            row["exam_id"]: {"detection_reason": "", "risk_reason": ""}
            | reasons.get(row["exam_id"], {})
            | row
            for row in read_rows(tmp_path / "outcomes.csv")
        }

    return run
