"""Four-view exams for the benchmarks: phantoms, and real ones where ../shared has them."""

import datetime
import itertools
import tarfile
from pathlib import Path

import numpy as np
import pydicom

from mammocast.exams.exam import Laterality, View
from mammocast.phantom import breast, dicom

SHARED = Path(__file__).parents[2] / "shared"


def phantom_views(seed, rows, columns):
    rng = np.random.default_rng(seed)
    anatomy = breast.Anatomy.random(rng)
    for side, view in itertools.product(Laterality, View):
        flat = dicom.stored_values(breast.render_view(rng, anatomy, view, rows, None)[0])[:, :columns]
        yield side, view, np.pad(flat, ((0, 0), (0, columns - flat.shape[1])))


def write_views(folder, views, as_object=lambda *parts: dicom.as_mammogram(*parts, synthetic=False)):
    folder.mkdir(parents=True)
    study = dicom.Study(folder.name, datetime.date(2020, 1, 1), 50, "")
    for number, (side, view, pixels) in enumerate(views):
        hung = pixels[..., :: -1 if side == Laterality.RIGHT else 1]
        as_object(hung, study, side, view, number).save_as(folder / f"{number}.dcm", enforce_file_format=True)
    return folder


def usual_views(folder):
    """exam0, or a phantom of its size. The chest wall is on the left."""
    if not (archive := SHARED / "mirai" / "exam0.tar.xz").exists():
        print("exam0 is absent, so a phantom stands in for it.")
        return list(phantom_views(0, 3328, 2560))
    with tarfile.open(archive) as members:
        members.extractall(folder, filter="data")
    return [
        (side, view, pydicom.dcmread(folder / "exam0" / f"{side}_{view}.dcm").pixel_array[:, ::step])
        for (side, step), view in itertools.product(zip(Laterality, (1, -1), strict=True), View)
    ]


def with_noise(views, seed=0):
    rng = np.random.default_rng(seed)
    return [
        (*label, np.maximum(pixels, rng.integers(0, 30, pixels.shape, np.uint16))) for *label, pixels in views
    ]


def shifted(views, rows):
    return [(*label, np.roll(pixels, rows, axis=0)) for *label, pixels in views]


def enlarged(views):
    """Until each breast reaches three edges of its picture."""
    for *label, pixels in views:
        ys, xs = np.nonzero(pixels > 0)
        down, across = np.linspace(ys.min(), ys.max(), 3328), np.linspace(0, xs.max(), 2560)
        yield *label, pixels[np.ix_(down.astype(int), across.astype(int))]


def write_volumes(folder, count, slices):
    views = itertools.islice(phantom_views(1, 2457, 1996), count)
    volumes = ((*label, np.stack([np.roll(flat, at, 0) for at in range(slices)])) for *label, flat in views)
    return write_views(folder, volumes, dicom.as_volume)
