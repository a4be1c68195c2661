"""select, fit and cross_validate."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._checks import MAX_CANDIDATES
from mlpselect._errors import InputError
from mlpselect._findings import Finding, as_flags, as_notices, warn_once
from mlpselect._fitted.model import Model
from mlpselect._models import check_options, kinds_of
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.driver import run
from mlpselect._runner.plans import OutOfTimeError, Plan
from mlpselect._selection import doubts
from mlpselect._selection.conclusion import (
    about_the_run,
    conclude,
    figures_of,
    model_of,
    needs_held_out_rows,
)
from mlpselect._selection.contest import Contest, required
from mlpselect._selection.ladder import Growth, compare_candidates
from mlpselect._selection.verdict import judge
from mlpselect._settings import (
    DATA,
    DECLARED,
    FITTING,
    RUNNING,
    SCORING,
    Options,
    complete,
    read_options,
)
from mlpselect._spec import CandidateLike, Network, Spec
from mlpselect._table.cells import declared_codes, without_codes
from mlpselect._table.doubts import discrete_outputs, reading_findings
from mlpselect._table.labels import left_out_findings, named_alike
from mlpselect._table.reading import numbers_of, read_pair, read_training_table, with_default_inputs
from mlpselect._table.schema import read_measured, unseen_findings
from mlpselect._table.table import Table, refuse_beyond, settle_limits
from mlpselect._table.values import refuse_codes
from mlpselect._validation.folds import Folds, explicit_if_splitter, forward_folds, fresh_folds

_ONLY_FOR_SCORES = ("time_budget", "refit", "subsample", "confirm", "criterion")


def select(
    X: Any,
    Y: Any,
    candidates: Iterable[CandidateLike] | Spec | int | None = None,
    *,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    weights: Any = None,
    limits: Any = None,
    **options: Any,
) -> Selection:
    """Compare networks by their held-out predictive density, and say which to use.

    Parameters
    ----------
    X : array, list or frame, shape (rows, inputs)
    Y : array, list, series or frame, shape (rows,) or (rows, outputs)
    candidates : iterable of Network, int or tuple, optional
        Such as ``range(8)`` or ``[0, 4, (6, 3)]``. By default the search grows networks until
        the score stops improving.
    test : (X, Y), optional
        Rows that take no part in the choice, and give `msep` and the other test figures.
    groups : array or frame of labels, or names of columns of X, optional
        Rows with the same labels, such as a sample's replicates, are held out together.
        By default the samples are found, for the fresh folds; ``"auto"`` uses them for the warm
        scores too, and False leaves all rows apart.
    weights : array, shape (rows,), or one number, optional
        Each row's relative importance, in the fit and in the scores.
    limits : mapping, optional
        For an output, the (low, high) that it cannot pass. Either may be None. The others get
        those that their values plainly keep to, unless the mapping is empty.
    **options
        See `Options`.

    Returns
    -------
    Selection

    Raises
    ------
    InputError
        If the data or an option cannot be used, or every candidate is saturated.

    Warns
    -----
    SelectionWarning
        Once, if the result has warnings that ask for a look.

    References
    ----------
    V. Rossi and J.-P. Vila, "Bayesian multioutput feedforward neural network comparison: a
    conjugate prior approach" (2006).

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(-2, 2, (200, 2))
    >>> y = np.tanh(3 * x[:, 0] - x[:, 1]) + 0.1 * rng.standard_normal(200)
    >>> select(x, y, range(4)).recommended.network
    Network(1)
    """
    given = read_arguments(X, Y, candidates, test, groups, weights, limits, options)
    selection = select_on_table(*given)
    warn_once(selection.warnings)
    return selection


def read_arguments(
    X: Any,
    Y: Any,
    candidates: Any,
    test: Any,
    groups: Any,
    weights: Any,
    limits: Any,
    options: Mapping[str, Any],
) -> tuple[Table, list[Spec] | None, Options, TestRows | None]:
    """The arguments of `select_on_table`, from those of `select`."""
    settings = with_default_inputs(X, groups, read_options(options))
    if settings.reduction and settings.components is None and candidates is None:
        settings = replace(settings, components="auto")
    specs = read_candidates(candidates, settings)
    check_options(specs, settings)
    template = specs or [Network(0, inputs=settings.inputs)]
    table = read_training_table(X, Y, template, settings, groups, weights, limits, test=test)
    return table, specs, settings, read_test(test, table, template, settings, limits)


def select_on_table(
    table: Table, specs: list[Spec] | None, settings: Options, test: TestRows | None = None
) -> Selection:
    return run(select_plan(table, specs, settings, test), settings)


def select_plan(
    table: Table,
    specs: list[Spec] | None,
    settings: Options,
    test: TestRows | None,
    is_brief: bool = False,
) -> Plan[Selection]:
    contest, growth, is_partial = Contest(table, settings, specs), Growth(), False
    try:
        if specs:
            yield from compare_candidates(contest, specs, growth)
        else:
            from mlpselect._selection.search import Search

            yield from Search(contest, growth).plan()
    except OutOfTimeError:
        is_partial = growth.is_cut_short = True
    contest.require_a_ranked_entry()
    return (yield from conclude(contest, judge(contest, growth), test, is_partial, is_brief))


def fit(
    X: Any,
    Y: Any,
    network: CandidateLike,
    *,
    groups: Any = None,
    weights: Any = None,
    limits: Any = None,
    **options: Any,
) -> Model:
    """Fit one network: search its modes, and mix them.

    Parameters
    ----------
    X, Y, weights, limits, **options
        As for `select`.
    network : Network, int or tuple
        Such as ``4``, ``(6, 3)``, or ``0`` for the linear model.
    groups : optional
        As for `select`. Like the options for folds, it bears only on the calibration of error bars.

    Examples
    --------
    >>> model = fit([[0], [1], [2], [3], [4]], [0.1, 0.9, 2.1, 2.9, 4.0], 0)
    >>> model.predict([[2]]).round(2)
    array([2.])
    """
    settings = with_default_inputs(X, groups, read_options(options))
    if settings.components == "auto":
        raise InputError("components='auto' is a selection: use select, or give a number.")
    chosen = complete(network, settings)
    _require_a_model([chosen], settings)
    check_options([chosen], settings)
    table = read_training_table(X, Y, [chosen], settings, groups, weights, limits)
    settings = replace(settings, folds=explicit_if_splitter(settings.folds, table))
    new_folds = partial(fresh_folds, table, settings, kinds_of([chosen], settings))
    if settings.folds is not None or groups is not None:
        new_folds()  # refused now, and not at the first interval
    # With one fold that leaves nothing out, a network is saturated by all rows.
    nothing = [np.empty(0, np.intp)]
    contest = Contest(table, settings, [chosen], Folds.of(nothing, [np.arange(len(table))]))
    entry, found = contest.describe(chosen), []
    if entry.is_saturated:
        found = [
            Finding("saturated.fit", free=entry.size.free_weights, distinct=entry.distinct_rows)
        ]
    run(contest.fit([entry]), settings)
    if needs_held_out_rows(required(entry)):
        held_out = Contest(table, settings, [chosen], new_folds()).trial(
            [chosen], "Calibrating intervals"
        )
        # The error bars of a dated table come from its later rows, when they are first needed.
        setattr(entry, "warm" if forward_folds(table) else "fresh", *run(held_out, settings))
    found = found or [*entry.kind.findings(entry.fit, None)] or [*doubts.noise_free(entry.fit)]
    warn_once(as_notices([*found, *_unused_by_fit(options, settings), *reading_findings(table)]))
    return model_of(entry, settings)


def _unused_by_fit(given: Mapping[str, Any], settings: Options) -> Iterator[Finding]:
    """A whole `Options` that is passed on from a result asks for nothing in particular."""
    names = [name for name in _ONLY_FOR_SCORES if settings[name] != DECLARED[name].default]
    if names and not given.keys() >= DECLARED.keys():
        reason = "fit makes one whole fit, and scores nothing. Use select or cross_validate"
        yield Finding("unused_option", names=names, reason=reason)


def cross_validate(
    model: Model, X: Any, Y: Any, *, groups: Any = None, weights: Any = None, **options: Any
) -> Candidate:
    """Score one model's network on held-out rows, with the model's own fitting options.

    On the table that the model was fitted to, the refits start from its modes. On any other, its
    leading network is first fitted anew.

    Parameters
    ----------
    model : Model
    X, Y, groups, weights
        As for `select`.
    **options
        Those of `select` for folds, data and running, and `seed`. `confirm` is off by default,
        and `leave_out` is not taken over from the model.
    """
    if not isinstance(model, Model):
        raise InputError(f"model must be a Model from fit, select or load, not {model!r}.")
    trained, network = model._trained, model.network
    own = {
        n: v for n, v in model.options.items() if DECLARED[n].metadata["kind"] in (FITTING, DATA)
    }
    del own["leave_out"], own["order"]  # like the groups, they are said of one table
    given = {
        name: value
        for name, value in options.items()
        if name not in own or not np.array_equal(own[name], value)
    }
    base = Options(**own | {"confirm": False})
    base = read_options({"seed": given.pop("seed", base.seed)}, base=base)
    settings = read_options(given, (SCORING, DATA, RUNNING), base)
    network = complete(network, with_default_inputs(X, groups, settings))
    check_options([network], settings)
    table = read_training_table(
        X, Y, [network], settings, groups, weights, None if model.limits else {}
    )
    contest = Contest(table, settings, [network])
    contest.enter([entry := contest.describe(network)])

    def plan() -> Plan[None]:
        if settings.confirm or not contest.is_warm:
            yield from contest.score([entry], "Refitting on folds")
        if (
            table.fingerprint == trained.fingerprint
            and entry.kind.has_warm_refits
            and not entry.obstacle
        ):
            yield from contest.hold_out({entry: trained.predictor})
        yield from contest.fit([entry])

    run(plan(), settings)
    if not entry.is_saturated:
        required(entry)
    found = list(doubts.about_a_candidate(entry, discrete_outputs(table)))
    flags, scores = as_flags(found), entry.fresh or entry.warm
    warn_once(
        as_notices(
            [*found, *(f for f in about_the_run(contest, False, scores) if f.code not in flags)]
        )
    )
    return Candidate(label=str(network), flags=flags, **figures_of(entry, contest))


def read_candidates(candidates: Any, settings: Options) -> list[Spec] | None:
    if candidates is None:
        return None
    if isinstance(candidates, Spec | numbers.Integral) or hasattr(candidates, "fit"):
        candidates = [candidates]
    if not checks.is_list(candidates):
        raise InputError(
            f"candidates must be a list such as [0, 4, (6, 3)] or range(8), not {candidates!r}."
        )
    given = checks.at_most(MAX_CANDIDATES, "candidates", candidates)
    if not given:
        raise InputError("candidates is empty. Leave it out for an automatic search.")
    distinct: dict[object, Spec] = {}
    for spec in (complete(candidate, settings) for candidate in given):
        distinct.setdefault(spec._but(prior=None) if spec.prior == settings.prior else spec, spec)
    specs = list(distinct.values())
    _require_a_model(specs, settings)
    return specs


def read_test(
    test: Any,
    table: Table,
    specs: list[Spec],
    options: Options,
    limits: Any,
) -> TestRows | None:
    if test is None:
        return None
    used = sorted({column for network in specs for column in table.input_columns(network)})
    pair = read_pair(test)
    sources = table.inputs.match(pair[0], used)
    if pair[0].n_rows != pair[1].n_rows:
        raise InputError(f"test X has {pair[0].n_rows} rows but test Y has {pair[1].n_rows}.")
    codes = declared_codes(options.missing, *pair)
    X, Y = (without_codes(each, codes) for each in named_alike(pair, sources))
    # Without names, a number in leave_out counts the training rows.
    unwanted = set(map(str, options.leave_out or ()))
    is_kept = np.array([name not in unwanted for name in X.sample_names or [None] * X.n_rows])
    if not is_kept.any():
        raise InputError("leave_out names every test row.")
    found = [*left_out_findings(X, ~is_kept, "test ")]
    rows, X, Y = np.flatnonzero(is_kept), X.only(is_kept), Y.only(is_kept)
    x = table.inputs.read(X, "test X", used, gaps=table.is_filled is not None)
    y = (
        read_measured(table.outputs, Y, "test Y", table.free_outputs)
        if table.is_filled is not None
        else table.outputs.read(Y, "test Y")
    )
    found += unseen_findings(table.inputs, X, used)
    if codes != ():
        beside = numbers_of(table, table.given_x, table.y)[0]
        refuse_codes(*numbers_of(table, x, y), lambda row: f"test {X.place(row)}", beside)
    names = table.outputs.names
    if limits and (given := settle_limits(limits, names, y[:0])[0]) is not None:
        refuse_beyond(given, y, names, rows, X.sample_names, "test Y")
    return TestRows(x, y, rows, X.sample_names, as_notices(found))


def _require_a_model(specs: Sequence[Spec], settings: Options) -> None:
    if all(kind.is_yardstick for kind in kinds_of(specs, settings)):
        raise InputError(
            f"{specs[0]} can only be a yardstick, which is scored but never kept as the model. "
            "Give it to select beside a candidate such as 0, the linear model."
        )
