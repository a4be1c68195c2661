"""The frames that a selection's methods return."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._core import native
from mlpselect._fitted.calibration import LEVEL
from mlpselect._fitted.figures import count_samples, figures_of, split_by_name
from mlpselect._fitted.prediction import interval, unused_name
from mlpselect._fitted.trained import Trained
from mlpselect._models.predictor import STUDENT_FREEDOM, distance_as_if_complete
from mlpselect._table.replicates import find_samples
from mlpselect._table.scaling import centre_and_scale, mean_where_measured
from mlpselect._table.table import Table

if TYPE_CHECKING:
    import pandas

    from mlpselect._fitted.model import Model
    from mlpselect._result.selection import Selection, TestRows
    from mlpselect._validation.scores import Scores


def selection_figures(selection: Selection) -> pd.DataFrame:
    """The calibration figures of `selection.model`: a row for each output in each set of rows.

    The columns are output, set, n, rmse, bias, sep, slope, r2, rpd and samples. Rows count by their
    weights.
    """
    table, test = selection._table, selection._test
    predictor = selection.model._trained.predictor
    predict = predictor.predict
    sets = {"training": (table.y, predict(table.x), table.weights, np.arange(len(table)))}
    for name, scores in {"cross-validation": selection._model_scores, **selection._further}.items():
        rows, weights = scores.tally.entry_rows, scores.tally.entry_weights
        sets[name] = (table.y[rows], scores.predictions, weights, rows)
    numbers = table.sample_numbers
    names = table.sample_names and [table.sample_names[row] for row in table.source_rows]
    if table.groups is not None and not table.are_groups_found:  # a site holds many samples
        numbers = find_samples(predictor.filled(table.x), table.y, names)
    samples = {name: split_by_name(numbers, names)[rows] for name, (*_, rows) in sets.items()}
    if test is not None:
        sets["test"] = (test.y, predict(test.x), np.ones(len(test.y)), np.arange(len(test.y)))
        own = range(len(test.y)) if test.source_rows is None else test.source_rows
        names = test.sample_names and [test.sample_names[row] for row in own]
        numbers = find_samples(predictor.filled(test.x), test.y, names)
        samples["test"] = split_by_name(numbers, names)
    return pd.DataFrame(
        {
            "output": output,
            "set": name,
            **figures_of(observed[:, j], predicted[:, j], weights, rows),
            "samples": count_samples(observed[:, j], samples[name]),
        }
        for j, output in enumerate(selection.output_names)
        for name, (observed, predicted, weights, rows) in sets.items()
    )


def held_out_frame(scores: Scores) -> pd.DataFrame:
    table, order = scores.tally.table, np.argsort(scores.tally.entry_rows, kind="stable")
    rows = scores.tally.entry_rows[order]
    return _frame(
        table.outputs.names,
        table.source_rows[rows],
        table.sample_names,
        scores.predictions[order],
        table.y[rows],
        scores.log_densities[order],
        scores.tally.entry_weights[order],
    )


def frame_of_test_rows(model: Model, test: TestRows) -> pd.DataFrame:
    predictor, count = model._trained.predictor, len(test.y)
    predicted, densities = predictor.predict(test.x), predictor.log_density(test.x, test.y)
    rows = np.arange(count) if test.source_rows is None else test.source_rows
    return _frame(
        model.output_names, rows, test.sample_names, predicted, test.y, densities, np.ones(count)
    )


def coverage_of_test_rows(model: Model, test: TestRows) -> Floats:
    lower, upper = interval(model._trained, test.x, LEVEL)
    return frozen(mean_where_measured((lower <= test.y) & (test.y <= upper), test.y))


def _frame(
    outputs: Sequence[str],
    rows: Indices,
    sample_names: Sequence[str] | None,
    predicted: Floats,
    observed: Floats,
    log_densities: Floats,
    weights: Floats,
) -> pd.DataFrame:
    names = list(outputs)
    for name in (*(f"{output}_observed" for output in outputs), "log_density", "weight"):
        names.append(unused_name(name, names))
    values = np.column_stack([predicted, observed, log_densities, weights])
    frame = pd.DataFrame(values, pd.Index(rows, name=unused_name("row", names)), names)
    if sample_names:
        frame.insert(0, unused_name("sample", names), [sample_names[row] for row in rows])
    return frame


# Every input is tried on the same pairs of rows: as many as keep the cells predicted near this.
_CELLS = 5_000_000
_FEWEST_PAIRS, _MOST_PAIRS = 16, 2_000
_NEGLIGIBLE = 1e-8  # of the largest singular value


def selection_relevance(selection: Selection) -> pandas.DataFrame:
    """A frame with the columns `input` and `relevance`, the most relevant first.

    Relevance is in standard deviations of the outputs. For a linear model of uncorrelated inputs
    it is the size of the standardised coefficient.
    """
    import pandas

    table, trained = selection._table, selection.model._trained
    by_name = dict(zip(table.inputs.names, relevance(trained, table), strict=True))
    names = sorted(selection.input_names, key=lambda name: -by_name[name])
    return pandas.DataFrame({"input": names, "relevance": [by_name[name] for name in names]})


def relevance(trained: Trained, table: Table) -> Floats:
    """For each column of the caller's X: how far predictions move when it takes another row's
    value, as a root mean square over sqrt(2). Its square is Sobol's total effect."""
    owners = table.inputs.owners
    read = np.unique(
        np.concatenate([member.inputs.columns for member in trained.predictor.members])
    )
    count = int(np.clip(_CELLS // (len(owners) * max(len(read), 1)), _FEWEST_PAIRS, _MOST_PAIRS))
    rows, donors = _pairs(table, count)
    x = table.x[rows]
    before = trained.predictor.centre(x)

    def effect(moved: Floats) -> float:
        after = trained.predictor.centre(moved)
        return float(np.mean((after - before) ** 2) / 2)

    effects, others = np.zeros(len(table.inputs.names)), table.x[donors]
    for column in np.unique(owners[read]):
        effects[column] = effect(np.where(owners == column, others, x))

    scale = centre_and_scale(table.x)[1]
    numeric = [j for j in read if table.inputs.levels[owners[j]] is None and scale[j] > 0]
    if len(numeric) > 1:
        columns = np.array(numeric)
        alone = effects[owners[columns]]
        effects[owners[columns]] *= _uncancelled(table, columns, rows, donors, effect, alone)
    return np.sqrt(effects)


def _pairs(table: Table, count: int) -> tuple[Indices, Indices]:
    """Rows evenly spread by weight, and the same rows in another order."""
    places = (np.arange(count) + 0.5) / count * table.weights.sum()
    generator = np.random.default_rng(0)
    order = generator.permutation(len(table))
    rows = order[np.searchsorted(np.cumsum(table.weights[order]), places)]
    return rows, generator.permutation(rows)


def _uncancelled(
    table: Table,
    columns: Indices,
    rows: Indices,
    donors: Indices,
    effect: Callable[[Floats], float],
    alone: Floats,
) -> Floats:
    """The share of each column's effect that the columns collinear with it do not cancel.

    Two near copies may carry huge weights of opposite sign. Moving either alone then shows an
    effect that no real row has. So the move is made again along each row of R^(1/2), with R the
    inputs' correlations, which takes collinear inputs along. The two kinds of effect are compared
    over each column's neighbours, weighted by that row's squares, which sum to one.
    """
    centre, scale = centre_and_scale(table.x[:, columns])
    standardised = (table.x[:, columns] - centre) / scale / np.sqrt(len(table))
    left, sizes, right = np.linalg.svd(standardised, full_matrices=False)
    kept = sizes > _NEGLIGIBLE * sizes[0]
    left, sizes, right = left[:, kept], sizes[kept], right[kept]
    steps = (left[donors] - left[rows]) @ right * np.sqrt(len(table) / (right**2).sum(axis=0))

    sums = np.zeros((2, len(columns)))
    for j in range(len(columns)):
        direction = (right[:, j] * sizes) @ right
        moved = table.x[rows]
        moved[:, columns] += np.outer(steps[:, j], direction * scale)
        sums += np.outer([effect(moved), alone[j]], direction**2)
    together, apart = sums
    shares = np.divide(together, apart, out=np.ones(len(columns)), where=together < apart)
    # Nothing can cancel the part of a column's variance that the others do not explain.
    unexplained = 1 / np.maximum(((right.T / sizes) ** 2).sum(axis=1), 1)
    return np.asarray(np.maximum(shares, unexplained))


# The chance that a table with Gaussian errors has any row listed.
_FALSE_ALARM = 0.01
# A scale taken from a median is as precise as a variance from this share of the rows.
_MEDIAN_EFFICIENCY = 0.37
_ROUNDS = 20
# In output deviations: errors below this are rounding, however exact the other rows are.
_LEAST_SCATTER = 1e-6


def suspect_rows(selection: Selection) -> pandas.DataFrame:
    """One line for each suspect row, the worst first.

    `row` is its 0-based position in the caller's table, and `sample` its name if it has one.
    `distance` is its held-out error in robust deviations, over all outputs. `trust` is its weight
    under Student noise, where a typical row has about 1. `output` names the output that is furthest
    off, with `observed` and `predicted`.
    """
    import pandas
    from scipy.special import fdtri

    table, outputs = selection._table, selection.model._trained.predictor.outputs
    predicted, doubt = _predictions(selection)
    errors = (outputs(table.y) - outputs(predicted)) / doubt[:, None]
    n_rows, d = errors.shape
    scatter = _robust_scatter(errors)
    squared = distance_as_if_complete(errors, scatter)
    limit = d * fdtri(d, _MEDIAN_EFFICIENCY * n_rows, 1 - _FALSE_ALARM / n_rows)
    rows = np.argsort(-squared, kind="stable")[: np.count_nonzero(squared > limit)]
    worst = outputs.free[np.nanargmax(np.abs(errors[rows]) / np.sqrt(np.diag(scatter)), axis=1)]
    if table.has_many_outputs:
        worst = np.abs(predicted - table.y)[rows].argmax(axis=1)
    positions, names = table.source_rows[rows], table.sample_names
    return pandas.DataFrame(
        {
            "row": positions,
            **({"sample": [names[row] for row in positions]} if names else {}),
            "distance": np.sqrt(squared[rows]),
            "trust": (STUDENT_FREEDOM + d) / (STUDENT_FREEDOM + squared[rows]),
            "output": np.array(table.outputs.names)[worst],
            "observed": table.y[rows, worst],
            "predicted": predicted[rows, worst],
        }
    )


def _predictions(selection: Selection) -> tuple[Floats, Floats]:
    """Each row's prediction, held out if it was scored, since a fit bends to outliers it has seen.

    The second array is how many noise deviations each prediction's error should have: a row at the
    edge of the inputs is hard to predict, which is no fault of its outputs.
    """
    table, trained, scores = selection._table, selection.model._trained, selection._model_scores
    predicted, doubt = trained.predictor.predict(table.x), np.ones(len(table))
    scored = scores.tally.rows
    predicted[scored] = scores.tally.by_row(scores.predictions)
    if scores.held_out:
        whole, function = (
            np.einsum("kii->ki", scores.held_out.forecast.covariance(noise=n))
            for n in (True, False)
        )
        # Each fold's own noise: that of a fold is least where its held-out rows are furthest off.
        by_fold = np.split(whole - function, scores.held_out.fold_sizes.cumsum()[:-1])
        noise = np.vstack([np.broadcast_to(own.mean(axis=0), own.shape) for own in by_fold])
        doubt[scored] = np.sqrt(scores.tally.by_row((whole / noise).mean(axis=1)))
    return predicted, doubt


def _robust_scatter(errors: Floats) -> Floats:
    """Student's scale matrix about zero, sized so that the median distance is a Gaussian's."""
    from scipy.special import chdtri

    d, gaps = errors.shape[1], np.isnan(errors)
    floor = _LEAST_SCATTER**2 * np.eye(d)
    scatter = np.diag(np.nanmedian(errors**2, axis=0)) + floor
    for _ in range(_ROUNDS):
        trust = 1 / (STUDENT_FREEDOM + distance_as_if_complete(errors, scatter))
        if gaps.any():
            scatter = (
                native().scatter_across_gaps(errors * np.sqrt(trust / trust.mean())[:, None])
                + floor
            )
        else:
            scatter = (errors.T * trust) @ errors / trust.sum() + floor
        typical = np.median(distance_as_if_complete(errors, scatter))
        scatter = scatter * typical / chdtri(d, 0.5) + floor
    return np.asarray(scatter)
