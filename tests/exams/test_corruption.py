from contextlib import suppress

import numpy as np
import pytest
from pydicom import uid

from mammocast.errors import UnusableImageError
from mammocast.exams.exam import Image
from mammocast.exams.mammogram import load_mammogram
from tests.support.dicom import code, described, encoded, mammogram, save

TAGS = {
    "WindowCenter": 2000,
    "WindowWidth": 4000,
    "RescaleSlope": 1,
    "RescaleIntercept": 0,
    "PatientOrientation": ["A", "FR"],
    "ViewCodeSequence": [code("399368009")],
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.JPEGLSLossless, uid.RLELossless])
def test_a_corrupted_header_gives_a_reason_or_a_finite_picture(tmp_path, syntax):
    whole = save(encoded(mammogram(SOPInstanceUID="1.2", **TAGS), syntax), tmp_path / "a.dcm").read_bytes()
    rng, loaded, tries = np.random.default_rng(0), 0, 150
    for _ in range(tries):
        spoilt = np.frombuffer(whole, np.uint8).copy()
        spoilt[rng.integers(132, 900, 2)] = rng.choice(list(b"\0\1\xff09e-\\"), 2)
        (tmp_path / "a.dcm").write_bytes(spoilt.tobytes())
        if isinstance(image := described(tmp_path / "a.dcm"), Image):
            with suppress(UnusableImageError):
                assert np.isfinite(load_mammogram(image).picture).all()
                loaded += 1
    assert 0 < loaded < tries
