"""A batch's summary: a record of plain values for each selection, and the frame of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from mlpselect._models.words import word_for
from mlpselect._report.figures import Predictions
from mlpselect._result.selection import (
    OUTPUT_FIGURES,
    Selection,
    held_out_coverage,
    held_out_rmse,
    json_number,
)

Row = dict[str, Any]

_SCORES = ("u", "u_se", "warm_u", "fresh_u", "fresh_u_se", "cv", "msep")
_COLUMNS = {
    **dict.fromkeys(("table", "targets"), "object"),
    "n_rows": "Int64",
    **dict.fromkeys(("recommended", "supported", "network"), "object"),
    "n_parameters": "Int64",
    "outcome": "object",
    **dict.fromkeys(_SCORES, "float64"),
    **dict.fromkeys(("flags", "warning_codes"), "object"),
    "partial": "boolean",
    "seed": "uint64",
    **dict.fromkeys(("version", "model", "notes", "error"), "object"),
}


_OF_AN_OUTPUT = (
    *OUTPUT_FIGURES,
    *(f"model_{rows}_{each}" for rows in ("held_out", "test") for each in ("rmse", "coverage")),
)


def blank_row(key: dict[str, Any], **known: Any) -> Row:
    """The key's columns come before `table`, with an underscore after a name that is taken."""
    keys = {name + "_" * _is_taken(name): value for name, value in key.items()}
    return keys | dict.fromkeys(_COLUMNS) | known


def key_columns(summary: pd.DataFrame) -> dict[str, str]:
    """For each of its columns of keys, the name in the long table."""
    names = list(summary.columns)
    return {name: name[:-1] if _is_taken(name) else name for name in names[: names.index("table")]}


def _is_taken(name: str) -> bool:
    return name.rstrip("_") in (*_COLUMNS, "output", "outputs", "fitted") or name.startswith(
        _OF_AN_OUTPUT
    )


def figures_of(selection: Selection) -> Row:
    best, coverage = selection.recommended, held_out_coverage(selection)
    arrays = [*(getattr(best, name) for name in OUTPUT_FIGURES), held_out_rmse(selection), coverage]
    if (test := selection.test_predictions) is not None:
        arrays += [Predictions.of(test).rmse, None if coverage is None else selection.test_coverage]
    return {
        "outputs": list(selection.output_names),
        "n_rows": selection.n_rows,
        "recommended": word_for(best.network),
        "supported": list(dict.fromkeys(word_for(each.network) for each in selection.supported)),
        "network": best.label,
        "n_parameters": best.n_parameters,
        "outcome": selection.outcome,
        **{name: json_number(getattr(best, name)) for name in _SCORES},
        "flags": [flag.code for flag in best.flags],
        "warning_codes": list(dict.fromkeys(notice.code for notice in selection.warnings)),
        "partial": selection.partial,
        **{
            f"{figure}_{output}": json_number(value)
            for figure, values in zip(_OF_AN_OUTPUT, arrays, strict=False)
            if values is not None
            for output, value in zip(selection.output_names, values, strict=True)
        },
    }


def summary_frame(rows: Sequence[Row], by_output: bool) -> pd.DataFrame:
    """Lists become words with spaces between. The outputs' errors follow the fixed columns."""
    rows = [each for row in rows for each in _for_each_output(row)] if by_output else rows
    names = list(dict.fromkeys(name for row in rows for name in row if name != "outputs"))
    types = dict.fromkeys(names[: names.index("table")]) | _COLUMNS
    types |= dict.fromkeys(("output", "fitted"), "object")

    def column(name: str) -> pd.Series[Any]:
        cells = (row.get(name) for row in rows)
        words = [" ".join(each) if isinstance(each, list) else each for each in cells]
        dtype = types.get(name, "float64")
        # Beside a gap, pandas would round a long whole number.
        return (
            pd.Series(words, dtype=dtype)
            if dtype
            else pd.Series(words, dtype=object).pipe(_narrowed)
        )

    return pd.DataFrame({name: column(name) for name in names})


def _narrowed(keys: pd.Series[Any]) -> pd.Series[Any]:
    return keys if keys.hasnans else keys.infer_objects()


def _for_each_output(row: Row) -> Iterator[Row]:
    outputs = row.get("outputs", [None])
    own = {f"{figure}_{output}" for figure in _OF_AN_OUTPUT for output in outputs}
    shared = [(name, value) for name, value in row.items() if name not in own]
    at = list(row).index("targets") + 1
    for output in outputs:
        errors = {each: row[name] for each in _OF_AN_OUTPUT if (name := f"{each}_{output}") in row}
        yield dict([*shared[:at], ("output", output), *shared[at:]]) | errors
