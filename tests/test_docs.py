"""The manual's examples run, and its links lead somewhere."""

import re
import runpy

import pytest
from support import ROOT, need_clang

PAGES = [
    page
    for pattern in ("*.md", "docs/*.md", "examples/*/README.md")
    for page in sorted(ROOT.glob(pattern))
]
WITH_CODE = [page for page in PAGES if "```python" in page.read_text()]


@pytest.mark.parametrize("page", WITH_CODE, ids=lambda page: page.name)
def test_examples_run(context, page, tmp_path, monkeypatch):
    need_clang()
    monkeypatch.chdir(ROOT)
    script = tmp_path / "example.py"
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.S)))
    assert runpy.run_path(str(script)).keys() & {"spirkit", "Acme"}


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("notebooks/*.ipynb")], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]


def test_the_files_that_contributors_are_sent_to_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", (ROOT / "CONTRIBUTING.md").read_text())
    assert len(paths) > 10
    folders = ROOT, ROOT / "spirkit"
    assert [path for path in paths if not any((each / path).exists() for each in folders)] == []
