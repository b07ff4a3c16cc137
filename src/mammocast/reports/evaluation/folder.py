"""The folder that `evaluate` writes: whole or not at all, and never over other results or an input."""

import json
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError
from mammocast.evaluation.inputs.runs import Scores, runs_of
from mammocast.evaluation.options import DEFAULTS, Options
from mammocast.evaluation.results import Analysis
from mammocast.files import atomic_path, sha256_of, short_hash, write_text
from mammocast.reports.evaluation.evaluation import Evaluation
from mammocast.reports.evaluation.page import write_report
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource, path_of
from mammocast.tables.table import read_table
from mammocast.version import __version__

RECORD = "evaluation.json"


@dataclass(frozen=True)
class Call:
    """One call of an `evaluate_*` function. `inputs` are paths, or descriptions of tables in memory."""

    task: str
    inputs: Sequence[Path | str]
    options: Options
    dialect: Dialect
    out: Path | None

    @classmethod
    def of(
        cls,
        task: str,
        scores: Scores,
        tables: Iterable[TableSource | None],
        out: str | Path | None,
        options: Options,
        dialect: Dialect,
    ) -> Call:
        """Record a call, and check that its folder may be written before any work is done."""
        if not isinstance(options, Options):
            raise MammocastError(
                f"`options` is {options!r}. Give a mammocast.Options, such as Options(by='density')."
            )
        if out is None:
            return cls(task, (), options, dialect, None)
        sources = [
            *(run.source for run in runs_of(scores)),
            *(table for table in tables if table is not None),
        ]
        inputs = dict.fromkeys(path_of(source) or _described(source) for source in sources)
        call = cls(task, [*inputs], options, dialect, Path(out))
        require_replaceable(Path(out), call)
        return call

    def saved(self, analysis: Analysis) -> Evaluation:
        """Write the folder, if one was asked for, and return the results."""
        if self.out:
            write_evaluation(self.out, analysis, self)
        return Evaluation(**vars(analysis))

    def subject(self) -> dict[str, Any]:
        """What makes two runs the same evaluation, of which the later may replace the earlier."""
        options = self.options
        exams = [dict(options.where), options.split, options.per_breast, options.exclude_cancers_within]
        # These are listed only if they are given, so that a folder from an earlier release still matches.
        chosen = {
            name: getattr(options, name) for name in ("model", "weight", "endpoint", "keep_seen_patients")
        }
        exams += [f"{name}={value}" for name, value in chosen.items() if value != getattr(DEFAULTS, name)]
        inputs = {str(source.resolve()) if isinstance(source, Path) else source for source in self.inputs}
        return {"task": self.task, "inputs": sorted(inputs), "exams": exams}

    def settings(self) -> dict[str, Any]:
        return asdict(self.options) | {
            "column": dict(self.dialect.columns),
            "date_order": self.dialect.date_order,
        }


def _described(frame: TableSource) -> str:
    """A table in memory has no path, so its content tells it from another cohort's."""
    table = read_table(frame, ())
    return f"a data frame of {len(table):,} rows (checksum {short_hash(json.dumps(table.columns))})"


def require_replaceable(out: Path, call: Call) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    try:
        record = json.loads((out / RECORD).read_bytes())
        is_ours = record["subject"] == call.subject() and _files(out) <= {RECORD, *record["files"]}
    except OSError, ValueError, KeyError, TypeError:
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
        "sha256": {str(path): sha256_of(path) for path in call.inputs if isinstance(path, Path)},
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
