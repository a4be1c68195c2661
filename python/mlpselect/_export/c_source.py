"""A model as one C99 file."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import mlpselect
from mlpselect._errors import InputError
from mlpselect._export.c_routines import MAIN, ROUTINES
from mlpselect._export.plan import Branch, Part, Plan, Probes, Reading
from mlpselect._model.domain.distance import FACTORS, FARTHEST
from mlpselect._operations import Affine, Divide, MaternSum, Monomials, Operation, Sum, Tanh
from mlpselect._predictors.forecast import AVERAGING_ROUNDS
from mlpselect._table.transforms import MAX_EXPONENT

_USAGE = """\
 * int @_predict(const double *x, double *y)
 *     Reads $_INPUTS values and writes $_OUTPUTS, in the data's units. Returns 0.
 *     If an input is not finite or is no category's code, it writes NaN and returns -1.
 *
 * double @_distance(const double *x)
 *     Above 1, x is outside the training data, and its prediction should not be trusted.
 *     It is infinite for an input that @_predict refuses.
 *
 * Both keep no state and allocate nothing. To try them, compile with
 *     cc -std=c99 -O2 -D$_MAIN THIS_FILE.c -lm -o try
 * and give ./try a row of inputs on each line. It prints the outputs, then the distance."""

_DECLARATIONS = """\
#ifdef __cplusplus
extern "C" {
#endif
int @_predict(const double *x, double *y);
double @_distance(const double *x);
extern const char *const @_input_names[$_INPUTS];
extern const char *const @_output_names[$_OUTPUTS];
#ifdef __cplusplus
}
#endif"""


def c_source(plan: Plan, prefix: str) -> str:
    if not (isinstance(prefix, str) and re.fullmatch(r"[A-Za-z]\w{0,39}", prefix, re.ASCII)):
        raise InputError(
            "prefix must be a letter followed by at most 39 letters, digits and underscores, "
            f"not {prefix!r}."
        )

    def named(code: str) -> str:
        return code.replace("@", prefix).replace("$", prefix.upper())

    code = _Code()
    level_counts = code.table("level_counts", np.array([len(each or ()) for each in plan.levels]))
    valid = code.call("valid", "x", level_counts)
    functions = [_predict(code, plan, valid), _distance(code, plan, valid)]
    sizes = f"#define $_INPUTS {len(plan.input_names)}\n#define $_OUTPUTS {len(plan.output_names)}"
    routines = [text for name, text in ROUTINES.items() if name in code.routines]
    # Users' text never passes through `named`.
    parts = [
        _heading(plan, named(_USAGE)),
        *map(named, ["#include <math.h>", sizes, _DECLARATIONS]),
        _names(f"{prefix}_input_names", plan.input_names),
        _names(f"{prefix}_output_names", plan.output_names),
        *map(named, [*code.tables.values(), *routines, *functions, MAIN]),
    ]
    return "\n\n".join(parts) + "\n"


def literal(text: str) -> str:
    """A string literal that is also safe inside a comment: no trigraph, */ or line break."""
    data = text.encode(errors="backslashreplace")
    plain = (32 <= byte < 127 and byte not in b'"\\?*' for byte in data)
    letters = (chr(byte) if ok else f"\\{byte:03o}" for byte, ok in zip(data, plain, strict=True))
    return '"' + "".join(letters) + '"'


def _heading(plan: Plan, usage: str) -> str:
    description, *notes = (literal(text)[1:-1] for text in [plan.description, *plan.notes])
    lines = [f"/* Written by mlpselect {mlpselect.__version__}: {description}."]
    lines += [*(f" * {note}" for note in notes), " *", usage, " *"]
    for i, (name, levels) in enumerate(zip(plan.input_names, plan.levels, strict=True)):
        lines.append(f" * x[{i}]  {literal(name)}")
        lines += [f" *       {code} = {literal(level)}" for code, level in enumerate(levels or ())]
    lines += [f" * y[{j}]  {literal(name)}" for j, name in enumerate(plan.output_names)]
    return "\n".join([*lines, " */"])


def _names(variable: str, names: Sequence[str]) -> str:
    entries = "".join(f"    {literal(name)},\n" for name in names)
    return f"const char *const {variable}[] = {{\n{entries}}};"


class _Values(NamedTuple):
    buffer: str
    length: int


class _Code:
    """Collects the tables and routines that the statements of a function refer to."""

    def __init__(self) -> None:
        self.tables: dict[str, str] = {}
        self.routines: set[str] = set()
        self._statements: list[str] = []
        self._buffers: dict[str, int] = {}

    def table(self, name: str, values: NDArray[Any]) -> str:
        kind = "double" if values.dtype.kind == "f" else "int"
        numbers = ", ".join(map(repr, values.ravel().tolist()))
        rows = textwrap.indent(textwrap.fill(numbers, 96, break_on_hyphens=False), "    ")
        self.tables[name] = f"static const {kind} @_{name}[{values.size}] = {{\n{rows}\n}};"
        return f"@_{name}"

    def buffer(self, name: str, size: int) -> str:
        self._buffers[name] = max(size, self._buffers.get(name, 1))
        return name

    def call(self, routine: str, *arguments: object) -> str:
        self.routines.add(routine)
        return f"@_{routine}({', '.join(map(str, arguments))})"

    def run(self, routine: str, *arguments: object) -> None:
        self.say(self.call(routine, *arguments) + ";")

    def say(self, *lines: str) -> None:
        self._statements += lines

    def function(self, signature: str) -> str:
        buffers = ", ".join(f"{name}[{size}]" for name, size in self._buffers.items())
        body = "\n".join([f"double {buffers};", *self._statements])
        self._statements, self._buffers = [], {}
        return f"{signature}\n{{\n{textwrap.indent(body, '    ')}\n}}"


def _read(code: _Code, name: str, reading: Reading) -> str:
    count = len(reading.sources)
    sources = code.table(f"{name}_sources", reading.sources)
    values = code.buffer("values", count)
    code.run("read", count, "x", sources, code.table(f"{name}_codes", reading.codes), values)
    if warp := reading.warp:
        powers, units = (
            code.table(f"{name}_powers", warp.power),
            code.table(f"{name}_units", warp.unit),
        )
        code.run("warp", count, MAX_EXPONENT / 2, powers, units, values)
    for i, taps in enumerate(reading.steps):
        if taps is None:
            code.run("snv", count, values)
        else:
            table = code.table(f"{name}_taps{i}", taps)
            code.run("filter", count, len(taps), table, values, code.buffer("spare", count))
    code.run("subtract", count, code.table(f"{name}_centre", reading.centre), values)
    return values


def _multiply(
    code: _Code, name: str, matrix: NDArray[Any], source: str, target: str, biases: Any = None
) -> str:
    weights = code.table(name, matrix)
    offsets = "0" if biases is None else code.table(f"{name}_biases", biases)
    code.run("layer", *matrix.shape, weights, offsets, source, target)
    return target


def _branch_inputs(code: _Code, name: str, branch: Branch) -> _Values:
    values = _read(code, name, branch.reading)
    if branch.projection is None:
        return _Values(values, len(branch.reading.sources))
    count = branch.projection.shape[1]
    scores = code.buffer("scores", count)
    return _Values(_multiply(code, f"{name}_directions", branch.projection, values, scores), count)


def _apply(code: _Code, name: str, step: Operation, source: _Values, target: str) -> _Values:
    """Leaves the source as it is, since other members read it too."""
    match step:
        case Affine(weights, biases):
            count = len(biases)
            _multiply(code, name, weights, source.buffer, target, biases)
        case Divide(divisors):
            count = source.length
            code.run("divide", count, code.table(name, divisors), source.buffer, target)
        case Tanh():
            count = source.length
            code.run("activate", count, source.buffer, target)
        case Monomials(terms):
            count = len(terms)
            code.run("products", *terms.shape, code.table(name, terms), source.buffer, target)
        case MaternSum(rows, length_scales, coefficients):
            count = len(length_scales)
            tables = (
                code.table(f"{name}_rows", rows),
                code.table(f"{name}_rates", math.sqrt(5) / length_scales),
                code.table(f"{name}_coefficients", coefficients),
            )
            code.run("matern_sum", *rows.shape, count, *tables, source.buffer, target)
        case Sum(parts):
            for k, part in enumerate(parts):
                values = source
                for i, each in enumerate(part):
                    values = _apply(code, f"{name}_part{k}_{i}", each, values, f"{target}_{i}")
                count = values.length
                code.run("add" if k else "copy", count, values.buffer, target)
    return _Values(code.buffer(target, count), count)


def _stages(code: _Code, name: str, steps: Sequence[Operation], inputs: _Values) -> list[_Values]:
    """The inputs, and then what each step gives."""
    stages = [inputs]
    for i, step in enumerate(steps):
        stages.append(_apply(code, f"{name}_step{i}", step, stages[-1], f"stage{i}"))
    return stages


def _leverage(code: _Code, branch: Branch, probes: Probes) -> str:
    """The leading member's tables are there already, under the same names."""
    leader, width = branch.members[0], len(probes.whitening)
    stages = _stages(
        code, "part0_member0", leader[:-1], _branch_inputs(code, "part0_inputs0", branch)
    )
    moves = code.buffer("moves", len(probes.changes) * width)
    for k, probe in enumerate(probes.changes):
        change = ""
        for i, step in enumerate(probe):
            if isinstance(step, Affine):
                own = _apply(code, f"probe{k}_step{i}", step, stages[i], f"change{i}").buffer
                if change:
                    code.run("move", *step.weights.shape, f"@_member0_step{i}", change, own)
                change = own
            else:
                assert isinstance(step, Tanh)
                code.run("damp", stages[i].length, stages[i + 1].buffer, change)
        _multiply(code, "whitening", probes.whitening, change, f"{moves} + {k * width}")
    return code.call("length", len(probes.changes) * width, moves)


def _average(code: _Code, name: str, part: Part, mean: str) -> None:
    count, width, done = len(part.shares), len(part.weights), 0
    each = code.buffer("each", count * width)
    for b, branch in enumerate(part.branches):
        code.say("")
        inputs = _branch_inputs(code, f"{name}_inputs{b}", branch)
        for steps in branch.members:
            outputs = _stages(code, f"{name}_member{done}", steps, inputs)[-1]
            code.run("copy", width, outputs.buffer, f"{each} + {done * width}")
            done += 1

    code.say("")
    shares = code.table(f"{name}_shares", part.shares)
    code.run("layer", count, width, each, "0", shares, mean)
    if part.reach is not None:
        reach = code.table(f"{name}_reach", part.reach)
        code.run("robust_mean", count, width, AVERAGING_ROUNDS, shares, reach, each, mean)


def _predict(code: _Code, plan: Plan, valid: str) -> str:
    code.say(
        f"if (!{valid}) {{",
        "    for (int j = 0; j < $_OUTPUTS; j++)",
        "        y[j] = NAN;",
        "    return -1;",
        "}",
    )
    width = len(plan.outputs.free)
    means = code.buffer("means", len(plan.parts) * width)
    for p, part in enumerate(plan.parts):
        _average(code, f"part{p}", part, f"{means} + {p * width}")
    matrix = np.vstack([part.weights[:, None] * plan.outputs.matrix for part in plan.parts])
    _multiply(code, "outputs", matrix, means, "y", plan.outputs.offset)
    transform = plan.outputs.transform
    if transform.kind == "log":
        code.run("undo_log", MAX_EXPONENT, "y")
    elif transform.kind == "yeo-johnson":
        powers, units = code.table("powers", transform.power), code.table("units", transform.unit)
        code.run("undo_yeo_johnson", MAX_EXPONENT, powers, units, "y")
    for j, ends in enumerate([] if plan.outputs.limits is None else plan.outputs.limits.T):
        for side, end in zip("<>", ends.tolist(), strict=True):
            code.say(*[f"if (y[{j}] {side} {end!r}) y[{j}] = {end!r};"] * math.isfinite(end))
    code.say("return 0;")
    return code.function("int @_predict(const double *x, double *y)")


def _distance(code: _Code, plan: Plan, valid: str) -> str:
    domain = plan.domain
    parts: list[str] = []

    def part(name: str, length: str, limit: float) -> None:
        code.say(f"parts[{len(parts)}] = {length} / {float(limit)!r}; /* {name} */")
        parts.append(name)

    code.say(f"if (!{valid})", "    return HUGE_VAL;", "")
    (count, k), limits = domain.basis.shape, domain.limits
    u, scores = _read(code, "domain", plan.domain_reading), code.buffer("scores", k)
    code.run("divide", count, code.table("domain_scale", domain.scale), u, u)
    code.run("clip", count, FARTHEST, u)
    _multiply(code, "basis", domain.basis, u, scores)
    part("Q", code.call("residual", count, k, "@_basis", scores, u), limits[1])
    code.run("divide", k, code.table("deviations", domain.deviations), scores, scores)
    part("T2", code.call("length", k, scores), limits[0])
    landmarks = code.table("landmarks", domain.landmarks)
    part("neighbour", code.call("nearest", len(domain.landmarks), k, landmarks, scores), limits[2])
    for column, centre, half in [] if domain.holes is None else domain.holes.tolist():
        part("hole", f"(2 - fabs({u}[{int(column)}] - {centre!r}) / {half!r})", 1)
    if domain.relations.size:
        terms, relations = domain.relations.shape
        products, broken = code.buffer("products", terms), code.buffer("broken", relations)
        code.run("products", terms, FACTORS, code.table("terms", domain.terms), u, products)
        _multiply(code, "relations", domain.relations, products, broken)
        part("relation", code.call("length", relations, broken), limits[3])
    if fixed := len(domain.constants):
        changes = _read(code, "constants", plan.constants_reading)
        code.run("divide", fixed, code.table("tolerances", domain.tolerances), changes, changes)
        code.run("clip", fixed, FARTHEST, changes)
        part("constant", code.call("largest", fixed, changes), 1)
    if plan.probes is not None:
        code.say("")
        part("leverage", _leverage(code, plan.parts[0].branches[0], plan.probes), plan.probes.limit)
    code.say(f"return {code.call('largest', len(parts), code.buffer('parts', len(parts)))};")
    return code.function("double @_distance(const double *x)")
