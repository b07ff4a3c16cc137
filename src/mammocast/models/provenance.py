"""What a newly trained model's card says of where it came from."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator

from mammocast.exams.exam import Image
from mammocast.models.card import ModelCard, Role, Settings
from mammocast.models.codes import LimitationCode
from mammocast.models.patients import record_patients
from mammocast.notes import Note

_REPLACED_BY_TRAINING = set(LimitationCode) - {LimitationCode.STATED}


def _stated(limitation: object) -> object:
    """A settings file may give a limitation as plain text, without a code."""
    return Note(LimitationCode.STATED, limitation) if type(limitation) is str else limitation


class CardText(Settings):
    """The `[card]` table of a settings file: what only the trainer can say.

    `is_public_data` says that anyone may know who the patients are, so that any machine can recognise them.
    """

    description: str = ""
    licence: str = "Not stated. The terms of its training data apply."
    data_credit: str = ""
    is_public_data: bool = False
    limitations: tuple[Annotated[Note, BeforeValidator(_stated)], ...] = ()


def provenance(
    data: str,
    images: Sequence[Image],
    text: CardText,
    parent: ModelCard | None,
    limitations: Iterable[Note],
    validated_on: Sequence[Image] = (),
) -> dict[str, Any]:
    """The fields of a new card that say where the model came from. `images` are those that it learned from.

    A fine-tuned model keeps its parent's terms, devices, patients and phantom mark. It also keeps the
    limitations that its parent's maker stated. Training has replaced the others.
    """
    data, licence, stated = f"{data} {text.data_credit}".strip(), text.licence, [*text.limitations]
    devices, has_phantoms = {image.device for image in images} - {""}, any(one.is_phantom for one in images)
    patients = [
        record_patients(role, (image.identity for image in seen), is_public=text.is_public_data)
        for role, seen in ((Role.TRAINING, images), (Role.VALIDATION, validated_on))
        if seen
    ]
    if parent:
        patients += parent.patients
        data += f" Fine-tuned from {parent.name}, which learned from {parent.training_data}"
        licence += f" Those of {parent.name} apply too: {parent.licence}"
        devices |= set(parent.training_devices)
        has_phantoms |= parent.trained_on_phantoms
        stated += [
            Note(limitation.code, f"Of {parent.name}, from which it was fine-tuned: {limitation}")
            for limitation in parent.limitations
            if limitation.code not in _REPLACED_BY_TRAINING
        ]
    return {
        "training_data": data,
        "licence": licence,
        "training_devices": tuple(sorted(devices)),
        "trained_on_phantoms": has_phantoms,
        "limitations": (*stated, *limitations),
        "patients": tuple(dict.fromkeys(patients)),
    }
