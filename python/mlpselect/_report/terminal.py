"""A selection as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpselect._report import candidates, summary
from mlpselect._report.text import aligned, notice_text, paragraph

if TYPE_CHECKING:
    from mlpselect import Selection


def selection_text(selection: Selection, *, with_warnings: bool = True) -> str:
    letters = candidates.flag_letters(selection)
    key = "   ".join(f"{letter}={code}" for code, letter in letters.items())
    main, *minor = (
        aligned(*candidates.as_rows(part))
        for part in candidates.split_if_wide(candidates.candidate_columns(selection, letters))
    )
    heading = [paragraph(line) for line in summary.heading(selection)]
    table = [
        main,
        "   ".join(candidates.marks(selection)),
        *([paragraph(key, "flags: ")] if key else []),
    ]
    verdict = [
        paragraph(text) for text in (*summary.verdict_lines(selection), selection.stopped) if text
    ]
    errors = [paragraph(line) for line in summary.error_lines(selection)]
    notices = [notice_text(notice) for notice in selection.warnings if with_warnings]
    if selection.baseline:
        blocks = [verdict, errors, notices, heading, table]
    else:
        blocks = [heading, table, minor, verdict, errors, notices]
    return "\n\n".join("\n".join(block) for block in blocks if block)
