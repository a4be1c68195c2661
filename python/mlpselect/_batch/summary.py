"""A batch's summary: one row of plain values for each selection."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from mlpselect._result.candidate import Candidate
from mlpselect._result.selection import OUTPUT_FIGURES, Selection

Row = dict[str, Any]

_SCORES = ("u", "u_se", "fresh_u", "fresh_u_se", "cv", "msep")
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
        "recommended": _size(selection.recommended),
        "supported": list(dict.fromkeys(map(_size, selection.supported))),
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
    }


def _size(candidate: Candidate) -> str:
    hidden = candidate.network.hidden
    return str(candidate.network) if hidden is None else "x".join(map(str, hidden)) or "0"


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
