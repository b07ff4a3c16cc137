"""Write image and box tables for the two training sets that come without them.

python recipes/starter_tables.py DATA OUT

CDD-CESM's masks merge all of an image's findings, so the set is written three times, each with its own rule
for which part is the cancer: `unlabelled`, `largest` and `skinless`.
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from mammocast.datasets.labelled import read_labelled_images, with_patient_splits
from mammocast.detection.training.presets import PRESETS
from mammocast.files import read_csv_columns, write_csv

IMAGE_COLUMNS = ("patient_id", "exam_id", "laterality", "view", "file_path", "pathology")
BOX_COLUMNS = ("file_path", "x0", "y0", "x1", "y1", "pathology", "lesion_type", "mask_path")
SKIN_PIXELS = 22
# A larger box is mostly ordinary tissue, and no normal digital image is there to say so.
LARGEST_AREA = 130**2


def grey(path: Path) -> np.ndarray:
    return np.asarray(PIL.Image.open(path).convert("L"))


def boxes_of(picture: Path, mask_path: Path, is_cancer=lambda area, largest: False) -> list[tuple]:
    # Opening drops the thinnest bands of thickened skin, which no box can describe.
    parts = ndimage.find_objects(
        ndimage.label(ndimage.binary_opening(grey(mask_path) > 127, np.ones((7, 7))))[0]
    )
    areas = [(ys.stop - ys.start) * (xs.stop - xs.start) for ys, xs in parts]
    return [
        (
            picture,
            xs.start,
            ys.start,
            xs.stop,
            ys.stop,
            "malignant" * is_cancer(area, max(areas)),
            "",
            mask_path,
        )
        for (ys, xs), area in zip(parts, areas, strict=True)
    ]


def without_skin(picture: Path, mask_path: Path, out: Path) -> Path:
    """The skin is what lies near air. The padding behind the chest wall, whole black columns, is no air."""
    is_black = grey(picture) < 6
    air = ndimage.binary_opening(is_black, np.ones((9, 9))) & ~is_black.all(axis=0)
    inner = (grey(mask_path) > 127) & (ndimage.distance_transform_edt(~air) > SKIN_PIXELS)
    out.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(inner).save(path := out / f"{picture.stem}.png")
    return path


def contrast_enhanced_set(source: Path, out: Path) -> None:
    """Validation patients keep the published masks, but for `largest`."""
    split = with_patient_splits(read_labelled_images([source])[0], PRESETS["starter"].dev_fraction)
    for_validation = {one.image.source.path for one in split if one.split == "dev"}
    images, boxes = [], {"unlabelled": [], "largest": [], "skinless": []}
    for *identity, name, pathology in read_csv_columns(source / "images.csv", IMAGE_COLUMNS):
        picture, (mask,) = source / name, (source / "masks").glob(f"{Path(name).stem}.*")
        images.append((*identity, picture, pathology))
        boxes["unlabelled"] += (published := boxes_of(picture, mask))
        boxes["largest"] += boxes_of(picture, mask, lambda area, largest: area == largest)
        inner = without_skin(picture, mask, out / "skinless" / "masks")
        main_parts = boxes_of(
            picture, inner, lambda area, largest: largest / 3 < area <= largest < LARGEST_AREA
        )
        boxes["skinless"] += published if picture in for_validation or not main_parts else main_parts
    for rule, rows in boxes.items():
        write_csv(out / rule / "cdd-cesm" / "images.csv", IMAGE_COLUMNS, images)
        write_csv(out / rule / "cdd-cesm" / "boxes.csv", BOX_COLUMNS, rows)


def background_slices(source: Path, out: Path) -> None:
    """Blurred outer slices, so never for validation. Side and view are unknown, and training uses neither."""
    rows = [
        (path.stem.partition("_")[0], path.stem, "L", "CC", path, "normal", "train")
        for path in sorted(source.glob("*.jpg"))
    ]
    write_csv(out / "images.csv", (*IMAGE_COLUMNS, "split_group"), rows)


if __name__ == "__main__":
    data, tables = (Path(argument).resolve() for argument in sys.argv[1:])
    contrast_enhanced_set(data / "cdd-cesm", tables)
    background_slices(data / "bcs-dbt-slices" / "normal-first-slices", tables / "bcs-dbt-normal")
