"""What tests need from outside the repository. Its absence is a skip, except in CI."""

import os
import shutil
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"


def _absent(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def shared(relative):
    if not (SHARED / relative).exists():
        _absent(f"../shared/{relative} is not there")
    return SHARED / relative


def program(name):
    """Not from the Python environment, where pynetdicom puts programs with DCMTK's names."""
    folders = [one for one in (*os.get_exec_path(), "/usr/sbin") if not Path(one).is_relative_to(sys.prefix)]
    return shutil.which(name, path=os.pathsep.join(folders)) or _absent(f"{name} is not installed")
