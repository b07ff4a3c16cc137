"""Phantom views as Digital Mammography and Breast Tomosynthesis objects."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, FileMetaDataset, uid

from mammocast.exams.dicom.tags import new_item
from mammocast.exams.dicom.view import STANDARD_VIEW_CODES
from mammocast.exams.exam import PHANTOM_CREATOR, PHANTOM_GROUP, Laterality, View
from mammocast.phantom.breast import DETECTOR_HEIGHT_MM
from mammocast.phantom.texture import Field

_BITS = 12
_WINDOW = {"WindowCenter": 2 ** (_BITS - 1), "WindowWidth": 2**_BITS}
_RESCALE = {"RescaleIntercept": 0, "RescaleSlope": 1, "RescaleType": "US"}
_THICKNESS_MM = 50
# The standard wants these present, and allows them to be empty.
_EMPTY = ("PatientBirthDate", "ReferringPhysicianName", "AcquisitionContextSequence")


@dataclass(frozen=True, slots=True)
class Study:
    """The patient, day and device of a phantom exam.

    `recipe` holds all that shaped the pixels, so that different phantoms never share a UID.
    """

    patient_id: str
    day: date
    age_years: int
    recipe: str
    device: str = "Phantom"

    def uid_for(self, *parts: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[PHANTOM_CREATOR, self.recipe, self.patient_id, *parts])


def stored_values(brightness: Field) -> NDArray[np.uint16]:
    return np.rint(brightness * (2**_BITS - 1)).astype(np.uint16)


def as_mammogram(
    stored: NDArray[np.uint16], study: Study, side: Laterality, view: View, number: int, *, synthetic: bool
) -> Dataset:
    """Wrap a 2D view as a Digital Mammography object.

    `stored` is already hung: a right breast has its chest wall on the right.
    """
    anterior, medial = ("A", "R") if side == Laterality.LEFT else ("P", "L")
    tags = {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "ImageType": ["DERIVED", "PRIMARY", *(["TOMOSYNTHESIS", "GENERATED_2D"] if synthetic else [""])],
        "PresentationIntentType": "FOR PRESENTATION",
        **{"AcquisitionDate": study.day.strftime("%Y%m%d"), "AcquisitionTime": _time(number)},
        **{"OrganExposed": "BREAST", "PositionerType": "MAMMOGRAPHIC", "DetectorType": None},
        "AnatomicRegionSequence": [_code("76752008", "Breast")],
        "ImageLaterality": side.value,
        "ViewPosition": view.value,
        "PatientOrientation": [anterior, f"F{medial}" if view == View.MLO else medial],
        "ImagerPixelSpacing": _spacing(stored),
        **{"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": -1},
    }
    return _image(stored, study, side, view, number, tags | _RESCALE | _WINDOW)


def as_volume(stored: NDArray[np.uint16], study: Study, side: Laterality, view: View, number: int) -> Dataset:
    """Hung as a mammogram is."""
    sign, tilt = (1 if side == Laterality.LEFT else -1), (0.5**0.5 if view == View.MLO else 0)
    across, down = np.array([0, -sign, 0]), np.array([-sign * (tilt or 1), 0, -tilt])
    step = np.cross(across, down) * _THICKNESS_MM / len(stored)
    kind = {
        "PixelPresentation": "MONOCHROME",
        "VolumetricProperties": "VOLUME",
        "VolumeBasedCalculationTechnique": "TOMOSYNTHESIS",
    }
    image_type = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]
    shared = _groups(
        PixelMeasuresSequence={
            "PixelSpacing": _spacing(stored),
            "SliceThickness": round(_THICKNESS_MM / len(stored), 6),
        },
        PlaneOrientationSequence={"ImageOrientationPatient": np.round([*across, *down], 6).tolist()},
        FrameAnatomySequence={
            "FrameLaterality": side.value,
            "AnatomicRegionSequence": [_code("76752008", "Breast")],
        },
        PixelValueTransformationSequence=_RESCALE,
        FrameVOILUTSequence=_WINDOW,
    )
    frames = [
        _groups(
            FrameContentSequence={"FrameAcquisitionNumber": 1},
            PlanePositionSequence={"ImagePositionPatient": np.round(at * step, 4).tolist()},
            XRay3DFrameTypeSequence={"FrameType": image_type} | kind,
        )
        for at in range(len(stored))
    ]
    tags = {
        "SOPClassUID": uid.BreastTomosynthesisImageStorage,
        "ImageType": image_type,
        **{"FrameOfReferenceUID": study.uid_for("space", str(number)), "PositionReferenceIndicator": None},
        **{"DeviceSerialNumber": "0", "SoftwareVersions": "1", "ContentQualification": "RESEARCH"},
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    return _image(stored, study, side, view, number, tags | kind)


def _image(
    stored: NDArray[np.uint16], study: Study, side: Laterality, view: View, number: int, own: dict[str, Any]
) -> Dataset:
    view_code = _code(*STANDARD_VIEW_CODES[view])
    view_code.ViewModifierCodeSequence = []
    day = study.day.strftime("%Y%m%d")
    tags = {
        "StudyInstanceUID": study.uid_for("study"),
        "SeriesInstanceUID": study.uid_for("series", str(number)),
        "SOPInstanceUID": study.uid_for("image", str(number)),
        "PatientName": f"Phantom^{study.patient_id}",
        "PatientID": study.patient_id,
        "PatientSex": "F",
        "PatientAge": f"{study.age_years:03}Y",
        "AccessionNumber": study.uid_for("accession")[-12:],
        **{"StudyDate": day, "StudyTime": "090000", "ContentDate": day, "ContentTime": _time(number)},
        **{"StudyID": "1", "SeriesNumber": number, "InstanceNumber": 1},
        **{"Modality": "MG", "Manufacturer": "mammocast", "ManufacturerModelName": study.device},
        "SeriesDescription": f"{side} {view}",
        "BodyPartExamined": "BREAST",
        "ViewCodeSequence": [view_code],
        "PresentationLUTShape": "IDENTITY",
        **{"LossyImageCompression": "00", "BurnedInAnnotation": "NO", "BreastImplantPresent": "NO"},
    }
    dataset = new_item(**dict.fromkeys(_EMPTY) | tags | own)
    dataset.private_block(PHANTOM_GROUP, PHANTOM_CREATOR, create=True).add_new(0x01, "CS", "YES")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.set_pixel_data(np.ascontiguousarray(stored), "MONOCHROME2", _BITS, generate_instance_uid=False)
    return dataset


def _time(number: int) -> str:
    return f"09{number:02}00"


def _spacing(stored: NDArray[np.uint16]) -> list[float]:
    return [round(DETECTOR_HEIGHT_MM / stored.shape[-2], 6)] * 2


def _groups(**macros: dict[str, Any]) -> Dataset:
    return new_item(**{name: [new_item(**tags)] for name, tags in macros.items()})


def _code(value: str, meaning: str) -> Dataset:
    return new_item(CodeValue=value, CodingSchemeDesignator="SCT", CodeMeaning=meaning)
