"""From a verdict to what the caller gets: models, candidates and the selection."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mlpselect._arrays import Deferred, frozen
from mlpselect._core import RowLists
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, as_flags, as_notices, listing
from mlpselect._fitted.calibration import Calibration, calibrate
from mlpselect._fitted.model import Model
from mlpselect._fitted.trained import Trained
from mlpselect._models import as_used, kinds_of, own_options
from mlpselect._models.predictor import Blend, Member
from mlpselect._result import candidate as criteria
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Selection, TestRows
from mlpselect._runner.driver import run, threads_of
from mlpselect._runner.plans import Plan
from mlpselect._selection import doubts
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.verdict import Verdict
from mlpselect._settings import Options
from mlpselect._spec import Network, Spec
from mlpselect._table.doubts import (
    discrete_outputs,
    leak_findings,
    reading_findings,
    spectrum_findings,
    untested_findings,
)
from mlpselect._table.maps import MeanMap
from mlpselect._table.replicates import find_design
from mlpselect._table.scaling import Transform, root_mean_squares
from mlpselect._table.table import Table
from mlpselect._validation.folds import NEWTON_ROWS, Folds, forward_folds, fresh_folds
from mlpselect._validation.scores import Scores, is_off_centre

if TYPE_CHECKING:
    from mlpselect._fitted.domain import Domain
    from mlpselect._fitted.equation import Equation

FORWARD, BY_DESIGN = "forward", "by design"
_MOST_DESIGN_FOLDS = 6


def conclude(
    contest: Contest, verdict: Verdict, test: TestRows | None, partial: bool, is_brief: bool = False
) -> Plan[Selection]:
    """If it `is_brief`, as for a batch's row, the winner's rivals get only their names."""
    table, entries, decision = contest.table, contest.entries, verdict.decision
    winner, candidates, ranked = decision.chosen, {}, contest.ranked
    discrete = [] if verdict.baseline else discrete_outputs(table)  # train has a note of its own
    by_size = sorted(
        (e for e in entries if e.size.n_parameters or e.predictor), key=lambda e: e.size
    )
    for entry in entries:
        if is_brief and entry is not winner:
            candidates[entry] = Candidate(
                label=verdict.labels[entry], network=entry.spec, n_parameters=None
            )
            continue
        findings = [
            *doubts.about_a_candidate(entry, discrete),
            *(verdict.doubts if entry is winner else ()),
        ]
        parts = verdict.parts if entry is verdict.blend else ()
        figures = figures_of(entry, contest, parts) | (
            _gaps(entry, ranked) if entry.has_finite_score else {}
        )
        if entry.has_finite_score and entry.predictor and test is not None:
            try:
                figures |= _test_figures(entry, figures.get("model"), test)
                findings += doubts.flags_from_test_rows(entry, figures["test_log_density"])
            except InputError as error:  # a yardstick's own
                findings.append(Finding("not_fitted.test", reason=error))
        place = by_size.index(entry) if entry in by_size else None
        candidates[entry] = Candidate(
            label=verdict.labels[entry], flags=as_flags(findings), complexity=place, **figures
        )

    used = verdict.blend or winner
    scores = used.best_known if verdict.blend else decision.scores[winner]
    model = (
        candidates[winner].model
        if used is winner
        else model_of(used, contest.options, verdict.parts)
    )
    assert model
    further, (headline, *rest) = {}, verdict.sentences
    if scores.is_fresh and not partial and not table.has_many_outputs:
        further = yield from _further_tests(contest, verdict, model)
    if FORWARD in further:
        model = Model(
            replace(model._trained, calibration=Deferred(calibrate, further[FORWARD][1], scores))
        )
        if used is winner:
            candidates[winner] = replace(candidates[winner], model=model)
    headline = "Partial result. " * partial + _with_further_errors(
        headline, scores, further, bool(verdict.baseline)
    )

    recommended, findings = (
        candidates[winner],
        [*verdict.findings, *about_the_run(contest, partial, scores)],
    )
    whose = "" if verdict.baseline else f"{recommended.label}: "  # train speaks of one model
    notices = [Notice(whose + flag.message, flag.code) for flag in recommended.flags]
    if table.spectrum:
        from mlpselect._result.screen import screen_findings

        notices += as_notices(screen_findings(scores, table.spectrum))
    if test:
        notices += [
            *test.notices,
            *as_notices(doubts.broken_promises(model._trained, scores, test)),
        ]
    options = replace(contest.options, threads=threads_of(contest.options))
    return Selection(
        candidates=tuple(candidates.values()),
        recommended=recommended,
        supported=tuple(candidates[entry] for entry in entries if entry in decision.supported),
        model=model,
        verdict=("\n" if verdict.baseline else " ").join([headline, *rest]),
        headline=headline,
        outcome=verdict.outcome,
        stopped=verdict.stopped,
        partial=partial,
        warnings=(*notices, *as_notices(findings)),
        options=as_used(options, [entry.spec for entry in entries]),
        baseline=candidates[verdict.baseline] if verdict.baseline else None,
        _table=table,
        _test=test,
        _model_scores=scores,
        _further={name: own for name, (_, own) in further.items()},
    )


def figures_of(entry: Entry, contest: Contest, parts: Sequence[Entry] = ()) -> dict[str, Any]:
    """The fields of the entry's `Candidate` that need no other entry."""
    table, scores, fresh = contest.table, entry.scores, entry.fresh
    figures: dict[str, Any] = {
        "network": entry.spec,
        "n_parameters": entry.size.n_parameters or None,
    }
    if scores is None or not (entry.predictor or entry.needs_no_fit):
        return figures
    predictions = scores.tally.by_row(scores.predictions)
    figures |= {
        "u": scores.u,
        "u_se": scores.u_se,
        "cv": criteria.cv(scores),
        "rmse": frozen(scores.rmse),
        "rows": frozen(table.source_rows[scores.tally.rows]),
        "pointwise_u": frozen(scores.pointwise),
        "held_out_predictions": frozen(predictions[:, 0] if table.outputs.flat else predictions),
        "_scores": scores,
    }
    if fresh:
        figures |= {
            "fresh_u": fresh.u,
            "fresh_u_se": fresh.u_se,
            "fresh_rmse": frozen(fresh.rmse),
            "_fresh": fresh,
        }
    if entry.predictor and not entry.kind.is_yardstick:
        figures["model"] = model = model_of(entry, contest.options, parts)
        figures |= {
            name: getattr(model, name)
            for name in ("n_parameters", "log_evidence", "effective_parameters")
        }
    if entry.predictor and entry.kind.has_warm_refits:
        figures["aic"] = criteria.aic(entry.log_likelihood, entry.size.n_parameters)
        figures["bic"] = criteria.bic(entry.log_likelihood, entry.size.n_parameters, len(table))
    return figures


def model_of(entry: Entry, options: Options, parts: Sequence[Entry] = ()) -> Model:
    """The model of a fitted entry, or of a blend of `parts`.

    Without fresh scores, its folds are run when intervals are first asked for.
    """
    table, predictor, specs = entry.data.table, entry.fit, [part.spec for part in parts or [entry]]
    # A subsample is too few errors to calibrate on.
    fresh = None if options.subsample and options.refit == "fresh" and not parts else entry.fresh
    options = own_options(entry.spec, options)
    outputs = replace(predictor.outputs, mean=MeanMap.plain(table.y.shape[1]))
    if (parts or needs_held_out_rows(entry)) and not table.has_many_outputs:
        outputs = entry.best_known.with_mean(outputs)
    law = None
    if (
        table.is_filled is not None
        and (is_read := np.isin(table.inputs.owners, table.input_columns(*specs))).any()
    ):
        from mlpselect._table.missing import fit_input_law

        law = fit_input_law(table.given_x, table.inputs, is_read)
    runs = None
    if table.failed is not None and len(table.failed):
        has_failed = np.repeat([0, 1], [len(table), len(table.failed)])
        runs = np.column_stack([np.vstack([table.x, table.failed]), has_failed])
    if not parts and _degree(entry.spec) == 2:
        from mlpselect._fitted.equation import allowing_for_aliases

        predictor = allowing_for_aliases(predictor, table, table.input_columns(*specs))
    trained = Trained(
        spec=entry.spec,
        options=options,
        inputs=table.inputs,
        used_inputs=tuple(sorted(table.input_columns(*specs))),
        outputs=table.outputs,
        predictor=replace(predictor, outputs=outputs, input_law=law, threads=options.threads),
        n_rows=len(table),
        log_likelihood=entry.log_likelihood,
        fingerprint=table.fingerprint,
        span=None if options.missing == () else table.span,
        runs=runs,
        has_inferred_limits=any(each.code == "limits_inferred" for each in table.notices),
        equations=Deferred(equations_of, table, specs, options, outputs.transform),
        domain=Deferred(domain_of, table, specs, predictor.members[0]),
        calibration=Deferred(calibrate, fresh)
        if fresh
        else Deferred(calibrate_on_new_folds, table, entry.spec, options),
    )
    return Model(trained)


def needs_held_out_rows(entry: Entry) -> bool:
    """Whether its mean differs from its centre, which only held-out rows can show."""
    return is_off_centre(entry.data.table, entry.data.outputs, entry.fit.has_student_noise)


def domain_of(table: Table, specs: Sequence[Spec], leader: Member) -> Domain:
    from mlpselect._fitted.domain_fitting import fit_domain

    return fit_domain(table, specs, leader)


def equations_of(
    table: Table, specs: Sequence[Spec], options: Options, transform: Transform
) -> tuple[Equation, ...]:
    from mlpselect._fitted.equation import fit_equations

    if all(degrees := [*map(_degree, specs)]):
        return fit_equations(table, sorted(table.input_columns(*specs)), max(degrees), transform)
    inputs = {*table.input_columns(*specs)}
    if options.inputs or len(specs) > 1:  # a blend may have dropped some of a design's factors
        inputs.update(table.input_columns(Network(0, inputs=options.inputs)))
    return fit_equations(table, sorted(inputs), None)


def _degree(spec: Spec) -> int:
    """As a polynomial in the inputs as they are, or 0 if it is none."""
    if isinstance(spec.components, int) or spec.preprocess:
        return 0
    return int(getattr(spec, "degree", spec.hidden == ()))


def calibrate_on_new_folds(table: Table, spec: Spec, options: Options) -> Calibration:
    options = replace(options, checkpoint=None, time_budget=None)
    folds = forward_folds(table) or fresh_folds(table, options, kinds_of([spec], options))
    contest = Contest(table, options, [spec], folds)
    return calibrate(*run(contest.trial([spec], "Calibrating intervals"), options))


def _further_tests(
    contest: Contest, verdict: Verdict, model: Model
) -> Plan[dict[str, tuple[str, Scores]]]:
    """Where the table leaves open what new rows will be like: the model's scores for each answer,
    with words for those rows."""
    specs, found = [entry.spec for entry in verdict.parts or [verdict.decision.chosen]], {}
    predictor = model._trained.predictor
    for name, rows, table, folds in _questions(
        contest.table, contest.table.input_columns(*specs), contest.options
    ):
        try:
            each = yield from Contest(table, contest.options, specs, folds).trial(
                specs, f"Testing {name}"
            )
        except InputError:  # the earlier rows lack an output, say
            continue
        scores = each[0]
        if verdict.blend and isinstance(predictor, Blend):
            from mlpselect._validation.stacking import blended

            scores = blended(each, predictor.recipe)
        # By the model's own smearing: one that was learnt from these rows would hide their drift.
        found[name] = rows, replace(scores, predictions=predictor.outputs.mean_of(scores.centres))
    return found


def _questions(
    table: Table, columns: list[int], options: Options
) -> Iterator[tuple[str, str, Table, Folds]]:
    """Each further test's name, words, table and folds.

    The caller's own folds or groups leave none.
    """
    has_own_folds = isinstance(options.folds, tuple)
    if (options.order or not has_own_folds) and (folds := forward_folds(table)):
        yield FORWARD, "On later rows", table, folds
    is_open = not has_own_folds and table.by_row.groups is None
    if is_open and (design := find_design(table, columns)):
        rows = f"On new combinations of {listing(design.columns, 4, str)}"
        count = min(int(design.cells.max()) + 1, _MOST_DESIGN_FOLDS)
        places = np.random.default_rng([options.seed, 8]).permutation(design.cells.max() + 1)
        lists = RowLists.of(
            [np.flatnonzero(places[design.cells] % count == k) for k in range(count)]
        )
        yield BY_DESIGN, rows, replace(table, groups=design.cells), Folds(lists, lists)


def _with_further_errors(
    headline: str, scores: Scores, further: Mapping[str, tuple[str, Scores]], has_a_line_each: bool
) -> str:
    """The headline, with each output's error in every further test."""
    if not further:
        return headline
    from mlpselect._text import significant

    names = scores.tally.table.outputs.names
    errors = [
        "".join(f" {rows}, expect {significant(own.rmse[j])}." for rows, own in further.values())
        for j in range(len(names))
    ]
    if has_a_line_each:
        return "\n".join(line + own for line, own in zip(headline.split("\n"), errors, strict=True))
    for j, name in enumerate(names):
        headline += (
            f" The RMSE of {name} is {significant(scores.rmse[j])} on rows like these.{errors[j]}"
        )
    return headline


def _gaps(entry: Entry, ranked: Sequence[Entry]) -> dict[str, float | None]:
    def gap(own: Scores | None, column: Sequence[Scores | None]) -> tuple[float | None, ...]:
        finite = [scores for scores in column if scores and math.isfinite(scores.u)]
        return max(finite, key=lambda s: s.u).lead_over(own) if own and finite else (None, None)

    fresh = first = gap(entry.fresh, [each.fresh for each in ranked])
    if entry.warm and all(each.warm for each in ranked):
        first = gap(entry.warm, [each.warm for each in ranked])
    return dict(zip(("gap", "gap_se", "fresh_gap", "fresh_gap_se"), first + fresh, strict=True))


def _test_figures(entry: Entry, model: Model | None, test: TestRows) -> dict[str, Any]:
    table = entry.data.table
    from mlpselect._table.missing import AnyLevel

    predictor = (
        model._trained.predictor
        if model
        else replace(entry.fit, any_level=AnyLevel(table.inputs.categories))
    )
    errors = predictor.predict(test.x) - test.y
    return {
        "msep": float(criteria.weighted_errors(errors, test.y, table).mean()),
        "test_log_density": float(predictor.log_density(test.x, test.y).mean()),
        "test_rmse": frozen(root_mean_squares(errors, test.y)),
    }


def about_the_run(contest: Contest, partial: bool, scores: Scores | None) -> Iterator[Finding]:
    table, options = contest.table, contest.options
    if partial:
        yield Finding("partial", seconds=options.time_budget)
    if options.refit == "newton":
        yield Finding("newton", rows=NEWTON_ROWS)
    yield from reading_findings(table)
    if table.spectrum or options.ranges is None:
        yield from spectrum_findings(table, [entry.spec for entry in contest.entries])
    columns = sorted({j for entry in contest.entries for j in table.input_columns(entry.spec)})
    yield from leak_findings(table, columns)
    if scores and not scores.is_fresh:
        yield from untested_findings(table, columns, not isinstance(options.folds, tuple))
