"""Whether an image's pixel spacing can be believed."""

from mammocast.exams.exam import Image

# Detectors and films are 23 to 30 cm long. The margins allow for some cropping, and for padding.
_SHORTEST_CROP_MM, _SHORTEST_FIELD_MM, _LONGEST_MM = 150, 200, 450
# A picture that is narrower than any detector for its length has been cropped to the breast.
_NARROWEST_FIELD = 1.45


def trusted_spacing_mm(image: Image) -> float | None:
    """The side of a pixel, unless it gives the picture an impossible size.

    Programs that resize a DICOM image often leave its spacing as it was.
    """
    spacing, (width, length) = image.pixel_spacing_mm, sorted((image.rows, image.columns))
    shortest = _SHORTEST_CROP_MM if length > _NARROWEST_FIELD * width else _SHORTEST_FIELD_MM
    return spacing if spacing and shortest <= spacing * length <= _LONGEST_MM else None
