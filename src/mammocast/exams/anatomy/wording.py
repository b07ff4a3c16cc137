"""A finding in a radiologist's words."""

from mammocast.exams.exam import Image, View
from mammocast.exams.results import Finding


def describe(finding: Finding, image: Image) -> str:
    """Word a finding, as in "left, upper outer, 14 mm, 52 mm from the nipple, in both views".

    What is not known is left out. The millimetres are those of this image.
    """
    place = finding.place
    # Alone, the oblique view can show a lower outer lesion above the nipple, and an upper inner one below it.
    is_oblique = place.half and image.view == View.MLO and not finding.quadrant
    half = f"{place.half} on MLO" if is_oblique else place.half
    parts = (
        image.laterality.word,
        finding.quadrant.words if finding.quadrant else half,
        place.size_mm is not None and f"{max(place.size_mm, 1):.0f} mm",
        place.nipple_distance_mm is not None and f"{place.nipple_distance_mm:.0f} mm from the nipple",
        finding.in_both_views and "in both views",
    )
    return ", ".join(part for part in parts if part)
