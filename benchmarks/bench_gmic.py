"""GMIC for each exam of a cohort, beside plain PyTorch with SciPy's erosion and dilation.

Both go from DICOM files to scores in float32, with the same random weights. Times are CPU times, so set
OMP_NUM_THREADS=1 to compare the work that is done and not how well it is spread.
"""

import tempfile
import time
from copy import deepcopy
from pathlib import Path

import inputs
import numpy as np
import pydicom
import torch
from scipy import ndimage

import mammocast
from mammocast.detection.gmic.model import GmicDetector
from mammocast.detection.gmic.network import MALIGNANT, GmicNetwork
from mammocast.detection.gmic.release import POOLING_SHARES, Architecture, unverified_card
from mammocast.detection.gmic.window import COLUMNS, EROSIONS, ROWS
from mammocast.nn.inference.engine import Engine

EXAMS = 2


def plain_window(path):
    """The published steps, one by one, for a breast that fits into the window."""
    dataset = pydicom.dcmread(path)
    pixels = dataset.pixel_array[:, :: -1 if dataset.ImageLaterality == "R" else 1]
    regions, _ = ndimage.label(ndimage.binary_erosion(pixels > 0, iterations=EROSIONS))
    largest = regions == 1 + np.bincount(regions.ravel())[1:].argmax()
    ys, xs = np.nonzero(ndimage.binary_dilation(largest, iterations=EROSIONS))
    crop = pixels[max(ys.min() - 50, 0) : ys.max() + 51, xs.min() : xs.max() + 51].astype(np.float32)
    above = (ROWS - len(crop)) // 2 if dataset.ViewPosition == "CC" else 0
    window = np.pad(crop, ((above, ROWS - len(crop) - above), (0, COLUMNS - crop.shape[1])))
    return torch.from_numpy((window - window.mean()) / window.std())[None, None]


def cpu_timed(work, *arguments, **options):
    start = time.process_time()
    result = work(*arguments, **options)
    return time.process_time() - start, result


@torch.no_grad()
def main():
    torch.manual_seed(0)
    networks = torch.nn.ModuleList(GmicNetwork() for _ in POOLING_SHARES).eval()
    with tempfile.TemporaryDirectory() as name:
        views = inputs.usual_views(Path(name))
        cohort = Path(name) / "cohort"
        exams = [inputs.write_views(cohort / str(at), inputs.shifted(views, at)) for at in range(EXAMS)]
        for path in cohort.glob("*/*.dcm"):  # the real exam's, in place of a phantom's
            dataset = pydicom.dcmread(path)
            dataset.ImagerPixelSpacing = dataset.PixelSpacing = [0.07, 0.07]
            dataset.save_as(path)

        networks[0](torch.zeros(1, 1, ROWS, COLUMNS))
        preparing, windows = cpu_timed(lambda: [*map(plain_window, sorted(exams[0].iterdir()))])
        passes = [
            cpu_timed(lambda network: [network(one).scores[MALIGNANT].item() for one in windows], network)
            for network in networks
        ]
        for count in (1, len(networks)):
            card = unverified_card("random", Architecture(pooling_shares=POOLING_SHARES[:count]))
            detector = GmicDetector(card, deepcopy(networks[:count]), Engine(torch.device("cpu")))
            mammocast.predict(exams[0], tasks="detection", detector=detector)
            seconds, predictions = cpu_timed(mammocast.predict, cohort, tasks="detection", detector=detector)
            plain_seconds, plain_scores = zip(*passes[:count], strict=True)
            ours, theirs = seconds / EXAMS, preparing + sum(plain_seconds)
            scores = [result.score for result in predictions.exams[0].images]
            print(
                f"GMIC, {count} of 5 networks: {ours:.2f} s an exam, {theirs / ours:.1f}x plain "
                f"({theirs:.1f} s, of which {preparing:.1f} s to read and crop); "
                f"scores within {np.abs(scores - np.mean(plain_scores, axis=0)).max():.0e}"
            )


if __name__ == "__main__":
    main()
