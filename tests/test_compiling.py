import os
import subprocess
import sys

LOOP = """
from factor import FACTOR
from mammocast.compiling import compiled

print(compiled(lambda number: FACTOR * number)(3))
"""


def product(folder, factor, home):
    (folder / "factor.py").write_text(f"FACTOR = {factor}")
    if not (folder / "loop.py").exists():
        (folder / "loop.py").write_text(LOOP)
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(home))
    return int(subprocess.check_output([sys.executable, "-B", folder / "loop.py"], env=os.environ | places))


def test_a_loop_runs_where_no_folder_can_be_written_to(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    assert product(tmp_path, 2, home=blocked) == 6


def test_a_kept_loop_is_not_used_after_a_file_beside_it_has_changed(tmp_path):
    assert product(tmp_path, 2, home=tmp_path) == 6
    assert any(tmp_path.rglob("*.nbc"))
    assert product(tmp_path, 5, home=tmp_path) == 15
