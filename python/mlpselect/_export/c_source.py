"""A plan as one C99 file."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator, Mapping

import numpy as np

from mlpselect._errors import InputError
from mlpselect._export.filling import filled
from mlpselect._export.plan import Plan
from mlpselect._models.program import ELEMENTWISE, Numbers, Values, stored_steps, whitening

_FORMULAS = {
    "add": "({} + {})",
    "sub": "({} - {})",
    "mul": "({} * {})",
    "div": "({} / {})",
    "min": "fmin({}, {})",
    "max": "fmax({}, {})",
    "equal": "(double)({} == {})",
    "choose": "({} < {} ? {} : {})",
    "abs": "fabs({})",
    **{name: name + "({})" for name in ("sqrt", "exp", "log", "tanh")},
}


def check_prefix(prefix: object) -> str:
    if not (isinstance(prefix, str) and re.fullmatch(r"[A-Za-z]\w{0,39}", prefix, re.ASCII)):
        raise InputError(
            "prefix must be a letter followed by at most 39 letters, digits and underscores, "
            f"not {prefix!r}."
        )
    return prefix


def c_source(plan: Plan, prefix: str) -> str:
    plan.check_size()
    shared = _Shared(prefix)
    functions = {
        "predict": _Function(shared, {"y": plan.prediction}),
        "distance": _Function(shared, {"result": plan.distance}),
        "interval": _Function(shared, dict(zip(["lower", "upper"], plan.bounds, strict=False))),
    }
    return filled(
        "model.c.jinja",
        plan=plan,
        p=prefix,
        P=prefix.upper(),
        literal=literal,
        tables=shared.definitions,
        routines=shared.routines,
        **functions,
    )


def literal(text: str) -> str:
    """A string literal that is also safe inside a comment: no trigraph, */ or line break."""
    data = text.encode(errors="backslashreplace")
    plain = (32 <= byte < 127 and byte not in b'"\\?*' for byte in data)
    letters = (chr(byte) if ok else f"\\{byte:03o}" for byte, ok in zip(data, plain, strict=True))
    return '"' + "".join(letters) + '"'


class _Shared:
    """Collects the tables and routines that the functions refer to."""

    def __init__(self, prefix: str) -> None:
        self.definitions: list[str] = []
        self.routines: set[str] = set()
        self._prefix = prefix
        self._names: dict[int, tuple[str, Numbers]] = {}

    def table(self, word: str, values: Numbers) -> str:
        if id(values) not in self._names:
            name = f"{self._prefix}_{word}{len(self._names)}"
            kind, width = ("double", 4) if values.dtype.kind == "f" else ("int", 16)
            words = [f"{number!r}," for number in values.ravel().tolist()]
            rows = "".join(
                f"    {' '.join(words[i : i + width])}\n" for i in range(0, len(words), width)
            )
            self.definitions.append(f"static const {kind} {name}[{values.size}] = {{\n{rows}}};")
            self._names[id(values)] = name, values
        return self._names[id(values)][0]

    def call(self, routine: str, *arguments: object) -> str:
        self.routines.add(routine)
        return f"{self._prefix}_{routine}({', '.join(map(str, arguments))});"


class _Function:
    """Statements that write each result to the array of its name. Buffers are used again."""

    def __init__(self, shared: _Shared, results: Mapping[str, Values]) -> None:
        self.buffers: dict[str, int] = {}
        self.statements: list[str] = []
        self._shared = shared
        self._places: dict[Values, str] = {}
        steps = stored_steps(list(results.values()))
        stored = set(steps)
        last_reader = {each: step for step in steps for each in _sources(step.operands, stored)}
        for each in _sources(tuple(results.values()), stored):
            last_reader.pop(each, None)

        free: list[str] = []
        for step in steps:
            target = "x" if step.kind == "input" else self._buffer(step.size, free)
            self._write(step, target)
            self._places[step] = target
            for each in dict.fromkeys(_sources(step.operands, stored)):
                if last_reader.get(each) is step and each.kind != "input":
                    free.append(self._places[each])
        for name, values in results.items():
            self._loop(name, 0, values)

    @property
    def body(self) -> str:
        return textwrap.indent("\n".join(self.statements), "    ")

    def _buffer(self, size: int, free: list[str]) -> str:
        if free:
            free.remove(name := min(free, key=lambda each: abs(self.buffers[each] - size)))
        else:
            name = f"v{len(self.buffers)}"
        self.buffers[name] = max(size, self.buffers.get(name, 0))
        return name

    def _write(self, step: Values, target: str) -> None:
        if step.kind == "join":
            starts = np.cumsum([0, *(each.size for each in step.operands)])
            for start, each in zip(starts, step.operands, strict=False):
                self._loop(target, start, each)
        elif step.kind in ELEMENTWISE | {"take", "constant"}:
            self._loop(target, 0, step)
        elif step.kind != "input":
            sources = [self._places[each] for each in step.operands]
            self.statements.append(
                self._shared.call(step.kind, *self._given(step), *sources, target)
            )

    def _given(self, step: Values) -> list[object]:
        """A routine's arguments, less the arrays that it reads and writes."""
        table, size = self._shared.table, step.operands[0].size
        match step.kind, step.tables:
            case "product", (weights, biases):
                offsets = table("biases", biases) if biases.any() else 0
                return [*weights.shape, table("weights", weights), offsets]
            case "filter", (taps,):
                return [size, len(taps), table("taps", taps)]
            case "distances", (rows, rates):
                return [*rows.shape, table("rows", rows), table("rates", rates)]
            case "explained", (*_, shift):
                lower = whitening(step)[np.tril_indices(size)]
                return [size, table("whitening", lower), shift.item()]
        return [size] if step.kind == "dot" else [size, step.size]

    def _loop(self, target: str, start: int, values: Values) -> None:
        if values.size == 1:
            self.statements.append(f"{target}[{start}] = {self._formula(values, '0')};")
        else:
            place, formula = f"{start} + i" if start else "i", self._formula(values, "i")
            self.statements.append(f"for (int i = 0; i < {values.size}; i++)")
            self.statements.append(f"    {target}[{place}] = {formula};")

    def _formula(self, values: Values, i: str) -> str:
        if values in self._places:
            return f"{self._places[values]}[{i}]"
        if values.kind == "constant":
            (numbers,) = values.tables
            if len(numbers) == 1:
                return repr(numbers.item())
            return f"{self._shared.table('numbers', numbers)}[{i}]"
        if values.kind == "take":
            return self._formula(values.operands[0], self._place(values.tables[0], i))
        return _FORMULAS[values.kind].format(*(self._formula(each, i) for each in values.operands))

    def _place(self, places: Numbers, i: str) -> str:
        first, count = places[0], np.arange(len(places))
        if (places == first).all():
            return str(first)
        if (places == first + count).all():
            return f"{first} + {i}" if first else i
        if (places == count % (period := places.max() + 1)).all():
            return f"{i} % {period}"
        return f"{self._shared.table('places', places)}[{i}]"


def _sources(operands: tuple[Values, ...], stored: set[Values]) -> Iterator[Values]:
    for each in operands:
        yield from [each] if each in stored else _sources(each.operands, stored)
