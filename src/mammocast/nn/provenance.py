"""What a newly trained model's card says of where it came from."""

from collections.abc import Iterable, Sequence
from typing import Any

from mammocast.exams.exam import Image
from mammocast.nn.card import ModelCard, Settings


class CardText(Settings):
    """The `[card]` table of a settings file: what only the trainer can say."""

    description: str = ""
    licence: str = "Not stated. The terms of its training data apply."
    data_credit: str = ""
    limitations: tuple[str, ...] = ()


def provenance(
    data: str,
    images: Sequence[Image],
    text: CardText,
    parent: ModelCard | None,
    limitations: Iterable[str],
    outdated: str,
) -> dict[str, Any]:
    """Fields of the card. A fine-tuned model keeps its parent's terms, devices and phantom mark.

    It keeps the parent's limitations too, but for those that hold the words `outdated`.
    """
    data, licence, stated = f"{data} {text.data_credit}".strip(), text.licence, [*text.limitations]
    devices, has_phantoms = {image.device for image in images} - {""}, any(one.is_phantom for one in images)
    if parent:
        data += f" Fine-tuned from {parent.name}, which learned from {parent.training_data}"
        licence += f" Those of {parent.name} apply too: {parent.licence}"
        devices |= set(parent.training_devices)
        has_phantoms |= parent.trained_on_phantoms
        if lasting := [one for one in parent.limitations if outdated not in one]:
            stated.append(f"Of {parent.name}, from which it was fine-tuned: {' '.join(lasting)}")
    return {
        "training_data": data,
        "licence": licence,
        "training_devices": tuple(sorted(devices)),
        "trained_on_phantoms": has_phantoms,
        "limitations": (*stated, *limitations),
    }
