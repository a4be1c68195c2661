"""`train` on many outputs, such as curves: it fits their principal components."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mlpselect._arrays import Bools, Floats, Indices
from mlpselect._checks import MAX_OUTPUTS
from mlpselect._core import Record
from mlpselect._findings import Finding, listing
from mlpselect._models.gaussian_process import GaussianProcess
from mlpselect._models.polynomial import Polynomial
from mlpselect._models.predictor import Blend, Mixture
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.plans import OutOfTimeError, Plan, Stage
from mlpselect._selection import line_up
from mlpselect._selection.blending import judge_blend
from mlpselect._selection.conclusion import conclude
from mlpselect._selection.contest import Contest, Entry, required
from mlpselect._settings import Options, complete
from mlpselect._spec import Network, Spec
from mlpselect._table.maps import OutputMap, encoded_columns
from mlpselect._table.scaling import Transform, centre_and_scale, root_mean_squares
from mlpselect._table.schema import Schema
from mlpselect._table.table import MOST_PLAIN_INPUTS, Table
from mlpselect._text import significant
from mlpselect._validation.folds import Folds
from mlpselect._validation.scores import Scores, unpredicted_outputs
from mlpselect._validation.stacking import FAR_BEHIND

# Each held-out row keeps a square matrix of the fitted columns, which bounds their number.
_MOST_COMPONENTS, _MOST_ALONE = 64, 128
_BATCH = 4  # columns tried at a time: one alone may be unpredictable by chance
_WORTH_A_BATCH = 0.02  # of the squared error, so 1% of the RMSE
# Of that error too: an average output's share at the most outputs that are fitted without reducing.
_WORTH_ALONE = 1 / MAX_OUTPUTS
_ALL_TRIED = 32  # so many outputs alone cost about as much as the components' own folds
_ROUNDING = 1e-7  # of the first singular value: what single precision leaves
_PILOT_PARTS = 4  # the pilot holds out one
# Neighbouring outputs share a unit if they correlate so well, or their spreads are within a ratio.
_CORRELATED, _ALIKE = 0.9, 3.0
_FEW_ROWS = 200  # up to which fits are brief, and a wide network adds nothing to a process
_MOST_QUADRATIC_INPUTS, _INPUT_COMPONENTS = 20, 20  # as for few outputs
_NETWORK = Network(4, prior="evidence")  # its units serve all components, as no process does


class _Columns(Table):
    """A table of components. All are fitted, even if the rows are too few to tell them apart."""

    @cached_property
    def free_outputs(self) -> Indices:
        return np.arange(self.y.shape[1])


@dataclass(frozen=True, eq=False)
class _Basis:
    """y is about centre + (z @ directions) * unit. The directions are orthonormal."""

    centre: Floats
    unit: Floats
    directions: Floats

    @classmethod
    def of(cls, y: Floats, unit: Floats, is_alone: Bools, count: int) -> _Basis:
        """First the outputs that are fitted alone, and then `count` components of the others."""
        centre, spread = centre_and_scale(y)
        is_shared, alone = ~is_alone & (spread > 0), np.flatnonzero(is_alone)
        directions = np.zeros((len(alone) + count, len(unit)))
        directions[np.arange(len(alone)), alone] = 1
        if count:
            found = np.linalg.svd(((y - centre) / unit)[:, is_shared], full_matrices=False)[2]
            directions[len(alone) :][: len(found), is_shared] = found[:count]
        return cls(centre, unit, directions)

    def signed_like(self, other: _Basis) -> _Basis:
        is_opposed = (self.directions * other.directions).sum(axis=1, keepdims=True) < 0
        return replace(self, directions=np.where(is_opposed, -self.directions, self.directions))

    def reduce(self, y: Floats) -> Floats:
        return np.asarray((y - self.centre) / self.unit @ self.directions.T)

    def expand(self, z: Floats) -> Floats:
        return np.asarray(self.centre + z @ self.directions * self.unit)


def many_outputs_plan(
    table: Table,
    options: Options,
    test: TestRows | None,
    is_brief: bool,
    plain_plan: Callable[[Table, Options, TestRows | None, bool], Plan[Selection]],
) -> Plan[Selection]:
    """Where `plain_plan` can fit the outputs as they are, the two compete on the same folds."""
    reduced = yield from _reduced_plan(table, options, test, is_brief)
    if reduced.partial or not table.has_distinct_outputs:
        return reduced
    plain = yield from plain_plan(replace(table, has_many_outputs=False), options, test, is_brief)
    own = plain._model_scores
    if own.merit("rmse") < reduced._model_scores.merit("rmse"):
        return reduced
    assert plain.baseline and plain.baseline._scores
    headline = "Partial result. " * plain.partial + _errors(own, plain.baseline._scores)
    for name, scores in plain._further.items():
        headline += f" Tested {name}, expect {significant(_over_all(scores))}."
    verdict = plain.verdict.replace(plain.headline, headline)
    return replace(plain, headline=headline, verdict=verdict, _table=table)


def _reduced_plan(
    table: Table, options: Options, test: TestRows | None, is_brief: bool
) -> Plan[Selection]:
    line, process, *others = _line_up(table, options)
    unit = _units(table.y)
    is_alone, count = yield from _choose_basis(table, options, process, unit)
    whole = _Basis.of(table.y, unit, is_alone, count)
    contest = _contest(table, whole.reduce(table.y), options)
    (folds, _), entries, is_partial = contest.fresh, [], False
    bases = [
        _Basis.of(table.y[folds.training_rows(k, len(table))], unit, is_alone, count)
        for k in range(len(folds))
    ]
    bases = [basis.signed_like(whole) for basis in bases]
    by_fold = [
        _contest(table, basis.reduce(table.y), options, _only(folds, k))
        for k, basis in enumerate(bases)
    ]
    if contest.describe(network := others[-1]).work > line_up.FOR_SMALL_NETWORKS:
        others.remove(network)
    try:
        for specs in [line], [process], others:
            entries += yield from _score(contest, by_fold, specs)
            contest.require_a_ranked_entry()
            contest.may_stop = True
    except OutOfTimeError:
        is_partial = True
    contest.may_stop = False
    verdict = yield from judge_blend(contest, required(entries[0]), contest.ranked, [], is_partial)

    # From here on, everything is in terms of the outputs themselves.
    tally, inner = Contest(table, contest.options, [line]).fresh[1], entries[0].data.outputs
    held = [(basis, table.y[folds.scored[k]]) for k, basis in enumerate(bases)]
    cut_off = np.vstack([y - basis.expand(basis.reduce(y)) for basis, y in held])
    rest = root_mean_squares(cut_off, cut_off, tally.entry_weights)
    outputs = _output_map(table, whole, inner, rest)
    for entry in contest.entries:
        entry.seen = entry.seen and replace(entry.seen, table=table, outputs=outputs)
        entry.predictor = entry.predictor and _giving(entry.predictor, outputs)
        if scores := entry.fresh:
            _, forecast, observed, _ = scores.moments
            errors = np.split((forecast.mean - observed) * inner.scale, folds.scored.ends[:-1])
            pairs = zip(held, errors, strict=True)
            centres = np.vstack([basis.expand(basis.reduce(y) + e) for (basis, y), e in pairs])
            entry.fresh = Scores(
                tally,
                scores.log_densities + np.log(inner.scale / outputs.scale).sum(),
                outputs.within_limits(centres),
                centres,
                scores.unconverged_share,
                scores.moments._replace(outputs=outputs),
            )
    contest.table, winner = table, verdict.decision.chosen.best_known
    names = [] if is_partial else unpredicted_outputs(winner)
    how = _how(int(is_alone.sum()), count)
    if 0 < len(names) < table.varies.sum():  # as where a noisy curve is flat, which is no fault
        how, names = f"{how} No signal shows in {len(names):,}: {listing(names)}.", []
    verdict = replace(
        verdict,
        decision=replace(verdict.decision, scores={e: e.best_known for e in contest.ranked}),
        sentences=[_errors(winner, entries[0].best_known), how, *verdict.sentences[1:]],
        doubts=[
            each for each in verdict.doubts if each.code.startswith(("few_units", "small_table"))
        ],
        findings=[Finding("no_signal", names=names)] * bool(names),
    )
    return (yield from conclude(contest, verdict, test, is_partial, is_brief))


def _line_up(table: Table, options: Options) -> list[Spec]:
    """The baseline, the process, any others, and last the small network."""
    specs = [complete(spec, options) for spec in (Polynomial(1), GaussianProcess())]
    width = len(encoded_columns(table, specs[0]))
    if width <= _MOST_QUADRATIC_INPUTS:
        specs.append(complete(Polynomial(2), options))
    if len(table) > _FEW_ROWS:
        specs.append(complete(line_up.SAMPLED, options))
    specs.append(complete(_NETWORK, options))
    if options.components == "auto" or (options.components is None and width > MOST_PLAIN_INPUTS):
        count = max(min(_INPUT_COMPONENTS, table.n_samples // 4, width), 1)
        count = (
            Contest(table, options, specs)
            .training.standardised_for(specs[0]._but(components=count))
            .inputs.width
        )
        return [spec._but(components=count) for spec in specs]
    return specs


def _units(y: Floats) -> Floats:
    """Each output's unit: the largest deviation along its stretch of like neighbours.

    A curve's flat tail, scaled by its own deviation, would take components from what matters.
    """
    centre, spread = centre_and_scale(y)
    unit, varies = np.ones(len(spread)), spread > 0
    own, z = spread[varies], (y - centre)[:, varies] / spread[varies]
    is_like = abs((z[:, 1:] * z[:, :-1]).mean(axis=0)) > _CORRELATED
    is_like |= abs(np.diff(np.log(own))) < np.log(_ALIKE)
    starts = np.flatnonzero(np.append(True, ~is_like))
    unit[varies] = np.repeat(np.maximum.reduceat(own, starts), np.diff(starts, append=len(own)))
    return unit


def _choose_basis(
    table: Table, options: Options, pilot: Spec, unit: Floats
) -> Plan[tuple[Bools, int]]:
    """Which outputs to fit alone, and how many components of the others, by one held-out part."""
    places = np.random.default_rng([options.seed, 9]).permutation(table.n_samples)
    is_held = places[table.sample_numbers] % _PILOT_PARTS == 0
    held, y = np.flatnonzero(is_held), table.y
    folds, is_alone = Folds.of([held], [held]), np.zeros(y.shape[1], bool)
    scaled = (y - centre_and_scale(y[~is_held])[0]) / unit

    def predicted(z: Floats) -> Plan[Floats]:
        (scores,) = yield from _contest(table, z, options, folds).trial([pilot], "Reducing outputs")
        return scores.centres

    def by_components() -> Plan[tuple[int, Floats]]:
        """The count after which more gain nothing, and each output's squared error with it."""
        shared = scaled * ~is_alone
        _, sizes, directions = np.linalg.svd(shared[~is_held], full_matrices=False)
        most = min((sizes > _ROUNDING * sizes[0]).sum(), _MOST_COMPONENTS)
        count, errors = 0, shared[held]
        while count < most:
            own = directions[count : min(count + _BATCH, most)]
            left = errors - (yield from predicted(shared @ own.T)) @ own
            if count and (left**2).sum() > (1 - _WORTH_A_BATCH) * (errors**2).sum():
                break
            count, errors = count + len(own), left
        return count, (errors**2).sum(axis=0)

    count, squares = yield from by_components()
    order = _least_related_first(scaled)
    order = order[table.varies[order]][:_MOST_ALONE]
    for batch in np.split(order, range(_BATCH, len(order), _BATCH)):
        errors = scaled[held][:, batch] - (yield from predicted(scaled[:, batch]))
        wins = batch[FAR_BEHIND**2 * (errors**2).sum(axis=0) < squares[batch]]
        if len(order) > _ALL_TRIED and squares[wins].sum() <= _WORTH_ALONE * squares.sum():
            break
        is_alone[wins] = True
    if is_alone.any():
        count, _ = yield from by_components()
    return is_alone, count if is_alone.any() else max(count, 1)


def _least_related_first(z: Floats) -> Indices:
    """The columns, by what a ridge regression on the others leaves of each."""
    _, sizes, directions = np.linalg.svd(z, full_matrices=False)
    ridge = 1e-6 * sizes[0] ** 2
    # One less this is a diagonal entry of the precision matrix, times the ridge.
    return np.argsort(-(sizes**2 / (sizes**2 + ridge)) @ directions**2, kind="stable")


def _contest(table: Table, z: Floats, options: Options, folds: Folds | None = None) -> Contest:
    names = tuple(f"component {k + 1}" for k in range(z.shape[1]))
    own = replace(table, y=z, outputs=Schema(names, (None,) * len(names), True, False))
    fields = vars(own) | {"limits": None, "has_many_outputs": False}
    contest = Contest(_Columns(**fields), options, line_up.LINEAR, folds)
    contest.has_light_folds = contest.fits_parts = True
    contest.is_brief = len(table) <= _FEW_ROWS
    return contest


def _only(folds: Folds, k: int) -> Folds:
    return Folds.of([folds.left_out[k]], [folds.scored[k]])


def _score(
    contest: Contest, by_fold: Sequence[Contest], specs: Sequence[Spec]
) -> Plan[list[Entry]]:
    """Enters the candidates, with the errors that they make in each fold's own components."""
    entries = [contest.describe(spec) for spec in specs]
    waiting = [entry for entry in entries if not entry.obstacle]
    jobs = [own.job_on_folds(own.describe(entry.spec)) for entry in waiting for own in by_fold]
    results = iter((yield Stage("Scoring components", jobs, contest.may_stop)) if jobs else ())
    for entry in waiting:
        each = [(own.describe(entry.spec).data.outputs, next(results)) for own in by_fold]
        refusals = [result for _, result in each if "refusal" in result]
        observed = entry.data.rows.y[contest.fresh[1].entry_rows]
        contest.take_folds(
            entry, refusals[0] if refusals else _joined(each, entry.data.outputs, observed)
        )
        entry.needs_no_fit = True
    contest.enter(entries)
    return entries


def _joined(each: Sequence[tuple[OutputMap, Record]], whole: OutputMap, observed: Floats) -> Record:
    """The folds' results as one, with their errors laid about the components of all rows."""
    parts = []
    for outputs, result in each:
        ratio = outputs.scale / whole.scale
        own = {name: result[name] * ratio * ratio[:, None] for name in ("function", "noise")}
        parts.append(result | own | {"mean": (result["mean"] - result["observed"]) * ratio})
    names = "function", "noise", "mean", "log_densities", "variance_factor", "unconverged"
    joined = {n: np.concatenate([part[n] for part in parts]) for n in (*names, "has_student_noise")}
    return joined | {"mean": joined["mean"] + observed, "observed": observed}


def _output_map(table: Table, basis: _Basis, inner: OutputMap, rest: Floats) -> OutputMap:
    ones, count = np.ones(len(basis.unit)), len(inner.free)
    return OutputMap(
        Transform("none", ones, ones),
        np.linspace(0, len(ones) - 1, count).astype(np.intp),
        inner.matrix @ basis.directions * basis.unit,
        basis.expand(inner.offset),
        table.limits,
        projection=(basis.directions / basis.unit).T / inner.scale,
        rest=rest,
    )


def _giving(predictor: Mixture, outputs: OutputMap) -> Mixture:
    if isinstance(predictor, Blend):
        predictor = replace(predictor, parts=tuple(_giving(p, outputs) for p in predictor.parts))
    return replace(predictor, outputs=outputs)


def _how(alone: int, count: int) -> str:
    if not alone:
        return f"They are fitted through {count} principal component{'s' * (count > 1)}."
    others = f", and the others through {count} principal component{'s' * (count > 1)}"
    return f"{alone} of them did better fitted alone{others * bool(count)}."


def _over_all(scores: Scores) -> float:
    return float(np.hypot.reduce(scores.rmse) / np.sqrt(len(scores.rmse)))


def _errors(own: Scores, linear: Scores) -> str:
    table = own.tally.table
    rmse, line = _over_all(own), _over_all(linear)
    r2 = 1 - (np.hypot.reduce(own.rmse) / np.hypot.reduce(table.output_scale[table.varies])) ** 2
    words = f"{len(own.rmse):,} outputs: expect errors of about {significant(rmse)} "
    words += f"(RMSE over all; R² {r2:.{2 if r2 < 0.995 else 4}f})"
    words += f", where a linear model gives {significant(line)}" * (own is not linear)
    worst = " ".join(table.outputs.names[own.rmse.argmax()].split())
    return f"{words}. The largest is {significant(own.rmse.max())}, for {worst}."
