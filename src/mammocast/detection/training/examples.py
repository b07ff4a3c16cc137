"""Training examples: each image is decoded once, into a cache."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from mammocast.cohort.pathology import Pathology
from mammocast.datasets.boxes import Lesion
from mammocast.datasets.codes import TrainingCode
from mammocast.datasets.labelled import LabelledImage
from mammocast.detection.preprocessing import Crop
from mammocast.detection.settings import Preprocessing
from mammocast.exams.errors import UnusableImageError
from mammocast.exams.exam import Skipped
from mammocast.exams.pixels.breast import Brightness
from mammocast.exams.pixels.mammogram import Mammogram, load_mammogram
from mammocast.exams.results import Box
from mammocast.files import short_hash, write_text
from mammocast.nn.training.cache import file_stamp, save_array

# A function that yields an image's training pictures, each with its frame, or None for the whole image.
Pictures = Callable[[LabelledImage, Mammogram, Crop], Iterator[tuple[int | None, Brightness]]]


@dataclass(frozen=True, slots=True)
class Example:
    """A preprocessed picture, with its lesions in that picture's pixels."""

    path: Path
    lesions: tuple[Lesion, ...]
    source: LabelledImage

    def picture(self) -> Brightness:
        return np.load(self.path).astype(np.float32)

    @property
    def is_malignant(self) -> bool:
        return self.source.is_malignant


def outline(lesion: Lesion, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    """A cached lesion's mask or, if it has none, the ellipse that its box holds."""
    if lesion.mask_path:
        return np.unpackbits(np.load(lesion.mask_path), count=shape[0] * shape[1]).reshape(shape).view(bool)
    (x, y), box = lesion.box.centre, lesion.box
    across = (np.arange(shape[1]) + 0.5 - x) / max((box.x1 - box.x0) / 2, 1)
    down = (np.arange(shape[0]) + 0.5 - y) / max((box.y1 - box.y0) / 2, 1)
    return across**2 <= 1 - down[:, None] ** 2


def fingerprint(labelled: LabelledImage) -> str:
    """A hash that changes when the image's file, its masks or its labels do."""
    image = labelled.image
    files = [image.source.path, *(lesion.mask_path for lesion in labelled.lesions if lesion.mask_path)]
    stamps = [file_stamp(path) for path in files]
    lesions = [replace(lesion, mask_path=None) for lesion in labelled.lesions]
    facts = (image.source.name, stamps, image.label, image.kind, image.identity.patient_id)
    return short_hash(facts, labelled.dataset, labelled.pathology, lesions)


def boxed_slices(
    labelled: LabelledImage, mammogram: Mammogram, crop: Crop
) -> Iterator[tuple[int | None, Brightness]]:
    """Yield a 2D image itself or, of a volume, the slices that have a box, or else the centre slice."""
    if labelled.image.frames == 1:
        yield None, crop.apply(mammogram.picture)
        return
    frames = {lesion.frame or 0 for lesion in labelled.lesions} or {mammogram.frame.number}
    if not all(0 < frame <= labelled.image.frames for frame in frames):
        raise UnusableImageError(
            TrainingCode.BAD_ANNOTATION,
            f"each box of this volume needs a frame from 1 to {labelled.image.frames}",
        )
    for frame in sorted(frames):
        yield frame, crop.apply(mammogram.picture_of(frame))


def cached_examples(
    labelled: LabelledImage, preprocessing: Preprocessing, cache: Path, pictures: Pictures = boxed_slices
) -> list[Example] | Skipped:
    stem = cache / fingerprint(labelled)
    record = stem.with_suffix(".json")
    if not record.exists():
        try:
            write_text(record, json.dumps(_fill_cache(labelled, preprocessing, stem, pictures)))
        except UnusableImageError as error:
            return Skipped.from_image(labelled.image, error.reason)
    boxes, frames = json.loads(record.read_bytes())
    moved = [
        replace(lesion, box=Box(*box), mask_path=lesion.mask_path and _mask_file(stem, number))
        for number, (lesion, box) in enumerate(zip(labelled.lesions, boxes, strict=True))
    ]
    return [
        Example(_picture_file(stem, frame), tuple(_seen_in(frame, lesion) for lesion in moved), labelled)
        for frame in frames
    ]


def _seen_in(frame: int | None, lesion: Lesion) -> Lesion:
    """A lesion of another slice may show through, so it is neither lesion nor background here."""
    return lesion if frame in (None, lesion.frame) else replace(lesion, lesion_type=None, pathology=None)


def _fill_cache(
    labelled: LabelledImage, preprocessing: Preprocessing, stem: Path, pictures: Pictures
) -> tuple[list[Box], list[int | None]]:
    mammogram = load_mammogram(labelled.image)
    crop = Crop.around_breast(mammogram, preprocessing)
    boxes = [crop.box_from_stored(lesion.box) for lesion in labelled.lesions]
    if not all(Box(0, 0, *crop.mask.shape[::-1]).contains(*box.centre) for box in boxes):
        raise UnusableImageError(
            TrainingCode.BAD_ANNOTATION, "a box lies outside the breast; check that it is in stored pixels"
        )
    for number, lesion in enumerate(labelled.lesions):
        if lesion.mask_path:
            upright = mammogram.orientation.upright(stored_mask(labelled, lesion))
            if not (mask := crop.resample(upright.astype(np.float32)) > 0.25).any():
                raise UnusableImageError(
                    TrainingCode.BAD_ANNOTATION,
                    f"the mask {lesion.mask_path.name} marks nothing inside its box",
                )
            save_array(_mask_file(stem, number), np.packbits(mask))
    frames = []
    for frame, picture in pictures(labelled, mammogram, crop):
        save_array(_picture_file(stem, frame), picture.astype(np.float16))
        frames.append(frame)
    return boxes, frames


def stored_mask(labelled: LabelledImage, lesion: Lesion) -> NDArray[np.bool_]:
    """The part of the lesion's mask that lies in its box, since one file may outline several."""
    assert lesion.mask_path
    try:
        with PIL.Image.open(lesion.mask_path) as file:
            if file.size != (labelled.image.columns, labelled.image.rows):
                raise ValueError("its size is not the image's")
            values = np.asarray(file.convert("I"))
    except (OSError, ValueError, PIL.Image.DecompressionBombError) as error:
        raise UnusableImageError(
            TrainingCode.BAD_ANNOTATION, f"the mask {lesion.mask_path.name} cannot be used ({error})"
        ) from None
    x0, y0, x1, y1 = (max(round(edge), 0) for edge in lesion.box)
    mask = np.zeros(values.shape, bool)
    mask[y0:y1, x0:x1] = values[y0:y1, x0:x1] > values.max() / 2
    return mask


def possible_cancers(lesions: tuple[Lesion, ...]) -> list[Lesion]:
    """Where an image's cancer may be: its malignant lesions or, failing those, its unlabelled ones."""
    return [lesion for lesion in lesions if lesion.pathology == Pathology.MALIGNANT] or [
        lesion for lesion in lesions if lesion.pathology is None
    ]


def _picture_file(stem: Path, frame: int | None) -> Path:
    return stem.with_name(f"{stem.name}-{frame or 0}.npy")


def _mask_file(stem: Path, number: int) -> Path:
    return stem.with_name(f"{stem.name}-mask-{number}.npy")
