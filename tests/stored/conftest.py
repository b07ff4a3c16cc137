import tarfile
from pathlib import Path

import pytest


@pytest.fixture
def stored(tmp_path):
    """Folders that commit e654e97 wrote for two phantom exams, which are in `exams`.

    `detector` and `risk` are model folders of format 1, with most weights zeroed so that they pack small.
    `results` is `predict`'s folder of format 2. `service` is a data folder of format 1, and
    `service_*.csv` are the tables that it served.
    """
    with tarfile.open(Path(__file__).with_name("e654e97.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path
