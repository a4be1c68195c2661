"""Every example in the README, the docs and the docstrings runs, and prints what they say.

A page's ```python and ```sh blocks run from top to bottom in one empty folder. A ```text block is
what the last of those printed. Others, such as ```console for installing, are not run.
"""

import contextlib
import doctest
import importlib
import io
import os
import re
import subprocess
import sysconfig
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt

from docs.printed import agrees, roughly_agrees

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = [
    path.relative_to(ROOT / "python")
    for path in sorted((ROOT / "python").rglob("*.py"))
    if ">>>" in path.read_text(encoding="utf-8")
]
pytestmark = pytest.mark.filterwarnings("ignore::mlpselect.SelectionWarning")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    monkeypatch.chdir(tmp_path / "examples")
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def run_page(page):
    names, printed = {"__name__": "__main__"}, ""
    for block in (token for token in tokens(page) if token.type == "fence"):
        line = block.map[0] + 1
        assert block.info not in ("py", "bash", "shell"), f"line {line}: write python or sh"
        if block.info == "python":
            # The blank lines make a traceback point at the line of the page.
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(compile("\n" * line + block.content, str(page), "exec"), names)
            printed = output.getvalue()
        elif block.info == "sh":
            shell = ["bash", "-euo", "pipefail", "-c", f"exec 2>&1 </dev/null\n{block.content}"]
            done = subprocess.run(shell, capture_output=True, encoding="utf-8")
            printed = done.stdout
            assert done.returncode == 0, f"{page.name}, line {line}:\n{printed}"
        elif block.info in ("text", "text roughly"):
            check = agrees if block.info == "text" else roughly_agrees
            assert check(block.content, printed), f"{page.name}, line {line}:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page):
    run_page(page)


@pytest.mark.parametrize(
    "block", ["python\nassert 1 > 2", "sh\nfalse | cat\ntrue", "sh\necho 2\n```\n```text\n3"]
)
def test_a_broken_example_is_noticed(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"1. A step:\n\n   ```{block.replace(chr(10), chr(10) + '   ')}\n   ```\n")
    with pytest.raises(AssertionError):
        run_page(page)


@pytest.mark.parametrize(
    ("shown", "printed", "is_right"),
    [
        ("a  0.52 b", "a 0.52\nb", True),
        ("a 0.52", "a 0.53", False),
        ("a 0.5", "a 0.52", False),
        ("a", "a b", False),
        ("a … d", "a b c d", True),
        ("(0.5…)", "(0.4991)", True),
        ("(0.5…)", "(0.71)", False),
        ("… of 67.… …", "of 3, of 67.9 x", True),
        ("is -1.9…", "is 1.95", False),
    ],
)
def test_printed_output_may_differ_only_where_the_page_says(shown, printed, is_right):
    assert agrees(shown, printed) == is_right


def test_rough_output_keeps_its_words_and_the_size_of_its_numbers():
    assert roughly_agrees("RMSE 0.53 ± 0.1", "RMSE  0.56 ± 0.12")
    assert not roughly_agrees("RMSE 0.53", "RMSE 0.93")
    assert not roughly_agrees("RMSE 0.53", "bias 0.53")


def anchors(page):
    blocks = tokens(page)
    titles = [blocks[i + 1].content for i, t in enumerate(blocks) if t.type == "heading_open"]
    return {"", *(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files_and_headings(page):
    def exists(target):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        return path.exists() and (path.suffix != ".md" or anchor in anchors(path))

    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = {str(each.attrs.get("href", each.attrs.get("src", ""))) for each in inline}
    assert [target for target in targets if ":" not in target and not exists(target)] == []


@pytest.mark.parametrize("source", SOURCES, ids=Path.as_posix)
def test_the_examples_in_docstrings_print_what_they_say(source):
    name = ".".join(source.with_suffix("").parts).removesuffix(".__init__")
    results = doctest.testmod(importlib.import_module(name), verbose=False)
    assert results.failed == 0
