"""A selection's lines of text and its table of candidates, wherever they are shown."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mlpselect._arrays import Floats, Indices
from mlpselect._findings import listing
from mlpselect._report.text import aligned, notice_text, number, paragraph, significant, with_error
from mlpselect._result.spectra import is_calibration, outputs_without_signal
from mlpselect._spec.blinds import as_blinds
from mlpselect._table.scaling import root_mean_squares

if TYPE_CHECKING:
    import pandas

    from mlpselect import Candidate, Selection
    from mlpselect._spec.candidates import Spec


@dataclass(frozen=True)
class Predictions:
    """With repeated folds a row has several entries, which share its weight."""

    rows: Indices
    predicted: Floats
    observed: Floats
    log_densities: Floats
    weights: Floats
    names: Mapping[int, str]  # of the rows, if they have any

    @classmethod
    def of(cls, frame: pandas.DataFrame) -> Predictions:
        """By position, since a column gives up its name to an output that has the same."""
        has_names = frame.dtypes.iloc[0].kind != "f"
        names = dict(zip(frame.index, frame.iloc[:, 0], strict=True)) if has_names else {}
        values = frame.iloc[:, int(has_names) :].to_numpy()
        predicted, observed = np.hsplit(values[:, :-2], 2)
        return cls(frame.index.to_numpy(), predicted, observed, values[:, -2], values[:, -1], names)

    def label(self, row: int) -> str:
        return row_and_name(row, self.names)

    @property
    def u(self) -> float:
        return float(np.average(self.log_densities, weights=self.weights))

    @property
    def rmse(self) -> Floats:
        return root_mean_squares(self.predicted - self.observed, self.observed, self.weights)

    def by_row(self) -> Predictions:
        """One entry for each row: the mean of its repeats."""
        rows, first, counts = np.unique(self.rows, return_index=True, return_counts=True)
        return Predictions(
            rows,
            np.add.reduceat(self.predicted, first) / counts[:, None],
            self.observed[first],
            np.add.reduceat(self.log_densities, first) / counts,
            np.add.reduceat(self.weights, first),
            self.names,
        )


def row_and_name(row: int, names: Mapping[int, str]) -> str:
    """Its number from 1, and its name if it has one."""
    return f"{row + 1} ({name})" if (name := names.get(row)) else str(row + 1)


def held_out_rows(selection: Selection) -> Predictions:
    return Predictions.of(selection.held_out)


def tested_rows(selection: Selection) -> Predictions | None:
    frame = selection.test_predictions
    return None if frame is None else Predictions.of(frame)


def ran_fresh_folds(selection: Selection) -> bool:
    return selection.recommended.fresh_u is not None


class Accuracy(NamedTuple):
    """Of a selection's model on one set of rows, for each output."""

    name: str
    where: str
    rmse: Floats
    coverage: Floats | None = None
    uncalibrated: Floats | None = None


def accuracy_of(selection: Selection) -> list[Accuracy]:
    """Coverage is left out if its calibration would first have to run folds."""
    is_fresh = ran_fresh_folds(selection)
    where = "on fresh folds" if is_fresh else "held out"
    is_calibrated = is_fresh and not selection.options.subsample
    coverage = selection.model.coverage if is_calibrated else None
    shares = (coverage.calibrated, coverage.uncalibrated) if coverage else ()
    held_out = Accuracy("held_out", where, held_out_rows(selection).rmse, *shares)
    if (test := tested_rows(selection)) is None:
        return [held_out]
    covered = selection.test_coverage if is_calibrated else None
    return [held_out, Accuracy("test", "on test rows", test.rmse, covered)]


_NAMED_BANDS = 3
_LEAST_SHARE = 0.05  # what each band would have, if all mattered alike


def wavelength_lines(selection: Selection) -> list[str]:
    if not is_calibration(selection):
        return []
    bands, lines = selection.bands(), []
    bands = bands[~bands["output"].isin(outputs_without_signal(selection))]
    for name, own in bands[bands["share"] >= _LEAST_SHARE].groupby("output", sort=False):
        top = own.nlargest(_NAMED_BANDS, "share")
        spans = [
            (first if first == last else f"{first} to {last}") + f" ({share:.0%})"
            for first, last, share in zip(top["first"], top["last"], top["share"], strict=True)
        ]
        lines.append(f"{name}: rests most on {', '.join(spans)}.")
    return lines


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


# Besides the outputs' own: what one prior fills, and what a printed page still holds.
_MOST_COLUMNS = 11


@dataclass(frozen=True)
class Column:
    header: str
    cells: list[str]
    holds_words: bool = False
    is_of_an_output: bool = False
    is_minor: bool = False


def is_yardstick(candidate: Candidate) -> bool:
    return candidate.u is not None and hasattr(candidate.network, "estimator")


def noun_for(selection: Selection) -> str:
    are_networks = all(each.network.hidden is not None for each in selection.candidates)
    return "network" if are_networks else "model"


def flag_letters(selection: Selection) -> dict[str, str]:
    """Codes are too long for a table's last column, so it may hold letters, with a key below."""
    codes = dict.fromkeys(flag.code for each in selection.candidates for flag in each.flags)
    return {code: chr(ord("a") + place) for place, code in enumerate(codes)}


def marks(selection: Selection) -> list[str]:
    """The key to the table's first column."""
    by = " by RMSE" * (selection.options.criterion == "rmse")
    if selection.baseline:
        key = ["* the model", "+ cannot be told from the highest U"]
        return key + ["share: of the blend's prediction"] * (selection.model.parts is not None)
    key = [f"* recommended{by}", f"+ cannot be told from the best{by}"]
    return key + ["~ yardstick, never recommended"] * any(map(is_yardstick, selection.candidates))


def candidate_columns(
    selection: Selection, letters: Mapping[str, str] | None = None
) -> list[Column]:
    """The marks, the labels, the scores that decide, and the rest. Empty columns are left out."""
    candidates, is_fresh = selection.candidates, ran_fresh_folds(selection)
    has_warm = any(each.warm_u is not None for each in candidates)
    has_both = is_fresh and has_warm
    shares = {} if (parts := selection.model.parts) is None else parts.mean(axis=1).to_dict()

    def column(header: str, cell: Callable[[Candidate], str], **kind: bool) -> Column:
        return Column(header, [cell(each) for each in candidates], **kind)

    def mark(c: Candidate) -> str:
        if c is selection.recommended:
            return "*"
        return "~" if is_yardstick(c) else "+" * (c in selection.supported)

    def share(c: Candidate) -> str:
        if c.label not in shares:
            return ""
        return f"{shares[c.label]:.0%}" if shares[c.label] else "bars only"

    def score(c: Candidate) -> str:
        return "not scored" if c.u is None else number(c.fresh_u if is_fresh else c.warm_u)

    def gap(c: Candidate) -> str:
        value, error = (c.fresh_gap, c.fresh_gap_se) if is_fresh else (c.gap, c.gap_se)
        return "best" if value == 0 and not is_yardstick(c) else with_error(value, error)

    def rmse(output: int, name: str) -> Column:
        errors = [c.fresh_rmse if is_fresh else c.rmse for c in candidates]
        cells = ["" if each is None else significant(each[output]) for each in errors]
        return Column(f"RMSE {name}", cells, is_of_an_output=True)

    def flags(c: Candidate) -> str:
        return "".join(sorted(letters[f] for f in c.flags)) if letters else " ".join(c.flags)

    columns = [
        column("", mark),
        column(noun_for(selection), lambda c: c.label, holds_words=True),
        column("share", share),
        column("weights", lambda c: str(c.n_parameters or "")),
        column("effective", lambda c: number(c.effective_parameters, 1), is_minor=True),
        column("fresh U" if has_both else "U", score),
        column("gap to best" + " U" * (selection.options.criterion == "rmse"), gap),
        *(rmse(j, name) for j, name in enumerate(selection.output_names)),
        column("warm U", lambda c: number(c.warm_u) if has_both else ""),
        column(
            "warm CV" if has_both else "CV",
            lambda c: "" if has_warm and c.warm_u is None else significant(c.cv),
            is_minor=True,
        ),
        column("AIC", lambda c: number(c.aic, 1), is_minor=True),
        column("BIC", lambda c: number(c.bic, 1), is_minor=True),
        column("log evidence", lambda c: number(c.log_evidence, 1), is_minor=True),
        column("test MSEP", lambda c: "" if selection.baseline else significant(c.msep)),
        column("flags", flags, holds_words=True),
    ]
    # These criteria choose among single networks, which `train` does not.
    return [c for c in columns if any(c.cells) and not (c.is_minor and selection.baseline)]


def split_if_wide(columns: Sequence[Column]) -> list[list[Column]]:
    """The minor columns may get a table of their own, of the candidates that have them."""
    if sum(not each.is_of_an_output for each in columns) <= _MOST_COLUMNS:
        return [list(columns)]
    label, minor = columns[1], [each for each in columns if each.is_minor]
    kept = [any(cells) for cells in zip(*(each.cells for each in minor), strict=True)]
    return [
        [each for each in columns if not each.is_minor],
        [replace(each, cells=list(compress(each.cells, kept))) for each in (label, *minor)],
    ]


def as_rows(columns: Sequence[Column]) -> tuple[list[str], list[list[str]], list[str]]:
    """The headers, the rows, and the headers of the columns of words."""
    rows = [list(row) for row in zip(*(each.cells for each in columns), strict=True)]
    return [c.header for c in columns], rows, [c.header for c in columns if c.holds_words]


def selection_text(selection: Selection, *, with_warnings: bool = True) -> str:
    """`train` leads with its answer, and `select` with the table that its verdict reads."""
    answer, comparison = answer_text(selection), comparison_text(selection)
    notices = "\n".join(notice_text(notice) for notice in selection.warnings if with_warnings)
    blocks = [answer, notices, comparison] if selection.baseline else [comparison, answer, notices]
    return "\n\n".join(filter(None, blocks))


def answer_text(selection: Selection) -> str:
    verdict = filter(None, [*verdict_lines(selection), selection.stopped])
    blocks = filter(None, [verdict, error_lines(selection), wavelength_lines(selection)])
    return "\n\n".join("\n".join(map(paragraph, block)) for block in blocks)


def comparison_text(selection: Selection) -> str:
    letters = flag_letters(selection)
    key = "   ".join(f"{letter}={code}" for code, letter in letters.items())
    main, *minor = (
        aligned(*as_rows(part)) for part in split_if_wide(candidate_columns(selection, letters))
    )
    opening = [paragraph(line) for line in heading(selection)]
    table = [
        main,
        "   ".join(marks(selection)),
        *([paragraph(key, "flags: ")] if key else []),
    ]
    return "\n\n".join("\n".join(block) for block in (opening, table, minor) if block)
