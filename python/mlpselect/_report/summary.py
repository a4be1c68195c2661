"""A selection as rows of text, for the terminal, the notebook and the report alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from mlpselect._report.predictions import held_out_rows, ran_fresh_folds, tested_rows

if TYPE_CHECKING:
    from mlpselect import Candidate, Selection


def number(value: float | None, decimals: int = 3) -> str:
    if value is None:
        return ""
    return f"{value:.{decimals}f}" if abs(value) < 1e6 else f"{value:.2e}"


def significant(value: float | None, digits: int = 3) -> str:
    if value is None or not math.isfinite(value) or not 1e-4 <= abs(value) < 1e6:
        return "" if value is None else f"{value:.{digits}g}"
    return number(value, max(0, digits - 1 - math.floor(math.log10(abs(value)))))


def with_error(value: float | None, error: float | None) -> str:
    """The digits follow the standard error."""
    if value is None or error is None:
        return ""
    decimals = 3 if error < 0.1 else 2 if error < 10 else 0
    return f"{number(value, decimals)} ± {number(error, decimals)}"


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
    if selection.n_groups is not None:
        scoring += f" by group ({selection.n_groups} groups)"
    if options.subsample:
        scoring += f" on {options.subsample} random rows"
    tested = selection.test_predictions
    test = "" if tested is None else f", {len(tested)} test rows"
    return [
        f"Outputs: {name_list(selection.output_names)}",
        f"Inputs ({len(inputs)}): {name_list(inputs)}{_shared_steps(selection)}",
        f"{selection.n_rows} rows{test}; {options.prior} prior; {scoring}, {options.refit} refits",
    ]


def marks(selection: Selection) -> str:
    """The key to the table's first column, which can seem at odds with the gaps beside it."""
    is_confirmed = selection.options.refit != "fresh" and selection.recommended.fresh_u is not None
    decider = " (fresh U decides, where there is one)" * is_confirmed
    return f"* recommended   + cannot be told from the best{decider}"


def flag_letters(selection: Selection) -> dict[str, str]:
    """Codes are too long for a table's last column, so it may hold letters, with a key below."""
    codes = dict.fromkeys(flag.code for each in selection.candidates for flag in each.flags)
    return {code: chr(ord("a") + place) for place, code in enumerate(codes)}


def error_headers(selection: Selection) -> list[str]:
    return [f"RMSE {name}" for name in selection.output_names]


def candidate_table(
    selection: Selection, letters: Mapping[str, str] | None = None
) -> tuple[list[str], list[list[str]]]:
    """Headers, and a row for each candidate. Columns with nothing in them are left out."""

    def flags(c: Candidate) -> str:
        return "".join(sorted(letters[f] for f in c.flags)) if letters else " ".join(c.flags)

    def rmse(output: int) -> Callable[[Candidate], str]:
        return lambda c: "" if c.rmse is None else significant(c.rmse[output])

    def mark(candidate: Candidate) -> str:
        return (
            "*" if candidate is selection.recommended else "+" * (candidate in selection.supported)
        )

    is_fresh = selection.options.refit == "fresh"
    columns: list[tuple[str, Callable[[Candidate], str]]] = [
        ("", mark),
        ("network", lambda c: c.label),
        ("weights", lambda c: str(c.n_parameters)),
        ("effective", lambda c: number(c.effective_parameters, 1)),
        ("U", lambda c: number(c.u)),
        ("gap to best", lambda c: "best" if c.gap == 0 else with_error(c.gap, c.gap_se)),
        ("fresh U", lambda c: "" if is_fresh else number(c.fresh_u)),
        ("CV", lambda c: significant(c.cv)),
        ("AIC", lambda c: number(c.aic, 1)),
        ("BIC", lambda c: number(c.bic, 1)),
        ("log evidence", lambda c: number(c.log_evidence, 1)),
        ("MSEP", lambda c: significant(c.msep)),
        *((header, rmse(j)) for j, header in enumerate(error_headers(selection))),
        ("flags", flags),
    ]
    cells = [[header, *map(cell, selection.candidates)] for header, cell in columns]
    headers, *rows = map(list, zip(*(each for each in cells if any(each[1:])), strict=True))
    return headers, rows


def error_lines(selection: Selection) -> list[str]:
    """What to expect of the model that is handed back, for each output."""
    rmse, test = held_out_rows(selection).rmse, tested_rows(selection)
    is_fresh = ran_fresh_folds(selection)
    lines = []
    for j, name in enumerate(selection.output_names):
        where = "on fresh folds" if is_fresh else "held out"
        line = f"{name}: RMSE {significant(rmse[j])} {where}"
        if test is not None:
            line += f", {significant(test.rmse[j])} on test rows"
        if is_fresh and not selection.options.subsample:
            coverage = selection.model.coverage
            line += (
                f"; 95% intervals held {coverage.calibrated[j]:.0%} "
                f"({coverage.uncalibrated[j]:.0%} uncalibrated)"
            )
        lines.append(line)
    return lines


def _stem(name: str) -> str:
    stem = "".join(letter for letter in name if not letter.isdigit() and letter not in ".,")
    return stem if stem != name else "\0" + name


def _shared_steps(selection: Selection) -> str:
    networks = [candidate.network for candidate in selection.candidates]
    first = networks[0]
    steps: list[str] = []
    if first.preprocess and all(each.preprocess == first.preprocess for each in networks):
        steps += first.preprocess
    reductions = {(each.components, each.reduction or "pca") for each in networks}
    if isinstance(first.components, int) and len(reductions) == 1:
        steps.append(f"{first.components} {(first.reduction or 'pca').upper()} components")
    return "".join(f" -> {step}" for step in steps)
