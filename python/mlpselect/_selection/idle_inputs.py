"""Finds inputs that only add noise, so that the automatic search can go on without them.

The evidence prior shrinks such inputs, but never quite to nothing, and they mislead its early
rounds. Leaving them out makes networks both better and cheaper.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._engines.networks import networks_of
from mlpselect._findings import Finding
from mlpselect._predictors.mixture import Mixture
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.refits import Contender, Inputs
from mlpselect._spec.candidates import Spec

# An input is in doubt if its weights are smaller than this, beside those of the strongest input.
_DOUBTFUL = 0.1
_FEWEST_DOUBTFUL = 2
_MOST_ROUNDS = 7
_LABEL = "Leaving out idle inputs"


def without_idle_inputs(contest: Contest, leaders: Sequence[Entry]) -> Contender | None:
    """The first leader on fewer inputs, or None unless that scores clearly better.

    Each round drops the weaker half of the doubtful inputs and ranks the rest anew, since a weak
    but real effect often shows only once some of the noise is gone.
    """
    whole, current = leaders[0].scores, [entry.contender for entry in leaders]
    assert whole
    fits = [entry.fitted.predictor for entry in leaders if entry.fitted]
    best, best_scores = None, whole
    for done in range(_MOST_ROUNDS):
        sizes, network = _weight_sizes(contest, fits), current[0].spec
        columns = contest.table.input_columns(network)
        doubtful = int((sizes[columns] < _DOUBTFUL * sizes.max()).sum())
        if doubtful < (1 if done else _FEWEST_DOUBTFUL):
            break
        count = len(columns) - math.ceil(doubtful / 2)
        network = replace(network, inputs=_strongest(contest, sizes, network, count))
        current = [Contender(network, _strongest_by_fold(contest, current, count))]
        scores = contest.refit(current, _LABEL)[0].scores
        loss, error = best_scores.lead_over(scores)
        if not loss <= TOLD_APART * error:
            break
        if loss < 0:
            best, best_scores = current[0], scores
        fits = [contest.fit([network], _LABEL)[0].predictor]
    gain, error = best_scores.lead_over(whole)
    return best if gain > TOLD_APART * error else None


def _strongest_by_fold(
    contest: Contest, contenders: Sequence[Contender], count: int
) -> tuple[Inputs, ...]:
    """Inputs that were picked on all rows would look good on every fold, so each picks its own."""
    by_fold = zip(*(each.networks for each in contest.refit(contenders, _LABEL)), strict=True)
    return tuple(
        _strongest(contest, _weight_sizes(contest, fits), contenders[0].in_fold(fold), count)
        for fold, fits in enumerate(by_fold)
    )


def _weight_sizes(contest: Contest, fits: Sequence[Mixture]) -> Floats:
    """For each column of X, its weights' size beside the strongest's: a geometric mean over fits.

    Each fit takes up a few of the idle inputs by chance, but seldom the same ones.
    """
    schema = contest.table.inputs
    logs = np.zeros(len(schema.names))
    for member, share in (
        pair for fit in fits for pair in zip(networks_of(fit), fit.shares, strict=True)
    ):
        squares = (member.layers[0][0] ** 2).sum(axis=1)
        by_column = np.bincount(schema.owners[member.inputs.columns], squares, len(logs))
        logs += share * np.log(np.maximum(by_column / (by_column.max() or 1), 1e-12)) / 2
    return np.exp(logs / len(fits))


def _strongest(contest: Contest, sizes: Floats, network: Spec, count: int) -> Inputs:
    schema = contest.table.inputs
    kept = sorted(contest.table.input_columns(network), key=lambda j: -sizes[j])[:count]
    return tuple(schema.names[j] if schema.named else j for j in sorted(kept))


def idle_inputs_finding(contest: Contest, before: Spec, after: Spec) -> Finding:
    table = contest.table
    kept = set(table.input_columns(after))
    names = [table.inputs.names[j] for j in table.input_columns(before) if j not in kept]
    return Finding("inputs_dropped", names=names, pronoun="them" if len(names) > 1 else "it")
