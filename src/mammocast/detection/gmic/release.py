"""What NYU published: its files' hashes, the scores of its exam 0 and the model's card."""

from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import Field

from mammocast.exams.exam import Kind
from mammocast.models.card import Figure, ModelCard, Settings
from mammocast.models.codes import LimitationCode, ModelCode
from mammocast.models.downloads import ReleasedFile
from mammocast.notes import Note

# For models 1 to 5, the share of the saliency map that training pooled. No reported score depends on it.
POOLING_SHARES = (0.02, 0.03, 0.03, 0.05, 0.10)
LICENCE = (
    "GNU Affero General Public License, version 3 (AGPL), from New York University. It covers the weights, "
    "and is not mammocast's licence."
)


class Architecture(Settings):
    """The pooling share of each network of the ensemble, or None where it is not known."""

    pooling_shares: tuple[float | None, ...] = Field(min_length=1, max_length=len(POOLING_SHARES))


@dataclass(frozen=True)
class Release:
    """Where GMIC is published, and how to recognise its files.

    `demo_images` and model 1's benign and malignant `demo_scores` are by view, such as "L CC".
    """

    url: str
    checkpoints: tuple[ReleasedFile, ...]
    demo_images: Mapping[str, ReleasedFile]
    demo_scores: Mapping[str, tuple[float, float]]


_CHECKPOINT_HASHES = (
    "3b792e6de22fdccd34a43b4c1cc87a94f5f4fa8aed42722dce4e4badac347991",
    "b09da8d5c128f42f2a2589bfec5ffa28b16cb3d00fbc5d45913cbb402d05754e",
    "07800b83f06eea69c6afe05ecd83523026c391762fb6593538623acd9e715bbd",
    "775b3e29301fdf7d33f16f4ee5f5a5338a23d858572c66cb0097f678cd2cb4c1",
    "8209bef18775419e6d5575ae73a761458382aa342809fc3ff83b73e6c1fcf585",
)
_IMAGE_BLOBS = {
    "L CC": "d56dcb335be44a3caf433676ea42a4daaf4fc9d1",
    "R CC": "1c224db36fcaf44bf95997e39fec9de64ac93754",
    "L MLO": "8705440c77a2b6f7658ce0e13c65cabde6c08fa2",
    "R MLO": "9db231fa8a57bf38cc80b0a51f9a1335b9fd9096",
}
RELEASE = Release(
    url="https://raw.githubusercontent.com/nyukat/GMIC/594029efe6184bcca3a151fa1dd46c5fd620cb25",
    checkpoints=tuple(
        ReleasedFile(f"models/sample_model_{number}.p", sha256)
        for number, sha256 in enumerate(_CHECKPOINT_HASHES, 1)
    ),
    demo_images={
        label: ReleasedFile(f"sample_data/images/0_{label.replace(' ', '-')}.png", git_blob=blob)
        for label, blob in _IMAGE_BLOBS.items()
    },
    demo_scores={
        "L CC": (0.1356, 0.0081),
        "R CC": (0.8929, 0.3259),
        "L MLO": (0.2368, 0.0335),
        "R MLO": (0.9509, 0.1812),
    },
)

_PUBLISHED_AUCS = {
    "NYU's test set, as published for the paper's ensemble": 0.93,
    "NYU's reader study, from the published predictions of five networks": 0.881,
    "NYU's reader study, from the published predictions of one network": 0.857,
}
_METHOD_LIMITATIONS = (
    Note(
        LimitationCode.STATED,
        "Its boxes come from a saliency map with cells of 4.5 mm. Their accuracy is not measured.",
    ),
    Note(
        LimitationCode.STATED,
        "Pictures of another greyscale or pixel size are converted. The effect on accuracy is not measured.",
    ),
    Note(LimitationCode.THRESHOLD, "It has no threshold, so it marks nothing until it has been calibrated."),
)


def unverified_card(name: str, architecture: Architecture) -> ModelCard:
    return ModelCard(
        name=name,
        task="detection",
        loader="gmic",
        description="Checkpoints in GMIC's format whose hashes are not all those of NYU's release.",
        licence="Unknown. NYU's own weights are under the AGPL, version 3.",
        architecture=architecture.model_dump(),
        image_kinds=(Kind.DIGITAL, Kind.SYNTHETIC, Kind.UNKNOWN),
        training_data="Unknown.",
        limitations=(
            Note(LimitationCode.STATED, "Nothing is known of these weights' accuracy."),
            *_METHOD_LIMITATIONS,
        ),
        exam_notes=(
            Note(ModelCode.UNVERIFIED_WEIGHTS, "unverified weights: these are not NYU's released GMIC files"),
        ),
    )


def released_card(name: str, architecture: Architecture) -> ModelCard:
    facts = {
        "description": "GMIC, as released by NYU (Shen et al., Medical Image Analysis, 2021): "
        f"{len(architecture.pooling_shares)} of its five networks, with the published hashes.",
        "licence": LICENCE,
        "training_data": "NYU's screening data set of 229,426 digital exams from 2010 to 2017.",
        "training_devices": ("Mammomat Inspiration", "Mammomat Novation DR", "Selenia"),
        "accuracy": tuple(
            Figure(metric="AUC", data=data, value=auc) for data, auc in _PUBLISHED_AUCS.items()
        ),
        "limitations": (
            Note(LimitationCode.STATED, "It learned from one hospital's digital 2D screening images."),
            Note(
                LimitationCode.STATED,
                "The published accuracy has not been measured again with mammocast, whose arithmetic was "
                "compared with NYU's on random weights. NYU published scores to check only for model 1.",
            ),
            *_METHOD_LIMITATIONS,
        ),
        "exam_notes": (
            Note(
                ModelCode.UNCHECKED_INSTALL,
                "not checked on NYU's exam 0, as `mammocast models get gmic` would do",
            ),
        ),
    }
    return unverified_card(name, architecture).model_copy(update=facts)
