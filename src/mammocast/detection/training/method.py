"""Lotter's method: which stage trains which role, on which examples, from which weights."""

from collections.abc import Collection, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from pydantic import TypeAdapter

from mammocast.cohort.splits import Split
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.labelled import LabelledImage
from mammocast.detection.ensemble import Ensemble, role_for
from mammocast.detection.msp import projection_of
from mammocast.detection.network import RetinaNet
from mammocast.detection.preprocessing import Crop
from mammocast.detection.settings import Role
from mammocast.detection.training import validation
from mammocast.detection.training.cohort import TrainingCohort
from mammocast.detection.training.examples import Example, Pictures, boxed_slices, cached_examples
from mammocast.detection.training.presets import Preset
from mammocast.detection.training.setup import Parent
from mammocast.detection.training.stages import StageRunner, Trained
from mammocast.errors import MammocastError, option
from mammocast.exams.exam import Skipped
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.pixels.mammogram import Mammogram
from mammocast.files import short_hash, write_text
from mammocast.models.card import Figure
from mammocast.nn.inference.engine import Engine
from mammocast.nn.training.imagenet import load_imagenet
from mammocast.nn.training.workers import Workers
from mammocast.notes import Note

_FIGURES = TypeAdapter(list[Figure])
_UNUSED = (
    "no stage could use it: stages 1 and 2 need a box of its pathology, and stage 3 a data set that has "
    "images with and without cancer"
)


@dataclass
class Outcome:
    """What the stages came to.

    Attributes:
        ensemble: The trained networks, or None while stages remain.
        remaining: The stages that have yet to run.
        learnt_from: The images that some stage could draw.
        skipped: The images that could not be decoded or used.
        by_stage: Each figure of validation accuracy, after the name of its stage and its network's seed.
        histories: For each network of each role, the step at which each stage's weights were kept.
    """

    ensemble: Ensemble | None = None
    remaining: tuple[str, ...] = ()
    learnt_from: list[LabelledImage] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    by_stage: list[tuple[str, int, Figure]] = field(default_factory=list)
    histories: dict[Role, list[dict[str, int]]] = field(default_factory=dict)


class Training:
    """Runs the stages in order. Those named in `only` may train now, and the others must have finished."""

    def __init__(
        self,
        preset: Preset,
        work: Path,
        workers: Workers,
        seed: int,
        only: Collection[str],
        parent: Parent | None,
    ) -> None:
        self._preset, self._work, self._workers, self._parent = preset, work, workers, parent
        self._seeds = range(seed, seed + preset.ensemble_size)
        self._stages = StageRunner(preset, work, workers, only, parent is not None, self._measure)
        self._outcome = Outcome()

    def run(self, cohort: TrainingCohort) -> Outcome:
        run, outcome, images = self._stages.run, self._outcome, cohort.images
        # A volume without boxes is needed only as a projection.
        sliced = [labelled for labelled in images if labelled.image.frames == 1 or labelled.is_fully_boxed]
        train, dev = self._examples(sliced, f"images-{self._preset.preprocessing.height_pixels}", "decoding")
        boxed = [example for example in train if example.source.is_fully_boxed]
        can_learn_boxes = self._preset.boxes.steps and any(example.is_malignant for example in boxed)
        if not self._parent and not can_learn_boxes:
            raise MammocastError(
                "No training image has a malignant box that can be used. Put a boxes.csv beside the image "
                f"table, or fine-tune a model such as starter with {option('init')}."
            )

        strong = [self._start(Role.TWO_D, seed) for seed in self._seeds]
        for name in () if self._parent else ("patch_types", "patch_pathology"):
            strong = [run(name, start, boxed) for start in strong]
        strong = [run("boxes", start, boxed, dev) for start in strong]
        flat_train, flat_dev = (_scored_by(part, Role.TWO_D, Role.SYNTHETIC) for part in (train, dev))
        roles = {Role.TWO_D: [run("weak_2d", start, flat_train, flat_dev) for start in strong]}

        synthetic = (_scored_by(part, Role.SYNTHETIC) for part in (train, dev))
        roles[Role.SYNTHETIC] = self._specialists(Role.SYNTHETIC, "weak_synthetic", strong, *synthetic)
        volumes = [labelled for labelled in images if labelled.image.frames > 1]
        has_volumes = self._preset.weak_3d.steps > 0 and any(
            labelled.split == Split.TRAIN for labelled in volumes
        )
        makers = self._specialists(Role.MSP_MAKER, "msp_maker", strong[:1], boxed * has_volumes, dev)
        maker = (makers or roles[Role.TWO_D])[0]
        threshold = 0.0 if maker.waits_for else self._msp_threshold(maker, dev)
        if has_volumes and maker.waits_for:
            roles[Role.THREE_D] = [self._stages.postponed("weak_3d", maker)]
            projections: list[Example] = []
        else:
            projections, projected_dev = self._projections(volumes * has_volumes, maker, threshold)
            roles[Role.THREE_D] = self._specialists(
                Role.THREE_D, "weak_3d", strong, projections, projected_dev
            )

        for role, members in roles.items():
            roles[role] = [
                self._refitted(member, boxed, dev if role == Role.TWO_D else ()) for member in members
            ]
        roles = {role: members for role, members in (roles | {Role.MSP_MAKER: makers}).items() if members}
        outcome.remaining = tuple(self._stages.remaining)
        if not outcome.remaining:
            self._conclude(roles, threshold, images, [*train, *projections])
        return outcome

    def _start(self, role: Role, seed: int) -> Trained:
        preset = self._preset
        if self._parent:
            ensemble, weights_hash = self._parent.ensemble, self._parent.card.weights_sha256
            members = ensemble.members(role)
            at = self._seeds.index(seed) % len(members)
            return Trained(members[at], seed, short_hash(weights_hash, role, at, seed, preset.precision))
        torch.manual_seed(seed)
        network = RetinaNet(preset.architecture)
        if preset.imagenet_weights:
            load_imagenet(network.backbone, preset.imagenet_weights)
        key = short_hash(preset.architecture, preset.imagenet_weights, seed, preset.precision)
        return Trained(network, seed, key)

    def _specialists(
        self,
        role: Role,
        stage: str,
        strong: Sequence[Trained],
        examples: Sequence[Example],
        dev: Sequence[Example],
    ) -> list[Trained]:
        """Train a role's own networks. It has none if neither this stage nor the parent model trained it."""
        is_inherited = self._parent and role in self._parent.ensemble.assembly.roles
        starts = [self._start(role, member.seed) for member in strong] if is_inherited else strong
        trained = [self._stages.run(stage, start, examples, dev) for start in starts]
        return trained if is_inherited or trained[0] is not starts[0] else []

    def _refitted(self, trained: Trained, boxed: Sequence[Example], dev: Sequence[Example]) -> Trained:
        """Refit the regression head, if stage 3 has changed the features that it reads."""
        needs_it = trained.waits_for or any(name.startswith("weak") for name, _ in trained.history)
        return self._stages.run("regression", trained, boxed, dev) if needs_it else trained

    def _msp_threshold(self, maker: Trained, dev: Sequence[Example]) -> float:
        cancers = [example for example in dev if example.is_malignant]
        threshold = validation.msp_threshold(self._stages.score(maker.network, cancers))
        if threshold is None:
            return self._parent.ensemble.assembly.msp_threshold if self._parent else 0
        return threshold

    def _projections(
        self, volumes: Sequence[LabelledImage], maker: Trained, threshold: float
    ) -> tuple[list[Example], list[Example]]:
        def projected(_: LabelledImage, __: Mammogram, crop: Crop) -> Iterator[tuple[None, Brightness]]:
            yield None, projection_of(crop, frozen, threshold, engine).picture

        frozen, engine = deepcopy(maker.network), Engine(self._workers.device)
        engine.prepare(frozen)
        folder = f"projections-{short_hash(maker.key, round(threshold, 4))[:10]}"
        train, dev = self._examples(volumes, folder, "projecting volumes", projected)
        # A box's slice need not be the one that was pasted, so projections teach by their labels alone.
        return [
            replace(example, lesions=(), source=replace(example.source, lesions=())) for example in train
        ], dev

    def _examples(
        self, images: Sequence[LabelledImage], cache: str, label: str, pictures: Pictures = boxed_slices
    ) -> tuple[list[Example], list[Example]]:
        folder, preprocessing = self._work / cache, self._preset.preprocessing
        cached = self._workers.map(
            lambda image: cached_examples(image, preprocessing, folder, pictures),
            images,
            label,
            needs_device=pictures is not boxed_slices,
        )
        self._outcome.skipped += [skipped for skipped in cached if isinstance(skipped, Skipped)]
        examples = [example for result in cached if isinstance(result, list) for example in result]
        train, dev = (
            [example for example in examples if example.source.split == to] for to in (Split.TRAIN, Split.DEV)
        )
        return train, dev

    def _measure(self, stage: str, trained: Trained, folder: Path, dev: Sequence[Example]) -> None:
        """Record the accuracy after a stage. It is kept on disk, so a resumed run does not score again."""
        if not dev:
            return
        path = folder / f"accuracy-{short_hash([example.path.name for example in dev])[:10]}.json"
        if self._workers.fabric.broadcast(path.exists()):
            figures = _FIGURES.validate_json(path.read_bytes())
        else:
            figures = list(validation.accuracy(self._stages.score(trained.network, dev)))
            write_text(path, _FIGURES.dump_json(figures).decode())
        self._outcome.by_stage += [(stage, trained.seed, figure) for figure in figures]

    def _conclude(
        self,
        roles: dict[Role, list[Trained]],
        threshold: float,
        images: Sequence[LabelledImage],
        examples: Sequence[Example],
    ) -> None:
        outcome = self._outcome
        if not self._stages.used:
            raise MammocastError(f"Nothing was trained, since for every image {_UNUSED}.")
        used = {example.source.image for example in examples if example.path in self._stages.used}
        explained = {skipped.source for skipped in outcome.skipped}
        outcome.learnt_from = [labelled for labelled in images if labelled.image in used]
        outcome.skipped += [
            Skipped.from_image(labelled.image, Note(TrainingCode.NOT_DRAWN, _UNUSED))
            for labelled in images
            if labelled.split == Split.TRAIN
            and labelled.image not in used
            and labelled.image.source not in explained
        ]
        outcome.histories = {
            role: [dict(member.history) for member in members] for role, members in roles.items()
        }
        networks = {role: [deepcopy(member.network) for member in members] for role, members in roles.items()}
        outcome.ensemble = Ensemble.of(self._preset.architecture, networks, threshold)


def _scored_by(examples: Sequence[Example], *roles: Role) -> list[Example]:
    return [example for example in examples if role_for(example.source.image) in roles]
