"""The size at which each image's pixels are drawn, so that all views of an exam have one scale."""

from collections.abc import Mapping

from mammocast.exams.anatomy.scale import trusted_spacing_mm
from mammocast.exams.exam import Image

_USUAL_HEIGHT_MM = 240
# A machine's large field is about a quarter taller than its small one. Beyond this, a picture was resized.
_MAX_RATIO_OF_FIELDS = 1.4


def drawn_pixel_sizes_mm(heights: Mapping[Image, int]) -> dict[Image, float]:
    """The side of a pixel in each image, given their upright heights in pixels.

    An image without a spacing takes that of another image of its kind and of about its size, since one
    machine made both. Failing that, it is drawn as tall as the others. Such sizes are never shown as lengths.
    """
    sizes = {image: spacing for image in heights if (spacing := trusted_spacing_mm(image))}
    height_mm = max((heights[image] * size for image, size in sizes.items()), default=_USUAL_HEIGHT_MM)
    for image in sorted((image for image in heights if image not in sizes), key=lambda one: -heights[one]):
        alike = (
            size
            for other, size in sizes.items()
            if other.kind == image.kind
            and 1 / _MAX_RATIO_OF_FIELDS < heights[other] / heights[image] < _MAX_RATIO_OF_FIELDS
        )
        sizes[image] = next(alike, height_mm / heights[image])
    return sizes
