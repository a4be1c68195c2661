"""Turns a finished contest into results."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from mlpselect._arrays import Deferred, frozen
from mlpselect._engines import as_used
from mlpselect._errors import InputError
from mlpselect._findings import Finding, Notice, as_flags, as_notices
from mlpselect._fitted.calibration import calibrate
from mlpselect._fitted.model import Model
from mlpselect._result import candidate as criteria
from mlpselect._result.candidate import Candidate
from mlpselect._result.screen import screen_findings
from mlpselect._result.selection import Selection, TestRows
from mlpselect._selection.assembly import assemble
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.further_tests import FORWARD, FurtherTest, further_tests
from mlpselect._table.doubts import (
    discrete_outputs,
    leak_findings,
    reading_findings,
    spectrum_findings,
    untested_findings,
)
from mlpselect._table.missing import AnyLevel
from mlpselect._table.schema import root_mean_squares
from mlpselect._text import significant
from mlpselect._validation.folds import NEWTON_ROWS
from mlpselect._validation.scores import Scores
from mlpselect._verdict.error_flags import broken_promises
from mlpselect._verdict.flags import flags_from_test_rows, own_flags
from mlpselect._verdict.judgement import Judgement


def conclude(
    contest: Contest, judgement: Judgement, test: TestRows | None, partial: bool
) -> Selection:
    table, entries, decision, mix = (
        contest.table,
        contest.entries,
        judgement.decision,
        judgement.mix,
    )
    winner, candidates = decision.chosen, {}
    discrete = [] if judgement.baseline else discrete_outputs(table)  # train has a note of its own
    by_size = sorted((e for e in entries if e.size.n_parameters or e.fitted), key=lambda e: e.size)
    places = {entry: place for place, entry in enumerate(by_size)}
    for entry in entries:
        findings = [*own_flags(entry, discrete), *(judgement.doubts if entry is winner else ())]
        candidate = candidate_for(entry, contest, judgement.labels[entry])
        if entry.has_finite_score:
            candidate = _with_gaps(candidate, entry, contest.ranked)
        if entry.has_finite_score and entry.fitted and test is not None:
            try:
                candidate = _with_test_figures(candidate, entry, test)
                findings += flags_from_test_rows(entry, candidate.test_log_density)
            except InputError as error:  # a yardstick's own
                findings.append(Finding("not_fitted.test", reason=error))
        candidates[entry] = replace(
            candidate, flags=as_flags(findings), complexity=places.get(entry)
        )

    recommended, scores = candidates[winner], mix.scores if mix else decision.scores[winner]
    model = assemble(table, contest.options, *mix.parts, scores) if mix else recommended.model
    assert model
    further = {} if partial or not scores.is_fresh else _further(contest, judgement, model)
    if FORWARD in further:
        calibration = Deferred(calibrate, further[FORWARD].scores, scores)
        model = Model(replace(model._trained, calibration=calibration))
        if not mix:
            recommended = candidates[winner] = replace(recommended, model=model)
    sentences = _with_further_errors(judgement, scores, further)
    on_test_rows = () if test is None else broken_promises(model._trained, scores, test)
    notices = [Notice(f"{recommended.label}: {f.message}", f.code) for f in recommended.flags]
    options = replace(contest.options, threads=contest.runner.threads)
    notices += as_notices(screen_findings(scores, table.spectrum) if table.spectrum else ())
    return Selection(
        candidates=tuple(candidates.values()),
        recommended=recommended,
        supported=tuple(
            candidates[entry] for entry in sorted(decision.supported, key=entries.index)
        ),
        model=model,
        verdict="Partial result. " * partial
        + ("\n" if judgement.baseline else " ").join(sentences),
        headline="Partial result. " * partial + sentences[0],
        outcome=judgement.outcome,
        stopped=judgement.stopped,
        partial=partial,
        warnings=(
            *notices,
            *(test.notices if test else ()),
            *as_notices(
                [*on_test_rows, *judgement.findings, *contest_findings(contest, partial, scores)]
            ),
        ),
        options=as_used(options, [entry.spec for entry in entries]),
        baseline=candidates[judgement.baseline] if judgement.baseline else None,
        _table=table,
        _test=test,
        _model_scores=scores,
        _further={name: each.scores for name, each in further.items()},
    )


def _further(contest: Contest, judgement: Judgement, model: Model) -> dict[str, FurtherTest]:
    parts, combine = judgement.parts or [judgement.decision.chosen], judgement.combine
    contest.runner.may_stop, outputs = False, model._trained.predictor.outputs
    specs = [entry.spec for entry in parts]
    return further_tests(contest.table, specs, combine, outputs, contest.options, contest.runner)


def _with_further_errors(
    judgement: Judgement, scores: Scores, further: Mapping[str, FurtherTest]
) -> list[str]:
    """The sentences of the verdict. Its headline gives each output's error in every test."""
    headline, *rest = judgement.sentences
    names = scores.tally.table.outputs.names

    def errors(j: int) -> str:
        each = (f" {t.rows}, expect {significant(t.scores.rmse[j])}." for t in further.values())
        return "".join(each)

    if judgement.baseline:
        lines = (line + errors(j) for j, line in enumerate(headline.split("\n")))
        return ["\n".join(lines), *rest]
    for j, name in enumerate(names) if further else ():
        headline += f" The RMSE of {name} is {significant(scores.rmse[j])} on rows like these."
        headline += errors(j)
    return [headline, *rest]


def candidate_for(entry: Entry, contest: Contest, label: str) -> Candidate:
    count = entry.size.n_parameters or None
    candidate = Candidate(network=entry.spec, label=label, n_parameters=count)
    table, scores, fresh = contest.table, entry.scores, entry.fresh
    if scores is None or not (entry.fitted or entry.is_passed_over):
        return candidate
    predictions = scores.tally.by_row(scores.predictions)
    candidate = replace(
        candidate,
        u=scores.u,
        u_se=scores.u_se,
        cv=criteria.cv(scores),
        rmse=frozen(scores.rmse),
        rows=frozen(table.source_rows[scores.tally.rows]),
        pointwise_u=frozen(scores.pointwise),
        held_out_predictions=frozen(predictions[:, 0] if table.outputs.flat else predictions),
        fresh_u=fresh.u if fresh else None,
        fresh_u_se=fresh.u_se if fresh else None,
        fresh_rmse=frozen(fresh.rmse) if fresh else None,
        _scores=scores,
        _fresh=fresh,
    )
    if entry.fitted is None or not entry.engine.traits.competes:
        return candidate
    # A subsample is too few errors to calibrate on.
    is_subsample = contest.options.subsample and contest.options.refit == "fresh"
    to_calibrate = None if is_subsample else fresh
    model = assemble(table, contest.options, [entry.fitted], fresh=to_calibrate, held_out=scores)
    likelihood = model.log_likelihood if entry.engine.traits.maximises_likelihood else None
    return replace(
        candidate,
        model=model,
        n_parameters=model.n_parameters,
        log_evidence=model.log_evidence,
        effective_parameters=model.effective_parameters,
        aic=likelihood and criteria.aic(likelihood, entry.size.n_parameters),
        bic=likelihood and criteria.bic(likelihood, entry.size.n_parameters, len(table)),
    )


def _with_gaps(candidate: Candidate, entry: Entry, ranked: Sequence[Entry]) -> Candidate:
    def gap(own: Scores | None, column: Sequence[Scores | None]) -> tuple[float | None, ...]:
        finite = [scores for scores in column if scores and math.isfinite(scores.u)]
        return max(finite, key=lambda s: s.u).lead_over(own) if own and finite else (None, None)

    fresh = first = gap(entry.fresh, [each.fresh for each in ranked])
    if entry.warm and all(each.warm for each in ranked):
        first = gap(entry.warm, [each.warm for each in ranked])
    return replace(
        candidate, gap=first[0], gap_se=first[1], fresh_gap=fresh[0], fresh_gap_se=fresh[1]
    )


def _with_test_figures(candidate: Candidate, entry: Entry, test: TestRows) -> Candidate:
    assert entry.fitted and entry.scores
    predictor, table = entry.fitted.predictor, entry.scores.tally.table
    predictor = replace(predictor, any_level=AnyLevel(table.inputs.categories))
    predictor = candidate.model._trained.predictor if candidate.model else predictor
    errors = predictor.predict(test.x) - test.y
    return replace(
        candidate,
        msep=float(criteria.weighted_errors(errors, test.y, table).mean()),
        test_log_density=float(predictor.log_density(test.x, test.y).mean()),
        test_rmse=frozen(root_mean_squares(errors, test.y)),
    )


def contest_findings(contest: Contest, partial: bool, scores: Scores | None) -> Iterator[Finding]:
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
