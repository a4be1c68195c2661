"""train: the best model for a table, with nothing to choose."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Bools
from mlpselect._errors import InputError
from mlpselect._findings import Finding, warn_once
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.driver import run
from mlpselect._runner.plans import OutOfTimeError, Plan
from mlpselect._selection import doubts, line_up
from mlpselect._selection.blending import judge_blend
from mlpselect._selection.conclusion import conclude
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import decide
from mlpselect._selection.designed import adequate_quadratics, judge_design
from mlpselect._selection.inputs import (
    components_finding,
    idle_inputs_finding,
    is_wide,
    with_flags,
    without_idle_inputs,
)
from mlpselect._selection.select import read_test
from mlpselect._selection.survey import choose_transforms, reduction_for, with_trust
from mlpselect._settings import DECLARED, NOT_FOR_TRAIN, Options, complete, read_options
from mlpselect._spec import UNSKEW, Network, Spec
from mlpselect._table.design import without_blocks
from mlpselect._table.reading import read_blocks, read_training_table, with_default_inputs
from mlpselect._table.spectrum import Spectrum
from mlpselect._table.table import Table

# Folds for tables of up to so many samples. A small table cannot spare many rows, and a long one
# shows its error on few folds.
_SMALL_DESIGN, _SMALL_TABLE = 24, 100
_FOLDS = ((_SMALL_DESIGN, _SMALL_DESIGN), (_SMALL_TABLE, 10), (3_000, 5))
_FOLDS_OF_A_LONG_TABLE = 3

# On a long table a model works on a part of the rows, and its least cost is that much higher.
_LONG_TABLE, _LONG_ALLOWANCE = 2_000, 3.0
# A larger network pays where the error is mostly misfit. That needs little noise (in output
# deviations), and a smaller one that is not far behind the best (as a ratio of RMSE).
_LITTLE_NOISE, _WORTH_GROWING = 0.35, 2.0
# Up to so many rows the fits are brief, and a network grows only if it leads.
_FEW_ROWS = 200
# A Gaussian process is fitted for each output. Its cost is about even in rows between these.
_PROCESS_ROWS, _MOST_PROCESS_CELLS = (300, 3_000), 4_000
_FEWEST_INPUTS_TO_PRUNE = 4
_DESIGN_LEVELS = 5  # of a factor in a central composite design

# The networks switch idle components off, so the count need only be enough, and affordable.
_COMPONENTS, _ROWS_PER_COMPONENT = 20, 4
# On fewer samples a wide network has nothing to add to a process, and takes most of the time.
_SAMPLES_FOR_A_WIDE_NETWORK = 100


def train(
    X: Any,
    Y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    groups: Any = None,
    weights: Any = None,
    limits: Mapping[str | int, tuple[float | None, float | None]] | None = None,
    blocks: Any = None,
    **options: Any,
) -> Selection:
    """Fit the model that predicts best, with error bars for each row, and nothing to choose.

    It blends networks, a Gaussian process and polynomials by their errors on shared folds,
    unless a linear model does as well. Inputs and outputs may have missing values.

    Parameters
    ----------
    X, Y, test, groups, weights, limits
        As for `select`.
    blocks : optional
        Each run's day or batch, given as `groups` is. Each block's shift is fitted and taken out
        of its results, so predictions are for the average block.
    **options
        Those of `select` for the data, the folds and the running, and `seed`. Giving `inputs`,
        `preprocess`, `components`, `transform` or `noise` settles what it would otherwise
        choose.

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
    table, settings, test_rows = read_train_arguments(
        X, Y, test, groups, weights, limits, options, blocks
    )
    selection = train_on_table(table, settings, test_rows)
    warn_once(selection.warnings)
    return selection


def read_train_arguments(
    X: Any,
    Y: Any,
    test: Any,
    groups: Any,
    weights: Any,
    limits: Any,
    options: Mapping[str, Any],
    blocks: Any = None,
) -> tuple[Table, Options, TestRows | None]:
    defaults: dict[str, Any] = {name: DECLARED[name].default for name in NOT_FOR_TRAIN}
    settings = replace(read_options(options), **defaults)
    settings = with_default_inputs(X, groups, settings)
    if blocks is not None:
        blocks, settings = read_blocks(X, blocks, settings)
    if settings.reduction and settings.components is None:
        settings = replace(settings, components="auto")
    template: list[Spec] = [Network(0, inputs=settings.inputs)]
    table = read_training_table(
        X, Y, template, settings, groups, weights, limits, allows_gaps=True, test=test
    ).noting(*_unused(options))
    if blocks is not None:
        table = without_blocks(table, table.input_columns(*template), blocks[table.source_rows])
    return table, settings, read_test(test, table, template, settings, limits)


def check_train_keywords(train: Any, candidates: Any) -> bool:
    """Whether to run `train`, for the functions that run `select` unless that is set."""
    if (is_train := checks.yes_or_no("train", train)) and candidates is not None:
        raise InputError("train picks its own candidates. Leave them out, or leave train out.")
    return is_train


def _unused(given: Mapping[str, Any]) -> Iterator[Finding]:
    names = [
        name for name in NOT_FOR_TRAIN if given.get(name) not in (None, DECLARED[name].default)
    ]
    if names and not given.keys() >= DECLARED.keys():
        yield Finding("unused_option", names=names, reason="train sets that itself. Use select")


def train_on_table(table: Table, settings: Options, test: TestRows | None = None) -> Selection:
    return run(train_plan(table, settings, test), settings)


def train_plan(
    table: Table, settings: Options, test: TestRows | None, is_brief: bool = False
) -> Plan[Selection]:
    count = next(
        (count for most, count in _FOLDS if table.n_samples <= most), _FOLDS_OF_A_LONG_TABLE
    )
    folds = max(min(count, table.n_samples), 2) if settings.folds is None else settings.folds
    settings = replace(settings, folds=folds, refit="fresh", repeats=settings.repeats or 1)
    if table.has_many_outputs:
        from mlpselect._selection.many_outputs import many_outputs_plan

        return (yield from many_outputs_plan(table, settings, test, is_brief, train_plan))
    # Unskewing treats each column apart, so asking for it says that they are no spectrum.
    if UNSKEW not in (settings.preprocess or ()):
        table = replace(table, spectrum=table.found_spectrum)
    has_steps = table.spectrum or Network(0, preprocess=settings.preprocess)._spectral_steps
    table = replace(table, pools_levels=any(table.inputs.levels) and not has_steps)
    race, is_partial = _Race(table, settings), False
    if equations := adequate_quadratics(table, settings):
        verdict = yield from judge_design(race.contest, equations)
        return (yield from conclude(race.contest, verdict, test, is_partial, is_brief))
    try:
        yield from race.on_spectra(table.spectrum) if table.spectrum else race.on_columns()
    except OutOfTimeError:
        is_partial = True
    race.contest.may_stop = False
    test = test and test._replace(x=race.contest.table.inputs.with_flags(test.x))
    verdict = yield from judge_blend(
        race.contest, race.baseline, race.parts, race.findings, is_partial
    )
    return (yield from conclude(race.contest, verdict, test, is_partial, is_brief))


class _Race:
    """Scores the line-up on shared folds, and spends more only where it is paying.

    Its entries get fresh scores only. Those that win weight are fitted to all rows later.
    """

    baseline: Entry

    def __init__(self, table: Table, options: Options) -> None:
        self._start(table, options)
        self.parts: list[Entry] = []
        self.findings: list[Finding] = []
        self._fields: dict[str, Any] = {}  # of every part
        self._views: list[dict[str, Any]] = [{}]  # each a way of reading the inputs, as fields
        self._columns_by_fold: Bools | None = None

    def on_columns(self) -> Plan[None]:
        table, options = self.contest.table, self.contest.options
        if options.bands:
            self.findings.append(
                Finding("unused_option", names=["bands"], reason="no spectrum was found")
            )
        # The columns as they are and their components compete, as far as each can be afforded.
        first = complete(line_up.SPARSE_LINE, options)
        has_many, reduced = is_wide(table, first), dict[str, Any]()
        if options.components == "auto" or (options.components is None and has_many):
            reduced = yield from reduction_for(self.contest)
            self.findings.append(components_finding(table, first._but(**reduced)))
        self._views = (
            [reduced] if options.components == "auto" else [{}, *[reduced] * bool(reduced)]
        )
        trials = [*self._of_the_best_view([line_up.CURVED_PROCESS, line_up.SHRUNK_LINE])]
        transform, chosen = yield from choose_transforms(self.contest, trials)
        self._fields["transform"], self.findings = transform, [*self.findings, *chosen]
        if table.has_filled_inputs:
            (spec,) = self._of_the_best_view(line_up.NETWORKS[:1])
            self._start((yield from with_flags(self.contest, spec)), options)
            self._start((yield from with_trust(self.contest, spec)), options)

        # The baseline is a straight line with no transform.
        lines = [*line_up.LINEAR, *[line_up.FOR_WIDE_TABLES] * has_many]
        plain = [_with(complete(spec, options), view) for view in self._views for spec in lines]
        if not options.time_budget:  # one wide stage keeps more threads busy than three
            early = [*plain, *self._parts_for([*lines, *self._small_networks()])]
            yield from self.contest.score([*map(self.contest.describe, early)], _scoring(early))
        yield from self._set_baseline(plain)
        linear = yield from self._add(lines)
        if not (transform or self.baseline in self.parts):  # a trend may be straight as it stands
            self.parts.append(self.baseline)
        self.findings += [] if options.preprocess else [*_unskewed(linear)][:1]
        networks = yield from self._add(self._small_networks())
        if (yield from self._leave_out_idle_inputs([*linear, *networks])):
            networks = yield from self._add(self._small_networks())
            yield from self._add(lines[:1])
        rows, outputs = np.clip(len(table), *_PROCESS_ROWS), len(table.free_outputs)
        processes = [line_up.CURVED_PROCESS, line_up.PROCESS] * int(
            rows * outputs <= _MOST_PROCESS_CELLS
        )
        # A curve has a kink at each of a design's few levels, where no held-out run could show it.
        if table.n_samples <= _SMALL_TABLE and all(
            len(set(x)) <= _DESIGN_LEVELS for x in table.x.T
        ):
            processes = processes[1:]
        each = self._affordable(
            [line_up.FOR_EACH_OUTPUT] * (outputs > 1), line_up.FOR_SMALL_NETWORKS
        )
        yield from self._add([line_up.SAMPLED, *each, line_up.QUADRATIC, *processes])
        yield from self._allow_for_outliers()
        yield from self._grow(networks)

    def on_spectra(self, spectrum: Spectrum) -> Plan[None]:
        contest, options, samples = self.contest, self.contest.options, self.contest.table.n_samples

        def pretreated(spec: Spec, which: int) -> Spec:
            spec = complete(spec, options)
            return (
                spec._but(preprocess=spectrum.pretreatments[which])
                if spec.preprocess is None
                else spec
            )

        self.findings.append(_spectrum_found(contest, spectrum))
        yield from self._set_baseline([complete(line_up.TUNED_PLS, options)])
        transform, chosen = yield from choose_transforms(
            contest, [pretreated(line_up.SPECTRAL_PILOT, 1)]
        )
        self._fields["transform"], self.findings = transform, [*self.findings, *chosen]
        specs: list[Spec] = [line_up.TUNED_PLS, line_up.BANDS]
        is_wide = samples >= _SAMPLES_FOR_A_WIDE_NETWORK
        # Components are scaled alike, which undoes most of a derivative. Two pretreatments that
        # have nothing in common give all the variety that there is.
        for which in [4, *[0] * is_wide] if options.components != "none" else ():
            spec = pretreated(line_up.SAMPLED if is_wide else line_up.SPECTRAL_NETWORK, which)
            if not isinstance(spec.components, int):
                count = min(_COMPONENTS, max(samples // _ROWS_PER_COMPONENT, 1))
                spanned = contest.training.standardised_for(
                    spec._but(components=count)
                ).inputs.width
                spec = spec._but(components=max(min(count, spanned), 1))
            specs.append(spec)
        yield from self._add(specs)

    def _start(self, table: Table, options: Options) -> None:
        self.contest = Contest(table, options, line_up.LINEAR)
        self.contest.has_light_folds = self.contest.fits_parts = True
        self.contest.is_brief = len(table) <= _FEW_ROWS and not table.spectrum

    def _set_baseline(self, specs: Sequence[Spec]) -> Plan[None]:
        """The best of these by RMSE. With it there is a verdict, so the time budget applies."""
        lines = yield from self._score(specs)
        self.contest.require_a_ranked_entry()
        self.baseline = decide({entry: entry.best_known for entry in lines}, "rmse").chosen
        self.contest.may_stop = True

    def _score(self, specs: Sequence[Spec]) -> Plan[list[Entry]]:
        """Enters the candidates, and returns those with a finite score."""
        contest = self.contest
        contest.enter(entries := [*map(self._entry, specs)])
        yield from contest.score(entries, _scoring(specs))
        for entry in entries:
            entry.needs_no_fit = True
        return [entry for entry in entries if entry.has_finite_score]

    def _add(self, specs: Sequence[Spec]) -> Plan[list[Entry]]:
        """Scores them as parts. They share the threads, unless the time may run out in between."""
        scored, own = [], self._parts_for(specs)
        for some in [[spec] for spec in own] if self.contest.options.time_budget else [own]:
            scored += yield from self._score(some)
            self.parts += [entry for entry in scored if entry not in self.parts]
        return scored

    def _parts_for(self, specs: Sequence[Spec]) -> list[Spec]:
        """Each of them under each view of the inputs that is narrow enough for it."""
        pairs = [(spec, self._completed(spec, view)) for view in self._views for spec in specs]
        return [
            own
            for spec, own in pairs
            if self._entry(own).seen
            and self._entry(own).data.inputs.width <= line_up.MOST_INPUTS.get(spec, math.inf)
        ]

    def _of_the_best_view(self, specs: Sequence[Spec]) -> list[Spec]:
        return [self._completed(spec, self._views[-1]) for spec in specs]

    def _completed(self, spec: Spec, view: Mapping[str, Any]) -> Spec:
        """With the fields of all parts, and for most of them with skewed columns evened out."""
        own = _with(complete(spec, self.contest.options), {**self._fields, **view})
        is_open = own.preprocess is None and not own.components and not self.contest.table.spectrum
        # Undoing a transform makes a trend exponential, which a skewed input's far rows would ride.
        as_they_are = line_up.NEVER_UNSKEWED + line_up.SELDOM_UNSKEWED * (not own.transform)
        if is_open and spec not in as_they_are:
            even = own._but(preprocess=UNSKEW)
            if (data := self._entry(even).seen) and data.inputs.warp:
                return even
        return own

    def _entry(self, spec: Spec) -> Entry:
        return self.contest.describe(spec, None if spec.components else self._columns_by_fold)

    def _work(self, spec: Spec) -> float:
        return self._entry(self._completed(spec, self._views[-1])).work

    def _affordable(self, specs: Sequence[Spec], allowance: float) -> list[Spec]:
        left, taken = (
            allowance * (_LONG_ALLOWANCE if len(self.contest.table) > _LONG_TABLE else 1),
            [],
        )
        for spec in specs:
            if (work := self._work(spec)) <= left:
                left -= work
                taken.append(spec)
        return taken

    def _small_networks(self) -> list[Spec]:
        """The first may take a larger one's allowance, since all growth starts from it."""
        return (
            self._affordable(line_up.NETWORKS, line_up.FOR_SMALL_NETWORKS)
            or self._affordable(line_up.NETWORKS[:1], line_up.FOR_LARGER_NETWORKS)
            or self._affordable([line_up.CHEAPEST_NETWORK], line_up.FOR_SMALL_NETWORKS)
        )

    def _leave_out_idle_inputs(self, entries: Sequence[Entry]) -> Plan[bool]:
        """If fewer inputs are clearly better, the later parts read those in place of all."""
        contest = self.contest
        ranking = [e for e in entries if e.kind.has_relevances and not e.spec.components]
        cheap = [e for e in ranking if e.is_linear or e.work <= line_up.FOR_IDLE_INPUTS]
        leaders = sorted(cheap, key=_density, reverse=True)[:2]
        if not leaders or contest.options.preprocess:
            return False
        if len(contest.table.input_columns(first := leaders[0].spec)) < _FEWEST_INPUTS_TO_PRUNE:
            return False
        if fewer := (yield from without_idle_inputs(contest, leaders)):
            self._views[0], self._columns_by_fold = (
                {"inputs": fewer.spec.inputs},
                fewer.columns_by_fold,
            )
            self.findings.append(idle_inputs_finding(contest.table, first, fewer.spec))
        return fewer is not None

    def _allow_for_outliers(self) -> Plan[None]:
        """Noise that is only uneven looks heavy-tailed too, but the sampled network then leads."""
        if not self.contest.options.noise and doubts.heavy_tailed_outputs(
            min(self.parts, key=_error).best_known
        ):
            to_beat = max(map(_density, self.parts))
            robust = yield from self._add(
                self._affordable(line_up.FOR_OUTLIERS, line_up.FOR_SMALL_NETWORKS)
            )
            self.parts = [e for e in self.parts if e not in robust or _density(e) > to_beat]

    def _grow(self, networks: Sequence[Entry]) -> Plan[None]:
        allowed = 1.0 if self.contest.is_brief else _WORTH_GROWING
        for larger in self._affordable(line_up.LARGER_NETWORKS, line_up.FOR_LARGER_NETWORKS):
            least, own = min(map(_error, self.parts)), min(map(_error, networks), default=1.0)
            is_cheap = self._work(larger) < line_up.FOR_IDLE_INPUTS
            if own > allowed * least or (least > _LITTLE_NOISE and not is_cheap):
                break
            networks = yield from self._add([larger])
            if min(map(_error, networks), default=1.0) >= least:
                break


def _spectrum_found(contest: Contest, spectrum: Spectrum) -> Finding:
    schema = contest.table.inputs
    owners = schema.owners[spectrum.columns]
    used = contest.table.input_columns(Network(0, inputs=contest.options.inputs))
    beside = [schema.names[j] for j in np.setdiff1d(used, owners)]
    return Finding(
        "spectrum_found.beside" if beside else "spectrum_found",
        count=len(spectrum),
        first=schema.names[owners[0]],
        last=schema.names[owners[-1]],
        names=beside,
    )


def _unskewed(entries: Sequence[Entry]) -> Iterator[Finding]:
    for data in (entry.data for entry in entries):
        if warp := data.inputs.warp:
            owners = data.table.inputs.owners[data.inputs.columns[warp.power != 1]]
            yield Finding("inputs_unskewed", names=[data.table.inputs.names[j] for j in owners])


def _with(spec: Spec, fields: Mapping[str, Any]) -> Spec:
    """With those of the fields that it has."""
    return spec._but(**{name: v for name, v in fields.items() if v and name in spec._options()})


def _scoring(specs: Sequence[Spec]) -> str:
    return "Scoring " + " and ".join(dict.fromkeys(spec._in_a_sentence for spec in specs))


def _density(entry: Entry) -> float:
    return entry.best_known.u


def _error(entry: Entry) -> float:
    """The geometric mean of its RMSE, in output deviations."""
    return math.exp(-entry.best_known.merit("rmse"))
