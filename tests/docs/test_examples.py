"""Every example in the README, the docs and the docstrings runs.

A page's ```python and ```sh blocks run from top to bottom in one empty folder. Blocks of any other
kind, such as ```text for output and ```console for installing and benchmarks, are not run.
"""

import doctest
import importlib
import os
import subprocess
import sysconfig
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from markdown_it import MarkdownIt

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
    names = {"__name__": "__main__"}
    for block in (token for token in tokens(page) if token.type == "fence"):
        line = block.map[0] + 1
        assert block.info not in ("py", "bash", "shell"), f"line {line}: write python or sh"
        if block.info == "python":
            # The blank lines make a traceback point at the line of the page.
            exec(compile("\n" * line + block.content, str(page), "exec"), names)
        elif block.info == "sh":
            shell = ["bash", "-euo", "pipefail", "-c", block.content]
            done = subprocess.run(shell, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            assert done.returncode == 0, f"{page.name}, line {line}:\n{done.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page):
    run_page(page)


@pytest.mark.parametrize("block", ["python\nassert 1 > 2", "sh\nfalse | cat\ntrue"])
def test_a_broken_example_is_noticed(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"1. A step:\n\n   ```{block.replace(chr(10), chr(10) + '   ')}\n   ```\n")
    with pytest.raises(AssertionError):
        run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_to_files(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = {str(each.attrs.get("href", each.attrs.get("src", ""))) for each in inline}
    files = {target.partition("#")[0] for target in targets if ":" not in target}
    assert [name for name in files if not (page.parent / name).exists()] == []


@pytest.mark.parametrize("source", SOURCES, ids=Path.as_posix)
def test_the_examples_in_docstrings_print_what_they_say(source):
    name = ".".join(source.with_suffix("").parts).removesuffix(".__init__")
    results = doctest.testmod(importlib.import_module(name), verbose=False)
    assert results.failed == 0
