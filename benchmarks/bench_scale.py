"""Time and peak memory as a cohort grows, and `inspect` beside a loop over pydicom's headers.

Small phantoms are scored in full. Of 100,000 exams, each is one image that the model refuses after reading
its header, which leaves all but the pixels' work: grouping, the ledger, the pages and the tables.
"""

import io
import sys
import tempfile
from pathlib import Path

import inputs
import pydicom
from bench_predict import COMMAND, report

HEADER_LOOP = """
import pathlib, pydicom, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.dcm"):
    header = pydicom.dcmread(path, stop_before_pixels=True)
    print([header.get(tag) for tag in ("PatientID", "StudyInstanceUID", "ImageLaterality", "ViewPosition")])
"""


def copies(folder, originals, exams):
    """Each with a patient and a study of its own."""
    templates = []
    for dataset in originals:
        dataset.PatientID, dataset.StudyInstanceUID = "P77777777", "2.25.177777777"
        dataset.save_as(file := io.BytesIO())
        templates.append(file.getvalue())
    for exam in range(exams):
        (shelf := folder / str(exam // 1000)).mkdir(parents=True, exist_ok=True)
        for number, template in enumerate(templates):
            (shelf / f"{exam}-{number}.dcm").write_bytes(template.replace(b"77777777", b"%08d" % exam))
    return folder


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        views = inputs.write_views(folder / "one", inputs.phantom_views(0, 200, 160))
        scored = [pydicom.dcmread(path) for path in views.iterdir()]
        refused = pydicom.dcmread(views / "0.dcm")
        refused.remove_private_tags()
        refused.set_pixel_data(refused.pixel_array[:8, :8].copy(), "MONOCHROME2", 12)
        options = "--tasks", "risk", "--risk-model", "phantom-risk", "--vectors"
        for label, originals, sizes in (
            ("scored", scored, (100, 2000)),
            ("refused", [refused], (100, 100_000)),
        ):
            for exams in sizes:
                cohort = copies(folder / f"{label}{exams}", originals, exams)
                report(
                    f"predict, {exams:,} exams {label}",
                    *COMMAND,
                    "predict",
                    cohort,
                    views,
                    *options,
                    repeats=1,
                )
        for cohort in (views, folder / "scored2000"):
            files = len(list(cohort.rglob("*.dcm")))
            ours = report(f"inspect, {files:,} files", *COMMAND, "inspect", cohort, repeats=1)
            theirs = report(
                "a loop over pydicom's headers", sys.executable, "-c", HEADER_LOOP, cohort, repeats=1
            )
            print(f"  inspect is {theirs / ours:.2f} times as fast")


if __name__ == "__main__":
    main()
