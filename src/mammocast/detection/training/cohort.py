"""The labelled images that a detector learns from and is validated on."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mammocast.cohort.pathology import Pathology
from mammocast.cohort.splits import Split
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.labelled import LabelledImage, read_labelled_images, with_patient_splits
from mammocast.detection.training.presets import Preset
from mammocast.errors import MammocastError
from mammocast.exams.exam import Skipped, commonest_reasons
from mammocast.notes import Note
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource


class TrainingCohort(NamedTuple):
    """The images of the train and dev splits that have a pathology, and those that were left out."""

    images: list[LabelledImage]
    skipped: list[Skipped]

    @property
    def dev(self) -> list[LabelledImage]:
        return [image for image in self.images if image.split == Split.DEV]


def read_training_cohort(
    tables: TableSource | Iterable[TableSource], recipe: Preset, dialect: Dialect
) -> TrainingCohort:
    """Read and split the tables. A cohort that could not be validated is refused before any training."""
    images, skipped = read_labelled_images(tables, dialect)
    _require_datasets([*recipe.sampling.dataset_weights, *recipe.threshold_datasets], images)
    images = [
        image for image in with_patient_splits(images, recipe.dev_fraction) if image.split != Split.TEST
    ]
    unlabelled = Note(TrainingCode.NO_LABEL, "it has no pathology")
    skipped += [Skipped.from_image(image.image, unlabelled) for image in images if not image.pathology]
    cohort = TrainingCohort([image for image in images if image.pathology], skipped)
    require_validation_patients(cohort.dev, recipe, skipped)
    return cohort


def require_validation_patients(
    dev: Sequence[LabelledImage], recipe: Preset, skipped: Sequence[Skipped]
) -> None:
    cancer_patients = {image.image.identity.patient_id for image in dev if image.is_malignant}
    others = [image for image in dev if image.image.identity.patient_id not in cancer_patients]
    if not cancer_patients or not others:
        raise MammocastError(
            "Validation needs patients with and without cancer. Add patients, or give some of each "
            f"the split_group dev.{commonest_reasons(skipped)}"
        )
    if recipe.threshold_datasets and not any(
        image.dataset in recipe.threshold_datasets and image.pathology == Pathology.NORMAL for image in others
    ):
        raise MammocastError(
            f"The threshold is to be set on {' and '.join(recipe.threshold_datasets)}, where no validation "
            "patient is normal. Give some the split_group dev, or remove the setting threshold_datasets."
        )


def _require_datasets(names: Sequence[str], images: Sequence[LabelledImage]) -> None:
    known = sorted({image.dataset for image in images})
    if unknown := [name for name in names if name not in known]:
        raise MammocastError(
            f"The settings name the data set {unknown[0]!r}, but the tables hold {', '.join(known)}."
        )
