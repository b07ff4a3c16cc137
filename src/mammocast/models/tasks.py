"""The tasks that models do. A new task starts with a row here."""

from dataclasses import dataclass
from typing import Literal

from mammocast.stats.risk_labels import HORIZON_YEARS

Task = Literal["detection", "risk"]

RISK_COLUMNS = tuple(f"risk_{year}y" for year in range(1, HORIZON_YEARS + 1))


@dataclass(frozen=True)
class TaskFacts:
    """What mammocast needs to know of a task.

    `columns` hold a model's numbers in `exam_scores.csv`, and `flag_column` whether it is positive.
    """

    default_model: str
    columns: tuple[str, ...]
    flag_column: str
    usual_specificity: float


TASKS: dict[Task, TaskFacts] = {
    "detection": TaskFacts("starter", ("detection_score", "left_score", "right_score"), "flagged", 0.9),
    # About the specificity of the paper's comparator, a Tyrer-Cuzick lifetime risk of 20%.
    "risk": TaskFacts("mirai", RISK_COLUMNS, "high_risk", 0.85),
}
