"""Gathering one detector's findings in an exam into lesions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from mammocast.exams.anatomy.matching import pairs_across_views, pairs_within_view
from mammocast.exams.anatomy.places import Position
from mammocast.exams.anatomy.quadrants import quadrant, upper_or_lower
from mammocast.exams.exam import Laterality, View
from mammocast.exams.results import Finding, ImageResult


@dataclass(eq=False)
class _Sighting:
    """A lesion in one view. Its findings are keyed by their image's index, and their own within the image."""

    view: View
    findings: dict[tuple[int, int], Finding]

    @property
    def score(self) -> float:
        return max(finding.score for finding in self.findings.values())

    @property
    def position(self) -> Position | None:
        """The position in the image whose landmarks are surest."""
        positions = (finding.position for finding in self.findings.values() if finding.position)
        return min(
            positions, key=lambda position: (not position.is_sure, not position.nipple_is_sure), default=None
        )


def linked(results: Sequence[ImageResult]) -> tuple[ImageResult, ...]:
    """Number the lesions, and give those that are in both views their quadrant. No box or score changes."""
    results = [_doubted(result, results) for result in results]
    lesions = [lesion for side in Laterality for lesion in _lesions(results, side)]
    lesions.sort(key=lambda lesion: -max(sighting.score for sighting in lesion))
    found = dict(pair for number, lesion in enumerate(lesions, 1) for pair in _described(lesion, number))
    return tuple(
        replace(result, findings=tuple(found[image, at] for at in range(len(result.findings))))
        for image, result in enumerate(results)
    )


def _doubted(result: ImageResult, exam: Sequence[ImageResult]) -> ImageResult:
    """A CC view cannot show that it is upside down, so it is judged by the MLO views of its kind.

    Machines may store volumes turned and their 2D images upright, or turn the images of one breast alone.
    """
    image = result.image
    mlos = [other for other in exam if other.image.view == View.MLO]
    alike = [other for other in mlos if other.image.kind == image.kind] or mlos
    turned_sides = {other.image.laterality for other in alike if other.landmarks.is_upside_down}
    if image.view != View.CC or not turned_sides:
        return result

    def unsure(finding: Finding) -> Finding:
        if position := finding.position:
            position = position.turned_over() if image.laterality in turned_sides else position
            position = position._replace(top_is_known=False)
        return replace(finding, place=replace(finding.place, half=None), position=position)

    return replace(result, findings=tuple(map(unsure, result.findings)))


def _lesions(results: Sequence[ImageResult], side: Laterality) -> list[tuple[_Sighting, ...]]:
    """One breast's lesions, each as one sighting, or as its CC and its MLO sighting."""
    views = [_sightings(results, side, view) for view in (View.CC, View.MLO)]
    cc, mlo = (
        [(one, position) for one in view if (position := one.position) and position.nipple_is_sure]
        for view in views
    )
    rivals = (
        [
            (position, one.score, any(finding.marked for finding in one.findings.values()))
            for one, position in view
        ]
        for view in (cc, mlo)
    )
    pairs = [(cc[row][0], mlo[column][0]) for row, column in pairs_across_views(*rivals)]
    paired = {sighting for pair in pairs for sighting in pair}
    return [*pairs, *((sighting,) for view in views for sighting in view if sighting not in paired)]


def _sightings(results: Sequence[ImageResult], side: Laterality, view: View) -> list[_Sighting]:
    """Join the findings that lie in one place in a view's images, as in a volume and its synthetic image."""
    images = {
        image: result.findings
        for image, result in enumerate(results)
        if (result.image.laterality, result.image.view) == (side, view)
    }
    sightings = {
        (image, at): _Sighting(view, {(image, at): finding})
        for image, findings in images.items()
        for at, finding in enumerate(findings)
    }
    positions = {image: [finding.position for finding in own] for image, own in images.items()}
    for first, second in combinations(images, 2):
        for row, column in pairs_within_view(positions[first], positions[second]):
            kept, joined = sightings[first, row], sightings[second, column]
            if not {image for image, _ in kept.findings} & {image for image, _ in joined.findings}:
                kept.findings |= joined.findings
                sightings |= dict.fromkeys(joined.findings, kept)
    return list(dict.fromkeys(sightings.values()))


def _described(lesion: Sequence[_Sighting], number: int) -> Iterator[tuple[tuple[int, int], Finding]]:
    cc, mlo = (lesion[0].position, lesion[1].position) if len(lesion) == 2 else (None, None)
    for sighting in lesion:
        for key, finding in sighting.findings.items():
            finding = replace(finding, lesion=number)
            if cc and mlo:
                finding = replace(finding, in_both_views=True, quadrant=quadrant(cc, mlo))
                if sighting.view == View.MLO and cc.is_sure:
                    finding = replace(finding, place=replace(finding.place, half=upper_or_lower(cc, mlo)))
            yield key, finding
