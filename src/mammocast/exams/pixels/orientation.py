"""Turning stored pixels upright, and boxes back.

Upright means the chest wall on the left, and the head (MLO) or the outer side (CC) at the top.
"""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from mammocast.exams.exam import Image
from mammocast.exams.results import Box


@dataclass(frozen=True, slots=True)
class Orientation:
    """The steps from stored to upright, in this order, for an image of the stored size given."""

    stored_rows: int
    stored_columns: int
    transpose: bool = False
    flip_vertically: bool = False
    mirror: bool = False

    @classmethod
    def from_header(cls, image: Image) -> "Orientation":
        """Quarter turns and top from bottom. The chest wall's side is left to the pixels."""
        right, down = image.patient_orientation if len(image.patient_orientation) == 2 else ("", "")
        transpose = down.startswith(("A", "P")) and not right.startswith(("A", "P"))
        if transpose:
            down = right
        upside_down = "H" in down if {"H", "F"} & set(down) else down.startswith(image.laterality)
        return cls(image.rows, image.columns, transpose, upside_down)

    @property
    def upright_shape(self) -> tuple[int, int]:
        shape = self.stored_rows, self.stored_columns
        return shape[::-1] if self.transpose else shape

    def upright(self, stored: NDArray[Any]) -> NDArray[Any]:
        turned = stored.T if self.transpose else stored
        return turned[:: -1 if self.flip_vertically else 1, :: -1 if self.mirror else 1]

    def box_to_upright(self, stored: Box) -> Box:
        return self._flipped(self._transposed(stored))

    def box_to_stored(self, upright: Box) -> Box:
        return self._transposed(self._flipped(upright))

    def _transposed(self, box: Box) -> Box:
        return Box(box.y0, box.x0, box.y1, box.x1) if self.transpose else box

    def _flipped(self, box: Box) -> Box:
        rows, columns = self.upright_shape
        x0, x1 = (columns - box.x1, columns - box.x0) if self.mirror else (box.x0, box.x1)
        y0, y1 = (rows - box.y1, rows - box.y0) if self.flip_vertically else (box.y0, box.y1)
        return Box(x0, y0, x1, y1)
