"""Running what the manual shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support.outside import program

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    fenced = re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return [code for its, code in fenced if its == language]


def run_shell_blocks(page, folder, **environment):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = [program("bash"), "-ec", "".join(blocks(page, "sh"))]
    subprocess.run(command, cwd=folder, env=os.environ | environment | {"PATH": path}, check=True)
