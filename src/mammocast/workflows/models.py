"""Finding and loading models by name or folder."""

from collections.abc import Collection
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from mammocast.errors import MammocastError, ModelUnavailableError
from mammocast.nn.card import ModelCard, Task
from mammocast.nn.folder import find_model, named_models, projector_in, read_card
from mammocast.workflows.name_lists import chosen_names

if TYPE_CHECKING:
    from mammocast.detection.model import Detector
    from mammocast.risk.model import RiskModel

DEFAULT_DETECTOR = "starter"
DEFAULT_RISK_MODEL = "mirai"
MIRAI_IS_MISSING = "mirai is not installed; run `mammocast models get mirai`"


def list_models() -> dict[Path, ModelCard]:
    """The bundled and installed models, by folder."""
    return {folder: read_card(folder) for folder in named_models().values()}


def mirai_snapshots_folder() -> Path:
    """Where Mirai's own software keeps its files."""
    return Path.home() / ".mirai" / "snapshots"


def load_detector(model: str | Path = DEFAULT_DETECTOR, device: str = "auto") -> "Detector":
    folder = folder_for("detection", model)
    from mammocast.detection.model import Detector
    from mammocast.nn.devices import choose_device

    return Detector.load(folder, choose_device(device))


def load_risk_model(model: str | Path = DEFAULT_RISK_MODEL, device: str = "auto") -> "RiskModel":
    """Without an installed `mirai`, a copy of its files in the home folder is converted in memory."""
    if model == DEFAULT_RISK_MODEL and model not in named_models() and mirai_snapshots_folder().is_dir():
        from mammocast.workflows.mirai import load_home_snapshots

        if converted := load_home_snapshots(device):
            return converted
    folder = folder_for("risk", model)
    from mammocast.nn.devices import choose_device
    from mammocast.risk.model import RiskModel

    projector = projector_in(folder)
    return RiskModel.load(
        folder, choose_device(device), load_detector(projector, device) if projector else None
    )


def parse_tasks(
    tasks: str | Collection[str] | None, for_detection: object, for_risk: object
) -> tuple[Task, ...]:
    """The last two are true if an option was given for that task."""
    asked = chosen_names(tasks, get_args(Task), "--tasks")
    if (for_risk and "risk" not in asked) or (for_detection and "detection" not in asked):
        raise MammocastError(f"An option was given for a task that --tasks {','.join(asked)} leaves out.")
    return asked


def load_models(
    tasks: Collection[Task],
    detector: "str | Path | Detector | None",
    risk_model: "str | Path | RiskModel | None",
    needs_risk: bool,
    device: str,
) -> "tuple[Detector | None, RiskModel | None]":
    """Each task's model, by default the default one. Unless risk is needed, `mirai` may be absent."""
    if "risk" in tasks and risk_model is None:
        with nullcontext() if needs_risk else suppress(ModelUnavailableError):
            risk_model = load_risk_model(device=device)
    if isinstance(risk_model, str | Path):
        risk_model = load_risk_model(risk_model, device)
    detector = detector or (DEFAULT_DETECTOR if "detection" in tasks else None)
    return load_detector(detector, device) if isinstance(detector, str | Path) else detector, risk_model


def folder_for(task: Task, model: str | Path) -> Path:
    if model == DEFAULT_RISK_MODEL and model not in named_models():
        raise ModelUnavailableError(f"The risk model {MIRAI_IS_MISSING}.")
    folder = find_model(model)
    if (card := read_card(folder)).task != task:
        raise MammocastError(f"{model} is a {card.task} model, but was given as the {task} model.")
    return folder
