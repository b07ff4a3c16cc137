"""Scoring a cohort's jobs, but only those that an earlier run has not finished."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain

from mammocast.progress import Progress
from mammocast.reports import tables
from mammocast.scoring.jobs import Job
from mammocast.scoring.ledger import Ledger
from mammocast.spool import Spool
from mammocast.workflows.output_folder import OutputFolder
from mammocast.workflows.scorer import Scored, Scorer

Runner = Callable[[Iterable[Job]], Iterable[list[Scored]]]


def on_this_machine(scorer: Scorer) -> Runner:
    from mammocast.nn.cores import core_count, in_threads

    # An exam has four views. One exam more keeps the cores busy while another's last view ends.
    return lambda jobs: in_threads("exams", -(-core_count() // 4) + 1, scorer.score, jobs)


def score_what_is_due(
    jobs: Sequence[Job],
    scorer: Scorer,
    runner: Runner,
    ledger: Ledger,
    folder: OutputFolder | None,
    progress: Progress,
) -> int:
    """Afterwards the ledger holds every job's results. Returns how many exams were scored now."""

    def is_finished(key: str) -> bool:
        return ledger.has_final(key) and (not folder or folder.has_files(key, scorer.folders))

    def with_editions(due: Iterable[Job]) -> Iterator[Job]:
        for job in due:
            yield Job(tuple(replace(one, edition=ledger.edition(one.exam.identity)) for one in job.items))

    due: Spool[Job] = Spool()
    with tables.partial_scores(folder.path) if folder else nullcontext(lambda _: None) as show:
        for job in jobs:
            if not all(is_finished(item.key) for item in job.items):
                due.append(job)
            elif folder:
                for item in job.items:
                    show(ledger.result(item.key))
        count = sum(len(job.items) for job in due)
        for scored in progress(chain.from_iterable(runner(with_editions(due))), "scoring", count):
            if folder:
                folder.put_files(scored.key, scored.files)
            ledger.put(scored.key, scored.result, scored.is_final, scored.edition)
            show(scored.result)
    return count
