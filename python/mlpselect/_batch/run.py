"""Runs a batch, in groups of tables whose stages go to the core together.

Tables are read here and sent to the workers, so no disk need be shared.
"""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import (
    BrokenExecutor,
    CancelledError,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import mlpselect
from mlpselect import _checks as checks
from mlpselect._batch.keys import plain
from mlpselect._batch.models import model_paths, write_index
from mlpselect._batch.summary import Row, blank_row, figures_of
from mlpselect._errors import InputError, RunWarning
from mlpselect._files.atomic import write_atomically
from mlpselect._fitted.disclosure import warn_of
from mlpselect._fitted.model import file_contents, from_file_contents
from mlpselect._result.selection import TestRows
from mlpselect._runner.checkpoint import Checkpoint, Digests, core_build, package_build
from mlpselect._runner.dispatch import Dispatcher
from mlpselect._runner.driver import progress_bar, run, threads_of
from mlpselect._runner.plans import STOP_CHECK, Plan, together
from mlpselect._runner.worker import start_pool
from mlpselect._selection.select import read_arguments, select_plan
from mlpselect._selection.train import read_train_arguments, train_plan
from mlpselect._settings import Options
from mlpselect._spec import Spec
from mlpselect._table.table import Table
from mlpselect._table.task import Task
from mlpselect._validation.folds import explicit_if_splitter

Result = dict[str, Any]  # plain values, which a checkpoint can hold, and any `fitted` Model

# A group is sized to take about this long, which is what a kill can cost. No result depends on it.
_SECONDS_PER_GROUP = 0.5
_MOST_TABLES = 16  # more fill the lanes no better
_MOST_CELLS = 50_000  # a table's plan holds many arrays of its size, for each candidate


@dataclass(frozen=True)
class Item:
    table: str
    targets: str
    read: Callable[[], Task]
    key: dict[str, Any] = field(default_factory=dict)  # by column, if it was cut from a long table


@dataclass(frozen=True, eq=False)
class _Work:
    """One selection, checked and ready for any worker."""

    position: int
    table: Table
    networks: list[Spec] | None
    settings: Options
    test: TestRows | None
    wants_file: bool
    keep: bool
    key: str
    train: bool


def _plan(work: _Work) -> Plan[Result]:
    """The table's result, which may be its error."""
    try:
        selection = yield from (
            train_plan(work.table, work.settings, work.test, is_brief=True)
            if work.train
            else select_plan(work.table, work.networks, work.settings, work.test, is_brief=True)
        )
        file, notes = file_contents(selection.model) if work.wants_file else (None, [])
        kept = {"fitted": selection.model} if work.keep else {}
        return {"figures": figures_of(selection), "model": file, "notes": notes, **kept}
    except Exception as error:
        return {"error": _describe(error)}


def _select(group: Sequence[_Work], running: Options) -> tuple[list[Result], float]:
    """The tables' results, and the seconds that they took."""
    began = time.monotonic()
    try:
        if group[1:]:
            results = run(together([_plan(work) for work in group]), running)
        else:
            results = [run(_plan(group[0]), running)]
    except CancelledError:
        raise
    except Exception as error:  # of the core, which does not say for which table
        alone = (_select([work], running)[0][0] for work in group)
        results = list(alone) if group[1:] else [{"error": _describe(error)}]
    return results, time.monotonic() - began


def _describe(error: Exception) -> str:
    is_plain = isinstance(error, InputError | BrokenExecutor)
    return str(error) if is_plain else f"{type(error).__name__}: {error}"


def run_batch(
    items: Sequence[Item],
    settings: Options,
    workers: int | None,
    save: str | os.PathLike[str] | None,
    keep: bool = False,
) -> list[Row]:
    if workers is not None:
        workers = checks.whole_number(1, checks.MAX_THREADS)("workers", workers)
        if settings.executor is not None:
            raise InputError(
                "give either workers (--workers) or executor= (--scheduler), not both."
            )
    with progress_bar("Selecting", settings.progress) as show:
        batch = _Batch(items, settings, bool(workers), save, keep, show)
        if workers:
            _run_on_own_processes(batch, min(workers, len(items)))
        elif settings.executor is not None:
            _run_on(settings.executor, batch, batch.groups(Dispatcher(settings.executor).workers))
        else:
            _run_here(batch, threads_of(settings))
    batch.write_index()
    if batch.checkpoint:
        batch.checkpoint.report(batch.reused, len(items), "selections")
    return batch.rows


def _run_here(batch: _Batch, threads: int) -> None:
    """Two groups run at a time, on half of the threads each: while one is in Python, which holds
    the GIL, the other is in the core. A table that is slow enough to go alone gets all threads."""
    is_over = threading.Event()
    flying: deque[tuple[list[_Work], Future[tuple[list[Result], float]]]] = deque()

    def check() -> None:
        if is_over.is_set():
            raise CancelledError

    def land(leaving: int) -> None:
        while len(flying) > leaving:
            group, future = flying.popleft()
            batch.finish(group, *future.result())

    with ThreadPoolExecutor(2, initializer=STOP_CHECK.set, initargs=(check,)) as pool:
        try:
            for group in batch.groups(min(threads, 2)):
                if group[1:] and threads > 1:
                    flying.append((group, pool.submit(batch.call(group, (threads + 1) // 2))))
                    land(2)  # a third waits, so that neither thread is idle while tables are read
                else:
                    land(0)
                    batch.finish(group, *batch.call(group, threads)())
            land(0)
        finally:
            is_over.set()


def _run_on(
    executor: Any, batch: _Batch, groups: Iterator[list[_Work]], *, until_broken: bool = False
) -> list[_Work]:
    """With `until_broken`, the executor's failure ends this, and the work in hand is returned."""
    lost: list[_Work] = []
    with Dispatcher(executor) as pool:
        while True:
            while not lost and pool.has_room and (group := next(groups, None)):
                pool.submit(group, batch.call(group), None)
            if not pool.unfinished:
                return lost
            batch.show_progress()
            for outcome in pool.outcomes():
                if outcome.error is None:
                    batch.finish(outcome.tag, *outcome.value)
                elif until_broken:
                    lost += outcome.tag
                else:
                    for work in outcome.tag:
                        batch.record(work.position, {"error": _describe(outcome.error)})


def _run_on_own_processes(batch: _Batch, workers: int) -> None:
    groups = batch.groups(workers)
    while True:
        with start_pool(workers) as pool:
            lost = _run_on(pool, batch, groups, until_broken=True)
        if not lost:
            return
        # One dead worker breaks a whole pool. Run alone, only the table that killed it fails.
        for work in lost:
            with start_pool(1) as pool:
                _run_on(pool, batch, iter([[work]]))


class _Batch:
    """The rows so far, with their models and their checkpoint."""

    def __init__(
        self,
        items: Sequence[Item],
        settings: Options,
        has_own_workers: bool,
        save: str | os.PathLike[str] | None,
        keep: bool,
        show: Callable[[float], None],
    ) -> None:
        self._keep, self._size = keep, 1  # of the next group
        self._items, self._show, self._finished, self.reused = items, show, 0, 0
        names = [(each.table, each.targets, bool(each.key)) for each in items]
        self._model_paths = None if save is None else model_paths(save, names)
        folder, executor = settings.checkpoint, settings.executor
        self.checkpoint = Checkpoint(folder, core_build()) if folder else None
        self._shares_disk = isinstance(executor, ProcessPoolExecutor | ThreadPoolExecutor | None)
        in_parallel = has_own_workers or executor is not None
        threads = settings.threads or (1 if in_parallel else None)
        self._running = Options(threads=threads, time_budget=settings.time_budget, progress=False)
        shared = {"seed": settings.seed, "version": mlpselect.__version__}
        shared |= {"fitted": None} if keep else {}
        self.rows = [blank_row(i.key, table=i.table, targets=i.targets, **shared) for i in items]

    def groups(self, workers: int) -> Iterator[list[_Work]]:
        """Runs of tables. They shrink towards the end, so that the workers finish together."""
        group: list[_Work] = []
        cells = 0
        for work in self._waiting():
            own = work.table.x.size + work.table.y.size
            if group and cells + own > _MOST_CELLS:
                yield group
                group, cells = [], 0
            group, cells = [*group, work], cells + own
            if len(group) >= min(self._size, (len(self.rows) - group[0].position) / workers):
                yield group
                group, cells = [], 0
        if group:
            yield group

    def call(
        self, group: list[_Work], threads: int | None = None
    ) -> Callable[[], tuple[list[Result], float]]:
        running = replace(self._running, threads=threads or self._running.threads)
        if self.checkpoint and self._shares_disk and not group[1:]:
            # A table that may be slow has its pieces kept too, until its row is.
            running = replace(running, checkpoint=str(self.checkpoint.shelf / group[0].key))
        return partial(_select, group, running)

    def _waiting(self) -> Iterator[_Work]:
        """Reads each table when its turn comes. One that is bad, or was done before, ends here."""
        for position in range(len(self._items)):
            try:
                work = self._prepare(position)
            except Exception as error:
                self.record(position, {"error": _describe(error)})
                continue
            if result := self._recall(work):
                self.reused += 1
                self.record(position, result)
            else:
                yield work

    def finish(self, group: list[_Work], results: list[Result], seconds: float) -> None:
        if not self._running.time_budget:  # which each table has to itself
            fitting = int(len(group) * _SECONDS_PER_GROUP / max(seconds, 1e-9))
            # One quick table, which may have failed at once, says little about the next.
            self._size = max(1, min(fitting, 4 * self._size, _MOST_TABLES))
        for work, result in zip(group, results, strict=True):
            if self.checkpoint and "error" not in result:
                stored = result | {"fitted": None}
                if result["figures"]["partial"]:
                    self.checkpoint.store(_key_when_partial(work), stored)
                elif self.checkpoint.store(work.key, stored, durable=True):
                    self.checkpoint.discard(work.key)
            self.record(work.position, result)

    def write_index(self) -> None:
        if self._model_paths:
            keys = (tuple(map(plain, each.key.values())) or (each.table,) for each in self._items)
            files = [(key, row["model"]) for key, row in zip(keys, self.rows, strict=True)]
            try:
                write_index(self._model_paths[0].parent, list(self._items[0].key), files)
            except InputError as error:  # the rows are not to be lost for it
                warnings.warn(
                    f"{error} The folder cannot be predicted from.", RunWarning, stacklevel=4
                )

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
        settings = replace(settings, threads=self._running.threads)
        wants_file = bool(self._model_paths or (self._keep and self.checkpoint))
        return _Work(
            position, table, networks, settings, test, wants_file, self._keep, key, task.train
        )

    def _recall(self, work: _Work) -> Result | None:
        if self.checkpoint:
            for key in (work.key, _key_when_partial(work)):
                result: Result | None = self.checkpoint.load(key)
                if result and (result["model"] or not work.wants_file):
                    return result
        return None

    def record(self, position: int, result: Result) -> None:
        row = self.rows[position]
        row.update(result.get("figures", {}), error=result.get("error"))
        if self._keep and "error" not in result:
            row["fitted"] = result["fitted"] or from_file_contents(result["model"])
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
