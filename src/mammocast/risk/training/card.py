"""What a newly trained risk model's card says of it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mammocast.exams.exam import Kind
from mammocast.models.card import ModelCard
from mammocast.models.codes import LimitationCode, ModelCode
from mammocast.models.limitations import calibration_limitations
from mammocast.models.provenance import CardText, provenance
from mammocast.models.thresholds import has_whole_years
from mammocast.notes import Note
from mammocast.risk.settings import Method
from mammocast.risk.training import validation
from mammocast.risk.training.examples import Examples
from mammocast.risk.training.presets import Preset
from mammocast.risk.training.stages import Outcome

_DESCRIPTIONS = {
    Method.MIRAI: "Mirai's method",
    Method.IMAGE_ONLY: "Image-Only DL, which scores each view alone",
    Method.HYBRID: "Hybrid DL, which scores each view with the risk factors",
}


def new_card(
    name: str, recipe: Preset, text: CardText, seed: int, outcome: Outcome, parent: ModelCard | None
) -> ModelCard:
    examples, method = outcome.examples, outcome.architecture.method
    images, dev_images = (
        [
            replace(image, identity=examples.exams[row].exam.identity)
            for row in np.unique(examples.visits[rows])
            for image in examples.views[row]
        ]
        for rows in (examples.train, examples.dev)
    )
    # A calibration on phantoms is as unfit for real patients as weights are.
    has_phantoms = any(image.is_phantom for views in examples.views for image in views)
    modes = [True] if method == Method.HYBRID else [False, True][: 1 + examples.is_known[examples.dev].any()]
    head = outcome.network.aggregator.eval()
    raw = {mode: validation.raw_risks(head, outcome.features, examples, with_factors=mode) for mode in modes}
    dev = f"{'phantom ' * has_phantoms}development patients"
    fitted = validation.validated(examples, raw, recipe.specificity, dev)
    is_flat = fitted["calibration"].slopes[-1] == validation.LEAST_SLOPE
    kinds = {image.kind for image in images} | set(parent.image_kinds if parent else ())
    origin = provenance(
        f"{_counted(examples, examples.train)}.",
        images,
        text,
        parent,
        _limitations(outcome),
        validated_on=dev_images,
    )
    origin["trained_on_phantoms"] |= has_phantoms
    flat = "the risk model could not rank its development patients, so this is about their average"
    notes = [Note(ModelCode.UNINFORMATIVE, flat)] * is_flat
    if parent:
        notes += [note for note in parent.exam_notes if note.code == ModelCode.UNVERIFIED_WEIGHTS]
    return ModelCard(
        name=name,
        task="risk",
        loader="mirai",
        description=text.description or f"{_DESCRIPTIONS[method]}, after Yala et al. 2021.",
        architecture=outcome.architecture.model_dump(mode="json"),
        preprocessing=recipe.preprocessing.model_dump(),
        image_kinds=tuple(kind for kind in Kind if kind in kinds),
        training_settings=recipe.model_dump(exclude={"architecture", "preprocessing"}, mode="json")
        | {"seed": seed, "steps_kept": outcome.steps_kept, "had_adversary": outcome.had_adversary},
        exam_notes=tuple(notes),
        **origin,
        **fitted,
    )


def with_projector(card: ModelCard, projector: ModelCard) -> ModelCard:
    """A model that carries a detector to project its volumes takes on that detector's terms and patients."""
    terms = f"{card.licence} Those of its projector, {projector.name}, apply too: {projector.licence}"
    patients = tuple(dict.fromkeys((*card.patients, *projector.patients)))
    return card.model_copy(update={"licence": terms, "patients": patients})


def _counted(examples: Examples, rows: np.typing.NDArray[np.intp]) -> str:
    patients = {examples.exams[row].patient for row in rows}
    cancers = examples.labels.event[rows].sum()
    return f"{len(rows):,} exams of {len(patients):,} patients, {cancers:,} with a cancer within five years"


def _limitations(outcome: Outcome) -> Iterator[Note]:
    examples = outcome.examples
    yield from calibration_limitations(
        _counted(examples, examples.dev),
        int(examples.labels.cancer_within(1)[examples.dev].sum()),
        is_risk=True,
        has_whole_years=has_whole_years(
            np.array([examples.exams[row].years_to_cancer for row in examples.dev.tolist()])
        ),
        others=["The calibration's patients also chose the checkpoints, so their figures are no test."],
    )
    if not outcome.had_adversary:
        yield Note(
            LimitationCode.NO_ADVERSARY, "No adversary was trained, so the risk may depend on the device."
        )
