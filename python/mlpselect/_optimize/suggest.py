"""suggest: the next experiments."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._core import default_threads
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._optimize.axial import axial_runs
from mlpselect._optimize.campaign import Campaign, read_campaign
from mlpselect._optimize.constraints import relation_rules
from mlpselect._optimize.goals import Goal, read_goals, refuse_passing
from mlpselect._optimize.inputs import side_by_side, with_findings
from mlpselect._optimize.planner import Planner
from mlpselect._optimize.progress import best_runs
from mlpselect._optimize.space import Space, read_space
from mlpselect._settings import DECLARED, read_options
from mlpselect._table.cells import read_cells
from mlpselect._table.labels import is_block
from mlpselect._table.table import refuse_beyond, settle_limits

OPTIONS = ("seed", "threads", "inputs", "categorical", "missing")
_MOST_RUNS = 500


def suggest(
    X: Any,
    Y: Any,
    goals: Mapping[Any, Any] | None = None,
    *,
    n: int | None = None,
    space: Mapping[Any, Any] | None = None,
    constraints: str | Sequence[str] | None = None,
    limits: Mapping[Any, Any] | None = None,
    candidates: Any = None,
    pending: Any = None,
    failed: Any = None,
    keep_relations: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Choose the next experiments, by Bayesian optimisation. The table is the whole campaign.

    Parameters
    ----------
    X, Y
        The runs so far, or None. A row of Y may lack some results. One with none is pending, and
        one that holds the word "failed" has failed.
    goals : mapping, optional
        As for `Model.optimize`. Without any, the runs are those that teach the model most. With
        too few results for a model, they fill the space.
    n : int, optional
        By default 1, or what a first design lacks of two runs for each input and two more (8 at
        least). A first design has round settings.
    space, constraints : optional
        As for `Model.optimize`. Give a space if the best runs may lie beyond those so far.
    limits : mapping, optional
        For an output, the (low, high) that it cannot pass, as for `train`. Others get those that
        their values plainly keep to, unless the mapping is empty.
    candidates : frame, optional
        The runs that are possible. The result then has rows of it, under their own index.
    pending, failed : frame, optional
        The settings of further runs that are under way, or that gave no result.
    keep_relations : bool
        Whether new runs obey the equations that all rows so far do, such as a mixture's total.
    **options
        `seed`, `threads`, `inputs`, `categorical` and `missing`, as for `select`.

    Returns
    -------
    pandas.DataFrame
        A row for each run, the most useful first: the inputs, and then NAME, NAME_lower and
        NAME_upper for each output. These 95% intervals are the search's own, and not calibrated.
        The notices in ``attrs["warnings"]`` give the best run so far, and
        ``attrs["expected_gain"]`` has, for each aim, how far these runs are expected to improve on
        it.

    Examples
    --------
    >>> x = [0.0, 0.2, 0.4, 0.8, 1.0]
    >>> y = [(each - 0.6) ** 2 for each in x]
    >>> suggest({"x": x}, {"y": y}, {"y": "min"})["x"].round(1).tolist()
    [0.6]
    """
    others = {"pending": pending, "failed": failed, "candidates": candidates}
    count = None if n is None else int(checks.whole_number(1, _MOST_RUNS)("n", n))
    settings = read_options(options)
    campaign = read_campaign(X, Y, goals, space, others, settings)
    wanted, inputs = read_goals(goals, campaign.outputs), campaign.inputs
    relations = []
    if checks.yes_or_no("keep_relations", keep_relations) and campaign.candidates is None:
        relations = relation_rules(inputs)
    allowed = read_space(inputs, space, constraints, relations)
    bounds, inferred = _settled_limits(limits, campaign, wanted)
    threads = settings.threads or default_threads()
    planner = Planner(campaign, wanted, allowed, bounds, settings.seed, threads)
    count = count or min(planner.usual_count, _MOST_RUNS)
    if campaign.candidates is None:
        allowed.require_few_enough()
        axial = campaign.done[:0] if wanted else axial_runs(campaign, allowed)
        runs = np.vstack([axial, planner.space.tidy(planner.anywhere(count))])[:count]
        frame = pd.DataFrame(inputs.columns(runs, allowed.whole))
        findings = [*allowed.notes, *(Finding("relation_kept", text=r.text) for r in relations)]
        findings += [Finding("axial_runs", count=len(axial))] * bool(len(axial))
    else:
        offered = _allowed_rows(campaign, campaign.candidates, allowed)
        rows = offered[planner.among(campaign.candidates[offered], count)]
        runs, frame = (
            campaign.candidates[rows],
            _as_frame(candidates, campaign).iloc[rows],
        )
        findings = []
    if len(runs) < count and n is not None:
        findings.append(Finding("fewer_settings", count=len(runs), wanted=count))
    unused = [n for n, v in options.items() if n not in OPTIONS and v != DECLARED[n].default]
    if unused:
        findings.append(Finding("unused_option", names=unused, reason="suggest has its own model"))
    blocks = [name for name in inputs.schema.names if is_block(name) and name not in inputs.names]
    findings += [Finding("blocks_left_out", names=blocks)] * bool(blocks)
    spare = [name for name in inputs.schema.names if name not in [*inputs.names, *blocks]]
    findings += [Finding("not_inputs", names=spare)] * bool(spare and settings.inputs is None)
    predicted = planner.predictions(runs)
    findings += inferred if predicted.notna().to_numpy().any() else []
    frame = side_by_side(frame, predicted)
    gains, prospects = planner.prospects(runs)
    frame.attrs = {"expected_gain": gains}
    findings += [*best_runs(campaign, wanted), *prospects]
    return with_findings(frame, [*planner.findings, *findings], depth=0)


def _settled_limits(
    given: Any, campaign: Campaign, goals: Sequence[Goal]
) -> tuple[Floats | None, list[Finding]]:
    """The outputs' limits, with their notices. A goal beyond an inferred limit lifts it."""
    names, y = campaign.outputs, campaign.results
    if (limits := settle_limits(given, names, y, campaign.per_cent)[0]) is None:
        return None, []
    refuse_beyond(limits, y, names, campaign.done_rows, None, "Y")
    if passed := {goal.name: (None, None) for goal in goals if goal.passes(limits)}:
        given = {**passed, **(given or {})}
    limits, findings = settle_limits(given, names, y, campaign.per_cent)
    refuse_passing(goals, limits, "the given")
    return limits, findings


def _allowed_rows(campaign: Campaign, candidates: Floats, space: Space) -> Indices:
    if not len(rows := np.flatnonzero(space.holds(candidates))):
        given = [
            f"the space of {name!r}"
            for name in np.compress(space.is_given, campaign.inputs.names).tolist()
        ]
        texts = " and ".join([*given, *dict.fromkeys(rule.text for rule in space.rules)])
        raise InputError(f"none of the {len(candidates):,} candidates keeps to {texts}.")
    return rows


def _as_frame(candidates: Any, campaign: Campaign) -> pd.DataFrame:
    if isinstance(candidates, pd.DataFrame) and read_cells(candidates, "candidates").named:
        return candidates
    cells, inputs = read_cells(candidates, "candidates"), campaign.inputs
    is_whole_table = len(cells.names) == len(inputs.schema.names)
    names = cells.names if cells.named else inputs.schema.names if is_whole_table else inputs.names
    index = candidates.index if isinstance(candidates, pd.DataFrame | pd.Series) else None
    return pd.DataFrame(dict(zip(names, cells.columns, strict=True)), index)
