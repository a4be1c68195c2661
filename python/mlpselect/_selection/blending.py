"""The verdict of `train`: a blend of the race's entries, unless the baseline does as well."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlpselect._findings import Finding
from mlpselect._models.kind import BlendOf
from mlpselect._models.predictor import Blend
from mlpselect._runner.plans import Plan
from mlpselect._selection import doubts
from mlpselect._selection.contest import Contest, Entry, required
from mlpselect._selection.decision import TOLD_APART, WORTHWHILE, Decision
from mlpselect._selection.verdict import Verdict, blend_of, can_afford_a_network
from mlpselect._spec import Spec, labels_for
from mlpselect._table.doubts import discrete_outputs
from mlpselect._table.table import Table
from mlpselect._text import significant
from mlpselect._validation.scores import Scores, unpredicted_outputs
from mlpselect._validation.stacking import stack

# What was done for the parts of a blend, and so is not true of the baseline.
_OF_THE_PARTS = ("transform_chosen", "inputs_unskewed", "inputs_dropped")


def judge_blend(
    contest: Contest,
    baseline: Entry,
    parts: Sequence[Entry],
    findings: Sequence[Finding],
    is_partial: bool,
) -> Plan[Verdict]:
    """`baseline` is the best linear model of the columns as they are.

    On spectra it is tuned PLS, which is only a yardstick, and is not kept for being simpler.
    """
    table, linear, on_spectra = contest.table, baseline.best_known, bool(contest.table.spectrum)
    winner, outcome, useful = baseline, "inconclusive", []
    if parts and (parts != [baseline] or not on_spectra):
        found = stack([entry.best_known for entry in parts])
        found = found._replace(scores=found.scores.smeared(parts[0].data.outputs))
        useful = [parts[p] for p in found.parts]
        if useful == [baseline] or not (on_spectra or _is_gain(found.scores, linear)):
            gain, error = found.scores.lead_over(linear, "rmse")
            is_enough = gain + TOLD_APART * error <= WORTHWHILE and can_afford_a_network(baseline)
            useful, outcome = (
                [],
                outcome if is_partial else "linear_enough" if is_enough else "too_few_rows",
            )
    yield from contest.fit([*useful, baseline])
    labels = _labels(contest, () if on_spectra else useful)
    if useful:
        spec = _blend_spec(
            table, [required(entry).spec for entry in useful], [labels[e] for e in useful]
        )
        contest.enter([winner := blend_of(useful, spec, found)])
        labels[winner], outcome = str(spec), "blend"
    else:
        findings = [each for each in findings if each.code not in _OF_THE_PARTS]
    if discrete := _discrete_within_limits(table):
        findings = [*findings, Finding("few_values_allowed", names=discrete)]
    scores, own = {entry: entry.best_known for entry in contest.ranked}, required(winner).best_known
    return Verdict(
        Decision(scores, "u", max(scores, key=lambda entry: scores[entry].u), winner),
        labels,
        outcome,
        [
            "\n".join(_errors(own, linear, is_partial, on_spectra)),
            _what_it_is(winner, useful, outcome, own),
        ],
        None,
        # A blend has tails of its own, and U does not choose it.
        [*doubts.about_the_scores(contest, own, "student" if useful else winner.spec.noise)],
        [*_slips(own), *findings, *doubts.set_aside_findings(contest.entries, labels)],
        winner if useful else None,
        useful,
        baseline,
    )


def _is_gain(blend: Scores, linear: Scores) -> bool:
    """Whether the blend's gain over the linear model is clear, or likely and worthwhile.

    Better error bars do not make up for errors that are clearly larger, unless slips decide those.
    """
    leads = [blend.lead_over(linear, criterion) for criterion in ("u", "rmse")]
    if leads[1][0] < -max(WORTHWHILE, leads[1][1]) and not np.any(blend.slips):
        return False
    return any(lead > min(TOLD_APART * error, max(error, WORTHWHILE)) for lead, error in leads)


def _blend_spec(table: Table, specs: Sequence[Spec], labels: Sequence[str]) -> BlendOf:
    """With the fields that all parts share."""
    columns = sorted(table.input_columns(*specs))
    inputs = None if len(columns) == len(table.inputs.names) else table.inputs.keys(columns)
    each = {
        name: {getattr(spec, name) for spec in specs}
        for name in ("components", "preprocess", "transform")
    }
    return BlendOf(
        tuple(labels), inputs=inputs, **{n: own.pop() for n, own in each.items() if len(own) == 1}
    )


def _labels(contest: Contest, parts: Sequence[Entry]) -> dict[Entry, str]:
    """The entries' labels. The notes name the transforms that the parts share, so these do not."""
    entries = contest.entries
    shared = [
        name
        for name in ("preprocess", "transform")
        if parts
        and len({getattr(entry.spec, name) or None for entry in entries} | {None}) == 2
        and not all(getattr(entry.spec, name) for entry in entries)
    ]
    plain = {entry: entry.spec._but(**dict.fromkeys(shared)) for entry in entries}
    distinct = list(dict.fromkeys(plain.values()))
    names = dict(zip(distinct, labels_for(distinct, contest.options.prior), strict=True))
    twins = Counter(plain.values())
    raw = {
        entry
        for entry, spec in plain.items()
        if (entry.is_linear or twins[spec] > 1) and not all(getattr(entry.spec, n) for n in shared)
    }
    return {
        entry: names[spec] + ", untransformed" * (entry in raw) for entry, spec in plain.items()
    }


def _discrete_within_limits(table: Table) -> list[str]:
    """The outputs of few distinct values, apart from any on a limit, which the model knows."""
    if table.limits is None:
        return discrete_outputs(table)
    is_within = (table.limits[0] < table.y) & (table.y < table.limits[1])
    y = np.where(is_within | ~is_within.any(axis=0), table.y, np.nan)
    within = discrete_outputs(replace(table, y=y))
    return [name for name in discrete_outputs(table) if name in within]


def _slips(scores: Scores) -> Iterator[Finding]:
    table, rows = scores.tally.table, scores.tally.entry_rows
    for j, name in enumerate(table.outputs.names):
        if scores.slips is not None and len(own := np.unique(rows[scores.slips[:, j]])):
            yield Finding("slips_discounted", name=name, rows=table.row_labels(own))


def _errors(own: Scores, linear: Scores, is_partial: bool, on_spectra: bool) -> Iterator[str]:
    tally, unpredicted = own.tally, unpredicted_outputs(own)
    unsure = unpredicted_outputs(own, standard_errors=TOLD_APART)
    for j, name in enumerate(tally.table.outputs.names):
        if not tally.table.varies[j]:
            yield f"{' '.join(name.split())}: constant."
            continue
        r2 = 1 - tally.mean(own.squared_errors[:, j], j) / (
            tally.mean(tally.squared_deviations[:, j], j) or np.nan
        )
        digits = 2 if r2 < 0.995 else 4
        line = f"{' '.join(name.split())}: expect errors of about {significant(own.rmse[j])} "
        line += f"(RMSE; R² {round(r2, digits) + 0:.{digits}f})"  # + 0 clears the sign of -0
        if name in unpredicted and not is_partial:
            yield f"{line}: there is no signal that these rows can show."
            continue
        if own is linear:
            line += "."
        elif on_spectra:
            difference, error = own.rmse_difference(linear, j)
            line += f". Tuned PLS gives {significant(linear.rmse[j])}: "
            line += f"a difference of {'+' if difference > 0 else ''}{significant(difference, 2)} "
            line += f"± {significant(error, 2)}."
        else:
            line += f", where a linear model gives {significant(linear.rmse[j])}."
        yield line + " Its gain over a constant may be chance." * (name in unsure)


def _what_it_is(winner: Entry, parts: Sequence[Entry], outcome: str, scores: Scores) -> str:
    if isinstance(winner.spec, BlendOf) and isinstance(blend := winner.fit, Blend):
        shares = blend.recipe.centre.mean(axis=1)
        lead = required(parts[shares.argmax()]).spec
        kind = "neural network" if lead.hidden else str(lead).partition(",")[0]
        if shares.max() > 0.995:
            return f"The kind of model that did best: {kind}."
        return (
            f"The model is a weighted average of {np.count_nonzero(shares)} fits. "
            f"The largest part: {kind} ({shares.max():.0%})."
        )
    if outcome != "inconclusive" and len(unpredicted_outputs(scores)) == len(scores.rmse):
        return "The model is linear, and hardly better than a constant. So was all that was tried."
    return {
        "linear_enough": "The model is linear, which is enough: nothing did clearly better.",
        "too_few_rows": "The model is linear: the rows are too few to show a need for more.",
    }.get(outcome, "The model is linear for now: the others were not all tried.")
