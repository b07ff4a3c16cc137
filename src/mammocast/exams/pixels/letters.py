"""Telling letters and drawn marks from calcifications and clips, by their shapes and arrangement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

Mask = NDArray[np.bool_]

TOUCHING = np.ones((3, 3), bool)
_MIN_LETTER_PIXELS = 5
_MIN_LETTERS = 3
_MAX_SHAPES = 600
# About 4 mm, as a share of the picture's height. Clips and calcifications are seldom longer.
_MIN_MARK_LENGTH = 0.015
_MIN_PURE_INK_SHARE = 0.35
_MAX_STROKE_WIDTH = 0.4


def drawn_marks(inked: Mask, is_pure_ink: Mask, picture_rows: int) -> Mask:
    """Single letters, slanted text and arrows: long thin strokes of one exact value, without specks beside.

    `is_pure_ink` marks the pixels that have exactly the ink's value.
    """
    shapes, count = ndimage.label(inked, TOUCHING)
    areas = np.bincount(shapes.ravel())
    is_drawn = np.bincount(shapes[is_pure_ink], minlength=count + 1) >= _MIN_PURE_INK_SHARE * areas
    is_drawn[0] = False
    is_stroke, hollows = np.zeros_like(is_drawn), 0
    boxes = ndimage.find_objects(shapes)
    for number in np.flatnonzero(is_drawn)[:_MAX_SHAPES]:
        box = boxes[number - 1]
        shape = shapes[box] == number
        length = max(shape.shape)
        if length >= max(_MIN_MARK_LENGTH * picture_rows, 2 * _MIN_LETTER_PIXELS) and _is_whole(box, inked):
            width = _stroke_width(shape)
            is_stroke[number] = width <= _MAX_STROKE_WIDTH * length and not _is_bar(shape, width)
            hollows += _is_hollow(shape)
    strokes = is_stroke.sum()
    # Several strokes without hollows may be clips, or calcifications along the ducts.
    if strokes < 0.7 * is_drawn.sum() or (strokes > 2 and hollows < strokes / 3):
        return np.zeros_like(inked)
    return is_stroke[shapes]


def lines_of_letters(inked: Mask) -> Mask:
    """The ink that lies on lines of text, written across or down, with their dots and punctuation."""
    text = np.zeros_like(inked)
    shapes, count = ndimage.label(inked, TOUCHING)
    if not 2 <= count <= _MAX_SHAPES:
        return text
    boxes = ndimage.find_objects(shapes)
    corners = np.array([(down.start, across.start, down.stop, across.stop) for down, across in boxes])
    is_large = (corners[:, 2:] - corners[:, :2]).max(axis=1) >= _MIN_LETTER_PIXELS
    is_large &= [_is_whole(box, inked) for box in boxes]
    is_hollow = np.array([is_large[at] and _is_hollow(shapes[box] == at + 1) for at, box in enumerate(boxes)])
    is_text = np.zeros(count, bool)
    for edges in (corners, corners[:, [1, 0, 3, 2]]):
        is_text |= _on_lines(edges, is_hollow)
    if not is_text.any():
        return text
    # A mass or a coarse calcification that lies on the line is thicker than the letters' strokes.
    widths = np.array([is_text[at] and _stroke_width(shapes[box] == at + 1) for at, box in enumerate(boxes)])
    is_text &= widths <= 2 * np.median(widths[is_text & is_hollow]) + 1
    return np.append(False, is_text)[shapes]


def _stroke_width(shape: Mask) -> float:
    """The diameter of the largest disc that fits into the shape."""
    return float(2 * ndimage.distance_transform_edt(np.pad(shape, 1)).max() - 1)


def _is_bar(shape: Mask, width: float) -> bool:
    """Whether a stroke is straight, as surgical clips and the rods of calcified ducts are."""
    across = np.sqrt(12 * max(np.linalg.eigvalsh(np.cov(np.nonzero(shape)))[0], 0))
    return bool(across < 1.5 * width + 1)


def _is_whole(box: tuple[slice, ...], inked: Mask) -> bool:
    """Whether a shape is clear of the edges. Shapes that an edge cuts off seem to share a baseline."""
    return all(span.start > 0 and span.stop < size for span, size in zip(box, inked.shape, strict=True))


def _is_hollow(shape: Mask) -> bool:
    """Whether many rows or columns cross the shape twice, as in most letters and in no round speck."""
    return any(
        ((np.diff(lines.astype(np.int8), prepend=0) > 0).sum(axis=1) > 1).mean() > 0.25
        for lines in (shape, shape.T)
    )


def _on_lines(corners: NDArray[Any], is_hollow: Mask) -> Mask:
    """Which shapes, given by their top, left, bottom and right, belong to a line that runs across."""
    top, left, bottom, right = corners.T
    height = bottom - top
    on_lines = np.zeros(len(corners), bool)
    for first in np.flatnonzero(is_hollow & (height >= _MIN_LETTER_PIXELS)):
        if on_lines[first]:
            continue
        size = height[first]
        beside = (top >= top[first] - 0.6 * size) & (bottom <= bottom[first] + 0.6 * size)
        line = _chain(int(first), beside, left, right, 1.5 * size)
        letters = line & (height > 0.6 * size)
        # Either end may be the baseline, since the picture may have been turned.
        at_top, at_bottom = (letters & (np.abs(edge - edge[first]) <= size // 12) for edge in (top, bottom))
        level = at_top & at_bottom
        # Small letters run together, and such a shape counts as two.
        count = level.sum() + (level & is_hollow & (right - left > 1.5 * size)).any()
        if (
            count >= _MIN_LETTERS
            and (level & is_hollow).sum() >= (2 if size >= 8 else 3)
            and max(at_top.sum(), at_bottom.sum()) >= 0.7 * letters.sum()
        ):
            # Specks beyond the first and the last letter may be calcifications.
            reach = 0.4 * size
            on_lines |= line & (right >= left[letters].min() - reach) & (left <= right[letters].max() + reach)
    return on_lines


def _chain(first: int, allowed: Mask, left: NDArray[Any], right: NDArray[Any], gap: float) -> Mask:
    """The allowed shapes that can be reached from the first by steps no longer than `gap`."""
    chain, start, end = np.zeros_like(allowed), left[first], right[first]
    while (reached := allowed & (left <= end + gap) & (right >= start - gap)).sum() > chain.sum():
        chain, start, end = reached, left[reached].min(), right[reached].max()
    return chain
