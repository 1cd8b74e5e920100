"""Checks the links of every Markdown file, and that the manual's index lists every page."""

import os
import re
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from support.command import ROOT

FENCED_CODE = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
# An indented block starts after an empty line. Other indented lines continue a list's item.
INDENTED_CODE = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
INLINE_CODE = re.compile(r"`[^`]*`")
INLINE_LINK = re.compile(r"\]\(([^)\s]+)[^)]*\)")
LINK_DEFINITION = re.compile(r"^\[[^\]]+\]: +(\S+)", re.MULTILINE)
HEADING = re.compile(r"^#+ +(.*?) *$", re.MULTILINE)


def markdown_files(root):
    """Leaves out hidden folders, Meson's build folders, and the wraps that Meson downloads."""
    for folder, children, files in os.walk(root):
        if "meson-private" in children or Path(folder) == root / "subprojects":
            children.clear()
        children[:] = sorted(name for name in children if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(".md"))


def prose_of(page):
    return INDENTED_CODE.sub("", FENCED_CODE.sub("", page.read_text("utf-8")))


def anchors_of(page):
    """GitHub's rule: lower case, no punctuation, hyphens for spaces, and a number on a repeat."""
    seen = Counter()
    for heading in HEADING.findall(prose_of(page)):
        anchor = re.sub(r"[^\w -]", "", INLINE_LINK.sub("]", heading).lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def relative_links(page):
    """Gives each link as it is written, the file that it leads to, and its anchor."""
    prose = INLINE_CODE.sub("", prose_of(page))
    for link in INLINE_LINK.findall(prose) + LINK_DEFINITION.findall(prose):
        parts = urlsplit(link)
        if not parts.scheme:
            target = page.parent / unquote(parts.path) if parts.path else page
            yield link, target.resolve(), unquote(parts.fragment)


def broken_links(root):
    return [
        f"{page.relative_to(root)}: {link}"
        for page in markdown_files(root)
        for link, target, anchor in relative_links(page)
        if not target.exists()
        or (anchor and target.suffix == ".md" and anchor not in anchors_of(target))
    ]


def unlisted_pages(manual):
    index = manual / "README.md"
    listed = {index.resolve()} | {target for _, target, _ in relative_links(index)}
    pages = markdown_files(manual)
    return [str(page.relative_to(manual)) for page in pages if page.resolve() not in listed]


def test_every_relative_link_and_anchor_exists():
    assert ROOT / "docs/guide/first-run.md" in markdown_files(ROOT)
    assert broken_links(ROOT) == []


def test_the_index_lists_every_page():
    assert unlisted_pages(ROOT / "docs") == [], "add these pages to docs/README.md"


@pytest.mark.parametrize(
    ("text", "broken"),
    [
        ("[a](b.md) [b](b.md#the-c-api) [c](b.md#limits-1) [d](#title)", []),
        ("[a](https://example.org/none.md#none)", []),
        ("`[a](none.md)`\n\n    call[0](none)\n\n```cpp\n[&](int none) {}\n```", []),
        ("[`a`](none.md) ![b](none.png)", ["none.md", "none.png"]),
        ("- An item\n    that goes [on](none.md)", ["none.md"]),
        ("[a]: none.md", ["none.md"]),
        ("[a](b.md#limits-2) [b](#limits)", ["b.md#limits-2", "#limits"]),
        ("[a](b.md#a-comment)", ["b.md#a-comment"]),
    ],
)
def test_only_broken_links_are_reported(tmp_path, text, broken):
    (tmp_path / "a.md").write_text(f"# Title\n\n{text}\n")
    (tmp_path / "b.md").write_text("# The `C++` API\n## Limits\n## Limits\n```\n# A comment\n```\n")
    assert broken_links(tmp_path) == [f"a.md: {link}" for link in broken]


def test_a_page_that_the_index_leaves_out_is_reported(tmp_path):
    (tmp_path / "guide").mkdir()
    (tmp_path / "README.md").write_text("[Listed](guide/listed.md)\n")
    (tmp_path / "guide/listed.md").write_text("[Forgotten](forgotten.md)\n")
    (tmp_path / "guide/forgotten.md").write_text("# Forgotten\n")
    assert unlisted_pages(tmp_path) == ["guide/forgotten.md"]
