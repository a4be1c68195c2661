"""Turns a finished contest into results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlpselect._arrays import frozen
from mlpselect._engines import as_used
from mlpselect._errors import InputError, SaturatedError
from mlpselect._findings.finding import Finding, Flag, Notice, as_notices
from mlpselect._result import criteria
from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import Selection, TestRows
from mlpselect._selection.assembly import assemble
from mlpselect._selection.choice import choose_by_first_scores, choose_by_fresh_scores, supported
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.search import Growth
from mlpselect._selection.stacking import average_sizes
from mlpselect._spec.labels import labels_for
from mlpselect._table.findings import discrete_outputs, leak_findings, reading_findings
from mlpselect._validation.folds import NEWTON_ROWS
from mlpselect._validation.scores import Scores
from mlpselect._verdict.flags import flags_from_test_rows, own_flags
from mlpselect._verdict.text import leaves_accuracy_unused, outcome_of, verdict_text
from mlpselect._verdict.winner_flags import winner_flags


def require_a_ranked_entry(contest: Contest) -> None:
    if contest.ranked:
        return
    if not all(entry.is_saturated for entry in contest.entries):
        raise InputError("no candidate has a finite score. Look for extreme values in the table.")
    least = min(contest.entries, key=lambda entry: entry.size.free_weights)
    raise SaturatedError(
        f"every candidate is saturated: even the smallest ({least.spec}) has "
        f"{least.size.free_weights} free weights, and a fold only {least.distinct_rows} distinct "
        "rows of inputs. Reduce the inputs with components= (--components auto), or use fewer "
        "units, more rows or prior='evidence'."
    )


def conclude(contest: Contest, test: TestRows | None, growth: Growth, partial: bool) -> Selection:
    table, entries, ranked = contest.table, contest.entries, contest.ranked
    first = choose_by_first_scores(ranked)
    is_fresh = contest.options.refit == "fresh"
    final = first if is_fresh else choose_by_fresh_scores(ranked, first) or first
    winner, close = final.chosen, supported(ranked, first, final)
    labels = dict(
        zip(
            entries,
            labels_for([entry.spec for entry in entries], contest.options.prior),
            strict=True,
        )
    )
    discrete = discrete_outputs(table)
    stopped, unfinished = growth.stopped, final.best in growth.cut_short
    if unfinished:
        stopped = f"{stopped} U was still improving: name larger candidates to go on."

    candidates = {}
    for entry in entries:
        flags = [finding.flag() for finding in own_flags(entry, discrete)]
        if entry is winner:
            flags += [
                f.flag() for f in winner_flags(contest, first, final, labels) if f.code not in flags
            ]
            if stopped and not unfinished:  # the search has looked past the edge
                flags = [flag for flag in flags if flag != "at_edge"]
        candidate = candidate_for(entry, contest, labels[entry], flags)
        if entry.is_ranked:
            gap, error = first.gap(entry)
            candidate = _with_test_figures(replace(candidate, gap=gap, gap_se=error), test)
        candidates[entry] = candidate

    recommended, model_scores = candidates[winner], final.scores[winner]
    assert recommended.model
    model, outcome = recommended.model, outcome_of(contest, first, final, growth.met_saturation)
    verdict = verdict_text(outcome, first, final, close, labels)
    if mix := average_sizes(final):
        model, model_scores = assemble(table, contest.options, *mix.parts, mix.scores), mix.scores
        verdict += " " + mix.describe(labels)
    if winner.engine.traits.maximises_likelihood and leaves_accuracy_unused(
        recommended, first, outcome
    ):
        verdict += " For predictions, try prior='evidence' (--prior evidence): it may do better."
    notices = [Notice(f"{recommended.label}: {f.message}", f.code) for f in recommended.flags]
    return Selection(
        candidates=tuple(candidates.values()),
        recommended=recommended,
        supported=tuple(candidates[entry] for entry in entries if entry in close),
        model=model,
        verdict="Partial result. " * partial + verdict,
        outcome=outcome,
        stopped=stopped,
        partial=partial,
        warnings=(*notices, *as_notices([*growth.findings, *contest_findings(contest, partial)])),
        options=as_used(
            replace(contest.options, threads=contest.runner.threads), [e.spec for e in entries]
        ),
        _table=table,
        _test=test,
        _model_scores=model_scores,
    )


def candidate_for(entry: Entry, contest: Contest, label: str, flags: Sequence[Flag]) -> Candidate:
    candidate = Candidate(
        network=entry.spec, label=label, n_parameters=entry.size.n_parameters, flags=tuple(flags)
    )
    table, scores = contest.table, entry.scores
    if scores is None or entry.fitted is None:
        return candidate
    # A subsample is too few errors to calibrate on.
    whole = entry.fresh if contest.options.subsample is None or entry.fresh is not scores else None
    model = assemble(table, contest.options, [entry.fitted], fresh=whole)
    predictions = scores.tally.by_row(scores.predictions)
    candidate = replace(
        candidate,
        model=model,
        u=scores.u,
        u_se=scores.u_se,
        cv=criteria.cv(scores),
        log_evidence=model.log_evidence,
        effective_parameters=model.effective_parameters,
        rmse=frozen(scores.rmse),
        rows=frozen(table.source_rows[scores.tally.rows]),
        pointwise_u=frozen(scores.pointwise),
        held_out_predictions=frozen(predictions[:, 0] if table.outputs.flat else predictions),
        _scores=scores,
    )
    if entry.engine.traits.maximises_likelihood and model.log_likelihood is not None:
        candidate = replace(
            candidate,
            aic=criteria.aic(model.log_likelihood, entry.size.n_parameters),
            bic=criteria.bic(model.log_likelihood, entry.size.n_parameters, len(table)),
        )
    return _with_fresh_figures(candidate, entry.fresh) if entry.fresh else candidate


def _with_fresh_figures(candidate: Candidate, fresh: Scores) -> Candidate:
    return replace(
        candidate,
        fresh_u=fresh.u,
        fresh_u_se=fresh.u_se,
        fresh_rmse=frozen(fresh.rmse),
        _fresh=fresh,
    )


def _with_test_figures(candidate: Candidate, test: TestRows | None) -> Candidate:
    if test is None:
        return candidate
    assert candidate.model and candidate._scores
    trained, table = candidate.model._trained, candidate._scores.tally.table
    errors = trained.predictor.predict(test.x) - test.y
    log_density = float(trained.predictor.log_density(test.x, test.y).mean())
    stated = (candidate._fresh or candidate._scores).u
    new_flags = [
        f.flag() for f in flags_from_test_rows(stated, log_density) if f.code not in candidate.flags
    ]
    return replace(
        candidate,
        msep=float(criteria.weighted_errors(errors, table).mean()),
        test_log_density=log_density,
        test_rmse=frozen(np.hypot.reduce(errors, axis=0, initial=0) / np.sqrt(len(errors))),
        flags=(*candidate.flags, *new_flags),
    )


def contest_findings(contest: Contest, partial: bool) -> Iterator[Finding]:
    table, options = contest.table, contest.options
    if partial:
        yield Finding("partial", seconds=options.time_budget)
    if saturated := [str(entry.spec) for entry in contest.entries if entry.is_saturated]:
        yield Finding("saturated.some", labels=list(dict.fromkeys(saturated)))
    if failed := [str(e.spec) for e in contest.entries if e.scores and not e.is_ranked]:
        yield Finding("not_finite.some", labels=failed)
    if options.refit == "newton":
        yield Finding("newton", rows=NEWTON_ROWS)
    yield from reading_findings(table)
    columns = sorted({j for entry in contest.entries for j in table.input_columns(entry.spec)})
    by_row = table.groups is None and not isinstance(options.folds, tuple)
    yield from leak_findings(table, columns, by_row)
