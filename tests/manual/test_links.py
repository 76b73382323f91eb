import re

import pytest

from tests.support.manual import PAGES, prose_of
from tests.support.processes import ROOT


def links_of(page):
    """The file and anchor of each link within the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", prose_of(page)):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield ((ROOT / page).parent / path).resolve() if path else (ROOT / page).resolve(), anchor


def anchors_of(path):
    """GitHub's anchors: each heading in lower case, without punctuation, and with hyphens for spaces."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_and_anchor_resolves():
    links = [(page, path, anchor) for page in PAGES for path, anchor in links_of(page)]
    assert len(links) > 100
    assert [link for link in links if not link[1].exists()] == []
    assert [
        (page, path, anchor) for page, path, anchor in links if anchor and anchor not in anchors_of(path)
    ] == []


def test_the_index_lists_every_page():
    listed = {path for path, _ in links_of("docs/README.md")}
    assert {path.resolve() for path in ROOT.glob("docs/**/*.md")} - listed == {
        ROOT.resolve() / "docs/README.md"
    }


@pytest.mark.parametrize("folder", ["accounting", "hpcreport", "scheduler", "bin"])
def test_the_pages_that_the_source_names_exist(folder):
    files = (ROOT / folder).rglob("*" if folder == "bin" else "*.py")
    texts = (path.read_text() for path in files if path.is_file() and path.suffix != ".pyc")
    assert {page for text in texts for page in re.findall(r"docs/[\w/-]+\.md", text)} <= set(PAGES)
