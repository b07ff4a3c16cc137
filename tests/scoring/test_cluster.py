import secrets
import subprocess
import sys
import tempfile

import pytest

from mammocast import MammocastError, predict
from mammocast.exams.archive import inspect
from mammocast.scoring.cluster import _run
from mammocast.scoring.jobs import code_hash, plan_jobs
from tests.support.dicom import write_exam
from tests.support.running import rows, tables_in, wait_until

NODES = """
import sys
from ray.cluster_utils import Cluster
cluster, node = Cluster(), {"num_cpus": 1, "object_store_memory": 200_000_000, "node_ip_address": "127.0.0.1"}
cluster.add_node(include_dashboard=False, **node)
second = cluster.add_node(**node)
print(cluster.address, flush=True)
input()
second.kill_raylet()
sys.stdin.read()
"""


@pytest.fixture
def cluster(home, monkeypatch):
    """Two nodes of one core each. Yields the address, and what kills the second with its workers."""
    # Without this file Ray's head asks for a cloud's metadata, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it to loopback
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:  # short, for its sockets' names
        monkeypatch.setenv("RAY_TMPDIR", folder)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([sys.executable, "-c", NODES], **pipes) as nodes:
            address = next(line.strip() for line in nodes.stdout if line.startswith("127.0.0.1:"))
            yield address, lambda: print(file=nodes.stdin, flush=True)


@pytest.mark.skipif(sys.platform != "linux", reason="Ray's clusters need Linux")
def test_two_nodes_of_which_one_dies_give_the_results_of_one_machine(cluster, risk_folder, tmp_path):
    address, kill_second_node = cluster
    for number in range(8):
        write_exam(
            tmp_path / "in" / str(number),
            seed=number % 5,
            PatientID=str(number // 2),
            StudyDate=f"202{number}0102",
            StudyInstanceUID=f"1.{number}",
        )
    command = [sys.executable, "-m", "mammocast", "predict", "in", "--risk-model", risk_folder, "-o"]
    run = subprocess.Popen([*command, "cluster", "--ray", address], cwd=tmp_path)
    so_far = tmp_path / "cluster" / "exam_scores_so_far.csv"
    wait_until(lambda: run.poll() is not None or (so_far.exists() and len(rows(so_far)) >= 2), 600)
    assert run.poll() is None
    kill_second_node()
    assert run.wait(600) == 0

    subprocess.run([*command, "alone"], cwd=tmp_path, check=True)
    assert tables_in(tmp_path / "cluster") == tables_in(tmp_path / "alone")
    assert len(rows(tmp_path / "cluster" / "exam_scores.csv")) == 8
    assert len(list((tmp_path / "cluster").glob("report_pages/*/*.jpg"))) == 4 * 8
    histories = [path.read_text() for path in (tmp_path / "cluster").glob("report_pages/*/history.js")]
    assert [history.count('"folder"') for history in histories] == [2] * 8


def test_a_node_with_other_code_or_without_the_files_gives_no_numbers(tmp_path):
    (job,) = plan_jobs(inspect(write_exam(tmp_path)).exams, lambda _: None, "", False)
    with pytest.raises(MammocastError, match="another version"):
        _run([], "other", "cpu", job)
    (tmp_path / "L_CC.dcm").unlink()
    with pytest.raises(MammocastError, match=r"cannot read .*L_CC"):
        _run([], code_hash(), "cpu", job)


def test_without_ray_the_message_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    with pytest.raises(MammocastError, match=r"pip install .*\[cluster\]"):
        predict(write_exam(tmp_path), ray="127.0.0.1:1")
