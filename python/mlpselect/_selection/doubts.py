"""What qualifies a score or a model's error bars. Each function yields findings."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mlpselect._arrays import Floats, Indices, medians
from mlpselect._core import native
from mlpselect._findings import Finding
from mlpselect._fitted.calibration import LEVEL, widening_of
from mlpselect._fitted.prediction import interval
from mlpselect._fitted.trained import Trained
from mlpselect._models.predictor import STUDENT_FREEDOM, Mixture
from mlpselect._result.selection import TestRows
from mlpselect._selection.contest import FLATTERY, Contest, Entry
from mlpselect._selection.decision import TOLD_APART, Decision, is_clearly_more_accurate
from mlpselect._table.scaling import measured_only
from mlpselect._table.table import Table
from mlpselect._validation.scores import Scores, Tally, centred_ranks, unpredicted_outputs

_NOISE_FREE = 1e-8  # variance, as a share of the output's

_FEWEST_TO_SPARE_SOME, _FEW_ROWS_SHARE = 10, 0.01
# In log density: how far below the median a row must lie, and how much such rows must move U.
_FAR_BELOW, _NOTICEABLE = 10.0, 0.2
# Times as far from the median as any other row: a gap as wide as the range of all the others.
_FAR_INPUT = 3.0
# With fewer, a standard error is itself uncertain by over a quarter.
_FEWEST_UNITS = 8
# Of neighbouring errors' ranks: the least that matters, and the same in standard errors of chance.
_SERIAL_CORRELATION, _BEYOND_CHANCE = 0.3, 3.0

# With fewer, the 95% bound is the largest held-out error or lies beyond it.
_FEWEST_TO_CALIBRATE = 30
# Rows are named if so few widen the intervals this many times.
_MOST_ODD_ROWS, _ODD_WIDENING = 3, 2.0
# Times the median error, which is 3.4 deviations of a Gaussian. A row with less is not at fault:
# its own interval was too narrow, as at a design's centre points.
_ODD_ERROR = 5.0
# What Student noise must gain in log likelihood: in all (odds of 20 to 1), and for each row (5% of
# an interval's width).
_EVIDENCE_OF_TAILS, _GAIN_FROM_TAILS = 3.0, 0.05
# Test rows are well below the promise with twice its misses or 1.5 times its error, if chance
# would do that less often than this.
_MORE_MISSES, _LARGER_ERROR, _BY_CHANCE = 2.0, 1.5, 0.025


def about_a_candidate(entry: Entry, discrete: list[str]) -> Iterator[Finding]:
    """The findings that need no other candidate.

    `discrete` names the outputs of few distinct values.
    """
    if entry.obstacle:
        yield entry.obstacle
    elif entry.scores is None or entry.predictor is None:
        yield from [Finding("not_reached")] * (not entry.needs_no_fit)
    elif not entry.has_finite_score:
        yield Finding("not_finite")
    elif entry.is_ranked:
        if entry.is_nearly_saturated:
            yield Finding(
                "nearly_saturated", free=entry.size.free_weights, distinct=entry.distinct_rows
            )
        yield from entry.kind.findings(entry.predictor, entry.scores.unconverged_share)
        if entry.has_poor_fit:
            yield Finding("poor_fit", fresh=entry.best_known.u, warm=entry.scores.u)
        if entry.data.table.has_many_outputs:  # the rest is about densities, here of components
            return
        yield from noise_free(entry.predictor)
        if discrete:
            yield Finding("few_distinct_outputs", names=discrete)
        yield from few_rows_dominate(entry.best_known, entry.spec.noise)
        yield from _optimistic(entry, bool(discrete))


def noise_free(predictor: Mixture) -> Iterator[Finding]:
    if np.linalg.eigvalsh(predictor.members[0].covariance)[0] < _NOISE_FREE:
        yield Finding("noise_free")


def _optimistic(entry: Entry, has_discrete_outputs: bool) -> Iterator[Finding]:
    assert entry.scores
    stated, is_warm = entry.best_known, entry.kind.has_warm_refits
    if entry.scores.u - stated.u > FLATTERY:
        yield Finding("optimistic.falls", warm=entry.scores.u, fresh=stated.u, is_warm=is_warm)
    elif stated.u_se > FLATTERY:
        yield Finding("optimistic.unsure", error=stated.u_se, is_warm=is_warm)
    elif has_discrete_outputs and not entry.is_linear:
        yield Finding("optimistic.discrete", is_warm=is_warm)
    elif entry.fresh is None and entry.is_nearly_saturated:
        yield Finding("optimistic.unchecked", is_warm=is_warm)


def flags_from_test_rows(entry: Entry, tested: float | None) -> Iterator[Finding]:
    stated = entry.fresh or entry.warm
    if stated and tested is not None and not stated.u - tested <= 2 * FLATTERY:
        yield Finding("optimistic.test", stated=stated.u, tested=tested)


def set_aside_findings(entries: Sequence[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    if saturated := [labels[entry] for entry in entries if entry.is_saturated]:
        yield Finding("saturated.some", labels=saturated)
    by_reason: dict[str, list[str]] = {}
    for entry in entries:
        if entry.obstacle and not entry.is_saturated:
            by_reason.setdefault(str(entry.obstacle.values["reason"]), []).append(labels[entry])
    for reason, own in by_reason.items():
        yield Finding("not_fitted.some", labels=own, reason=reason)
    if failed := [
        labels[e] for e in entries if e.predictor and e.scores and not e.has_finite_score
    ]:
        yield Finding("not_finite.some", labels=failed)


def about_the_scores(contest: Contest, scores: Scores, noise: str | None) -> Iterator[Finding]:
    """The findings about the model that is handed back, from its own scores."""
    table, options = contest.table, contest.options
    found, usual = _without_a_far_row(scores)
    yield from found
    if names := unpredicted_outputs(usual):
        yield Finding("no_signal", names=names)
    yield from few_units(scores)
    if (count := scores.tally.table.n_samples) < _FEWEST_TO_CALIBRATE:
        yield Finding(
            "small_table",
            count=count,
            what="rows" if scores.tally.table.groups is None else "groups",
        )
    yield from _odd_rows(scores)
    if noise != "student" and (names := heavy_tailed_outputs(scores)):
        yield Finding("heavy_tails", names=names)
    if separates_neighbours(table, options.folds, options.shuffle):
        yield from serial_errors(scores)


def _without_a_far_row(scores: Scores) -> tuple[list[Finding], Scores]:
    """If one row with a far input has most of an output's error: a finding, and the others' scores.

    When it is held out the model must extrapolate, which says little about rows like the others.
    """
    tally, table = scores.tally, scores.tally.table
    squares = np.nan_to_num(scores.squared_errors) * tally.shares[:, None]
    is_most = squares.max(axis=0) > squares.sum(axis=0) / 2
    for j in np.flatnonzero(is_most) if len(squares) >= _FEWEST_TO_SPARE_SOME else ():
        row, distances = tally.rows[squares[:, j].argmax()], np.abs(table.x - medians(table.x))
        others = np.delete(distances, row, axis=0).max(axis=0)
        is_far = (distances[row] > _FAR_INPUT * others) & (others > 0) & table.inputs.is_numeric
        if is_far.any():
            column, rest = is_far.argmax(), tally.entry_rows != row
            own = scores.predictions[rest]
            usual = Scores(Tally(table, tally.entry_rows[rest]), np.zeros(len(own)), own, own)
            finding = Finding(
                "extreme_value.error",
                name=table.outputs.names[j],
                row=table.row_label(row),
                input=table.inputs.names[table.inputs.owners[column]],
                value=table.x[row, column],
                rest=usual.rmse[j],
                whole=scores.rmse[j],
            )
            return [finding], usual
    return [], scores


def at_edge(contest: Contest, winner: Entry) -> Iterator[Finding]:
    ranked = contest.ranked
    if len(ranked) > 1 and winner.spec.hidden:
        networks = [entry for entry in contest.entries if entry.spec.hidden]
        if winner.size >= max(entry.size for entry in networks):
            yield Finding("at_edge.largest")
        elif winner is ranked[0] and winner.size < ranked[-1].size:
            yield Finding("at_edge.smallest")


def lead_on_few_rows(decision: Decision[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    scores, rival = decision.scores[decision.chosen], decision.best_simpler
    is_short = len(scores.pointwise) < _FEWEST_TO_SPARE_SOME
    if rival is None or is_short or decision.criterion != "u":
        return
    leads = scores.pointwise - decision.scores[rival].pointwise
    few, rest = np.split(np.argsort(-leads), [max(2, round(_FEW_ROWS_SHARE * len(leads)))])
    if scores.tally.shares[rest] @ leads[rest] <= 0:
        yield Finding(
            "few_rows_dominate.lead",
            rival=labels[rival],
            rows=_row_labels(scores, few),
            is_gaussian=decision.chosen.spec.noise != "student",
        )


def more_accurate_rivals(
    decision: Decision[Entry], ours: Scores, labels: Mapping[Entry, str]
) -> Iterator[Finding]:
    """`ours` are the scores of the model that is handed back."""
    outputs, cases = ours.tally.table.outputs.names, []
    for j, output in enumerate(outputs):
        each = decision.scores.items()
        if rivals := [
            (own.rmse[j], labels[e]) for e, own in each if is_clearly_more_accurate(own, ours, j)
        ]:
            cases.append((output, min(rivals)[1], ours.rmse[j], min(rivals)[0]))
    if cases:
        by_u, several = decision.criterion == "u", len(outputs) > 1
        yield Finding("output_worse", cases=cases, by_u=by_u, several=several)


def punished_rival(decision: Decision[Entry], labels: Mapping[Entry, str]) -> Iterator[Finding]:
    """Names a rival with the smaller typical error, whose few large errors a Gaussian density
    punishes.
    """

    def typical(entry: Entry) -> float:
        return float(np.log(medians(decision.scores[entry].squared_errors) + 1e-300).mean())

    rival = min(decision.scores, key=typical)
    may_be_punished = rival is not decision.chosen and rival.spec.noise != "student"
    if may_be_punished and (outputs := heavy_tailed_outputs(decision.scores[rival])):
        yield Finding("heavy_tails.rival", names=outputs, rival=labels[rival])


def few_rows_dominate(scores: Scores, noise: str | None) -> Iterator[Finding]:
    values, shares = scores.pointwise, scores.tally.shares
    if len(values) < _FEWEST_TO_SPARE_SOME or not np.isfinite(values).all():
        return
    if not (far := values < medians(values[:, None])[0] - _FAR_BELOW).any():
        return
    shift = np.average(values[~far], weights=shares[~far]) - scores.u
    if shift > _NOTICEABLE:
        yield Finding(
            "few_rows_dominate.score",
            rows=_row_labels(scores, np.argsort(values)[: far.sum()]),
            shift=shift,
            is_gaussian=noise != "student",
        )


def _row_labels(scores: Scores, places: Indices) -> list[str]:
    return scores.tally.table.row_labels(scores.tally.rows[places])


def few_units(scores: Scores) -> Iterator[Finding]:
    """Many rows can carry little evidence, if they are in few groups or few have any weight."""
    tally = scores.tally
    if tally.effective_units >= min(_FEWEST_UNITS, len(tally.table)) - 0.5:
        return
    what = "rows" if tally.table.groups is None else "groups"
    if tally.n_units >= min(_FEWEST_UNITS, len(tally.table)):
        yield Finding("few_units.weights", what=what, count=tally.effective_units)
    else:
        yield Finding(f"few_units.{what}", count=tally.n_units)


def separates_neighbours(table: Table, folds: object, shuffle: bool) -> bool:
    """Whether folds that the caller did not lay out train on a held-out row's neighbours.

    Dated rows are tested forward too, so there it does no harm.
    """
    is_open = table.by_row.groups is None and table.times is None
    return is_open and (isinstance(folds, str) or (shuffle and isinstance(folds, int)))


def serial_errors(scores: Scores) -> Iterator[Finding]:
    tally, table = scores.tally, scores.tally.table
    correlations = [0.0] * len(table.outputs.names)
    for j, errors in enumerate(tally.by_row(scores.errors).T):
        own, steps = tally.measured[:, j], np.diff(measured_only(table.y[:, j])[0])
        # In a table sorted by an output, errors follow the order whatever the model.
        if (steps >= 0).all() or (steps <= 0).all():
            return
        is_pair = np.diff(tally.rows[own]) == 1
        if table.groups is not None:  # repeats share an error, and are held out together
            is_pair &= np.diff(table.groups[tally.rows[own]]) != 0
        if len(pairs := np.flatnonzero(is_pair)) >= 2:
            least = max(_SERIAL_CORRELATION, _BEYOND_CHANCE / math.sqrt(len(pairs)))
            correlation = _rank_correlation_of(pairs, errors[own])
            correlations[j] = correlation if correlation > least else 0
    if highest := max(correlations):
        yield Finding(
            "serial_errors",
            name=table.outputs.names[correlations.index(highest)],
            correlation=highest,
        )


def _rank_correlation_of(pairs: Indices, errors: Floats) -> float:
    """The errors' rank correlation between the rows at `pairs` and the rows after them."""
    ranks = centred_ranks(errors)
    return float(np.mean(ranks[pairs] * ranks[pairs + 1]) / (np.mean(ranks**2) or 1))


def _odd_rows(scores: Scores) -> Iterator[Finding]:
    """Names the few rows whose errors set the width of all intervals."""
    table = scores.tally.table
    errors = np.abs(scores.tally.by_row(scores.errors))
    for j, (name, tally, own) in enumerate(_error_sizes(scores)):
        sizes, order = errors[scores.tally.measured[:, j], j], np.argsort(-tally.by_row(own))
        worst, is_far = tally.rows[order], sizes[order] > _ODD_ERROR * medians(sizes[:, None])[0]
        with_all = widening_of(own[:, None], tally.entry_rows, table.weights)[0]
        found = None
        for count in range(min(_MOST_ODD_ROWS, len(worst) // 5), 0, -1):
            rest = (tally.entry_rows != worst[:count, None]).all(axis=0)
            without = widening_of(own[rest, None], tally.entry_rows[rest], table.weights)[0]
            if not (times := with_all / without) > _ODD_WIDENING:
                break
            if is_far[:count].all():
                rows = table.row_labels(worst[:count])
                found = Finding("wide_intervals", name=name, rows=rows, times=times)
        if found:
            yield found
            return


def heavy_tailed_outputs(scores: Scores) -> list[str]:
    """The outputs whose held-out errors a Student t fits clearly better than a Gaussian."""
    names, count, nu = [], len(scores.tally.table.outputs.names), STUDENT_FREEDOM
    evidence = _EVIDENCE_OF_TAILS + math.log(count)  # each output is a chance
    for name, tally, sizes in _error_sizes(scores):
        if not 0 < (typical := medians(sizes[:, None])[0]) <= (most := sizes.max()) < math.inf:
            continue
        squares, scale = (sizes / most) ** 2, float(typical / most) ** 2
        for _ in range(10):  # of EM, which more than halves the gap each time
            scale *= (nu + 1) * (squares / (nu * scale + squares)).sum() / len(squares)
        heavy, light = (
            native().log_student(
                np.sqrt(squares)[:, None], np.array([[max(variance, 1e-300)]]), freedom
            )
            for variance, freedom in ((scale, nu), (squares.mean(), math.inf))
        )
        if tally.mean(tally.by_row(heavy - light)) > max(
            _GAIN_FROM_TAILS, evidence / len(tally.rows)
        ):
            names.append(name)
    return names


def _error_sizes(scores: Scores) -> Iterator[tuple[str, Tally, Floats]]:
    """For each output: its name, and the rows and the scaled sizes of its held-out errors."""
    table, rows = scores.tally.table, scores.tally.entry_rows
    if scores.is_fresh:
        sizes = np.abs(scores.scaled_errors)
    else:  # warm refits give no deviations
        sizes = np.abs(scores.errors) / np.where(scores.rmse > 0, scores.rmse, 1)
    for name, observed, column in zip(table.outputs.names, table.y[rows].T, sizes.T, strict=True):
        _, own_rows, own = measured_only(observed, rows, column)
        yield name, Tally(table, own_rows) if table.n_gaps else scores.tally, own


def broken_promises(trained: Trained, scores: Scores, test: TestRows) -> Iterator[Finding]:
    """Says where the test rows give much less than the held-out ones led one to expect."""
    from scipy.special import bdtrc

    names = trained.outputs.names
    lower, upper = interval(trained, test.x, LEVEL)
    misses = ((test.y < lower) | (test.y > upper)).sum(axis=0)
    with np.errstate(over="ignore"):
        squares = ((trained.predictor.predict(test.x) - test.y) / scores.rmse.clip(1e-300)) ** 2
    if trained.is_reduced:  # the outputs err together, so a row counts once
        count, (errors, stated) = len(test.y), (squares @ scores.rmse**2, scores.rmse @ scores.rmse)
        own, held = (scores.errors**2).sum(axis=1), 1 - misses.mean() / count
        chance = own.std() / stated * math.sqrt(1 / count + 1 / len(own))
        if errors.mean() / stated > max(_LARGER_ERROR**2, 1 + 2 * TOLD_APART * chance):
            yield Finding("test_worse.many", ratio=math.sqrt(errors.mean() / stated), held=held)
        return
    for j, name in enumerate(names):
        tested = measured_only(test.y[:, j], squares[:, j])[1]
        if not (count := len(tested)):
            continue
        is_rare = bdtrc(misses[j] - 1, count, 1 - LEVEL) < _BY_CHANCE / len(names)
        if is_rare and misses[j] >= _MORE_MISSES * (1 - LEVEL) * count:
            yield Finding("test_worse.coverage", name=name, held=1 - misses[j] / count, count=count)
        # The spread of squared errors that were like the held-out ones, in units of their mean.
        own = scores.squared_errors[scores.tally.measured[:, j], j]
        chance = own.std() / (own.mean() or 1) * math.sqrt(1 / count + 1 / len(own))
        if (ratio := tested.mean()) > max(_LARGER_ERROR**2, 1 + 2 * TOLD_APART * chance):
            stated = scores.rmse[j]
            yield Finding(
                "test_worse.rmse",
                name=name,
                stated=stated,
                tested=stated * math.sqrt(ratio),
                count=count,
            )
