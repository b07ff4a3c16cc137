"""Cancer detection and five-year risk from mammograms, for research."""

from importlib import import_module
from typing import TYPE_CHECKING

from mammocast.errors import MammocastError
from mammocast.version import __version__

if TYPE_CHECKING:
    from mammocast.cohort.dialect import Dialect
    from mammocast.workflows.inputs import inspect
    from mammocast.workflows.models import load_detector, load_risk_model
    from mammocast.workflows.predict import Predictions, predict
    from mammocast.workflows.train_detector import train_detector

__all__ = [
    "Dialect",
    "MammocastError",
    "Predictions",
    "__version__",
    "inspect",
    "load_detector",
    "load_risk_model",
    "predict",
    "train_detector",
]

_HOMES = {
    "Dialect": "cohort.dialect",
    "Predictions": "workflows.predict",
    "inspect": "workflows.inputs",
    "load_detector": "workflows.models",
    "load_risk_model": "workflows.models",
    "predict": "workflows.predict",
    "train_detector": "workflows.train_detector",
}


def __getattr__(name: str) -> object:
    """Import on first use, so that `import mammocast` and `--help` stay quick."""
    if name not in _HOMES:
        raise AttributeError(f"module 'mammocast' has no attribute {name!r}")
    return getattr(import_module(f"mammocast.{_HOMES[name]}"), name)
