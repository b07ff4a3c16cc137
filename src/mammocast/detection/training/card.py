"""What a newly trained detector's card says of it."""

from collections.abc import Iterator, Sequence

from mammocast.datasets.labelled import LabelledImage
from mammocast.detection.settings import Role
from mammocast.detection.training.method import Outcome
from mammocast.detection.training.presets import Preset
from mammocast.detection.training.setup import LOADER
from mammocast.exams.exam import Kind
from mammocast.models.card import ModelCard
from mammocast.models.codes import LimitationCode
from mammocast.models.provenance import CardText, provenance
from mammocast.notes import Note

_ROLE_WORDS = {
    Role.MSP_MAKER: "projects tomosynthesis volumes",
    Role.THREE_D: "scores their projections",
    Role.SYNTHETIC: "scores synthetic 2D",
}


def unvalidated_card(
    name: str,
    recipe: Preset,
    text: CardText,
    seed: int,
    outcome: Outcome,
    dev: Sequence[LabelledImage],
    parent: ModelCard | None,
) -> ModelCard:
    """The card without its threshold and accuracy, which need a detector that has a card."""
    assert outcome.ensemble
    images, assembly = outcome.learnt_from, outcome.ensemble.assembly
    limitations = []
    if filled := [words for role, words in _ROLE_WORDS.items() if role not in assembly.roles]:
        listed = " and ".join(filter(None, (", ".join(filled[:-1]), filled[-1])))
        shared = f"The 2D model also {listed}, for want of training data for those roles."
        limitations.append(Note(LimitationCode.SHARED_ROLES, shared))
    return ModelCard(
        name=name,
        task="detection",
        loader=LOADER,
        description=text.description
        or "RetinaNet trained on patches, boxes and image labels, after Lotter et al. 2021.",
        architecture=assembly.model_dump(mode="json"),
        preprocessing=recipe.preprocessing.model_dump(exclude_none=True),
        image_kinds=tuple(Kind),
        training_settings=recipe.model_dump(mode="json", exclude={"architecture", "preprocessing"})
        | {"seed": seed, "steps_kept": outcome.histories},
        **provenance(
            " ".join(_datasets(images)),
            [labelled.image for labelled in images],
            text,
            parent,
            limitations,
            validated_on=[labelled.image for labelled in dev],
        ),
    )


def _datasets(images: Sequence[LabelledImage]) -> Iterator[str]:
    for dataset in sorted({labelled.dataset for labelled in images}):
        members = [labelled for labelled in images if labelled.dataset == dataset]
        patients = {labelled.image.identity.patient_id for labelled in members}
        cancers = sum(labelled.is_malignant for labelled in members)
        yield f"{dataset}: {len(members)} images ({cancers} with cancer) of {len(patients)} patients."
