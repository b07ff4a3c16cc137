"""A warm service beside the same exams in a `predict` cohort, on loopback. The risk weights are random."""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import inputs

import mammocast
from mammocast.workflows.install import import_mirai

sys.path.append(str(Path(__file__).parents[1]))
from tests.support import mirai_files as made
from tests.support.service import Served

EXAMS = 8


def seconds_of(work, *arguments, **options):
    start = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - start


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        usual = inputs.usual_views(folder)
        exams = [
            inputs.write_views(folder / "cohort" / str(at), inputs.shifted(usual, 7 * at))
            for at in range(EXAMS)
        ]
        files = made.save(made.encoder(), folder / "e"), made.save(made.transformer(512, 16), folder / "t")
        import_mirai(*files, made.save_calibrator(folder / "c"), folder / "model")
        risk = {"risk_model": mammocast.load_risk_model(folder / "model")}
        both = risk | {"detector": mammocast.load_detector(), "dicom": True}
        mammocast.predict(exams[0], folder / "warm", **both)

        with Served(folder / "data", "--risk-model", folder / "model", "--quiet-seconds", 0.1) as served:

            def ark(exam):
                parts = [("dicom", path.read_bytes()) for path in exam.iterdir()]
                served.web.post("/ark/dicom/files", files=parts).raise_for_status()

            def upload(exam):
                parts = [("files", path.read_bytes()) for path in exam.iterdir()]
                uid = served.web.post("/api/uploads", files=parts).json()[0]["study_uid"]
                assert served.settled(uid)["state"] == "scored"

            for label, request, options in (
                ("Ark's /dicom/files, risk", ark, risk | {"tasks": "risk", "report": False}),
                ("An upload, to both tasks, report and DICOM", upload, both),
            ):
                ours = median([seconds_of(request, exam) for exam in exams][1:])
                cohort = seconds_of(mammocast.predict, exams, folder / request.__name__, **options) / EXAMS
                print(
                    f"{label}: {ours:.2f} s, {ours / cohort:.2f} of an exam in a warm cohort ({cohort:.2f} s)"
                )


if __name__ == "__main__":
    main()
