"""Choosing the exams to analyse. Every other exam is left out once, for the first reason that applies."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from mammocast.cohort.outcomes import Outcomes
from mammocast.cohort.splits import SPLIT_SPELLINGS, Split
from mammocast.errors import MammocastError, option
from mammocast.evaluation import exclusions
from mammocast.evaluation.codes import LeftOutCode
from mammocast.evaluation.exclusions import Exclusion
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.numbers import counted
from mammocast.evaluation.options import Options
from mammocast.evaluation.results import LeftOut
from mammocast.evaluation.sample import FEW_CANCERS, Sample
from mammocast.evaluation.scored_share import MOST_FAILED_SHARE, uneven_scoring
from mammocast.evaluation.study import Study, column_among, left_out_exam
from mammocast.evaluation.truth import Truth
from mammocast.models.card import Role
from mammocast.notes import Note
from mammocast.stats.arrays import Flags, Floats
from mammocast.tables.cells import numbers
from mammocast.tables.links import Link


def select(
    outcomes: Outcomes,
    truth: Truth,
    models: Sequence[Model],
    links: Sequence[Link],
    options: Options,
    *,
    readings: Readings | None,
    keep_incomplete: bool,
    to_calibrate: bool,
) -> Study:
    """Choose the exams. `links` are all the tables of scores and readings.

    A calibration may use the patients on whom a model was tuned or calibrated before, and a test may not.
    """
    identities = outcomes.identities(links)
    names = [exam.patient_id or f"\0{exam.exam_id or exam.accession_number}" for exam in identities]
    patients = np.unique(np.array(names, object), return_inverse=True)[1]
    splits = np.array([split or "" for split in outcomes.splits(names, links)])
    split = _chosen_split(splits, options, Split.DEV if to_calibrate else Split.TEST)
    weights = _weights(outcomes, links, options)
    seen, warnings = exclusions.seen_by_models(
        models, identities, [Role.TRAINING] if to_calibrate else [*Role]
    )
    any_seen = [exclusion for of_role in seen.values() for exclusion in of_role]

    not_asked = [*exclusions.outside_where(outcomes, links, options), *exclusions.of_other_endpoints(truth)]
    split_names = [f"in the {name} split" if name else "no split_group" for name in splits.tolist()]
    other_splits = [
        *exclusions.by_reason(
            np.where(splits == (split or ""), "", split_names).tolist(), LeftOutCode.OTHER_SPLIT
        )
    ]
    no_outcome = [*exclusions.without_outcome(outcomes, truth, options)]
    not_new = [] if options.keep_seen_patients else any_seen

    def without(*groups: Iterable[Exclusion]) -> Flags:
        excluded = [np.zeros(len(outcomes), bool), *(one.exams for group in groups for one in group)]
        return np.asarray(~np.any(excluded, axis=0))

    eligible, incomplete = (
        without(not_asked, other_splits, no_outcome),
        [*exclusions.without_score(models, readings)],
    )
    if keep_incomplete:
        incomplete = [
            absent
            for absent in incomplete
            if absent.code == LeftOutCode.NO_SCORE_ROW
            and (absent.exams & eligible).sum() > MOST_FAILED_SHARE * eligible.sum()
        ]
    unscored = [*exclusions.of_other_models(models), *incomplete]
    if weights is not None:
        unscored.append(Exclusion(weights == 0, LeftOutCode.ZERO_WEIGHT, "a weight of 0"))
    has_scores = np.all([eligible, *(model.has_score for model in models)], axis=0)

    left_out = [*_left_out(outcomes, truth, [*not_asked, *other_splits, *no_outcome, *unscored, *not_new])]
    left_out += exclusions.strays(outcomes, links)
    analysed = without(not_asked, other_splits, no_outcome, unscored, not_new)
    if not analysed.any():
        raise _nothing_left(left_out)
    learned_from = [] if options.keep_seen_patients else seen[Role.TRAINING]
    for_development = (
        without(not_asked, no_outcome, unscored, learned_from) & (splits == Split.DEV) & ~analysed
    )
    has_weight = np.ones(len(outcomes), bool) if weights is None else weights > 0
    if missing := int(((analysed | for_development) & ~has_weight).sum()):
        raise MammocastError(
            f"{options.weight} is empty for {counted(missing, 'exams')} with an outcome and a score. Give "
            "every exam its sampling weight, or 0 to leave it out."
        )

    whole = Sample(
        np.arange(len(outcomes)), patients, truth.cancer, options.resamples, options.seed, weights=weights
    )
    everyone, with_outcome = whole.where(analysed), without(not_asked, no_outcome) & has_weight
    warnings += _cautions(everyone, left_out, models, "breasts" if options.per_breast else "exams")
    if kept := int((analysed & ~without(any_seen)).sum()):
        warnings.append(
            f"A model has seen the patients of {counted(kept, 'exams')}, so this is no validation of it."
        )
    if unnamed := sum(not identities[at].patient_id for at in everyone.rows.tolist()):
        warnings.append(
            f"{unnamed:,} rows have no patient_id, so each exam of theirs is taken for a patient."
        )
    return Study(
        outcomes=outcomes,
        truth=truth,
        models=models,
        options=options,
        everyone=everyone,
        development=whole.where(for_development),
        scored=whole.where(without(not_asked, other_splits, unscored, not_new) & has_weight),
        other_splits={
            other: whole.where(members)
            for other in Split
            if other != split and (members := with_outcome & (splits == other)).any()
        },
        split=split,
        uneven_scoring=uneven_scoring(truth, patients, eligible, has_scores) if weights is None else "",
        links=links,
        identities=identities,
        readings=readings,
        left_out=left_out,
        warnings=warnings,
    )


def _chosen_split(splits: NDArray[np.str_], options: Options, usual: Split) -> Split | None:
    """Choose the split to analyse. None stands for the exams without a split."""
    present = sorted(set(splits.tolist()) - {""})
    if options.split is None and usual not in present and "" in splits:
        return None
    if options.split is None and present == [Split.TEST]:
        return Split.TEST
    split = usual if options.split is None else SPLIT_SPELLINGS.get(options.split.casefold())
    if split not in present:
        remedy = f"Choose {' or '.join(present)} with" if present else "Leave out"
        raise MammocastError(f"No exam is in the {options.split or usual} split. {remedy} {option('split')}.")
    return split


def _weights(outcomes: Outcomes, links: Sequence[Link], options: Options) -> Floats | None:
    if options.weight is None:
        return None
    if not (found := column_among((outcomes.own, *links), options.weight)):
        raise MammocastError(
            f"{option('weight')} names the column {options.weight}, which no table has. "
            f"{outcomes.table.path} has: {', '.join(outcomes.table.columns)[:300]}."
        )
    link, column = found
    return link.numbers(column, numbers(link.table, column, low=0), "An exam has one sampling weight.")


def _left_out(outcomes: Outcomes, truth: Truth, ordered: Sequence[Exclusion]) -> Iterator[LeftOut]:
    remaining = np.ones(len(outcomes), bool)
    for exams, code, text, details in ordered:
        reason = Note(code, text)
        for exam in np.flatnonzero(exams & remaining).tolist():
            yield left_out_exam(outcomes, truth, exam, reason, details[exam] if details else "")
        remaining &= ~exams


def _nothing_left(left_out: Sequence[LeftOut]) -> MammocastError:
    reasons = Counter(case.reason for case in left_out).most_common(4)
    remedy = "Check that the outcomes, and the scores of every model, are of the same exams."
    if any(case.reason.code == LeftOutCode.SEEN_BY_MODEL for case in left_out):
        remedy = (
            "A model must be tested on patients whom it has not seen. Give other patients, or set a test "
            f"split aside with `mammocast cohort build --split`. {option('keep_seen_patients')} keeps them "
            "all the same."
        )
    listed = "; ".join(f"{reason}: {count:,}" for reason, count in reasons)
    return MammocastError(f"No exam is left to analyse ({listed}). {remedy}")


def _cautions(
    everyone: Sample, left_out: Sequence[LeftOut], models: Sequence[Model], unit: str
) -> Iterator[str]:
    def cases(*codes: LeftOutCode) -> list[LeftOut]:
        return [case for case in left_out if case.reason.code in codes]

    if lost := cases(LeftOutCode.NO_SCORE_ROW, LeftOutCode.NO_SCORE):
        yield (
            f"{len(lost):,} {unit} with an outcome, {sum(bool(case.cancer) for case in lost):,} of them with "
            "cancer, lack a score and are left out"
            + (" for every model, so that all are compared on the same exams." if len(models) > 1 else ".")
        )
    for model in models:
        if kept := everyone.where(~everyone.of(model.has_score)):
            yield (
                f"{model.name} has no score for {counted(len(kept), unit)}, {kept.cancers:,} of them with "
                "cancer. They stay in the totals, as they were read."
            )
    if strays := cases(LeftOutCode.NOT_JOINED):
        yield f"{len(strays):,} scored or read {unit} could not be joined to an outcome, and are left out."
    if others := cases(LeftOutCode.OTHER_MODEL):
        yield f"{len(others):,} {unit} were scored by another model, and are left out."
    if seen := cases(LeftOutCode.SEEN_BY_MODEL):
        yield (
            f"{len(seen):,} {unit} are left out, since a model learned from their patients or was "
            "calibrated on them."
        )
    if everyone.has_few_cancers:
        yield f"Fewer than {FEW_CANCERS} patients have cancer. Intervals and P values are unreliable."
