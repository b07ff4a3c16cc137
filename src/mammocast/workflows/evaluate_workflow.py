"""What AI would have done in a screening programme's reading workflow."""

from pathlib import Path

import numpy as np

from mammocast.errors import MammocastError
from mammocast.evaluation.assembly import assemble
from mammocast.evaluation.codes import LeftOutCode
from mammocast.evaluation.design import refuse_unless_all_screens
from mammocast.evaluation.inputs.loading import load_study
from mammocast.evaluation.inputs.runs import Scores
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.programme.recorded import read_recorded
from mammocast.evaluation.programme.workflow import workflow_sections
from mammocast.notes import Note
from mammocast.progress import Progress, silent
from mammocast.reports.evaluation.evaluation import Evaluation
from mammocast.reports.evaluation.folder import Call
from mammocast.tables.dialect import PLAIN, Dialect
from mammocast.tables.source import TableSource


def evaluate_workflow(
    scores: Scores,
    outcomes: TableSource,
    out: str | Path | None = None,
    *,
    readings: TableSource | None = None,
    options: Options = DEFAULTS,
    dialect: Dialect = PLAIN,
    progress: Progress = silent,
) -> Evaluation:
    """Replay a programme's recorded readings with AI as rule-out, triage, second reader and safety net.

    Args:
        scores: Detection scores: a folder from `predict`, its result, a table or a data frame, or several.
        outcomes: Consecutive screens, as from `cohort build --design consecutive`. It needs `cancer`, and
            `recalled` or `birads` unless `readings` are given.
        out: A new folder for metrics.csv and the report. By default nothing is written.
        readings: A row for each reading, with `reader_id`, the exam, `recall` or `birads`, and `role` (first,
            second or arbiter). Without it, only rule-out and the safety net can be replayed.
        options: The shares to try for each pathway, the non-inferiority margin, and which exams to use.
        dialect: Your names for the columns, and the order of day and month in dates.
        progress: Called with each long step, to show how far it has got.

    Returns:
        The reads, arbitrations, recalls and cancers of each pathway, with intervals.

    Example:
        >>> result = mammocast.evaluate_workflow("out", "outcomes.csv", readings="readings.csv")
        >>> result.metric("rule_out_0.6_screen_detected_lost").text
    """
    call = Call.of("workflow", scores, [outcomes, readings], out, options, dialect)
    study = load_study(
        "detection", scores, outcomes, options, dialect, readings=readings, keep_incomplete=True
    )
    refuse_unless_all_screens(study, "a programme's workflow")
    recorded = read_recorded(study)
    study = study.without(
        np.isnan(recorded.decision), Note(LeftOutCode.NO_RECALL_DECISION, "no recorded recall decision")
    )
    if not len(study.everyone):
        raise MammocastError("No screen to be analysed has a recall decision. Fill in the column recalled.")
    return call.saved(assemble("workflow", study, workflow_sections(study, recorded), progress))
