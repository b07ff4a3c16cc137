"""Whether an image's pixel spacing can be believed."""

from mammocast.exams.exam import Image

# Detectors and films are 23 to 30 cm long. The margins allow for some cropping, and for padding.
_FIELD_LENGTHS_MM = (150, 450)


def trusted_spacing_mm(image: Image) -> float | None:
    """The side of a pixel, unless it gives the picture an impossible size.

    Programs that resize a DICOM image often leave its spacing as it was.
    """
    spacing, (shortest, longest) = image.pixel_spacing_mm, _FIELD_LENGTHS_MM
    return spacing if spacing and shortest <= spacing * max(image.rows, image.columns) <= longest else None
