"""The candidates of one selection: each fitted to the table and scored on the same folds."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from mlpselect._core.problem import Rows
from mlpselect._engines import engine_for, fit_all, fold_habits, size_of
from mlpselect._engines.base import Engine, Family, Fitted, Request, Size, WarmRefitting
from mlpselect._findings.finding import Finding
from mlpselect._runner import Runner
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


@dataclass(eq=False)
class Entry:
    """A candidate while it is being worked on."""

    spec: Spec
    engine: Engine
    size: Size
    distinct_rows: int  # of the smallest training fold
    obstacle: Finding | None  # why it is not scored
    inputs_by_fold: tuple[Inputs, ...] = ()
    fitted: Fitted | None = None
    warm: Scores | None = None
    fresh: Scores | None = None

    @property
    def scores(self) -> Scores | None:
        """Its first ones, which give `Candidate.u`."""
        return self.warm or self.fresh

    @property
    def contender(self) -> Contender:
        return Contender(self.spec, self.inputs_by_fold)

    @property
    def is_ranked(self) -> bool:
        return self.scores is not None and math.isfinite(self.scores.u)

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
        self._habits = fold_habits(specs, options)
        self.table = table
        self.options = with_scoring_defaults(options, table, specs or (), self._habits)
        self.runner = Runner(options)
        self.training = TrainingSet(table)
        self.folds = scoring_folds(table, self.options, self._habits)
        self.entries: list[Entry] = []
        self._tally = Tally(table, self.folds.scored.rows)
        self._distinct: dict[Rows, int] = {}
        self._refitted: dict[Contender, Refitted] = {}

    @property
    def ranked(self) -> list[Entry]:
        """The entries with a finite score, simplest first."""
        return sorted((e for e in self.entries if e.is_ranked), key=lambda entry: entry.size)

    def describe(self, spec: Spec) -> Entry:
        """An entry with its size, not yet fitted or entered."""
        size = size_of(spec, self.training, self.options)
        rows = self.training.standardised_for(spec).rows
        if rows not in self._distinct:
            self._distinct[rows] = self.folds.fewest_distinct(distinct_rows(self.table, rows.x))
        entry = Entry(spec, engine_for(spec, self.options), size, self._distinct[rows], None)
        if entry.is_saturated:
            free = size.free_weights
            entry.obstacle = Finding("saturated", free=free, distinct=entry.distinct_rows)
        return entry

    def add(self, entries: Sequence[Entry]) -> None:
        """Enters them, and fits and scores those that have no obstacle."""
        self.entries += entries
        waiting = [entry for entry in entries if not entry.obstacle]
        if self.options.time_budget is None:
            self._score(waiting)
        else:
            for entry in sorted(waiting, key=lambda entry: entry.size):
                self._score([entry])
                self.runner.may_stop = bool(self.ranked)

    def fit(self, specs: Sequence[Spec], label: str) -> list[Fitted]:
        """To all rows."""
        requests = [Request(self.training, spec, self.options, self.options.seed) for spec in specs]
        return fit_all(requests, self.runner, label)

    def refit(self, contenders: Sequence[Contender], label: str) -> list[Refitted]:
        """On the fresh folds."""
        if new := [each for each in dict.fromkeys(contenders) if each not in self._refitted]:
            is_check = self.options.refit != "fresh"
            found = refit_on_folds(
                self._loop, new, self.options, self.runner, label, is_check=is_check
            )
            self._refitted.update(zip(new, found, strict=True))
        return [self._refitted[each] for each in contenders]

    def confirm(self, entries: Sequence[Entry], label: str = "Confirming") -> None:
        """Gives the entries their fresh scores."""
        for entry, each in zip(
            entries, self.refit([e.contender for e in entries], label), strict=True
        ):
            entry.fresh = each.scores

    def _score(self, entries: Sequence[Entry]) -> None:
        unfitted = [entry for entry in entries if entry.fitted is None]
        for entry, fitted in zip(
            unfitted, self.fit([e.spec for e in unfitted], "Fitting"), strict=True
        ):
            entry.fitted = fitted
        for engine in dict.fromkeys(entry.engine for entry in entries):
            own = [entry for entry in entries if entry.engine is engine]
            if self.options.refit != "fresh" and isinstance(engine, WarmRefitting):
                fits = [entry.fitted for entry in own if entry.fitted]
                warm = engine.warm_scores(fits, self._tally, self.folds, self.options, self.runner)
                for entry, scores in zip(own, warm, strict=True):
                    entry.warm = scores
        self.confirm([entry for entry in entries if not entry.warm], "Refitting on folds")

    @cached_property
    def _loop(self) -> FoldLoop:
        is_fresh = self.options.refit == "fresh"
        folds = self.folds if is_fresh else fresh_folds(self.table, self.options, self._habits)
        return FoldLoop(self.table, folds, self.options.seed)
