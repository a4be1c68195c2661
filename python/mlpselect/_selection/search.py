"""The automatic search: which networks to try when the caller names none."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mlpselect import _limits as limits
from mlpselect._core.problem import count_weights
from mlpselect._engines import engine_named
from mlpselect._engines.base import Searching
from mlpselect._findings import Finding
from mlpselect._selection import components
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.idle_inputs import idle_inputs_finding, without_idle_inputs
from mlpselect._selection.refits import Contender, Inputs
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import complete

_ALWAYS_TRIED = 3  # units: one or two may gain nothing where three do
_PATIENCE = 2
_THREADS_OF_ONE_FIT = 4  # with more, the starts of one network leave threads idle
# A gain that is worth work past the allowance: in standard errors, and in U, where it stands for
# errors 5% smaller. Warm scores drift upwards by less, and many rows make trifles significant.
_CLEAR_ERRORS, _CLEAR_GAIN = 3.0, 0.05
# A large table gets as many starts as let one layer grow to this many units under the ceiling.
_PLANNED_UNITS = 8
# Kinds and numbers of components are compared on one network, of at most this many units.
_TRIAL_UNITS = 5

_NO_GAIN = "U had stopped improving"
_SATURATION = "a wider network would have too many weights for the rows"
_TOO_COSTLY = "a wider network would take too long"
_WIDEST = "the search goes no wider"
_LIMITS = (_TOO_COSTLY, _WIDEST)


@dataclass
class Growth:
    """Filled in as the search goes, so that it also holds if the time budget ends it."""

    stopped: str | None = None
    findings: tuple[Finding, ...] = ()
    cut_short: tuple[Entry, ...] = ()  # the last of each ladder that a limit ended, not the score
    met_saturation: bool = False  # too few rows kept networks from the inputs or units they needed
    is_cut_short: bool = False  # by work, width or time, before a fair try or while U still rose


def grow(contest: Contest, specs: Sequence[Spec] | None, growth: Growth) -> None:
    """Enters the given candidates, or else searches."""
    if specs is None:
        growth.stopped, growth.is_cut_short = "The search stopped because its time ran out.", True
        _Search(contest, growth).run()
        return
    is_open = contest.options.components == "auto"
    if is_open:
        specs = components.complete_components(contest, specs)
    contest.add([contest.describe(spec) for spec in specs])
    growth.met_saturation = is_open and _are_starved(contest)


def _best_linear(contest: Contest) -> Entry | None:
    return max((e for e in contest.ranked if e.spec.hidden == ()), key=_score, default=None)


def _units_to_match(contest: Contest, linear: Spec) -> int:
    """A narrower network cannot give every output its own direction, as the linear model does."""
    rows = contest.training.standardised_for(linear).rows
    return int(min(rows.x.shape[1], rows.y.shape[1]))


def _are_starved(contest: Contest) -> bool:
    """Whether the rows deny the linear model's components to all networks of a fair size."""
    linear = _best_linear(contest)
    networks = [entry.spec for entry in contest.entries if entry.spec.hidden]
    if not (linear and networks and isinstance(linear.spec.components, int)):
        return False
    fed = [
        network
        for network in networks
        if not contest.describe(replace(network, components=linear.spec.components)).is_crowded
    ]
    needed = max(_units_to_match(contest, linear.spec), _ALWAYS_TRIED)
    return fed != networks and all(min(each.hidden or ()) < needed for each in fed)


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

    @property
    def next_hidden(self) -> tuple[int, ...]:
        return (self.widths[0],) * self.depth


class _Search:
    def __init__(self, contest: Contest, growth: Growth) -> None:
        engine = engine_named(contest.options.prior)
        assert isinstance(engine, Searching)
        self.contest, self.growth, self.engine, self.policy = contest, growth, engine, engine.policy
        self.base = complete(0, contest.options)
        # Of `base`, which has every field but the size.
        self.inputs_by_fold: tuple[Inputs, ...] = ()
        self.other_bases: list[Spec] = []
        self.ladders: list[_Ladder] = []
        self.work_done = 0.0
        self.ceiling = self.policy.ceiling  # higher where each fit takes fewer starts

    def run(self) -> None:
        wanted = self.contest.options.components
        if wanted == "auto" or (wanted is None and components.is_wide(self.contest, self.base)):
            self._choose_components()
        else:
            self._plan_starts()
            self._enter(self.base)
        if self.policy.only_size:
            wide = self._enter(replace(self.base, hidden=self.policy.only_size))
            self.growth.stopped = f"The search stopped at {wide.spec}: spare units cost it nothing."
            self.growth.is_cut_short = False
            return
        self._climb_from_the_foot()
        if self.policy.prunes_itself and not self.base.preprocess and not self._is_reduced:
            self._climb_without_idle_inputs()
        self._deepen()
        for base in self.other_bases:
            for leader in self._leaders()[:2]:
                self._enter(replace(base, hidden=leader.spec.hidden))
        self._report()
        self._climb_on_the_linear_models_inputs()

    @property
    def _is_reduced(self) -> bool:
        return isinstance(self.base.components, int)

    @property
    def _trial_size(self) -> tuple[int]:
        """Under one fixed decay spare units cost accuracy, but too few leave an output out."""
        enough = len(self.contest.table.free_outputs) + 1
        return (_TRIAL_UNITS if self.policy.prunes_itself else min(enough, _TRIAL_UNITS),)

    def _enter(self, network: Spec) -> Entry:
        known = [entry for entry in self.contest.entries if entry.spec == network]
        if known:
            return known[0]
        entry = replace(self.contest.describe(network), inputs_by_fold=self.inputs_by_fold)
        self.contest.add([entry])
        return entry

    def _work(self, network: Spec) -> float:
        return self.engine.work(network, self.contest.training.standardised_for(network))

    def _plan_starts(self) -> None:
        """Where work is short, a network of the right size gains more than further starts do."""
        options = self.contest.options
        widths = [width for width in self.policy.widths[0] if width <= _PLANNED_UNITS]
        planned = sum(self._work(replace(self.base, hidden=(width,))) for width in widths)
        if options.starts is None and planned > self.policy.ceiling:
            usual = engine_named(options.prior).settings(options)["starts"]
            starts = max(int(usual * self.policy.ceiling / planned), self.policy.fewest_starts)
            self.contest.options = replace(options, starts=starts)
            self.ceiling *= usual / starts

    def _leaders(self) -> list[Entry]:
        """The networks that read the inputs as the search now does, the best first."""
        entries = [
            entry
            for entry in self.contest.ranked
            if entry.spec.hidden and replace(entry.spec, hidden=()) == self.base
        ]
        return sorted(entries, key=_score, reverse=True)

    def _choose_components(self) -> None:
        contest = self.contest
        trials: list[Spec] = []
        for kind in components.kinds_of_components(contest, self.base, self.policy):
            linear = self._enter(components.with_best_count(contest, kind)).spec
            trial = replace(kind, hidden=self._trial_size)
            near = components.count_of(trials[0] if trials else linear)
            trials.append(components.with_best_count(contest, trial, near))
        # Components lose effects that lie in a few unrelated columns, so the columns compete too.
        if not components.holds_spectra(contest, self.base):
            plain = replace(self.base, reduction=None)
            if self._obstacle(plain, self.ceiling) is None:
                self._enter(plain)
            trial = replace(plain, hidden=self._trial_size)
            if self._obstacle(trial, self.policy.allowance) is None:
                trials.append(trial)

        results = contest.refit(list(map(Contender, trials)), "Choosing components")
        scores = {trial: each.scores for trial, each in zip(trials, results, strict=True)}
        best, *others = sorted(trials, key=lambda trial: scores[trial].u, reverse=True)
        self.base = replace(best, hidden=())
        if self._is_reduced:
            self.growth.findings += (components.components_finding(contest, best),)
        # Close rivals make different errors, which is what an average gains from.
        for other in others if self.policy.prunes_itself else ():
            gap, error = scores[best].lead_over(scores[other])
            if gap <= 3 * error:
                self.other_bases.append(replace(other, hidden=()))

    def _climb_from_the_foot(self, depths: int = 2) -> None:
        self.ladders = [_Ladder(i + 1, list(self.policy.widths[i])) for i in range(depths)]
        self.work_done = 0.0
        self._climb()

    def _climb(self) -> None:
        """Always takes the cheapest next step, so that the depths share the work."""
        while ladders := [ladder for ladder in self.ladders if ladder.end is None]:
            steps = [(replace(self.base, hidden=each.next_hidden), each) for each in ladders]
            network, ladder = min(steps, key=lambda step: self._work(step[0]))
            ladder.end = self._obstacle(network, self._allowed(ladder) - self.work_done)
            if ladder.end is None:
                if self.contest.runner.threads > _THREADS_OF_ONE_FIT:
                    self.contest.work_ahead(self._coming(network, ladders))
                self._step(ladder, network)

    def _coming(self, network: Spec, ladders: Sequence[_Ladder]) -> list[Contender]:
        """That network, and those that the climb will try whatever the scores before them."""
        later = [
            (replace(self.base, hidden=(width,) * ladder.depth), ladder)
            for ladder in ladders
            for width in ladder.widths[: _PATIENCE - ladder.misses]
        ]
        coming, work = [network], self.work_done + self._work(network)
        entered = {network, *(entry.spec for entry in self.contest.entries)}
        for spec, ladder in sorted(later, key=lambda step: self._work(step[0])):
            if spec not in entered and not self._obstacle(spec, self._allowed(ladder) - work):
                coming.append(spec)
                work += self._work(spec)
        return [Contender(spec, self.inputs_by_fold) for spec in coming]

    def _allowed(self, ladder: _Ladder) -> float:
        """The work that the whole climb may reach with this ladder's next step."""
        if self._lacks_a_fair_try(ladder):
            return self.ceiling
        # A second try after a miss is the less likely to pay.
        earned = self.ceiling / (1 + ladder.misses) if ladder.is_paying else 0
        return max(earned, self.policy.allowance)

    def _lacks_a_fair_try(self, ladder: _Ladder) -> bool:
        """One layer is owed a few units, and more while it trails for want of them."""
        if ladder.depth > 1:
            return False
        units = sum(ladder.last.spec.hidden or ()) if ladder.last else 0
        if units < _ALWAYS_TRIED:
            return True
        linear, leaders = _best_linear(self.contest), self._leaders()
        if linear is None or units >= _units_to_match(self.contest, self.base):
            return False
        return not leaders or _leads_clearly(linear, leaders[0])

    def _obstacle(self, network: Spec, work_left: float) -> str | None:
        rows = self.contest.training.standardised_for(network).rows
        if (
            count_weights(rows.x.shape[1], network.hidden or (), rows.y.shape[1])
            > limits.MAX_WEIGHTS
        ):
            return _TOO_COSTLY
        entry, is_small = self.contest.describe(network), sum(network.hidden or ()) <= _ALWAYS_TRIED
        if entry.is_saturated or (entry.is_crowded and not is_small):
            return _SATURATION
        return _TOO_COSTLY if self._work(network) > work_left else None

    def _step(self, ladder: _Ladder, network: Spec) -> None:
        self.work_done += self._work(network)
        leaders = self._leaders()
        entry = ladder.last = self._enter(network)
        del ladder.widths[0]
        if self._is_better(entry, ladder.best):
            ladder.best, ladder.misses = entry, 0
            ladder.is_paying = bool(leaders) and _leads_clearly(entry, leaders[0])
        else:
            ladder.misses += 1
        if ladder.misses >= _PATIENCE and not self._lacks_a_fair_try(ladder):
            ladder.end = _NO_GAIN
        elif not ladder.widths:
            ladder.end = _WIDEST

    def _is_better(self, entry: Entry, rival: Entry | None) -> bool:
        if not entry.is_ranked or rival is None:
            return entry.is_ranked
        assert entry.scores and rival.scores
        gain, error = entry.scores.lead_over(rival.scores)
        return gain > self.policy.margin * error

    def _climb_without_idle_inputs(self) -> None:
        """Comes after the first climb, since small networks take a weak real input for idle."""
        leaders = self._leaders()[:3]
        if not leaders or (fewer := without_idle_inputs(self.contest, leaders)) is None:
            return
        self.growth.findings += (idle_inputs_finding(self.contest, self.base, fewer.spec),)
        self.base, self.inputs_by_fold = replace(fewer.spec, hidden=()), fewer.inputs_by_fold
        # The smaller sizes get the same inputs, or they would lose for the wrong reason.
        self._enter(self.base)
        self._climb_from_the_foot()

    def _climb_on_the_linear_models_inputs(self) -> None:
        """Networks that got fewer components than the linear model may have lost for that alone."""
        linear, leaders = _best_linear(self.contest), self._leaders()
        if linear is None or not self._is_reduced or self._has_the_inputs_of(linear.spec):
            return
        if leaders and _leads_clearly(leaders[0], linear):
            return
        self.base, self.growth.is_cut_short = linear.spec, True
        self._climb_from_the_foot(depths=1)
        self._report(f"{self.growth.stopped} On the linear model's inputs it")
        ahead = self._leaders() if self._is_reduced else []
        if ahead and (not leaders or _score(ahead[0]) > _score(leaders[0])):
            self.growth.findings = (components.components_finding(self.contest, self.base),)

    def _has_the_inputs_of(self, linear: Spec) -> bool:
        if replace(linear, components=self.base.components) != self.base:
            return False
        count = linear.components
        return isinstance(count, int) and count <= components.count_of(self.base)

    def _deepen(self) -> None:
        """Adds a layer for as long as the deepest networks are clearly the best."""
        while len(self.ladders) < self.policy.most_layers:
            *shallower, deepest = self.ladders
            if not deepest.best or not all(
                self._is_better(deepest.best, e.best) for e in shallower
            ):
                return
            narrower = 0.6 * min(deepest.best.spec.hidden or ())
            widths = [width for width in self.policy.widths[1] if width > narrower]
            self.ladders.append(_Ladder(deepest.depth + 1, widths, best=deepest.best))
            self._climb()

    def _report(self, subject: str = "The search") -> None:
        places: dict[str, list[str]] = {}
        for ladder in self.ladders:
            if ladder.last and ladder.end:
                places.setdefault(ladder.end, []).append(str(ladder.last.spec))
        places = places or {str(self.ladders[0].end): ["the linear model"]}
        parts = [f"at {' and '.join(sizes)}, because {why}" for why, sizes in places.items()]
        growth, first = self.growth, self.ladders[0]
        growth.stopped = f"{subject} stopped {'; and '.join(parts)}."
        growth.met_saturation = first.end == _SATURATION
        limited = [each for each in self.ladders if each.end in _LIMITS]
        growth.cut_short += tuple(each.last for each in limited if each.last)
        is_unfair = first.end in _LIMITS and self._lacks_a_fair_try(first)
        growth.is_cut_short = is_unfair or any(
            each.misses == 0 and each.last in self._leaders()[:1] for each in limited
        )
        if is_unfair:
            growth.stopped += " Networks had no fair try: name larger candidates to give them one."


def _leads_clearly(entry: Entry, rival: Entry) -> bool:
    assert entry.scores and rival.scores
    gain, error = entry.scores.lead_over(rival.scores)
    return gain > max(_CLEAR_ERRORS * error, _CLEAR_GAIN)


def _score(entry: Entry) -> float:
    assert entry.scores
    return entry.scores.u
