"""The stages of Lotter's method that learn from boxes, in order."""

from collections.abc import Sequence
from pathlib import Path

import torch

from mammocast.detection.examples import Example
from mammocast.detection.network import RetinaNet
from mammocast.detection.settings import Preset
from mammocast.detection.stage_boxes import BoxedPictures, BoxLoss
from mammocast.detection.stage_patches import PatchClassifier, Patches
from mammocast.nn.training import Stage, run_stage
from mammocast.progress import Progress


def train_network(
    examples: Sequence[Example],
    preset: Preset,
    work: Path,
    device: torch.device,
    seed: int,
    progress: Progress,
) -> RetinaNet:
    torch.manual_seed(seed)
    detector = RetinaNet(preset.architecture)
    stages = [
        Stage(
            "patch_types",
            PatchClassifier(detector.backbone, "lesion_type"),
            Patches(examples, "lesion_type", preset).draw_batch,
            preset.patch_types,
        ),
        Stage(
            "patch_pathology",
            PatchClassifier(detector.backbone, "pathology"),
            Patches(examples, "pathology", preset).draw_batch,
            preset.patch_pathology,
        ),
        Stage(
            "boxes",
            BoxLoss(detector, preset.regression_weight),
            BoxedPictures(examples, preset).draw_batch,
            preset.boxes,
        ),
    ]
    if preset.imagenet_weights:
        detector.backbone.load_imagenet(preset.imagenet_weights)
    for stage in stages:
        run_stage(stage, work, device, seed, progress)
    return detector
