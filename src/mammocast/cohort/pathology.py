"""What a biopsy or the follow-up showed."""

from enum import StrEnum


class Pathology(StrEnum):
    NORMAL = "normal"
    BENIGN = "benign"
    MALIGNANT = "malignant"


PATHOLOGIES = {pathology.value: pathology for pathology in Pathology}
