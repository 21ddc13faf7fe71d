"""The examples in the README and the docs run, page by page, in an empty folder.

`python` and `sh` blocks run. A block after `<!-- file: NAME -->` is saved under that name instead, and one
after `<!-- output -->` must be part of what the last `sh` block printed.
"""

import re
import sys

import pytest

from tests.support.commands import WITH_MCLDSL, run
from tests.support.needs import ROOT, tool

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (file: \S+|output) -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def runs(page):
    return any(language in ("python", "sh") for _, language, _ in BLOCK.findall(page.read_text()))


@pytest.mark.journey
@pytest.mark.parametrize("page", [page for page in PAGES if runs(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    for folder in ("gen", "examples"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    printed, python = "", []
    for role, language, text in BLOCK.findall(page.read_text()):
        if role.startswith("file"):
            (tmp_path / role.split()[1]).write_text(text)
        elif role:
            assert text.split() and " ".join(text.split()) in " ".join(printed.split())
        elif language == "sh":
            tool("cc")
            printed = run("/bin/sh", "-ec", text, cwd=tmp_path, **WITH_MCLDSL)
        elif language == "python":
            python.append(text)
    (tmp_path / "page.py").write_text("\n".join(python))
    run(sys.executable, "page.py", cwd=tmp_path)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text()))
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), anchor


def test_the_readme_lists_every_page():
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()]
