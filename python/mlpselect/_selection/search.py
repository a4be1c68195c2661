"""The plan of `select` without candidates: an automatic search over widths, depths and inputs."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

from mlpselect._arrays import Bools
from mlpselect._models import kind_named, kind_of
from mlpselect._models.training import spectrum_read_by
from mlpselect._runner.plans import Plan
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.inputs import (
    CHOOSING,
    components_finding,
    count_of,
    idle_inputs_finding,
    is_wide,
    reductions_to_try,
    with_best_count,
    without_idle_inputs,
)
from mlpselect._selection.ladder import (
    PATIENCE,
    Growth,
    add_entries,
    best_linear,
    fit_entries,
    lack_rows_for_components,
    score_of,
    units_needed,
)
from mlpselect._settings import complete
from mlpselect._spec import Spec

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
        yield from fit_entries(contest, contest.entries)

    def _enter(self, spec: Spec) -> Plan[Entry]:
        contest = self.contest
        contest.enter([entry := contest.describe(spec, self._columns_by_fold)])
        if not (on_folds := contest.options.confirm or not contest.is_warm):
            entry.fresh, entry.fold_details = None, ()  # of a trial: one kind of score must decide
        yield from add_entries(contest, [entry], on_folds=on_folds)
        return entry

    def _leaders(self) -> list[Entry]:
        """The networks that read the inputs as the search now does, the best first."""
        seen = self.contest.describe(self.base).seen
        own = [e for e in self.contest.entries if e.is_scored and e.spec.hidden and e.seen is seen]
        return sorted(own, key=score_of, reverse=True)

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
        scored = sorted((entry for entry in entries if entry.is_scored), key=score_of, reverse=True)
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
        """Whether one layer has yet to try three units, or trails a linear model of more rank."""
        units, linear = (
            sum(ladder.last.spec.hidden or ()) if ladder.last else 0,
            best_linear(self.contest),
        )
        if ladder.depth > 1 or units <= PATIENCE:
            return ladder.depth == 1
        if linear is None or units >= units_needed(linear):
            return False
        return all(_leads(linear, best, _CLEAR_ERRORS, _CLEAR_GAIN) for best in self._leaders()[:1])

    def _obstacle(self, network: Spec, work_left: float) -> str | None:
        entry = self.contest.describe(network, self._columns_by_fold)
        if entry.is_saturated or (entry.is_crowded and sum(network.hidden or ()) > PATIENCE + 1):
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
        if ladder.misses >= PATIENCE and not self._lacks_units(ladder):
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
        growth.met_saturation = first.end == _SATURATION or lack_rows_for_components(self.contest)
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
