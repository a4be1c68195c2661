"""An assessment as plain text, and as HTML for notebooks."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from mlpselect._findings import lead_for
from mlpselect._report.figures import Grid
from mlpselect._report.summary import name_list, priors_of
from mlpselect._text import notice_text, number, paragraph, significant, with_error

if TYPE_CHECKING:
    from mlpselect._result.assessment import Assessment


def assessment_text(assessment: Assessment, *, with_warnings: bool = True) -> str:
    blocks = [
        [paragraph(line) for line in _heading(assessment)],
        [_folds(assessment).text],
        [_outputs(assessment).text],
        [paragraph(_conclusion(assessment))],
        [notice_text(notice) for notice in assessment.warnings if with_warnings],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def assessment_html(assessment: Assessment) -> str:
    from mlpselect._report.markup import notebook_html

    tables = _outputs(assessment), _folds(assessment)
    notices = ([f"{lead_for(notice)}: {notice}"] for notice in assessment.warnings)
    return notebook_html([_conclusion(assessment)], _heading(assessment), *tables, *notices)


def _heading(assessment: Assessment) -> list[str]:
    groups = "" if assessment.n_groups is None else f" in {assessment.n_groups} groups"
    priors = priors_of([fold.network for fold in assessment.folds], assessment.options.prior)
    return [
        f"Outputs: {name_list(assessment.output_names)}",
        f"Inputs ({len(assessment.input_names)}): {name_list(assessment.input_names)}",
        f"{assessment.n_rows} rows{groups}; {priors}the whole selection "
        f"rerun on {len(assessment.folds)} outer fold{'s' * (len(assessment.folds) != 1)}",
    ]


def _folds(assessment: Assessment) -> Grid:
    headers = ["fold", "rows", "chose", "stated U", "log density"]
    rows = [
        [
            *(str(place), str(len(fold.rows)), fold.label),
            *(number(fold.stated_log_density), number(fold.log_density)),
            *map(significant, fold.rmse),
        ]
        for place, fold in enumerate(assessment.folds, start=1)
    ]
    return Grid(headers + [f"RMSE {name}" for name in assessment.output_names], rows, ["chose"])


def _outputs(assessment: Assessment) -> Grid:
    inside = f"inside {100 * assessment.level:g}% intervals"
    rows = [
        [
            name,
            _to_the_digits_of_its_error(assessment.rmse[j], assessment.rmse_se[j]),
            number(assessment.r_squared[j], 3 if assessment.r_squared[j] < 0.99 else 5),
            f"{assessment.coverage[j]:.1%} ± {assessment.coverage_se[j]:.1%}",
            significant(assessment.interval_width[j]),
        ]
        for j, name in enumerate(assessment.output_names)
    ]
    return Grid(["output", "RMSE", "R²", inside, "mean width"], rows, ["output"])


def _to_the_digits_of_its_error(value: float, error: float) -> str:
    if not 1e-5 <= error <= value < 1e6:
        return f"{significant(value)} ± {significant(error, 2)}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{number(value, decimals)} ± {number(error, decimals)}"


def _conclusion(assessment: Assessment) -> str:
    stated = sum(fold.stated_log_density for fold in assessment.folds) / len(assessment.folds)
    return (
        f"{'Partial result. ' * assessment.partial}On rows that took no part in any choice, the "
        f"log density is {with_error(assessment.log_density, assessment.log_density_se)}. The "
        f"selections themselves expected {number(stated, 2)}."
    )
