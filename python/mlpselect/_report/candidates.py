"""The table of candidates. No column mixes warm scores, which flatter, with fresh ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING

from mlpselect._report.numbers import number, significant, with_error
from mlpselect._report.predictions import ran_fresh_folds

if TYPE_CHECKING:
    from mlpselect import Candidate, Selection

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
