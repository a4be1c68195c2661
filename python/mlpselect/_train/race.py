"""Scores the engines on shared folds, and spends more only where it is paying."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from mlpselect._engines import line_up
from mlpselect._engines.base import Searching
from mlpselect._errors import InputError
from mlpselect._findings import Finding
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.idle_inputs import idle_inputs_finding, without_idle_inputs
from mlpselect._selection.refits import Contender, Inputs
from mlpselect._spec.candidates import UNSKEW, Spec
from mlpselect._spec.options import complete
from mlpselect._train.recipe import FAR_BEHIND
from mlpselect._train.survey import Survey
from mlpselect._verdict.error_flags import heavy_tailed_outputs

# In an engine's units of work, which are counts, so that the result does not depend on the clock.
# A network of 1e7 takes under a second with its folds.
_FOR_SMALL_NETWORKS, _FOR_LARGER_NETWORKS, _FOR_IDLE_INPUTS = 1.5e7, 5e7, 5e6
# On a long table an engine works on a part of the rows, and its least cost is that much higher.
_LONG_TABLE, _LONG_ALLOWANCE = 2_000, 3.0
# A larger network pays where the error is mostly misfit. That needs little noise (in output
# deviations), and a smaller one that is not far behind the best (as a ratio of RMSE).
_LITTLE_NOISE, _WORTH_GROWING = 0.35, 2.0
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
        networks = self._enter(self._small_networks())
        if self._leave_out_idle_inputs(networks):
            networks = self._enter(self._small_networks())
        inputs = contest.training.standardised_for(self._completed(line_up.QUADRATIC)).inputs.width
        rows = min(max(len(table), _PROCESS_ROWS[0]), _PROCESS_ROWS[1])
        outputs = len(table.free_outputs)
        process = [line_up.PROCESS] * (rows * outputs <= _MOST_PROCESS_CELLS)
        each = self._affordable([line_up.FOR_EACH_OUTPUT] * (outputs > 1), _FOR_SMALL_NETWORKS)
        self._enter([line_up.SAMPLED, *each])
        self._enter([*[line_up.QUADRATIC] * (inputs <= _MOST_QUADRATIC_INPUTS), *process])
        self._hedge_the_unskewing(networks, process)
        self._allow_for_outliers()
        self._grow(networks)

    def _small_networks(self) -> list[Spec]:
        """The first may take a larger one's allowance, since all growth starts from it."""
        return (
            self._affordable(line_up.NETWORKS, _FOR_SMALL_NETWORKS)
            or self._affordable(line_up.NETWORKS[:1], _FOR_LARGER_NETWORKS)
            or self._affordable([line_up.CHEAPEST_NETWORK], _FOR_SMALL_NETWORKS)
        )

    def _hedge_the_unskewing(self, networks: Sequence[Entry], others: Sequence[Spec]) -> None:
        """Whether it helps turns on a few far rows, so the other choice competes too."""
        if networks and self._survey.is_skewed:
            steps = None if networks[0].spec.preprocess else UNSKEW
            twins = self._enter(self._small_networks()[:1], preprocess=steps)
            if twins and _error(twins[0]) < FAR_BEHIND * _error(networks[0]):
                self._enter(others, preprocess=steps)

    def _allow_for_outliers(self) -> None:
        """Noise that is only uneven looks heavy-tailed too, but the sampled network then leads."""
        best = min(self.parts, key=_error).fresh
        if not best or self.contest.options.noise or not heavy_tailed_outputs(best):
            return
        to_beat = max(map(_density, self.parts))
        robust = self._enter(self._affordable(line_up.FOR_OUTLIERS, _FOR_SMALL_NETWORKS))
        self.parts = [e for e in self.parts if e not in robust or _density(e) > to_beat]

    def _grow(self, networks: Sequence[Entry]) -> None:
        for larger in self._affordable(line_up.LARGER_NETWORKS, _FOR_LARGER_NETWORKS):
            least, own = min(map(_error, self.parts)), min(map(_error, networks), default=1.0)
            is_cheap = self._work(larger) < _FOR_IDLE_INPUTS
            if own > _WORTH_GROWING * least or (least > _LITTLE_NOISE and not is_cheap):
                break
            networks = self._enter([larger])
            if min(map(_error, networks), default=1.0) >= least:
                break

    def _completed(self, spec: Spec) -> Spec:
        spec = self._survey.applied_to(complete(spec, self.contest.options))
        return spec._but(inputs=self._inputs) if self._inputs else spec

    def _enter(self, specs: Sequence[Spec], **changes: Any) -> list[Entry]:
        completed = [self._completed(spec)._but(**changes) for spec in specs]
        entries = enter_all(self.contest, completed, self._inputs_by_fold)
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
        leaders = sorted(cheap, key=_density, reverse=True)[:2]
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


def enter_all(
    contest: Contest, specs: Sequence[Spec], inputs_by_fold: tuple[Inputs, ...] = ()
) -> list[Entry]:
    """Their folds share the threads, unless the time may run out before all are done."""
    if len(specs) > 1 and contest.options.time_budget is None:
        ready = [spec for spec in specs if not contest.describe(spec).obstacle]
        label = "Scoring " + " and ".join(spec._in_a_sentence for spec in ready)
        with suppress(InputError):  # `enter` finds whose it is
            contest.refit([Contender(spec, inputs_by_fold) for spec in ready], label)
    return [enter(contest, spec, inputs_by_fold) for spec in specs]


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


def _density(entry: Entry) -> float:
    assert entry.fresh
    return entry.fresh.u


def _error(entry: Entry) -> float:
    """The geometric mean of its RMSE, in output deviations."""
    assert entry.fresh
    return math.exp(-entry.fresh.merit("rmse"))
