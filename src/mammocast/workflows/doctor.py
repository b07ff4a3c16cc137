"""`doctor`: what this machine has, and whether it scores a phantom correctly."""

import platform
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from mammocast.errors import MammocastError
from mammocast.exams.results import ExamResult
from mammocast.models.folder import named_models, read_card, verified_weights
from mammocast.nn.inference.cores import core_count
from mammocast.nn.inference.devices import choose_engine
from mammocast.nn.inference.engine import Engine
from mammocast.nn.inference.fast import lanes, loops
from mammocast.scoring.jobs import library_versions
from mammocast.version import __version__
from mammocast.workflows.models import load_detector, load_risk_model
from mammocast.workflows.phantom import write_phantoms
from mammocast.workflows.predict import predict

_PHANTOM_ROWS = 800
_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Checkup:
    """What `doctor` found.

    Attributes:
        facts: A line of text for each topic, such as "Versions" or "GPU". It is meant for people to read.
        problems: What stops a model from scoring, or would make its numbers wrong. Empty if all is well.
    """

    facts: dict[str, str]
    problems: tuple[str, ...]


def doctor(device: str = "auto") -> Checkup:
    """Describe this machine and its models, and check that it scores a phantom exam as plain PyTorch does.

    Args:
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The versions, cores, vector instructions, GPU check, models and phantom's scores, and any problems.

    Example:
        ```python
        checkup = mammocast.doctor()
        print(checkup.facts["GPU"], checkup.problems)
        ```
    """
    versions = {"mammocast": __version__, "Python": platform.python_version(), **library_versions()}
    engine, problems = choose_engine(device), list[str]()
    facts = {
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
        "System": platform.platform(),
        "Cores in use": str(core_count()),
        "Vector instructions": f"{lanes.instruction_set()}, with {lanes.LANES} floats at a time",
        "Compiled loops": _cache_of_loops(),
        "GPU": _gpu(engine, device),
        "Models": ", ".join(_model(name, folder, problems) for name, folder in named_models().items()),
    }
    try:
        facts["Phantom"] = _scored_phantom(device, problems)
    except (MammocastError, OSError) as error:
        problems.append(f"The phantom could not be scored: {error}")
    return Checkup(facts, tuple(problems))


def _cache_of_loops() -> str:
    folder = loops.convolve_tiles.stats.cache_path  # type: ignore[attr-defined]
    if folder:
        return f"kept in {folder}"
    return "compiled again in each run. To keep them, set NUMBA_CACHE_DIR to a folder that you can write to"


def _gpu(engine: Engine, asked: str) -> str:
    if engine.notes:
        return engine.notes[0]
    if engine.device.type == "cuda":
        return f"{torch.cuda.get_device_name(engine.device)}, which agrees with the CPU"
    if asked == "cpu":
        return "not checked, since the CPU was asked for"
    if torch.version.cuda:
        return f"none was found, or its driver is too old for CUDA {torch.version.cuda}"
    return "none can be used, since this build of PyTorch has no CUDA"


def _model(name: str, folder: Path, problems: list[str]) -> str:
    try:
        verified_weights(folder, card := read_card(folder))
    except (MammocastError, OSError) as error:
        problems.append(f"The model {name} cannot be used: {error}")
        return f"{name} (damaged)"
    return f"{name} ({card.task})"


def _scored_phantom(device: str, problems: list[str]) -> str:
    """Plain PyTorch on the CPU is the reference, so the check holds for any release of the bundled models."""
    models: list[Any] = [load_detector("starter", device), load_risk_model("phantom-risk", device)]
    plain = [model.with_engine(Engine(torch.device("cpu"), plain=True)) for model in models]
    with tempfile.TemporaryDirectory() as folder:
        exam = write_phantoms(Path(folder) / "exam", cancer_fraction=1, rows=_PHANTOM_ROWS)
        start = time.perf_counter()
        found = _numbers(predict(exam, detector=models[0], risk_model=models[1]).exams[0])
        seconds = time.perf_counter() - start
        expected = _numbers(predict(exam, detector=plain[0], risk_model=plain[1]).exams[0])
    if not (gap := np.abs(np.subtract(found, expected)).max()) <= _TOLERANCE:
        problems.append(
            f"The phantom's scores differ from plain PyTorch's by {gap:.1e}. Do not score patients on this "
            "machine, and please report this output as a fault."
        )
    return (
        f"a detection score of {found[0]:.3f} and a five-year risk of {found[-1]:.1%}, in {seconds:.1f} s. "
        f"They differ from plain PyTorch's by {gap:.0e}"
    )


def _numbers(exam: ExamResult) -> list[float]:
    if exam.detection_score is None or exam.risk is None:
        raise MammocastError("; ".join(exam.notes))
    return [exam.detection_score, *(image.score or 0 for image in exam.images), *exam.risk.by_year]
