"""The manual's links lead somewhere, its pages can all be reached, and its examples run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.M | re.S)


def links(page):
    """Yield the file and anchor of each relative link."""
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links_and_anchors_resolve(page):
    broken = [
        f"{target.name}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert set(ROOT.glob("docs/**/*.md")) - listed == set()


@pytest.mark.parametrize("name", ["commands.md", "architecture.md"])
def test_examples_that_stand_alone_run(name):
    """Those that start with an import need no file of the reader's."""
    text = (ROOT / "docs" / name).read_text("utf-8")
    examples = re.findall(r"^```python\n((?:import|from) .*?)^```", text, re.M | re.S)
    assert examples
    for example in examples:
        exec(example, {})


def test_the_code_names_only_pages_that_exist():
    code = "".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    assert [
        name for name in re.findall(r"docs/[\w-]+\.md", code) if not (ROOT / name).exists()
    ] == []
