"""Write image and box tables for the two training sets that come without them.

python recipes/starter_tables.py DATA OUT
"""

import sys
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from mammocast.files import read_csv_columns, write_csv

IMAGE_COLUMNS = ("patient_id", "exam_id", "laterality", "view", "file_path", "pathology")
BOX_COLUMNS = ("file_path", "x0", "y0", "x1", "y1", "lesion_type", "pathology", "mask_path")


def contrast_enhanced_set(source: Path, out: Path) -> None:
    """A mask merges an image's findings, so no one part of it has a known type or pathology."""
    images, boxes = [], []
    for *identity, name, pathology in read_csv_columns(source / "images.csv", IMAGE_COLUMNS):
        (mask_path,) = (source / "masks").glob(f"{Path(name).stem}.*")
        mask = np.asarray(PIL.Image.open(mask_path).convert("L")) > 127
        # Opening drops the thin bands of thickened skin, which no box can describe.
        parts = ndimage.label(ndimage.binary_opening(mask, np.ones((7, 7))))[0]
        images.append((*identity, source / name, pathology))
        boxes += [
            (source / name, columns.start, rows.start, columns.stop, rows.stop, "", "", mask_path)
            for rows, columns in ndimage.find_objects(parts)
        ]
    write_csv(out / "images.csv", IMAGE_COLUMNS, images)
    write_csv(out / "boxes.csv", BOX_COLUMNS, boxes)


def background_slices(source: Path, out: Path) -> None:
    """Blurred outer slices, so never for validation. Side and view are unknown, and training uses neither."""
    rows = [
        (path.stem.partition("_")[0], path.stem, "L", "CC", path, "normal", "train")
        for path in sorted(source.glob("*.jpg"))
    ]
    write_csv(out / "images.csv", (*IMAGE_COLUMNS, "split_group"), rows)


if __name__ == "__main__":
    data, tables = (Path(argument).resolve() for argument in sys.argv[1:])
    contrast_enhanced_set(data / "cdd-cesm", tables / "cdd-cesm")
    background_slices(data / "bcs-dbt-slices" / "normal-first-slices", tables / "bcs-dbt-normal")
