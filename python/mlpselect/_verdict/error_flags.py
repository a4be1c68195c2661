"""Doubts about a model's error bars, from the spread of its held-out errors and from test rows."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._findings import Finding
from mlpselect._fitted import prediction as uncertainty
from mlpselect._fitted.calibration import LEVEL, widening_of
from mlpselect._fitted.trained import Trained
from mlpselect._predictors.densities import log_student
from mlpselect._predictors.law import STUDENT_FREEDOM
from mlpselect._result.selection import TestRows
from mlpselect._selection.decision import TOLD_APART
from mlpselect._table.scaling import measured_only
from mlpselect._validation.scores import Scores, Tally

# With fewer, the 95% bound is the largest held-out error or lies beyond it.
_FEWEST_TO_CALIBRATE = 30
# Rows are named if so few widen the intervals this many times.
_MOST_ODD_ROWS, _ODD_WIDENING = 3, 2.0
# What Student noise must gain in log likelihood: in all (odds of 20 to 1), and for each row (5% of
# an interval's width).
_EVIDENCE_OF_TAILS, _GAIN_FROM_TAILS = 3.0, 0.05
_SCALE_ROUNDS = 20
# Test rows are well below the promise with twice its misses or 1.5 times its error, if chance
# would do that less often than this.
_MORE_MISSES, _LARGER_ERROR, _BY_CHANCE = 2.0, 1.5, 0.025


def small_table(scores: Scores) -> Iterator[Finding]:
    table = scores.tally.table
    if (count := int(table.sample_numbers.max()) + 1) < _FEWEST_TO_CALIBRATE:
        yield Finding("small_table", count=count, what="rows" if table.groups is None else "groups")


def odd_rows(scores: Scores) -> Iterator[Finding]:
    """Those few whose errors set the width of all intervals."""
    table = scores.tally.table
    for name, tally, own in _error_sizes(scores):
        worst = tally.rows[np.argsort(-tally.by_row(own))]
        with_all = widening_of(own[:, None], tally.entry_rows, table.weights)[0]
        for count in range(1, min(_MOST_ODD_ROWS, len(worst) // 5) + 1):
            rest = ~np.isin(tally.entry_rows, worst[:count])
            without = widening_of(own[rest, None], tally.entry_rows[rest], table.weights)[0]
            if (times := with_all / without) > _ODD_WIDENING:
                rows = table.row_labels(worst[:count])
                yield Finding("wide_intervals", name=name, rows=rows, times=times)
                return


def heavy_tailed_outputs(scores: Scores) -> list[str]:
    """Those whose held-out errors a Student law fits clearly better than a Gaussian."""
    names, count = [], len(scores.tally.table.outputs.names)
    evidence = _EVIDENCE_OF_TAILS + math.log(count)  # each output is a chance
    for name, tally, sizes in _error_sizes(scores):
        least = max(_GAIN_FROM_TAILS, evidence / len(tally.rows))
        if not 0 < np.median(sizes) <= sizes.max() < math.inf:
            continue
        squares, scale = (sizes / sizes.max()) ** 2, float(np.median(sizes / sizes.max())) ** 2
        for _ in range(_SCALE_ROUNDS):
            scale *= np.mean((STUDENT_FREEDOM + 1) * squares / (STUDENT_FREEDOM * scale + squares))
        heavy, light = (
            log_student(np.sqrt(squares)[:, None], np.array([[max(variance, 1e-300)]]), freedom)
            for variance, freedom in ((scale, STUDENT_FREEDOM), (squares.mean(), math.inf))
        )
        if tally.mean(tally.by_row(heavy - light)) > least:
            names.append(name)
    return names


def _error_sizes(scores: Scores) -> Iterator[tuple[str, Tally, Floats]]:
    """Of each output, on its own rows."""
    table, rows = scores.tally.table, scores.tally.entry_rows
    if scores.is_fresh:
        sizes = scores.error_sizes
    else:  # warm refits give no deviations
        sizes = np.abs(scores.errors) / np.where(scores.rmse > 0, scores.rmse, 1)
    for name, observed, column in zip(table.outputs.names, table.y[rows].T, sizes.T, strict=True):
        _, own_rows, own = measured_only(observed, rows, column)
        yield name, Tally(table, own_rows), own


def broken_promises(trained: Trained, scores: Scores, test: TestRows) -> Iterator[Finding]:
    """Where the test rows give much less than the held-out ones led one to expect."""
    from scipy.special import bdtrc

    names = trained.outputs.names
    lower, upper = uncertainty.interval(trained, test.x, LEVEL)
    misses = ((test.y < lower) | (test.y > upper)).sum(axis=0)
    with np.errstate(over="ignore"):
        squares = ((trained.predictor.predict(test.x) - test.y) / scores.rmse.clip(1e-300)) ** 2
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
