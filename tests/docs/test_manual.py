import re
import shlex
import subprocess
import sys

import pytest
import typer

from mammocast.cli.main import app
from tests.support.manual import ROOT, blocks, run_shell_blocks
from tests.support.running import rows

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_walkthrough_and_the_python_example_run(tmp_path):
    run_shell_blocks("docs/walkthrough.md", tmp_path)
    assert "auc" in {row["metric"] for row in rows(tmp_path / "detection" / "metrics.csv")}
    assert list(tmp_path.glob("results-tuned/dicom_results/*/cad.dcm"))

    (example,) = blocks(ROOT / "docs/python.md", "python")
    example = example.replace("export/", str(next(tmp_path.glob("export/*0001"))))
    assert "Finding(" in subprocess.check_output([sys.executable, "-c", example], text=True)


def documented_commands():
    for page in PAGES:
        for line in "".join(blocks(page, "")).replace("\\\n", "").splitlines():
            if match := re.search(r"(?:^|-m )mammocast (.*)", line):
                yield match[1]


@pytest.mark.parametrize("line", [*documented_commands()])
def test_a_command_that_needs_a_users_own_files_is_a_valid_call(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    assert command.make_context("mammocast", words).args == []


def test_every_link_and_path_in_the_docs_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in {
                    re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings
                }, (page.name, anchor)
    for path in re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/papers.md").read_text(encoding="utf-8")):
        assert list((ROOT / "src/mammocast").rglob(path)), path
