"""A selection's lines of text and its table of candidates, wherever they are shown."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._findings import FOR_DETAILS, Notice, lead_for, listing
from mlpselect._report import equation
from mlpselect._report.figures import Grid, Predictions, figures_text
from mlpselect._result.selection import Selection, has_many_outputs, held_out_rmse, varying_outputs
from mlpselect._result.spectra import is_calibration, outputs_without_signal
from mlpselect._settings import as_blinds
from mlpselect._text import notice_text, number, paragraph, short, significant, with_error

if TYPE_CHECKING:
    from mlpselect._result.candidate import Candidate
    from mlpselect._spec import Spec

_MINOR = ("effective", "CV", "warm CV", "AIC", "BIC", "log evidence")
_TERMS = (
    "evidence: the data set how strongly the weights are held back",
    "sampled: an average over many plausible networks",
    "student: allows for outliers",
    "unskew: skewed inputs were evened out by a log or a power",
    "with curves: learns a curve for each input",
    "blend: the weighted average; a part with a share of 0% only shapes its intervals",
)
_NEXT = (
    "Next: .model.predict_frame(X) predicts, .model.effects() shows what each input does, and "
    ".write_report(path) draws it. print(result.details()) lists the candidates and figures."
)


def ran_fresh_folds(selection: Selection) -> bool:
    return selection.recommended.fresh_u is not None


def _over_all(rmse: Floats) -> Floats:
    return np.asarray(np.hypot.reduce(rmse, keepdims=True) / math.sqrt(len(rmse)))


class Accuracy(NamedTuple):
    """Of a selection's model on one set of rows, for each output."""

    name: str
    where: str
    rmse: Floats
    coverage: Floats | None = None
    uncalibrated: Floats | None = None


def accuracy_of(selection: Selection) -> list[Accuracy]:
    """The model's RMSE on held-out rows and any test rows, with coverage if already calibrated."""
    is_fresh = ran_fresh_folds(selection)
    where = "on fresh folds" if is_fresh else "held out"
    is_calibrated = is_fresh and not selection.options.subsample
    coverage = selection.model.coverage if is_calibrated else None
    shares = (coverage.calibrated, coverage.uncalibrated) if coverage else ()
    held_out = Accuracy("held_out", where, held_out_rmse(selection), *shares)
    if (test := selection.test_predictions) is None:
        return [held_out]
    covered = selection.test_coverage if is_calibrated else None
    return [held_out, Accuracy("test", "on test rows", Predictions.of(test).rmse, covered)]


def wavelength_lines(selection: Selection) -> list[str]:
    """For each constituent, the three bands that matter most, if they have over an even share."""
    if not is_calibration(selection):
        return []
    bands, lines = selection.bands(), []
    bands = bands[~bands["output"].isin(outputs_without_signal(selection))]
    for name, own in bands[bands["share"] >= 1 / 20].groupby("output", sort=False):
        top = own.nlargest(3, "share")
        spans = [
            (first if first == last else f"{first} to {last}") + f" ({share:.0%})"
            for first, last, share in zip(top["first"], top["last"], top["share"], strict=True)
        ]
        lines.append(f"{name}: rests most on {', '.join(spans)}.")
    return lines


def name_list(names: Sequence[str], most: int = 30) -> str:
    """The names, with any long run of numbered ones, such as a spectrum's channels, shortened."""
    if len(names) <= most:
        return ", ".join(names)
    stems = groupby(names, lambda name: re.sub(r"[\d.,]+", "\0", name))
    runs = [list(run) for _, run in stems]
    return ", ".join(f"{run[0]} ... {run[-1]}" if len(run) > 3 else ", ".join(run) for run in runs)


def heading(selection: Selection) -> list[str]:
    options, inputs, outputs = selection.options, selection.input_names, selection.output_names
    folds = f"{len(options.folds)} explicit" if isinstance(options.folds, tuple) else options.folds
    scoring = "leave-one-out" if folds == "loo" else f"{folds} folds"
    if blinds := as_blinds(folds):
        scoring = f"{blinds.folds} venetian-blind folds"
    by_group = "" if selection.n_groups is None else f" by group ({selection.n_groups} groups)"
    is_warm = any(each.warm_u is not None for each in selection.candidates)
    is_by_row = is_warm and any(each.code == "replicates_grouped" for each in selection.warnings)
    scoring += "" if is_by_row else by_group
    if options.subsample:
        scoring += f" on {options.subsample} random rows"
    tested = selection.test_predictions
    test = "" if tested is None else f", {len(tested)} test rows"
    specs = [] if selection.baseline else [each.network for each in selection.candidates]
    priors = priors_of(specs, options.prior)  # train's are its own affair
    refit = options.refit if is_warm else "fresh"
    then = f", then fresh folds{by_group * is_by_row}" * (
        refit != "fresh" and ran_fresh_folds(selection)
    )
    return [
        f"Outputs ({len(outputs):,}): {outputs[0]} ... {outputs[-1]}"
        if has_many_outputs(selection)
        else f"Outputs: {name_list(outputs)}",
        f"Inputs ({len(inputs)}): {name_list(inputs)}{_shared_steps(selection)}",
        f"{selection.n_rows} rows{test}; {priors}{scoring}, {refit} refits{then}",
    ]


def verdict_lines(selection: Selection) -> list[str]:
    """The verdict as paragraphs: one from `select`, and from `train` one for each line."""
    return selection.verdict.splitlines() if selection.baseline else [selection.verdict]


def error_lines(selection: Selection) -> list[str]:
    """How the model that is handed back did: a line for each output in each set of rows."""
    sets, varies = accuracy_of(selection), varying_outputs(selection)
    if has_many_outputs(selection):
        pooled = [
            Accuracy(*each[:2], _over_all(each.rmse), each.coverage[varies].mean()[None])
            for each in sets
            if each.coverage is not None
        ]
        return [_coverage_line("Over all outputs", 0, pooled)]
    if selection.baseline:
        names = selection.output_names
        return [_coverage_line(name, j, sets) for j, name in enumerate(names) if varies[j]]
    lines = []
    for j, name in enumerate(selection.output_names):
        for each in sets:
            line = f"{name}: RMSE {significant(each.rmse[j])} {each.where}"
            if each.coverage is not None:
                line += f"; 95% intervals held {each.coverage[j]:.0%} there"
            if each.uncalibrated is not None:
                line += f" ({each.uncalibrated[j]:.0%} uncalibrated)"
            lines.append(line)
    return lines


def _coverage_line(name: str, j: int, sets: Sequence[Accuracy]) -> str:
    """A sentence on output j's coverage and any test RMSE, to follow the headline of `train`."""
    held_out, *tested = (
        (each.coverage[j], each.rmse[j]) for each in sets if each.coverage is not None
    )
    line = f"{name}: 95% intervals held {held_out[0]:.0%} of held-out rows"
    for share, rmse in tested:
        if not math.isnan(rmse):
            line += f", and {share:.0%} of test rows, whose RMSE is {significant(rmse)}"
    return f"{line}."


def priors_of(specs: Sequence[Spec], default: str) -> str:
    """Words such as 'evidence prior; ' for the networks among them, or nothing."""
    priors = dict.fromkeys(each.prior or default for each in specs if each.hidden is not None)
    return f"{' and '.join(priors)} prior{'s' * (len(priors) > 1)}; " if priors else ""


def _shared_steps(selection: Selection) -> str:
    """The preprocessing that all candidates share, which their labels therefore leave out."""
    specs = [each.network for each in selection.candidates]
    steps: list[str] = []
    exempt: list[str] = []

    def shared(*names: str) -> Spec | None:
        takers = [each for each in specs if names[0] in {field.name for field in fields(each)}]
        values = {tuple(getattr(each, name) for name in names) for each in takers}
        if len(values) != 1 or getattr(takers[0], names[0]) in (None, (), "none"):
            return None
        exempt.extend(str(each) for each in specs if each not in takers)
        return takers[0]

    if first := shared("preprocess"):
        steps += first.preprocess or ()
    if first := shared("components", "reduction"):
        steps.append(f"{first.components} {(first.reduction or 'pca').upper()} components")
    but = f" (not for {listing(list(dict.fromkeys(exempt)))})" if exempt else ""
    return "".join(f" -> {step}" for step in steps) + but


def is_yardstick(candidate: Candidate) -> bool:
    return candidate.u is not None and hasattr(candidate.network, "estimator")


def noun_for(selection: Selection) -> str:
    are_networks = all(each.network.hidden is not None for each in selection.candidates)
    return "network" if are_networks else "model"


def flag_letters(selection: Selection) -> dict[str, str]:
    """A letter for each flag's code, since codes are too long for a table's last column."""
    codes = dict.fromkeys(flag.code for each in selection.candidates for flag in each.flags)
    return {code: chr(ord("a") + place) for place, code in enumerate(codes)}


def marks(selection: Selection) -> list[str]:
    """The key to the table's first column."""
    by = " by RMSE" * (selection.options.criterion == "rmse")
    if selection.baseline:
        return ["* the model", "+ cannot be told from the highest U"]
    key = [f"* recommended{by}", f"+ cannot be told from the best{by}"]
    return key + ["~ yardstick, never recommended"] * any(map(is_yardstick, selection.candidates))


def glossary(selection: Selection) -> list[str]:
    """The meaning of the words in the table of `train`."""
    if not selection.baseline:
        return []
    labels = " ".join(each.label for each in selection.candidates)
    score = "U: a score of both errors and error bars on held-out rows; higher is better"
    return [score, *(line for line in _TERMS if line.partition(":")[0] in labels)]


def _columns(selection: Selection, letters: Mapping[str, str] | None) -> dict[str, list[str]]:
    """The candidates' cells under each header. Without `letters`, flags show their codes."""
    candidates, is_fresh = selection.candidates, ran_fresh_folds(selection)
    has_warm = any(each.warm_u is not None for each in candidates)
    outputs = ["over all"] if (many := has_many_outputs(selection)) else selection.output_names
    has_both = is_fresh and has_warm
    parts = selection.model.parts if selection.baseline else None
    shares = {} if parts is None else parts.mean(axis=1).to_dict()

    def mark(c: Candidate) -> str:
        if c is selection.recommended:
            return "*"
        return "~" if is_yardstick(c) else "+" * (c in selection.supported)

    def share(c: Candidate) -> str:
        return f"{shares[c.label]:.0%}" if c.label in shares else ""

    def score(c: Candidate) -> str:
        return "not scored" if c.u is None else number(c.fresh_u if is_fresh else c.warm_u)

    def gap(c: Candidate) -> str:
        value, error = (c.fresh_gap, c.fresh_gap_se) if is_fresh else (c.gap, c.gap_se)
        return "best" if value == 0 and not is_yardstick(c) else with_error(value, error)

    def rmse(j: int, c: Candidate) -> str:
        errors = c.fresh_rmse if is_fresh else c.rmse
        return "" if errors is None else significant((_over_all(errors) if many else errors)[j])

    def flags(c: Candidate) -> str:
        return "".join(sorted(letters[f] for f in c.flags)) if letters else " ".join(c.flags)

    cells: dict[str, Callable[[Candidate], str]] = {
        "": mark,
        noun_for(selection): lambda c: c.label,
        "share": share,
        "weights": lambda c: str(c.n_parameters or ""),
        "effective": lambda c: number(c.effective_parameters, 1),
        "fresh U" if has_both else "U": score,
        "gap to best" + " U" * (selection.options.criterion == "rmse"): gap,
        **{f"RMSE {name}": partial(rmse, j) for j, name in enumerate(outputs)},
        "warm U": lambda c: number(c.warm_u) if has_both else "",
        "warm " * has_both + "CV": lambda c: ""
        if has_warm and c.warm_u is None
        else significant(c.cv),
        "AIC": lambda c: number(c.aic, 1),
        "BIC": lambda c: number(c.bic, 1),
        "log evidence": lambda c: number(c.log_evidence, 1),
        "test MSEP": lambda c: significant(c.msep),
        "flags": flags,
    }
    # These criteria choose among single networks, which `train` does not.
    unused = (*_MINOR, "test MSEP") if selection.baseline else ()
    columns = {name: [*map(cell, candidates)] for name, cell in cells.items() if name not in unused}
    return {name: column for name, column in columns.items() if any(column)}


def candidate_tables(selection: Selection, *, for_a_page: bool = False) -> list[Grid]:
    """The table of candidates, and further ones for the columns that would make it too wide."""
    columns, label = _columns(selection, flag_letters(selection)), noun_for(selection)
    errors = [name for name in columns if name.startswith("RMSE ")]
    minor = [name for name in columns if name in _MINOR and len(columns) - len(errors) > 11]
    apart = errors if for_a_page and len(errors) > 2 else []

    def shown(text: str, most: int) -> str:
        return short(text, most) if for_a_page else text

    def grid(names: list[str], marked: int | None) -> Grid:
        rows = [
            [shown(cell, 120) for cell in row]
            for row in zip(*(columns[n] for n in names), strict=True)
        ]
        rows = [row for row in rows if marked is not None or any(row[1:])]
        return Grid([shown(name, 40) for name in names], rows, (label, "flags"), marked)

    chosen = selection.candidates.index(selection.recommended)
    return [
        grid([name for name in columns if name not in minor + apart], chosen),
        *(grid([label, *apart[k : k + 6]], chosen) for k in range(0, len(apart), 6)),
        *([grid([label, *minor], None)] if minor else []),
    ]


def selection_html(selection: Selection) -> str:
    """The selection as HTML for a notebook."""
    from mlpselect._report.markup import notebook_html

    blocks: list[Grid | list[str]] = [
        error_lines(selection) + wavelength_lines(selection) + equation.lines(selection)
    ]
    blocks += [[f"{lead_for(notice)}: {notice}"] for notice in main_notices(selection)]
    if selection.baseline:
        blocks.append([_basis(selection), _NEXT])
    else:
        columns = _columns(selection, None)
        table = Grid(list(columns), list(zip(*columns.values(), strict=True)))
        blocks = [heading(selection), table, ["; ".join(marks(selection))], *blocks]
    stopped = [selection.stopped] if selection.stopped else []
    return notebook_html(verdict_lines(selection), stopped, *blocks)


def selection_text(selection: Selection, *, with_warnings: bool = True) -> str:
    """The printed selection: from `train` the verdict alone, and from `select` the table first."""
    notices = "\n".join(notice_text(notice) for notice in main_notices(selection) if with_warnings)
    if selection.baseline:
        blocks = [answer_text(selection), notices, paragraph(_NEXT)]
    else:
        blocks = [comparison_text(selection), answer_text(selection), notices]
    return "\n\n".join(filter(None, blocks))


def main_notices(selection: Selection) -> list[Notice]:
    """Those that are printed unasked."""
    return [n for n in selection.warnings if not (selection.baseline and n.code in FOR_DETAILS)]


def details_text(selection: Selection) -> str:
    shown = main_notices(selection)
    notes = "\n".join(notice_text(each) for each in selection.warnings if each not in shown)
    blocks = [notes, comparison_text(selection)]
    if not has_many_outputs(selection):  # it would take two lines for each
        blocks.append(f"Figures of the model\n{figures_text(selection.figures())}")
    return "\n\n".join(filter(None, blocks))


def _basis(selection: Selection) -> str:
    names = selection.input_names
    count = f"{len(names):,} input{'s' * (len(names) > 1)}"
    return f"From {selection.n_rows:,} rows and {count}: {name_list(names)}."


def answer_text(selection: Selection) -> str:
    verdict = [*filter(None, [*verdict_lines(selection), selection.stopped])]
    verdict += error_lines(selection) + [_basis(selection)] * bool(selection.baseline)
    blocks = filter(None, [verdict, wavelength_lines(selection), equation.lines(selection)])
    return "\n\n".join("\n".join(map(paragraph, block)) for block in blocks)


def comparison_text(selection: Selection) -> str:
    letters = flag_letters(selection)
    key = "   ".join(f"{letter}={code}" for code, letter in letters.items())
    main, *minor = (each.text for each in candidate_tables(selection))
    opening = [paragraph(line) for line in heading(selection)]
    table = [main, "   ".join(marks(selection)), *([paragraph(key, "flags: ")] if key else [])]
    table += glossary(selection)
    blocks = opening, table, minor, *zip(equation.tables(selection))
    return "\n\n".join("\n".join(block) for block in blocks if block)
