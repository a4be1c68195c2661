"""From the race's scores to the model that `train` hands back, and its words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mlpselect._engines import engine_for
from mlpselect._engines.base import Family, Fitted, Size
from mlpselect._findings import Finding
from mlpselect._predictors.blend import Blend, Recipe
from mlpselect._selection.contest import Contest, Entry
from mlpselect._selection.decision import TOLD_APART, Decision
from mlpselect._spec.blend import BlendOf
from mlpselect._spec.labels import labels_for
from mlpselect._table.doubts import discrete_outputs
from mlpselect._table.table import Table
from mlpselect._text import significant
from mlpselect._train.blending import Blending
from mlpselect._train.race import fit_to_all_rows
from mlpselect._validation.scores import Scores
from mlpselect._validation.signal import unpredicted_outputs
from mlpselect._verdict import doubts
from mlpselect._verdict.flags import set_aside_findings
from mlpselect._verdict.judgement import Judgement
from mlpselect._verdict.outcome import WORTHWHILE, can_afford_a_network

# What was done for the parts of a blend, and so is not true of the baseline.
_OF_THE_PARTS = ("transform_chosen", "inputs_unskewed", "inputs_dropped")
# What ends an output's line, from the model's scores, the baseline's, and the output's number.
Against = Callable[[Scores, Scores, int], str]


def judge_blend(
    contest: Contest,
    baseline: Entry,
    parts: Sequence[Entry],
    findings: Sequence[Finding],
    *,
    is_partial: bool,
    against: Against | None = None,
) -> Judgement:
    """`baseline` is the best linear model of the columns as they are.

    Given `against`, it is only a yardstick, and is not kept for being simpler.
    """
    assert baseline.fresh
    winner, labels = baseline, _labels(contest, ())
    of_a_blend: dict[str, Any] = {}
    if parts:
        of_all = Blending([entry.fresh for entry in parts if entry.fresh])
        useful = [parts[p] for p in of_all.useful_parts()]
        blending = Blending([entry.fresh for entry in useful if entry.fresh], of_all.slips)
        # Which parts are useful was chosen on these folds too, so the score starts from all.
        blended = of_all.scores()
        if useful != [baseline] and (against or _is_gain(blended, baseline.fresh)):
            fit_to_all_rows(contest, useful)
            labels = _labels(contest, () if against else useful)
            recipe = blending.recipe()
            winner = _blend_entry(contest, useful, labels, recipe, blended)
            of_a_blend = {"parts": useful, "combine": lambda each: Blending(each).scores(recipe)}
            labels[winner] = str(winner.spec)
            contest.entries.append(winner)
    fit_to_all_rows(contest, [baseline])

    scores = {entry: entry.fresh for entry in contest.ranked if entry.fresh}
    best = max(scores, key=lambda entry: scores[entry].u)
    own = scores[winner]
    outcome = "blend" if winner is not baseline else "inconclusive"
    if winner is baseline and parts and not is_partial:
        gain, error = blended.lead_over(own, "rmse")
        is_settled = gain + TOLD_APART * error <= WORTHWHILE
        is_enough = is_settled and can_afford_a_network(contest, baseline)
        outcome = "linear_enough" if is_enough else "too_few_rows"
    if winner is baseline:
        findings = [each for each in findings if each.code not in _OF_THE_PARTS]
    # A blend has tails of its own, and U does not choose it.
    noise = "student" if winner is not baseline else winner.spec.noise
    if discrete := _discrete_within_limits(contest.table):
        findings = [*findings, Finding("few_values_allowed", names=discrete)]
    return Judgement(
        Decision(scores, "u", best, winner),
        labels,
        outcome,
        [
            "\n".join(_errors(own, scores[baseline], is_partial, against)),
            _what_it_is(winner, outcome, own),
        ],
        None,
        [*doubts.about_the_scores(contest, own, noise)],
        [*_slips(own), *findings, *set_aside_findings(contest.entries, labels)],
        baseline=baseline,
        **of_a_blend,
    )


def _labels(contest: Contest, parts: Sequence[Entry]) -> dict[Entry, str]:
    """The notes name the transforms that all parts share, so only those without them are marked."""
    entries = contest.entries
    shared = {
        name: value
        for name in ("preprocess", "transform")
        if len(values := {getattr(part.spec, name) for part in parts}) == 1
        and (value := values.pop())
        and {getattr(entry.spec, name) or None for entry in entries} == {value, None}
    }
    plain = {entry: entry.spec._but(**dict.fromkeys(shared)) for entry in entries}
    distinct = list(dict.fromkeys(plain.values()))
    names = dict(zip(distinct, labels_for(distinct, contest.options.prior), strict=True))
    return {
        entry: names[spec] + ", untransformed" * any(not getattr(entry.spec, n) for n in shared)
        for entry, spec in plain.items()
    }


def _discrete_within_limits(table: Table) -> list[str]:
    """Many rows may lie on a limit, which the model allows for."""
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


def _has_signal(scores: Scores) -> bool:
    return len(unpredicted_outputs(scores)) < len(scores.tally.table.outputs.names)


def _is_gain(blend: Scores, linear: Scores) -> bool:
    """A linear model is worth keeping, unless the gain is clear, or likely and worthwhile.

    Better error bars do not make up for errors that are clearly larger, unless slips decide those.
    """
    leads = [blend.lead_over(linear, criterion) for criterion in ("u", "rmse")]
    if leads[1][0] < -max(WORTHWHILE, leads[1][1]) and not np.any(blend.slips):
        return False
    return any(lead > min(TOLD_APART * error, max(error, WORTHWHILE)) for lead, error in leads)


def _blend_entry(
    contest: Contest,
    parts: Sequence[Entry],
    labels: Mapping[Entry, str],
    recipe: Recipe,
    scores: Scores,
) -> Entry:
    table, specs = contest.table, [entry.spec for entry in parts]
    fits = [entry.fitted for entry in parts if entry.fitted]
    predictors = [e.engine.slimmed(f.predictor) for e, f in zip(parts, fits, strict=True)]
    columns, names = sorted(table.input_columns(*specs)), table.inputs.names
    inputs = tuple(names[j] if table.inputs.named else j for j in columns)
    spec = BlendOf(
        tuple(labels[entry] for entry in parts),
        inputs=None if len(inputs) == len(names) else inputs,
        **{
            name: getattr(specs[0], name) if len({getattr(s, name) for s in specs}) == 1 else None
            for name in ("components", "preprocess", "transform")
        },
    )
    return Entry(
        spec,
        engine_for(spec, contest.options),
        Size(Family.BLEND, sum(entry.size.n_parameters for entry in parts)),
        len(table),
        fitted=Fitted(spec, fits[0].data, Blend.by(recipe, predictors)),
        fresh=scores,
    )


def _errors(
    own: Scores, linear: Scores, is_partial: bool, against: Against | None
) -> Iterator[str]:
    tally, unpredicted = own.tally, unpredicted_outputs(own)
    unsure = unpredicted_outputs(own, standard_errors=TOLD_APART)
    for j, name in enumerate(tally.table.outputs.names):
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
        elif against:
            line += against(own, linear, j)
        else:
            line += f", where a linear model gives {significant(linear.rmse[j])}."
        yield line + " Its gain over a constant may be chance." * (name in unsure)


def _what_it_is(winner: Entry, outcome: str, scores: Scores) -> str:
    if isinstance(winner.spec, BlendOf) and winner.fitted:
        blend = winner.fitted.predictor
        assert isinstance(blend, Blend)
        shares, labels = blend.recipe.centre.mean(axis=1), winner.spec.parts
        if len(labels) == 1:
            return f"One candidate has all the weight: {labels[0]}."
        return (
            f"The model is a blend of {len(labels)} candidates. The weightiest, with "
            f"{shares.max():.0%}, is: {labels[shares.argmax()]}."
        )
    if outcome != "inconclusive" and not _has_signal(scores):
        return "The model is linear, and hardly better than a constant. So was all that was tried."
    return {
        "linear_enough": "The model is linear, which is enough: nothing did clearly better.",
        "too_few_rows": "The model is linear: the rows are too few to show a need for more.",
    }.get(outcome, "The model is linear for now: the others were not all tried.")
