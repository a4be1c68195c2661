"""docs/promises.md names a test for each promise, and each of them exists."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def broken_rows(page):
    """The promises that name nothing to keep them, or something that is not there."""
    broken = []
    for promise, keepers in re.findall(r"^\| (?!Promise)(.+?) \|(.*)\|$", page, re.MULTILINE):
        names, text, missing = re.findall(r"`([^`]+)`", keepers), "", []
        for name in names:
            if "/" in name:
                text = (ROOT / name).read_text("utf-8") if (ROOT / name).is_file() else ""
            if not text or ("/" not in name and f"def {name}(" not in text):
                missing.append(name)
        if missing or not names:
            broken.append((promise, missing))
    return broken


def test_every_promise_names_tests_that_exist():
    page = (ROOT / "docs/promises.md").read_text("utf-8")
    assert page.count("`test_") > 30
    assert broken_rows(page) == []


def test_a_promise_without_its_test_is_noticed():
    rows = [
        "| kept | `tests/docs/test_promises.py`: `test_every_promise_names_tests_that_exist` |",
        "| renamed | `tests/docs/test_promises.py`: `test_gone` |",
        "| moved | `tests/test_gone.py` |",
        "| bare | to do |",
    ]
    assert [promise for promise, _ in broken_rows("\n".join(rows))] == ["renamed", "moved", "bare"]
