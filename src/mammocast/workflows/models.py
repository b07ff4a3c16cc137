"""Listing and loading models by name or folder."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from copy import copy
from itertools import chain, count
from pathlib import Path
from typing import Any

from mammocast.errors import MammocastError, ModelUnavailableError, option
from mammocast.models.card import ModelCard
from mammocast.models.codes import ModelCode
from mammocast.models.folder import folder_for, named_models, not_installed, read_card
from mammocast.models.interface import Model
from mammocast.models.loading import load_model
from mammocast.models.tasks import TASKS, Task
from mammocast.name_lists import chosen_names
from mammocast.notes import Note
from mammocast.tables.table import column_key

# A model's name, its folder, or a model that has been loaded already.
ModelLike = str | Path | Model[Any]


def list_models() -> dict[Path, ModelCard]:
    """List the bundled and installed models.

    Returns:
        Each model's card, by its folder. The folder's name is the name to give to `predict`.

    Example:
        ```python
        print([card.name for card in mammocast.list_models().values()])
        ```
    """
    return {folder: read_card(folder) for folder in named_models().values()}


def load_detector(model: str | Path = "starter", device: str = "auto") -> Model[Any]:
    """Load a detector once, to give it to many calls of `predict`.

    Args:
        model: A model's name or folder.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The model, with its `card`. Threads may share it.

    Example:
        ```python
        detector = mammocast.load_detector("starter")
        predictions = mammocast.predict("export/", detector=detector)
        ```
    """
    return _loaded("detection", model, device)


def load_risk_model(model: str | Path = "mirai", device: str = "auto") -> Model[Any]:
    """Load a risk model once, to give it to many calls of `predict`.

    Args:
        model: A model's name or folder. While `mirai` is not installed, the copy that Mirai's own software
            keeps in the home folder is converted in memory.
        device: "auto", "cpu", "cuda" or "cuda:N".

    Returns:
        The model, with its `card`. Threads may share it.

    Example:
        ```python
        risk_model = mammocast.load_risk_model("phantom-risk")
        ```
    """
    return _loaded("risk", model, device)


def chosen_tasks(tasks: str | Collection[str] | None, configured: Collection[Task]) -> tuple[Task, ...]:
    """The tasks to run. `configured` are those for which the caller gave a model or another option."""
    asked = chosen_names(tasks, [*TASKS], option("tasks"))
    if left_out := [task for task in configured if task not in asked]:
        raise MammocastError(f"An option was given for {left_out[0]}, but {option('tasks')} leaves it out.")
    return asked


def as_models(given: ModelLike | Iterable[ModelLike] | None) -> tuple[ModelLike, ...]:
    """One model, several or none, as a tuple."""
    is_several = isinstance(given, Iterable) and not isinstance(given, str | Model)
    models: tuple[Any, ...] = () if given is None else tuple(given) if is_several else (given,)  # type: ignore[arg-type]
    for model in models:
        if not isinstance(model, str | Path | Model):
            raise MammocastError(
                f"A model was given as a {type(model).__name__}. Give its name, its folder, or an instance "
                "of mammocast.Detector or mammocast.Model."
            )
    return models


def load_models(
    chosen: Mapping[Task, Sequence[ModelLike]], required: Collection[Task], device: str
) -> tuple[tuple[Model[Any], ...], tuple[Note, ...]]:
    """Load each task's models, or its default model where none is chosen.

    A task that is not `required` may lack its default model. It then gets one of the returned notes.
    """
    models, notes = [], []
    for task, given in chosen.items():
        default = TASKS[task].default_model
        try:
            models += _told_apart(_loaded(task, model, device) for model in given or [default])
        except ModelUnavailableError:
            if given or task in required:
                raise
            notes.append(Note(ModelCode.MODEL_NOT_INSTALLED, f"no {task}: {not_installed(default)}"))
    return tuple(models), tuple(notes)


def _told_apart(models: Iterable[Model[Any]]) -> list[Model[Any]]:
    """Keep a model that was given twice once, and number the names that would make the same columns."""
    cards: list[ModelCard] = []
    by_name: dict[str, Model[Any]] = {}
    for model in models:
        if (card := model.card) in cards:
            continue
        cards.append(card)
        names = chain([card.name], (f"{card.name}-{number}" for number in count(2)))
        name = next(name for name in names if column_key(name) not in by_name)
        if name != card.name:
            model = copy(model)  # the caller's model keeps its name
            model.card = card.model_copy(update={"name": name})
        by_name[column_key(name)] = model
    return list(by_name.values())


def _loaded(task: Task, model: ModelLike, device: str) -> Model[Any]:
    if isinstance(model, Model):
        if model.card.task != task:
            raise MammocastError(
                f"{model.card.name} is a {model.card.task} model, but was given as the {task} model."
            )
        return model
    if task == "risk" and model == TASKS[task].default_model and model not in named_models():
        from mammocast.risk.mirai.home import load_home_copy

        if converted := load_home_copy(device):
            return converted
    return load_model(folder_for(task, model), device)
