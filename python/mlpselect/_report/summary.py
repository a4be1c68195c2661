"""A selection's lines of text, for the terminal, the notebook and the report alike."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

from mlpselect._findings.wording import listing
from mlpselect._report.numbers import significant
from mlpselect._report.predictions import Accuracy, accuracy_of, ran_fresh_folds
from mlpselect._spec.blinds import as_blinds

if TYPE_CHECKING:
    from mlpselect import Selection
    from mlpselect._spec.candidates import Spec


def name_list(names: Sequence[str], most: int = 30) -> str:
    """Runs of numbered columns, such as a spectrum's channels, are shortened. Others never are."""
    if len(names) <= most:
        return ", ".join(names)
    runs: list[list[str]] = []
    for name in names:
        if runs and _stem(name) == _stem(runs[-1][-1]):
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(f"{run[0]} ... {run[-1]}" if len(run) > 3 else ", ".join(run) for run in runs)


def heading(selection: Selection) -> list[str]:
    options, inputs = selection.options, selection.input_names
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
        f"Outputs: {name_list(selection.output_names)}",
        f"Inputs ({len(inputs)}): {name_list(inputs)}{_shared_steps(selection)}",
        f"{selection.n_rows} rows{test}; {priors}{scoring}, {refit} refits{then}",
    ]


def verdict_lines(selection: Selection) -> list[str]:
    """From `train`, the headline has a line for each output."""
    return selection.verdict.splitlines() if selection.baseline else [selection.verdict]


def error_lines(selection: Selection) -> list[str]:
    """How the model that is handed back did: a line for each output in each set of rows."""
    sets = accuracy_of(selection)
    if selection.baseline:
        return [_coverage_line(name, j, sets) for j, name in enumerate(selection.output_names)]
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
    """The headline of `train` has given the held-out RMSE already."""
    held_out, *tested = (
        (each.coverage[j], each.rmse[j]) for each in sets if each.coverage is not None
    )
    line = f"{name}: 95% intervals held {held_out[0]:.0%} of held-out rows"
    for share, rmse in tested:
        if not math.isnan(rmse):
            line += f", and {share:.0%} of test rows, whose RMSE is {significant(rmse)}"
    return f"{line}."


def priors_of(specs: Sequence[Spec], default: str) -> str:
    """Of the networks among them, as the start of a line."""
    priors = dict.fromkeys(each.prior or default for each in specs if each.hidden is not None)
    return f"{' and '.join(priors)} prior{'s' * (len(priors) > 1)}; " if priors else ""


def _stem(name: str) -> str:
    stem = "".join(letter for letter in name if not letter.isdigit() and letter not in ".,")
    return stem if stem != name else "\0" + name


def _shared_steps(selection: Selection) -> str:
    """What all candidates that take a step agree on, so that their labels leave it out."""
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
