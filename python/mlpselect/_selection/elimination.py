"""Backward elimination of inputs, repeated inside every fold so that its scores hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._findings import listing, warn_once
from mlpselect._models.network import UNSATURABLE
from mlpselect._models.predictor import Mixture
from mlpselect._models.training import require_spanned
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.driver import run
from mlpselect._runner.plans import OutOfTimeError, Plan, Stage
from mlpselect._selection import doubts
from mlpselect._selection.conclusion import conclude
from mlpselect._selection.contest import Contest, Entry, required
from mlpselect._selection.decision import TOLD_APART, Decision, decide_contest
from mlpselect._selection.select import read_arguments
from mlpselect._selection.verdict import BEST_BY, Verdict, expectation, lead_in_words
from mlpselect._settings import Options
from mlpselect._spec import SCALE, CandidateLike, Spec
from mlpselect._table.scaling import centre_and_scale
from mlpselect._table.table import Table
from mlpselect._validation.scores import PathScores, Scores, unpredicted_outputs

# Above this many inputs, each step removes a share of them and not just one.
_ONE_AT_A_TIME = 12
_SHARE_KEPT = 0.75
# The search ends after this many steps in a row whose U is clearly this far below the best.
_PATIENCE, _HOPELESS = 2, 0.25
_STARTS_WHILE_SATURATED = 2

# Added to the inputs' correlations, which copies and wide tables make singular.
_RIDGE = 1e-8
_CELLS = 2_000_000
_CELLS_AT_ONCE = 100_000
_FEWEST_ROWS, _MOST_ROWS = 16, 500

_NAMES_IN_A_LABEL = 3
_NAMES_IN_A_VERDICT = 30
# For each entry, the fewest inputs first: its own columns, and then those of each fold.
Subsets = Sequence[Sequence[list[int]]]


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
    selection = run(_plan(contest, start, test_rows), settings)
    warn_once(selection.warnings)
    return selection


def _refuse_what_cannot_be_eliminated(network: Spec, settings: Options) -> None:
    if network.hidden is None:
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


def _plan(contest: Contest, start: Spec, test: TestRows | None) -> Plan[Selection]:
    table, columns = contest.table, contest.table.input_columns(start)
    if (width := len(table.inputs.encoded(columns))) > checks.MAX_ELIMINATED:
        raise InputError(
            f"there are {width:,} inputs; the limit for elimination is "
            f"{checks.MAX_ELIMINATED:,}. Start from fewer with inputs= (--inputs)."
        )
    require_spanned(start, contest.training.standardised_for(start))
    paths, subsets = [columns] * (1 + len(contest.folds)), list[list[list[int]]]()
    stopped, is_partial = None, False
    try:
        while (count := len(paths[0])) and not stopped:
            fewer = (
                max(int(count * _SHARE_KEPT), _ONE_AT_A_TIME)
                if count > _ONE_AT_A_TIME
                else count - 1
            )
            entry, left = yield from _step(contest, start, paths, fewer)
            # The fewest come first, which also settles ties in the number of weights.
            contest.entries.insert(0, entry)
            subsets.insert(0, paths)
            paths, contest.may_stop = left, bool(contest.ranked)
            if fewer and _is_past_the_best(contest):
                stopped = f"The elimination stopped at {count} inputs: U had fallen clearly."
    except OutOfTimeError:
        is_partial = True
    contest.require_a_ranked_entry()
    return (yield from conclude(contest, _judge(contest, subsets, stopped), test, is_partial))


def _step(
    contest: Contest, start: Spec, paths: list[list[int]], fewer: int
) -> Plan[tuple[Entry, list[list[int]]]]:
    """The scored entry for the paths' inputs, and the `fewer` that are left on each path."""
    table, folds, fitting = contest.table, contest.folds, contest
    spec = start._but(inputs=table.inputs.keys(paths[0]))
    if isinstance(spec.components, int):  # as many as the inputs that are left can give
        spec = spec._but(components=max(contest.training.standardised_for(spec).inputs.width, 1))
    is_kept = np.array([np.isin(table.inputs.owners, columns) for columns in paths[1:]])
    entry = fitted = contest.describe(spec, is_kept)
    if entry.is_saturated:
        # It fits noise exactly, and cannot tell which inputs matter. It is not scored, so a prior
        # with no such limit may stand in to order them.
        starts = _STARTS_WHILE_SATURATED if spec.hidden else 1
        fitting = Contest(
            table,
            replace(contest.options, **UNSATURABLE, starts=starts, max_modes=starts),
            None,
            folds,
        )
        fitted = fitting.describe(spec._but(prior=None), is_kept)
    fitting.has_light_folds, fitting.may_stop, label = (
        True,
        contest.may_stop,
        f"{len(paths[0])} inputs",
    )
    (result,) = yield Stage(
        label, [fitting.job_on_folds(required(fitted), keeps_fits=True)], contest.may_stop
    )
    fitting.take_folds(fitted, result)
    yield from fitting.fit([fitted], label)
    fitted.fresh = PathScores(
        *(getattr(required(fitted).fresh, each.name) for each in fields(Scores))
    )
    if not fewer:
        return entry, [[]]
    fits = [
        fitted.fit,
        *(fitted.kind.predictor({"predictor": p}, fitted.data) for p in result["predictors"]),
    ]
    rows = [np.arange(len(table)), *(folds.training_rows(f, len(table)) for f in range(len(folds)))]
    return entry, [survivors(table, *each, fewer) for each in zip(fits, rows, paths, strict=True)]


def _is_past_the_best(contest: Contest) -> bool:
    latest = contest.entries[:_PATIENCE]
    if not all(entry.is_ranked for entry in latest):
        return False
    decision = decide_contest(contest)
    gaps = (decision.lead(decision.best, entry) for entry in latest)
    return all(gap > _HOPELESS + TOLD_APART * error for gap, error in gaps)


def survivors(
    table: Table, predictor: Mixture, rows: Indices, columns: list[int], count: int
) -> list[int]:
    """The `count` of the caller's `columns` that are left once the least missed have gone.

    A refit makes up for a lost input as far as the others predict it. The loss is therefore the
    squared slope along that input, times its variance given the others. After each removal the
    others inherit its slope, so of two copies only one is ever free to go.
    """
    encoded = np.flatnonzero(np.isin(table.inputs.owners, columns))
    x = table.x[np.ix_(rows, encoded)]
    centre, scale = centre_and_scale(x)
    varies = scale > 0
    encoded, z = encoded[varies], (x - centre)[:, varies] / scale[varies]
    owners = table.inputs.owners[encoded]
    precision = np.linalg.inv(z.T @ z / len(z) + _RIDGE * np.eye(len(encoded)))

    most = int(np.clip(_CELLS // max(len(encoded) ** 2, 1), _FEWEST_ROWS, _MOST_ROWS))
    sample = np.random.default_rng(0).permutation(len(z))[:most]
    # Towards the value that the others predict, by the typical distance between two rows.
    steps = np.copysign(np.sqrt(2 / np.diag(precision)), -z[sample] @ precision)
    slopes = _secants(table, predictor, rows[sample], encoded, steps * scale[varies])
    slopes *= scale[varies, None]

    # Each removal takes a rank-one term off the precision; only its diagonal is kept up to date.
    diagonal, terms = np.diag(precision).copy(), np.empty((0, len(encoded)))
    left = np.array(columns[::-1])  # of equals, the last goes first
    while len(left) > count:
        each = np.einsum("jk,jk->j", slopes, slopes) / diagonal
        gone = left[np.bincount(owners, each, len(table.inputs.names))[left].argmin()]
        left = left[left != gone]
        for j in np.flatnonzero(owners == gone):
            line = precision[j] - terms[:, j] @ terms
            slopes -= np.outer(line / diagonal[j], slopes[j])
            terms = np.vstack([terms, line / np.sqrt(diagonal[j])])
            # No variance given the others is above 1; this also keeps removed columns finite.
            diagonal = np.maximum(diagonal - terms[-1] ** 2, 1 / (1 + _RIDGE))
    return [int(column) for column in left[::-1]]


def _secants(
    table: Table, predictor: Mixture, rows: Indices, encoded: Indices, steps: Floats
) -> Floats:
    """Slopes of the predictions in noise deviations: a line of rows x outputs for each column."""
    whiten = np.linalg.inv(np.linalg.cholesky(predictor.typical_noise)).T
    x, roots = table.x[rows], np.sqrt(table.weights[rows, None])
    before, slopes = predictor.centre(x), np.empty((len(encoded), len(rows), len(whiten)))
    for part in np.array_split(
        np.arange(len(encoded)), 1 + len(encoded) * x.size // _CELLS_AT_ONCE
    ):
        moved = np.tile(x, (len(part), 1, 1))
        moved[np.arange(len(part)), :, encoded[part]] += steps.T[part]
        after = predictor.centre(moved.reshape(-1, x.shape[1])).reshape(len(part), *before.shape)
        slopes[part] = (after - before) @ whiten * roots / steps.T[part, :, None]
    return slopes.reshape(len(encoded), before.size)


def _judge(contest: Contest, subsets: Subsets, stopped: str | None) -> Verdict:
    names, decision, labels = contest.table.inputs.names, decide_contest(contest), {}
    for i, entry in enumerate(contest.entries):
        own, before = subsets[i][0], subsets[min(i + 1, len(subsets) - 1)][0]
        labels[entry] = _label(len(own), [names[j] for j in before if j not in own])
    winner = decision.chosen
    return Verdict(
        decision,
        labels,
        "all_inputs" if winner is contest.entries[-1] else "inputs_removed",
        list(_sentences(contest, decision, subsets)),
        stopped,
        [
            *doubts.lead_on_few_rows(decision, labels),
            *doubts.about_the_scores(contest, decision.scores[winner], winner.spec.noise),
        ],
    )


def _label(count: int, removed: Sequence[str]) -> str:
    if not removed:
        return f"all {_inputs(count)}" if count > 1 else _inputs(count)
    shown = ", ".join(removed) if len(removed) <= _NAMES_IN_A_LABEL else f"{len(removed)} more"
    return f"{_inputs(count)} (less {shown})"


def _inputs(count: int) -> str:
    return f"{count} input{'s' * (count != 1)}"


def _sentences(contest: Contest, decision: Decision[Entry], subsets: Subsets) -> Iterator[str]:
    table, winner, best = contest.table, decision.chosen, decision.best
    by_entry = dict(zip(contest.entries, subsets, strict=True))
    (kept, *in_folds), every, scores = by_entry[winner], subsets[-1][0], decision.scores[winner]

    def listed(columns: Sequence[int]) -> str:
        return listing([table.inputs.names[j] for j in columns], _NAMES_IN_A_VERDICT)

    # The last step keeps an input even if none matters.
    if len(unpredicted_outputs(scores)) == len(table.outputs.names):
        yield "No set of inputs clearly predicts better than the outputs' mean does."
        yield f"The best that was found is {listed(kept)}."
    elif len(kept) == len(every):
        yield "Keep every input."
    else:
        yield f"Keep {len(kept)} of the {len(every)} inputs: {listed(kept)}."
    if best is winner:
        yield f"That many give the {BEST_BY[decision.criterion]} on fresh folds."
    else:
        yield (
            f"They are the fewest within one standard error of the best, {len(by_entry[best][0])} "
            f"(gap {lead_in_words(decision, best, winner)})."
        )
    if (fewest := min(len(by_entry[entry][0]) for entry in decision.supported)) < len(kept):
        yield f"The data cannot rule out as few as {fewest}."
    if shaky := [j for j in kept if 5 * sum(j in each for each in in_folds) < 4 * len(in_folds)]:
        yield (
            f"Over a fifth of the folds kept others in place of {listed(shaky)}, so this is not "
            "the only set that would do."
        )
    yield expectation(scores)
