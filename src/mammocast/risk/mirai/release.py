"""What MIT published: its files' hashes, the demo exam's risks and the model's card."""

from collections.abc import Sequence
from dataclasses import dataclass

from mammocast.exams.exam import Kind
from mammocast.exams.source import Source
from mammocast.models.card import (
    HIGH_RISK,
    HIGH_RISK_WITH_FACTORS,
    Calibration,
    Figure,
    ModelCard,
    OperatingPoint,
)
from mammocast.models.codes import LimitationCode, ModelCode
from mammocast.models.downloads import ReleasedFile
from mammocast.notes import Note
from mammocast.risk.settings import Architecture, Preprocessing

PREPROCESSING = Preprocessing(rows=2048, columns=1664, mean=7047.99, standard_deviation=12005.5)
LICENCE = "MIT. MIT and MGH have filed patents on the method."


@dataclass(frozen=True)
class Release:
    """Where Mirai is published, and how to recognise its files.

    `files` are the encoder, transformer and calibrator. No hash of either zip is published.
    """

    url: str
    files: tuple[ReleasedFile, ...]
    demo_risks: tuple[tuple[float, ...], ...]
    weights_zip: str = "snapshots.zip"
    demo_zip: str = "mirai_demo_data.zip"

    def matches(self, sources: Sequence[Source]) -> bool:
        return all(file.is_same_as(source) for file, source in zip(self.files, sources, strict=True))


RELEASE = Release(
    url="https://github.com/reginabarzilaygroup/Mirai/releases/download/v0.8.0",
    files=(
        ReleasedFile(
            "mgh_mammo_MIRAI_Base_May20_2019.p",
            "e66261f434474686462e5c7035de37452f47e4e7cc8831086be19397383e8af3",
        ),
        ReleasedFile(
            "mgh_mammo_cancer_MIRAI_Transformer_Jan13_2020.p",
            "cb4ef50459d747d38edfb846b3cd29869ccad9b7e291eb5f2fe66559d914e610",
        ),
        ReleasedFile(
            "calibrators/Mirai_calibrator_mar12_2022.p",
            "822092d81272c97883d54a4bde0bc1cdcebadb861dea8467cb93201fedb73efa",
        ),
    ),
    # By Mirai's DCMTK path and by its pydicom path.
    demo_risks=((0.0298, 0.0483, 0.0684, 0.0900, 0.1016), (0.0314, 0.0505, 0.0711, 0.0935, 0.1052)),
)

# Table 1 of the paper, without risk factors: exams, C-index, five-year AUC.
_PUBLISHED_ACCURACY = {
    "MGH (United States)": (25_855, (0.75, 0.72, 0.78), (0.76, 0.73, 0.79)),
    "Karolinska (Sweden)": (19_328, (0.81, 0.79, 0.82), (0.78, 0.76, 0.80)),
    "CGMH (Taiwan)": (13_356, (0.79, 0.76, 0.83), (0.79, 0.75, 0.82)),
}
_THRESHOLD_BASIS = "the specificity of Tyrer-Cuzick's 20% lifetime risk on MGH's development set"


def unverified_card(name: str, architecture: Architecture, calibration: Calibration) -> ModelCard:
    return ModelCard(
        name=name,
        task="risk",
        loader="mirai",
        description="Checkpoints in Mirai's format whose hashes are not those of MIT's release.",
        licence="Unknown.",
        architecture=architecture.model_dump(),
        preprocessing=PREPROCESSING.model_dump(),
        image_kinds=(Kind.DIGITAL, Kind.SYNTHETIC, Kind.UNKNOWN),
        calibration=calibration,
        training_data="Unknown.",
        limitations=(
            Note(
                LimitationCode.STATED,
                "Nothing is known of these weights' accuracy, and the paper's thresholds do not apply.",
            ),
            Note(LimitationCode.STATED, "Images are prepared as for the released model."),
        ),
        exam_notes=(
            Note(
                ModelCode.UNVERIFIED_WEIGHTS, "unverified weights: these are not MIT's released Mirai files"
            ),
        ),
    )


def released_card(architecture: Architecture, calibration: Calibration) -> ModelCard:
    facts = {
        "description": "Mirai, as released by MIT (Yala et al., Science Translational Medicine, 2021).",
        "licence": LICENCE,
        "calibration": calibration.model_copy(update={"fitted_on": "MGH exams, with predicted risk factors"}),
        "operating_points": {
            HIGH_RISK: OperatingPoint(threshold=0.026, basis=f"without risk factors; {_THRESHOLD_BASIS}"),
            HIGH_RISK_WITH_FACTORS: OperatingPoint(
                threshold=0.030, basis=f"with risk factors; {_THRESHOLD_BASIS}"
            ),
        },
        "training_data": "210,819 exams of 56,786 patients at Massachusetts General Hospital (MGH).",
        "training_devices": ("Selenia", "Selenia Dimensions"),
        "accuracy": tuple(
            Figure(metric=metric, data=f"{site}, as published", value=value, low=low, high=high, n=exams)
            for site, (exams, *figures) in _PUBLISHED_ACCURACY.items()
            for metric, (value, low, high) in zip(("C-index", "five-year AUC"), figures, strict=True)
        ),
        "limitations": (
            Note(LimitationCode.STATED, "It learned from Hologic For Presentation images of one hospital."),
            Note(
                LimitationCode.CALIBRATION,
                "The released calibration was made for predicted risk factors. Given ones may skew risks.",
            ),
            Note(
                LimitationCode.CALIBRATION,
                "The calibration confines the five-year risk to between 0.84% and 29.5%.",
            ),
        ),
        "exam_notes": (
            Note(
                ModelCode.UNCHECKED_INSTALL,
                "not checked on Mirai's demo exam, as `mammocast models get mirai` would do",
            ),
        ),
    }
    return unverified_card("mirai", architecture, calibration).model_copy(update=facts)
