"""The flow of exams from the tables to the analysis, as a table and as a figure."""

from collections import defaultdict
from collections.abc import Sequence

from mammocast.evaluation.codes import LeftOutCode
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.results import Block, Figure, FlowChart, LeftOut, Row, Table
from mammocast.evaluation.study import Study

# The chart's steps after the first: the exams that remain, and the reasons that apply on the way there.
_STEPS = {
    "chosen for this analysis": (LeftOutCode.OUTSIDE_WHERE, LeftOutCode.OTHER_SPLIT),
    "with an outcome": (
        *(LeftOutCode.OTHER_ENDPOINT, LeftOutCode.NO_OUTCOME),
        *(LeftOutCode.NO_FOLLOW_UP, LeftOutCode.EARLY_CANCER),
    ),
}
_MOST_REASONS_IN_A_BOX = 12


def flow_blocks(study: Study) -> list[Block]:
    by_reason: dict[tuple[str, str], list[LeftOut]] = defaultdict(list)
    for case in study.left_out:
        by_reason[case.reason.code, str(case.reason)].append(case)
    groups = list(by_reason.values())
    about = f"The flow of {study.unit} from the outcomes table to the analysis."
    return [
        Figure("flow_chart", about, [_chart(study, groups)]),
        *([_table(study, groups)] if groups else []),
    ]


def _table(study: Study, groups: Sequence[Sequence[LeftOut]]) -> Table:
    def cancers(cases: Sequence[LeftOut]) -> int | str:
        known = [case.cancer for case in cases if case.cancer is not None]
        return sum(known) if known else "not known"

    everyone = study.everyone
    rows: list[Row] = [(f"Left out: {cases[0].reason}", len(cases), cancers(cases)) for cases in groups]
    rows.append(("Analysed", len(everyone), everyone.cancers))
    caption = "Each is counted once, under the first reason that applies. left_out.csv lists them."
    return Table("Who was analysed", ("", study.unit.capitalize(), "With cancer"), rows, caption)


def _chart(study: Study, groups: Sequence[Sequence[LeftOut]]) -> FlowChart:
    def with_code(*codes: str) -> list[Sequence[LeftOut]]:
        return [cases for cases in groups if cases[0].reason.code in codes]

    strays, earlier = with_code(LeftOutCode.NOT_JOINED), [code for codes in _STEPS.values() for code in codes]
    steps = {"in the outcomes table": strays} | {label: with_code(*codes) for label, codes in _STEPS.items()}
    steps["analysed"] = with_code(
        *(code for code in LeftOutCode if code not in (*earlier, LeftOutCode.NOT_JOINED))
    )
    remaining = len(study.everyone) + len(study.left_out)
    boxes = [f"{counted(remaining, study.unit)} in {'any table' if strays else 'the outcomes table'}"]
    exclusions = []
    for label, lost in steps.items():
        if lost:
            remaining -= sum(map(len, lost))
            boxes.append(f"{counted(remaining, study.unit)} {label}")
            exclusions.append(_reasons(lost))
    everyone = study.everyone
    analysed = (
        f"{counted(len(everyone), study.unit)} analysed, of {counted(everyone.patient_count, 'patients')}\n"
        f"With cancer{' within five years' * bool(study.truth.labels)}: "
        f"{counted(everyone.cancers, study.unit)} of {counted(everyone.patients_with_cancer, 'patients')}"
    )
    return (
        FlowChart([*boxes[:-1], analysed], exclusions)
        if exclusions
        else FlowChart([*boxes, analysed], [["None left out"]])
    )


def _reasons(groups: Sequence[Sequence[LeftOut]]) -> list[str]:
    ordered = sorted(groups, key=len, reverse=True)
    lines = [f"{len(cases):,}: {cases[0].reason}" for cases in ordered[:_MOST_REASONS_IN_A_BOX]]
    if rest := sum(map(len, ordered[_MOST_REASONS_IN_A_BOX:])):
        lines.append(f"{rest:,}: other reasons")
    return (
        [f"{sum(map(len, groups)):,} left out", *lines]
        if len(lines) > 1
        else [lines[0].replace(":", " left out:", 1)]
    )
