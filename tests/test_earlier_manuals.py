"""What earlier releases showed their users still runs unchanged. It is read from git's history."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, need_clang

pytestmark = pytest.mark.exhaustive

RELEASES = ("2dcef84", "bb3fb7e")
TAKEN = ("README.md", "docs", "examples", "notebooks", "tests/data")
"""The manual and the files that its examples open, without the package of that time."""
CHECK_PLUGIN = """
from spirkit.testing import check_strategy
from spirkit_{module} import {name}
report = check_strategy({name}())
assert report.passed, report
"""


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    """A folder that holds the manual of one release."""
    command = ["git", "-C", ROOT, "archive", request.param, *TAKEN]
    done = shutil.which("git") and subprocess.run(command, capture_output=True, check=False)
    if not done or done.returncode:
        pytest.skip(f"needs git and the commit {request.param}")
    folder = tmp_path_factory.mktemp(request.param)
    subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return folder


def failures(scripts, release):
    """Runs each script beside the file that it came from. Returns the errors, by that file."""
    assert scripts
    found = {}
    for origin, script in scripts.items():
        file = origin.with_name("example.py")  # A Python kernel's source has to be in a file.
        file.write_text(script)
        done = subprocess.run([sys.executable, file], cwd=release, capture_output=True, text=True)
        if done.returncode:
            found[str(origin.relative_to(release))] = done.stderr
    return found


def test_the_examples_run(context, release):
    need_clang()
    pages = {
        page: re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
        for page in release.rglob("*.md")
    }
    scripts = {page: "\n".join(examples) for page, examples in pages.items() if examples}
    assert failures(scripts, release) == {}


def test_the_plugins_conform(context, release):
    scripts = {
        path: CHECK_PLUGIN.format(module=path.parent.name, name=path.parent.name.title())
        for path in release.glob("examples/*/spirkit_*.py")
    }
    assert failures(scripts, release) == {}


def test_the_notebooks_find_what_they_import(release):
    def imports(notebook):
        cells = json.loads(notebook.read_text())["cells"]
        code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
        return "\n".join(re.findall(r"^(?:import|from) spirkit\b.*", code, re.M))

    scripts = {path: imports(path) for path in release.glob("notebooks/*.ipynb")}
    assert all(scripts.values())
    assert failures(scripts, release) == {}
