"""The files that describe a whole run: its tables, its list of exams and `run.json`."""

import json
import platform
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path

from mammocast.exams.result_files import RUN_RECORD
from mammocast.files import write_text
from mammocast.reports import exam_list, tables
from mammocast.scoring.jobs import library_versions
from mammocast.scoring.output_folder import resolved
from mammocast.scoring.predictions import Predictions
from mammocast.version import __version__

RESULTS_FORMAT_VERSION = 3


class RunRecord:
    """Collects what `run.json` says of a run, and times its steps."""

    def __init__(self, inputs: Sequence[Path], settings: Mapping[str, object]) -> None:
        self.inputs, self._settings = inputs, settings
        self._started, self._clock = datetime.now(UTC), time.perf_counter()
        self._seconds: dict[str, float] = {}

    def end_step(self, name: str) -> None:
        self._seconds[name] = time.perf_counter() - self._clock - sum(self._seconds.values())

    def write(self, folder: Path, predictions: Predictions) -> None:
        seconds = self._seconds | {"total": time.perf_counter() - self._clock}
        cards = {key: card.model_dump(mode="json") for key, card in tables.by_key(predictions.cards).items()}
        record = {
            "format_version": RESULTS_FORMAT_VERSION,
            "versions": {"mammocast": __version__, "python": platform.python_version()} | library_versions(),
            "started": self._started.isoformat(timespec="seconds"),
            "inputs": resolved(self.inputs),
            "settings": self._settings,
            "models": cards,
            "exams": len(predictions.exams),
            "exams_reused": predictions.reused,
            "skipped_files": len(predictions.skipped),
            "warnings": predictions.warnings,
            "seconds": {step: round(duration, 3) for step, duration in seconds.items()},
        }
        write_text(folder / RUN_RECORD, json.dumps(record, indent=2) + "\n")


def write_summaries(
    folder: Path, predictions: Predictions, keys: Sequence[str], *, report: bool, vectors: bool
) -> None:
    """`keys` name the folders of the exams' pages."""
    exams, cards = predictions.exams, predictions.cards
    tables.write_results(folder, exams, cards)
    tables.write_skipped(folder, predictions.skipped)
    if risk_card := tables.by_key(cards).get("risk"):
        tables.write_risk_explanations(folder, exams, risk_card.architecture.get("risk_factors", ()))
    if vectors:
        tables.write_vectors(folder, exams)
    if report:
        exam_list.write_index(folder, exams, keys, predictions.skipped, cards)
