"""The work that the parts share, and how they time and report it."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from time import perf_counter
from typing import NamedTuple, TypeVar

import numpy as np

import baseline
import tables
from mlpselect._core import Rows
from tables import Array, TrainTest

DECAY = 0.01
Result = TypeVar("Result")


class Work(NamedTuple):
    name: str
    table: TrainTest
    units: Sequence[int]
    components: int | None = None

    def inputs(self) -> tuple[Array, Array]:
        """The training and test inputs, as components where the work has them."""
        train, test = self.table.X_train, self.table.X_test
        if self.components is None:
            return train, test
        centre = train.mean(axis=0)
        axes = np.linalg.svd(train - centre, full_matrices=False)[2][: self.components].T
        return (train - centre) @ axes, (test - centre) @ axes

    def rows(self) -> Rows:
        return standard_rows(self.inputs()[0], self.table.Y_train)

    @property
    def label(self) -> str:
        return f"{self.name}, {self.units[0]}–{self.units[-1]} units"


def standard_rows(X: Array, Y: Array) -> Rows:
    return Rows(baseline.standardise(X), baseline.standardise(Y), np.ones(len(X)))


def tecator() -> Work:
    return Work("Tecator", tables.tecator(), range(1, 8), tables.TECATOR_COMPONENTS)


def simulated() -> Work:
    table = TrainTest(*tables.teacher(500, 0), *tables.teacher(2000, 1))
    return Work("simulated", table, range(1, 7))


def public(*names: str) -> Iterator[Work]:
    """The first split of each table that is at hand."""
    for name in names:
        if whole := whole_table(name):
            X, Y = whole
            train, test = tables.split(len(X), 0)
            yield Work(name, TrainTest(X[train], Y[train], X[test], Y[test]), range(1, 8))


def whole_table(name: str) -> tuple[Array, Array] | None:
    try:
        X, Y = tables.load(name)
    except tables.MissingTableError as error:
        print(f"Left out: {error}", file=sys.stderr)
        return None
    return X.to_numpy(float), Y.to_numpy(float)


def timed(work: Callable[[], Result], repeats: int = 1) -> tuple[float, Result]:
    """The shortest of some runs."""
    times = []
    for _ in range(repeats):
        started = perf_counter()
        result = work()
        times.append(perf_counter() - started)
    return min(times), result


def figure(value: float) -> str:
    """Three significant digits."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 0.1 else f"{figure(1000 * seconds)} ms"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
