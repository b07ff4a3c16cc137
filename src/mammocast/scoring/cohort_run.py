"""Scoring a whole cohort, without repeating the exams that an earlier run has finished."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

from mammocast.exams.exam import Archive, Skipped
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash
from mammocast.progress import Progress
from mammocast.scoring.cluster import on_cluster
from mammocast.scoring.jobs import Job, plan_jobs
from mammocast.scoring.predictions import Predictions
from mammocast.scoring.risk_factors import known_risk_factors
from mammocast.scoring.scorer import Scored
from mammocast.scoring.store import ResultStore
from mammocast.spool import Spool, sorted_on_disk
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource

Runner = Callable[[Iterable[Job]], Iterable[list[Scored]]]


def exams_at_once() -> int:
    """Each exam fills four cores with its views. One exam more keeps them busy while another is finishing."""
    from mammocast.nn.inference.cores import core_count

    return -(-core_count() // 4) + 1


def on_this_machine[T, R](score: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Score a few jobs at a time, and yield their results in order."""
    from mammocast.nn.inference.cores import in_threads

    return in_threads("exams", exams_at_once(), score, jobs)


class FileCohort:
    """Exams whose headers have been read, to be scored on this machine or on a Ray cluster."""

    def __init__(self, archive: Archive, risk_factors: TableSource | None, dialect: Dialect) -> None:
        self.archive = archive
        identities = (exam.identity for exam in archive.exams)
        self._factors_for, self._warnings = known_risk_factors(identities, risk_factors, dialect)

    def score(
        self, store: ResultStore, cluster_device: str | None, progress: Progress
    ) -> tuple[Predictions, Sequence[str]]:
        """Returns the results, and each exam's key in the ledger and in the output folder."""
        scorer = store.scorer
        settings_hash = short_hash(scorer.settings_hash, cluster_device == "cuda")
        jobs = Spool(plan_jobs(self.archive.exams, self._factors_for, settings_hash, scorer.uses_priors))
        runner: Runner = partial(on_this_machine, scorer.score)
        if cluster_device:
            runner = partial(on_cluster, scorer.on, device=cluster_device)
        scored_now = _score_what_is_due(jobs, runner, store, progress)
        keys = Spool(chain.from_iterable(map(_keys_by_exam_id, jobs)))
        exams = Spool(map(store.ledger.result, keys))
        skipped = all_skipped(self.archive.skipped, exams)
        return Predictions(exams, skipped, scorer.cards, self._warnings, len(exams) - scored_now), keys


def _keys_by_exam_id(job: Job) -> list[str]:
    return [item.key for item in sorted(job.items, key=lambda item: item.exam.identity.exam_id)]


def all_skipped(by_header: Iterable[Skipped], exams: Sequence[ExamResult]) -> Sequence[Skipped]:
    """List every skipped file once, whether its header or its pixels ruled it out."""
    files = chain(by_header, (file for exam in exams for file in exam.skipped))
    alike = groupby(sorted_on_disk(files, Skipped.sort_key), Skipped.sort_key)
    return Spool(file for _, same in alike for file in dict.fromkeys(same))


def _score_what_is_due(
    jobs: Sequence[Job],
    runner: Runner,
    store: ResultStore,
    progress: Progress,
) -> int:
    """Put the results of unfinished jobs in the ledger, and return how many exams that was."""

    def with_editions(due: Iterable[Job]) -> Iterator[Job]:
        for job in due:
            yield Job(
                tuple(replace(one, edition=store.ledger.edition(one.exam.identity)) for one in job.items)
            )

    due: Spool[Job] = Spool()
    with store.partial_scores() as show:
        for job in jobs:
            if not all(store.is_finished(item.key) for item in job.items):
                due.append(job)
            elif store.folder:
                for item in job.items:
                    show(store.ledger.result(item.key))
        count = sum(len(job.items) for job in due)
        for scored in progress(chain.from_iterable(runner(with_editions(due))), "scoring", count):
            store.save(scored)
            show(scored.result)
    return count
