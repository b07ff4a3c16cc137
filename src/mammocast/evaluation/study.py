"""Choosing the exams to analyse, with a reason for every exam that is left out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mammocast.cohort.outcome_columns import cancer_labels, times
from mammocast.cohort.outcomes import Outcomes, find_column
from mammocast.cohort.splits import SPLIT_SPELLINGS, Split
from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.readings import Readings
from mammocast.evaluation.models import Model
from mammocast.evaluation.options import Options
from mammocast.evaluation.results import LeftOut, Row, Table
from mammocast.evaluation.sample import FEW_CANCERS, Sample
from mammocast.notes import Note
from mammocast.stats.arrays import Flags, Floats
from mammocast.stats.follow_up import FollowUp
from mammocast.stats.risk_labels import HORIZON_YEARS, RiskLabels, risk_labels
from mammocast.tables.links import Link

_UNJOINED, _UNSCORED, _UNREAD = "no row in the scores of", "no score from", "no reading"
_NO_OUTCOME = "no outcome for this analysis"

# Why exams are left out: which, the reason, and perhaps a detail for each exam.
Exclusion = tuple[Flags, str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Truth:
    """For each exam of the outcomes table. For risk, `cancer` is one within five years."""

    known: Flags
    cancer: Flags
    ever_cancer: Flags
    labels: RiskLabels | None = None
    to_cancer: Floats | None = None

    @classmethod
    def for_detection(cls, outcomes: Outcomes) -> "Truth":
        labels = cancer_labels(outcomes)
        return cls(~np.isnan(labels), labels == 1, labels == 1)

    @classmethod
    def for_risk(cls, outcomes: Outcomes) -> "Truth":
        to_cancer, followed = times(outcomes)
        labels = risk_labels(to_cancer, np.nan_to_num(followed))
        return cls(~np.isnan(followed), labels.event, ~np.isnan(to_cancer), labels, to_cancer)

    @property
    def has_whole_years(self) -> bool:
        """Whether the times of cancers are known only to the year."""
        if self.to_cancer is None or not self.cancer.any():
            return False
        return not (self.to_cancer[self.cancer] % 1).any()

    def cancers_within(self, months: float) -> Flags | None:
        """None where whole years cannot show them."""
        if self.to_cancer is None or (self.has_whole_years and months % 12):
            return None
        return self.to_cancer < months / 12


@dataclass(frozen=True, eq=False)
class Study:
    """`everyone` has an outcome and a score from every model. So has `development`, in the dev split."""

    outcomes: Outcomes
    truth: Truth
    models: Sequence[Model]
    options: Options
    everyone: Sample
    development: Sample
    split: Split | None
    left_out: Sequence[LeftOut]
    warnings: Sequence[str]
    readings: Readings | None = None

    @property
    def unit(self) -> str:
        return "breasts" if self.options.per_breast else "exams"

    def labels(self, sample: Sample) -> RiskLabels:
        assert self.truth.labels is not None
        return self.truth.labels.subset(sample.rows)

    def follow_up(self, sample: Sample) -> FollowUp:
        return self.labels(sample).follow_up if self.truth.labels else FollowUp.from_labels(sample.cancer)

    def within(self, sample: Sample, years: int = HORIZON_YEARS) -> Sample:
        """The exams whose outcome by then is known, with that outcome. For detection, that is all."""
        if self.truth.labels is None:
            return sample
        labels = self.labels(sample)
        return replace(sample, cancer=labels.cancer_within(years)).where(labels.outcome_known(years))

    @property
    def phantoms(self) -> int:
        return int(np.any([self.everyone.of(model.is_phantom) for model in self.models], axis=0).sum())

    def flow_table(self) -> Table:
        counts = Counter((one.table, one.reason) for one in self.left_out)
        cancers = Counter((one.table, one.reason) for one in self.left_out if one.cancer)
        known = {(one.table, one.reason) for one in self.left_out if one.cancer is not None}
        rows: list[Row] = [
            (f"Left out: {key[1]}", key[0], count, cancers[key] if key in known else "not known")
            for key, count in counts.items()
        ]
        name, everyone = self.outcomes.table.path.name, self.everyone
        rows.append(
            (f"Analysed, of {everyone.patient_count:,} patients", name, len(everyone), everyone.cancers)
        )
        header = ("", "Table", self.unit.capitalize(), "With cancer")
        return Table("Who was analysed", header, rows, "left_out.csv lists each one." if counts else "")


def select(
    outcomes: Outcomes,
    truth: Truth,
    models: Sequence[Model],
    links: Sequence[Link],
    options: Options,
    *,
    readings: Readings | None = None,
    usual_split: Split = Split.TEST,
) -> Study:
    """`links` are all the tables of scores and readings."""
    for name in options.where:
        if not any(find_column(link.table, name) for link in (outcomes.own, *links)):
            raise MammocastError(f"--where names the column {name}, which no table has. Check its spelling.")
    stated = outcomes.patients(links)
    names = [
        patient or f"\0{exam.exam_id or exam.accession_number}"
        for patient, exam in zip(stated, outcomes.exams, strict=True)
    ]
    number_of = {name: number for number, name in enumerate(sorted(set(names)))}
    patients = np.array([number_of[name] for name in names])
    splits = np.array([split or "" for split in outcomes.splits(names, links)])
    split = _chosen_split(splits, options, usual_split)

    not_asked = (~outcomes.own.has_row, "outside --where", ())
    other_splits: list[Exclusion] = [
        (splits == other, f"in the {other} split" if other else "no split_group", ())
        for other in sorted(set(splits.tolist()) - {split or ""})
    ]
    unusable = [*_without_outcome(truth, options), *_without_score(models, readings)]
    remaining, left_out = np.ones(len(outcomes), bool), []
    for exams, reason, details in (not_asked, *other_splits, *unusable):
        for at in np.flatnonzero(exams & remaining).tolist():
            cancer = bool(truth.cancer[at]) if truth.known[at] else None
            detail, table = details[at] if details else "", outcomes.table.path.name
            left_out.append(
                LeftOut(outcomes.exams[at], table, Note("", reason), detail, cancer, outcomes.sides[at])
            )
        remaining &= ~exams
    strays = {(exam, str(link.table.path), reason): None for link in links for exam, reason in link.strays}
    left_out += [LeftOut(*stray[:2], Note("", stray[2])) for stray in strays]
    if not remaining.any():
        reasons = Counter(one.reason for one in left_out).most_common(3)
        raise MammocastError(
            f"No exam is left to analyse ({'; '.join(f'{count:,} {reason}' for reason, count in reasons)}). "
            "Check that the scores and the outcomes are of the same exams."
        )

    whole = Sample(np.arange(len(outcomes)), patients, truth.cancer, options.resamples, options.seed)
    everyone = whole.where(remaining)
    usable = ~np.any([exams for exams, _, _ in (not_asked, *unusable)], axis=0)
    development = whole.where(usable & (splits == Split.DEV) & ~remaining)
    warnings = list(_cautions(everyone, left_out, len(strays), len(models)))
    if unnamed := sum(not stated[at] for at in everyone.rows.tolist()):
        warnings.append(
            f"{unnamed:,} rows have no patient_id, so each exam of theirs is taken for a patient."
        )
    return Study(outcomes, truth, models, options, everyone, development, split, left_out, warnings)


def _chosen_split(splits: np.typing.NDArray[np.str_], options: Options, usual: Split) -> Split | None:
    """None stands for the exams without a split."""
    present = sorted(set(splits.tolist()) - {""})
    if options.split is None and usual not in present and "" in splits:
        return None
    if options.split is None and present == [Split.TEST]:
        return Split.TEST
    split = usual if options.split is None else SPLIT_SPELLINGS.get(options.split.casefold())
    if split not in present:
        raise MammocastError(
            f"No exam is in the {options.split or usual} split. "
            + (f"Choose {' or '.join(present)} with --split." if present else "Leave out --split.")
        )
    return split


def _without_outcome(truth: Truth, options: Options) -> Iterator[Exclusion]:
    yield ~truth.known, _NO_OUTCOME, ()
    if truth.labels:
        yield truth.labels.years == 0, "no cancer and no follow-up", ()
    if months := options.exclude_cancers_within:
        if (early := truth.cancers_within(months)) is None:
            raise MammocastError(
                f"Whole years cannot show the cancers within {months:g} months. Add days_to_cancer to the "
                "outcomes, as `mammocast cohort build` does."
            )
        yield early, f"cancer within {months:g} months", ()


def _without_score(models: Sequence[Model], readings: Readings | None) -> Iterator[Exclusion]:
    if readings:
        yield ~readings.is_read, _UNREAD, ()
    for model in models:
        details = list(model.gaps)
        if model.sources:
            listed = np.any([source.link.has_row for source in model.sources], axis=0)
            yield ~listed, f"{_UNJOINED} {model.name}", ()
            details = [""] * len(listed)
            for link in (source.link for source in model.sources):
                notes = link.table.text("notes")
                for row, exam in link.pairs():
                    details[exam] = notes[row]
        yield ~model.has_score, f"{_UNSCORED} {model.name}", details


def _cautions(everyone: Sample, left_out: Sequence[LeftOut], strays: int, models: int) -> Iterator[str]:
    if lost := [one for one in left_out if one.reason.startswith((_UNJOINED, _UNSCORED))]:
        yield (
            f"{len(lost):,} exams with an outcome, {sum(bool(one.cancer) for one in lost):,} of them with "
            "cancer, lack a score and are left out"
            + (" for every model, so that all are judged on the same exams." if models > 1 else ".")
        )
    if strays:
        yield f"{strays:,} scored or read exams could not be joined to an outcome, and are left out."
    if everyone.has_few_cancers:
        yield f"Fewer than {FEW_CANCERS} patients have cancer. Intervals and P values are unreliable."
