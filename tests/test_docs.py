"""The docs agree with the code and with each other."""

import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def tokens_of(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def links_of(page):
    inline = [child for token in tokens_of(page) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [target for target in targets if target and "://" not in target]


def anchors_of(page):
    """As GitHub makes them of the headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.page(), "run `make reference`"


def test_a_public_name_without_a_docstring_is_refused(monkeypatch):
    monkeypatch.setattr("reader.Reader.ask.__doc__", None)
    with pytest.raises(ValueError, match="Reader.ask is public"):
        reference.page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_lists_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links_of(ROOT / "README.md")}
    assert set(PAGES[1:]) <= linked
