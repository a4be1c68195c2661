"""Chooses how a wide table is reduced: the kind of components, their number, and preprocessing."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._engines.base import SearchPolicy
from mlpselect._findings import Finding
from mlpselect._selection.contest import Contest
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.refits import Contender
from mlpselect._spec.candidates import SCALE, Spec
from mlpselect._spec.options import complete
from mlpselect._spec.regressions import Polynomial
from mlpselect._table.doubts import mixed_units
from mlpselect._table.maps import MAX_CHANNELS, encoded_columns
from mlpselect._table.spectrum import is_smooth

COUNTS = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50)
_FEWEST_INPUTS = 10
_ROWS_PER_INPUT = 3  # with no more than these, the inputs rival the rows


def is_wide(contest: Contest, network: Spec) -> bool:
    inputs = len(encoded_columns(contest.table, network))
    rivals_rows = inputs >= _FEWEST_INPUTS and _ROWS_PER_INPUT * inputs >= len(contest.table)
    return rivals_rows or holds_spectra(contest, network)


def holds_spectra(contest: Contest, network: Spec) -> bool:
    """Many numeric columns, most of which are nearly the same as their neighbour."""
    table, columns = contest.table, contest.table.input_columns(network)
    are_numbers = not any(table.inputs.levels[j] for j in columns)
    return are_numbers and is_smooth(table.x[:, encoded_columns(table, network)])


def scaling_for(contest: Contest, network: Spec) -> tuple[str, ...] | None:
    """The network's steps, or if those are open and the units seem mixed, scaling.

    Spreads also differ where some columns hold signal and the others only noise. A linear model
    then does clearly worse for scaling, and the columns stay as they are.
    """
    if network.preprocess is not None or not mixed_units(contest.table, network):
        return network.preprocess
    line = complete(Polynomial(1, inputs=network.inputs), contest.options)._but(reduction="pca")
    pair = [with_best_count(contest, line._but(preprocess=steps)) for steps in (None, SCALE)]
    plain, scaled = contest.refit(list(map(Contender, pair)), "Choosing components")
    gain, error = plain.scores.lead_over(scaled.scores)
    return None if gain > TOLD_APART * error else (SCALE,)


def kinds_of_components(contest: Contest, network: Spec, policy: SearchPolicy) -> list[Spec]:
    """The network with each reduction and preprocessing that the caller has left open."""
    options, table = contest.options, contest.table
    # PLS sees the outputs, so warm refits cannot score it.
    reductions = ["pca", "pls"] if options.refit == "fresh" else ["pca"]
    steps = [scaling_for(contest, network)]
    is_open = network.preprocess is None and len(table.input_columns(network)) <= MAX_CHANNELS
    if policy.prunes_itself and is_open and holds_spectra(contest, network):
        steps.append(("snv",))
    return [
        replace(network, preprocess=preprocess, reduction=reduction)
        for preprocess in steps
        for reduction in ([network.reduction] if network.reduction else reductions)
    ]


def with_best_count(contest: Contest, network: Spec, near: int | None = None) -> Spec:
    """The network with the number of components that scores best on fresh folds.

    Every count is tried, or else those from `near` outwards until two in a row do no better.
    """
    rungs = [replace(network, components=count) for count in _usable_counts(contest, network)]
    if len(rungs) == 1:
        return rungs[0]
    first = sum(count < (near or 0) for count in COUNTS[: len(rungs) - 1])
    reach = 2 if near else len(rungs)
    scores: dict[int, float] = {}
    best = first
    while untried := [i for i in range(len(rungs)) if abs(i - best) <= reach and i not in scores]:
        results = contest.refit([Contender(rungs[i]) for i in untried], "Choosing components")
        for i, result in zip(untried, results, strict=True):
            scores[i] = result.scores.u if math.isfinite(result.scores.u) else -math.inf
        best = max(sorted(scores), key=lambda i: scores[i])
    return rungs[best]


def _usable_counts(contest: Contest, network: Spec) -> list[int]:
    """Those that the folds span, and that leave the network well short of saturation."""
    fewest_rows = contest.folds.fewest_distinct(np.arange(len(contest.table)))
    most = max(1, min(COUNTS[-1], fewest_rows // 2))
    rows = contest.training.standardised_for(replace(network, components=most)).rows
    spanned = max(1, rows.x.shape[1])
    counts = [1]
    for count in [*(count for count in COUNTS[1:] if count < spanned), spanned][: spanned - 1]:
        entry = contest.describe(replace(network, components=count))
        if entry.obstacle or entry.is_crowded:
            break
        counts.append(count)
    return counts


def complete_components(contest: Contest, networks: Sequence[Spec]) -> list[Spec]:
    """Gives each network that has no number of components its own best one."""
    completed: dict[Spec, Spec] = {}
    near: int | None = None
    scalings: dict[object, tuple[str, ...] | None] = {}
    # Each starts from the count of a simpler one. A linear model is cheap, and tries them all.
    for network in sorted(networks, key=lambda each: (each.hidden != (), sum(each.hidden or ()))):
        if network._options().get("components", "none") is None:
            start = None if network.hidden == () else near
            if (key := (network.inputs, network.preprocess)) not in scalings:
                scalings[key] = scaling_for(contest, network)
            scaled = replace(network, preprocess=scalings[key])
            completed[network] = with_best_count(contest, scaled, start)
            near = count_of(completed[network])
    return [completed.get(network, network) for network in networks]


def count_of(network: Spec) -> int:
    assert isinstance(network.components, int)
    return network.components


def components_finding(contest: Contest, network: Spec) -> Finding:
    """For the network whose reduction the rest of the search took over."""
    return Finding(
        "components_chosen",
        inputs=len(contest.table.input_columns(network)),
        rows=len(contest.table),
        count=network.components,
        kind="PLS" if network.reduction == "pls" else "principal",
        steps=f", after {'+'.join(network.preprocess)}" if network.preprocess else "",
    )
