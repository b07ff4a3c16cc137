"""The interface that every model meets. Scoring, the service and Ray know models through nothing else."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from mammocast.cohort.risk_factors import RiskFactors
from mammocast.exams.exam import Exam, Identity, Image, Skipped
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.exams.results import Assessment
from mammocast.models.card import ModelCard
from mammocast.notes import Note


@dataclass(frozen=True)
class PreparedExam[Prepared]:
    """An exam after one model has seen its images.

    Attributes:
        exam: Its headers, and the files that they ruled out.
        prepared: What the model's `prepare` returned for each image, in the order of the exam's images.
        refused: Why each of the other images was not prepared.
        factors: The patient's known risk factors, if any were given.
        earlier: Whatever the model appended here for the same patient's earlier exams.
    """

    exam: Exam
    prepared: Mapping[Image, Prepared]
    refused: Mapping[Image, Note]
    factors: RiskFactors | None = None
    earlier: list[tuple[Identity, Any]] = field(default_factory=list)

    @property
    def refused_files(self) -> tuple[Skipped, ...]:
        """The refused images as skipped files, in the order of the exam's images."""
        images = (image for image in self.exam.images if image in self.refused)
        return tuple(Skipped.from_image(image, self.refused[image]) for image in images)


class Model[Prepared](ABC):
    """A trained model. Several threads call it at once, so scoring must change nothing in it.

    Attributes:
        card: What the model is and which images it takes.
        takes_one_image_a_view: Whether it is offered only the best usable image of each view.
        uses_priors: Whether it must see a patient's exams one after another, the earliest first.
    """

    card: ModelCard
    takes_one_image_a_view: bool = False
    uses_priors: bool = False

    def refusal(self, image: Image) -> Note | None:
        """Say from an image's header why it must not be scored, or return None to accept it."""
        return self.card.refusal(image)

    @abstractmethod
    def prepare(self, mammogram: Mammogram) -> Prepared:
        """Do all the work that needs one image's pixels, or raise `UnusableImageError` to refuse it."""

    @abstractmethod
    def finish(self, exam: PreparedExam[Prepared]) -> Mapping[str, float] | Note | Assessment:
        """Combine the prepared images into the exam's numbers.

        Return the raw numbers by their column in `exam_scores.csv`, or a `Note` that says why there are none.
        mammocast then applies the card's calibration, threshold and notes. A whole `Assessment`, which
        mammocast's own models return, is taken as it is.
        """

    def on(self, device: str) -> Self:
        """The model on a cluster worker's device, "cpu" or "cuda". By default it stays as it is."""
        return self

    def scoring_settings(self) -> object:
        """Everything that shapes the model's numbers. Exams are scored again when its `repr` changes."""
        return self.card
