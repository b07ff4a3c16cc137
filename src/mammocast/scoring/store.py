"""Where a run keeps each exam as it is finished: the ledger and, if there is one, the output folder."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from mammocast.exams.results import ExamResult
from mammocast.reports import tables
from mammocast.scoring.guard import has_failure
from mammocast.scoring.ledger import Ledger
from mammocast.scoring.output_folder import OutputFolder
from mammocast.scoring.scorer import Scored, Scorer


@dataclass(frozen=True)
class ResultStore:
    scorer: Scorer
    ledger: Ledger
    folder: OutputFolder | None

    def is_finished(self, key: str) -> bool:
        """Whether an earlier run left this exam's final result, with all the files that this run wants."""
        has_files = not self.folder or self.folder.has_files(key, self.scorer.folders)
        return has_files and self.ledger.has_final(key)

    def save(self, scored: Scored) -> None:
        if self.folder:
            self.folder.put_files(scored.key, scored.files)
        is_final = scored.is_final and not has_failure(scored.result)
        self.ledger.put(scored.key, scored.result, is_final, scored.edition)

    def partial_scores(self) -> AbstractContextManager[Callable[[ExamResult], None]]:
        """Yields a function that adds an exam to the table that can be read while the run goes on."""
        if not self.folder:
            return nullcontext(lambda _: None)
        return tables.partial_scores(self.folder.path, self.scorer.cards)
