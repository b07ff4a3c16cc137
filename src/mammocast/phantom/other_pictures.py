"""Drawings of what is filed as a mammogram by mistake, to train and test the check for it."""

import string
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from mammocast.exams.pixels.breast import resized
from mammocast.phantom.texture import Field

Generator = np.random.Generator
# Each drawing gets the coordinates of its pixels, from -1 to 1.
Drawing = Callable[[Generator, Field, Field], Field]


def draw_other(rng: Generator, kind: str, rows: int = 256) -> Field:
    """Draw one of `DRAWINGS` at random, with a brightness from 0 to 1."""
    columns = round(rows * rng.uniform(0.7, 1.1))
    y, x = np.meshgrid(*(np.linspace(-1, 1, n, dtype=np.float32) for n in (rows, columns)), indexing="ij")
    picture = ndimage.gaussian_filter(DRAWINGS[kind](rng, x, y).astype(np.float32), rng.uniform(0, 1))
    picture += rng.choice([0, rng.uniform(0, 0.03)]) * rng.standard_normal(x.shape, np.float32)
    return np.clip(picture, 0, 1)


def _clouds(rng: Generator, like: Field, cells: int) -> Field:
    return resized(rng.standard_normal((cells, cells), np.float32), *like.shape)


def _turned(x: Field, y: Field, angle: float) -> tuple[Field, Field]:
    return x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)


def _dome(x: Field, y: Field) -> Field:
    return np.sqrt(np.clip(1 - x**2 - y**2, 0, 1))


def _section(rng: Generator, x: Field, y: Field) -> Field:
    """A CT or MR slice: an oval with a rim and organs."""
    x, y = ((axis + rng.uniform(-0.15, 0.15)) / rng.uniform(0.5, 1.05) for axis in (x, y))
    radius = np.hypot(x, y) + rng.uniform(0, 0.04) * _clouds(rng, x, 5)
    picture = rng.uniform(0.25, 0.7) + rng.uniform(0, 0.15) * _clouds(rng, x, int(rng.integers(6, 50)))
    for _ in range(rng.integers(9)):
        across = np.abs(x) if rng.random() < 0.4 else x
        (left, top), (width, height) = rng.uniform(-0.5, 0.5, 2), rng.uniform(0.05, 0.45, 2)
        picture[_dome((across - left) / width, (y - top) / height) > 0] = rng.random()
    picture[radius > rng.uniform(0.85, 1.05)] = rng.uniform(0.4, 1)
    return picture * (radius < 1)


def _ultrasound(rng: Generator, x: Field, y: Field) -> Field:
    y = y + rng.uniform(0.9, 1.5)
    radius = np.hypot(x, y)
    fan = (
        (np.abs(np.arctan2(x, y)) < rng.uniform(0.4, 0.8))
        & (radius > 0.45)
        & (radius < rng.uniform(1.7, 2.1))
    )
    strip = (np.abs(x) < rng.uniform(0.5, 0.95)) & (y > 0.5) & (y < rng.uniform(1.4, 2.2))
    echo = (0.5 + 0.2 * _clouds(rng, x, 8)) * (1 + 0.4 * _clouds(rng, x, 100)) * (1.2 - 0.3 * radius)
    return echo * (fan if rng.random() < 0.7 else strip)


def _chest(rng: Generator, x: Field, y: Field) -> Field:
    x = x / rng.uniform(0.8, 1.2)
    body = np.clip(3 * _dome(x / rng.uniform(0.9, 1.2), (y - 0.4) / rng.uniform(1.3, 2.5)), 0, 1)
    lungs = np.clip(2 * _dome((np.abs(x) - 0.42) / 0.32, (y + 0.1) / rng.uniform(0.5, 0.8)), 0, 1)
    lungs *= 1 - np.clip(2 * _dome((x - 0.12) / 0.35, (y - 0.3) / 0.3), 0, 1)
    ribs = np.sin(rng.uniform(20, 35) * (y - 0.5 * x**2)) * rng.uniform(0.02, 0.12)
    spine = 0.2 * _dome(x / 0.12, 0 * y)
    return body * (0.65 + spine - lungs * (rng.uniform(0.3, 0.55) - ribs) + 0.04 * _clouds(rng, x, 20))


def _limb(rng: Generator, x: Field, y: Field) -> Field:
    x, y = _turned(x + rng.uniform(-0.5, 0.5), y, rng.normal(0, 0.3))
    width = rng.uniform(0.25, 0.7) * (
        1 + rng.uniform(-0.3, 0.3) * y + 0.08 * np.sin(3 * y + rng.uniform(0, 6))
    )
    picture = rng.uniform(0.25, 0.55) * _dome(x / width, 0 * y)
    from_joint = np.abs(y - rng.uniform(-1.2, 1.2))
    for place in [[0.0], [-0.3, 0.3]][rng.integers(2)]:
        bone = (x / width - place) / (rng.uniform(0.12, 0.3) * (1 + np.exp(-8 * from_joint**2)))
        marrow = rng.uniform(0, 0.6) * _dome(bone / 0.6, 0 * y)
        picture += rng.uniform(0.25, 0.5) * (_dome(bone, 0 * y) - marrow) * (from_joint > 0.02)
    return picture * (1 + 0.04 * _clouds(rng, x, 40))


def _block(rng: Generator, x: Field, y: Field) -> Field:
    """A flat or sloping slab, anywhere in the picture."""
    left = rng.choice([-1.1, rng.uniform(-0.9, 0)])
    slab = (
        (x > left)
        & (x < rng.uniform(0.1, 0.9))
        & (np.abs(y - rng.uniform(-0.2, 0.2)) < rng.uniform(0.3, 1.2))
    )
    slope = rng.choice([0, rng.uniform(0, 0.3)]) * _turned(x, y, rng.uniform(0, 6.3))[0]
    return slab * (rng.uniform(0.3, 0.9) + slope + rng.choice([0, 0.04]) * _clouds(rng, x, 30))


def _quality_phantom(rng: Generator, x: Field, y: Field) -> Field:
    """A slab or a half disc on the chest wall, with a wax insert that holds rows of test objects."""
    size = rng.uniform(0.35, 0.8)
    x, y = (x + 1) / size - 1, y / size
    square = np.maximum(np.abs(x), np.abs(y))
    slab = square < 1 if rng.random() < 0.6 else _dome((x + 1) / 2.3, y / 1.5) > 0
    insert = square < rng.uniform(0.6, 0.85)
    count = rng.integers(3, 7) / 2
    objects = np.hypot(x * count % 1 - 0.5, y * count % 1 - 0.5) < rng.uniform(0.1, 0.35) * (1 - 0.3 * y)
    return slab * (
        rng.uniform(0.4, 0.7) + insert * (rng.uniform(-0.2, 0.15) + objects * rng.uniform(0.03, 0.3))
    )


def _gradient(rng: Generator, x: Field, y: Field) -> Field:
    along = _turned(x, y, float(rng.choice([0, np.pi / 2, rng.uniform(0, 6.3)])))[0]
    radial = 1 - np.hypot(
        x - rng.choice([-1, 0, rng.uniform(-1, 1)]), y - rng.uniform(-0.3, 0.3)
    ) * rng.uniform(0.7, 2)
    ramp = np.clip((along if rng.random() < 0.6 else radial) / 2 + 0.5, 0, 1) ** rng.uniform(0.5, 2)
    steps = rng.choice([1000, rng.integers(4, 20)])
    return np.floor(ramp * steps) / steps


def _pattern(rng: Generator, x: Field, y: Field) -> Field:
    x, y = _turned(x, y, float(rng.choice([0, rng.uniform(0, 3)])))
    rate = np.exp(rng.uniform(1, 3.5))
    waves = [
        np.sin(rate * x),
        np.sin(rate * x) * np.sin(rate * y),
        np.sin(rate * np.hypot(x, y)),
        np.sin(round(rate) * np.arctan2(x, y)),
        np.maximum(np.sin(rate * x), np.sin(rate * y)) - 0.9,
        _clouds(rng, x, round(rate) + 1) + 0.4 * _clouds(rng, x, 4 * round(rate)),
    ][rng.integers(6)]
    return 0.5 + rng.uniform(0.25, 0.5) * (np.sign(waves) if rng.random() < 0.5 else waves)


def _screen(rng: Generator, x: Field, y: Field, panels: int = 8) -> Field:
    """Panels, shapes and lines of text."""
    rows, columns = x.shape
    paper = rng.choice([0, rng.random(), 0.85])
    page = Image.new("L", (columns, rows), round(255 * paper))
    pen = ImageDraw.Draw(page)
    for _ in range(rng.integers(panels // 3, panels + 1)):
        (left, right), (top, bottom) = (np.sort(rng.uniform(-0.2, 1.2, 2)) * n for n in (columns, rows))
        pen.rectangle((left, top, right, bottom), int(rng.integers(256)), int(rng.integers(256)))
    size = int(rng.integers(6, 22))
    font, margin = ImageFont.load_default(size), rng.uniform(0, 0.15) * columns
    for top in np.arange(margin, rows * rng.uniform(0.4, 1), size * rng.uniform(1, 2 + panels / 2)):
        letters = rng.choice(
            list(string.ascii_letters + " " * 10), int(rng.uniform(0.8, 1.7) * columns / size)
        )
        pen.text((margin, top), "".join(letters), 255 if paper < 0.5 else 0, font)
    return np.asarray(page, np.float32) / 255


DRAWINGS: dict[str, Drawing] = {
    "section": _section,
    "ultrasound": _ultrasound,
    "chest": _chest,
    "limb": _limb,
    "block": _block,
    "quality_phantom": _quality_phantom,
    "gradient": _gradient,
    "pattern": _pattern,
    "screen": _screen,
    "page": lambda rng, x, y: _screen(rng, x, y, panels=0),
}
