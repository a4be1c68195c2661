"""A plan as one web page that needs nothing else."""

from __future__ import annotations

import base64
import math
from dataclasses import asdict
from typing import Any

from mlpselect._export.filling import Control, controls_of, filled
from mlpselect._export.plan import Plan
from mlpselect._findings import listing
from mlpselect._fitted.trained import Trained
from mlpselect._models.program import Numbers, in_order
from mlpselect._optimize.constraints import relation_rules
from mlpselect._optimize.goals import Goal
from mlpselect._optimize.inputs import Inputs
from mlpselect._text import printable

_MOST_CHARTS = 3  # for each input. With more outputs, a menu chooses one.


def page_text(plan: Plan, trained: Trained, goals: list[Goal]) -> str:
    # The page works out a Gaussian process's factors itself, which keeps the file small.
    plan.check_size(with_factors=False)
    inputs = Inputs.of_model(trained)
    controls, rules = controls_of(trained, inputs), relation_rules(inputs)
    mixtures = [
        {
            "columns": rule.columns.tolist(),
            "total": rule.total,
            "text": rule.text,
        }
        for rule in rules
        if rule.total is not None
    ]
    limits: list[list[float | None]] = [[None, None] for _ in plan.output_names]
    for goal in goals:
        limits[goal.column] = [end if math.isfinite(end) else None for end in (goal.low, goal.high)]
    data = {
        "program": _program(plan),
        "controls": [asdict(each) for each in controls],
        "mixtures": mixtures,
        "limits": limits,
    }
    return filled(
        "page.html.jinja",
        plan=plan,
        title=listing(plan.output_names, show=str),
        inputs=list(zip(plan.input_names, plan.levels, controls, strict=True)),
        mixtures=mixtures,
        relations=[rule.text for rule in rules if rule.total is None],
        has_menu=len(plan.output_names) > _MOST_CHARTS,
        specifications={goal.column: goal.range_text for goal in goals},
        data=data,
        text=printable,
        ends=_slider_ends,
    )


def _slider_ends(control: Control) -> list[str]:
    """The range's ends in whole steps, since a slider counts its steps from its lower end."""
    step, digits = control.step, -math.floor(math.log10(control.step))
    counts = math.floor(control.low / step + 1e-9), math.ceil(control.high / step - 1e-9)
    return [repr(round(count * step, digits)).removesuffix(".0") for count in counts]


def _program(plan: Plan) -> dict[str, Any]:
    steps = in_order(plan.results)
    tables = {id(table): table for step in steps for table in step.tables}
    step_numbers = {step: i for i, step in enumerate(steps)}
    table_numbers = {key: i for i, key in enumerate(tables)}
    return {
        "tables": [_packed(table) for table in tables.values()],
        "steps": [
            [
                step.kind,
                step.size,
                [step_numbers[each] for each in step.operands],
                [table_numbers[id(each)] for each in step.tables],
            ]
            for step in steps
        ],
        "results": [step_numbers[each] for each in plan.results],
    }


def _packed(table: Numbers) -> list[Any]:
    is_whole = table.dtype.kind == "i"
    numbers = table.astype("<i4" if is_whole else "<f8").tobytes()
    return [is_whole, table.shape, base64.b64encode(numbers).decode()]
