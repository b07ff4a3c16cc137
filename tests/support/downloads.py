"""Small DICOM files with plain, known pixels, to lay out as a download or a PACS export."""

import numpy as np
from pydicom import uid

from tests.support.dicom import mammogram, save

ROWS, COLUMNS = 300, 240


def breast(chest_wall="L"):
    y, x = np.mgrid[:ROWS, :COLUMNS]
    pixels = np.clip(1 - (x / 150) ** 2 - ((y - 150) / 140) ** 2, 0, 1) ** 0.3 * 570
    pixels *= 1 + 0.05 * np.sin(x / 2) * np.sin(y / 3)  # A smooth dome would be refused as no mammogram.
    return (pixels if chest_wall == "L" else pixels[:, ::-1]).astype(np.uint16)


def write_dicom(path, pixels=None, *, patient="P", side="L", view="CC"):
    """Frames, if there are several, come first in `pixels`. Each patient has one study."""
    dataset = mammogram(
        breast(side) if pixels is None else pixels.astype(np.uint16),
        PatientID=patient,
        StudyInstanceUID=uid.generate_uid(entropy_srcs=[patient]),
        StudyDate="20150101",
        ImageLaterality=side,
        ViewPosition=view,
    )
    save(dataset, path)
