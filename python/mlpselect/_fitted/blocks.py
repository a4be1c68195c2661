"""New rows go through a model in blocks, on all threads, so that memory does not grow with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from mlpselect._arrays import Floats
from mlpselect._core.loader import native
from mlpselect._errors import InputError
from mlpselect._fitted.trained import Trained
from mlpselect._limits import MAX_MAGNITUDE
from mlpselect._predictors.band_process import BandMember
from mlpselect._predictors.gaussian_process import ProcessMember
from mlpselect._predictors.member import Member
from mlpselect._predictors.network import NetworkMember
from mlpselect._predictors.sampled import SampledMember
from mlpselect._runner.threads import default_threads
from mlpselect._table.cells import Cells, read_cells

_COPIES = 4  # of an array, that a line of NumPy leaves alive at once
# The core holds next to nothing for a network's row. Counting its weights at this rate keeps a
# block short in time, so that Ctrl-C is answered.
_WEIGHTS_TO_A_CELL = 16
_ROWS_IN_THE_CORE = 64  # at once, with their derivatives or kernel values
_MOST_CELLS = 2**23  # of a block that is made long to repay a factorisation


class Footprint(NamedTuple):
    per_row: int
    standing: int = 0  # for a block of any size
    fewest_rows: int = 1  # that repay the making of what stands


def of_centre(trained: Trained) -> Footprint:
    members, d = trained.predictor.members, len(trained.outputs.names)
    own = max(_width(member) for member in members)
    return Footprint(_of_inputs(trained) + len(members) * (d + own // _WEIGHTS_TO_A_CELL) + own)


def of_spread(trained: Trained) -> Footprint:
    members, d = trained.predictor.members, len(trained.outputs.names)
    per_row = of_centre(trained).per_row + _COPIES * (len(members) + 2) * d * d
    standing, fewest = _ROWS_IN_THE_CORE * d * max(m.n_parameters for m in members), 1
    per_row += _COPIES * max(map(_width_of_spread, members))
    for member in members:
        if isinstance(member, ProcessMember) and not member.keeps_factors:
            factors = (member.logs.shape[1] + 1) * len(member.centres) ** 2
            standing += factors
            fewest = max(fewest, min(_COPIES * len(member.centres), _MOST_CELLS // per_row))
    return Footprint(per_row, standing, fewest)


def of_slopes(trained: Trained) -> Footprint:
    d, columns = len(trained.outputs.names), len(trained.inputs.owners)
    widest = max(member.n_parameters for member in trained.predictor.members)
    return Footprint(_COPIES * (of_centre(trained).per_row + d * (columns + widest)))


def of_distance(trained: Trained) -> Footprint:
    domain, d = trained.domain.get(), len(trained.outputs.names)
    held = _COPIES * (len(domain.landmarks) + d * d) + domain.terms.size
    return Footprint(2 * _of_inputs(trained) + held)


def of_spread_and_distance(trained: Trained) -> Footprint:
    spread = of_spread(trained)
    return spread._replace(per_row=max(spread.per_row, of_distance(trained).per_row))


def _of_inputs(trained: Trained) -> int:
    maps = {member.inputs for member in trained.predictor.members}
    return _COPIES * len(trained.inputs.owners) + sum(each.width for each in maps)


def _width(member: Member) -> int:
    d = len(member.covariance)
    if isinstance(member, NetworkMember):
        return member.n_parameters // _WEIGHTS_TO_A_CELL
    if isinstance(member, SampledMember):
        return 2 * d * len(member.draws.weights)
    if isinstance(member, ProcessMember):
        return int(_COPIES * member.logs.shape[1] + member.coefficients.size // _WEIGHTS_TO_A_CELL)
    return _COPIES * member.n_parameters // d


def _width_of_spread(member: Member) -> int:
    if isinstance(member, NetworkMember):
        return len(member.covariance) * member.n_parameters // _WEIGHTS_TO_A_CELL
    if isinstance(member, BandMember):
        return len(member.rows) + member.inputs.width
    return 0 if isinstance(member, SampledMember) else member.n_parameters


# New rows go through a model in blocks, on all threads, so that memory does not grow with them.
#
# A block's size depends on the model alone, so the results do not depend on the threads.


# In doubles. A block fits in a processor's cache, and 64 of them, 128 MiB, may be in hand at once.
_CELLS_OF_A_BLOCK = 2**18
_CELLS_IN_HAND = 64 * _CELLS_OF_A_BLOCK
_FEWEST_ROWS = 24  # what the core's products take at once
_CELLS_READ_AT_ONCE = 2**20


@dataclass(frozen=True)
class _Unread:
    """The caller's table, which is encoded one block at a time."""

    trained: Trained
    cells: Cells
    given: Any

    def __len__(self) -> int:
        return self.cells.n_rows

    def __getitem__(self, rows: slice) -> Floats:
        if type(self.given) is np.ndarray and _is_encoded(self.trained, block := self.given[rows]):
            return block
        columns = [column[rows] for column in self.cells.columns]
        part = replace(self.cells, columns=columns, n_rows=len(columns[0]), index=None)
        try:
            return self.trained.read_inputs(part)
        except InputError:
            # Only the whole table can say where the fault is, and how often it occurs.
            return self.trained.read_inputs(self.cells)[rows]


NewRows = Floats | _Unread


def new_rows(trained: Trained, X: Any) -> NewRows:
    """As `Trained.read_inputs`, but without a copy of a large table."""
    # A large array is checked block by block, on all threads and while it is in the cache.
    if type(X) is np.ndarray and X.size <= _CELLS_READ_AT_ONCE and _is_encoded(trained, X):
        return X
    cells = read_cells(X, "X")
    if cells.n_rows * len(trained.inputs.owners) > _CELLS_READ_AT_ONCE:
        return _Unread(trained, cells, X)
    return trained.read_inputs(cells)


def _is_encoded(trained: Trained, X: Floats) -> bool:
    return bool(
        X.dtype == np.float64
        and X.shape[1:] == (len(trained.inputs.names),) == (len(trained.used_inputs),)
        and not any(trained.inputs.levels)
        and X.size > 0
        and X.min() >= -MAX_MAGNITUDE
        and X.max() <= MAX_MAGNITUDE
    )


def in_blocks(
    trained: Trained,
    footprint: Callable[[Trained], Footprint],
    function: Callable[..., Sequence[Floats]],
    *tables: NewRows,
) -> Sequence[Floats]:
    """`function(*tables)`, whose arrays each have a row for each row of the tables."""

    def of(rows: slice) -> Sequence[Floats]:
        return function(*[np.ascontiguousarray(table[rows]) for table in tables])

    if (n_rows := len(tables[0])) <= _FEWEST_ROWS:
        return of(slice(None))
    per_row, standing, fewest = footprint(trained)
    step = max(_CELLS_OF_A_BLOCK // per_row, fewest, _FEWEST_ROWS)
    if n_rows <= step:
        return of(slice(None))
    # One row gives the shapes, and works out what a model defers before the threads all ask for it.
    results = [np.empty((n_rows, *each.shape[1:])) for each in of(slice(1))]

    def fill(first: int) -> None:
        rows = slice(first, first + step)
        for result, part in zip(results, of(rows), strict=True):
            result[rows] = part

    firsts = range(0, n_rows, step)
    room = _CELLS_IN_HAND // (step * per_row + standing)
    _for_each(fill, firsts, min(trained.options.threads or room, room, default_threads()))
    return results


def _for_each(task: Callable[[int], None], items: Sequence[int], threads: int) -> None:
    threads = max(
        native().affordable_threads(2 * threads) // 2, 1
    )  # each may start one in the core
    with ThreadPoolExecutor(threads) as pool:
        # The first error, or Ctrl-C, cancels the tasks that have not begun.
        for first in range(0, len(items), queued := 64 * threads):
            list((pool.map if threads > 1 else map)(task, items[first : first + queued]))
