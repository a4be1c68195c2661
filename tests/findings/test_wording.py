"""The list of codes, the code that raises them and the docs agree."""

import re
import runpy
from pathlib import Path

import mlpselect as ms
from mlpselect._findings import WORDING

DOCS = Path(__file__).parents[2] / "docs"


def test_every_finding_that_is_raised_has_its_wording():
    source = "".join(path.read_text("utf-8") for path in Path(ms.__file__).parent.rglob("*.py"))
    raised = set(re.findall(r'Finding\(\s*"([\w.]+)"', source))
    assert len(raised) > 30
    assert raised <= WORDING.keys()


def test_the_page_of_codes_is_up_to_date():
    page = runpy.run_path(str(DOCS / "codes.py"))["page"]()
    assert (DOCS / "codes.md").read_text("utf-8") == page, "run python docs/codes.py"
