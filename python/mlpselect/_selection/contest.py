"""The candidates of one selection: each fitted to the table and scored on the same folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from mlpselect._core.problem import Rows
from mlpselect._engines import engine_for, engines_of, fit_all, fold_habits, size_of
from mlpselect._engines.base import (
    Engine,
    Family,
    Fitted,
    HeldOutNoise,
    Repairing,
    Request,
    Size,
    WarmRefitting,
)
from mlpselect._errors import InputError, SaturatedError
from mlpselect._findings import Finding
from mlpselect._runner.runner import Runner
from mlpselect._selection.refits import Contender, Inputs, Refitted, refit_on_folds
from mlpselect._spec.candidates import Spec
from mlpselect._spec.options import Options
from mlpselect._table.replicates import distinct_rows
from mlpselect._table.table import Table
from mlpselect._validation.fold_loop import FoldLoop
from mlpselect._validation.folds import fresh_folds, scoring_folds, with_scoring_defaults
from mlpselect._validation.scores import Scores, Tally
from mlpselect._validation.training import TrainingSet

# Of the distinct rows: the free weights above which a search does not go.
_CROWDED = 0.6
_UNKNOWN_SIZE = Size(Family.LINEAR, 0)


@dataclass(eq=False)
class Entry:
    """A candidate while it is being worked on."""

    spec: Spec
    engine: Engine
    size: Size = _UNKNOWN_SIZE
    distinct_rows: int = 1  # of the smallest training fold
    obstacle: Finding | None = None  # why it is not scored
    inputs_by_fold: tuple[Inputs, ...] = ()
    fitted: Fitted | None = None
    warm: Scores | None = None
    fresh: Scores | None = None
    is_passed_over: bool = False  # scored on folds, but not worth a fit to all rows

    @property
    def scores(self) -> Scores | None:
        """Its first ones, which give `Candidate.u`."""
        return self.warm or self.fresh

    @property
    def contender(self) -> Contender:
        return Contender(self.spec, self.inputs_by_fold)

    @property
    def is_ranked(self) -> bool:
        return self.engine.traits.competes and self.has_finite_score

    @property
    def has_finite_score(self) -> bool:
        is_done = self.fitted or self.is_passed_over
        return bool(is_done and self.scores and math.isfinite(self.scores.u))

    @property
    def is_linear(self) -> bool:
        return self.size.family == Family.LINEAR

    @property
    def is_saturated(self) -> bool:
        return self.size.free_weights >= self.distinct_rows

    @property
    def is_crowded(self) -> bool:
        return self.size.free_weights > _CROWDED * self.distinct_rows

    @property
    def is_nearly_saturated(self) -> bool:
        return 2 * self.size.free_weights > self.distinct_rows


class Contest:
    """`specs` are the candidates that the caller named, whose engines settle the folds."""

    def __init__(self, table: Table, options: Options, specs: Sequence[Spec] | None) -> None:
        self._specs, self._habits = specs, fold_habits(specs, options)
        self.table = table
        self.options = with_scoring_defaults(options, table, specs or (), self._habits)
        self.runner = Runner(options)
        self.training = TrainingSet(table)
        scored = table if self.options.refit == "fresh" else table.by_row
        self.folds = scoring_folds(scored, self.options, self._habits)
        self.entries: list[Entry] = []
        self.has_light_folds = self.options.refit != "fresh"  # with less effort than the last fit
        self._tally = Tally(scored, self.folds.scored.rows)
        self._distinct: dict[Rows, int] = {}
        # Warm scores cannot be compared with fresh ones, so beside those all need fresh ones too.
        self._needs_fresh = self.options.refit == "fresh" or not all(
            isinstance(engine, WarmRefitting) for engine in engines_of(specs, options)
        )
        self._refitted: dict[Contender, Refitted] = {}
        self._fitted_ahead: dict[Spec, Fitted] = {}

    def on_table(self, table: Table) -> Contest:
        """An empty contest for the same rows, with other weights or outputs."""
        other = Contest(table, self.options, self._specs)
        other.runner, other.has_light_folds = self.runner, self.has_light_folds
        return other

    @property
    def ranked(self) -> list[Entry]:
        """The entries with a finite score, simplest first."""
        return sorted((e for e in self.entries if e.is_ranked), key=lambda entry: entry.size)

    def require_a_ranked_entry(self) -> None:
        if self.ranked:
            return
        entries = [entry for entry in self.entries if entry.engine.traits.competes]
        for entry in entries:
            if entry.obstacle and not entry.is_saturated:
                raise entry.obstacle.values["reason"]
        if not all(entry.is_saturated for entry in entries):
            raise InputError(
                "no candidate has a finite score. Look for extreme values in the table."
            )
        least = min(entries, key=lambda entry: entry.size.free_weights)
        raise SaturatedError(
            f"every candidate is saturated: even the smallest ({least.spec}) has "
            f"{least.size.free_weights} free weights, and a fold only {least.distinct_rows} "
            "distinct rows of inputs. Reduce the inputs with components= (--components auto), "
            "or use fewer units, more rows or prior='evidence'."
        )

    def fair_rivals(self, linear: Entry) -> list[Entry]:
        """The ranked entries that could do all that a linear one does, and bend besides."""
        assert linear.fitted
        own, outputs = linear.fitted.data.inputs, len(self.table.free_outputs)

        def is_fair(entry: Entry) -> bool:
            assert entry.fitted
            inputs = entry.fitted.data.inputs
            sees_all = set(inputs.columns) >= set(own.columns) and inputs.width >= own.width
            # A layer that is narrower than the linear model's rank cannot pass all of it on.
            return sees_all and all(w >= min(own.width, outputs) for w in entry.spec.hidden or ())

        return [entry for entry in self.ranked if not entry.is_linear and is_fair(entry)]

    def describe(self, spec: Spec) -> Entry:
        """An entry with its size, not yet fitted or entered."""
        engine = engine_for(spec, self.options)
        try:
            size = size_of(spec, self.training, self.options)
        except InputError as error:
            return Entry(spec, engine, obstacle=Finding("not_fitted", reason=error))
        rows = self.training.standardised_for(spec).rows
        if rows not in self._distinct:
            self._distinct[rows] = self.folds.fewest_distinct(
                distinct_rows(self._tally.table, rows.x)
            )
        entry = Entry(spec, engine, size, self._distinct[rows])
        if entry.is_saturated:
            free = size.free_weights
            entry.obstacle = Finding("saturated", free=free, distinct=entry.distinct_rows)
        return entry

    def add(self, entries: Sequence[Entry]) -> None:
        """Enters them, and fits and scores those that have no obstacle."""
        self.entries += entries
        waiting = [entry for entry in entries if not entry.obstacle]
        if self.options.time_budget is None:
            self._score_or_set_aside(waiting)
        else:
            for entry in sorted(waiting, key=lambda entry: entry.size):
                self._score_or_set_aside([entry])
                self.runner.may_stop = bool(self.ranked)

    def fit(self, specs: Sequence[Spec], label: str) -> list[Fitted]:
        """To all rows."""
        known = {spec: self._fitted_ahead.pop(spec) for spec in self._fitted_ahead.keys() & specs}
        new = [spec for spec in specs if spec not in known]
        requests = [Request(self.training, spec, self.options, self.options.seed) for spec in new]
        known.update(zip(new, fit_all(requests, self.runner, label), strict=True))
        return [known[spec] for spec in specs]

    def work_ahead(self, contenders: Sequence[Contender]) -> None:
        """Fits them side by side for `add`, unless the first is ready. No result changes."""
        specs = [each.spec for each in contenders]
        if self.options.time_budget is not None or specs[0] in self._fitted_ahead:
            return
        with suppress(InputError):  # `add` finds whose it is
            self._fitted_ahead.update(zip(specs, self.fit(specs, "Fitting"), strict=True))
            if self._needs_fresh:
                self.refit(contenders, "Refitting on folds")

    def refit(self, contenders: Sequence[Contender], label: str) -> list[Refitted]:
        """On the fresh folds."""
        if new := [each for each in dict.fromkeys(contenders) if each not in self._refitted]:
            found = refit_on_folds(
                self._loop, new, self.options, self.runner, label, is_check=self.has_light_folds
            )
            self._refitted.update(zip(new, found, strict=True))
        return [self._refitted[each] for each in contenders]

    def confirm(self, entries: Sequence[Entry], label: str = "Confirming") -> None:
        """Gives the entries their fresh scores."""
        for entry, each in zip(
            entries, self.refit([e.contender for e in entries], label), strict=True
        ):
            entry.fresh = each.scores

    def repair(self) -> None:
        """Fresh scores describe the folds' fits, so a fit to all rows must be as good as those."""
        for entry in self.ranked:
            if entry.fresh and entry.fitted and isinstance(entry.engine, Repairing):
                request = Request(self.training, entry.spec, self.options, self.options.seed)
                folds = self._refitted[entry.contender].networks
                if better := entry.engine.repaired(request, entry.fitted, folds, self.runner):
                    fitted, warm = entry.fitted, entry.warm
                    self._score_warm([entry], [better])
                    # A higher likelihood may be a fit that hits an output's few values exactly.
                    if warm and entry.warm and not entry.warm.u >= min(warm.u, entry.fresh.u):
                        entry.fitted, entry.warm = fitted, warm

    def _score_or_set_aside(self, entries: Sequence[Entry]) -> None:
        try:
            self._score(entries)
        except InputError as error:
            if len(entries) == 1:
                entries[0].obstacle = Finding("not_fitted", reason=error)
                entries[0].fitted = entries[0].warm = None
            for entry in entries if len(entries) > 1 else ():
                self._score_or_set_aside([entry])

    def _score(self, entries: Sequence[Entry]) -> None:
        new = iter(self.fit([entry.spec for entry in entries if entry.fitted is None], "Fitting"))
        fits = [entry.fitted or next(new) for entry in entries]
        if self._needs_fresh:
            self.confirm(entries, "Refitting on folds")
        for i, entry in enumerate(entries):
            if entry.fresh and isinstance(entry.engine, HeldOutNoise):
                fits[i] = entry.engine.with_noise(fits[i], entry.fresh)
        self._score_warm(entries, fits)

    def _score_warm(self, entries: Sequence[Entry], fits: Sequence[Fitted]) -> None:
        """An entry takes a fit only with its scores, since the time may run out in between."""
        pairs = dict(zip(entries, fits, strict=True))
        for engine in dict.fromkeys(entry.engine for entry in entries):
            own = {entry: fitted for entry, fitted in pairs.items() if entry.engine is engine}
            warm: Sequence[Scores | None] = [None] * len(own)
            if self.options.refit != "fresh" and isinstance(engine, WarmRefitting):
                warm = engine.warm_scores(
                    [*own.values()], self._tally, self.folds, self.options, self.runner
                )
            for entry, scores in zip(own, warm, strict=True):
                entry.fitted, entry.warm = own[entry], scores

    @cached_property
    def _loop(self) -> FoldLoop:
        is_fresh = self.options.refit == "fresh"
        folds = self.folds if is_fresh else fresh_folds(self.table, self.options, self._habits)
        return FoldLoop(self.table, folds, self.options.seed)
