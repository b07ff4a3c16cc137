"""Small mammograms with whatever tags and encoding a test needs."""

from functools import cache

import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from mammocast.exams.exam import View
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import describe
from mammocast.exams.source import Source
from mammocast.phantom.breast import Anatomy, render_view

FOUR_VIEWS = (("L", "CC"), ("L", "MLO"), ("R", "CC"), ("R", "MLO"))


@cache
def breast(seed=0, view="MLO", rows=256):
    """Twelve-bit pixels with the chest wall on the left. Read-only, since it is cached."""
    rng = np.random.default_rng(seed)
    picture, _ = render_view(rng, Anatomy.random(rng), View(view), rows, None)
    pixels = np.rint(picture * 4095).astype(np.uint16)
    pixels.flags.writeable = False
    return pixels


def item(**tags):
    dataset = Dataset()
    dataset.update(tags)
    return dataset


def code(value, scheme="SCT", modifier=None):
    modifiers = [code(modifier)] if modifier else []
    return item(
        CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning="x", ViewModifierCodeSequence=modifiers
    )


def mammogram(pixels=None, bits=12, **tags):
    """A left MLO unless the tags say otherwise. A tag given as None is removed."""
    dataset = item(
        SOPClassUID=uid.DigitalMammographyXRayImageStorageForPresentation,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID="1.2.3.4",
        StudyDate="20200102",
        PatientID="007",
        PatientName="Secret^Name",
        Modality="MG",
        ImageLaterality="L",
        ViewPosition="MLO",
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    pixels = np.ascontiguousarray(breast() if pixels is None else pixels)
    dataset.set_pixel_data(pixels, "MONOCHROME2", bits, generate_instance_uid=False)
    for keyword, value in tags.items():
        if value is None:
            dataset.pop(keyword, None)
        else:
            setattr(dataset, keyword, value)
    return dataset


_ENCODERS = {
    uid.JPEGBaseline8Bit: lambda frame: imagecodecs.jpeg8_encode(frame, level=100),
    uid.JPEGExtended12Bit: lambda frame: imagecodecs.jpeg8_encode(frame, level=100, bitspersample=12),
    uid.JPEGLossless: lambda frame: imagecodecs.jpeg8_encode(
        frame, lossless=True, predictor=4, bitspersample=16
    ),
    uid.JPEGLosslessSV1: lambda frame: imagecodecs.jpeg8_encode(
        frame, lossless=True, predictor=1, bitspersample=16
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda frame: imagecodecs.jpeg2k_encode(frame, codecformat="j2k", reversible=True),
    uid.HTJ2KLossless: lambda frame: imagecodecs.htj2k_encode(frame, reversible=True),
}


def encoded(dataset, syntax, spoil=bytes):
    """`spoil` changes each frame's compressed bytes."""
    pixels = dataset.pixel_array
    if syntax == uid.RLELossless:
        dataset.compress(syntax, generate_instance_uid=False)
    elif syntax == uid.ExplicitVRBigEndian:
        dataset.PixelData = pixels.byteswap().tobytes()
    elif syntax in _ENCODERS:
        frames = pixels.view(f"u{pixels.itemsize}").reshape(-1, dataset.Rows, dataset.Columns)
        dataset.PixelData = encapsulate([spoil(_ENCODERS[syntax](frame)) for frame in frames])
        dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def described(path):
    return describe(Source(str(path), path))


def loaded(dataset, path):
    return load_mammogram(described(save(dataset, path)))


def exam_datasets(views=FOUR_VIEWS, seed=0, **tags):
    """A data set for each view, each with a picture of its own and hung as its breast usually is."""
    return [
        mammogram(
            breast(seed + number, view)[:, :: 1 if side == "L" else -1],
            **{"ImageLaterality": side, "ViewPosition": view} | tags,
        )
        for number, (side, view) in enumerate(views)
    ]


def slice_datasets(pictures, **tags):
    """A volume as one file a slice, 1 mm apart, in a series of its own."""
    usual = {
        "SeriesInstanceUID": uid.generate_uid(),
        "ImageType": ["DERIVED", "PRIMARY", "TOMO"],
        "ImageOrientationPatient": [1, 0, 0, 0, 1, 0],
        "SliceThickness": 1,
    }
    return [
        mammogram(picture, **{"InstanceNumber": at + 1, "ImagePositionPatient": [0, 0, at]} | usual | tags)
        for at, picture in enumerate(pictures)
    ]


def save_all(datasets, folder):
    for number, dataset in enumerate(datasets):
        save(dataset, folder / f"{number}.dcm")
    return folder


def write_exam(folder, views=FOUR_VIEWS, seed=0, **tags):
    for dataset, (side, view) in zip(exam_datasets(views, seed, **tags), views, strict=True):
        save(dataset, folder / f"{side}_{view}.dcm")
    return folder
