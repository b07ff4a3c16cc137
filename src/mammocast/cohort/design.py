"""How an outcomes table's exams were chosen, which decides the analyses that it can support.

`cohort build` records this in every row, so that it survives filtering, sorting and data frames.
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from mammocast.cohort.birads import NEGATIVE, birads_categories
from mammocast.cohort.rules import CohortRules, Design, Negatives
from mammocast.tables.cells import flags
from mammocast.tables.table import Table

DESIGN, DESIGN_RULES = "design", "design_rules"
RECALLED, DETECTION_MODE = "recalled", "detection_mode"
# Why an exam has no outcome for detection, and why it has none for risk.
EXCLUSION_COLUMNS = {"detection": "detection_exclusion", "risk": "risk_exclusion"}
DESIGN_COLUMNS = (DESIGN, DESIGN_RULES, RECALLED, DETECTION_MODE, *EXCLUSION_COLUMNS.values())


class ExamLabel(StrEnum):
    """The kinds of exam in a matched cohort (Lotter et al. 2021)."""

    INDEX = "index"
    PRE_INDEX = "pre-index"
    CONFIRMED_NEGATIVE = "confirmed negative"
    NEGATIVE = "negative"
    BENIGN = "benign"


class DetectionMode(StrEnum):
    """How the cancer after a screen was found.

    `NEXT_ROUND` is a cancer that was diagnosed only after her next screen. It usually lies outside the
    window, so its row has `cancer` 0.
    """

    SCREEN_DETECTED = "screen-detected"
    INTERVAL = "interval"
    NEXT_ROUND = "next round"


@dataclass(frozen=True)
class RecordedDesign:
    """What an outcomes table shows of how it was made. A table that a user made shows nothing.

    Attributes:
        kind: Matched or consecutive, or None if it is not known.
        controls_chosen_by_reading: Whether exams without cancer were kept for being read as negative. The
            clinical reading then has a specificity of 100% by construction.
        cancer_months: `cancer` is 1 if a diagnosis followed within this many months.
        excluded_cancer_months: Exams with a cancer within this many months have no outcome for risk.
        excludes_screen_positive: Recalled exams with a cancer within a year have no outcome for risk.
    """

    kind: Design | None = None
    controls_chosen_by_reading: bool = False
    cancer_months: int | None = None
    excluded_cancer_months: int | None = None
    excludes_screen_positive: bool = False

    @property
    def is_enriched(self) -> bool:
        """Whether the column `cancer` makes cancers more common than they are among all screens."""
        return self.kind == Design.MATCHED


def design_rules(rules: CohortRules) -> str:
    """The cell of the column `design_rules`: the choices that an analysis has to know."""
    is_matched = rules.design == Design.MATCHED
    recorded = {
        "cancer_months": rules.index_months if is_matched else rules.cancer_months,
        "negatives": is_matched and rules.negatives,
        "benigns": int(rules.benigns),
        "exclude_cancers_within": rules.exclude_cancers_within,
        "exclude_screen_positive": int(rules.exclude_screen_positive),
        "split": written_shares(rules),
    }
    return " ".join(f"{name}={value}" for name, value in recorded.items() if value)


def written_shares(rules: CohortRules) -> str:
    return "/".join(f"{share:g}" for share in rules.split or ())


def recorded_rules(table: Table) -> set[tuple[str, str]]:
    """The names and values in the column `design_rules`."""
    return {pair for cell in set(table.text(DESIGN_RULES)) for pair in re.findall(r"(\w+)=(\S+)", cell)}


def recorded_design(table: Table) -> RecordedDesign:
    """Read the design that `cohort build` recorded in an outcomes table.

    If tables of both designs were joined, the result counts as matched.
    """
    kinds = {cell.casefold() for cell in table.text(DESIGN)}
    recorded = recorded_rules(table)

    def number(name: str) -> int | None:
        values = {value for key, value in recorded if key == name and value.isdecimal()}
        return int(values.pop()) if len(values) == 1 else None

    # Earlier releases made only matched cohorts. They are known by their labels.
    labels = {cell.casefold() for cell in table.text("exam_label")}.intersection(ExamLabel)
    kind = Design.CONSECUTIVE if Design.CONSECUTIVE in kinds else None
    if Design.MATCHED in kinds or (not kind and labels - {ExamLabel.NEGATIVE, ExamLabel.BENIGN}):
        kind = Design.MATCHED
    if negatives := {value for key, value in recorded if key == "negatives"}:
        by_reading = negatives != {Negatives.CANCER_FREE} or bool(number("benigns"))
    else:
        by_reading = kind == Design.MATCHED and _controls_were_read_as_negative(table)
    return RecordedDesign(
        kind,
        by_reading,
        number("cancer_months"),
        number("exclude_cancers_within"),
        bool(number("exclude_screen_positive")),
    )


def _controls_were_read_as_negative(table: Table) -> bool:
    rows = zip(flags(table, "cancer"), table.text("exam_label"), birads_categories(table), strict=True)
    controls = {(label, birads) for cancer, label, birads in rows if cancer is False}
    return bool(controls) and all(
        birads in NEGATIVE or label in (ExamLabel.CONFIRMED_NEGATIVE, ExamLabel.BENIGN)
        for label, birads in controls
    )
