"""Which views and breasts an exam has, as far as a table of images or of scores shows."""

from collections.abc import Sequence
from functools import cache
from itertools import chain

from mammocast.exams.dicom.view import parse_view
from mammocast.exams.exam import STANDARD_LABELS, Laterality
from mammocast.exams.image_table import LATERALITIES
from mammocast.tables.cells import choices, is_missing, numbers
from mammocast.tables.table import Table

# A cohort has only four different sets of sides, and should not hold one for each exam.
_shared = cache(lambda sides: sides)


class ImagedViews:
    """Reads `laterality` and `view` in an image table, or `views_scored` and the breasts' scores."""

    def __init__(self, table: Table) -> None:
        self._counts = numbers(table, "views_scored", low=0, high=len(STANDARD_LABELS))
        self._scores = {side: table.text(f"{side.word}_score") for side in Laterality}
        self._images: list[tuple[Laterality | None, str]] = []
        if "view" in table:
            views = [view or (None, "") for view in table.parse("view", parse_view)]
            sides = choices(table, "laterality", LATERALITIES)
            self._images = [(side or view[0], view[1]) for side, view in zip(sides, views, strict=True)]

    def count(self, studies: Sequence[list[int]]) -> int | None:
        """How many of the four standard views an exam has. Each of its studies is a list of rows."""
        rows = list(chain(*studies))
        if any(self._counts[row] is not None for row in rows):
            # Two studies of one breast may repeat each other's views.
            most_by_sides: dict[frozenset[Laterality] | None, float] = {}
            for study in studies:
                sides, counts = self.sides(study), (self._counts[row] or 0 for row in study)
                most_by_sides[sides] = max(most_by_sides.get(sides, 0), *counts)
            return min(int(sum(most_by_sides.values())), len(STANDARD_LABELS))
        images = [self._images[row] for row in rows if self._images]
        if not images or not all(map(all, images)):  # an image table may leave a side or a view to the header
            return None
        return len({f"{side} {view}" for side, view in images}.intersection(STANDARD_LABELS))

    def sides(self, rows: list[int]) -> frozenset[Laterality] | None:
        """The breasts that were imaged, or None where the table does not show them."""
        if self._images:
            sides = [self._images[row][0] for row in rows]
            found = frozenset(filter(None, sides)) if all(sides) else frozenset()
        else:
            found = frozenset(
                side
                for side, cells in self._scores.items()
                for row in rows
                if cells[row] and not is_missing(cells[row])
            )
        return _shared(found) or None
