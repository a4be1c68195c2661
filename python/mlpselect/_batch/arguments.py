"""select_many: from its arguments to the items of a batch."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from mlpselect import _checks as checks
from mlpselect._batch.run import Item, run_batch
from mlpselect._batch.summary import summary_frame
from mlpselect._errors import InputError
from mlpselect._files.tables import Wanted, as_frame, picking, read_files, read_layouts
from mlpselect._findings import Finding, warn_once
from mlpselect._models import check_options
from mlpselect._selection.select import read_candidates
from mlpselect._selection.train import check_train_keywords
from mlpselect._settings import Options, read_options
from mlpselect._spec import CandidateLike, Spec
from mlpselect._table.cells import read_cells
from mlpselect._table.reading import AUTO_GROUPS, asks_for_found_groups
from mlpselect._table.schema import resolve_columns, those_present
from mlpselect._table.task import Task, limits_for, split_table

Columns = tuple[str | int, ...]


def select_many(
    tables: Any,
    targets: Any = None,
    candidates: Iterable[CandidateLike] | Spec | int | None = None,
    *,
    exclude: Any = None,
    groups: Any = None,
    weights: str | int | None = None,
    save: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    train: bool = False,
    limits: Any = None,
    layout: Mapping[str, Any] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Run `select` on each table, for each set of targets, and sum the results up in one frame.

    A table that cannot be used gets a row with its `error`, and the others go on.

    Parameters
    ----------
    tables : path or frame, or a list of paths, frames or (X, Y) pairs, or a dict of these by name
    targets : column, list of columns, or list of such lists
        ``["fat", "protein"]`` is one selection with two outputs, and ``[["fat"], ["protein"]]``
        is two selections. Columns go by name or 0-based position. Pairs take no targets.
    candidates : optional
        As for `select`.
    exclude : list of columns, optional
        Unless `inputs` is given, all columns are inputs except these, the targets of every set,
        and those that name or date the samples.
    groups, weights : columns, optional
        As for `select`, but named among each table's columns.
    save : path, optional
        A folder for the models. The summary gives each one's file.
    workers : int, optional
        Run this many tables at once, each in a process with one thread. `executor` does the same
        with your own workers. By default the tables run in turn, each on all threads.
    train : bool
        Run `train` in place of `select`. It takes no candidates.
    layout : dict, optional
        Keywords of `read_table` for the tables that are paths, such as ``{"missing": -99}``.
    **options
        See `Options`. `time_budget` applies to each table.

    Returns
    -------
    pandas.DataFrame
        A row for each table and set of targets, in the order given.

    Raises
    ------
    InputError
        Before any work, if an argument would be wrong for every table.

    Warns
    -----
    SelectionWarning
        Once, if some tables failed. Each table's own warnings are in its row.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> x, noise = rng.uniform(-2, 2, (2, 150))
    >>> frame = pd.DataFrame({"x": x, "a": x + noise / 9, "b": np.tanh(3 * x) + noise / 9})
    >>> select_many(frame, [["a"], ["b"]], range(3))["recommended"].tolist()
    ['0', '1']
    """
    settings, train = read_options(options), check_train_keywords(train, candidates)
    is_apart = groups is False
    groups = None if is_apart else groups
    specs = read_candidates(candidates, replace(settings, inputs=None))
    check_options(specs, settings)
    reader = _Reader(
        # `inputs` is applied to each table's columns here, and is not left to the networks.
        specs,
        settings,
        _read_target_sets(targets),
        *(
            () if columns is None else checks.column_list(name, columns)
            for name, columns in {"exclude": exclude, "groups": groups, "weights": weights}.items()
        ),
    )
    if not isinstance(layout, Mapping | None):
        raise InputError(f"layout must be a dict of read_table's keywords, not {layout!r}.")
    read_layouts(layout or {})
    if settings.missing is not None:
        layout = {"missing": settings.missing, **(layout or {})}
    named = _name_tables(tables)
    if targets is None and not any(isinstance(table, tuple) for _, table in named):
        raise InputError("targets must name the output columns, such as ['fat', 'protein'].")
    frame_at = lru_cache(1)(lambda position: _as_frame(named[position][1], layout or {}, settings))

    def read(position: int, columns: Columns) -> Task:
        table = named[position][1]
        task = (
            reader.pair(table)
            if isinstance(table, tuple)
            else reader.split(frame_at(position), columns)
        )
        own = limits_for(task, limits) if reader.target_sets[1:] else limits
        return replace(task, train=train, limits=own, groups=False if is_apart else task.groups)

    items = [
        Item(name, ",".join(map(str, columns)), partial(read, position, columns))
        for position, (name, _) in enumerate(named)
        for columns in reader.target_sets
    ]
    rows = run_batch(items, settings, workers, save)
    if failed := [row for row in rows if row["error"]]:
        names, error = list(dict.fromkeys(row["table"] for row in failed)), failed[0]["error"]
        finding = Finding("failed", failed=len(failed), count=len(rows), names=names, error=error)
        warn_once([finding.notice()])
    return summary_frame(rows)


def _name_tables(tables: Any) -> list[tuple[str, Any]]:
    if isinstance(tables, Mapping):
        named = [(str(name), table) for name, table in tables.items()]
    else:
        is_one = isinstance(tables, str) or hasattr(tables, "columns")
        named = [
            (os.fspath(table) if isinstance(table, str | os.PathLike) else str(position), table)
            for position, table in enumerate(
                tables if isinstance(tables, Iterable) and not is_one else [tables]
            )
        ]
    if not named:
        raise InputError("tables is empty. If it came from a pattern, no file matches it.")
    return named


def _read_target_sets(targets: Any) -> list[Columns]:
    if targets is None:
        return [()]
    if isinstance(targets, Iterable) and not isinstance(targets, str):
        targets = list(targets)
        if any(isinstance(each, Iterable) and not isinstance(each, str) for each in targets):
            return [checks.column_list("targets", each) for each in targets]
    return [checks.column_list("targets", targets)]


def _as_frame(table: Any, layout: Mapping[str, Any], settings: Options) -> pd.DataFrame:
    if isinstance(table, str | os.PathLike):
        return as_frame(read_files(table, layout, Wanted(picking(settings.categorical or ()))))
    cells = read_cells(table, "the table")
    if isinstance(table, pd.DataFrame):
        return table.set_axis(list(cells.names), axis=1)
    return pd.DataFrame(dict(zip(cells.names, cells.columns, strict=True)))


@dataclass(frozen=True)
class _Reader:
    candidates: list[Spec] | None
    settings: Options
    target_sets: list[Columns]
    exclude: Columns
    groups: Columns
    weights: Columns

    def pair(self, pair: tuple[Any, ...]) -> Task:
        if len(pair) != 2:
            raise InputError(f"a tuple must be a pair (X, Y), but this has {len(pair)} parts.")
        groups = AUTO_GROUPS if self._finds_groups() else None
        if self.target_sets[0] or self.exclude or (self.groups and not groups) or self.weights:
            raise InputError(
                "targets, exclude, groups and weights name the columns of one table, so they do "
                "not go with an (X, Y) pair. Put X and Y into one frame."
            )
        return Task(pair[0], pair[1], dict(self.settings), [], self.candidates, groups=groups)

    def _finds_groups(self, frame: Iterable[str] = ()) -> bool:
        return asks_for_found_groups(self.groups, frame)

    def split(self, frame: pd.DataFrame, wanted: Columns) -> Task:
        def find(items: Columns | None) -> list[str]:
            return [frame.columns[j] for j in resolve_columns(items or (), list(frame.columns))]

        if not wanted:
            raise InputError("targets must name this table's output columns.")
        excluded, named = find(self.exclude), self.settings.inputs
        others = those_present([(c,) for each in self.target_sets for c in each], find)
        task = split_table(
            frame,
            targets=find(wanted),
            inputs=None if named is None else [n for n in find(named) if n not in excluded],
            set_aside=[*others, *excluded],
            groups=None if self._finds_groups(map(str, frame)) else find(self.groups),
            weights=find(self.weights),
            categorical=find(self.settings.categorical),
            options=self.settings,
        )
        return replace(task, candidates=self.candidates)
