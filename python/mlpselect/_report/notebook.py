"""A selection as a piece of HTML, for notebooks."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlpselect._findings import lead_for
from mlpselect._report import summary
from mlpselect._report import summary as candidates
from mlpselect._report.markup import element, lines, table
from mlpselect._report.summary import wavelength_lines

if TYPE_CHECKING:
    from mlpselect import Selection


def selection_html(selection: Selection) -> str:
    verdict = [
        *(f"<p>{element('b', line)}</p>" for line in summary.verdict_lines(selection)),
        element("p", selection.stopped) if selection.stopped else "",
    ]
    comparison = [
        lines(summary.heading(selection)),
        table(*candidates.as_rows(candidates.candidate_columns(selection))),
        lines(["; ".join(candidates.marks(selection))]),
    ]
    checks = [
        lines([*summary.error_lines(selection), *wavelength_lines(selection)]),
        *(element("p", f"{lead_for(notice)}: {notice}") for notice in selection.warnings),
    ]
    rest = [*checks, *comparison] if selection.baseline else [*comparison, *checks]
    return "".join(["<div>", *verdict, *rest, "</div>"])
