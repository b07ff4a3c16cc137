"""The folder that `evaluate` writes: whole or not at all, and never over other results or an input."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.runs import Scores, scores_files
from mammocast.evaluation.options import Options
from mammocast.evaluation.results import Analysis
from mammocast.files import atomic_path, sha256_of, write_text
from mammocast.reports.evaluation.evaluation import Evaluation
from mammocast.reports.evaluation.page import write_report
from mammocast.tables.dialect import Dialect
from mammocast.version import __version__

RECORD = "evaluation.json"


@dataclass(frozen=True)
class Call:
    task: str
    inputs: Sequence[Path]
    options: Options
    dialect: Dialect
    out: Path | None

    @classmethod
    def of(
        cls,
        task: str,
        scores: Scores,
        tables: Iterable[str | Path | None],
        out: str | Path | None,
        options: Options,
        dialect: Dialect,
    ) -> "Call":
        inputs = [*(file.path for file in scores_files(scores)), *(Path(path) for path in tables if path)]
        call = cls(task, [*dict.fromkeys(inputs)], options, dialect, None if out is None else Path(out))
        if call.out:
            require_replaceable(call.out, call)
        return call

    def saved(self, analysis: Analysis) -> Evaluation:
        if self.out:
            write_evaluation(self.out, analysis, self)
        return Evaluation(**vars(analysis))

    def subject(self) -> dict[str, Any]:
        """What makes two runs the same evaluation, of which the later may replace the earlier."""
        options = self.options
        return {
            "task": self.task,
            "inputs": sorted({str(path.resolve()) for path in self.inputs}),
            "exams": [dict(options.where), options.split, options.per_breast, options.exclude_cancers_within],
        }

    def settings(self) -> dict[str, Any]:
        return asdict(self.options) | {
            "column": dict(self.dialect.columns),
            "date_order": self.dialect.date_order,
        }


def require_replaceable(out: Path, call: Call) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        record = json.loads((out / RECORD).read_bytes())
        is_ours = record["subject"] == call.subject() and _files(out) <= {RECORD, *record["files"]}
    except (OSError, ValueError, KeyError, TypeError):
        is_ours = False
    if not is_ours:
        raise MammocastError(
            f"{out} holds files other than an earlier run of this evaluation. Choose a new folder."
        )


def _files(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir()}


def write_evaluation(out: Path, evaluation: Analysis, call: Call) -> None:
    out = out.resolve()
    record = {
        "mammocast": __version__,
        "subject": call.subject(),
        "sha256": {str(path): sha256_of(path) for path in call.inputs},
        "settings": call.settings(),
        "warnings": list(evaluation.warnings),
    }
    with atomic_path(out) as draft:
        draft.mkdir()
        write_report(draft, evaluation, [*map(str, call.inputs)], call.settings())
        write_text(draft / RECORD, json.dumps(record | {"files": sorted(_files(draft))}, indent=2) + "\n")
        require_replaceable(out, call)  # another run may have finished since it was last checked
        earlier = draft.with_name(f"{draft.name}.earlier")
        if out.exists():
            out.rename(earlier)
    shutil.rmtree(earlier, ignore_errors=True)
