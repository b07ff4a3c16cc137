"""A finding in a radiologist's words."""

from mammocast.exams.exam import Image
from mammocast.exams.results import Finding


def describe(finding: Finding, image: Image) -> str:
    """Word a finding, as in "left, upper outer, 14 mm, 52 mm from the nipple, in both views".

    What is not known is left out. The millimetres are those of this image.
    """
    place = finding.place
    parts = (
        image.laterality.word,
        finding.quadrant.words if finding.quadrant else place.half,
        place.size_mm is not None and f"{max(place.size_mm, 1):.0f} mm",
        place.nipple_distance_mm is not None and f"{place.nipple_distance_mm:.0f} mm from the nipple",
        finding.in_both_views and "in both views",
    )
    return ", ".join(part for part in parts if part)
