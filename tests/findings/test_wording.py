"""The list of codes, the code that raises them and the docs agree."""

import re
from pathlib import Path

import mlpselect as ms
from mlpselect._findings import CODES, WORDING

DOCS = Path(__file__).parents[2] / "docs"


def test_every_finding_that_is_raised_has_its_wording():
    source = "".join(path.read_text("utf-8") for path in Path(ms.__file__).parent.rglob("*.py"))
    raised = set(re.findall(r'Finding\(\s*"([\w.]+)"', source))
    assert len(raised) > 30
    assert raised <= WORDING.keys()


def test_every_code_is_in_the_docs():
    text = "".join(page.read_text("utf-8") for page in DOCS.glob("*.md"))
    assert sorted(code for code in CODES if f"`{code}`" not in text) == []
