"""The candidates of one call: each scored on the same folds, and fitted to all rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from operator import ge
from typing import Any

import numpy as np

from mlpselect._arrays import Bools
from mlpselect._core import Record, native
from mlpselect._errors import InputError, SaturatedError
from mlpselect._findings import Finding
from mlpselect._models import kind_of, kinds_of
from mlpselect._models.kind import Family, Kind, Size
from mlpselect._models.predictor import Mixture
from mlpselect._models.training import Standardised, TrainingSet, require_spanned
from mlpselect._runner.driver import progress_bar
from mlpselect._runner.plans import Job, Plan, Stage
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.replicates import distinct_rows
from mlpselect._table.table import Table
from mlpselect._validation.folds import Folds, fresh_folds, scoring_folds, with_scoring_defaults
from mlpselect._validation.scores import Scores, Tally, is_off_centre

FLATTERY = 0.5  # a gap between two estimates of U that matters: one unit is a factor e in density
_CROWDED = 0.6  # of the distinct rows: the free weights above which a search does not go
# Shares of the option `starts` in a fold: for a network with nothing to start from, and for each
# unit that it adds to a smaller one.
_IN_A_FOLD, _FOR_A_UNIT = 1 / 3, 1 / 8
# A fold's gain in log likelihood that shows a missed mode: so much more than so many times the
# usual one. The size is then searched again from so many times the starts.
_MISSED_GAIN, _MISSED_RATIO, _SECOND_SEARCH = 15, 3, 4
_USUAL_STARTS = 48  # fewer than these are all needed
# A rough guess at a fit's seconds, by which work is shared out: at least, and for a unit of work.
_LEAST_SECONDS, _SECONDS_PER_WORK = 2e-4, 1.5e-8


@dataclass(eq=False)
class Entry:
    """A candidate while it is being worked on."""

    spec: Spec
    kind: Kind
    size: Size = Size(Family.LINEAR, 0)  # noqa: RUF009
    seen: Standardised | None = None
    distinct_rows: int = 1  # of the smallest training fold
    obstacle: Finding | None = None  # why it is not scored
    # Where its inputs were picked on all rows: the encoded columns that each fold picked instead.
    columns_by_fold: Bools | None = None
    predictor: Mixture | None = None  # fitted to all rows
    details: Any = None  # what its kind tells of that fit
    fold_details: Sequence[Any] = ()
    warm: Scores | None = None
    fresh: Scores | None = None
    needs_no_fit: bool = False  # to be ranked: `train` fits only what it uses

    @property
    def data(self) -> Standardised:
        assert self.seen
        return self.seen

    @property
    def fit(self) -> Mixture:
        assert self.predictor
        return self.predictor

    @property
    def scores(self) -> Scores | None:
        """Its first scores, which give `Candidate.u`."""
        return self.warm or self.fresh

    @property
    def best_known(self) -> Scores:
        """Its fresh scores, or without any its warm ones."""
        scores = self.fresh or self.warm
        assert scores
        return scores

    @property
    def is_scored(self) -> bool:
        return bool(self.scores and math.isfinite(self.best_known.u))

    @property
    def has_finite_score(self) -> bool:
        is_done = self.predictor or self.needs_no_fit
        return bool(is_done and self.scores and math.isfinite(self.scores.u))

    @property
    def is_ranked(self) -> bool:
        return self.has_finite_score and not self.kind.is_yardstick

    @property
    def has_poor_fit(self) -> bool:
        """Whether its fit to all rows scores far below its folds, whose score then says little of
        it.
        """
        if not (self.fresh and self.warm and len(self.warm.pointwise) == len(self.fresh.pointwise)):
            return False  # a subsample's score may differ by its rows alone
        return self.fresh.u - self.warm.u > FLATTERY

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

    @cached_property
    def work(self) -> float:
        return self.kind.work(self.spec, self.seen) if self.seen else math.inf

    @cached_property
    def log_likelihood(self) -> float:
        """Of its leading network on the training rows, in the data's units. NaN for other kinds."""
        if self.spec.hidden is None:
            return math.nan
        (table, rows), member = (self.data.table, self.data.rows), self.fit.members[0]
        errors, freedom = rows.y - member.outputs(rows.x), self.fit.law.noise_freedom
        densities = native().log_student(errors, member.covariance, freedom)
        return float(rows.weights @ (densities + self.data.outputs.log_slope(table.y)))

    def can_match(self, linear: Entry) -> bool:
        """Whether it could do all that the linear model does, and bend besides."""
        own, its = self.data.inputs, linear.data.inputs
        sees_all = set(own.columns) >= set(its.columns) and own.width >= its.width
        # A layer that is narrower than the linear model's rank cannot pass all of it on.
        rank = min(its.width, len(linear.data.outputs.free))
        return sees_all and not self.is_linear and all(w >= rank for w in self.spec.hidden or ())

    def grows_from(self, other: Entry) -> bool:
        """Whether `other` is the same network but for fewer units, and its modes can start this
        one's.
        """
        own, its = self.spec, other.spec
        if not (self.kind.has_warm_refits and self.kind is other.kind and self.seen is other.seen):
            return False
        wide, narrow = own.hidden or (), its.hidden or ()
        is_narrower = len(wide) == len(narrow) and wide != narrow and all(map(ge, wide, narrow))
        return is_narrower and (own.activation, own.noise) == (its.activation, its.noise)

    def refuse(self, reason: InputError | str) -> None:
        self.obstacle = Finding("not_fitted", reason=InputError(str(reason)))
        self.predictor = self.warm = self.fresh = None


class Contest:
    """A table, its folds, and the entries on them. Its methods that fit are plans for the driver.

    `specs` are the candidates that the caller named, whose kinds settle the folds. Given `folds`
    replace those of the options, are fresh, and only check: a saturated network is scored on them
    too.
    """

    def __init__(
        self,
        table: Table,
        options: Options,
        specs: Sequence[Spec] | None,
        folds: Folds | None = None,
    ) -> None:
        self.table, self.training, self._kinds = table, TrainingSet(table), kinds_of(specs, options)
        self.options = options = (
            options if folds else with_scoring_defaults(options, table, specs or (), self._kinds)
        )
        self.is_warm = options.refit != "fresh" and folds is None
        scored = table.by_row if self.is_warm else table
        self.folds = folds or scoring_folds(scored, options, self._kinds)
        self.tally = Tally(scored, self.folds.scored.rows)
        # Fresh folds that only check may take less effort than the fit to all rows.
        self._only_checks = folds is not None
        self.has_light_folds = self.is_warm or self._only_checks
        self.fits_parts = False  # of a blend, which store less of their weights' covariance
        self.is_brief = False  # see `Kind.brief_settings`
        self.entries: list[Entry] = []
        self.may_stop = False  # at the end of the time budget
        self._known: dict[Spec, Entry] = {}
        self._distinct: dict[Standardised, int] = {}

    @property
    def ranked(self) -> list[Entry]:
        """The entries with a finite score, simplest first."""
        return sorted((e for e in self.entries if e.is_ranked), key=lambda entry: entry.size)

    def describe(self, spec: Spec, columns_by_fold: Bools | None = None) -> Entry:
        """The candidate's entry, with its size and whatever is known of it.

        It is not yet entered.
        """
        if spec in self._known:
            return self._known[spec]
        entry = self._known[spec] = Entry(
            spec, kind_of(spec, self.options), columns_by_fold=columns_by_fold
        )
        try:
            data = self.training.standardised_for(spec)
            require_spanned(spec, data)
            entry.size, entry.seen = entry.kind.size(spec, data), data
        except InputError as error:
            entry.refuse(error)
            return entry
        if data not in self._distinct:
            self._distinct[data] = self.folds.fewest_distinct(
                distinct_rows(self.tally.table, data.rows.x)
            )
        entry.distinct_rows = self._distinct[data]
        if entry.is_saturated and not self._only_checks:
            entry.obstacle = Finding(
                "saturated", free=entry.size.free_weights, distinct=entry.distinct_rows
            )
        return entry

    def enter(self, entries: Sequence[Entry]) -> None:
        self.entries += [entry for entry in dict.fromkeys(entries) if entry not in self.entries]

    def score(self, entries: Sequence[Entry], label: str) -> Plan[None]:
        """Gives the entries their fresh scores, and yardsticks their fits too."""
        waiting = [entry for entry in dict.fromkeys(entries) if not (entry.fresh or entry.obstacle)]
        for rung in _rungs([entry for entry in waiting if not entry.kind.is_yardstick]):
            results = yield Stage(
                label, [self.job_on_folds(entry) for entry in rung], self.may_stop
            )
            for entry, result in zip(rung, results, strict=True):
                self.take_folds(entry, result)
            if missed := [each for entry in rung if (each := self._with_a_missed_mode(entry))]:
                jobs = [self.job_on_folds(each, _SECOND_SEARCH) for each in missed]
                for each, result in zip(
                    missed, (yield Stage(label, jobs, self.may_stop)), strict=True
                ):
                    self.take_folds(each, result)
        for entry in (entry for entry in waiting if entry.kind.is_yardstick):
            yield from self._score_here(entry, label)

    def trial(self, specs: Sequence[Spec], label: str) -> Plan[list[Scores]]:
        """The fresh scores of candidates that are not entered.

        Raises InputError if one has none.
        """
        entries = [self.describe(spec) for spec in specs]
        yield from self.score(entries, label)
        return [required(entry).best_known for entry in entries]

    def fit(self, entries: Sequence[Entry], label: str = "Fitting") -> Plan[None]:
        """Fits the entries to all rows, and gives them any warm scores."""
        waiting = [
            entry for entry in dict.fromkeys(entries) if not (entry.predictor or entry.obstacle)
        ]
        # An entry takes a fit only with its scores, since the time may run out in between.
        fits: dict[Entry, Record] = {}
        grown = [entry for entry in waiting if self.options.confirm and not entry.fold_details]
        for rung in filter(
            None, [[entry for entry in waiting if entry not in grown], *_rungs(grown)]
        ):
            jobs = [self._job_on_all_rows(entry) for entry in rung]
            for entry, result in zip(rung, (yield Stage(label, jobs, self.may_stop)), strict=True):
                if "refusal" in result:
                    entry.refuse(result["refusal"])
                else:
                    fits[entry], entry.details = result, result["details"]
        predictors = {entry: entry.kind.predictor(fit, entry.data) for entry, fit in fits.items()}
        yield from self.hold_out(predictors)

    def hold_out(self, predictors: Mapping[Entry, Mixture]) -> Plan[None]:
        """Gives the entries these fits to all rows, with the scores of refits from their modes."""
        warm = [entry for entry in predictors if self.is_warm and entry.kind.has_warm_refits]
        is_newton, jobs = self.options.refit == "newton", []
        for entry in warm:
            modes = np.array([member.record()["theta"] for member in predictors[entry].members])
            settings = self._settings(entry) | {"modes": modes, "newton": is_newton}
            settings["shortcuts"] = self.options.tolerance >= Options.tolerance
            fits = 1 if is_newton else len(self.folds) / _USUAL_STARTS
            jobs.append(self._job(entry, "warm", fits, settings=settings, **vars(self.folds)))
        results = (yield Stage("Holding rows out", jobs, self.may_stop)) if jobs else []
        for entry, result in zip(warm, results, strict=True):
            outputs, has_tails = (
                entry.data.outputs,
                math.isfinite(predictors[entry].law.noise_freedom),
            )
            centres = outputs.unlimited(result["mean"])  # as the papers define CV
            scores = Scores(
                self.tally,
                result["log_densities"],
                centres,
                centres,
                float(result["unconverged"].mean()),
            )
            entry.warm = (
                scores.smeared(outputs) if is_off_centre(self.table, outputs, has_tails) else scores
            )
        for entry, predictor in predictors.items():
            entry.predictor = predictor

    def job_on_folds(self, entry: Entry, effort: int = 1, **more: Any) -> Job:
        """The job that fits the entry afresh in each fold. A network grows from a smaller one."""
        folds, settings = self.fresh[0], self._settings(entry, is_light=self.has_light_folds)
        if entry.kind.has_warm_refits and entry.spec.hidden:
            smaller = self._next_smaller(entry, lambda other: bool(other.fold_details))
            before = smaller.spec.hidden or () if smaller else ()
            added = max(a - b for a, b in zip_longest(entry.spec.hidden, before, fillvalue=0))
            settings["starts"] = effort * _share(
                settings["starts"], min(_IN_A_FOLD, _FOR_A_UNIT * added)
            )
            settings["smaller"] = smaller and {"hidden": before, "modes": smaller.fold_details}
        more |= {"settings": settings, "seed": (self.options.seed + 1) % 2**64, **vars(folds)}
        if entry.columns_by_fold is not None:
            more["view"] = view = self.training.standardised_for(entry.spec._but(inputs=None)).view
            more["is_kept"] = entry.columns_by_fold[:, view["columns"]] & view["is_kept"]
        return self._job(entry, "folds", len(folds), **more)

    def take_folds(self, entry: Entry, result: Record) -> None:
        if "refusal" in result:
            return entry.refuse(result["refusal"])
        folds, tally = self.fresh
        # A yardstick's predictions are its own, with no limit or link.
        outputs = (entry.fit if entry.kind.is_yardstick else entry.data).outputs
        entry.fresh = Scores.of_folds(tally, folds, outputs, result)
        entry.fold_details = result.get("details", ())

    @cached_property
    def fresh(self) -> tuple[Folds, Tally]:
        """The folds on which everything is fitted afresh."""
        folds = fresh_folds(self.table, self.options, self._kinds) if self.is_warm else self.folds
        folds.require_outputs(self.table)
        return folds, Tally(self.table, folds.scored.rows) if self.is_warm else self.tally

    def require_a_ranked_entry(self) -> None:
        if self.ranked:
            return
        entries = [entry for entry in self.entries if not entry.kind.is_yardstick]
        for entry in (entry for entry in entries if not entry.is_saturated):
            required(entry)
        if not all(entry.is_saturated for entry in entries):
            raise InputError(
                "no candidate has a finite score. Look for extreme values in the table."
            )
        required(min(entries, key=lambda entry: entry.size.free_weights))

    def _with_a_missed_mode(self, entry: Entry) -> Entry | None:
        """The next smaller network, if a fold gained far more over it than the others did.

        Its search missed a mode there, and one such fold can make the larger size look needed. This
        goes by the training rows alone.
        """
        smaller = self._next_smaller(entry, lambda other: bool(other.fold_details))
        if not (entry.fresh and smaller and smaller.fresh and smaller.spec.hidden):
            return None
        folds = self.fresh[0]
        rows = len(self.table) - np.diff(folds.left_out.ends, prepend=0)
        before, after = (
            np.linalg.slogdet(each.moments.forecast.noise[folds.scored.ends - 1])[1]
            for each in (smaller.fresh, entry.fresh)
        )
        gains = np.sort(rows * (before - after) / 2)
        return (
            smaller
            if gains[-1] > _MISSED_GAIN + _MISSED_RATIO * abs(gains[len(gains) // 3])
            else None
        )

    def _job_on_all_rows(self, entry: Entry) -> Job:
        """A network starts from its folds' modes, or else from those of a smaller one."""
        settings = self._settings(entry) | {"slim": self.fits_parts}
        if entry.kind.has_warm_refits and entry.fold_details and entry.columns_by_fold is None:
            settings["folds"] = {"left_out": self.fresh[0].left_out, "modes": entry.fold_details}
            settings["starts"] = max(settings["starts"] - _USUAL_STARTS, 0)
        elif self.options.confirm and (
            smaller := self._next_smaller(entry, lambda e: e.details is not None)
        ):
            settings["smaller"] = {"hidden": smaller.spec.hidden, "modes": [smaller.details]}
            settings["starts"] = _share(settings["starts"], _IN_A_FOLD)
        return self._job(entry, "fit", 1, settings=settings)

    def _job(self, entry: Entry, task: str, fits: float, **fields: Any) -> Job:
        cost = fits * (_LEAST_SECONDS + _SECONDS_PER_WORK * entry.work)
        record = {
            "task": task,
            "kind": entry.kind.name,
            "view": entry.data.view,
            "seed": self.options.seed,
        }
        return Job(self.training.dataset, record | fields | {"cost": cost})

    def _settings(self, entry: Entry, *, is_light: bool = False) -> Record:
        settings = entry.kind.settings(entry.spec, entry.data, self.options, is_light)
        return settings | entry.kind.brief_settings(is_light) if self.is_brief else settings

    def _next_smaller(self, entry: Entry, is_ready: Callable[[Entry], bool]) -> Entry | None:
        smaller = (
            other for other in self._known.values() if entry.grows_from(other) and is_ready(other)
        )
        return max(smaller, key=lambda other: other.size, default=None)

    def _score_here(self, entry: Entry, label: str) -> Plan[None]:
        steps = entry.kind.scored_here(entry.spec, entry.data, self.fresh[0], self.options.seed)
        try:
            with progress_bar(label, self.options.progress) as show:
                while True:
                    yield Stage(label, [], self.may_stop)
                    show(next(steps))
        except StopIteration as end:
            entry.predictor, result = end.value
            self.take_folds(entry, result)
        except InputError as error:
            entry.refuse(error)


def required(entry: Entry) -> Entry:
    """The entry, unless it has an obstacle. That is raised."""
    if entry.obstacle and entry.is_saturated:
        raise SaturatedError(
            f"every candidate is saturated: even the smallest ({entry.spec}) has "
            f"{entry.size.free_weights} free weights, and a fold only {entry.distinct_rows} "
            "distinct rows of inputs. Reduce the inputs with components= (--components auto), "
            "or use fewer units, more rows or prior='evidence'."
        )
    if entry.obstacle:
        raise entry.obstacle.values["reason"]
    return entry


def _rungs(entries: list[Entry]) -> Iterator[list[Entry]]:
    """The entries in groups, each after all that it can grow from."""
    while entries:
        yield (rung := [entry for entry in entries if not any(map(entry.grows_from, entries))])
        entries = [entry for entry in entries if entry not in rung]


def _share(starts: int, share: float) -> int:
    return min(starts, round(share * max(starts, _USUAL_STARTS)))
