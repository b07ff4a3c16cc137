"""Running one stage of a detector's training, or finding that it has already run."""

from collections.abc import Callable, Collection, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import torch

from mammocast.detection.backbones import freeze_first_layers, set_stochastic_depth
from mammocast.detection.network import RetinaNet
from mammocast.detection.training import validation
from mammocast.detection.training.box_losses import BoxLoss
from mammocast.detection.training.examples import Example
from mammocast.detection.training.presets import BoxSchedule, PatchSchedule, Preset, WeakSchedule
from mammocast.detection.training.stage_boxes import BoxedPictures
from mammocast.detection.training.stage_patches import PatchClassifier, Patches, fills_a_patch
from mammocast.detection.training.stage_weak import WeakLoss, WeakPictures, weakly_labelled
from mammocast.errors import MammocastError, option
from mammocast.files import short_hash
from mammocast.nn.inference.engine import Engine
from mammocast.nn.training.checkpoints import is_finished
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.workers import Workers


@dataclass(frozen=True)
class Trained:
    """A network after some stages.

    Attributes:
        key: A hash of all that shaped the weights, so that other data or settings never resume a stale run.
        history: Each stage so far, with the step whose weights it kept.
        waits_for: An earlier stage that has yet to run, if there is one.
    """

    network: RetinaNet
    seed: int
    key: str
    history: tuple[tuple[str, int], ...] = ()
    waits_for: str = ""


@dataclass
class StageRunner:
    """Runs or resumes the stages named in `only`, and calls `after_stage` with each result and its folder."""

    preset: Preset
    work: Path
    workers: Workers
    only: Collection[str]
    is_fine_tuning: bool
    after_stage: Callable[[str, Trained, Path, Sequence[Example]], None]
    used: set[Path] = field(default_factory=set)
    remaining: dict[str, None] = field(default_factory=dict)

    def run(
        self, name: str, start: Trained, examples: Sequence[Example], dev: Sequence[Example] = ()
    ) -> Trained:
        """Train a copy of `start`. A stage without steps or cancers is left out, and `start` is returned."""
        schedule = getattr(self.preset, name)
        if isinstance(schedule, WeakSchedule):
            examples = weakly_labelled(examples, schedule)
        if isinstance(schedule, PatchSchedule) and schedule.steps:
            examples = [example for example in examples if fills_a_patch(example, schedule.patch_pixels)]
        if not schedule.steps or not any(example.is_malignant for example in examples):
            return start
        if self.is_fine_tuning:
            rate = schedule.learning_rate * self.preset.fine_tuning_rate_factor
            schedule = schedule.model_copy(update={"learning_rate": rate})
        selected_on = dev if isinstance(schedule, WeakSchedule) else ()
        files = [
            [example.path.relative_to(self.work).as_posix() for example in part]
            for part in (examples, selected_on)
        ]
        key = short_hash(
            start.key,
            name,
            schedule,
            self.preset.sampling,
            self.preset.preprocessing,
            self.preset.stochastic_depth,
            self.workers.count,
            files,
        )
        folder = self.work / "stages" / f"{name}-seed{start.seed}-{key[:10]}"
        if start.waits_for or not (name in self.only or is_finished(folder)):
            return self.postponed(name, start)

        self.used.update(example.path for example in examples)
        torch.manual_seed(start.seed)
        network = deepcopy(start.network).requires_grad_(True)
        set_stochastic_depth(network.backbone, self.preset.stochastic_depth)
        step = run_stage(
            self._stage(name, network, schedule, examples, dev), folder, self.workers, start.seed
        )
        trained = Trained(network.eval(), start.seed, key, (*start.history, (name, step)))
        self.after_stage(name, trained, folder, dev)
        return trained

    def postponed(self, name: str, start: Trained) -> Trained:
        if name in self.only:
            raise MammocastError(
                f"The stage {name} builds on {start.waits_for}, which has not run with these data and "
                f"settings. Add it to {option('stages')}, or leave it out with the setting "
                f"{start.waits_for}.steps = 0."
            )
        self.remaining[name] = None
        return Trained(start.network, start.seed, "", waits_for=start.waits_for or name)

    def score(self, network: RetinaNet, dev: Sequence[Example]) -> list[validation.ScoredImage]:
        network.eval().to(self.workers.device)
        engine = Engine(self.workers.device, plain=True)
        return self.workers.map(
            lambda example: validation.score_example(
                network, example, engine, self.preset.preprocessing.coarse_scale
            ),
            dev,
            "",
        )

    def _stage(
        self,
        name: str,
        network: RetinaNet,
        schedule: PatchSchedule | BoxSchedule | WeakSchedule,
        examples: Sequence[Example],
        dev: Sequence[Example],
    ) -> Stage:
        sampling, coarse_scale = self.preset.sampling, self.preset.preprocessing.coarse_scale
        if isinstance(schedule, PatchSchedule):
            patches = Patches(examples, name, schedule.patch_pixels, sampling, coarse_scale)
            return Stage(name, PatchClassifier(network.backbone, name), patches.draw_batch, schedule)
        if schedule.freeze_first_layers:
            freeze_first_layers(network.backbone)
        if isinstance(schedule, BoxSchedule):
            if name == "regression":
                network.requires_grad_(False).head.regression_head.requires_grad_(True)
            pictures = BoxedPictures(examples, schedule.crop_pixels, sampling, coarse_scale)
            return Stage(
                name,
                BoxLoss(
                    network, schedule.regression_weight, schedule.best_box_weight, schedule.batch_statistics
                ),
                pictures.draw_batch,
                schedule,
            )
        may_keep_start = self.is_fine_tuning and schedule.start_competes
        has_choice = may_keep_start or schedule.validate_every
        return Stage(
            name,
            WeakLoss(network, schedule),
            WeakPictures(examples, schedule, sampling, coarse_scale).draw_batch,
            schedule,
            validate=(lambda: validation.selection_auc(self.score(network, dev))) if has_choice else None,
            may_keep_start=may_keep_start,
        )
