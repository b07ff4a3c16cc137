"""Make one detector of several that learned from the same images, and validate it.

python recipes/join_detectors.py MODEL... --cohorts COHORT... --settings FILE -o OUT
"""

import argparse
from pathlib import Path

import torch

from mammocast.cli.common import print_accuracy, progress_bar
from mammocast.datasets.labelled import read_labelled_images, with_patient_splits
from mammocast.detection.ensemble import Ensemble
from mammocast.detection.model import RetinaNetDetector
from mammocast.detection.settings import Role
from mammocast.detection.training import validation
from mammocast.models.card import SUSPICIOUS
from mammocast.models.folder import read_card, save_model
from mammocast.nn.inference.engine import Engine
from mammocast.nn.training.settings_file import read_changes
from mammocast.nn.weights import serialised

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("models", nargs="+", type=Path)
parser.add_argument("--cohorts", nargs="+", type=Path, required=True)
parser.add_argument("--settings", required=True, help="Its [card] is the new card's text.")
parser.add_argument("-o", "--out", type=Path, required=True)
given = parser.parse_args()

cards, text = [read_card(folder) for folder in given.models], read_changes(given.settings)[1]
parts = [Ensemble.load(folder, card) for folder, card in zip(given.models, cards, strict=True)]
networks = [network for part in parts for network in part.members(Role.TWO_D)]
# The first network makes the projections, so its threshold holds.
joined = Ensemble.of(parts[0].assembly.network, {Role.TWO_D: networks}, parts[0].assembly.msp_threshold)
weights = serialised(joined.half().state_dict())
card = cards[0].model_copy(
    update={
        "name": given.out.name,
        "description": text.description,
        "limitations": (*text.limitations, cards[0].limitations[-1]),
        "architecture": joined.assembly.model_dump(mode="json"),
        "training_settings": {"members": [one.training_settings for one in cards]},
    }
)

engine, fraction = Engine(torch.device("cpu")), cards[0].training_settings["dev_fraction"]
detector = RetinaNetDetector(card, joined.float(), engine)
images = with_patient_splits(read_labelled_images(given.cohorts)[0], fraction)
dev = [one for one in images if one.split == "dev" and one.pathology]
scored = progress_bar(
    engine.each(lambda one: validation.judge_image(detector, one), dev), "validating", len(dev)
)
judged = [one for one in scored if isinstance(one, validation.Judged)]
measured = {
    "operating_points": {SUSPICIOUS: validation.operating_point(judged)},
    "accuracy": tuple(validation.accuracy(judged)),
}
print_accuracy(save_model(given.out, card.model_copy(update=measured), weights))
