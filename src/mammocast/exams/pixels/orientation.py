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
    """The steps from stored to upright, for an image of the stored size given.

    The picture is first cut to `crop`, a box in stored pixels, and then turned in the order of the fields.
    """

    stored_rows: int
    stored_columns: int
    transpose: bool = False
    flip_vertically: bool = False
    mirror: bool = False
    crop: Box | None = None

    @classmethod
    def from_header(cls, image: Image) -> Orientation:
        """Quarter turns and top from bottom. The chest wall's side is left to the pixels."""
        right, down = image.patient_orientation if len(image.patient_orientation) == 2 else ("", "")
        transpose = down.startswith(("A", "P")) and not right.startswith(("A", "P"))
        if transpose:
            down = right
        upside_down = "H" in down if {"H", "F"} & set(down) else down.startswith(image.laterality)
        return cls(image.rows, image.columns, transpose, upside_down)

    @property
    def upright_shape(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self._kept
        return (x1 - x0, y1 - y0) if self.transpose else (y1 - y0, x1 - x0)

    def upright(self, stored: NDArray[Any]) -> NDArray[Any]:
        """A view of an array of the stored size, cropped and turned upright."""
        return self.turned(self.cropped(stored))

    def cropped(self, stored: NDArray[Any]) -> NDArray[Any]:
        x0, y0, x1, y1 = self._kept
        return stored[y0:y1, x0:x1] if self.crop else stored

    def turned(self, cropped: NDArray[Any]) -> NDArray[Any]:
        turned = cropped.T if self.transpose else cropped
        return turned[:: -1 if self.flip_vertically else 1, :: -1 if self.mirror else 1]

    def box_to_upright(self, stored: Box) -> Box:
        return self._flipped(self._transposed(self._shifted(stored, -1)))

    def box_to_stored(self, upright: Box) -> Box:
        return self._shifted(self._transposed(self._flipped(upright)), 1)

    @property
    def _kept(self) -> tuple[int, ...]:
        return tuple(map(int, self.crop or (0, 0, self.stored_columns, self.stored_rows)))

    def _shifted(self, box: Box, sign: int) -> Box:
        x, y = (sign * edge for edge in self._kept[:2])
        return Box(box.x0 + x, box.y0 + y, box.x1 + x, box.y1 + y)

    def _transposed(self, box: Box) -> Box:
        return Box(box.y0, box.x0, box.y1, box.x1) if self.transpose else box

    def _flipped(self, box: Box) -> Box:
        rows, columns = self.upright_shape
        x0, x1 = (columns - box.x1, columns - box.x0) if self.mirror else (box.x0, box.x1)
        y0, y1 = (rows - box.y1, rows - box.y0) if self.flip_vertically else (box.y0, box.y1)
        return Box(x0, y0, x1, y1)
