"""What a user gives as scores: a table, a folder of `predict`'s results, or those results in memory."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

from mammocast.errors import MammocastError, option
from mammocast.exams.result_files import EXAM_SCORES, RUN_RECORD
from mammocast.exams.results import ExamResult
from mammocast.models.card import ModelCard
from mammocast.models.folder import parse_settings
from mammocast.models.tasks import Task
from mammocast.tables.source import TableSource, is_frame, path_of

Scores = TableSource | Iterable[TableSource] | Mapping[str, TableSource]


@runtime_checkable
class ResultsInMemory(Protocol):
    """The parts of `Predictions` that an evaluation reads."""

    @property
    def cards(self) -> Sequence[ModelCard]: ...
    @property
    def exams(self) -> Sequence[ExamResult]: ...
    def to_polars(self, table: Any = ...) -> Any: ...


class RunRecord(NamedTuple):
    """The cards of a task's models, by the suffix of their columns, and whether risk factors were given."""

    cards: Mapping[str, ModelCard]
    has_risk_factors: bool = False


@dataclass(frozen=True, eq=False)
class Run:
    """A table of scores. `name` is the user's name for its model, if she gave one."""

    source: TableSource
    default_name: str
    name: str = ""

    @property
    def results(self) -> ResultsInMemory | None:
        return self.source if isinstance(self.source, ResultsInMemory) else None

    def file_beside(self, name: str) -> Path | None:
        """Another file that `predict` wrote into the same folder, if there is one."""
        path = path_of(self.source)
        is_there = path and path.name == EXAM_SCORES and path.with_name(name).is_file()
        return path.with_name(name) if path and is_there else None

    def table_beside(self, name: str) -> TableSource | None:
        """One of the tables of images or findings, by its file's name. None if it is absent or empty."""
        if self.results:
            frame = self.results.to_polars(Path(name).stem)
            return frame if len(frame) else None
        return path if (path := self.file_beside(name)) and _has_rows(path) else None

    def record(self, task: Task) -> RunRecord:
        """Read what `predict` recorded of the run. Without such a record, the result has no cards."""
        if self.results:
            cards = [card for card in self.results.cards if card.task == task]
            record = RunRecord({f"_{card.name}" * bool(at): card for at, card in enumerate(cards)})
        elif path := self.file_beside(RUN_RECORD):
            record = _read_record(path, task)
        else:
            return RunRecord({})
        if not record.cards:
            raise MammocastError(
                f"No {task} model was run for {self.default_name}. Run `predict` again, with {task} among "
                f"{option('tasks')}."
            )
        return record


def runs_of(scores: Scores) -> list[Run]:
    """A path may be written as NAME=PATH, and a mapping names each of its tables."""
    if isinstance(scores, Mapping):
        named = [(str(name), source) for name, source in scores.items()]
    elif path_of(scores) or is_frame(scores) or not isinstance(scores, Iterable):
        named = [("", scores)]
    else:
        named = [("", source) for source in scores]
    runs: dict[object, Run] = {}
    for name, source in named:
        if (path := path_of(source)) is None:
            frames = sum(path_of(run.source) is None for run in runs.values())
            runs.setdefault(
                (name, id(source)), Run(source, f"scores {frames + 1}" if frames else "scores", name)
            )
            continue
        if not name and "=" in str(path) and not path.exists():
            name, _, rest = str(source).partition("=")
            path = Path(rest)
        if path.is_dir() and not (path := path / EXAM_SCORES).is_file():
            raise MammocastError(
                f"{path.parent} holds no {EXAM_SCORES}. Give a folder of results, or a table."
            )
        default_name = path.resolve().parent.name if path.name == EXAM_SCORES else path.stem
        runs.setdefault((name.strip(), path), Run(path, default_name, name.strip()))
    return list(runs.values())


def damaged(path: Path) -> MammocastError:
    return MammocastError(f"{path} is not as `predict` wrote it. Restore it, or remove it.")


def _has_rows(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(file.readline() and file.readline().strip())


def _read_record(path: Path, task: Task) -> RunRecord:
    try:
        content = json.loads(path.read_bytes())
        cards = {
            key: card for key, card in content["models"].items() if key.partition("_")[0] == task and card
        }
        has_factors = task == "risk" and bool(content["settings"].get("risk_factors"))
    except ValueError, KeyError, TypeError, AttributeError:
        raise damaged(path) from None
    parsed = {key.removeprefix(task): parse_settings(ModelCard, card, path) for key, card in cards.items()}
    return RunRecord(parsed, has_factors)
