"""What a newly trained detector's card says of it."""

from collections.abc import Iterator, Sequence

from mammocast.cohort.labelled import LabelledImage
from mammocast.detection.settings import Preset, Role
from mammocast.detection.training import Outcome
from mammocast.exams.exam import Kind
from mammocast.nn.card import ModelCard, Settings

_ROLE_WORDS = {
    Role.MSP_MAKER: "projects tomosynthesis volumes",
    Role.THREE_D: "scores their projections",
    Role.SYNTHETIC: "scores synthetic 2D",
}
_UNKNOWN_LICENCE = "Not stated. The terms of its training data apply."


class CardText(Settings):
    """The `[card]` table of a settings file: what only the trainer can say."""

    description: str = "RetinaNet trained on patches, boxes and image labels, after Lotter et al. 2021."
    licence: str = _UNKNOWN_LICENCE
    data_credit: str = ""
    limitations: tuple[str, ...] = ()


def unvalidated_card(
    name: str, recipe: Preset, text: CardText, seed: int, outcome: Outcome, parent: ModelCard | None
) -> ModelCard:
    """A fine-tuned model keeps its parent's terms, devices and phantom mark."""
    assert outcome.committee
    images, assembly = outcome.learnt_from, outcome.committee.assembly
    data, licence = " ".join([*_datasets(images), text.data_credit]).strip(), text.licence
    devices, limitations = {one.image.device for one in images} - {""}, [*text.limitations]
    if parent:
        data += f" Fine-tuned from {parent.name}, which learned from {parent.training_data}"
        licence += f" Those of {parent.name} apply too: {parent.licence}"
        devices |= set(parent.training_devices)
        if inherited := [one for one in parent.limitations if "for want of training data" not in one]:
            limitations.append(f"Of {parent.name}, from which it was fine-tuned: {' '.join(inherited)}")
    if filled := [words for role, words in _ROLE_WORDS.items() if role not in assembly.roles]:
        listed = " and ".join(filter(None, (", ".join(filled[:-1]), filled[-1])))
        limitations.append(f"The 2D model also {listed}, for want of training data for those roles.")
    return ModelCard(
        name=name,
        task="detection",
        description=text.description,
        licence=licence,
        architecture=assembly.model_dump(mode="json"),
        preprocessing=recipe.preprocessing.model_dump(),
        image_kinds=tuple(Kind),
        training_data=data,
        training_devices=tuple(sorted(devices)),
        training_settings=recipe.model_dump(exclude={"architecture", "preprocessing"})
        | {"seed": seed, "steps_kept": outcome.histories},
        trained_on_phantoms=any(one.image.is_phantom for one in images)
        or bool(parent and parent.trained_on_phantoms),
        limitations=tuple(limitations),
    )


def _datasets(images: Sequence[LabelledImage]) -> Iterator[str]:
    for dataset in sorted({one.dataset for one in images}):
        members = [one for one in images if one.dataset == dataset]
        patients = {one.image.identity.patient_id for one in members}
        cancers = sum(one.is_malignant for one in members)
        yield f"{dataset}: {len(members)} images ({cancers} with cancer) of {len(patients)} patients."
