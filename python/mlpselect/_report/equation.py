"""A selection's least-squares equations, as lines and tables for the printout and the report."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mlpselect._fitted.equation import CLEAR, Equation
from mlpselect._fitted.model import trained_in
from mlpselect._report.figures import Grid
from mlpselect._text import paragraph, significant

if TYPE_CHECKING:
    from mlpselect._result.selection import Selection

# What still reads at a glance: a quadratic in four inputs, and a few outputs.
_MOST_TERMS_IN_A_LINE, _MOST_OUTPUTS = 15, 3
_LEAST_P = 0.001


def shown(selection: Selection) -> list[Equation]:
    """Beside a model of another kind, only `train` shows a design's equation unasked."""
    equations = trained_in(selection.model).known_equations
    return [each for each in equations if each.is_of_model or selection.baseline]


def lines(selection: Selection) -> list[str]:
    """Each equation written out, with its lack of fit."""
    equations = shown(selection)
    if len(equations) > _MOST_OUTPUTS:
        return []
    return [line for each in equations for line in (*formula(each), *lack_of_fit(each)) if line]


def formula(each: Equation) -> Iterator[str]:
    """Aliased terms are interchangeable only in coded units, so those are then used."""
    if len(each.terms) > _MOST_TERMS_IN_A_LINE:
        return
    is_coded, text = any(each.aliases), ""
    values = each.coefficients[int(is_coded)]
    for k, (term, alias, value) in enumerate(zip(each.terms, each.aliases, values, strict=True)):
        if not math.isnan(value):
            name = f"({term} or {alias.replace(', ', ' or ')})" if alias else term
            # In actual units large terms cancel, so they need more digits.
            size = f"{abs(value):.{3 if is_coded else 6}g}"
            sign = "-" if value < 0 else "+"
            text += f" {sign} {size} {name}" if k else sign.strip("+") + size
    units = ", with inputs coded -1 to 1" * is_coded
    yield f"By least squares{units}: {each.output} = {text}"


def lack_of_fit(each: Equation) -> Iterator[str]:
    if not math.isnan(p := each.lack_of_fit_p):
        _, pure, lack = map(significant, each.deviations)
        verdict = (
            "Lack of fit: the equation misses something" if p < CLEAR else "No clear lack of fit"
        )
        yield f"{verdict} (p {_p(p, '= ')}). Misfit {lack}, against {pure} between repeats."


def grid(each: Equation) -> Grid:
    headers = ["term", "actual units", "coded units", "p (coded)", "aliased with"]
    columns = [
        each.terms,
        *map(_with_errors, each.coefficients.tolist(), each.errors.tolist(), (6, 4)),
        [_p(p) for p in each.p_values(coded=True)],
        *[each.aliases] * any(each.aliases),
    ]
    return Grid(headers[: len(columns)], [*zip(*columns, strict=True)], ("term", "aliased with"))


def note(each: Equation) -> str:
    model = (
        "The model's own coefficients are shrunk towards zero, so its predictions differ from this."
        if each.is_of_model
        else "The model is of another kind, and its predictions do not come from this."
    )
    aliases = " The rows cannot tell aliased terms apart, so the first stands for their sum."
    return (
        f"Least squares, ± one standard error. A p below {CLEAR} marks a clear effect. The "
        f"residual standard deviation is {significant(each.deviations[0])}, on {each.freedoms[0]} "
        f"degrees of freedom. {model}{aliases * any(each.aliases)}"
        + f" Coded units: {'; '.join(each.coding)}."
        * bool(each.coding)
    )


def tables(selection: Selection) -> list[str]:
    """Blocks of lines to print."""
    return [
        "\n".join([paragraph(f"Equation of {each.output}"), grid(each).text, paragraph(note(each))])
        for each in shown(selection)[:_MOST_OUTPUTS]
        if each.region_error is not None or len(each.terms) <= _MOST_TERMS_IN_A_LINE
    ]


def _with_errors(values: list[float], errors: list[float], digits: int) -> list[str]:
    pairs = zip(values, errors, strict=True)
    return ["" if math.isnan(v) else f"{v:.{digits}g} ± {significant(e, 2)}" for v, e in pairs]


def _p(p: float, equals: str = "") -> str:
    return "" if math.isnan(p) else f"< {_LEAST_P}" if p < _LEAST_P else f"{equals}{p:.3f}"
