"""The plans of `select`: up the ladders of the caller's networks, or of an automatic search."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._findings import Finding
from mlpselect._models import kind_named, kind_of
from mlpselect._models.training import spectrum_read_by
from mlpselect._runner.plans import Plan
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import decide
from mlpselect._selection.inputs import (
    CHOOSING,
    complete_components,
    components_finding,
    count_of,
    idle_inputs_finding,
    is_wide,
    reductions_to_try,
    with_best_count,
    without_idle_inputs,
)
from mlpselect._settings import complete
from mlpselect._spec import Spec

# One or two units may gain nothing where three do, so a ladder ends only two sizes past its best.
_PATIENCE = 2
# A gain that is worth work past the allowance: in standard errors, and in U, where it stands for
# errors 5% smaller. Many rows make trifles significant.
_CLEAR_ERRORS, _CLEAR_GAIN = 3.0, 0.05
# Kinds and numbers of components are compared on one network, of at most this many units.
_TRIAL_UNITS = 5

_NO_GAIN = "U had stopped improving"
_SATURATION = "a wider network would have too many weights for the rows"
_TOO_COSTLY = "a wider network would take too long"
_WIDEST = "the search goes no wider"
_LIMITS = (_TOO_COSTLY, _WIDEST)


@dataclass
class Growth:
    """What the search has to tell. It is filled in as it goes, in case the time budget ends it."""

    stopped: str | None = None
    findings: tuple[Finding, ...] = ()
    cut_short: tuple[Entry, ...] = ()  # the last of each ladder that a limit ended, not the score
    met_saturation: bool = False  # too few rows kept networks from the inputs or units they needed
    is_cut_short: bool = False  # by work, width or time, before three units or while U still rose


def compare_candidates(contest: Contest, specs: Sequence[Spec], growth: Growth) -> Plan[None]:
    """Scores and fits the caller's candidates. Far up a ladder, warm scores are enough."""
    if is_open := contest.options.components == "auto":
        specs = yield from complete_components(contest, specs)
    contest.enter(entries := [contest.describe(spec) for spec in specs])
    usable = sorted(
        (entry for entry in entries if not entry.obstacle), key=lambda entry: entry.size
    )
    if contest.is_warm and all(entry.kind.has_warm_refits for entry in usable):
        for _ in range(2 * contest.options.confirm):  # the second time, with the warm scores known
            while waiting := _worth_fresh_folds(contest, usable):
                for entry in waiting:
                    entry.predictor = entry.warm = None  # its folds will give it better starts
                yield from _add(contest, waiting, on_folds=True)
            yield from _finish(contest, usable)
    else:
        yield from _add(contest, usable, on_folds=True)
    yield from _finish(contest, usable)
    growth.met_saturation = is_open and _lack_rows_for_components(contest)


def _worth_fresh_folds(contest: Contest, entries: Sequence[Entry]) -> list[Entry]:
    """The entries to score on fresh folds next.

    On each ladder those go up to two sizes past the best, and up to the warm scores' choice.
    """
    criterion, waiting = contest.options.criterion, []
    linear = [entry for entry in entries if entry.is_linear]
    for entry in (entry for entry in entries if not (entry.fresh or entry.obstacle)):
        below = [each for each in entries if entry.grows_from(each) and not each.obstacle]
        merits = [
            each.fresh.merit(criterion) if each.fresh and each.is_scored else -math.inf
            for each in below
        ]
        ladder = [each for each in entries if each in (*below, entry) or each.grows_from(entry)]
        warm = {each: each.warm for each in ladder if each.warm and math.isfinite(each.warm.u)}
        is_chosen = warm and decide(warm, criterion).chosen not in below
        # Fewer units than the linear model's rank may lose to it for that alone.
        is_first_match = any(
            entry.can_match(e) and not any(b.can_match(e) for b in below) for e in linear
        )
        if (
            is_chosen
            or is_first_match
            or len(below) - int(np.argmax([*merits, -math.inf])) <= _PATIENCE
        ):
            waiting.append(entry)
    return waiting


def _add(contest: Contest, entries: Sequence[Entry], *, on_folds: bool) -> Plan[None]:
    """Scores the entries. Under a time budget each is also fitted at once, so that there is a verdict."""
    for own in [[entry] for entry in entries] if contest.options.time_budget else [[*entries]]:
        if on_folds:
            yield from contest.score(own, "Refitting on folds")
        if contest.options.time_budget or not on_folds:
            yield from _finish(contest, own)


def _finish(contest: Contest, entries: Sequence[Entry]) -> Plan[None]:
    for own in [[entry] for entry in entries] if contest.options.time_budget else [[*entries]]:
        yield from contest.fit(own)
        contest.may_stop = contest.may_stop or any(entry.is_ranked for entry in own)


def _best_linear(contest: Contest) -> Entry | None:
    linear = (entry for entry in contest.entries if entry.is_scored and entry.spec.hidden == ())
    return max(linear, key=_score, default=None)


def _units_needed(linear: Entry) -> int:
    """The units below which a network's losing says little: three, and the linear model's rank."""
    return max(min(linear.data.inputs.width, len(linear.data.outputs.free)), _PATIENCE + 1)


def _lack_rows_for_components(contest: Contest) -> bool:
    """Whether all networks of enough units would be crowded on the linear model's components."""
    linear, networks = _best_linear(contest), [e.spec for e in contest.entries if e.spec.hidden]
    if not (linear and networks and isinstance(count := linear.spec.components, int)):
        return False
    fed = [
        each for each in networks if not contest.describe(each._but(components=count)).is_crowded
    ]
    return fed != networks and all(min(each.hidden or ()) < _units_needed(linear) for each in fed)


@dataclass
class _Ladder:
    """Ever wider networks of one depth."""

    depth: int
    widths: list[int]  # still to try
    misses: int = 0
    best: Entry | None = None
    last: Entry | None = None
    end: str | None = None
    is_paying: bool = False  # whether its best clearly beat all networks before it


class Search:
    """The automatic search. `base` is the linear model on the inputs that the networks read."""

    def __init__(self, contest: Contest, growth: Growth) -> None:
        policy = kind_named(contest.options.prior).policy
        assert policy
        self.contest, self.growth, self.policy = contest, growth, policy
        self.base = complete(0, contest.options)
        self._columns_by_fold: Bools | None = None
        self._ladders: list[_Ladder] = []
        self._work_done = 0.0

    def plan(self) -> Plan[None]:
        contest, growth, rivals = self.contest, self.growth, list[Spec]()
        growth.stopped, growth.is_cut_short = "The search stopped because its time ran out.", True
        wanted = contest.options.components
        if wanted == "auto" or (wanted is None and is_wide(contest.table, self.base)):
            rivals = yield from self._choose_components()
        else:
            yield from self._enter(self.base)
        yield from self._climb_from_the_foot()
        reads_columns = not (self.base.preprocess or isinstance(self.base.components, int))
        if reads_columns and kind_of(self.base, contest.options).has_relevances:
            yield from self._climb_without_idle_inputs()
        yield from self._deepen()
        for base, leader in product(rivals, self._leaders()[:2]):
            yield from self._enter(base._but(hidden=leader.spec.hidden))
        self._report()
        yield from _finish(contest, contest.entries)

    def _enter(self, spec: Spec) -> Plan[Entry]:
        contest = self.contest
        contest.enter([entry := contest.describe(spec, self._columns_by_fold)])
        if not (on_folds := contest.options.confirm or not contest.is_warm):
            entry.fresh, entry.fold_details = None, ()  # of a trial: one kind of score must decide
        yield from _add(contest, [entry], on_folds=on_folds)
        return entry

    def _leaders(self) -> list[Entry]:
        """The networks that read the inputs as the search now does, the best first."""
        seen = self.contest.describe(self.base).seen
        own = [e for e in self.contest.entries if e.is_scored and e.spec.hidden and e.seen is seen]
        return sorted(own, key=_score, reverse=True)

    def _choose_components(self) -> Plan[list[Spec]]:
        """Sets `base` to the best reduction. Returns close rivals, which a blend can gain from."""
        contest, base, trials = self.contest, self.base, list[Spec]()
        # Under one fixed decay spare units cost accuracy, but too few leave an output out.
        units = (
            _TRIAL_UNITS
            if self.policy.prunes_itself
            else min(len(contest.table.free_outputs) + 1, _TRIAL_UNITS)
        )
        for reduced in (
            yield from reductions_to_try(contest, base, tries_snv=self.policy.prunes_itself)
        ):
            linear = yield from self._enter((yield from with_best_count(contest, reduced)))
            near = count_of(trials[0] if trials else linear.spec)
            trials.append(
                (yield from with_best_count(contest, reduced._but(hidden=(units,)), near))
            )
        # Components lose effects that lie in a few unrelated columns, so the columns compete too.
        if not spectrum_read_by(contest.table, base):
            plain = base._but(reduction=None)
            if not self._obstacle(plain, self.policy.ceiling):
                yield from self._enter(plain)
            if not self._obstacle(trial := plain._but(hidden=(units,)), self.policy.allowance):
                trials.append(trial)
        entries = [contest.describe(trial) for trial in trials]
        yield from contest.score(entries, CHOOSING)
        scored = sorted((entry for entry in entries if entry.is_scored), key=_score, reverse=True)
        best, *others = scored or entries[:1]
        self.base = best.spec._but(hidden=())
        if isinstance(self.base.components, int):
            self.growth.findings += (components_finding(contest.table, best.spec),)
        close = (each for each in others if not _leads(best, each, _CLEAR_ERRORS))
        return [each.spec._but(hidden=()) for each in close if self.policy.prunes_itself]

    def _climb_from_the_foot(self) -> Plan[None]:
        self._ladders = [
            _Ladder(i + 1, list(own)) for i, own in enumerate(self.policy.widths[:2]) if own
        ]
        self._work_done = 0.0
        yield from self._climb()

    def _climb(self) -> Plan[None]:
        """Always takes the cheapest next step, so that the depths share the work."""
        while ladders := [ladder for ladder in self._ladders if ladder.end is None]:
            steps = {
                self.base._but(hidden=(each.widths[0],) * each.depth): each for each in ladders
            }
            network = min(
                steps, key=lambda spec: self.contest.describe(spec, self._columns_by_fold).work
            )
            ladder, policy = steps[network], self.policy
            # A second try after a miss is the less likely to pay.
            earned = policy.ceiling / (1 + ladder.misses) if ladder.is_paying else 0
            allowed = policy.ceiling if self._lacks_units(ladder) else max(earned, policy.allowance)
            ladder.end = self._obstacle(network, allowed - self._work_done)
            if ladder.end is None:
                yield from self._step(ladder, network)

    def _lacks_units(self, ladder: _Ladder) -> bool:
        """Whether one layer has yet to try three units, or trails the linear model below its rank."""
        units, linear = (
            sum(ladder.last.spec.hidden or ()) if ladder.last else 0,
            _best_linear(self.contest),
        )
        if ladder.depth > 1 or units <= _PATIENCE:
            return ladder.depth == 1
        if linear is None or units >= _units_needed(linear):
            return False
        return all(_leads(linear, best, _CLEAR_ERRORS, _CLEAR_GAIN) for best in self._leaders()[:1])

    def _obstacle(self, network: Spec, work_left: float) -> str | None:
        entry = self.contest.describe(network, self._columns_by_fold)
        if entry.is_saturated or (entry.is_crowded and sum(network.hidden or ()) > _PATIENCE + 1):
            return _SATURATION
        return _TOO_COSTLY if entry.obstacle or entry.work > work_left else None

    def _step(self, ladder: _Ladder, network: Spec) -> Plan[None]:
        leaders = self._leaders()
        entry = ladder.last = yield from self._enter(network)
        self._work_done += entry.work
        del ladder.widths[0]
        if self._is_better(entry, ladder.best):
            ladder.best, ladder.misses = entry, 0
            ladder.is_paying = any(
                _leads(entry, best, _CLEAR_ERRORS, _CLEAR_GAIN) for best in leaders[:1]
            )
        else:
            ladder.misses += 1
        if ladder.misses >= _PATIENCE and not self._lacks_units(ladder):
            ladder.end = _NO_GAIN
        elif not ladder.widths:
            ladder.end = (
                _WIDEST
                if len(self.policy.widths[ladder.depth - 1]) > 1
                else "spare units cost it nothing"
            )

    def _is_better(self, entry: Entry, rival: Entry | None) -> bool:
        """By a standard error of warm scores, which drift upwards with size, or by half of one."""
        return entry.is_scored and (
            rival is None or _leads(entry, rival, 0.5 if entry.fresh else 1)
        )

    def _climb_without_idle_inputs(self) -> Plan[None]:
        """Comes after the first climb, since small networks take a weak real input for idle."""
        leaders = self._leaders()[:3]
        if fewer := leaders and (yield from without_idle_inputs(self.contest, leaders)):
            self.growth.findings += (
                idle_inputs_finding(self.contest.table, self.base, fewer.spec),
            )
            self.base, self._columns_by_fold = fewer.spec._but(hidden=()), fewer.columns_by_fold
            # The smaller sizes get the same inputs, or they would lose for the wrong reason.
            yield from self._enter(self.base)
            yield from self._climb_from_the_foot()

    def _deepen(self) -> Plan[None]:
        """Adds a layer for as long as the deepest networks are the best."""
        for widths in self.policy.widths[2:]:
            *shallower, deepest = self._ladders
            if not (deepest.best and all(self._is_better(deepest.best, e.best) for e in shallower)):
                return
            wide_enough = [
                width for width in widths if width > 0.6 * min(deepest.best.spec.hidden or ())
            ]
            self._ladders.append(_Ladder(deepest.depth + 1, wide_enough, best=deepest.best))
            yield from self._climb()

    def _report(self) -> None:
        growth, first, places = self.growth, self._ladders[0], dict[str, list[str]]()
        for ladder in self._ladders:
            if ladder.last and ladder.end:
                places.setdefault(ladder.end, []).append(str(ladder.last.spec))
        places = places or {str(first.end): ["the linear model"]}
        parts = [f"at {' and '.join(sizes)}, because {why}" for why, sizes in places.items()]
        growth.stopped = f"The search stopped {'; and '.join(parts)}."
        growth.met_saturation = first.end == _SATURATION or _lack_rows_for_components(self.contest)
        limited = [each for each in self._ladders if each.end in _LIMITS]
        growth.cut_short = tuple(each.last for each in limited if each.last)
        growth.is_cut_short = any(e.misses == 0 and e.last in self._leaders()[:1] for e in limited)
        if first.end in _LIMITS and self._lacks_units(first):
            growth.is_cut_short = True
            growth.stopped += " Networks had no fair try: name larger candidates to give them one."


def _leads(entry: Entry, rival: Entry, errors: float, least: float = 0) -> bool:
    """Whether its U is higher by so many standard errors, and by `least`."""
    gain, error = entry.best_known.lead_over(rival.best_known)
    return gain > max(errors * error, least)


def _score(entry: Entry) -> float:
    return entry.best_known.u
