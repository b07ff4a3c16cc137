"""Install PyTorch's CPU build where PyPI's would bring several GB of CUDA for nothing.

`make demo` runs this in the new environment, with the address of the CPU builds' index. If they cannot be
had, nothing is installed here, and pip then takes the usual build.
"""

import re
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path


def has_nvidia_gpu():
    if not (program := shutil.which("nvidia-smi")):
        return False
    return subprocess.run([program, "--list-gpus"], capture_output=True).stdout.startswith(b"GPU")


def torch_requirements():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text(encoding="utf-8"))
    return [one for one in project["project"]["dependencies"] if re.match(r"torch(vision)?\b", one)]


def main(index=""):
    # On other systems, PyPI's build has no CUDA.
    if not index or sys.platform != "linux" or find_spec("torch") or has_nvidia_gpu():
        return
    print("There is no NVIDIA GPU here, so PyTorch's CPU build will do.", flush=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--retries=1", "--timeout=15"]
    # What torch depends on comes from the user's own index, with the rest.
    if subprocess.run([*pip, "--no-deps", "--index-url", index, *torch_requirements()]).returncode:
        print("The CPU build could not be had. The usual build works too, but takes several GB more.")


if __name__ == "__main__":
    main(*sys.argv[1:])
