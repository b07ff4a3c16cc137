"""Images that are in memory rather than in files: pydicom data sets and NumPy arrays."""

import copy
import io
from dataclasses import KW_ONLY, dataclass, field
from datetime import date
from numbers import Real

import numpy as np
import PIL.Image
import pydicom
from numpy.typing import ArrayLike, NDArray
from pydicom import Dataset, FileMetaDataset, uid

from mammocast.errors import MammocastError
from mammocast.exams.codes import FileCode
from mammocast.exams.dicom.tags import new_item
from mammocast.exams.dicom.view import parse_orientation
from mammocast.exams.exam import GivenFacts, Image, Kind, Laterality, Skipped, View
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.notes import Note

_SIDES = {spelling: side for side in Laterality for spelling in (side.value, side.word)}


@dataclass(frozen=True, eq=False)
class ArrayImage:
    """A mammogram that is an array, with what an image table would say of it.

    It is scored as a picture file with the same pixels is, or as a volume if it has three dimensions.

    Args:
        pixels: Whole numbers from 0 to 65,535, with dark air, as rows x columns or frames x rows x columns.
        patient_id: The patient's id, as text.
        exam_id: The exam's id, as text. Arrays with the same two ids are one exam.
        laterality: "L" or "R".
        view: "CC" or "MLO".
        kind: "digital", "synthetic", "film" or "unknown". A volume is always "tomosynthesis".
        exam_date: The day of the exam, which a risk model needs to find its priors.
        pixel_spacing_mm: The side of a pixel.
        patient_orientation: The directions of the array's right and bottom as in DICOM, such as "A FR".

    Example:
        ```python
        views = [mammocast.ArrayImage(pixels, "007", "2024", "L", "CC", kind="digital")]
        print(mammocast.predict(views).exams[0].left_score)
        ```
    """

    pixels: ArrayLike = field(repr=False)
    patient_id: str
    exam_id: str
    laterality: str
    view: str
    _: KW_ONLY
    kind: str = "unknown"
    exam_date: date | None = None
    pixel_spacing_mm: float | None = None
    patient_orientation: str = ""

    def __post_init__(self) -> None:
        """A mistake is reported where the record is made, not in the middle of a cohort."""
        self._stated()
        _stored_values(self.pixels)

    def _stated(self) -> GivenFacts:
        for name in ("patient_id", "exam_id"):
            if not isinstance(value := getattr(self, name), str) or not value.strip():
                raise MammocastError(f'{name} is {value!r}. Give it as text, such as "007".')
        if not isinstance(day := self.exam_date, date | None):
            raise MammocastError(f"exam_date is {day!r}. Give a datetime.date.")
        if (spacing := self.pixel_spacing_mm) is not None and not (
            isinstance(spacing, Real) and 0 < spacing <= 2
        ):
            raise MammocastError(f"pixel_spacing_mm is {spacing!r}. Give one number, such as 0.07.")
        try:
            orientation = parse_orientation(self.patient_orientation) if self.patient_orientation else ()
        except ValueError as problem:
            raise MammocastError(f"patient_orientation is {self.patient_orientation!r}: {problem}.") from None
        return GivenFacts(
            self.patient_id.strip(),
            self.exam_id.strip(),
            _chosen("laterality", self.laterality, _SIDES),
            _chosen("view", self.view, {view.value: view for view in View}),
            _chosen("kind", self.kind, {kind.value: kind for kind in Kind}),
            exam_date=day and date(day.year, day.month, day.day),
            pixel_spacing_mm=spacing and float(spacing),
            patient_orientation=orientation,
        )


def describe_in_memory(image: Dataset | ArrayImage, position: int) -> Image | Skipped:
    """Encode the image as a file in memory, so that it is read exactly as a file is.

    Result tables name it by its position among the inputs, as in "dataset 0" or "array 3".
    """
    if isinstance(image, ArrayImage):
        content = _encoded_array(_stored_values(image.pixels))
        return describe(Source.in_memory(f"array {position}", content), image._stated())
    name = f"dataset {position}"
    try:
        content = _encoded_dataset(image)
    except Exception:  # pydicom raises every kind of error on bad values, and may quote a name
        reason = Note(FileCode.DAMAGED, "damaged: the data set holds a value that cannot be encoded")
        return Skipped(Source.in_memory(name, b""), reason)
    return describe(Source.in_memory(name, content))


def _chosen[T](name: str, value: object, options: dict[str, T]) -> T:
    for spelling, option in options.items():
        if spelling.lower() == str(value).strip().lower():
            return option
    raise MammocastError(f"{name} is {value!r}. Give one of: {', '.join(options)}.")


def _stored_values(pixels: ArrayLike) -> NDArray[np.uint8 | np.uint16]:
    values = np.asarray(pixels)
    if values.ndim not in (2, 3) or not values.size or values.shape[-1] <= 4:
        raise MammocastError(
            f"pixels has the shape {values.shape}. Give a grey picture as rows x columns, or a volume as "
            "frames x rows x columns."
        )
    if values.dtype.kind not in "iu" or not 0 <= values.min() <= values.max() <= 0xFFFF:
        raise MammocastError(
            f"pixels holds {values.dtype} values from {values.min()} to {values.max()}. Give whole numbers "
            "from 0 to 65,535, such as (picture * 65535).round().astype('uint16') for values from 0 to 1."
        )
    stored: NDArray[np.uint8 | np.uint16] = np.ascontiguousarray(
        values, "u1" if values.itemsize == 1 else "u2"
    )
    return stored[0] if values.ndim == 3 and len(values) == 1 else stored


def _encoded_array(values: NDArray[np.uint8 | np.uint16]) -> bytes:
    if values.ndim == 2:
        file = io.BytesIO()
        PIL.Image.fromarray(values).save(file, "TIFF")
        return file.getvalue()
    volume = new_item(SOPClassUID=uid.BreastTomosynthesisImageStorage, Modality="MG")
    volume.set_pixel_data(values, "MONOCHROME2", 8 * values.itemsize, generate_instance_uid=False)
    return _encoded_dataset(volume)


def _encoded_dataset(original: Dataset) -> bytes:
    """The caller's data set is left as it is. One that was built by hand may lack the file's own header."""
    dataset = Dataset()
    dataset.update({element.tag: copy.copy(element) for element in original if element.tag.group > 2})
    dataset.file_meta = FileMetaDataset(copy.deepcopy(getattr(original, "file_meta", FileMetaDataset())))
    dataset.file_meta.setdefault("TransferSyntaxUID", uid.ExplicitVRLittleEndian)
    dataset.preamble = bytes(128)
    file = io.BytesIO()
    pydicom.dcmwrite(file, dataset)
    return file.getvalue()
