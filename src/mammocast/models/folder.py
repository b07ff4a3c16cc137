"""Model folders: a card in `model.json` and tensors in `weights.safetensors`. No pickle is involved."""

import json
import shutil
from os import PathLike
from pathlib import Path

import platformdirs
from pydantic import ValidationError

from mammocast.errors import MammocastError, ModelUnavailableError
from mammocast.files import atomic_path, require_new_folder, sha256_of
from mammocast.models.card import FORMAT_VERSION, ModelCard, Settings
from mammocast.models.tasks import Task

CARD_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
# Within a risk model that takes tomosynthesis: the detector that projects its volumes.
PROJECTOR_FOLDER = "projector"
BUNDLED_MODELS = Path(__file__).parents[1] / "bundled"
# The published models that `mammocast models get` installs.
DOWNLOADABLE: dict[str, Task] = {"mirai": "risk", "gmic": "detection"}


def installed_models_folder() -> Path:
    return platformdirs.user_data_path("mammocast", appauthor=False) / "models"


def work_folder(out: Path) -> Path:
    """Holds a training's cache, checkpoints and curves. It may be deleted once the model exists."""
    return out.resolve().with_name(f"{out.resolve().name}.training")


def projector_in(folder: Path) -> Path | None:
    return folder / PROJECTOR_FOLDER if (folder / PROJECTOR_FOLDER).is_dir() else None


def named_models() -> dict[str, Path]:
    """Bundled and installed models, by name."""
    cards = (*installed_models_folder().glob(f"[!.]*/{CARD_FILE}"), *BUNDLED_MODELS.glob(f"*/{CARD_FILE}"))
    return {card.parent.name: card.parent for card in sorted(cards, key=lambda card: card.parent.name)}


def find_model(model: str | Path) -> Path:
    """A name, or else a folder. A folder that shares a model's name is reached as `./name`."""
    if not isinstance(model, str | PathLike):
        raise MammocastError(f"Give the model's name or folder here, not a {type(model).__name__}.")
    named = named_models()
    if isinstance(model, str) and model in named:
        return named[model]
    if (Path(model) / CARD_FILE).is_file():
        return Path(model)
    if isinstance(model, str) and model in DOWNLOADABLE:
        raise ModelUnavailableError(f"The {DOWNLOADABLE[model]} model {not_installed(model)}.")
    raise ModelUnavailableError(
        f"{model} is neither a model's name ({', '.join(named)}) nor a folder that holds {CARD_FILE}."
    )


def read_card(folder: Path) -> ModelCard:
    try:
        content = json.loads((folder / CARD_FILE).read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise MammocastError(f"The model in {folder} was made by a newer mammocast. Upgrade mammocast.")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise MammocastError(f"{folder / CARD_FILE} is not a model card ({error}). Copy it again.") from None
    return parse_settings(ModelCard, content, folder)


def parse_settings[S: Settings](kind: type[S], content: object, origin: Path) -> S:
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        raise MammocastError(f"{origin}: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def verified_weights(folder: Path, card: ModelCard) -> Path:
    """The model's weights file, once its hash has been compared with the card's."""
    path = folder / WEIGHTS_FILE
    if not path.is_file() or sha256_of(path) != card.weights_sha256:
        raise MammocastError(f"{path} is missing, or is not the file that its card describes. Copy it again.")
    return path


def save_model(
    folder: str | Path, card: ModelCard, weights: bytes | Path, projector: Path | None = None
) -> ModelCard:
    """Write a new model folder, whole or not at all.

    Args:
        folder: Where to write it. It must not exist yet, or be empty.
        card: The model's card. The hash of the weights is filled in.
        weights: The content of a safetensors file, or the path of one.
        projector: The folder of the detector that projects volumes for a risk model.

    Returns:
        The card as it was written.

    Example:
        ```python
        mammocast.save_model("my-model", card, safetensors.numpy.save({"kernel": kernel}))
        ```
    """
    require_new_folder(folder := Path(folder))
    with atomic_path(folder.resolve()) as draft:
        draft.mkdir()
        if projector:
            (draft / PROJECTOR_FOLDER).mkdir()
            for name in (CARD_FILE, WEIGHTS_FILE):
                shutil.copyfile(projector / name, draft / PROJECTOR_FOLDER / name)
        (draft / WEIGHTS_FILE).write_bytes(weights.read_bytes() if isinstance(weights, Path) else weights)
        card = card.model_copy(update={"weights_sha256": sha256_of(draft / WEIGHTS_FILE)})
        (draft / CARD_FILE).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
    return card


def not_installed(name: str) -> str:
    return f"{name} is not installed; run `mammocast models get {name}`"


def folder_for(task: Task, model: str | Path) -> Path:
    """The folder of a model that is given by name or by path, and that must do this task."""
    folder = find_model(model)
    if (card := read_card(folder)).task != task:
        raise MammocastError(f"{model} is a {card.task} model, but was given as the {task} model.")
    return folder
