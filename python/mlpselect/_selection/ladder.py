"""The plan of `select` for the caller's candidates: up each ladder of sizes, as far as it pays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlpselect._findings import Finding
from mlpselect._runner.plans import Plan
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import decide
from mlpselect._spec import Spec

# One or two units may gain nothing where three do, so a ladder ends only two sizes past its best.
PATIENCE = 2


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
        from mlpselect._selection.inputs import complete_components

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
                yield from add_entries(contest, waiting, on_folds=True)
            yield from fit_entries(contest, usable)
    else:
        yield from add_entries(contest, usable, on_folds=True)
    yield from fit_entries(contest, usable)
    growth.met_saturation = is_open and lack_rows_for_components(contest)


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
            or len(below) - int(np.argmax([*merits, -math.inf])) <= PATIENCE
        ):
            waiting.append(entry)
    return waiting


def add_entries(contest: Contest, entries: Sequence[Entry], *, on_folds: bool) -> Plan[None]:
    """Scores the entries.

    Under a time budget each is also fitted at once, so that there is a verdict.
    """
    for own in [[entry] for entry in entries] if contest.options.time_budget else [[*entries]]:
        if on_folds:
            yield from contest.score(own, "Refitting on folds")
        if contest.options.time_budget or not on_folds:
            yield from fit_entries(contest, own)


def fit_entries(contest: Contest, entries: Sequence[Entry]) -> Plan[None]:
    for own in [[entry] for entry in entries] if contest.options.time_budget else [[*entries]]:
        yield from contest.fit(own)
        contest.may_stop = contest.may_stop or any(entry.is_ranked for entry in own)


def best_linear(contest: Contest) -> Entry | None:
    linear = (entry for entry in contest.entries if entry.is_scored and entry.spec.hidden == ())
    return max(linear, key=score_of, default=None)


def units_needed(linear: Entry) -> int:
    """The units below which a network's losing says little: three, and the linear model's rank."""
    return max(min(linear.data.inputs.width, len(linear.data.outputs.free)), PATIENCE + 1)


def lack_rows_for_components(contest: Contest) -> bool:
    """Whether all networks of enough units would be crowded on the linear model's components."""
    linear, networks = best_linear(contest), [e.spec for e in contest.entries if e.spec.hidden]
    if not (linear and networks and isinstance(count := linear.spec.components, int)):
        return False
    fed = [
        each for each in networks if not contest.describe(each._but(components=count)).is_crowded
    ]
    return fed != networks and all(min(each.hidden or ()) < units_needed(linear) for each in fed)


def score_of(entry: Entry) -> float:
    return entry.best_known.u
