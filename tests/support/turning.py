"""Storing a picture turned or mirrored, with the PatientOrientation that says so."""

from itertools import product

EIGHT_WAYS = list(product((False, True), repeat=3))
_OPPOSITE = str.maketrans("APLRHF", "PARLFH")


def turned(pixels, orientation, way):
    right, down = orientation
    transpose, flip_vertically, mirror = way
    if transpose:
        pixels, right, down = pixels.T, down, right
    if flip_vertically:
        pixels, down = pixels[::-1], down.translate(_OPPOSITE)
    if mirror:
        pixels, right = pixels[:, ::-1], right.translate(_OPPOSITE)
    return pixels, [right, down]
