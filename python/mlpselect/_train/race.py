"""Scores the engines on shared folds, and spends more only where it is paying."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from mlpselect._engines import line_up
from mlpselect._engines.base import Searching
from mlpselect._errors import InputError
from mlpselect._findings.finding import Finding
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.idle_inputs import idle_inputs_finding, without_idle_inputs
from mlpselect._selection.refits import Inputs
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import complete
from mlpselect._train.survey import Survey
from mlpselect._verdict.error_flags import heavy_tailed_outputs

# In an engine's units of work, which are counts, so that the result does not depend on the clock.
# A network of 1e7 takes about three seconds with its folds.
_FOR_SMALL_NETWORKS, _FOR_LARGER_NETWORKS, _FOR_IDLE_INPUTS = 1.5e7, 5e7, 5e6
# On a long table an engine works on a part of the rows, and its least cost is that much higher.
_LONG_TABLE, _LONG_ALLOWANCE = 2_000, 3.0
# A larger network pays where the error is mostly misfit. That needs little noise (in output
# deviations), and a smaller one that is not far behind the best (as a ratio of RMSE).
_LITTLE_NOISE, _NOT_FAR_BEHIND = 0.35, 1.5
# A Gaussian process is fitted for each output. Its cost is about even in rows between these.
_PROCESS_ROWS, _MOST_PROCESS_CELLS = (300, 3_000), 4_000
_MOST_QUADRATIC_INPUTS = 20  # 230 terms
_FEWEST_INPUTS_TO_PRUNE = 4


class Race:
    """Its entries get fresh scores only. Those that win weight are fitted to all rows later."""

    def __init__(self, contest: Contest, survey: Survey) -> None:
        self.contest, self._survey = contest, survey
        self.parts: list[Entry] = []
        self.findings: list[Finding] = []
        self._inputs: Inputs | None = None  # once idle ones are left out
        self._inputs_by_fold: tuple[Inputs, ...] = ()
        self._scale = _LONG_ALLOWANCE if len(contest.table) > _LONG_TABLE else 1.0

    def run(self) -> None:
        contest, table = self.contest, self.contest.table
        self._enter([*line_up.LINEAR, *[line_up.FOR_WIDE_TABLES] * self._survey.is_wide])
        networks = self._enter(self._affordable(line_up.NETWORKS, _FOR_SMALL_NETWORKS))
        if self._leave_out_idle_inputs(networks):
            networks = self._enter(self._affordable(line_up.NETWORKS, _FOR_SMALL_NETWORKS))
        self._enter([line_up.SAMPLED])
        inputs = contest.training.standardised_for(self._completed(line_up.QUADRATIC)).inputs.width
        rows = min(max(len(table), _PROCESS_ROWS[0]), _PROCESS_ROWS[1])
        self._enter(
            [line_up.QUADRATIC] * (inputs <= _MOST_QUADRATIC_INPUTS)
            + [line_up.PROCESS] * (rows * len(table.free_outputs) <= _MOST_PROCESS_CELLS)
        )
        best = min(self.parts, key=_error).fresh
        names = heavy_tailed_outputs(best) if best and not contest.options.noise else []
        if names and self._enter(self._affordable([line_up.FOR_OUTLIERS], _FOR_SMALL_NETWORKS)):
            self.findings.append(Finding("outliers_allowed", names=names))
        for larger in self._affordable(line_up.LARGER_NETWORKS, _FOR_LARGER_NETWORKS):
            least, own = min(map(_error, self.parts)), min(map(_error, networks), default=1.0)
            is_cheap = self._work(larger) < _FOR_IDLE_INPUTS
            if own > _NOT_FAR_BEHIND * least or (least > _LITTLE_NOISE and not is_cheap):
                break
            networks = self._enter([larger])
            if min(map(_error, networks), default=1.0) >= least:
                break

    def _completed(self, spec: Spec) -> Spec:
        spec = self._survey.applied_to(complete(spec, self.contest.options))
        return spec._but(inputs=self._inputs) if self._inputs else spec

    def _enter(self, specs: Sequence[Spec]) -> list[Entry]:
        entries = [enter(self.contest, self._completed(s), self._inputs_by_fold) for s in specs]
        scored = [entry for entry in entries if entry.has_finite_score]
        self.parts += [entry for entry in scored if entry not in self.parts]
        return scored

    def _work(self, spec: Spec) -> float:
        entry = self.contest.describe(self._completed(spec))
        if entry.obstacle or not isinstance(entry.engine, Searching):
            return float("inf")
        return entry.engine.work(entry.spec, self.contest.training.standardised_for(entry.spec))

    def _affordable(self, specs: Sequence[Spec], allowance: float) -> list[Spec]:
        left, taken = allowance * self._scale, []
        for spec in specs:
            if (work := self._work(spec)) <= left:
                left -= work
                taken.append(spec)
        return taken

    def _leave_out_idle_inputs(self, networks: Sequence[Entry]) -> bool:
        cheap = [entry for entry in networks if self._work(entry.spec) <= _FOR_IDLE_INPUTS]
        leaders = sorted(cheap, key=lambda entry: -entry.fresh.u if entry.fresh else 0)[:2]
        contest = self.contest
        if not leaders or isinstance((first := leaders[0].spec).components, int):
            return False
        if (
            len(contest.table.input_columns(first)) < _FEWEST_INPUTS_TO_PRUNE
            or contest.options.preprocess
        ):
            return False
        fit_to_all_rows(contest, leaders)
        if (fewer := without_idle_inputs(contest, leaders)) is None:
            return False
        self._inputs, self._inputs_by_fold = fewer.spec.inputs, fewer.inputs_by_fold
        self.findings.append(idle_inputs_finding(contest, first, fewer.spec))
        return True


def enter(contest: Contest, spec: Spec, inputs_by_fold: tuple[Inputs, ...] = ()) -> Entry:
    if known := [entry for entry in contest.entries if entry.spec == spec]:
        return known[0]
    entry = replace(contest.describe(spec), inputs_by_fold=inputs_by_fold)
    contest.entries.append(entry)
    if not entry.obstacle:
        try:
            contest.confirm([entry], f"Scoring {spec._in_a_sentence}")
            entry.is_passed_over = True
        except InputError as error:
            entry.obstacle = Finding("not_fitted", reason=error)
    return entry


def fit_to_all_rows(contest: Contest, entries: Sequence[Entry]) -> None:
    waiting = [entry for entry in entries if entry.fitted is None]
    for entry, fitted in zip(
        waiting, contest.fit([e.spec for e in waiting], "Fitting"), strict=True
    ):
        entry.fitted, entry.is_passed_over = fitted, False


def _error(entry: Entry) -> float:
    """The geometric mean of its RMSE, in output deviations."""
    assert entry.fresh
    return math.exp(-entry.fresh.merit("rmse"))
