"""Mirai's method: the encoder view by view, then the aggregator on its features; or fine-tuning."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mammocast.datasets.followed import FollowedExam
from mammocast.exams.exam import Image, Skipped
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.files import short_hash
from mammocast.nn.inference.engine import Engine
from mammocast.nn.resnet import ResNet
from mammocast.nn.training.cache import save_array
from mammocast.nn.training.imagenet import load_imagenet
from mammocast.nn.training.loop import Stage, run_stage
from mammocast.nn.training.workers import Workers
from mammocast.risk.explanation import encode_views
from mammocast.risk.network import (
    VIEWS,
    Aggregator,
    PrincipalComponents,
    RiskHead,
    RiskNetwork,
    ViewByView,
)
from mammocast.risk.preprocessing import standardised
from mammocast.risk.settings import Architecture, Method
from mammocast.risk.training.batches import Batch, Batches, Inputs, Pictures, Rows, stored_features
from mammocast.risk.training.examples import Examples, ImageCache, four_views, likeness_array
from mammocast.risk.training.losses import Discriminator, RiskLoss
from mammocast.risk.training.presets import Preset, RiskSchedule
from mammocast.risk.training.requirements import require_trainable
from mammocast.risk.training.validation import c_index, raw_risks
from mammocast.risk.views import ViewReader


@dataclass(frozen=True)
class StageKind:
    """How a stage of training differs from the others. Its name is that of its schedule in the preset.

    The first phase trains the encoder on single views, without priors. Fine-tuning keeps the starting
    weights unless a later step validates better.
    """

    name: str
    is_first_phase: bool = False
    is_fine_tuning: bool = False


ENCODER = StageKind("encoder", is_first_phase=True)
AGGREGATOR = StageKind("aggregator")
AGGREGATOR_TUNING = StageKind("aggregator_tuning", is_fine_tuning=True)
END_TO_END = StageKind("end_to_end", is_fine_tuning=True)


@dataclass(frozen=True)
class Start:
    """A model to fine-tune, with the hash of its weights."""

    network: RiskNetwork
    weights_hash: str
    end_to_end: bool


@dataclass
class Outcome:
    """A trained network and what it was trained on.

    `features` has a row for each exam, but only those that development exams need are sure to be filled.
    """

    architecture: Architecture
    network: RiskNetwork
    examples: Examples
    features: Tensor
    skipped: list[Skipped]
    steps_kept: dict[str, int] = field(default_factory=dict)
    had_adversary: bool = False


class Training:
    """One run of the stages. `reader_key` is a hash of all that decides the pixels that `reader` gives."""

    def __init__(
        self, preset: Preset, reader: ViewReader, reader_key: str, work: Path, workers: Workers, seed: int
    ) -> None:
        self._preset, self._reader, self._reader_key = preset, reader, reader_key
        self._work, self._workers, self._seed = work, workers, seed
        self._pixels = ImageCache(work / f"pixels-{reader_key[:10]}", self._decoded)
        self._likenesses = ImageCache(
            work / "likenesses", lambda image: likeness_array(load_mammogram(image))
        )
        self._key = short_hash(reader_key, seed, preset.precision, preset.pixels_at_once, workers.count)

    def run(self, exams: Sequence[FollowedExam], start: Start | None) -> Outcome:
        """Train every stage. `exams` are those of the train and dev splits, with their priors."""
        preset, architecture = self._preset, self._preset.architecture
        cache = self._pixels
        if start and not start.end_to_end:  # a frozen encoder needs each picture once, so none is kept
            cache = self._feature_cache(start.network.encoder, start.weights_hash, self._decoded)
        found = self._workers.map(
            lambda one: four_views(one.exam, self._reader.refusal, cache, self._likenesses), exams, "decoding"
        )
        skipped = [file for _, left_out in found for file in left_out]
        whole = [one for one, (views, _) in zip(exams, found, strict=True) if views]
        require_trainable(whole, skipped)
        views = [views for views, _ in found if views]
        examples = Examples(whole, views, architecture.risk_factors, architecture.max_priors)

        torch.manual_seed(self._seed)
        network = start.network if start else RiskNetwork(architecture, preset.aggregator.dropout)
        features = torch.zeros(len(whole), VIEWS, network.encoder.widths[-1])
        self._outcome = outcome = Outcome(architecture, network, examples, features, skipped)
        if not start:
            self._train_encoder()
            if architecture.method == Method.MIRAI:
                self._encode_all(self._feature_cache(network.encoder, self._key, self._pixels.get))
                if isinstance(reduction := network.aggregator.reduction, PrincipalComponents):
                    reduction.fit(features[examples.train])
                self._train_aggregator(AGGREGATOR, preset.aggregator)
                return outcome
        elif start.end_to_end:
            self._key = short_hash(self._key, start.weights_hash, architecture)
            self._train_on_pictures(END_TO_END, preset.end_to_end, network.aggregator)
        else:
            self._key = short_hash(self._key, start.weights_hash)
            self._encode_all(cache)
            self._train_aggregator(AGGREGATOR_TUNING, preset.aggregator_tuning)
            return outcome
        self._encode_dev()
        return outcome

    def _train_encoder(self) -> None:
        preset, network = self._preset, self._outcome.network
        architecture = preset.architecture
        torch.manual_seed(self._seed)
        head = ViewByView(network.encoder.widths[-1], architecture, preset.encoder.dropout)
        if architecture.method != Method.MIRAI:
            network.aggregator = head
        if preset.imagenet_weights:
            load_imagenet(network.encoder, preset.imagenet_weights)
        shaped_by = architecture.model_dump(
            include={"method", "encoder_stages", "risk_factors", "independent_years"}
        )
        self._key = short_hash(self._key, shaped_by, preset.imagenet_weights)
        self._train_on_pictures(ENCODER, preset.encoder, head)

    def _train_on_pictures(self, kind: StageKind, schedule: RiskSchedule, head: RiskHead) -> None:
        outcome, size = self._outcome, self._preset.preprocessing
        pictures = Pictures(
            outcome.examples, self._pixels, size, schedule.max_turn_degrees, one_view=kind.is_first_phase
        )
        loss = RiskLoss(
            outcome.network.encoder,
            head,
            self._discriminator(head, schedule),
            schedule,
            keeps_statistics=not kind.is_first_phase,
        )
        pixels_an_exam = size.rows * size.columns * (1 if kind.is_first_phase else VIEWS)
        exams_at_once = max(self._preset.pixels_at_once // pixels_an_exam, 1)
        self._run(kind, loss, pictures, schedule, partial(Batch.pieces, exams=exams_at_once))

    def _train_aggregator(self, kind: StageKind, schedule: RiskSchedule) -> None:
        outcome, head = self._outcome, self._outcome.network.aggregator
        self._key = short_hash(self._key, outcome.architecture)
        loss = RiskLoss(None, head, self._discriminator(head, schedule), schedule)
        self._run(kind, loss, stored_features(outcome.features), schedule, None)

    def _discriminator(self, head: RiskHead, schedule: RiskSchedule) -> Discriminator | None:
        devices = len(self._outcome.examples.device_names)
        if not (schedule.adversary_steps and devices > 1 and isinstance(head, Aggregator)):
            return None
        self._outcome.had_adversary = True
        torch.manual_seed(self._seed)
        return Discriminator(self._outcome.architecture.width, devices)

    def _run(
        self,
        kind: StageKind,
        loss: RiskLoss,
        inputs: Inputs,
        schedule: RiskSchedule,
        pieces: Callable[[Batch], Sequence[Batch]] | None,
    ) -> None:
        outcome, examples, name = self._outcome, self._outcome.examples, kind.name
        self._key = short_hash(
            self._key, name, schedule, self._data_hash(with_priors=not kind.is_first_phase)
        )
        if not schedule.steps:
            return

        def validate() -> float:
            if loss.encoder:
                self._encode_dev(with_priors=not kind.is_first_phase)
            return c_index(examples, raw_risks(loss.head, outcome.features, examples, with_factors=True))

        is_hybrid = outcome.architecture.method == Method.HYBRID
        batches = Batches(
            examples, inputs, schedule, with_priors=not kind.is_first_phase, is_hybrid=is_hybrid
        )
        adversary = [{"is_discriminators_turn": True}] * (
            schedule.adversary_steps if loss.discriminator else 0
        )
        chooses = kind.is_fine_tuning or (schedule.validate_every or schedule.steps) < schedule.steps
        stage = Stage(
            name,
            loss,
            batches.draw,
            schedule,
            validate if chooses else None,
            kind.is_fine_tuning,
            [*adversary, {}],
            pieces,
        )
        folder = self._work / "stages" / f"{name}-seed{self._seed}-{self._key[:10]}"
        outcome.steps_kept[name] = run_stage(stage, folder, self._workers, self._seed)
        loss.eval()

    def _data_hash(self, *, with_priors: bool) -> str:
        """A hash of the images and labels, so that a run on other data does not resume this one."""
        examples = self._outcome.examples
        rows = np.concatenate([examples.train, examples.dev])
        visits = examples.visits[rows, : None if with_priors else 1]
        files = [
            self._pixels.path(image).name for row in visits.ravel().tolist() for image in examples.views[row]
        ]
        labels = examples.labels
        arrays = labels.event, labels.years, examples.factors, examples.is_known, examples.devices
        ages = examples.years_ago[rows, : visits.shape[1]]
        return short_hash(
            len(examples.train), files, ages.tobytes(), [array[rows].tobytes() for array in arrays]
        )

    def _decoded(self, image: Image) -> NDArray[np.generic]:
        """The pixels that the network sees. The likeness is cached on the way, to save decoding twice."""
        mammogram = load_mammogram(image)
        save_array(self._likenesses.path(image), likeness_array(mammogram))
        return self._reader.prepare(mammogram).pixels

    def _encoding(
        self, encoder: ResNet, pixels_of: Callable[[Image], NDArray[np.generic]]
    ) -> Callable[[Image], NDArray[np.generic]]:
        """A function that gives an image's features exactly as the scoring model would."""
        frozen, engine = deepcopy(encoder), Engine(self._workers.device)
        engine.prepare(frozen)

        def encode(image: Image) -> NDArray[np.generic]:
            picture = standardised(pixels_of(image)[None], self._preset.preprocessing)  # type: ignore[arg-type]
            return encode_views(frozen, [picture], engine)[0].features.cpu().numpy()

        return encode

    def _feature_cache(
        self, encoder: ResNet, key: str, pixels_of: Callable[[Image], NDArray[np.generic]]
    ) -> ImageCache:
        folder = self._work / f"features-{short_hash(key, self._reader_key)[:10]}"
        return ImageCache(folder, self._encoding(encoder, pixels_of))

    def _encode_all(self, cache: ImageCache) -> None:
        self._encode(np.arange(len(self._outcome.features)), cache.get, "encoding")

    def _encode_dev(self, *, with_priors: bool = True) -> None:
        examples = self._outcome.examples
        rows = np.unique(examples.visits[examples.dev, : None if with_priors else 1])
        self._encode(rows, self._encoding(self._outcome.network.encoder, self._pixels.get), "")

    def _encode(self, rows: Rows, features_of: Callable[[Image], NDArray[np.generic]], label: str) -> None:
        views = self._outcome.examples.views
        found = self._workers.map(lambda row: np.stack([*map(features_of, views[row])]), rows.tolist(), label)
        self._outcome.features[rows] = torch.from_numpy(np.stack(found))
