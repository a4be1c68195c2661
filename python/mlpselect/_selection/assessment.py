"""assess: the whole selection, rerun on outer folds."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices, frozen
from mlpselect._checks import MAX_OUTER_FOLDS
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, as_notices, warn_once
from mlpselect._fitted.prediction import interval
from mlpselect._models import as_used
from mlpselect._result.assessment import Assessment, OuterFold
from mlpselect._result.selection import Selection
from mlpselect._selection import doubts
from mlpselect._selection.conclusion import FORWARD
from mlpselect._selection.select import read_arguments, select_on_table
from mlpselect._selection.train import check_train_keywords, read_train_arguments, train_on_table
from mlpselect._settings import DECLARED, Options
from mlpselect._spec import CandidateLike, Network, Spec
from mlpselect._table.doubts import leak_findings, reading_findings, untested_findings
from mlpselect._table.table import Table, usable_part
from mlpselect._validation.folds import Folds, explicit_if_splitter, scoring_folds
from mlpselect._validation.scores import Scores, Tally

# Warnings of the inner selections that also bear on the figures of the outer folds.
_ON_READING = (
    "dropped_rows",
    "left_out",
    "missing_outputs",
    "replicates_grouped",
    "unused_option",
    "limits_inferred",
    "ordered",
    "not_inputs",
    "failed_runs",
)
_PASSED_ON = ("partial", "few_distinct_outputs", "few_values_allowed", "noise_free")


@dataclass(frozen=True, eq=False)
class _Trial:
    """One outer fold's entries, for each row that it scored."""

    fold: OuterFold
    scores: Scores
    lower: Floats
    upper: Floats
    notices: tuple[Notice, ...]
    forward: Scores | None


def assess(
    X: Any,
    Y: Any,
    candidates: Iterable[CandidateLike] | Spec | int | None = None,
    *,
    outer_folds: Any = 5,
    level: float = 0.95,
    groups: Any = None,
    weights: Any = None,
    train: bool = False,
    limits: Any = None,
    **options: Any,
) -> Assessment:
    """Measure how well the model of `select` or `train` predicts rows that had no part in a choice.

    The best of many scores is flattered by having won. Here the whole selection is run once for
    each outer fold, without that fold's rows, and its model is then scored on them.

    Parameters
    ----------
    X, Y, candidates, groups, weights, limits, **options
        As for `select`. `groups`, `shuffle` and `seed` also shape the outer folds. `folds` is for
        the inner ones, and cannot list rows. `time_budget` is shared among the outer folds.
    outer_folds : int, "loo", a scikit-learn splitter, or (train, test) pairs of row positions
    train : bool
        Measure `train` in place of `select`. It takes no candidates.
    level : float
        The probability of the intervals whose coverage is measured.

    Returns
    -------
    Assessment

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (200, 2))
    >>> y = np.tanh(3 * x[:, 0] - x[:, 1]) + 0.1 * rng.standard_normal(200)
    >>> assess(x, y, range(3)).rmse.round(1)
    array([0.1])
    """
    level = checks.probability("level", level)
    specs = None
    if check_train_keywords(train, candidates):
        table, settings, _ = read_train_arguments(X, Y, None, groups, weights, limits, options)
    else:
        table, specs, settings, _ = read_arguments(
            X, Y, candidates, None, groups, weights, limits, options
        )

    if isinstance(settings.folds, tuple):
        raise InputError(
            "folds lists rows of the whole table, but each outer fold selects on a part of it. "
            "Give those pairs as outer_folds, and folds as a number, 'loo' or a splitter."
        )
    outer_folds = DECLARED["folds"].metadata["check"]("outer_folds", outer_folds)
    folds = _outer_folds(table, outer_folds, settings)

    trials, deadline = [], time.monotonic() + (settings.time_budget or 0)
    for fold in range(len(folds)):
        share = max((deadline - time.monotonic()) / (len(folds) - fold), 1e-3)
        own = replace(settings, time_budget=settings.time_budget and share)
        try:
            training = usable_part(table, folds.training_rows(fold, len(table)))
            if not np.array_equal(training.free_outputs, table.free_outputs):
                raise InputError(
                    "the outputs are linearly dependent, as they are not in the whole table. Use "
                    "more outer folds, or fewer outputs."
                )
            selection = (
                train_on_table(training, own) if train else select_on_table(training, specs, own)
            )
            trials.append(_trial(selection, table, folds.scored[fold], level))
        except InputError as error:
            raise InputError(f"in outer fold {fold + 1} of {len(folds)}, {error}") from None
    densities = np.concatenate([trial.scores.log_densities for trial in trials])
    predictions = np.concatenate([trial.scores.predictions for trial in trials])
    scores = Scores(Tally(table, folds.scored.rows), densities, predictions, predictions)
    template = specs or [Network(0, inputs=settings.inputs)]
    columns = sorted(table.input_columns(*template))
    flags = [*doubts.few_rows_dominate(scores, settings.noise), *doubts.few_units(scores)]
    if doubts.separates_neighbours(table, outer_folds, settings.shuffle):
        flags += doubts.serial_errors(scores)
    flags += leak_findings(table, columns)
    if isinstance(outer_folds, int | str):
        flags += (
            each for each in untested_findings(table, columns, True) if each.code == "designed"
        )
    notices = (
        *_inner_notices(trials),
        *as_notices([*flags, *reading_findings(table)]),
    )
    warn_once(notices)
    return _summarise(
        scores,
        trials,
        columns,
        settings._without_executor() if train else as_used(settings, specs),
        level,
        notices,
    )


def _outer_folds(table: Table, given: Any, settings: Options) -> Folds:
    try:
        outer = replace(settings, folds=explicit_if_splitter(given, table))
        folds = scoring_folds(table, replace(outer, repeats=1, subsample=None), ())
    except InputError as error:
        raise InputError(f"outer_folds cannot be used: {error}") from None
    if len(folds) > MAX_OUTER_FOLDS:
        raise InputError(f"there are {len(folds):,} outer folds; the limit is {MAX_OUTER_FOLDS:,}.")
    folds.require_outputs(table)
    return folds


def _trial(selection: Selection, table: Table, rows: Indices, level: float) -> _Trial:
    trained, x = selection.model._trained, table.given_x[rows]
    x = trained.inputs.with_flags(x)
    predictions = trained.predictor.predict(x)
    own = Scores(
        Tally(table, rows),
        trained.predictor.log_density(x, table.y[rows]),
        predictions,
        predictions,
    )
    codes = (notice.code for notice in selection.warnings if notice.code not in _ON_READING)
    summary = OuterFold(
        rows=frozen(table.source_rows[rows]),
        network=selection.recommended.network,
        label=selection.recommended.label,
        stated_log_density=selection._model_scores.u,
        log_density=own.u,
        rmse=frozen(own.rmse),
        warning_codes=tuple(dict.fromkeys(codes)),
    )
    bounds = interval(trained, x, level)
    return _Trial(summary, own, *bounds, selection.warnings, selection._further.get(FORWARD))


def _summarise(
    scores: Scores,
    trials: Sequence[_Trial],
    columns: Sequence[int],
    settings: Options,
    level: float,
    notices: tuple[Notice, ...],
) -> Assessment:
    def standard_errors(by_row: Floats) -> Floats:
        return np.array([tally.standard_error(column, j) for j, column in enumerate(by_row.T)])

    tally, table = scores.tally, scores.tally.table
    lower = np.concatenate([trial.lower for trial in trials])
    upper = np.concatenate([trial.upper for trial in trials])
    y = table.y[tally.entry_rows]
    inside = tally.by_row(((lower <= y) & (y <= upper)).astype(float))
    # Squared errors are in units of each output's variance; sqrt's slope carries their error over.
    mean_square = tally.means(scores.squared_errors)
    slope = 0.5 / np.sqrt(np.clip(mean_square, np.finfo(float).tiny, np.finfo(float).max))
    variance = tally.means(tally.squared_deviations)
    unexplained = np.divide(mean_square, variance, out=variance * math.nan, where=variance > 0)
    predictions = tally.by_row(scores.predictions)
    return Assessment(
        log_density=scores.u,
        log_density_se=scores.u_se,
        rmse=frozen(scores.rmse),
        rmse_se=frozen(standard_errors(scores.squared_errors) * slope * table.output_scale),
        r_squared=frozen(1 - unexplained),
        coverage=frozen(np.minimum(tally.means(inside), 1)),
        # No miss is no proof: the error is at least that of one miss.
        coverage_se=frozen(np.maximum(standard_errors(inside), 1 / tally.measured.sum(axis=0))),
        interval_width=frozen(tally.shares @ tally.by_row(upper - lower)),
        level=level,
        folds=tuple(trial.fold for trial in trials),
        rows=frozen(table.source_rows[tally.rows]),
        pointwise_log_density=frozen(scores.pointwise),
        predictions=frozen(predictions[:, 0] if table.outputs.flat else predictions),
        n_rows=len(table),
        input_names=tuple(table.inputs.names[j] for j in columns),
        output_names=table.outputs.names,
        partial=any("partial" in trial.fold.warning_codes for trial in trials),
        warnings=notices,
        options=settings,
        _n_groups=None if table.groups is None else int(table.groups.max()) + 1,
    )


def _inner_notices(trials: Sequence[_Trial]) -> Iterator[Notice]:
    counts = Counter(code for trial in trials for code in trial.fold.warning_codes)
    messages = {notice.code: notice for trial in trials for notice in trial.notices}
    if later := [trial.forward.rmse for trial in trials if trial.forward]:
        rmse = [f"{each:.3g}" for each in np.mean(later, axis=0)]
        yield Finding("later_rows", rmse=rmse).notice()
    for code in filter(counts.__contains__, _PASSED_ON):
        yield Notice(f"In {counts[code]} of {len(trials)} outer folds: {messages[code]}", code)
