import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
READMES = [ROOT / "README.md", ROOT / "README.zh.md"]
MANUAL = sorted((ROOT / "docs").glob("*.md"))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def links(page):
    """Those that stay in the checkout, pictures included."""
    found = re.findall(r'(?:\]\(|src="|srcset=")([^)"]+)', prose(page))
    return [link for link in found if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.is_file() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", READMES + MANUAL, ids=lambda page: page.name)
def test_every_link_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


@pytest.mark.parametrize("readme", READMES, ids=lambda page: page.name)
def test_the_readme_lists_every_page(readme):
    assert {f"docs/{page.name}" for page in MANUAL} - set(links(readme)) == set()
