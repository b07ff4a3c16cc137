"""A decoded image that is known to show a breast, and which way up it is."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.pixels.breast import Breast, Brightness, find_breast, looks_negative, resized, thumbnail
from mammocast.exams.pixels.codes import PictureCode
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.reading import read_frames
from mammocast.notes import Note

MIN_SIDE_PIXELS = 200
_MIN_COARSE_VARIANCE_SHARE = 0.05


@dataclass(frozen=True, slots=True)
class Mammogram:
    """`frame` is the only frame, or a volume's centre slice. `picture` and `breast` are upright."""

    image: Image
    frame: Frame
    orientation: Orientation
    picture: Brightness
    breast: Breast
    # What was mended in the picture, for the exam's notes.
    notes: tuple[Note, ...] = ()

    @property
    def inner_depths(self) -> range:
        """Without the tenth of the slices at each end, which is often noisy."""
        trimmed = self.image.frames // 10
        return range(trimmed, self.image.frames - trimmed)

    def frames(self, depths: Container[int]) -> Iterator[Frame]:
        """Decoded one at a time."""
        if self.image.frames == 1:
            return iter([self.frame])
        return read_frames(self.image, lambda _number, depth: depth in depths)

    def picture_of(self, frame_number: int) -> Brightness:
        if frame_number == self.frame.number:
            return self.picture
        (frame,) = read_frames(self.image, lambda number, _depth: number == frame_number)
        return self.upright(frame)

    def upright(self, frame: Frame) -> Brightness:
        if frame.number == self.frame.number:
            return self.picture
        greyscale = replace(frame.greyscale, inverted=self.frame.greyscale.inverted)
        return self.orientation.upright(greyscale.display(frame.stored))


def load_mammogram(image: Image) -> Mammogram:
    """Raises `UnusableImageError` if the pixels are damaged or show no breast."""
    (frame,) = read_frames(image, lambda _number, depth: depth == image.frames // 2)
    if frame.stored.shape != (image.rows, image.columns):
        raise DamagedImageError("the pixels are not of the size that the header gave")
    if frame.stored.min() == frame.stored.max():
        raise UnusableImageError(PictureCode.BLANK, "blank: every pixel has the same value")
    if max(image.rows, image.columns) < MIN_SIDE_PIXELS:
        raise UnusableImageError(
            PictureCode.THUMBNAIL, f"a thumbnail of {image.rows} x {image.columns} pixels, too small to read"
        )

    orientation = Orientation.from_header(image)
    picture = frame.greyscale.display(frame.stored)
    small = thumbnail(orientation.upright(picture))
    if looks_negative(small) and frame.greyscale.polarity_tags_conflict:
        frame = replace(frame, greyscale=replace(frame.greyscale, inverted=not frame.greyscale.inverted))
        picture = frame.greyscale.display(frame.stored)
        small = thumbnail(orientation.upright(picture))
    if looks_negative(small):
        raise UnusableImageError(
            PictureCode.NEGATIVE, "the picture is a negative or washed out: the air in it is white"
        )
    if resized(small, 24, 24).var() < _MIN_COARSE_VARIANCE_SHARE * picture[::7, ::7].var():
        raise UnusableImageError(PictureCode.BLANK, "blank: the picture shows only noise or marks")

    breast = find_breast(small)
    if breast.chest_wall_is_right:
        orientation = replace(orientation, mirror=True)
        breast = replace(breast, mask=np.fliplr(breast.mask), chest_wall_is_right=False)
    return Mammogram(image, frame, orientation, orientation.upright(picture), breast)
