"""Training examples: each image decoded once into a cache, and drawn with balanced classes."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

from mammocast.cohort.boxes import Lesion
from mammocast.cohort.labelled import LabelledImage
from mammocast.detection.preprocessing import Crop
from mammocast.detection.settings import Preprocessing
from mammocast.errors import UnusableImageError
from mammocast.exams.breast import Brightness
from mammocast.exams.exam import Skipped
from mammocast.exams.mammogram import load_mammogram
from mammocast.exams.results import Box
from mammocast.files import atomic_path, write_text

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Example:
    """A preprocessed picture, with its lesions in that picture's pixels."""

    path: Path
    lesions: tuple[Lesion, ...]
    dataset: str
    is_malignant: bool

    def picture(self) -> Brightness:
        return np.load(self.path).astype(np.float32)


def cache_examples(
    images: Iterable[LabelledImage], preprocessing: Preprocessing, cache: Path
) -> Iterator[Example | Skipped]:
    for labelled in images:
        try:
            yield _cached(labelled, preprocessing, cache)
        except UnusableImageError as error:
            yield Skipped.from_image(labelled.image, str(error))


def fingerprint(labelled: LabelledImage) -> str:
    """Changes when the file, its labels or its split do."""
    image = labelled.image
    status = image.source.path.stat()
    facts = (image.source.name, status.st_size, status.st_mtime_ns, image.label, image.identity.patient_id)
    labels = (labelled.dataset, labelled.pathology, labelled.lesions, labelled.split)
    return hashlib.sha256(repr((facts, labels)).encode()).hexdigest()[:32]


def _cached(labelled: LabelledImage, preprocessing: Preprocessing, cache: Path) -> Example:
    path = cache / f"{fingerprint(labelled)}.npy"
    boxes_path = path.with_suffix(".json")
    if not boxes_path.exists():
        image = labelled.image
        if image.frames > 1:
            raise UnusableImageError("training on boxes takes 2D images and single slices, not volumes")
        mammogram = load_mammogram(image)
        crop = Crop.around_breast(mammogram, preprocessing)
        boxes = [crop.box_from_stored(lesion.box) for lesion in labelled.lesions]
        if not all(Box(0, 0, *crop.mask.shape[::-1]).contains(*box.centre) for box in boxes):
            raise UnusableImageError("a box lies outside the breast; check that it is in stored pixels")
        with atomic_path(path) as draft:
            np.save(draft, crop.apply(mammogram.picture).astype(np.float16))
        write_text(boxes_path, json.dumps(boxes))
    lesions = zip(labelled.lesions, json.loads(boxes_path.read_bytes()), strict=True)
    moved = tuple(replace(lesion, box=Box(*box)) for lesion, box in lesions)
    return Example(path, moved, labelled.dataset, labelled.is_malignant)


class BalancedSampler(Generic[T]):
    """Draws a data set, then one of its classes with equal odds, then an item.

    Balance within each data set keeps the network from learning which sets hold more cancer.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        classified_items: Callable[[Example], Iterable[tuple[Hashable, T]]],
        dataset_exponent: float,
    ) -> None:
        items: dict[str, dict[Hashable, list[T]]] = defaultdict(lambda: defaultdict(list))
        cancers: dict[str, int] = defaultdict(int)
        for example in examples:
            cancers[example.dataset] += example.is_malignant
            for label, item in classified_items(example):
                items[example.dataset][label].append(item)
        self._datasets = [list(classes.values()) for classes in items.values()]
        weights = np.array([max(cancers[dataset], 1) for dataset in items], float) ** dataset_exponent
        self._odds = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> T:
        classes = self._datasets[rng.choice(len(self._datasets), p=self._odds)]
        members = classes[rng.integers(len(classes))]
        return members[rng.integers(len(members))]
