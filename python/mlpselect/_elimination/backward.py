"""Backward elimination of inputs, repeated inside every fold so that its scores hold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _limits as limits
from mlpselect._elimination.saliency import survivors
from mlpselect._elimination.text import judge_inputs
from mlpselect._engines import fit_all, size_of
from mlpselect._engines.base import Fitted, Request
from mlpselect._engines.evidence import UNSATURABLE
from mlpselect._errors import InputError
from mlpselect._findings import warn_once
from mlpselect._result.selection import Selection
from mlpselect._runner.runner import OutOfTimeError
from mlpselect._select import read_arguments
from mlpselect._selection.contest import Contest
from mlpselect._selection.decision import TOLD_APART
from mlpselect._selection.shortlist import decide_contest
from mlpselect._spec.candidates import SCALE, CandidateLike, Network, Spec
from mlpselect._spec.options import Options
from mlpselect._validation.fold_loop import Fold, FoldLoop
from mlpselect._validation.scores import Scores
from mlpselect._validation.training import TrainingSet
from mlpselect._verdict.conclusion import conclude

# Above this many inputs, each step removes a share of them and not just one.
_ONE_AT_A_TIME = 12
_SHARE_KEPT = 0.75
# The search ends after this many steps in a row whose U is clearly this far below the best.
_PATIENCE, _HOPELESS = 2, 0.25
_STARTS_WHILE_SATURATED = 2


def eliminate_inputs(
    X: Any,
    Y: Any,
    network: CandidateLike,
    *,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    weights: Any = None,
    limits: Any = None,
    **options: Any,
) -> Selection:
    """Find the fewest inputs with which one network predicts as well as with any more.

    Each step removes the input that the fitted network would miss least (a quarter of them, above
    12) and fits it anew. Every fold does the same on its own training rows, so U scores the whole
    procedure, and is not flattered by the many subsets that were passed over.

    Parameters
    ----------
    X, Y, test, groups, weights, limits, **options
        As for `select`, but refits are always fresh, and `preprocess` cannot be used.
    network : Network, int or tuple
        Such as ``4``, ``(6, 3)``, ``0`` for the linear model, or what `select` recommended.

    Returns
    -------
    Selection
        With a candidate for each number of inputs, the fewest first. The inputs to keep are
        ``recommended.network.inputs``, and `model` needs no others.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (200, 5))
    >>> y = np.tanh(3 * x[:, 0] - x[:, 3]) + 0.1 * rng.standard_normal(200)
    >>> eliminate_inputs(x, y, 1).model.input_names
    ('x1', 'x4')
    """
    table, networks, settings, test_rows = read_arguments(
        X, Y, [network], test, groups, weights, limits, options
    )
    assert networks
    start = networks[0]
    _refuse_what_cannot_be_eliminated(start, settings)
    contest = Contest(table, replace(settings, refit="fresh"), networks)
    search, stopped, partial = _Search(contest, start), None, False
    try:
        stopped = search.run()
    except OutOfTimeError:
        partial = True
    contest.require_a_ranked_entry()
    selection = conclude(
        contest, judge_inputs(contest, search.subsets, stopped), test_rows, partial
    )
    warn_once(selection.warnings)
    return selection


def _refuse_what_cannot_be_eliminated(network: Spec, settings: Options) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"inputs are eliminated from a network or the linear model, not {network!r}."
        )
    if settings.refit not in (None, "fresh"):
        raise InputError(
            f"refit={settings.refit!r} would score inputs on the rows that chose them, so "
            "elimination uses fresh folds only. Leave refit out."
        )
    if network.preprocess and network.preprocess != (SCALE,):
        raise InputError(
            "preprocess works along whole spectra, so their channels cannot be removed one by "
            "one. Preprocess the table first, or leave preprocess out."
        )
    if settings.components == "auto" and network.components is None:
        raise InputError("components='auto' is a selection: use select, or give a number.")


class PathScores(Scores):
    def lead_over(self, other: Scores, criterion: str = "u") -> tuple[float, float]:
        """A fold's rows share the luck of its search and of its subset, which the error from
        single rows misses. Among many steps of equal merit, that luck would pick the winner."""
        lead, by_row = super().lead_over(other, criterion)
        count = len(self.folds)
        if criterion != "u" or count < 2 or not math.isfinite(by_row):
            return lead, by_row
        fold_of = np.repeat(np.arange(count), [len(fold.rows) for fold in self.folds])
        weights = self.tally.table.weights[self.tally.entry_rows]
        differences = self.log_densities - other.log_densities - lead
        sums = np.bincount(fold_of, differences * weights / weights.sum())
        return lead, max(by_row, math.hypot(*sums) * math.sqrt(count / (count - 1)))


class _Search:
    def __init__(self, contest: Contest, start: Spec) -> None:
        self.contest, self.start = contest, start
        columns = contest.table.input_columns(start)
        width = np.isin(contest.table.inputs.owners, columns).sum()
        if width > limits.MAX_ELIMINATED:
            raise InputError(
                f"there are {width:,} inputs; the limit for elimination is "
                f"{limits.MAX_ELIMINATED:,}. Start from fewer with inputs= (--inputs)."
            )
        size_of(start, contest.training, contest.options)
        self._columns = [columns] * (1 + len(contest.folds))  # left on all rows, then in each fold
        # For each entry: the columns of the path on all rows, then those of each fold.
        self.subsets: list[list[list[int]]] = []

    def run(self) -> str | None:
        """Says why it stopped, if that was before the last input."""
        while True:
            count = len(self._columns[0])
            fewer = count - 1
            if count > _ONE_AT_A_TIME:
                fewer = max(int(count * _SHARE_KEPT), _ONE_AT_A_TIME)
            self._step(fewer)
            self.contest.runner.may_stop = bool(self.contest.ranked)
            if not fewer:
                return None
            if self._is_past_the_best():
                return f"The elimination stopped at {count} inputs: U had fallen clearly."

    def _step(self, fewer: int) -> None:
        """Enters the current subsets, and leaves `fewer` inputs on every path."""
        contest, table, subsets = self.contest, self.contest.table, list(self._columns)
        whole = contest.training = TrainingSet(table)  # lets go of the last step's copy
        entry = contest.describe(self._named(self._network(subsets[0], whole)))
        options, label = contest.options, f"{len(subsets[0])} inputs"
        if entry.is_saturated:
            # It fits noise exactly, and cannot tell which inputs matter. It is not scored, so a
            # prior with no such limit may stand in to order them.
            starts = _STARTS_WHILE_SATURATED if entry.spec.hidden else 1
            options = replace(options, **UNSATURABLE, starts=starts, max_modes=starts)

        def advance(folds: Sequence[Fold]) -> Iterator[Fitted]:
            requests = []
            for fold in folds:
                network = self._network(subsets[1 + fold.number], fold.training)
                network = network._but(prior=None) if entry.is_saturated else network
                requests.append(
                    Request(fold.training, network, options, fold.seed, fold.number >= 0)
                )
            for fold, fitted in zip(folds, fit_all(requests, contest.runner, label), strict=True):
                if fewer:
                    place = 1 + fold.number
                    self._columns[place] = survivors(fitted, fold.training, subsets[place], fewer)
                yield fitted

        (fitted,) = advance([Fold(-1, whole, options.seed)])
        (scores,) = FoldLoop(table, contest.folds, options.seed).run(
            lambda folds: ([each.held_out] for each in advance(folds) if each.held_out)
        )
        if not entry.is_saturated:
            entry.fitted = replace(fitted, spec=entry.spec)
            entry.fresh = PathScores.of_forecasts(scores.tally, scores.folds)
        # The fewest come first, which also settles ties in the number of weights.
        contest.entries.insert(0, entry)
        self.subsets.insert(0, subsets)

    def _network(self, columns: list[int], training: TrainingSet) -> Spec:
        """With as many of the components as the inputs that are left can give."""
        network = self.start._but(inputs=columns)
        if not isinstance(network.components, int):
            return network
        return network._but(components=max(training.standardised_for(network).inputs.width, 1))

    def _named(self, network: Spec) -> Spec:
        inputs, columns = self.contest.table.inputs, self.contest.table.input_columns(network)
        return network._but(inputs=[inputs.names[j] for j in columns]) if inputs.named else network

    def _is_past_the_best(self) -> bool:
        latest = self.contest.entries[:_PATIENCE]
        if not all(entry.is_ranked for entry in latest):
            return False
        decision = decide_contest(self.contest)
        gaps = (decision.lead(decision.best, entry) for entry in latest)
        return all(gap > _HOPELESS + TOLD_APART * error for gap, error in gaps)
