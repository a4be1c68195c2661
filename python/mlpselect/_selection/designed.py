"""`train` on a designed experiment that a quadratic describes.

Leaving out a corner of a design is extrapolation, so held-out runs say little of its inside, and
a flexible model puts aliased curvature in whichever input it meets first.
"""

from __future__ import annotations

from mlpselect._fitted.equation import CLEAR, Equation, curvature_findings, fit_equations
from mlpselect._runner.plans import Plan
from mlpselect._selection import doubts, line_up
from mlpselect._selection.contest import Contest
from mlpselect._selection.decision import Decision
from mlpselect._selection.verdict import Verdict
from mlpselect._settings import Options, complete
from mlpselect._table.table import Table
from mlpselect._text import significant

_FEWEST_REPEATS = 2  # three runs at one setting: a single difference says little of the noise


def adequate_quadratics(table: Table, options: Options) -> tuple[Equation, ...]:
    """Every output's equation, if repeats show no lack of fit or some curvature is unplaced."""
    if options.components or options.preprocess or options.transform or options.noise:
        return ()
    inputs = table.input_columns(complete(line_up.QUADRATIC, options))
    found = fit_equations(table, inputs, None)
    if len(found) < table.y.shape[1] or not all(" × " in "".join(each.terms) for each in found):
        return ()
    fits = all(
        each.freedoms[1] >= _FEWEST_REPEATS and each.deviations[1] > 0 for each in found
    ) and not any(each.lack_of_fit_p < CLEAR for each in found)
    return found if fits or any(each.unplaced for each in found) else ()


def judge_design(contest: Contest, equations: tuple[Equation, ...]) -> Plan[Verdict]:
    specs = [complete(spec, contest.options) for spec in (line_up.SHRUNK_LINE, line_up.QUADRATIC)]
    contest.may_stop = False
    contest.enter(entries := [*map(contest.describe, specs)])
    yield from contest.score(entries, "Scoring the polynomials")
    yield from contest.fit(entries)
    contest.require_a_ranked_entry()
    (line, quadratic), scores = entries, {entry: entry.best_known for entry in contest.ranked}
    errors = [
        f"{' '.join(each.output.split())}: expect errors of about {significant(each.region_error)} "
        f"(RMSE) inside the design, and {significant(missed)} on runs held out."
        for each, missed in zip(equations, quadratic.best_known.rmse, strict=True)
    ]
    return Verdict(
        Decision(scores, "u", max(scores, key=lambda entry: scores[entry].u), quadratic),
        {entry: str(entry.spec) for entry in entries},
        "polynomial",
        ["\n".join(errors), "The runs are a designed experiment, and the model is a quadratic."],
        None,
        [*doubts.about_the_scores(contest, quadratic.best_known, None)],
        [*curvature_findings(equations)],
        None,
        [],
        line,
    )
