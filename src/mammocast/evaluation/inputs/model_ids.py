"""Which model made each row of a table of scores, by its column `models`."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mammocast.errors import MammocastError
from mammocast.exams.results import ModelId
from mammocast.models.card import ModelCard
from mammocast.models.folder import CARD_FILE, named_models, read_card
from mammocast.models.tasks import TASKS, Task

_ENTRY = re.compile(
    rf"(?:(?P<task>{'|'.join(TASKS)}): )?(?P<name>.+?)"
    rf"(?: (?P<fingerprint>[0-9a-f]{{12}}|[0-9a-f]*-[0-9a-f]{{6}}))?"
)
_FULL_FINGERPRINT = re.compile(r"[0-9a-f]+-[0-9a-f]+")
_SHORTEST_FINGERPRINT_TYPED = 6


def model_in_cell(cell: str, task: Task, suffix: str) -> ModelId | None:
    """The model behind the task's columns that end in `suffix`.

    A cell reads "detection: name fingerprint; risk: name fingerprint". The first release's service wrote no
    tasks, listed the detector first, and gave only the first part of each fingerprint.
    """
    entries = [entry for part in cell.split(";") if (entry := _ENTRY.fullmatch(part.strip()))]
    if any(entry["task"] for entry in entries):
        entries = [entry for entry in entries if entry["task"] == task]
    elif task == "risk":
        entries = entries[-1:]
    if suffix:
        entries = [entry for entry in entries[1:] if f"_{entry['name']}" == suffix]
    return ModelId(task, entries[0]["name"], entries[0]["fingerprint"] or "") if entries else None


def has_full_fingerprint(model: ModelId) -> bool:
    """Whether the fingerprint covers the weights and the calibration, so that the name does not matter."""
    return bool(_FULL_FINGERPRINT.fullmatch(model.fingerprint))


def is_same_model(first: ModelId, second: ModelId) -> bool:
    """A model that was calibrated keeps its weights, so their hash identifies it only with its name."""
    if has_full_fingerprint(first) and has_full_fingerprint(second):
        return first.fingerprint == second.fingerprint
    shorter, longer = sorted((first.fingerprint, second.fingerprint), key=len)
    return first.name == second.name and shorter in (longer, longer.partition("-")[0])


def described(model: ModelId | None) -> str:
    return f"{model.name} {model.fingerprint}".strip() if model else "a model that the table does not name"


class ModelChoice(NamedTuple):
    """A model that the user asked for. `card` is set if she gave its folder."""

    text: str
    card: ModelCard | None = None

    @classmethod
    def of(cls, text: str) -> ModelChoice:
        return cls(text, read_card(Path(text)) if (Path(text) / CARD_FILE).is_file() else None)

    def fits(self, model: ModelId | None) -> bool:
        if model is None:
            return False
        if self.card:
            return is_same_model(self.card.model_id, model)
        text = self.text.casefold()
        is_fingerprint = len(text) >= _SHORTEST_FINGERPRINT_TYPED and model.fingerprint.startswith(text)
        return is_fingerprint or text in (model.name.casefold(), described(model).casefold())


def card_of(model: ModelId, known: Iterable[ModelCard]) -> ModelCard | None:
    """Find the model's card among those known, or else among the bundled and installed models."""
    for cards in (known, _installed_cards()):
        fitting = [card for card in cards if card.task == model.task and is_same_model(card.model_id, model)]
        if fitting:
            return max(fitting, key=lambda card: card.name == model.name)
    return None


def _installed_cards() -> Iterator[ModelCard]:
    for folder in named_models().values():
        with suppress(MammocastError):  # A damaged model that nobody asked for must not stop an evaluation.
            yield read_card(folder)
