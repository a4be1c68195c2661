"""The arguments of one selection, taken from a table that holds inputs and outputs together."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from mlpselect._arrays import Bools
from mlpselect._errors import InputError
from mlpselect._findings import Finding, listing
from mlpselect._spec import Spec
from mlpselect._table.cells import Cells, read_cells
from mlpselect._table.labels import (
    group_labels,
    is_blank,
    is_bookkeeping,
    is_label,
    may_be_label,
    order_column,
    with_sample_names,
)
from mlpselect._table.reading import AUTO_GROUPS, INPUTS_WERE_NAMED
from mlpselect._table.schema import has_column

KEYS = "keys"  # in a frame's attrs: the columns by which it was cut from a longer table


@dataclass(frozen=True)
class Task:
    X: pd.DataFrame
    Y: pd.DataFrame
    options: dict[str, Any]
    notes: list[str]  # what was skipped or assumed, for standard error
    candidates: list[Spec] | None = None
    test: tuple[pd.DataFrame, pd.DataFrame] | None = None
    groups: pd.DataFrame | str | Literal[False] | None = None
    weights: pd.DataFrame | None = None
    blocks: pd.DataFrame | None = None
    train: bool = False  # in place of select
    limits: Mapping[Any, Any] | None = None

    @property
    def keywords(self) -> dict[str, Any]:
        """All of select's keyword arguments but `test`."""
        return {
            "groups": self.groups,
            "weights": self.weights,
            "limits": self.limits,
            **self.options,
        }

    @property
    def inputs(self) -> list[str]:
        """The columns of X, but for one that only gives the rows' order."""
        return list(self.options.get("inputs") or self.X.columns)


def split_table(
    frame: pd.DataFrame,
    *,
    targets: list[str],
    inputs: list[str] | None,
    set_aside: Collection[str],
    groups: list[str] | None,
    weights: list[str],
    categorical: list[str],
    options: Mapping[str, Any],
    rows: Bools | None = None,
    cells: Cells | None = None,
) -> Task:
    """The task that these roles give, with no candidates or test rows yet.

    `set_aside` is left out of the default inputs. `groups` is None where they are to be found from
    the inputs. `rows` are those to train on. Given the frame's `cells`, the task's tables are
    `Cells` too, for a caller that only passes them on.
    """
    notes = list(frame.attrs.get("notes", ()))
    as_cells = cells is not None
    cells, keys = cells or read_cells(frame, "the table"), frame.attrs.get(KEYS, ())
    were_named, names = inputs is not None, cells.names
    if twice := [name for name in keys if name in (*targets, *(groups or ()), *weights)]:
        raise InputError(f"{listing(twice)} is given as by= (--by), so it has no other role.")
    order = order_column(cells, options.get("order"))
    order = None if order is not None and names[order] in targets else order
    if inputs is None:
        taken = {*targets, *set_aside, *weights, *keys}
        taken |= set() if order is None or options.get("order") is None else {names[order]}
        own = cells if rows is None else read_cells(frame[rows], "the table")
        inputs = _default_inputs(own, taken, groups or [], categorical, notes)
    inputs = [name for name in inputs if name not in keys]
    if both := [name for name in inputs if name in targets]:
        raise InputError(f"{listing(both)} is among both the inputs and the targets.")
    if not inputs:
        raise InputError("no column is left to be an input. Name some with inputs= (--inputs).")
    if classes := [name for name in categorical if name in targets]:
        raise InputError(
            f"the target {listing(classes)} cannot be categorical: outputs are amounts."
        )
    categorical = [name for name in categorical if name in inputs]
    named = with_sample_names(frame, {*inputs, *targets}, options.get("leave_out") or (), cells)
    named = named if rows is None else named[rows]
    if as_cells and named is not frame:
        cells = read_cells(named, "the table")

    def pick(columns: list[str], what: str) -> Any:
        return cells.pick(columns, what) if as_cells else named[columns]

    dates = [] if order is None or names[order] in inputs else [names[order]]
    X = pick(inputs + dates, "X")
    X.attrs[INPUTS_WERE_NAMED] = were_named
    return Task(
        X,
        pick(targets, "Y"),
        groups=AUTO_GROUPS if groups is None else pick(groups, "groups") if groups else None,
        weights=pick(weights, "weights") if weights else None,
        options={
            **options,
            "inputs": inputs if dates else None,
            "categorical": categorical or None,
            "order": False if order is None else names[order],
        },
        notes=notes,
    )


def _default_inputs(
    cells: Cells,
    taken: set[str],
    groups: list[str],
    categorical: list[str],
    notes: list[str],
) -> list[str]:
    grouping = group_labels(cells, [cells.names.index(name) for name in groups])
    inputs: list[str] = []
    blank, labels, design, results, doubtful = [], [], [], [], []
    for j, name in enumerate(cells.names):
        if name in taken:
            continue
        if name in categorical:
            inputs.append(name)
        elif is_blank(cells, j):
            blank.append(name)
        elif is_bookkeeping(cells, j):
            design.append(name)
        elif j in grouping or name == cells.attrs.get("row_names") or is_label(cells, j):
            labels.append(name)
        elif name in cells.attrs.get("references", ()):
            results.append(name)
        else:
            inputs.append(name)
            doubtful += [name] * may_be_label(cells, j)
    reasons = {
        "name, date or group the samples": labels,
        "are empty or hold only remarks": blank,
        "are a design's run order, point type or pattern": design,
        "come from the file of reference values, which a new spectrum will lack": results,
    }
    notes += [
        f"Not used as inputs, since they {reason}: {listing(names)}. "
        "inputs= (--inputs) overrides this."
        for reason, names in reasons.items()
        if names
    ]
    # As merged cells are saved in a CSV file: a value in the first row of each block.
    sparse = {name: pd.Series(cells.columns[cells.names.index(name)]) for name in blank}
    if heads := [n for n, own in sparse.items() if own.notna().iloc[0] and own.nunique() > 1]:
        notes.append(Finding("sparse_column", names=heads).notice())
    if doubtful:
        notes.append(
            f"Used as amounts, though they look like a row count, dates or codes: "
            f"{listing(doubtful)}. See exclude= (--exclude) and categorical= (--categorical)."
        )
    return inputs


def limits_for(task: Task, limits: Any) -> Any:
    """The limits of this task's own targets, where a batch has several sets of them."""
    if not isinstance(limits, Mapping):
        return limits
    names = list(read_cells(task.Y, "Y").names)
    own = {name: pair for name, pair in limits.items() if has_column(str(name), names)}
    return own or (None if limits else {})
