"""Feeding spoilt files to our parsers, in a process with capped memory and time.

python -m tests.support.fuzzing PARSER FOLDER ROUNDS
"""

import faulthandler
import random
import resource
import sys
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
from pydicom import uid

from mammocast import MammocastError, inspect
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.source import Source
from tests.support.dicom import code, encoded, mammogram, save

MEMORY_BYTES, SECONDS_A_FILE = 3 * 2**30, 20
SYNTAXES = (
    *(
        uid.ImplicitVRLittleEndian,
        uid.ExplicitVRBigEndian,
        uid.DeflatedExplicitVRLittleEndian,
        uid.RLELossless,
    ),
    *(uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless),
)
TABLE = {
    "patient_id": ["007", "8"],
    "exam_date": ["2020-01-02", "2021-03-04"],
    "weight_kg": ["68.5", ""],
    "density": ["c", "a"],
    "birth_date": ["1961-04-17", "1950-01-01"],
}


def dicom(folder):
    def read(path):
        images = [image for exam in inspect(path).exams for image in exam.images]
        if not images:
            raise MammocastError
        assert np.isfinite(load_mammogram(images[0]).picture).all()

    tags = {
        "WindowCenter": 2000,
        "WindowWidth": 4000,
        "RescaleSlope": 1,
        "RescaleIntercept": 0,
        "SOPInstanceUID": "1.2",
    }
    tags |= {"PatientOrientation": ["A", "FR"], "ViewCodeSequence": [code("399368009")]}
    files = [save(encoded(mammogram(**tags), one), folder / f"{one}.dcm") for one in SYNTAXES]
    with zipfile.ZipFile(folder / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(files[0], "a.dcm")
    return [(path, read) for path in (*files, folder / "a.zip")]


def tables(folder):
    import polars

    from mammocast.cohort.risk_factors import RiskFactorTable

    frame = polars.DataFrame(TABLE)
    frame.write_csv(folder / "a.csv")
    (folder / "b.csv").write_text(frame.write_csv(separator=";", quote_style="always"), encoding="utf-16")
    frame.write_excel(folder / "a.xlsx")
    frame.write_parquet(folder / "a.parquet", compression="uncompressed")
    # Unpacked, so that a change reaches the sheet and does not stop at the zip's checksum.
    with zipfile.ZipFile(folder / "a.xlsx") as book:
        parts = {name: book.read(name) for name in book.namelist()}
    (folder / "sheet.xml").write_bytes(parts["xl/worksheets/sheet1.xml"])

    def read_sheet(path):
        with zipfile.ZipFile(folder / "b.xlsx", "w") as book:
            for name, content in (parts | {"xl/worksheets/sheet1.xml": path.read_bytes()}).items():
                book.writestr(name, content)
        RiskFactorTable(folder / "b.xlsx")

    files = [(folder / name, RiskFactorTable) for name in ("a.csv", "b.csv", "a.xlsx", "a.parquet")]
    return [*files, (folder / "sheet.xml", read_sheet)]


def checkpoints(folder):
    import torch

    from mammocast.risk.mirai import importer
    from tests.support import mirai_files as made

    def reader(parse):
        return lambda path: importer.parse_file(Source.of(path), "part", parse)

    transformer = reader(lambda content: importer.convert_aggregator(importer.read_checkpoint(content)))
    torch.manual_seed(0)
    return [
        (made.save(made.transformer(), folder / "transformer.p"), transformer),
        (made.save_calibrator(folder / "calibrator.p"), reader(importer.read_calibrator)),
    ]


def spoilt(content, draw):
    """Mostly near the ends, where the structure is."""
    changed = bytearray(content)
    for _ in range(draw.randint(1, 3)):
        reach = min(len(changed), draw.choice([1000, 1000, 30_000]))
        at = draw.choice([1, 1, 1, -1]) * draw.randrange(reach)
        piece = draw.choice(
            [b"\0", b"\1", b"\xff", b"\xff\xff\xff\x7f", b"9", b"e", b"-", b"\\", b'"', draw.randbytes(1)]
        )
        changed[at : at + (len(piece) if draw.random() < 0.9 else 0)] = piece
    return changed[: draw.randrange(len(changed))] if draw.random() < 0.05 else changed


def main(parser, folder, rounds):
    warnings.simplefilter("ignore")
    samples, outcomes = globals()[parser](Path(folder)), Counter()
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    for number in range(int(rounds)):
        sample, read = samples[number % len(samples)]
        (path := sample.with_stem("spoilt")).write_bytes(spoilt(sample.read_bytes(), random.Random(number)))
        faulthandler.dump_traceback_later(SECONDS_A_FILE, exit=True)
        try:
            read(path)
            outcomes["read"] += 1
        except MammocastError as error:
            outcomes["out of memory" if "MemoryError" in str(error) else "refused"] += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main(*sys.argv[1:])
