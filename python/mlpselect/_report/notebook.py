"""A selection as a piece of HTML, for notebooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpselect._findings.finding import lead_for
from mlpselect._report import summary
from mlpselect._report.markup import element, lines, table

if TYPE_CHECKING:
    from mlpselect import Selection


def selection_html(selection: Selection) -> str:
    return "".join(
        [
            f"<div><p>{element('b', selection.verdict)}</p>",
            element("p", selection.stopped) if selection.stopped else "",
            lines(summary.heading(selection)),
            table(*summary.candidate_table(selection)),
            lines([summary.marks(selection), *summary.error_lines(selection)]),
            *(element("p", f"{lead_for(notice)}: {notice}") for notice in selection.warnings),
            "</div>",
        ]
    )
