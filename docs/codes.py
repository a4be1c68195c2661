"""Writes codes.md from the messages themselves: python docs/codes.py"""

import re
from pathlib import Path
from string import Formatter

from mlpselect._errors import for_reader
from mlpselect._findings import CODES, FOR_INFORMATION, WORDING

OPENING = """# Codes

<!-- Written by `python docs/codes.py`. Change the messages in `_findings.py`, and run it again. -->

Every [flag, warning and note](results.md#warnings) has a stable code. This is how each one's
message opens, in its usual wording. The message goes on to say what to do. † marks a note.

| Code | What was found |
|---|---|
"""


def opening_of(code: str) -> str:
    """The first sentence of its message, with the names of its values in italics."""
    wording = WORDING.get(code) or next(w for k, w in WORDING.items() if k.startswith(f"{code}."))
    text = "".join(
        words
        + ("" if not name or str(form).startswith("?") else "s" if form == "s" else f"*{name}*")
        for words, name, form, _ in Formatter().parse(wording)
    )
    return re.split(r"\.(?: |$)", for_reader(text))[0]


def page() -> str:
    return OPENING + "".join(
        f"| `{code}`{'†' * (code in FOR_INFORMATION)} | {opening_of(code)} |\n"
        for code in sorted(CODES)
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), "utf-8")
