"""A selection as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpselect._report import candidates, summary
from mlpselect._report.text import aligned, notice_text, paragraph
from mlpselect._report.wavelengths import wavelength_lines

if TYPE_CHECKING:
    from mlpselect import Selection


def selection_text(selection: Selection, *, with_warnings: bool = True) -> str:
    """`train` leads with its answer, and `select` with the table that its verdict reads."""
    answer, comparison = answer_text(selection), comparison_text(selection)
    notices = "\n".join(notice_text(notice) for notice in selection.warnings if with_warnings)
    blocks = [answer, notices, comparison] if selection.baseline else [comparison, answer, notices]
    return "\n\n".join(filter(None, blocks))


def answer_text(selection: Selection) -> str:
    verdict = filter(None, [*summary.verdict_lines(selection), selection.stopped])
    blocks = filter(None, [verdict, summary.error_lines(selection), wavelength_lines(selection)])
    return "\n\n".join("\n".join(map(paragraph, block)) for block in blocks)


def comparison_text(selection: Selection) -> str:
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
    return "\n\n".join("\n".join(block) for block in (heading, table, minor) if block)
