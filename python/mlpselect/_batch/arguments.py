"""select_many: from its arguments to the items of a batch."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import pandas as pd
from pandas.core.groupby import DataFrameGroupBy

from mlpselect import _checks as checks
from mlpselect._batch.keys import cut, label, require_whole, without_keys
from mlpselect._batch.run import Item, run_batch
from mlpselect._batch.summary import summary_frame
from mlpselect._errors import InputError
from mlpselect._files.tables import Wanted, as_frame, picking, read_files, read_layouts
from mlpselect._findings import Finding, warn_once
from mlpselect._models import check_options
from mlpselect._selection.select import read_candidates
from mlpselect._selection.train import check_train_keywords
from mlpselect._settings import DECLARED, Options, read_options
from mlpselect._spec import CandidateLike, Spec
from mlpselect._table.cells import Cells, as_pandas, read_cells
from mlpselect._table.reading import AUTO_GROUPS, asks_for_found_groups
from mlpselect._table.schema import resolve_columns
from mlpselect._table.task import Task, limits_for, split_table

Columns = tuple[str | int, ...]


def select_many(
    tables: Any,
    targets: Any = None,
    candidates: Iterable[CandidateLike] | Spec | int | None = None,
    *,
    by: Any = None,
    keep: bool = False,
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
        Or a pandas ``groupby``, whose keys serve as `by`.
    targets : column, list of columns, or list of such lists
        ``["fat", "protein"]`` is one selection with two outputs, and ``[["fat"], ["protein"]]``
        is two selections. Columns go by name or 0-based position. Pairs take no targets.
    candidates : optional
        As for `select`.
    by : column or list of columns, optional
        Cut one long table into a table for each value of these. They lead the summary.
    keep : bool
        Add a column `fitted` with each `Model`, for `predict_many`.
    exclude : list of columns, optional
        Unless `inputs` is given, all columns are inputs except these, the targets of every set,
        and those that name or date the samples.
    groups, weights : columns, optional
        As for `select`, but named among each table's columns.
    save : path, optional
        A folder for the models. The summary gives each one's file, and `predict_many` takes it.
    workers : int, optional
        Share the tables among this many processes, with one thread each. `executor` does the same
        with your own workers. By default they share this process's threads.
    train : bool
        Run `train` in place of `select`. It takes no candidates.
    layout : dict, optional
        Keywords of `read_table` for the tables that are paths, such as ``{"missing": -99}``.
    **options
        See `Options`. `time_budget` applies to each table.

    Returns
    -------
    pandas.DataFrame
        A row for each table, in the order given. With several sets of targets, a row for each
        table and output.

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
    keep, named = checks.yes_or_no("keep", keep), _name_tables(tables, by, layout or {}, settings)
    if targets is None and not any(isinstance(table, tuple) for _, table, _ in named):
        raise InputError("targets must name the output columns, such as ['fat', 'protein'].")

    @lru_cache(1)  # for all of a table's sets of targets
    def opened(position: int) -> tuple[pd.DataFrame, Cells]:
        frame = _as_frame(named[position][1], layout or {}, settings)
        return frame, read_cells(frame, "the table")

    def read(position: int, columns: Columns) -> Task:
        _, table, key = named[position]
        require_whole(key, table)
        task = (
            reader.pair(table)
            if isinstance(table, tuple)
            else reader.split(*opened(position), columns)
        )
        own = limits_for(task, limits) if reader.target_sets[1:] else limits
        return replace(task, train=train, limits=own, groups=False if is_apart else task.groups)

    items = [
        Item(name, ",".join(map(str, columns)), partial(read, position, columns), key)
        for position, (name, _, key) in enumerate(named)
        for columns in reader.target_sets
    ]
    rows = run_batch(items, settings, workers, save, keep)
    if failed := [row for row in rows if row["error"]]:
        names, error = list(dict.fromkeys(row["table"] for row in failed)), failed[0]["error"]
        finding = Finding("failed", failed=len(failed), count=len(rows), names=names, error=error)
        warn_once([finding.notice()])
    return summary_frame(rows, by_output=len(reader.target_sets) > 1)


def _name_tables(
    tables: Any, by: Any, layout: Mapping[str, Any], settings: Options
) -> list[tuple[str, Any, dict[str, Any]]]:
    """Each table's name, the table, and any key."""
    is_one = isinstance(tables, str) or hasattr(tables, "columns")
    if by is not None:
        if isinstance(tables, list | tuple | dict | DataFrameGroupBy):
            raise InputError("by cuts one long table, so tables must be one frame or path.")
        columns = checks.column_list("by", by)
        frame = _as_frame(tables, layout, settings, columns)
        frame = frame.reset_index([n for n in columns if n in frame.index.names and n not in frame])
        names = [frame.columns[j] for j in resolve_columns(columns, list(frame.columns))]
        named = [(label(key.values()), table, key) for key, table in cut(frame, names)]
    elif isinstance(tables, DataFrameGroupBy):
        named = list(_groups_of(tables))
    elif isinstance(tables, Mapping):
        named = [(str(name), table, {}) for name, table in tables.items()]
    else:
        named = [
            (os.fspath(table) if isinstance(table, str | os.PathLike) else str(position), table, {})
            for position, table in enumerate(
                tables if isinstance(tables, Iterable) and not is_one else [tables]
            )
        ]
    if not named:
        raise InputError("tables is empty. If it came from a pattern, no file matches it.")
    return named


def _groups_of(grouped: Any) -> Iterator[tuple[str, Any, dict[str, Any]]]:
    sizes = grouped.size()  # a frame under as_index=False
    titles = sizes.index.names if sizes.ndim == 1 else sizes.columns[:-1]
    by = [f"key{j + 1}" if title is None else str(title) for j, title in enumerate(titles)]
    for values, table in grouped:
        if len(table):  # a category may have no rows
            key = dict(zip(by, values if isinstance(values, tuple) else [values], strict=True))
            yield label(key.values()), without_keys(as_pandas(table, "the table"), by), key


def _read_target_sets(targets: Any) -> list[Columns]:
    if targets is None:
        return [()]
    if isinstance(targets, Iterable) and not isinstance(targets, str):
        targets = list(targets)
        if any(isinstance(each, Iterable) and not isinstance(each, str) for each in targets):
            return [checks.column_list("targets", each) for each in targets]
    return [checks.column_list("targets", targets)]


def _as_frame(table: Any, layout: Mapping[str, Any], settings: Options, by: Columns = ()) -> Any:
    if isinstance(table, str | os.PathLike):
        as_written = picking([*(settings.categorical or ()), *by])
        return as_frame(read_files(table, layout, Wanted(as_written)))
    return as_pandas(table, "the table")


@dataclass(frozen=True)
class _Reader:
    candidates: list[Spec] | None
    settings: Options
    target_sets: list[Columns]
    exclude: Columns
    groups: Columns
    weights: Columns

    @cached_property
    def keywords(self) -> dict[str, Any]:
        """Only the options that were set, since each table checks them again."""
        return {name: v for name, v in self.settings.items() if v is not DECLARED[name].default}

    @cached_property
    def _all_targets(self) -> Callable[[tuple[str, ...]], Collection[str]]:
        """From a table's columns to those of every set, which are looked up once for each table."""
        wanted = [column for each in self.target_sets for column in each]
        return lru_cache(1)(lambda names: picking(wanted)(list(names)))

    def pair(self, pair: tuple[Any, ...]) -> Task:
        if len(pair) != 2:
            raise InputError(f"a tuple must be a pair (X, Y), but this has {len(pair)} parts.")
        groups = AUTO_GROUPS if self._finds_groups() else None
        if self.target_sets[0] or self.exclude or (self.groups and not groups) or self.weights:
            raise InputError(
                "targets, exclude, groups and weights name the columns of one table, so they do "
                "not go with an (X, Y) pair. Put X and Y into one frame."
            )
        return Task(pair[0], pair[1], self.keywords, [], self.candidates, groups=groups)

    def _finds_groups(self, frame: Iterable[str] = ()) -> bool:
        return asks_for_found_groups(self.groups, frame)

    def split(self, frame: pd.DataFrame, cells: Cells, wanted: Columns) -> Task:
        names = list(cells.names)

        def find(items: Columns | None) -> list[str]:
            return [names[j] for j in resolve_columns(items, names)] if items else []

        if not wanted:
            raise InputError("targets must name this table's output columns.")
        excluded, named = find(self.exclude), self.settings.inputs
        others = self._all_targets(cells.names)
        task = split_table(
            frame,
            targets=find(wanted),
            inputs=None if named is None else [n for n in find(named) if n not in excluded],
            set_aside=[*others, *excluded],
            groups=None if self._finds_groups(names) else find(self.groups),
            weights=find(self.weights),
            categorical=find(self.settings.categorical),
            options=self.keywords,
            cells=cells,
        )
        return replace(task, candidates=self.candidates)
