"""Write the image and box tables that `make starter` trains on.

python recipes/starter_tables.py DATA OUT

Each patient gets an explicit split, so that every version of the model is validated on the same patients.
"""

import csv
import hashlib
import math
import sys
from pathlib import Path

import numpy as np
import PIL.Image
from scipy import ndimage

from mammocast.files import write_csv

IMAGE_COLUMNS = ("patient_id", "exam_id", "laterality", "view", "file_path", "pathology", "split_group")
BOX_COLUMNS = ("file_path", "x0", "y0", "x1", "y1", "pathology", "lesion_type", "mask_path")
DEV_FRACTION = 0.2
SKIN_PIXELS = 22


def read_rows(path: Path) -> list[dict]:
    """A table's rows, with their paths made absolute."""
    with path.open(newline="") as file:
        return [
            row | {name: path.parent / row[name] for name in ("file_path", "mask_path") if row.get(name)}
            for row in csv.DictReader(file)
        ]


def write_set(folder: Path, images: list[dict], boxes: list[dict], dev_patients: set[str]) -> None:
    images = [
        row | {"split_group": "dev" if row["patient_id"] in dev_patients else "train"} for row in images
    ]
    for name, columns, rows in (("boxes", BOX_COLUMNS, boxes), ("images", IMAGE_COLUMNS, images)):
        if rows:
            write_csv(
                folder / f"{name}.csv", columns, [[row.get(key, "") for key in columns] for row in rows]
            )


def patients_by_cancer(images: list[dict]) -> tuple[set[str], set[str]]:
    with_cancer = {row["patient_id"] for row in images if row["pathology"] == "malignant"}
    return with_cancer, {row["patient_id"] for row in images} - with_cancer


def dev_fifth(images: list[dict]) -> set[str]:
    """A fifth of the patients with cancer and a fifth of the others, in the order of their ids' hashes."""
    chosen = set()
    for patients in patients_by_cancer(images):
        ordered = sorted(patients, key=lambda patient: hashlib.sha256(patient.encode()).digest())
        chosen.update(ordered[: math.ceil(len(ordered) * DEV_FRACTION)])
    return chosen


def dmid_dev(images: list[dict]) -> set[str]:
    """Every fourth run of images, and every second one without cancer, since the threshold needs normals."""
    with_cancer, without = patients_by_cancer(images)
    number = {run: int(run.removeprefix("dmid-run")) for run in with_cancer | without}
    return {run for run in with_cancer if number[run] % 4 == 2} | {run for run in without if number[run] % 2}


def grey(path: Path) -> np.ndarray:
    return np.asarray(PIL.Image.open(path).convert("L"))


def boxes_round(mask_path: Path, picture: Path, is_for_training: bool) -> list[dict]:
    """One box for each part of a CDD-CESM mask, which merges all of an image's findings.

    For training, the largest part and those at least a third of its size are taken for the cancer.
    """
    # Opening drops the thinnest bands of thickened skin, which no box can describe.
    opened = ndimage.binary_opening(grey(mask_path) > 127, np.ones((7, 7)))
    parts = ndimage.find_objects(ndimage.label(opened)[0])
    areas = [(ys.stop - ys.start) * (xs.stop - xs.start) for ys, xs in parts]
    return [
        {"file_path": picture, "mask_path": mask_path}
        | {"x0": xs.start, "y0": ys.start, "x1": xs.stop, "y1": ys.stop}
        | {"pathology": "malignant" if is_for_training and area > max(areas) / 3 else ""}
        for (ys, xs), area in zip(parts, areas, strict=True)
    ]


def without_skin(mask_path: Path, picture: Path, out: Path) -> Path:
    """The skin is what lies near air. The padding behind the chest wall, whole black columns, is not air."""
    is_black = grey(picture) < 6
    air = ndimage.binary_opening(is_black, np.ones((9, 9))) & ~is_black.all(axis=0)
    inner = (grey(mask_path) > 127) & (ndimage.distance_transform_edt(~air) > SKIN_PIXELS)
    out.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(inner).save(path := out / f"{picture.stem}.png")
    return path


def write_cdd_cesm(source: Path, out: Path) -> None:
    """Training masks lose their thickened skin. Validation patients keep the published masks."""
    images, boxes = read_rows(source / "images.csv"), []
    dev_patients = dev_fifth(images)
    for row in images:
        picture, inner = row["file_path"], []
        (mask,) = (source / "masks").glob(f"{picture.stem}.*")
        if row["patient_id"] not in dev_patients:
            inner = boxes_round(without_skin(mask, picture, out / "masks"), picture, is_for_training=True)
        boxes += inner or boxes_round(mask, picture, is_for_training=False)
    write_set(out, images, boxes, dev_patients)


if __name__ == "__main__":
    data, tables = (Path(argument).resolve() for argument in sys.argv[1:])
    for name in ("cbis-ddsm-mass", "mini-mias", "bcs-dbt-slices", "dmid"):
        listed = read_rows(data / name / "images.csv")
        dev = dmid_dev(listed) if name == "dmid" else dev_fifth(listed)
        write_set(tables / name, listed, read_rows(data / name / "boxes.csv"), dev)
    write_cdd_cesm(data / "cdd-cesm", tables / "cdd-cesm")
