"""A batch's summary: one row of plain values for each selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mlpselect._models.words import word_for
from mlpselect._report.summary import accuracy_of
from mlpselect._result.selection import OUTPUT_FIGURES, Selection, json_number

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


def blank_row(**known: Any) -> Row:
    return dict.fromkeys(_COLUMNS) | known


def figures_of(selection: Selection) -> Row:
    record = selection.to_dict()["recommended"]
    return {
        "n_rows": selection.n_rows,
        "recommended": word_for(selection.recommended.network),
        "supported": list(dict.fromkeys(word_for(each.network) for each in selection.supported)),
        "network": record["label"],
        "outcome": selection.outcome,
        **{name: record[name] for name in ("n_parameters", *_SCORES, "flags")},
        "warning_codes": list(dict.fromkeys(notice.code for notice in selection.warnings)),
        "partial": selection.partial,
        **{
            f"{figure}_{output}": value
            for figure in OUTPUT_FIGURES
            for output, value in (record[figure] or {}).items()
        },
        **{
            f"model_{rows.name}_{figure}_{output}": json_number(value)
            for rows in accuracy_of(selection)
            for figure, values in (("rmse", rows.rmse), ("coverage", rows.coverage))
            if values is not None
            for output, value in zip(selection.output_names, values, strict=True)
        },
    }


def summary_frame(rows: Sequence[Row]) -> pd.DataFrame:
    """Lists become words with spaces between. Each output's errors follow the fixed columns."""

    def cell(value: Any) -> Any:
        return " ".join(value) if isinstance(value, list) else value

    return pd.DataFrame(
        {
            name: pd.Series([cell(row.get(name)) for row in rows], dtype=_COLUMNS.get(name, float))
            for name in dict.fromkeys(name for row in rows for name in row)
        }
    )
