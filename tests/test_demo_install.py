"""Which PyTorch `make demo` installs, against an index of empty packages on loopback."""

import os
import subprocess
import sys
import threading
import venv
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pip
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux's usual build has CUDA")
RECIPE = Path(__file__).parents[1] / "recipes" / "cpu_torch.py"


@pytest.fixture
def index(tmp_path):
    for name, version in {"torch": "2.99.0+cpu", "torchvision": "0.99.0+cpu"}.items():
        (folder := tmp_path / "served" / "cpu" / name).mkdir(parents=True)
        files = {
            "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: absent\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "RECORD": "",
        }
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            for file, text in files.items():
                wheel.writestr(f"{name}-{version}.dist-info/{file}", text)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("nvidia_smi", "path", "installed"),
    [
        (None, "cpu", 2),
        ("echo 'NVIDIA-SMI has failed'; exit 9", "cpu", 2),
        ("echo 'GPU 0: NVIDIA L4'", "cpu", 0),
        (None, "blocked", 0),
    ],
)
def test_the_cpu_build_is_taken_if_there_is_no_gpu_and_it_can_be_had(
    index, tmp_path, nvidia_smi, path, installed
):
    venv.create(new := tmp_path / "venv", symlinks=True)
    (packages,) = new.glob("lib/*/site-packages")
    (packages / "pip").symlink_to(Path(pip.__file__).parent)
    if nvidia_smi:
        (new / "bin" / "nvidia-smi").write_text(f"#!/bin/sh\n{nvidia_smi}\n")
        (new / "bin" / "nvidia-smi").chmod(0o755)
    only_loopback = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_NO_CACHE_DIR": "1",
    }
    environment = only_loopback | {"PATH": str(new / "bin")}
    subprocess.run([new / "bin" / "python", RECIPE, f"{index}/{path}"], env=environment, check=True)
    assert len([*packages.glob("torch*+cpu.dist-info")]) == installed
