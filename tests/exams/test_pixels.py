import subprocess
import tracemalloc

import numpy as np
import PIL.Image
import pydicom
import pytest
from pydicom import uid

from mammocast.exams.errors import DamagedImageError, UnusableImageError
from mammocast.exams.exam import GivenFacts, Laterality, View
from mammocast.exams.reading import describe, read_frames
from mammocast.exams.source import Source
from tests.support.dicom import breast, described, encoded, item, mammogram, save
from tests.support.outside import program

COMPRESSED = (
    uid.JPEGLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
)
PLAIN = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian)
LOSSLESS = (*PLAIN, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless, *COMPRESSED)


def stored(path):
    return np.stack([frame.stored for frame in read_frames(described(path))])


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("signed", [False, True])
def test_lossless_encodings_give_the_same_frames(tmp_path, syntax, signed):
    volume = np.stack([breast(0), breast(1)])
    volume = volume.astype(np.int16) - 2048 if signed else volume
    np.testing.assert_array_equal(stored(save(encoded(mammogram(volume), syntax), tmp_path / "a")), volume)


@pytest.mark.parametrize(("syntax", "bits"), [(uid.JPEGBaseline8Bit, 8), (uid.JPEGExtended12Bit, 12)])
def test_lossy_jpeg(tmp_path, syntax, bits):
    pixels = (breast() >> (12 - bits)).astype(np.uint8 if bits == 8 else np.uint16)
    decoded = stored(save(encoded(mammogram(pixels, bits), syntax), tmp_path / "a.dcm"))
    assert np.abs(decoded.astype(int) - pixels).max() <= 3


@pytest.mark.parametrize("command", ["dcmcjpeg +e1", "dcmcjpls", "dcmcrle", "dcmconv +tb", "dcmconv +td"])
def test_files_that_dcmtk_encoded(tmp_path, command):
    name, *options = command.split()
    subprocess.run([program(name), *options, save(mammogram(), tmp_path / "a"), tmp_path / "b"], check=True)
    np.testing.assert_array_equal(stored(tmp_path / "b")[0], breast())


@pytest.mark.parametrize("syntax", PLAIN, ids=lambda syntax: syntax.keyword)
def test_no_preamble_no_file_meta_no_extension(tmp_path, syntax):
    dataset = encoded(mammogram(), syntax)
    del dataset.file_meta
    pydicom.dcmwrite(
        tmp_path / "IM1", dataset, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian
    )
    assert b"DICM" not in (tmp_path / "IM1").read_bytes()[:200]
    np.testing.assert_array_equal(stored(tmp_path / "IM1")[0], breast())


@pytest.mark.parametrize("syntax", COMPRESSED, ids=lambda syntax: syntax.keyword)
def test_a_truncated_stream_is_damaged_not_zeros(tmp_path, syntax):
    inside = save(
        encoded(mammogram(), syntax, lambda stream: stream[: len(stream) // 2]), tmp_path / "inside"
    )
    whole = save(encoded(mammogram(), syntax), tmp_path / "whole").read_bytes()
    (tmp_path / "outside").write_bytes(whole[: len(whole) // 2])
    for path in (inside, tmp_path / "outside"):
        with pytest.raises(DamagedImageError):
            stored(path)


def test_a_truncated_jpeg_2000_that_was_given_a_new_end_marker_is_damaged(tmp_path):
    dataset = encoded(
        mammogram(), uid.JPEG2000Lossless, lambda stream: stream[: len(stream) // 2] + b"\xff\xd9"
    )
    with pytest.raises(DamagedImageError):
        stored(save(dataset, tmp_path / "a.dcm"))


def test_frames_are_chosen_by_position_and_keep_their_numbers(tmp_path):
    groups = [item(PlanePositionSequence=[item(ImagePositionPatient=[0, 0, z])]) for z in (5, 1, 9)]
    axes = [item(PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])])]
    dataset = mammogram(
        [breast()] * 3, PerFrameFunctionalGroupsSequence=groups, SharedFunctionalGroupsSequence=axes
    )
    image = described(save(dataset, tmp_path / "a.dcm"))
    assert [frame.number for frame in read_frames(image, lambda _, depth: depth == 0)] == [2]


def test_a_500_mb_volume_is_read_in_a_tenth_of_its_size(tmp_path):
    rows, columns, frames = 2457, 1996, 52
    size = rows * columns * frames * 2
    path = save(
        mammogram(Rows=rows, Columns=columns, NumberOfFrames=frames, PixelData=None), tmp_path / "a.dcm"
    )
    with path.open("ab") as file:
        file.write(b"\xe0\x7f\x10\x00OW\x00\x00" + size.to_bytes(4, "little"))
        file.truncate(file.tell() + size)
    tracemalloc.start()
    shapes = [frame.stored.shape for frame in read_frames(described(path))]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert shapes == [(rows, columns)] * frames
    assert peak < size / 10


def picture_pixels(path):
    (frame,) = read_frames(describe(Source(path.name, path), GivenFacts("p", "e", Laterality.LEFT, View.MLO)))
    return frame.stored


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_picture_files(tmp_path, suffix, dtype):
    pixels = (breast() >> 4).astype(np.uint8) if dtype == np.uint8 else breast() << 4
    PIL.Image.fromarray(pixels).save(tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(picture_pixels(tmp_path / f"a.{suffix}"), pixels, strict=True)


def test_grey_saved_as_rgb_is_read_and_colour_is_refused(tmp_path):
    grey = (breast() >> 4).astype(np.uint8)
    PIL.Image.fromarray(grey).convert("RGB").save(tmp_path / "grey.jpg", quality=100)
    assert np.abs(picture_pixels(tmp_path / "grey.jpg").astype(int) - grey).max() <= 2
    PIL.Image.fromarray(np.dstack([grey, grey // 2, grey])).save(tmp_path / "colour.png")
    with pytest.raises(UnusableImageError, match="colour"):
        picture_pixels(tmp_path / "colour.png")


def test_a_run_length_offset_past_the_end_is_damaged(tmp_path):
    dataset = encoded(mammogram(), uid.RLELossless)
    (frame,) = pydicom.encaps.generate_frames(dataset.PixelData, number_of_frames=1)
    dataset.PixelData = pydicom.encaps.encapsulate([frame[:8] + b"\0\0\0\x7f" + frame[12:]])
    with pytest.raises(DamagedImageError):
        stored(save(dataset, tmp_path / "a.dcm"))
