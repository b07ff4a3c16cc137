"""A detector's boxes beside the true ones, image by image."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from mammocast.datasets.boxes import Lesion, read_boxes
from mammocast.errors import MammocastError, option
from mammocast.evaluation.inputs.sources import ScoreSource
from mammocast.evaluation.study import Study
from mammocast.exams.exam import Image
from mammocast.exams.image_table import file_beside
from mammocast.exams.reading import describe
from mammocast.exams.result_files import EXAM_SCORES, FINDINGS, FURTHER_FINDINGS, IMAGE_SCORES
from mammocast.exams.results import Box
from mammocast.exams.source import Source
from mammocast.tables.cells import numbers
from mammocast.tables.dialect import Dialect
from mammocast.tables.source import TableSource
from mammocast.tables.table import TableError, read_table

_IMAGE_COLUMNS = ("patient_id", "exam_id", "file_path")


@dataclass(slots=True)
class ScoredImage:
    """An image with one model's findings.

    `findings` are boxes with their frame and score. `frame_count` is None if it could not be learnt.
    """

    exam: int
    name: str
    findings: list[tuple[Box, int, float]] = field(default_factory=list)
    lesions: list[Lesion] = field(default_factory=list)
    frame_count: int | None = 1


def read_images(study: Study, boxes: TableSource) -> tuple[dict[str, list[ScoredImage]], list[str]]:
    """Each model's scored images with their findings and true boxes, and notes on boxes that found none."""
    images_of: dict[str, list[ScoredImage]] = {}
    for model in () if study.options.per_breast else study.models:
        for source in model.sources:
            if found := _read_findings(source):
                images = images_of.setdefault(model.name, [])
                exams = {image.exam for image in images}
                images += [image for image in found if image.exam not in exams]
    if not images_of:
        raise MammocastError(
            f"{option('boxes')} needs the results of `predict`, with {EXAM_SCORES}, {IMAGE_SCORES} and "
            f"{FINDINGS}, and does not go with {option('per_breast')}."
        )
    notes = [
        f"{absent:,} files with a true box are not among the joined images of {name}, nor in its FROC."
        for name, images in images_of.items()
        if (absent := _add_lesions(images, boxes, study.outcomes.rules.dialect))
    ]
    return images_of, notes


def _read_findings(source: ScoreSource) -> list[ScoredImage]:
    """The images that this model scored, among the exams that were joined to an outcome."""
    findings = source.run.table_beside(FURTHER_FINDINGS if source.suffix else FINDINGS)
    if findings is None or (image_scores := source.run.table_beside(IMAGE_SCORES)) is None:
        return []
    exam_of, score_column = source.link.exams_by_id(), f"score{source.suffix}"
    listed = read_table(image_scores, (*_IMAGE_COLUMNS, score_column), keep_others=False)
    images = {
        (patient, exam, name): ScoredImage(exam_of[patient, exam], name)
        for patient, exam, name, score in zip(*map(listed.text, (*_IMAGE_COLUMNS, score_column)), strict=True)
        if score and (patient, exam) in exam_of
    }
    table = read_table(
        findings, (*_IMAGE_COLUMNS, *Box._fields, "score"), ("frame", "model"), keep_others=False
    )
    values = zip(*(numbers(table, name, required=True) for name in (*Box._fields, "score")), strict=True)
    keys, models = zip(*map(table.text, _IMAGE_COLUMNS), strict=True), table.text("model")
    for row, (key, (*corners, score), frame) in enumerate(
        zip(keys, values, numbers(table, "frame", low=1), strict=True)
    ):
        if source.suffix and f"_{models[row]}" != source.suffix:
            continue
        if key in images:
            images[key].findings.append((Box(*corners), int(frame or 1), score))
        elif key[:2] in exam_of:
            raise table.error(row, f"{IMAGE_SCORES} has no score for this image. Use the files of one run.")
    return list(images.values())


def _add_lesions(images: list[ScoredImage], boxes: TableSource, dialect: Dialect) -> int:
    """Give each image its true boxes, and count the boxed files that are not among the images."""
    table = read_table(boxes, ("file_path",), ("frame_count",), dialect.columns, name="boxes")
    written = {file_beside(table, name): _parts(name) for name in table.text("file_path")}
    depths = dict(
        zip(map(_parts, table.text("file_path")), numbers(table, "frame_count", low=1), strict=True)
    )
    # Results name a file as `predict` was given it, and boxes relative to their table.
    whole, by_ending = defaultdict(list), defaultdict(list)
    for image in images:
        parts = _parts(image.name)
        whole[parts].append(image)
        for start in range(1, len(parts)):
            by_ending[parts[start:]].append(image)

    absent = 0
    for path, lesions in read_boxes(boxes, dialect).items():
        full = _parts(path.resolve().as_posix())
        endings = (written[path], *(full[start:] for start in range(len(full))))
        found = next((whole[one] for one in endings if one in whole), by_ending.get(written[path], []))
        if len(found) > 1:
            raise TableError(
                f"{path} in {table.path} could be {found[0].name} or {found[1].name}. Write it in full."
            )
        absent += not found
        for image in found:
            image.lesions += lesions
            if any(lesion.frame for lesion in lesions):
                image.frame_count = int(depths[written[path]] or 0) or _frames_in_header(path)
    if absent == len(written):
        raise TableError(
            f"No file_path of {table.path} is a scored image. Write the paths as in findings.csv."
        )
    return absent


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in PurePosixPath(name.replace("\\", "/")).parts if part not in ("..", "/"))


def _frames_in_header(path: Path) -> int | None:
    image = describe(Source.of(path))
    return image.frames if isinstance(image, Image) else None
