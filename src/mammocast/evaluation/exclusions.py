"""The reasons for which exams are left out of an evaluation."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mammocast.cohort.outcome_columns import exclusion_reasons
from mammocast.cohort.outcomes import Outcomes, find_column
from mammocast.errors import MammocastError, option
from mammocast.evaluation.codes import LeftOutCode
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.options import Options
from mammocast.evaluation.results import LeftOut
from mammocast.evaluation.truth import Truth
from mammocast.exams.exam import Identity
from mammocast.exams.image_table import LATERALITIES
from mammocast.models.card import Role
from mammocast.models.patients import seen_by
from mammocast.notes import Note
from mammocast.stats.arrays import Flags
from mammocast.tables.cells import choices, dates
from mammocast.tables.ids import ExamIds
from mammocast.tables.links import Link
from mammocast.tables.matching import IDENTITY_COLUMNS

_SEEN = {
    Role.TRAINING: "a patient whom {} learned from",
    Role.VALIDATION: "a patient on whom {} was tuned",
    Role.CALIBRATION: "a patient on whom {} was calibrated",
}


class Exclusion(NamedTuple):
    """One reason for leaving exams out, and the exams to which it applies.

    `exams` and any `details` have an entry for each exam of the outcomes table.
    """

    exams: Flags
    code: LeftOutCode
    reason: str
    details: Sequence[str] = ()


def by_reason(reasons: Sequence[str], code: LeftOutCode, prefix: str = "") -> Iterator[Exclusion]:
    """Make an exclusion of each distinct reason. An exam without one has "" and is in none."""
    texts = np.array(reasons, object)
    for reason in filter(None, dict.fromkeys(reasons)):
        yield Exclusion(texts == reason, code, prefix + reason)


def outside_where(outcomes: Outcomes, links: Sequence[Link], options: Options) -> Iterator[Exclusion]:
    tables = (outcomes.own, *links)
    for name in options.where:
        if not any(find_column(link.table, name) for link in tables):
            raise MammocastError(
                f"{option('where')} names the column {name}, which no table has. Check its spelling."
            )
    if options.where:
        kept = outcomes.own.has_row
        for name in (name for name in options.where if not find_column(outcomes.table, name)):
            kept &= np.any([link.has_row for link in links if find_column(link.table, name)], axis=0)
        yield Exclusion(~kept, LeftOutCode.OUTSIDE_WHERE, f"not with {describe_where(options)}")


def describe_where(options: Options) -> str:
    return " and ".join(f"{column} = {values}" for column, values in options.where.items())


def of_other_endpoints(truth: Truth) -> Iterator[Exclusion]:
    """Leave out the cancers that are not known to be invasive.

    For risk these exams stay, censored at the diagnosis, unless that leaves them no follow-up.
    """
    is_unusable = truth.labels.years == 0 if truth.labels else True
    yield Exclusion(truth.in_situ & is_unusable, LeftOutCode.OTHER_ENDPOINT, "an in situ cancer")
    yield Exclusion(
        truth.unclassified & is_unusable, LeftOutCode.OTHER_ENDPOINT, "a cancer not known to be invasive"
    )


def without_outcome(outcomes: Outcomes, truth: Truth, options: Options) -> Iterator[Exclusion]:
    stated = exclusion_reasons(outcomes, truth.task)
    reasons = [
        "" if known else why or "no outcome for this analysis"
        for known, why in zip(truth.known, stated, strict=True)
    ]
    yield from by_reason(reasons, LeftOutCode.NO_OUTCOME)
    if truth.labels:
        yield Exclusion(truth.labels.years == 0, LeftOutCode.NO_FOLLOW_UP, "no cancer and no follow-up")
    if months := options.exclude_cancers_within:
        if truth.labels is None:
            raise MammocastError(f"{option('exclude_cancers_within')} applies only to risk. Leave it out.")
        if (early := truth.cancers_within(months)) is None:
            raise MammocastError(
                f"Whole years cannot show the cancers within {months:g} months. Add days_to_cancer to the "
                "outcomes, as `mammocast cohort build` does."
            )
        yield Exclusion(early, LeftOutCode.EARLY_CANCER, f"cancer within {months:g} months")


def of_other_models(models: Sequence[Model]) -> Iterator[Exclusion]:
    for model in models:
        if model.sources:
            listed = np.any([source.whole_link.has_row for source in model.sources], axis=0)
            reason = f"scored by another model than {model.name}"
            yield Exclusion(listed & ~_has_own_row(model), LeftOutCode.OTHER_MODEL, reason)


def without_score(models: Sequence[Model], readings: Readings | None) -> Iterator[Exclusion]:
    if readings:
        yield Exclusion(~readings.is_read, LeftOutCode.NO_READING, "no reading")
    for model in models:
        yield from by_reason(model.gaps, LeftOutCode.NO_SCORE, f"no score from {model.name}: ")
        details = [""] * len(model.has_score)
        if model.sources:
            yield Exclusion(
                ~_has_own_row(model), LeftOutCode.NO_SCORE_ROW, f"no row in the scores of {model.name}"
            )
        for link in (source.link for source in model.sources):
            notes = link.table.text("notes")
            for row, exam in link.pairs():
                details[exam] = notes[row]
        yield Exclusion(~model.has_score, LeftOutCode.NO_SCORE, f"no score from {model.name}", details)


def _has_own_row(model: Model) -> Flags:
    return np.asarray(np.any([source.link.has_row for source in model.sources], axis=0))


def seen_by_models(
    models: Sequence[Model], identities: Sequence[Identity], roles: Collection[Role]
) -> tuple[dict[Role, list[Exclusion]], list[str]]:
    """The exams of patients whom a model has seen, by role, and warnings on what was not checked."""
    exclusions: dict[Role, list[Exclusion]] = {role: [] for role in Role}
    warnings: list[str] = []
    for model in models:
        cards = {source.card.patients: source.card for source in model.sources if source.card}
        for card in cards.values():
            seen = seen_by(card, identities, roles)
            warnings += seen.warnings
            for role in roles:
                exams = np.array([found == role for found in seen.roles])
                exclusions[role].append(
                    Exclusion(exams, LeftOutCode.SEEN_BY_MODEL, _SEEN[role].format(model.name))
                )
        if not cards and any(source.model_id and source.model_id.fingerprint for source in model.sources):
            warnings.append(
                f"The card of {model.name} was not found, so it is not known whether it learned from these "
                f"patients or was calibrated on them. Give its folder with {option('model')}."
            )
    return exclusions, warnings


def strays(outcomes: Outcomes, links: Sequence[Link]) -> list[LeftOut]:
    """The exams, or breasts, that found no outcome. One that several tables name is listed once."""
    found: list[LeftOut] = []
    positions_of: dict[tuple[object, ...], tuple[int, ...]] = {}
    for link in (link for link in links if link.strays):
        table, sides_of, known_before = link.table.path.name, _stray_sides(outcomes, link), dict(positions_of)
        for exam, reason in link.strays:
            for side in sides_of.get(_ids(exam), ["L", "R"] if outcomes.rules.per_breast else [""]):
                keys = [(*key, side) for key in _names_of(exam)]
                namesakes = (at for key in keys for at in known_before.get(key, ()))
                at = next((at for at in namesakes if _may_be_same(found[at].exam, exam)), len(found))
                if at == len(found):
                    found.append(LeftOut(exam, table, Note(LeftOutCode.NOT_JOINED, reason), side=side))
                elif table not in found[at].table.split(", "):
                    found[at] = replace(found[at], table=f"{found[at].table}, {table}")
                positions_of |= {key: (*positions_of.get(key, ()), at) for key in keys}
    return found


def _ids(exam: ExamIds) -> tuple[object, ...]:
    return tuple(getattr(exam, name) for name in IDENTITY_COLUMNS)


def _may_be_same(first: ExamIds, second: ExamIds) -> bool:
    """An exam id may be a mere count within its patient, and a patient may have two exams on one day."""
    pairs = (first.patient_id, second.patient_id), (first.accession_number, second.accession_number)
    return all(ours == theirs or not (ours and theirs) for ours, theirs in pairs)


def _names_of(exam: ExamIds) -> list[tuple[object, ...]]:
    """Each way in which a table can name the exam."""
    names = {
        "exam": exam.exam_id,
        "accession": exam.accession_number,
        "day": exam.patient_id and exam.exam_date,
    }
    keys = [(kind, name, exam.patient_id * (kind == "day")) for kind, name in names.items() if name]
    return [*keys] or [("patient", exam.patient_id)]


def _stray_sides(outcomes: Outcomes, link: Link) -> dict[tuple[object, ...], list[str]]:
    """Where each breast is a case, the breasts of each exam that the table has an unjoined row for."""
    table = link.table
    if not outcomes.rules.per_breast or "laterality" not in table:
        return {}
    days = dates(table, "exam_date", outcomes.rules.dialect.date_order)
    ids = list(zip(*map(table.text, IDENTITY_COLUMNS[:3]), days, strict=True))
    sides, found = (
        choices(table, "laterality", LATERALITIES, required=True),
        dict[tuple[object, ...], set[str]](),
    )
    for row in set(outcomes.rules.kept_rows(table)).difference(link.rows.tolist()):
        found.setdefault(ids[row], set()).add(sides[row].value)
    return {exam: sorted(hers) for exam, hers in found.items()}
