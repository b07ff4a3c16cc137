"""A phantom view as a Digital Mammography For Presentation object."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from mammocast.exams.exam import PHANTOM_CREATOR, PHANTOM_GROUP, Laterality, View
from mammocast.phantom.breast import DETECTOR_HEIGHT_MM
from mammocast.phantom.texture import Field

_BITS = 12
_VIEW_CODES = {View.CC: ("399162004", "cranio-caudal"), View.MLO: ("399368009", "medio-lateral oblique")}
# The standard wants these present, and allows them to be empty.
_EMPTY = ("PatientBirthDate", "ReferringPhysicianName", "DetectorType", "AcquisitionContextSequence")


@dataclass(frozen=True, slots=True)
class Study:
    """`recipe` holds all that shaped the pixels, so that different phantoms never share a UID."""

    patient_id: str
    day: date
    age_years: int
    recipe: str

    def uid_for(self, *parts: str) -> uid.UID:
        return uid.generate_uid(entropy_srcs=[PHANTOM_CREATOR, self.recipe, self.patient_id, *parts])


def as_dicom(picture: Field, study: Study, laterality: Laterality, view: View, number: int) -> Dataset:
    """`picture` is already hung: a right breast has its chest wall on the right."""
    anterior, medial = ("A", "R") if laterality == Laterality.LEFT else ("P", "L")
    view_code = _code(*_VIEW_CODES[view])
    view_code.ViewModifierCodeSequence = []
    day, time = study.day.strftime("%Y%m%d"), f"09{number:02}00"
    tags: dict[Any, Any] = dict.fromkeys(_EMPTY) | {
        "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
        "StudyInstanceUID": study.uid_for("study"),
        "SeriesInstanceUID": study.uid_for("series", str(number)),
        "SOPInstanceUID": study.uid_for("image", str(number)),
        "PatientName": f"Phantom^{study.patient_id}",
        "PatientID": study.patient_id,
        "PatientSex": "F",
        "PatientAge": f"{study.age_years:03}Y",
        "AccessionNumber": study.uid_for("accession")[-12:],
        **{"StudyDate": day, "StudyTime": "090000", "ContentDate": day, "ContentTime": time},
        **{"AcquisitionDate": day, "AcquisitionTime": time, "SeriesNumber": number, "InstanceNumber": 1},
        "StudyID": "1",
        "Modality": "MG",
        "Manufacturer": "mammocast",
        "ManufacturerModelName": "Phantom",
        "SeriesDescription": f"{laterality} {view}",
        "ImageType": ["DERIVED", "PRIMARY", ""],
        "PresentationIntentType": "FOR PRESENTATION",
        "BodyPartExamined": "BREAST",
        "OrganExposed": "BREAST",
        "AnatomicRegionSequence": [_code("76752008", "Breast")],
        "PositionerType": "MAMMOGRAPHIC",
        "ImageLaterality": laterality.value,
        "ViewPosition": view.value,
        "ViewCodeSequence": [view_code],
        "PatientOrientation": [anterior, f"F{medial}" if view == View.MLO else medial],
        "ImagerPixelSpacing": [round(DETECTOR_HEIGHT_MM / len(picture), 6)] * 2,
        **{"PixelIntensityRelationship": "LOG", "PixelIntensityRelationshipSign": -1},
        **{"RescaleIntercept": 0, "RescaleSlope": 1, "RescaleType": "US"},
        **{"WindowCenter": 2 ** (_BITS - 1), "WindowWidth": 2**_BITS, "PresentationLUTShape": "IDENTITY"},
        **{"LossyImageCompression": "00", "BurnedInAnnotation": "NO", "BreastImplantPresent": "NO"},
    }
    dataset = Dataset()
    dataset.update(tags)
    dataset.private_block(PHANTOM_GROUP, PHANTOM_CREATOR, create=True).add_new(0x01, "CS", "YES")
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    stored = np.rint(picture * (2**_BITS - 1)).astype(np.uint16)
    dataset.set_pixel_data(stored, "MONOCHROME2", _BITS, generate_instance_uid=False)
    return dataset


def _code(value: str, meaning: str) -> Dataset:
    code = Dataset()
    code.CodeValue, code.CodingSchemeDesignator, code.CodeMeaning = value, "SCT", meaning
    return code
