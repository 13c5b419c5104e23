"""The manual's links lead somewhere, and the messages that it quotes exist."""
import re

import pytest

from harness import BUILD, ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_quoted_messages():
    code = (BUILD / "p2b-record").read_bytes() + (BUILD / "p2b-convert").read_bytes()
    cells = re.findall(r"^\| (`.*?`) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quotes = re.findall(r"`(.*?)`", " ".join(cells))
    assert len(quotes) > 30 and [quote for quote in quotes if quote.encode() not in code] == []
