"""train: the best model for a table, with nothing to choose."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from mlpselect import _checks as checks
from mlpselect._engines import line_up
from mlpselect._errors import InputError
from mlpselect._findings import Finding, warn_once
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.runner import OutOfTimeError
from mlpselect._select import read_test
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import decide
from mlpselect._spec.candidates import Network, Spec
from mlpselect._spec.options import DECLARED, NOT_FOR_TRAIN, Options, complete, read_options
from mlpselect._table.reading import read_training_table, with_default_inputs
from mlpselect._table.table import Table
from mlpselect._train.race import Race, enter
from mlpselect._train.result import judge_blend
from mlpselect._train.spectral import train_on_spectra, with_spectrum
from mlpselect._train.survey import survey
from mlpselect._train.trust import with_trust
from mlpselect._verdict.conclusion import conclude

# Folds for tables of up to so many samples. A small table cannot spare many rows, and a long one
# shows its error on few folds.
_SMALL_DESIGN, _SMALL_TABLE = 24, 100
_FOLDS = ((_SMALL_DESIGN, _SMALL_DESIGN), (_SMALL_TABLE, 10), (3_000, 5))
_FOLDS_OF_A_LONG_TABLE = 3


def train(
    X: Any,
    Y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    weights: Any = None,
    limits: Mapping[str | int, tuple[float | None, float | None]] | None = None,
    **options: Any,
) -> Selection:
    """Fit the model that predicts best, with error bars for each row, and nothing to choose.

    It blends networks, a Gaussian process and polynomials by their errors on shared folds, unless a
    linear model does as well. Inputs and outputs may have missing values.

    Parameters
    ----------
    X, Y, test, groups, weights, limits
        As for `select`.
    **options
        Those of `select` for the data, the folds and the running, and `seed`. Giving `inputs`,
        `preprocess`, `components`, `transform` or `noise` settles what it would otherwise choose.

    Returns
    -------
    Selection
        `model` is the one to use, and `baseline` the linear model that it is measured against.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (120, 2))
    >>> y = np.sin(2 * x[:, 0]) * x[:, 1] + 0.1 * rng.standard_normal(120)
    >>> train(x, y).model.predict([[0.8, 1.0]]).round()
    array([1.])
    """
    table, settings, test_rows = read_train_arguments(X, Y, test, groups, weights, limits, options)
    selection = train_on_table(table, settings, test_rows)
    warn_once(selection.warnings)
    return selection


def read_train_arguments(
    X: Any, Y: Any, test: Any, groups: Any, weights: Any, limits: Any, options: Mapping[str, Any]
) -> tuple[Table, Options, TestRows | None]:
    defaults: dict[str, Any] = {name: DECLARED[name].default for name in NOT_FOR_TRAIN}
    settings = replace(read_options(options), **defaults)
    settings = with_default_inputs(X, groups, settings)
    if settings.reduction and settings.components is None:
        settings = replace(settings, components="auto")
    template: list[Spec] = [Network(0, inputs=settings.inputs)]
    table = read_training_table(
        X, Y, template, settings, groups, weights, limits, allows_gaps=True, test=test
    ).noting(*_unused(options))
    return table, settings, read_test(test, table, template, settings, limits)


def train_on_table(table: Table, settings: Options, test: TestRows | None = None) -> Selection:
    samples = int(table.sample_numbers.max()) + 1
    count = next((count for most, count in _FOLDS if samples <= most), _FOLDS_OF_A_LONG_TABLE)
    folds = max(min(count, samples), 2) if settings.folds is None else settings.folds
    settings = replace(settings, folds=folds, refit="fresh", repeats=settings.repeats or 1)
    contest = Contest(with_spectrum(table, settings), settings, line_up.LINEAR)
    contest.has_light_folds = True
    if contest.table.spectrum:
        return train_on_spectra(contest, test, ())
    no_bands = Finding("unused_option", names=["bands"], reason="no spectrum was found")
    found = [no_bands] if settings.bands else []
    looked = survey(contest)
    if table.has_filled_inputs:
        contest = with_trust(contest, looked.applied_to(complete(line_up.PILOT, settings)))
    # The yardstick is a straight line through the columns as they are.
    lines = [*line_up.LINEAR, *[line_up.FOR_WIDE_TABLES] * looked.is_wide]
    specs = [looked.for_a_line(complete(spec, settings)) for spec in lines]
    scored = [entry for spec in specs if (entry := enter(contest, spec)).has_finite_score]
    contest.require_a_ranked_entry()
    race, is_partial = Race(contest, looked), False
    contest.runner.may_stop = True
    try:
        race.run()
    except OutOfTimeError:
        is_partial = True
    contest.runner.may_stop = False
    findings = [*found, *looked.findings, *race.findings]
    judgement = judge_blend(
        contest, _best_line(scored), race.parts, findings, is_partial=is_partial
    )
    return conclude(contest, judgement, test, is_partial)


def check_train_keywords(train: Any, candidates: Any) -> bool:
    """For the functions that run `select` unless `train` is set."""
    if (is_train := checks.yes_or_no("train", train)) and candidates is not None:
        raise InputError("train picks its own candidates. Leave them out, or leave train out.")
    return is_train


def _best_line(entries: Sequence[Entry]) -> Entry:
    return decide({entry: entry.fresh for entry in entries if entry.fresh}, "rmse").chosen


def _unused(given: Mapping[str, Any]) -> Iterator[Finding]:
    names = [
        name for name in NOT_FOR_TRAIN if given.get(name) not in (None, DECLARED[name].default)
    ]
    if names and not given.keys() >= DECLARED.keys():
        yield Finding("unused_option", names=names, reason="train sets that itself. Use select")
