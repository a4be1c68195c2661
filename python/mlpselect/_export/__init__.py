"""Writes a model's predictions, intervals and outside distance in forms that need no Python."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from mlpselect import _checks as checks
from mlpselect._arrays import Deferred
from mlpselect._errors import InputError, require
from mlpselect._export.c_source import c_source, check_prefix
from mlpselect._export.imitate import imitation_to_export
from mlpselect._export.page import page_text
from mlpselect._export.plan import Plan, TooLargeError, described, plan_of
from mlpselect._files.atomic import write_atomically
from mlpselect._findings import Finding
from mlpselect._fitted.calibration import LEVEL
from mlpselect._fitted.disclosure import disclosures, held_by_parts
from mlpselect._fitted.rebuilt import made_up_domain
from mlpselect._fitted.trained import Trained
from mlpselect._models.kind import BlendOf
from mlpselect._models.program import count_numbers
from mlpselect._optimize.goals import Goal, read_goals

_FORMS = ("onnx", "c", "html", "xlsx")
_NEEDS = {"onnx": ("onnx", "onnx"), "xlsx": ("openpyxl", "excel")}  # a module, and its extra
_MOST_LOSS = 0.1  # of an imitation: beyond it, the user must choose between rows and accuracy
_LARGE = 40_000  # numbers, which take about 1 MB as C


def export(
    trained: Trained,
    path: str | os.PathLike[str],
    to: str | None,
    prefix: str | None,
    intervals: bool,
    level: float | None,
    exact: bool,
    goals: object,
) -> tuple[list[Finding], list[str]]:
    """What was done to the model, and the ways in which the file holds training rows."""
    form, prefix, level = read_request(path, to, prefix, intervals, level)
    limited = [goal for goal in read_goals(goals, trained.outputs.names) if goal.has_limits]
    if goals and not (limited and form == "html"):
        raise InputError("goals (--goal) are for a page, which shows limits such as ph=6.8:7.2.")

    def write(plan: Plan) -> None:
        write_atomically(path, _contents(plan, trained, form, prefix, limited))

    if checks.yes_or_no("exact", exact):
        held = disclosures(trained, with_spread=level is not None)
        write(plan_of(trained, level, held))
        return [], held
    trained = replace(
        trained,
        domain=Deferred.ready(made_up_domain(trained.domain.get(), trained.inputs.categories)),
    )
    needs_rows = bool(held_by_parts(trained, with_spread=level is not None))
    if not needs_rows:
        plan = plan_of(trained, level)
        # Nobody chose a blend's size. A model that was asked for by name stays itself if it can.
        if not isinstance(trained.spec, BlendOf) or count_numbers(plan.results) <= _LARGE:
            with contextlib.suppress(TooLargeError):
                write(plan)
                return [], []
    trained.refuse_if_reduced(
        "an imitation",
        "To export the model itself, with any training rows, give exact=True (--exact).",
    )
    imitation, spec = imitation_to_export(trained)
    if spec.loss <= _MOST_LOSS:
        why = "needs its training rows" if needs_rows else "is large"
        finding = Finding("imitated", why=why, loss=spec.loss)
        plan = plan_of(imitation, level, [finding.message])
        write(replace(plan, description=f"an imitation of {described(trained)}"))
        return [finding], []
    if needs_rows:
        raise InputError(
            "this model needs its training rows, and the closest imitation without them is "
            f"expected to raise an output's RMSE by {spec.loss:.0%}. The limit is "
            f"{_MOST_LOSS:.0%}. To export the model itself, with the rows, give exact=True "
            "(--exact). To accept a loss, export model.compact() (--compact)."
        )
    write(plan_of(trained, level))
    return [], []


def read_request(
    path: str | os.PathLike[str],
    to: str | None,
    prefix: str | None,
    intervals: bool,
    level: float | None,
) -> tuple[str, str, float | None]:
    """The form, the prefix, and the level if there are to be intervals."""
    target = Path(path)
    if to is None and target.suffix[1:].lower() not in _FORMS:
        raise InputError(
            f"{target.name!r} ends in none of .c, .onnx, .html and .xlsx. Give to= (--to)."
        )
    form = checks.one_of(*_FORMS)("to", target.suffix[1:] if to is None else to)
    if prefix is not None and form != "c":
        raise InputError("prefix names the functions of a C file. Leave it out for other forms.")
    prefix = check_prefix("model" if prefix is None else prefix)
    if checks.yes_or_no("intervals", intervals) or form in ("html", "xlsx"):
        level = checks.probability("level", LEVEL if level is None else level)
    elif level is not None:
        raise InputError("level is that of the intervals. Add intervals=True (--intervals).")
    if form in _NEEDS:
        require(*_NEEDS[form])
    return form, prefix, level


def _contents(
    plan: Plan, trained: Trained, form: str, prefix: str, goals: list[Goal]
) -> str | bytes:
    if form == "c":
        return c_source(plan, prefix)
    if form == "html":
        return page_text(plan, trained, goals)
    if form == "xlsx":
        from mlpselect._export.workbook import workbook_bytes

        return workbook_bytes(plan, trained)
    from mlpselect._export.onnx_model import onnx_bytes

    return onnx_bytes(plan)
