"""Reads a campaign: the runs with results, those pending, those that failed, and those on offer."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mlpselect import _checks as checks
from mlpselect._arrays import Floats, Indices
from mlpselect._errors import InputError
from mlpselect._optimize.inputs import Inputs, decode
from mlpselect._settings import Options
from mlpselect._table.cells import Cells, declared_codes, read_cells, without_codes
from mlpselect._table.labels import aligned, is_block
from mlpselect._table.reading import FAILED, read_results, with_default_inputs
from mlpselect._table.schema import Levels, Schema, find_levels, has_column, resolve_columns
from mlpselect._table.values import as_number, refuse_codes


@dataclass(frozen=True, eq=False)
class Campaign:
    inputs: Inputs
    outputs: tuple[str, ...]
    done: Floats  # settings, as are the last three
    results: Floats  # NaN where an output was not measured
    pending: Floats
    failed: Floats
    candidates: Floats | None
    done_rows: Indices  # in the table
    per_cent: Sequence[str]  # the outputs whose cells were written so


def read_campaign(
    X: Any, Y: Any, goals: Any, space: Any, others: Mapping[str, Any], options: Options
) -> Campaign:
    """The runs as settings. `others` has the arguments `pending`, `failed` and `candidates`."""
    if others["candidates"] is not None and _is_empty(others["candidates"]):
        raise InputError("candidates has no rows, so there is nothing to choose from.")
    tables = {what: data for what, data in {"X": X, **others}.items() if not _is_empty(data)}
    tables = {what: read_cells(data, what) for what, data in tables.items()}
    codes = options.missing
    if "X" in tables:
        options = with_default_inputs(tables["X"], None, options)
        if not _is_empty(Y):
            Y = aligned(tables["X"], read_cells(Y, "Y"))
            Y = without_codes(Y, codes := declared_codes(codes, tables["X"], Y))
    tables = {what: without_codes(cells, codes) for what, cells in tables.items()}
    schema, used = _schema(X, tables, space, options)
    nothing = np.empty((0, len(used)))
    settings = {
        what: decode(schema, used, schema.read(data, what, used)) for what, data in tables.items()
    }
    runs = settings.get("X", nothing)
    outputs, results, has_failed = _results(Y, goals, len(runs))
    if both := [name for name in outputs if schema.named and name in np.take(schema.names, used)]:
        raise InputError(f"{both[0]!r} is among both the inputs and the outputs.")
    if codes != () and "X" in tables:
        amounts = [k for k, j in enumerate(used) if not schema.levels[j]]
        names = [*(schema.names[used[k]] for k in amounts), *outputs]
        refuse_codes(np.hstack([runs[:, amounts], results]), names, tables["X"].place)
    is_done = ~np.isnan(results).all(axis=1)
    pending = np.vstack([runs[~is_done & ~has_failed], settings.get("pending", nothing)])
    failed = np.vstack([runs[has_failed], settings.get("failed", nothing)])
    rows = np.vstack([nothing, *settings.values()])
    low, high = (rows.min(0), rows.max(0)) if len(rows) else np.full((2, len(used)), np.nan)
    inputs, candidates = Inputs(schema, used, rows, low, high), settings.get("candidates")
    done = np.flatnonzero(is_done)
    per_cent = getattr(Y, "attrs", {}).get("per_cent", ())
    return Campaign(
        inputs, outputs, runs[done], results[done], pending, failed, candidates, done, per_cent
    )


def _is_empty(data: Any) -> bool:
    if isinstance(data, Cells):
        return False
    if isinstance(data, Mapping):
        return all(_is_empty(column) for column in data.values())
    return data is None or (checks.is_list(data) and hasattr(data, "__len__") and not len(data))


def _schema(
    X: Any, tables: Mapping[str, Any], space: Any, options: Options
) -> tuple[Schema, tuple[int, ...]]:
    """The first table's columns, with the levels of all tables, and those that are inputs."""
    every = [read_cells(data, what) for what, data in tables.items()]
    spans = space if isinstance(space, Mapping) else {}
    names, named = tuple(map(str, getattr(X, "columns", ()))), True
    if every and (not names or "X" in tables):
        names, named = every[0].names, every[0].named
        names = names if named else tuple(f"x{j + 1}" for j in range(len(names)))
    if not (names := names or tuple(map(str, spans))):
        raise InputError("with no rows, space (--space) must name the inputs and their ranges.")
    used = tuple(sorted(resolve_columns(options.inputs or range(len(names)), names)))
    declared = resolve_columns(options.categorical or (), names)
    plain = Schema(names, (None,) * len(names), named, flat=False)
    sources = [plain.match(cells, used) for cells in every]
    listed = {
        j: entry
        for key, entry in spans.items()
        if not isinstance(key, str) or has_column(key, names)
        for j in resolve_columns([key], names)
    }
    used = tuple(j for j in used if j in listed or not is_block(names[j])) or used
    levels: list[Levels] = [None] * len(names)
    for place, j in enumerate(used):
        own = [(cells, columns[place]) for cells, columns in zip(every, sources, strict=True)]
        is_declared = j in declared or any(k in cells.declared_categorical for cells, k in own)
        values = [value for cells, k in own for value in _if_text(cells, k, is_declared)]
        entry: Any = listed.get(j)
        offered = (
            checks.at_most(checks.MAX_COLUMNS, "space", entry) if checks.is_list(entry) else ()
        )
        if values or is_declared or not own:
            values += offered or [entry]
        levels[j] = _levels(names[j], values, is_declared)
    return Schema(names, tuple(levels), named, flat=False), used


def _if_text(cells: Cells, column: int, is_declared: bool) -> list[Any]:
    values = cells.columns[column]
    return list(values) if is_declared or values.dtype.kind not in "fiub" else []


def _levels(name: str, values: list[Any], is_declared: bool) -> Levels:
    """A category's levels, or None. A word among numbers is a mistake, and makes no category."""
    numbers = [as_number(value) for value in values]
    if not is_declared and (None not in numbers or not np.isnan(np.array(numbers, float)).all()):
        return None
    cells = read_cells({name: np.array(values, dtype=object)}, "the inputs")
    return find_levels(cells, 0, declared=True) or None


def _results(Y: Any, goals: Any, count: int) -> tuple[tuple[str, ...], Floats, Any]:
    """The outputs' names, their values, and whether each run failed."""
    if _is_empty(Y):
        if count and Y is not None:
            raise InputError(f"X has {count} rows but Y has none; they must match.")
        named = getattr(Y, "columns", goals if isinstance(goals, Mapping) else ())
        names = tuple(f"y{key + 1}" if checks.is_whole(key) else str(key) for key in named)
        return names, np.full((count, len(names)), np.nan), np.zeros(count, dtype=bool)
    cells = read_cells(Y, "Y")
    if cells.n_rows != count:
        raise InputError(f"X has {count} rows but Y has {cells.n_rows}; they must match.")
    if len(cells.names) > checks.MAX_OUTPUTS:
        raise InputError(f"Y has {len(cells.names)} columns; the limit is {checks.MAX_OUTPUTS}.")
    try:
        values, has_failed = read_results(cells)
    except InputError as error:
        raise InputError(
            f"{error} A result is a number, empty, or the word {FAILED[0]!r}."
        ) from None
    return cells.names, values, has_failed


def is_failure(cell: Any) -> bool:
    return isinstance(cell, str) and cell.strip().casefold() in FAILED
