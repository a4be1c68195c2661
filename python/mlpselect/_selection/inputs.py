"""What the candidates read: how many components of a wide table, or which of its inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._findings import Finding
from mlpselect._models.training import spectrum_read_by
from mlpselect._runner.plans import Plan, together
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import TOLD_APART
from mlpselect._settings import complete
from mlpselect._spec import SCALE, Spec
from mlpselect._table.doubts import mixed_units
from mlpselect._table.maps import encoded_columns
from mlpselect._table.table import Table

CHOOSING = "Choosing components"
_COUNTS = (1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 25, 32, 40, 50)
_FEWEST_INPUTS = 10
_ROWS_PER_INPUT = 3  # with no more than these, the inputs rival the rows

# An input is in doubt if its weights are smaller than this, beside those of the strongest input.
_DOUBTFUL = 0.1
_MOST_ROUNDS = 7  # of halving the doubtful inputs: enough for a hundred
_LEAST_GAPS = 0.25  # in rows: less is what rounding leaves of a pattern that a flag explains


def is_wide(table: Table, network: Spec) -> bool:
    """Whether the inputs are a spectrum, or so many that they rival the rows."""
    inputs = len(encoded_columns(table, network))
    rivals_rows = inputs >= _FEWEST_INPUTS and _ROWS_PER_INPUT * inputs >= len(table)
    return rivals_rows or spectrum_read_by(table, network) is not None


def scaling_for(contest: Contest, network: Spec) -> Plan[tuple[str, ...] | None]:
    """The network's steps, or if those are open and the units seem mixed, scaling.

    Spreads also differ where some columns hold signal and the others only noise. A linear model
    then does clearly worse for scaling, and the columns stay as they are.
    """
    if network.preprocess is not None or not mixed_units(contest.table, network):
        return network.preprocess
    from mlpselect._models.polynomial import Polynomial

    line = complete(Polynomial(1, inputs=network.inputs), contest.options)._but(reduction="pca")
    pair = yield from together(
        [with_best_count(contest, line._but(preprocess=s)) for s in (None, SCALE)]
    )
    plain, scaled = yield from contest.trial(pair, CHOOSING)
    gain, error = plain.lead_over(scaled)
    return None if gain > TOLD_APART * error else (SCALE,)


def reductions_to_try(contest: Contest, network: Spec, *, tries_snv: bool) -> Plan[list[Spec]]:
    """The network with each reduction and preprocessing that the caller has left open."""
    # PLS sees the outputs, so warm refits cannot score it.
    reductions = [network.reduction] if network.reduction else ["pca", "pls"][: 2 - contest.is_warm]
    steps = [(yield from scaling_for(contest, network))]
    table = contest.table
    if tries_snv and network.preprocess is None and (spectrum := spectrum_read_by(table, network)):
        # Unless the steps follow its axis, SNV would take in the inputs beside it too.
        steps += [("snv",)] * bool(
            table.spectrum or len(spectrum) == len(encoded_columns(table, network))
        )
    return [network._but(preprocess=own, reduction=each) for own in steps for each in reductions]


def with_best_count(contest: Contest, network: Spec, near: int | None = None) -> Plan[Spec]:
    """The network with the number of components that scores best on fresh folds.

    Every count is tried, or else those from `near` outwards until two in a row do no better.
    """
    entries = [
        contest.describe(network._but(components=n)) for n in _usable_counts(contest, network)
    ]
    best, reach = (
        sum(count < (near or 0) for count in _COUNTS[: len(entries) - 1]),
        2 if near else len(entries),
    )
    scores: dict[int, float] = {} if entries[1:] else {0: 0}
    while untried := [i for i in range(len(entries)) if abs(i - best) <= reach and i not in scores]:
        yield from contest.score([entries[i] for i in untried], CHOOSING)
        scores |= {
            i: entries[i].best_known.u if entries[i].is_scored else -math.inf for i in untried
        }
        best = max(sorted(scores), key=lambda i: scores[i])
    return entries[best].spec


def _usable_counts(contest: Contest, network: Spec) -> list[int]:
    """The numbers of components that the folds span, and that leave the network well short of
    saturation.
    """
    fewest_rows = contest.folds.fewest_distinct(np.arange(len(contest.table)))
    most = max(1, min(_COUNTS[-1], fewest_rows // 2))
    rows = contest.training.standardised_for(replace(network, components=most)).rows
    spanned = max(1, rows.x.shape[1])
    counts = [1]
    for count in [*(count for count in _COUNTS[1:] if count < spanned), spanned][: spanned - 1]:
        entry = contest.describe(replace(network, components=count))
        if entry.obstacle or entry.is_crowded:
            break
        counts.append(count)
    return counts


def complete_components(contest: Contest, specs: Sequence[Spec]) -> Plan[list[Spec]]:
    """The candidates, each that had no number of components with its own best one."""
    completed: dict[Spec, Spec] = {}
    near: int | None = None
    # Each starts from the count of a simpler one. A linear model is cheap, and tries them all.
    for spec in sorted(specs, key=lambda each: (each.hidden != (), sum(each.hidden or ()))):
        if spec._options().get("components", "none") is None:
            scaled = spec._but(preprocess=(yield from scaling_for(contest, spec)))
            completed[spec] = yield from with_best_count(
                contest, scaled, None if spec.hidden == () else near
            )
            near = count_of(completed[spec])
    return [completed.get(spec, spec) for spec in specs]


def count_of(network: Spec) -> int:
    assert isinstance(network.components, int)
    return network.components


def components_finding(table: Table, network: Spec) -> Finding:
    return Finding(
        "components_chosen",
        inputs=len(table.input_columns(network)),
        rows=len(table),
        count=network.components,
        kind="PLS" if network.reduction == "pls" else "principal",
        steps=f", after {'+'.join(network.preprocess)}" if network.preprocess else "",
    )


def without_idle_inputs(contest: Contest, leaders: Sequence[Entry]) -> Plan[Entry | None]:
    """The first of these evidence networks on fewer inputs, or None unless that is clearly better.

    Their prior shrinks idle inputs, but never quite to nothing. Each round drops the weaker half of
    the doubtful inputs and ranks the rest anew, since a weak but real effect often shows only once
    some of the noise is gone. Inputs picked on all rows would look good on every fold, so each
    fold picks its own.
    """
    table, label, best = contest.table, "Leaving out idle inputs", leaders[0]
    owners, current = table.inputs.owners, leaders
    for done in range(_MOST_ROUNDS):
        yield from contest.fit(current, label)
        if not all(entry.predictor and len(entry.details) for entry in current):
            break
        # The logs of each input's weights beside the strongest's: on all rows, then in each fold.
        by_column = np.mean([[entry.details, *entry.fold_details] for entry in current], axis=0)
        sizes = np.maximum.reduceat(by_column, np.unique(owners, return_index=True)[1], axis=1)
        columns = np.intersect1d(table.input_columns(current[0].spec), owners)
        own = sizes[0, np.searchsorted(np.unique(owners), columns)]
        if (doubtful := int((own < own.max() + math.log(_DOUBTFUL)).sum())) < (1 if done else 2):
            break
        # Doubtful inputs that rival the rows would only go on fitting the noise.
        left = min(doubtful // 2, len(table) // _ROWS_PER_INPUT // 2)
        order = np.argsort(-sizes, axis=1, kind="stable")[:, : len(columns) - doubtful + left]
        kept = np.unique(owners)[order]
        spec = current[0].spec._but(inputs=table.inputs.keys(sorted(kept[0])))
        current = [entry := contest.describe(spec, (kept[1:, :, None] == owners).any(axis=1))]
        yield from contest.score(current, label)
        if not entry.is_scored or _is_clearly_better(best, entry):
            break
        best = entry if entry.best_known.u > best.best_known.u else best
    return best if _is_clearly_better(best, leaders[0]) else None


def _is_clearly_better(entry: Entry, other: Entry) -> bool:
    gain, error = entry.best_known.lead_over(other.best_known)
    return bool(gain > TOLD_APART * error)


def with_flags(contest: Contest, pilot: Spec) -> Plan[Table]:
    """The table with a flag for each input whose being missing shows in the held-out errors.

    A flag must pay for itself by the extended BIC (Chen and Chen, 2008), since an idle one costs
    the models a little. They are taken one by one, as several inputs may be missing together.
    """
    (scores,) = yield from contest.trial([pilot], "Looking at the missing inputs")
    table, tally = contest.table, scores.tally
    owners, firsts = np.unique(table.inputs.owners, return_index=True)
    is_gap = np.isnan(table.given_x[np.ix_(tally.rows, firsts)])
    owners, gaps = owners[is_gap.any(axis=0)], 1.0 * is_gap[:, is_gap.any(axis=0)]
    errors = np.nan_to_num(tally.by_row(scores.scaled_errors))
    gaps, errors = gaps - gaps.mean(axis=0), errors - errors.mean(axis=0)
    price, flagged = math.log(len(gaps)) + 2 * math.log(max(len(owners), 1) * errors.shape[1]), []
    for _ in owners:
        sizes = np.maximum((gaps**2).sum(axis=0), _LEAST_GAPS)
        gains = (gaps.T @ errors) ** 2 / sizes[:, None] / np.maximum(errors.var(axis=0), 1e-300)
        if not gains[best := gains.max(axis=1).argmax()].max() > price:
            break
        flagged.append(int(owners[best]))
        unit = gaps[:, best] / math.sqrt(sizes[best])
        gaps, errors = (each - np.outer(unit, unit @ each) for each in (gaps, errors))
    if not flagged:
        return table
    names = [table.inputs.names[j] for j in sorted(flagged)]
    return table.flagging(flagged).noting(Finding("missing_inputs.telling", names=names))


def idle_inputs_finding(table: Table, before: Spec, after: Spec) -> Finding:
    kept = set(table.input_columns(after))
    names = [table.inputs.names[j] for j in table.input_columns(before) if j not in kept]
    return Finding("inputs_dropped", names=names, pronoun="them" if len(names) > 1 else "it")
