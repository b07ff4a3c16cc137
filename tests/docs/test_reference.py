import inspect
import re
import runpy
import subprocess
import sys

import pytest
import typer

import mammocast
from mammocast.cli.main import app
from tests.support.manual import ROOT

PUBLIC = [name for name in mammocast.__all__ if not name.startswith("_")]
# Where a command's function is not its words joined by underscores.
FUNCTIONS = {
    "cohort build": "build_cohort",
    "cohort import": "import_cohort",
    "models list": "list_models",
    "models get": "get_model",
    "models import-mirai": "import_mirai",
    "models import-gmic": "import_gmic",
    "users add": "add_user",
    "users list": "list_users",
    "users revoke": "revoke_user",
    "phantom": "write_phantoms",
}


def commands(group, words=()):
    for name, command in group.commands.items():
        is_group = hasattr(command, "commands")
        yield from commands(command, (*words, name)) if is_group else [" ".join((*words, name))]


def test_every_command_has_its_function():
    names = {FUNCTIONS.get(one, one.replace(" ", "_")) for one in commands(typer.main.get_command(app))}
    assert names <= set(dir(mammocast))


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    value = getattr(mammocast, name)
    assert value.__doc__
    if inspect.isfunction(value):
        documentation, signature = inspect.getdoc(value), inspect.signature(value)
        assert "Example:" in documentation
        assert "Returns:" in documentation or signature.return_annotation is None
        assert [*signature.parameters] == re.findall(r"^    (\w+):", documentation.split("Returns:")[0], re.M)


def test_the_manual_builds_with_every_public_name(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--quiet", "--site-dir", tmp_path]
    subprocess.run(command, cwd=ROOT, check=True)
    page = (tmp_path / "reference.html").read_text(encoding="utf-8")
    assert [name for name in PUBLIC if f'id="mammocast.{name}"' not in page] == []


def test_the_manual_lists_todays_codes():
    page = runpy.run_path(ROOT / "recipes" / "list_codes.py")["page"]()
    assert page == (ROOT / "docs" / "codes.md").read_text(encoding="utf-8"), "run recipes/list_codes.py"
