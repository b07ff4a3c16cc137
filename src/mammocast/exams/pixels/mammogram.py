"""The one place that decides whether a picture is a usable mammogram, and mends it where it can."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace

import numpy as np

from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import Image, Kind
from mammocast.exams.pixels import checks, damage
from mammocast.exams.pixels.breast import Breast, Brightness, find_breast, looks_negative, thumbnail
from mammocast.exams.pixels.codes import MendingCode, PictureCode
from mammocast.exams.pixels.frame import Frame
from mammocast.exams.pixels.greyscale import Greyscale
from mammocast.exams.pixels.orientation import Orientation
from mammocast.exams.pixels.padding import estimated_field, inside_frame, is_too_wide
from mammocast.exams.pixels.text import BurntText, find_text
from mammocast.exams.pixels.window import usable_greyscale
from mammocast.exams.reading import read_frames
from mammocast.notes import Note

MIN_SIDE_PIXELS = 200

_PADDING = Note(MendingCode.PADDING_REMOVED, "padding round a picture was cut off")
_TEXT = Note(
    MendingCode.TEXT_REMOVED, "text burnt onto the breast was removed; the tissue under it is not seen"
)
_WINDOW = Note(MendingCode.WINDOW_REPLACED, "a window that hid the tissue was replaced")


@dataclass(frozen=True, slots=True)
class Mammogram:
    """A decoded image that is known to show a breast.

    Attributes:
        image: What its header says.
        frame: The only frame, or a volume's centre slice, with its window mended and burnt-in text removed.
        orientation: How stored pixels are cropped and turned to give `picture`.
        picture: Brightness from 0 to 1, upright: the chest wall is on the left.
        breast: Where the breast is in `picture`.
        notes: What was mended, for the exam's notes.
        replaced_greyscale: The file's own display rules, if they hid the tissue and were replaced.
        field_is_known: False if padding hides where the detector's field ended.
        text: The burnt-in text that is removed from each frame.
    """

    image: Image
    frame: Frame
    orientation: Orientation
    picture: Brightness
    breast: Breast
    notes: tuple[Note, ...] = ()
    replaced_greyscale: Greyscale | None = None
    field_is_known: bool = True
    text: tuple[BurntText, ...] = ()

    @property
    def inner_depths(self) -> range:
        """The slices' depths, without the tenth at each end, which is often noisy."""
        trimmed = self.image.frames // 10
        return range(trimmed, self.image.frames - trimmed)

    def frames(self, depths: Container[int]) -> Iterator[Frame]:
        """Decode the slices at these depths one at a time, each mended as `frame` is."""
        if self.image.frames == 1:
            return iter([self.frame])
        return map(self.mended, read_frames(self.image, lambda _number, depth: depth in depths))

    def picture_of(self, frame_number: int) -> Brightness:
        """The upright picture of one frame, counted from 1."""
        if frame_number == self.frame.number:
            return self.picture
        (frame,) = read_frames(self.image, lambda number, _depth: number == frame_number)
        return self.upright(self.mended(frame))

    def upright(self, frame: Frame) -> Brightness:
        """The upright picture of a frame that `frames` gave."""
        if frame.number == self.frame.number:
            return self.picture
        return self.orientation.turned(frame.greyscale.display(self.orientation.cropped(frame.stored)))

    def mended(self, frame: Frame) -> Frame:
        """Give a newly decoded slice the centre slice's polarity, a usable window and no text."""
        frame = _without_text(frame, self.text, self.orientation)
        greyscale = replace(frame.greyscale, inverted=self.frame.greyscale.inverted)
        # Slices that share the centre's rules share its verdict, so that a volume is shown alike throughout.
        if greyscale == (self.replaced_greyscale or self.frame.greyscale):
            return replace(frame, greyscale=self.frame.greyscale)
        stored = self.orientation.cropped(frame.stored)
        return replace(frame, greyscale=usable_greyscale(greyscale, stored, is_reconstructed=True))


def load_mammogram(image: Image) -> Mammogram:
    """Decode an image, mend what has one right answer, and check that it shows a breast.

    Raises:
        UnusableImageError: If the pixels are damaged, or are not those of a usable mammogram.
    """
    (frame,) = read_frames(image, lambda _number, depth: depth == image.frames // 2)
    if frame.stored.shape != (image.rows, image.columns):
        raise DamagedImageError("the pixels are not of the size that the header gave")
    if frame.stored.min() == frame.stored.max():
        raise UnusableImageError(PictureCode.BLANK, "blank: every pixel has the same value")
    _require_size(image.rows, image.columns)

    mammogram, small = _without_padding(image, frame)
    if text := find_text(mammogram.picture, mammogram.breast):
        frame = _without_text(frame, text, mammogram.orientation)
        clean, small = _shown(image, frame, mammogram.orientation, is_side_known=True)
        mammogram = replace(clean, text=text, field_is_known=mammogram.field_is_known)
    checks.require_plain_breast(small, mammogram.breast)
    _require_size(*mammogram.picture.shape)
    if not mammogram.orientation.transpose:
        damage.require_all_rows(
            frame.stored, small, mammogram.breast, is_upside_down=mammogram.orientation.flip_vertically
        )
    damage.require_no_box(small, mammogram.breast)
    mends = (_WINDOW, mammogram.replaced_greyscale), (_PADDING, mammogram.orientation.crop), (_TEXT, text)
    return replace(mammogram, notes=tuple(note for note, is_made in mends if is_made))


def _require_size(rows: int, columns: int) -> None:
    if max(rows, columns) < MIN_SIDE_PIXELS:
        raise UnusableImageError(
            PictureCode.THUMBNAIL, f"a thumbnail of {rows} x {columns} pixels, too small to read"
        )


def _without_padding(image: Image, frame: Frame) -> tuple[Mammogram, Brightness]:
    whole = Orientation.from_header(image)
    orientation = replace(whole, crop=inside_frame(frame.stored))
    mammogram, small = _shown(image, frame, orientation)
    orientation = mammogram.orientation
    damage.require_upright(mammogram.breast)
    field = estimated_field(
        orientation.upright(frame.stored),
        mammogram.breast,
        image.pixel_spacing_mm,
        is_whole_field=image.is_dicom and image.kind != Kind.FILM,
    )
    if field:
        orientation = replace(orientation, crop=orientation.box_to_stored(field))
    if _is_published_square(frame, orientation):
        uncropped, small = _shown(image, frame, whole) if mammogram.orientation.crop else (mammogram, small)
        return replace(uncropped, field_is_known=False), small
    if field:
        mammogram, small = _shown(image, frame, orientation, is_side_known=True)
    # A square picture file may have been stretched or padded. Detectors can take either, but risk cannot.
    is_doubtful = is_too_wide(mammogram.picture.shape, mammogram.breast, image.pixel_spacing_mm)
    return replace(mammogram, field_is_known=not (field or is_doubtful)), small


def _is_published_square(frame: Frame, cropping: Orientation) -> bool:
    """Whether this is an 8-bit picture filled out to a square with black side bars, as public sets often are.

    Detectors scale by height, which side bars do not change, and they learned from pictures that have them.
    """
    rows, columns = frame.stored.shape
    return bool(
        cropping.crop
        and frame.stored.dtype == np.uint8
        and rows == columns
        and frame.stored[0, 0] == 0
        and cropping.upright_shape[0] > 0.97 * rows
    )


def _shown(
    image: Image, frame: Frame, orientation: Orientation, *, is_side_known: bool = False
) -> tuple[Mammogram, Brightness]:
    """Display the cropped frame and find its breast. Also returns the upright thumbnail."""
    stored = orientation.cropped(frame.stored)
    is_reconstructed = image.kind in (Kind.SYNTHETIC, Kind.TOMOSYNTHESIS)

    def displayed(stated: Greyscale) -> tuple[Greyscale, Brightness, Brightness]:
        greyscale = usable_greyscale(stated, stored, is_reconstructed=is_reconstructed)
        picture = greyscale.display(stored)
        # The thumbnail is made before mirroring, so that it is the same however often this is called.
        return greyscale, picture, thumbnail(replace(orientation, mirror=False).turned(picture))

    stated = frame.greyscale
    greyscale, picture, small = displayed(stated)
    if looks_negative(small) and stated.polarity_tags_conflict:
        stated = replace(stated, inverted=not stated.inverted)
        greyscale, picture, small = displayed(stated)
    checks.require_subject_on_black(picture, small)

    breast = find_breast(small)
    if not is_side_known:
        orientation = replace(orientation, mirror=breast.chest_wall_is_right)
    if orientation.mirror:
        breast, small = (
            replace(breast, mask=np.fliplr(breast.mask), chest_wall_is_right=False),
            np.fliplr(small),
        )
    mammogram = Mammogram(
        image,
        replace(frame, greyscale=greyscale),
        orientation,
        orientation.turned(picture),
        breast,
        replaced_greyscale=None if greyscale is stated else stated,
    )
    return mammogram, small


def _without_text(frame: Frame, text: tuple[BurntText, ...], orientation: Orientation) -> Frame:
    if not text:
        return frame
    stored = frame.stored.copy()
    for part in text:
        part.erase(orientation.upright(stored))
    return replace(frame, stored=stored)
