import ast
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from pydicom import uid

from mammocast import MammocastError, inspect
from mammocast.exams.pixels.mammogram import load_mammogram
from mammocast.exams.reading import describe_with_header
from mammocast.exams.source import Source
from mammocast.nn.training.settings_file import read_changes
from mammocast.tables.table import read_table
from tests.support.dicom import code, described, encoded, item, mammogram, save


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on memory")
@pytest.mark.parametrize("parser", ["dicom", "tables", "checkpoints"])
def test_a_spoilt_file_is_read_or_refused_within_the_caps(parser, tmp_path):
    rounds = "5000" if os.environ.get("SOAK") else "300"
    command = [sys.executable, "-m", "tests.support.fuzzing", parser, tmp_path, rounds]
    run = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[1])
    assert run.returncode == 0, run.stderr[-3000:]
    assert set(ast.literal_eval(run.stdout)) == {"read", "refused"}


@pytest.mark.parametrize(
    ("syntax", "marker", "offset", "claim"),
    [
        (uid.JPEGLosslessSV1, b"\xff\xc3", 5, struct.pack(">2H", 65000, 65000)),
        (uid.JPEGLSLossless, b"\xff\xf7", 5, struct.pack(">2H", 65000, 65000)),
        (uid.JPEG2000Lossless, b"\xff\x51", 6, struct.pack(">2I", 10**6, 10**6)),
    ],
)
def test_a_stream_that_claims_to_be_huge_is_not_decoded(tmp_path, syntax, marker, offset, claim):
    def spoil(stream):
        at = stream.index(marker) + offset
        return bytes(stream[:at] + claim + stream[at + len(claim) :])

    with pytest.raises(MammocastError, match="size is not the header's"):
        load_mammogram(described(save(encoded(mammogram(), syntax, spoil), tmp_path / "a.dcm")))


def test_a_header_that_is_too_long_or_inflates_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("mammocast.exams.dicom.limits.MAX_HEADER_BYTES", 2**20)
    monkeypatch.setattr("mammocast.exams.dicom.limits.MAX_INFLATED_BYTES", 2**21)
    for syntax in (uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian):
        dataset = encoded(mammogram(ReferencedImageSequence=[item()] * 20_000), syntax)
        dataset["ReferencedImageSequence"].is_undefined_length = True
        # Headers of under 1 MiB are usually skimmed, which the lowered limit does not concern.
        refused, _ = describe_with_header(Source.of(save(dataset, tmp_path / "a.dcm")))
        assert "header is over the limit" in refused.reason

    whole = save(encoded(mammogram(), uid.DeflatedExplicitVRLittleEndian), tmp_path / "a.dcm").read_bytes()
    meta = whole[: 144 + int.from_bytes(whole[140:144], "little")]
    (tmp_path / "a.dcm").write_bytes(meta + zlib.compress(bytes(2**22), wbits=-15))
    assert "inflates to over the limit" in described(tmp_path / "a.dcm").reason


def test_a_stray_cell_in_a_sheets_far_corner_is_named_but_formatting_there_is_not(tmp_path):
    def write(value):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_column("A1", ["patient_id", "007"])
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
        return tmp_path / "a.xlsx"

    assert read_table(write(None), ["patient_id"]).text("patient_id") == ["007"]
    with pytest.raises(MammocastError, match="row 1,048,576 and column 16,384"):
        read_table(write("x"), ["patient_id"])


def test_tables_and_settings_past_their_limits(tmp_path, monkeypatch):
    monkeypatch.setattr("mammocast.tables.errors.MAX_CELLS", 1000)
    frame = pl.DataFrame({"patient_id": range(1001)})
    frame.write_parquet(tmp_path / "long.parquet")
    frame.write_csv(tmp_path / "long.csv")
    (tmp_path / "wide.csv").write_text("patient_id" + ",x" * 20_000 + "\n7\n")
    for name in ("long.parquet", "long.csv", "wide.csv"):
        with pytest.raises(MammocastError, match="over the limits"):
            read_table(tmp_path / name, ["patient_id"])
    (tmp_path / "deep.toml").write_text("a = " + "[" * 100_000)
    with pytest.raises(MammocastError, match="cannot be read as TOML"):
        read_changes(tmp_path / "deep.toml")


@pytest.mark.parametrize("zipped", [False, True])
def test_a_needed_value_that_is_large_enough_to_be_skipped_is_still_read(tmp_path, zipped):
    view = code("399368009")
    view.add_new(0x00091001, "OB", bytes(5_000_000))
    path = save(mammogram(ViewPosition=None, ViewCodeSequence=[view]), tmp_path / "in" / "a.dcm")
    (exam,) = inspect(shutil.make_archive(tmp_path / "a", "zip", path.parent) if zipped else path).exams
    assert (exam.skipped, exam.images[0].view) == ((), "MLO")
