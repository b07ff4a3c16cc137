"""Time and peak memory of scoring one exam, beside Mirai's encoder in plain PyTorch.

Usage: python benchmarks/bench_predict.py [EXAM_FOLDER]. The default is a phantom of 3328 rows.
The risk weights are random, which takes the same time as trained ones.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

REPEATS = 3
COMMAND = [str(Path(sys.executable).with_name("mammocast"))]

# A process inherits its parent's peak memory, so all heavy work is done in children.
MAKE_CHECKPOINTS = """
import sys, numpy as np
from pathlib import Path
from tests.support import mirai_files as made
folder = Path(sys.argv[1])
leftovers = {f"{n:032}": {"probs": np.full(5, n / 7), "gold": np.float64(n)} for n in range(480_000)}
made.save(made.encoder(), folder / "encoder.p")
made.save(made.transformer(512, 16, leftovers=leftovers), folder / "transformer.p")
made.save_calibrator(folder / "calibrator.p")
"""
MAKE_VOLUMES = """
import sys, datetime, itertools, numpy as np
from mammocast.exams.exam import Laterality, View
from mammocast.phantom import breast, dicom
rng, study = np.random.default_rng(0), dicom.Study("P", datetime.date(2020, 1, 1), 50, "")
for number, (side, view) in enumerate(itertools.product(Laterality, View)):
    flat = dicom.stored_values(breast.render_view(rng, breast.Anatomy.random(rng), view, 2457, None)[0])
    flat = np.pad(flat, ((0, 0), (0, 1996 - flat.shape[1])))[:, :: -1 if side == "R" else 1]
    volume = dicom.as_volume(np.stack([np.roll(flat, at, 0) for at in range(80)]), study, side, view, number)
    volume.save_as(f"{sys.argv[1]}/{number}.dcm", enforce_file_format=True)
"""
PLAIN_ENCODER = """
import time, torch, torchvision
encoder = torch.nn.Sequential(*list(torchvision.models.resnet18().children())[:-2]).eval()
with torch.no_grad():
    views, start = torch.randn(4, 3, 2048, 1664), time.perf_counter()
    encoder(views).amax(dim=(2, 3))
print(time.perf_counter() - start)
"""
WARM_PYTHON = """
import sys, time, mammocast
models = {"detector": mammocast.load_detector(), "risk_model": mammocast.load_risk_model(sys.argv[2])}
mammocast.predict(sys.argv[1], **models)
start = time.perf_counter()
mammocast.predict(sys.argv[1], **models)
print(time.perf_counter() - start)
"""
PEAK_OF_CHILD = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def python(script: str, *arguments: object) -> list[str]:
    command = [sys.executable, "-c", script, *map(str, arguments)]
    root = Path(__file__).parents[1]
    return subprocess.run(command, check=True, capture_output=True, text=True, cwd=root).stdout.split()


def report(label: str, *command: object, repeats: int = REPEATS, times_itself: bool = False) -> float:
    seconds, peaks = [], []
    for _ in range(repeats):
        start = time.perf_counter()
        output = python(PEAK_OF_CHILD, *command)
        seconds.append(float(output[-2]) if times_itself else time.perf_counter() - start)
        peaks.append(int(output[-1]) / 2**20)
    print(f"{label:<52}{median(seconds):6.2f} s {max(peaks):6.2f} GiB", flush=True)
    return median(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exam, model = Path(sys.argv[1]).resolve() if sys.argv[1:] else folder / "exam", folder / "model"
        if not exam.exists():
            subprocess.run([*COMMAND, "phantom", "-o", exam, "--rows", "3328"], check=True)
        python(MAKE_CHECKPOINTS, folder)
        files = [folder / f"{part}.p" for part in ("encoder", "transformer", "calibrator")]
        label = f"models import-mirai, {files[1].stat().st_size / 1e6:.0f} MB transformer"
        report(label, *COMMAND, "models", "import-mirai", *files, "-o", model, repeats=1)

        predict = [*COMMAND, "predict", exam, "-o", folder / "out"]
        report("--help", *COMMAND, "--help")
        report("inspect", *COMMAND, "inspect", exam)
        report("predict, both tasks and the report", *predict, "--risk-model", model)
        report("predict --tasks detection", *predict, "--tasks", "detection")
        risk_only = ["--tasks", "risk", "--no-report", "--risk-model", model]
        ours = report("predict --tasks risk --no-report", *predict, *risk_only)
        script = [sys.executable, "-c"]
        report("Python, both tasks, models loaded", *script, WARM_PYTHON, exam, model, times_itself=True)
        plain = report("plain PyTorch, the risk encoder alone", *script, PLAIN_ENCODER, times_itself=True)
        print(f"The whole risk command takes {ours / plain:.2f} of the plain encoder's time.")

        (volumes := folder / "volumes").mkdir()
        python(MAKE_VOLUMES, volumes)
        label = "predict, four volumes of 80 x 2457 x 1996"
        report(label, *COMMAND, "predict", volumes, "-o", folder / "3d", "--tasks", "detection", repeats=1)


if __name__ == "__main__":
    main()
