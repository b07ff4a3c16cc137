"""Time and peak memory of whole commands, beside Mirai's encoder in plain PyTorch.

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
MAKE_EXAMS = """
import sys
from pathlib import Path
sys.path.append("benchmarks")
import inputs
folder = Path(sys.argv[1])
usual = inputs.usual_views(folder)
inputs.write_views(folder / "exam", usual)
for number in range(20):
    inputs.write_views(folder / "cohort" / str(number), inputs.shifted(usual, 7 * number))
for number in range(6):
    inputs.write_views(folder / "noisy" / str(number), inputs.with_noise(usual, number))
inputs.write_volumes(folder / "volumes", 4, 80)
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
        with tempfile.TemporaryDirectory() as out:  # a new one each time, or the run would only resume
            start = time.perf_counter()
            output = python(PEAK_OF_CHILD, *command, *(["-o", out] if "predict" in command else []))
            seconds.append(float(output[-2]) if times_itself else time.perf_counter() - start)
        peaks.append(int(output[-1]) / 2**20)
    print(f"{label:<52}{median(seconds):6.2f} s {max(peaks):6.2f} GiB", flush=True)
    return median(seconds)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        exam, model = folder / "exam", folder / "model"
        python(MAKE_EXAMS, folder)
        python(MAKE_CHECKPOINTS, folder)
        files = [folder / f"{part}.p" for part in ("encoder", "transformer", "calibrator")]
        label = f"models import-mirai, {files[1].stat().st_size / 1e6:.0f} MB transformer"
        report(label, *COMMAND, "models", "import-mirai", *files, "-o", model, repeats=1)

        predict, script = [*COMMAND, "predict"], [sys.executable, "-c"]
        report("--help", *COMMAND, "--help")
        report("inspect", *COMMAND, "inspect", exam)
        report("predict, both tasks and the report", *predict, exam, "--risk-model", model)
        report("predict --tasks detection", *predict, exam, "--tasks", "detection")
        report("Python, both tasks, models loaded", *script, WARM_PYTHON, exam, model, times_itself=True)
        plain = report("plain PyTorch, the risk encoder alone", *script, PLAIN_ENCODER, times_itself=True)
        risk_only = ["--tasks", "risk", "--no-report", "--risk-model", model]
        for inputs, exams, repeats in (
            (exam, 1, REPEATS),
            (folder / "cohort", 20, 1),
            (folder / "noisy", 6, 1),
        ):
            label = f"predict --tasks risk --no-report, {inputs.name} of {exams}"
            ours = report(label, *predict, inputs, *risk_only, repeats=repeats)
            print(f"  each exam takes {ours / exams / plain:.2f} of the plain encoder's time")
        label = "predict, both tasks and the report, cohort of 20"
        report(label, *predict, folder / "cohort", "--risk-model", model, repeats=1)
        label = "predict, four volumes of 80 x 2457 x 1996"
        report(label, *predict, folder / "volumes", "--tasks", "detection", repeats=1)


if __name__ == "__main__":
    main()
