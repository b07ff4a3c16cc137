"""Cancer detection and five-year risk from mammograms, for research."""

from importlib import import_module
from typing import TYPE_CHECKING

from mammocast.errors import MammocastError
from mammocast.version import __version__

if TYPE_CHECKING:
    from mammocast.evaluation.options import Options
    from mammocast.exams.archive import inspect
    from mammocast.scoring.predictions import Predictions
    from mammocast.tables.dialect import Dialect
    from mammocast.workflows.build_cohort import build_cohort
    from mammocast.workflows.calibrate import calibrate
    from mammocast.workflows.evaluate import evaluate_detection, evaluate_readers, evaluate_risk
    from mammocast.workflows.import_cohort import import_cohort
    from mammocast.workflows.models import load_detector, load_risk_model
    from mammocast.workflows.predict import predict
    from mammocast.workflows.train_detector import train_detector
    from mammocast.workflows.train_risk import train_risk

__all__ = [
    "Dialect",
    "MammocastError",
    "Options",
    "Predictions",
    "__version__",
    "build_cohort",
    "calibrate",
    "evaluate_detection",
    "evaluate_readers",
    "evaluate_risk",
    "import_cohort",
    "inspect",
    "load_detector",
    "load_risk_model",
    "predict",
    "train_detector",
    "train_risk",
]

_HOMES = {
    "Dialect": "tables.dialect",
    "Options": "evaluation.options",
    "Predictions": "scoring.predictions",
    "build_cohort": "workflows.build_cohort",
    "calibrate": "workflows.calibrate",
    "evaluate_detection": "workflows.evaluate",
    "evaluate_readers": "workflows.evaluate",
    "evaluate_risk": "workflows.evaluate",
    "import_cohort": "workflows.import_cohort",
    "inspect": "exams.archive",
    "load_detector": "workflows.models",
    "load_risk_model": "workflows.models",
    "predict": "workflows.predict",
    "train_detector": "workflows.train_detector",
    "train_risk": "workflows.train_risk",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import mammocast` and `--help` stay quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mammocast' has no attribute {name!r}")
    return getattr(import_module(f"mammocast.{_HOMES[name]}"), name)
