"""Scoring a whole cohort, without repeating the exams that an earlier run has finished."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from typing import TypeVar

from mammocast.exams.exam import Archive, Skipped
from mammocast.exams.results import ExamResult
from mammocast.files import short_hash
from mammocast.progress import Progress
from mammocast.scoring.cluster import on_cluster
from mammocast.scoring.jobs import Job, plan_jobs
from mammocast.scoring.predictions import Predictions
from mammocast.scoring.risk_factors import FactorLookup
from mammocast.scoring.scorer import Scored, Scorer
from mammocast.scoring.store import ResultStore
from mammocast.spool import Spool, sorted_on_disk

T = TypeVar("T")
R = TypeVar("R")
Runner = Callable[[Iterable[Job]], Iterable[list[Scored]]]


def on_this_machine(score: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """Score a few jobs at a time, and yield their results in order."""
    from mammocast.nn.inference.cores import core_count, in_threads

    # Each exam fills four cores with its views. One exam more keeps them busy while another is finishing.
    return in_threads("exams", -(-core_count() // 4) + 1, score, jobs)


def score_cohort(
    archive: Archive,
    scorer: Scorer,
    factors_for: FactorLookup,
    store: ResultStore,
    cluster_device: str | None,
    progress: Progress,
) -> tuple[Predictions, Sequence[str]]:
    """Score on this machine, or on the connected Ray cluster's `cluster_device`.

    Returns the results, and each exam's key in the ledger and in the output folder.
    """
    settings_hash = short_hash(scorer.settings_hash, cluster_device == "cuda")
    jobs = Spool(plan_jobs(archive.exams, factors_for, settings_hash, scorer.uses_priors))
    runner: Runner = (
        partial(on_cluster, scorer.on, device=cluster_device)
        if cluster_device
        else partial(on_this_machine, scorer.score)
    )
    scored_now = _score_what_is_due(jobs, runner, store, progress)
    keys = Spool(chain.from_iterable(map(_keys_by_exam_id, jobs)))
    exams = Spool(map(store.ledger.result, keys))
    return Predictions(
        exams, all_skipped(archive.skipped, exams), scorer.cards, (), len(exams) - scored_now
    ), keys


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
