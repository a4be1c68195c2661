"""Runs a batch. Tables are read here and sent to the workers, so no disk need be shared."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import mlpselect
from mlpselect import _checks as checks
from mlpselect._batch.models import model_paths
from mlpselect._batch.summary import Row, blank_row, figures_of
from mlpselect._errors import InputError
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.disclosure import warn_of
from mlpselect._fitted.model import file_contents
from mlpselect._result.selection import TestRows
from mlpselect._runner.checkpoint import Checkpoint, Digests, core_build, package_build
from mlpselect._runner.dispatch import Dispatcher
from mlpselect._runner.driver import progress_bar
from mlpselect._runner.worker import start_pool
from mlpselect._selection.select import read_arguments, select_on_table
from mlpselect._selection.train import read_train_arguments, train_on_table
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.table import Table
from mlpselect._table.task import Task
from mlpselect._validation.folds import explicit_if_splitter


@dataclass(frozen=True)
class Item:
    table: str
    targets: str
    read: Callable[[], Task]


@dataclass(frozen=True, eq=False)
class _Work:
    """One selection, checked and ready for any worker."""

    position: int
    table: Table
    networks: list[Spec] | None
    settings: Options
    test: TestRows | None
    wants_model: bool
    key: str = ""
    train: bool = False


def _select(work: _Work) -> dict[str, Any]:
    """Plain values, which a checkpoint can hold. A table's error is one of them."""
    try:
        if work.train:
            selection = train_on_table(work.table, work.settings, work.test)
        else:
            selection = select_on_table(work.table, work.networks, work.settings, work.test)
        model, notes = file_contents(selection.model) if work.wants_model else (None, [])
        return {"figures": figures_of(selection), "model": model, "notes": notes}
    except Exception as error:
        return {"error": _describe(error)}


def _describe(error: Exception) -> str:
    is_plain = isinstance(error, InputError | BrokenExecutor)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


def run_batch(
    items: Sequence[Item],
    settings: Options,
    workers: int | None,
    save: str | os.PathLike[str] | None,
) -> list[Row]:
    if workers is not None:
        workers = checks.whole_number(1, checks.MAX_THREADS)("workers", workers)
        if settings.executor is not None:
            raise InputError("give either workers or an executor (--scheduler), not both.")
    with progress_bar("Selecting", settings.progress) as show:
        batch = _Batch(items, settings, bool(workers), save, show)
        waiting = batch.waiting()
        if workers:
            _run_on_own_processes(batch, waiting, min(workers, len(items)))
        elif settings.executor is not None:
            _run_on(settings.executor, batch, waiting)
        else:
            for work in waiting:
                batch.finish(work, _select(work))
    if batch.checkpoint:
        batch.checkpoint.report(batch.reused, len(items), "selections")
    return batch.rows


def _run_on(
    executor: Any, batch: _Batch, waiting: Iterator[_Work], *, until_broken: bool = False
) -> list[_Work]:
    """With `until_broken`, the executor's failure ends this, and the work in hand is returned."""
    lost: list[_Work] = []
    with Dispatcher(executor) as pool:
        while True:
            while not lost and pool.has_room and (work := next(waiting, None)):
                pool.submit(work, partial(_select, work), None)
            if not pool.unfinished:
                return lost
            batch.show_progress()
            for outcome in pool.outcomes():
                if outcome.error is None:
                    batch.finish(outcome.tag, outcome.value)
                elif until_broken:
                    lost.append(outcome.tag)
                else:
                    batch.finish(outcome.tag, {"error": _describe(outcome.error)})


def _run_on_own_processes(batch: _Batch, waiting: Iterator[_Work], workers: int) -> None:
    while True:
        with start_pool(workers) as pool:
            lost = _run_on(pool, batch, waiting, until_broken=True)
        if not lost:
            return
        # One dead worker breaks a whole pool. Run alone, only the table that killed it fails.
        for work in lost:
            with start_pool(1) as pool:
                _run_on(pool, batch, iter([work]))


class _Batch:
    """The rows so far, with their models and their checkpoint."""

    def __init__(
        self,
        items: Sequence[Item],
        settings: Options,
        has_own_workers: bool,
        save: str | os.PathLike[str] | None,
        show: Callable[[float], None],
    ) -> None:
        self._items, self._show, self._finished, self.reused = items, show, 0, 0
        names = [(item.table, item.targets) for item in items]
        self._model_paths = None if save is None else model_paths(save, names)
        folder, executor = settings.checkpoint, settings.executor
        self.checkpoint = Checkpoint(folder, core_build()) if folder else None
        self._shares_disk = isinstance(executor, ProcessPoolExecutor | ThreadPoolExecutor | None)
        in_parallel = has_own_workers or executor is not None
        self._threads = settings.threads or (1 if in_parallel else None)
        shared = {"seed": settings.seed, "version": mlpselect.__version__}
        self.rows = [blank_row(table=table, targets=targets, **shared) for table, targets in names]

    def waiting(self) -> Iterator[_Work]:
        """Reads each table when its turn comes. One that is bad, or was done before, ends here."""
        for position in range(len(self._items)):
            try:
                work = self._prepare(position)
            except Exception as error:
                self._record(position, {"error": _describe(error)})
                continue
            if result := self._recall(work):
                self.reused += 1
                self._record(position, result)
            else:
                yield work

    def finish(self, work: _Work, result: dict[str, Any]) -> None:
        if self.checkpoint and "error" not in result:
            if result["figures"]["partial"]:
                self.checkpoint.store(_key_when_partial(work), result)
            elif self.checkpoint.store(work.key, result, durable=True):
                self.checkpoint.discard(work.key)
        self._record(work.position, result)

    def _prepare(self, position: int) -> _Work:
        task = self._items[position].read()
        self.rows[position]["notes"] = task.notes
        rows, networks = (task.test, task.groups, task.weights), None
        if task.train:
            table, settings, test = read_train_arguments(
                task.X, task.Y, *rows, task.limits, task.options
            )
        else:
            table, networks, settings, test = read_arguments(
                task.X, task.Y, task.candidates, *rows, task.limits, task.options
            )
        self.rows[position]["targets"] = ",".join(table.outputs.names)
        folds = explicit_if_splitter(settings.folds, table)
        settings = replace(
            settings, folds=folds, executor=None, checkpoint=None, threads=None, progress=False
        )
        key = ""
        if self.checkpoint:
            item, unhurried = self._items[position], replace(settings, time_budget=None)
            key = Digests().of(
                [package_build(), item.table, table, task.train, networks, unhurried, test]
            )
            if self._shares_disk:  # the table's own pieces are kept too, until its row is
                settings = replace(settings, checkpoint=str(self.checkpoint.shelf / key))
        settings = replace(settings, threads=self._threads)
        return _Work(
            position, table, networks, settings, test, bool(self._model_paths), key, task.train
        )

    def _recall(self, work: _Work) -> dict[str, Any] | None:
        if self.checkpoint:
            for key in (work.key, _key_when_partial(work)):
                result: dict[str, Any] | None = self.checkpoint.load(key)
                if result and (result["model"] or not work.wants_model):
                    return result
        return None

    def _record(self, position: int, result: dict[str, Any]) -> None:
        row = self.rows[position]
        row.update(result.get("figures", {}), error=result.get("error"))
        if self._model_paths and result.get("model"):
            try:
                write_atomically(self._model_paths[position], result["model"])
                row["model"] = str(self._model_paths[position])
                warn_of(f"{row['model']}: {note}" for note in result["notes"])
            except InputError as error:
                row["error"] = str(error)
        self._finished += 1
        self.show_progress()

    def show_progress(self) -> None:
        self._show(self._finished / len(self.rows))


def _key_when_partial(work: _Work) -> str:
    """A result that its budget cut short stands only for that budget."""
    return Digests().of([work.key, work.settings.time_budget])
